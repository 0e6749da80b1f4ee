"""Graph colouring."""

from __future__ import annotations

import itertools
import os
import re
import sys
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Array
from ._client import Client, Path, client_for_small_graph, default_client
from ._errors import Error, InvalidError
from ._foreign import is_on_gpu
from ._graphs import (
    Graph,
    SparseMatrix,
    as_numbers,
    from_array,
    from_elements,
    from_matrix,
    read_again,
    read_file,
    side_of,
)
from ._libraries import (
    Frame,
    IGraph,
    Named,
    NetworkXGraph,
    RustworkxGraph,
    from_frame,
    from_igraph,
    from_networkx,
    from_rustworkx,
)

Keywords: TypeAlias = dict[str, Any]


def gather(keywords: Mapping[str, Any]) -> Keywords:
    """With those of `params` among them, and without those that are None."""
    given = [*(keywords.get("params") or {}).items(), *keywords.items()]
    return {key: value for key, value in given if value is not None and key != "params"}


def _choose_client(graph: Graph, keywords: Mapping[str, Any]) -> Client:
    entries = len(graph.offsets) + len(graph.neighbors)
    algorithm = "search" if str(keywords.get("algorithm")) == "search" else None
    passes = "given" if "passes" in keywords else None
    is_on_host = "keep" not in keywords and not any(map(is_on_gpu, keywords.values()))
    if is_on_host and _native.is_small_graph(entries, algorithm, passes):
        return client_for_small_graph(entries)
    return default_client()


def _await_colors(client: Client | None, graph: Graph, keywords: Mapping[str, Any]) -> Any:
    keywords = dict(keywords)
    rows, ghosts = len(graph.offsets) - 1, keywords.pop("ghosts", False)
    columns = rows if graph.columns is None else graph.columns
    if side_of(keywords.get("partial")) or (ghosts and columns > rows):
        keywords.setdefault("columns", columns)
    elif rows != columns:
        raise InvalidError(
            f'{rows} rows and {columns} columns make no graph; use partial="rows" or "columns"'
            + (", or ghosts=True" if columns > rows else "")
        )
    future = (client or _choose_client(graph, keywords)).submit(
        "color.graph", graph.offsets, graph.neighbors, outputs="colors", **keywords
    )
    try:
        return future.result()
    except BaseException:
        future.cancel()
        raise


def run(client: Client | None, graph: Graph, keywords: Mapping[str, Any]) -> NDArray[np.int32]:
    """One task of color.graph. `preset` and `sequence` are arrays by now."""
    return np.array(_await_colors(client, graph, keywords), np.int32)  # it holds none of the pool


def _color_tensor(client: Client | None, matrix: Any, keywords: Keywords) -> Any:
    torch = sys.modules["torch"]
    if matrix.dim() != 2 or max(matrix.shape) >= 2**31 or matrix.dense_dim():
        raise InvalidError(f"a sparse tensor of shape {(*matrix.shape,)} is no matrix to colour")
    csr = matrix.detach() if matrix.layout == torch.sparse_csr else matrix.detach().to_sparse_csr()
    graph = Graph(csr.crow_indices(), csr.col_indices().to(torch.int32), csr.shape[1])
    if not csr.is_cuda:
        return torch.from_numpy(_color_named(client, Named(graph), keywords))
    return torch.from_dlpack(_color_on_gpu(client, graph, keywords)).to(csr.device)


def _color_cupy(client: Client | None, matrix: Any, keywords: Keywords) -> Any:
    csr, cupy = matrix.tocsr(), sys.modules["cupy"]
    colors = _color_on_gpu(client, Graph(csr.indptr, csr.indices, csr.shape[1]), keywords)
    return cupy.asarray(colors)


def _color_on_gpu(client: Client | None, graph: Graph, keywords: Keywords) -> Any:
    _arrange(Named(graph), keywords)
    return _await_colors(client, graph, keywords | {"keep": "device"})


