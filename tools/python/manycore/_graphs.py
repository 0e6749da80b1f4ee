"""Graphs as CSRs, from files, matrices and arrays. SciPy is recognised, but never imported."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import DTYPES, Array, as_array
from ._client import Path
from ._errors import InvalidError
from ._flow import as_text

_MAX_VERTICES = 2**31 - 2


@dataclass(frozen=True, eq=False)
class Graph:
    """A CSR from 0: vertex v has the neighbours neighbors[offsets[v]:offsets[v + 1]]."""

    offsets: Array
    neighbors: Array
    columns: int | None = None
    """Of a matrix that is not square."""
    names: list[str] | None = None
    """What a file called its vertices, or the side `partial`; by default "1", "2" and so on."""
    partial: str | None = None
    """The side that it was read for, which color() then colours."""
    preset: Array | None = None
    """What a DIMACS file's `f` lines fix: for each vertex a colour from 0, or -1."""
    color_limit: int | None = None
    """The count of colours from which they let the other vertices choose."""
    # The path, its stamp and how it was read, if that lost the directions and loops that partial
    # colouring needs. It is no argument, so that replace() drops it.
    _source: tuple[str, object, Sequence[Any]] | None = field(default=None, init=False, repr=False)


@runtime_checkable
class SparseMatrix(Protocol):
    def tocsr(self) -> Any: ...


def _stamp(path: Path) -> tuple[int, ...] | None:
    """What tells that a file is still the same; None for a pipe."""
    if os.fspath(path) == "-" or not os.path.isfile(path):
        return None
    found = os.stat(path)
    return found.st_ino, found.st_size, found.st_mtime_ns


def read_file(
    path: Path, words: Sequence[Any], side: str | None, whole: bool, named: bool
) -> Graph:
    def allocate(length: int, code: int) -> Array:
        return np.empty(length, DTYPES[code])

    format, header, fields = words
    if fields is not None and not isinstance(fields, str):
        fields = ",".join(map(str, fields))
    texts = (format, None if header is None else as_text(header, "header"), fields, side or "none")
    read = _native.read_graph(os.fsencode(path), *texts, whole, named, allocate)
    if read[4] and not named:
        raise InvalidError(
            f"the {side} of {os.fspath(path)} are only some of its names, so colours alone would "
            f"not say whose they are; colour read_graph(path, partial={side!r}), and use its names"
        )
    preset = None if read[5] is None else np.frombuffer(read[5], np.int32)
    return Graph(*read[:4], side, preset, read[6] or None)


def read_graph(
    path: Path,
    *,
    format: str | None = None,
    header: str | bool | None = None,
    fields: str | Sequence[str | int] | None = None,
    partial: str | None = None,
    rectangular: bool = False,
) -> Graph:
    """Read any file that `manycore color` reads; the keywords are its options of those names.

    With `partial`, the names are those of that side. With that or `rectangular`, a matrix may have
    any shape, and keeps its directions and its diagonal.
    """
    words, partial = (format, header, fields), side_of(partial)
    source = (os.path.abspath(path), _stamp(path), words)
    graph = read_file(path, words, partial, rectangular, True)
    object.__setattr__(graph, "_source", None if rectangular or partial else source)
    return graph


def read_again(partial: str, path: str, stamp: object, words: Sequence[Any]) -> Graph:
    if stamp is None or stamp != _stamp(path):
        raise InvalidError(
            f"partial colouring needs the pattern of {path}, which has changed or cannot be read "
            f"again; use read_graph(path, partial={partial!r})"
        )
    return read_file(path, words, None, True, False)


def _unpad_blocks(matrix: Any) -> Any:
    """BSR pads a block with zeros. A block of nothing but zeros is stored on purpose."""
    entries = matrix.data != 0
    entries |= ~entries.any(axis=(1, 2), keepdims=True)
    csr = type(matrix)((entries, matrix.indices, matrix.indptr), shape=matrix.shape).tocsr(True)
    csr.eliminate_zeros()
    return csr


def _fill_diagonals(matrix: Any) -> Any:
    """DIA's tocsr() drops stored zeros. Keeping them is valid even where they only pad."""
    whole = type(matrix)((np.ones(matrix.data.shape, bool), matrix.offsets), shape=matrix.shape)
    rows, columns = matrix.nonzero()
    in_use = np.isin(matrix.offsets, columns - rows)
    padded = type(matrix)((whole.data[in_use], matrix.offsets[in_use]), shape=matrix.shape)
    if padded.tocsr().nnz > 2 * len(rows):
        raise InvalidError(
            "most of what this DIA matrix stores is zero, which may be entries or padding; give "
            "matrix.tocsr() to drop the zeros, or set matrix.data[:] = 1 to keep them"
        )
    return whole.tocsr()


