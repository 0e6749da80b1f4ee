"""Graph colouring. SciPy and NetworkX are recognised, but never imported."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, overload, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._client import Client, Path, default_client
from ._errors import InvalidError
from ._signature import DTYPES, Array, as_text

_MAX_VERTICES = 2**31 - 2


@dataclass(frozen=True, eq=False)
class Graph:
    """A CSR from 0: vertex v has the neighbours neighbors[offsets[v]:offsets[v + 1]]."""

    offsets: Array
    neighbors: Array
    columns: int | None = None
    """Of a matrix that is not square."""
    names: list[str] | None = None
    """What a file called its vertices; None stands for the numbers from 1."""


@runtime_checkable
class _NetworkXGraph(Protocol):
    def adjacency(self) -> Iterator[tuple[Any, Mapping[Any, Any]]]: ...


@runtime_checkable
class _SparseMatrix(Protocol):
    def tocsr(self) -> Any: ...


def _read(
    path: Path,
    options: tuple[str | None, str | bool | None, str | Sequence[str | int] | None],
    rectangular: bool,
    with_names: bool,
    empty: Callable[[int, np.dtype[Any]], Array],
) -> Graph:
    def allocate(length: int, code: int) -> Array:
        return empty(length, DTYPES[code])

    format, header, fields = options
    if fields is not None and not isinstance(fields, str):
        fields = ",".join(map(str, fields))
    words = (format, None if header is None else as_text(header), fields)
    return Graph(*_native.read_graph(os.fsencode(path), *words, rectangular, with_names, allocate))


def read_graph(
    path: Path,
    *,
    format: str | None = None,
    header: str | bool | None = None,
    fields: str | Sequence[str | int] | None = None,
    rectangular: bool = False,
) -> Graph:
    """Read any file that `manycore color` reads; the keywords are its options of those names.

    With `rectangular`, a matrix keeps its own pattern, as partial colouring needs.
    """
    return _read(path, (format, header, fields), rectangular, True, np.empty)


def _from_matrix(matrix: _SparseMatrix) -> Graph:
    csr = matrix.tocsr()
    if len(csr.shape) != 2:
        raise InvalidError(f"a sparse array of shape {csr.shape} is no matrix")
    return Graph(csr.indptr, csr.indices[: csr.indptr[-1]], csr.shape[1])


def _from_edges(value: ArrayLike, vertices: int | None, mirror: bool) -> Graph:
    edges = np.asarray(value)
    if edges.size == 0:
        edges = np.empty((0, 2), np.int64)
    if edges.dtype.kind == "f" and np.all(np.abs(edges) < 2**31) and not np.any(edges % 1):
        edges = edges.astype(np.int64)  # as numpy.loadtxt() gives them
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise InvalidError(
            "give a SciPy sparse matrix, a NetworkX graph, a path, or edges as integers of shape "
            f"(n, 2); this is {np.asarray(value).dtype} of shape {edges.shape}"
        )
    ends = [int(side.max()) + 1 if side.size else 0 for side in edges.T]
    least = max(ends) if mirror else ends[0]
    rows = least if vertices is None else vertices
    if edges.min(initial=0) < 0:
        raise InvalidError(f"vertices are numbered from 0, so there is no vertex {edges.min()}")
    if max(*ends, rows) > _MAX_VERTICES or rows < least:
        raise InvalidError(f"vertices are numbered from 0 to {min(rows, _MAX_VERTICES) - 1}")
    tails, heads = edges.astype(np.int64, copy=False).T
    arcs = tails << 32 | heads
    if mirror:
        arcs = np.concatenate((arcs, heads << 32 | tails))
    arcs.sort()
    if arcs.size:
        arcs = arcs[np.append(True, arcs[1:] != arcs[:-1])]
    return Graph(
        _offsets(np.bincount(arcs >> 32, minlength=rows)),
        arcs.astype(np.int32),
        None if mirror else ends[1],
    )


def _offsets(degrees: Array) -> Array:
    offsets = np.zeros(degrees.size + 1, np.int32 if degrees.sum() < 2**31 else np.int64)
    np.cumsum(degrees, out=offsets[1:])
    return offsets


def _from_networkx(graph: _NetworkXGraph) -> tuple[Graph, Mapping[Hashable, Any]]:
    rows = dict(graph.adjacency())
    offsets = _offsets(np.fromiter(map(len, rows.values()), np.int64, len(rows)))
    heads: Iterator[Any] = itertools.chain.from_iterable(rows.values())
    if not all(type(node) is int and node == index for index, node in enumerate(rows)):
        heads = map(dict(zip(rows, itertools.count())).__getitem__, heads)
    return Graph(offsets, np.fromiter(heads, np.int32, int(offsets[-1]))), rows


def _run(client: Client, graph: Graph, keywords: dict[str, Any]) -> NDArray[np.int32]:
    rows = len(graph.offsets) - 1
    columns = rows if graph.columns is None else graph.columns
    if _is_partial(keywords):
        keywords.setdefault("columns", columns)
    elif rows != columns:
        raise InvalidError(
            f'{rows} rows and {columns} columns make no graph; use partial="rows" or "columns"'
        )
    future = client.submit(
        "color.graph", graph.offsets, graph.neighbors, outputs="colors", **keywords
    )
    try:
        return np.array(future.result(), np.int32)  # a copy, so that it holds none of the pool
    except BaseException:
        future.cancel()
        raise


def _is_partial(keywords: Mapping[str, Any]) -> bool:
    return keywords.get("partial") in ("rows", "columns")


@overload
def color(
    graph: _NetworkXGraph, /, *, client: Client | None = None, **keywords: Any
) -> dict[Any, int]: ...
@overload
def color(
    graph: _SparseMatrix | Graph | Path | ArrayLike,
    /,
    *,
    client: Client | None = None,
    vertices: int | None = None,
    **keywords: Any,
) -> NDArray[np.int32]: ...
def color(
    graph: Any, /, *, client: Client | None = None, vertices: int | None = None, **keywords: Any
) -> dict[Any, int] | NDArray[np.int32]:
    """Give each vertex a colour from 0, so that no edge joins two of one colour.

    A SciPy sparse matrix, edges of shape (n, 2), a path or a Graph gives an int32 array, and a
    NetworkX graph gives a dict from node to colour. Directions, loops and weights are ignored.
    `vertices` says how many an edge array has, if the last ones have no edge. The keywords are the
    parameters of color.graph, such as `algorithm` or `distance`, a task's settings, and for a path
    `format`, `header` and `fields`.
    """
    client = client or default_client()
    if isinstance(graph, (str, os.PathLike)):
        words = (
            keywords.pop("format", None),
            keywords.pop("header", None),
            keywords.pop("fields", None),
        )
        graph = _read(graph, words, _is_partial(keywords), False, client.empty)
    elif isinstance(graph, _NetworkXGraph):
        converted, nodes = _from_networkx(graph)
        return dict(zip(nodes, _run(client, converted, keywords).tolist(), strict=True))
    elif isinstance(graph, _SparseMatrix):
        graph = _from_matrix(graph)
    elif not isinstance(graph, Graph):
        graph = _from_edges(graph, vertices, mirror=not _is_partial(keywords))
    return _run(client, graph, keywords)