def _take(graph: Any, vertices: int | None, keywords: Keywords) -> Named:
    """Takes out of the keywords those that say how to read it."""
    if isinstance(graph, Graph):
        keywords.setdefault("partial", graph.partial)
    side = side_of(keywords.get("partial"))
    if isinstance(graph, Graph):
        source = graph._source if side else None
        return Named(read_again(side, *source) if side and source else graph, graph.names)
    if isinstance(graph, (str, os.PathLike)):
        words = [keywords.pop(key, None) for key in ("format", "header", "fields")]
        return Named(read_file(graph, words, side, False, False))
    if isinstance(graph, Frame):  # first, since a frame answers to its columns' names
        return from_frame(graph, keywords.pop("fields", None), side, vertices)
    if isinstance(graph, NetworkXGraph):
        return from_networkx(graph)
    if isinstance(graph, IGraph):
        return from_igraph(graph, bool(side))
    if isinstance(graph, RustworkxGraph):
        return from_rustworkx(graph, bool(side))
    if isinstance(graph, SparseMatrix):
        return Named(from_matrix(graph))
    return Named(from_array(graph, vertices, bool(side)))


def _whole_numbers(values: Any, what: str) -> Array:
    array = as_numbers(values)
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise InvalidError(f"{what} are whole numbers; these are {array.dtype} {array.shape}")
    return array


def _places(named: Named, nodes: Iterable[Hashable], what: str) -> Array:
    """The numbers of some vertices. Those of a Graph go by their names, or by their numbers."""
    given: Any = nodes if isinstance(nodes, np.ndarray) else list(nodes)
    by_number = named.nodes is named.graph.names and not any(isinstance(n, str) for n in given[:1])
    if named.nodes is None or by_number:
        return _whole_numbers(given, f"the vertices in {what}")
    numbers = dict(zip(named.nodes, itertools.count()))
    try:
        return np.fromiter(map(numbers.__getitem__, given), np.int32, len(given))
    except KeyError as error:
        raise InvalidError(f"{what} has {error}, which is no vertex of the graph") from None


def _check_numbers(names: list[str] | None, nodes: Collection[Hashable]) -> None:
    """A number must not be one vertex's place and another's name."""
    numbers = {str(node) for node in nodes if not isinstance(node, str)}
    for place, name in enumerate(names or () if numbers else ()):
        if name in numbers and name != str(place):
            raise InvalidError(
                f"{name} in preset may be a place from 0, or the vertex of that name; give names "
                f"as strings, such as {name!r}, or an array with an entry for each vertex"
            )


def _preset(named: Named, preset: Any, keywords: Keywords) -> Array:
    """From an array, or from a mapping such as a dict or a Series, where a gap leaves it free."""
    if isinstance(preset, (str, os.PathLike, Frame)):
        raise InvalidError(
            "give preset as a dict, an array, or a Series such as frame.set_index(VERTEX)[COLOUR]"
        )
    if not hasattr(preset, "keys"):
        return _whole_numbers(preset, "the colours in preset")
    graph, side = named.graph, side_of(keywords.get("partial"))
    by_columns = side == "columns" or (keywords.get("ghosts") and not side)
    count = graph.columns if by_columns and graph.columns is not None else len(graph.offsets) - 1
    filled = preset.dropna() if hasattr(preset, "dropna") else preset
    pairs: dict[Hashable, Any] = {}
    for node, color in filled.items():
        if color is not None and pairs.setdefault(node, color) != color:
            raise InvalidError(f"preset gives {node!r} both {pairs[node]} and {color}; keep one")
    _check_numbers(graph.names, pairs)
    places = _places(named, pairs, "preset")
    for stray in places[(places < 0) | (places >= count)]:
        raise InvalidError(f"preset has {stray}, but the vertices are 0 to {count - 1}")
    colors = np.full(count, -1, np.int64)
    colors[places] = _whole_numbers(list(pairs.values()), "the colours in preset")
    return colors