def from_matrix(matrix: Any) -> Graph:
    if len(matrix.shape) != 2:
        raise InvalidError(f"a sparse array of shape {matrix.shape} is no matrix")
    convert = {"bsr": _unpad_blocks, "dia": _fill_diagonals}.get(getattr(matrix, "format", ""))
    csr = convert(matrix) if convert else matrix.tocsr()
    return Graph(csr.indptr, csr.indices[: csr.indptr[-1]], csr.shape[1])


def from_dense(array: Array) -> Graph:
    degrees = np.count_nonzero(array, axis=1)
    return Graph(offsets_of(degrees), array.nonzero()[1].astype(np.int32), array.shape[1])


def as_numbers(value: ArrayLike) -> Array:
    """An array, of integers if it holds only whole numbers."""
    array = as_array(value)
    if array.dtype == object:  # as a frame with nullable columns gives it
        array = np.array(array.tolist())
    if array.dtype.kind == "f" and np.all(np.abs(array) < 2**53) and not np.any(array % 1):
        return array.astype(np.int64)  # as numpy.loadtxt() gives them
    return array


def from_array(value: ArrayLike, vertices: int | None, partial: bool) -> Graph:
    array = as_numbers(value)
    if array.ndim == 2 and (array.dtype == bool or isinstance(value, np.matrix)):
        return from_dense(array)
    edges = array if array.size else np.empty((0, 2), np.int64)
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise InvalidError(
            "give a SciPy sparse matrix, a graph, a frame, a path, edges as integers of shape "
            "(n, 2), or a dense matrix as `array != 0`, and a mesh to color_elements(); this is "
            f"{array.dtype} of shape {array.shape}"
        )
    are_pairs = isinstance(value, (list, tuple)) and all(
        isinstance(pair, tuple) for pair in value[:1]
    )
    if vertices is None and not are_pairs and _may_be_dense(edges, partial):
        raise InvalidError(
            f"this array of shape {array.shape} may be edges or a dense matrix; give a matrix as "
            "`array != 0`, and edges with vertices=, the number of vertices or rows"
        )
    return from_edges(edges, vertices, mirror=not partial)


def _may_be_dense(edges: Array, partial: bool) -> bool:
    """Whether pairs may as well be a matrix with two columns, which would mean something else."""
    if len(edges) < 2 - partial or (len(edges) == 2 and edges.tolist() == [[0, 1], [1, 0]]):
        return False
    return partial or len(edges) == 2 or 0 <= edges.min() <= edges.max() <= 1


def from_edges(edges: Array, vertices: int | None, mirror: bool) -> Graph:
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
        offsets_of(np.bincount(arcs >> 32, minlength=rows)),
        arcs.astype(np.int32),
        None if mirror else ends[1],
    )


def from_elements(elements: Any) -> Graph:
    """A row for each element, and a column for each node. A node of -1 stands for none."""
    if isinstance(elements, (list, tuple)) and all(np.ndim(each) == 1 for each in elements[:1]):
        sizes = np.fromiter(map(len, elements), np.int64, len(elements))
        nodes = as_numbers([node for element in elements for node in element])
    else:
        nodes = as_numbers(elements)
        if nodes.ndim != 2:
            raise InvalidError(f"give a row of nodes for each element, not shape {nodes.shape}")
        sizes, nodes = np.full(len(nodes), nodes.shape[1]), nodes.ravel()
    if nodes.dtype.kind not in "iu":
        raise InvalidError(f"nodes are whole numbers, with -1 for none; these are {nodes.dtype}")
    offsets = offsets_of(sizes)
    if nodes.min(initial=0) < -1:
        raise InvalidError(f"nodes are numbered from 0, with -1 for none; there is {nodes.min()}")
    if nodes.min(initial=0) < 0:
        offsets, nodes = offsets_of(nodes >= 0)[offsets], nodes[nodes >= 0]
    if nodes.max(initial=0) > min(2 * nodes.size, _MAX_VERTICES - 1):  # tags, with gaps
        nodes = np.unique(nodes, return_inverse=True)[1]
    return Graph(offsets, nodes.astype(np.int32, copy=False), int(nodes.max(initial=0)) + 1)


def offsets_of(degrees: Array) -> Array:
    offsets = np.zeros(degrees.size + 1, np.int32 if degrees.sum() < 2**31 else np.int64)
    np.cumsum(degrees, out=offsets[1:])
    return offsets


def side_of(partial: object) -> str | None:
    return None if partial in (None, "none") else as_text(partial, "partial")