def _arrange(named: Named, keywords: Keywords) -> None:
    """Make arrays of `preset` and `sequence`. Those on the GPU are taken as they are."""
    if "preset" in keywords and not is_on_gpu(keywords["preset"]):
        keywords["preset"] = _preset(named, keywords["preset"], keywords)
    if "sequence" in keywords and not is_on_gpu(keywords["sequence"]):
        keywords["sequence"] = _places(named, keywords["sequence"], "sequence")


def _with_names(message: str, nodes: Collection[Hashable]) -> str:
    """The daemon knows the vertices of a preset or a sequence only by their numbers."""
    head = re.match(r"\w+ \d+ and \d+ must differ|sequence has \d+ more than once", message)
    if not head:
        return message
    names = {str(number): repr(node) for number, node in enumerate(nodes)}
    return " ".join(names.get(word, word) for word in head[0].split()) + message[head.end() :]


def _color_named(client: Client | None, named: Named, keywords: Keywords) -> Any:
    graph, limit = named.graph, None
    _arrange(named, keywords)
    if "preset" not in keywords and graph.preset is not None:
        keywords["preset"], limit = graph.preset, graph.color_limit
    if limit and "sequence" not in keywords:
        keywords = {"algorithm": "search", "colors": limit} | keywords
    try:
        colors = run(client, graph, keywords)
    except InvalidError as error:
        if named.nodes is not None:
            error.args = (_with_names(str(error), named.nodes),)
        raise
    if limit and colors.max() >= limit:
        raise Error(
            f"the file's f lines allow {limit} colours, and the best that was found has "
            f'{colors.max() + 1}; use algorithm="search" with more effort'
        )
    return named.present(colors)


@overload
def color(
    graph: NetworkXGraph | RustworkxGraph, /, *, client: Client | None = None, **keywords: Any
) -> dict[Any, int]: ...
@overload
def color(
    graph: Frame, /, *, client: Client | None = None, vertices: int | None = None, **keywords: Any
) -> Any: ...
@overload
def color(
    graph: SparseMatrix | IGraph | Graph | Path | ArrayLike,
    /,
    *,
    client: Client | None = None,
    vertices: int | None = None,
    **keywords: Any,
) -> NDArray[np.int32]: ...
def color(
    graph: Any, /, *, client: Client | None = None, vertices: int | None = None, **keywords: Any
) -> Any:
    """Give each vertex a colour from 0, so that no edge joins two of one colour.

    A SciPy sparse matrix, a dense one of booleans, edges of shape (n, 2), a path, a Graph or a
    graph of igraph gives an int32 array. One of NetworkX or rustworkx gives a dict from node to
    colour, and a pandas frame a Series. A sparse matrix of CuPy or PyTorch gives an array of that
    library, on the same device. Weights are ignored, and so are directions and loops unless
    `partial` is set. `vertices` says how many an edge array has, if the last ones have no edge.

    `preset` holds colours to keep: a mapping from vertices, or an array with -1 where it is free.
    `sequence` lists the vertices in the order of first fit. `ghosts=True` takes the columns past
    the last row for another process's vertices. Other keywords are the parameters of color.graph,
    such as `algorithm` or `kind`, a task's settings, and a file's `format`, `header` and `fields`.
    """
    keywords = gather(keywords)
    if type(graph).__module__.startswith("cupyx.scipy.sparse"):
        return _color_cupy(client, graph, keywords)
    if str(getattr(type(graph), "layout", None) and graph.layout).startswith("torch.sparse"):
        return _color_tensor(client, graph, keywords)
    return _color_named(client, _take(graph, vertices, keywords), keywords)


def color_elements(
    elements: ArrayLike, /, *, client: Client | None = None, **keywords: Any
) -> NDArray[np.int32]:
    """Colour a mesh's elements, so that those of one colour share no node.

    Give an array of shape (elements, nodes), where -1 stands for no node, or a list of elements of
    any sizes. The keywords are those of color().
    """
    keywords = gather(keywords) | {"partial": "rows"}
    colors: NDArray[np.int32] = _color_named(client, Named(from_elements(elements)), keywords)
    return colors
