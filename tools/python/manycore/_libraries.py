"""Graphs of NetworkX, igraph, rustworkx and pandas, which are recognised by what they can do."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ._arrays import Array
from ._errors import InvalidError
from ._graphs import Graph, from_dense, from_edges, offsets_of

_HEADINGS = (("source", "target"), ("from", "to"), ("src", "dst"), ("u", "v"), ("row", "col"))


@runtime_checkable
class NetworkXGraph(Protocol):
    def adjacency(self) -> Iterator[tuple[Any, Mapping[Any, Any]]]: ...


@runtime_checkable
class IGraph(Protocol):
    def get_edgelist(self) -> Any: ...
    def vcount(self) -> Any: ...


@runtime_checkable
class RustworkxGraph(Protocol):
    def node_indices(self) -> Any: ...
    def edge_list(self) -> Any: ...


@runtime_checkable
class Frame(Protocol):
    def itertuples(self) -> Any: ...


@dataclass(frozen=True)
class Named:
    """A graph with what its user calls the vertices, and the form in which they get colours."""

    graph: Graph
    nodes: Collection[Hashable] | None = None
    present: Callable[[Array], Any] = lambda colors: colors


def _keyed(graph: Graph, nodes: Collection[Hashable]) -> Named:
    return Named(graph, nodes, lambda colors: dict(zip(nodes, colors.tolist(), strict=True)))


def from_networkx(graph: NetworkXGraph) -> Named:
    rows = dict(graph.adjacency())
    offsets = offsets_of(np.fromiter(map(len, rows.values()), np.int64, len(rows)))
    heads: Iterator[Any] = itertools.chain.from_iterable(rows.values())
    if not all(type(node) is int and node == index for index, node in enumerate(rows)):
        heads = map(dict(zip(rows, itertools.count())).__getitem__, heads)
    return _keyed(Graph(offsets, np.fromiter(heads, np.int32, int(offsets[-1]))), list(rows))


def _pairs(edges: Collection[tuple[int, int]]) -> Array:
    ends = np.fromiter(itertools.chain.from_iterable(edges), np.int64, 2 * len(edges))
    return ends.reshape(-1, 2)


def _square(edges: Array, vertices: int, keeps_directions: bool) -> Graph:
    graph = from_edges(edges, vertices, mirror=not keeps_directions)
    return Graph(graph.offsets, graph.neighbors)


def from_igraph(graph: Any, partial: bool) -> Named:
    """As igraph's own calls do, it knows a vertex by its number, or by the text of its `name`."""
    square = _square(_pairs(graph.get_edgelist()), graph.vcount(), partial and graph.is_directed())
    names = graph.vs["name"] if "name" in graph.vertex_attributes() else None
    return Named(replace(square, names=names), names)


def from_rustworkx(graph: Any, partial: bool) -> Named:
    """Its indices have gaps where nodes were removed."""
    nodes = sorted(graph.node_indices())
    edges = np.searchsorted(nodes, _pairs(graph.edge_list()))
    return _keyed(_square(edges, len(nodes), partial and hasattr(graph, "in_degree")), nodes)


def _find_field(headings: list[Any], field: Any) -> int:
    """By heading, or else by number from 1, as in a file."""
    if headings.count(field) == 1:
        return headings.index(field)
    if field not in headings and str(field).isdecimal() and 0 < int(field) <= len(headings):
        return int(field) - 1
    raise InvalidError(f"the frame has no single column {field!r}; it has {headings!r:.200}")


def _choose_fields(frame: Any, fields: str | Sequence[Any] | None) -> list[int]:
    headings = list(frame.columns)
    if fields is not None:
        pair = fields.split(",") if isinstance(fields, str) else list(fields)
        numbered = all(field in headings for field in pair)
        places = [_find_field(headings, field if numbered else str(field)) for field in pair]
        if len(places) != 2 or places[0] == places[1]:
            raise InvalidError(f"fields = {fields!r}; name two columns")
        return places
    words = [str(heading).strip().lower() for heading in headings]
    known = [pair for pair in _HEADINGS if all(words.count(word) == 1 for word in pair)]
    if len(known) == 1:
        return [words.index(word) for word in known[0]]
    if len(words) == 2 or (words[2:] == ["weight"] and not known):
        return [0, 1]
    raise InvalidError(
        f"it is not clear which of the columns {headings!r:.200} hold the vertices; name the two, "
        "as in fields=(A, B), or give a matrix as `frame != 0`"
    )


def _number(columns: Sequence[Any], vertices: int | None) -> tuple[Array, Any]:
    """Number the values of some columns together: numbers rising, and names as they come."""
    import pandas as pd  # type: ignore[import-untyped]

    values = pd.concat(columns, ignore_index=True)
    if values.dtype.kind == "f" and np.all(np.abs(values) < 2**53) and not np.any(values % 1):
        values = values.astype(np.int64)
    if vertices is None:
        codes, names = pd.factorize(values, sort=values.dtype.kind in "iuf")
    else:
        names = pd.RangeIndex(vertices)
        codes = names.get_indexer(values)
    if np.any(codes < 0):
        stray = values.iloc[codes.argmin()]
        raise InvalidError(f"with vertices={vertices} there is no vertex {stray!r}")
    return codes.reshape(len(columns), -1), names


def _may_be_table(frame: Any) -> bool:
    """Such as crosstab() makes of two exams. As edges, its rows would join only two vertices."""
    words = {str(heading).strip().lower() for heading in frame.columns}
    unknown = frame.shape[1] == 2 and words not in map(set, _HEADINGS)
    return unknown and len(frame) > 2 and all(frame.iloc[:, i].isin([0, 1]).all() for i in (0, 1))


def _from_edge_frame(
    frame: Any, fields: Any, side: str | None, vertices: int | None
) -> tuple[Graph, Any]:
    if fields is None and vertices is None and _may_be_table(frame):
        raise InvalidError(
            "these two columns of 0 and 1 may be edges or a matrix; give a matrix as `frame != 0`, "
            "and edges with fields=(A, B)"
        )
    ends = [frame.iloc[:, place] for place in _choose_fields(frame, fields)]
    for end in ends:
        if end.isna().any():
            raise InvalidError(
                f"column {end.name!r} has no vertex in row {end.isna().idxmax()!r}; use dropna(), "
                "or repeat the row's other vertex to keep that"
            )
    if not side:
        codes, names = _number(ends, vertices)
        return from_edges(codes.T, len(names), mirror=True), names
    (tails, rows), (heads, columns) = _number(ends[:1], vertices), _number(ends[1:], None)
    graph = from_edges(np.column_stack((*tails, *heads)), len(rows), mirror=False)
    return graph, columns if side == "columns" else rows


def _is_matrix(frame: Any) -> bool:
    """Of booleans, or with the same labels on both sides. Two columns by number may be edges."""
    kinds = {dtype.kind for dtype in frame.dtypes}
    if len(frame) == 0 or not kinds <= {*"biuf"}:
        return False
    mirrored = len(frame) == frame.shape[1] and set(frame.index) == set(frame.columns)
    if mirrored and kinds != {"b"} and list(frame.columns) == [0, 1]:
        raise InvalidError(
            "this frame of shape (2, 2) may be edges or a matrix; give a matrix as `frame != 0`, "
            "and edges with fields=(0, 1)"
        )
    return mirrored or kinds == {"b"}


def from_frame(frame: Any, fields: Any, side: str | None, vertices: int | None) -> Named:
    import pandas as pd

    if fields is None and _is_matrix(frame):
        if not side and frame.columns.is_unique and set(frame.index) == set(frame.columns):
            frame = frame.loc[:, list(frame.index)]
        graph = from_dense(frame.to_numpy(float, na_value=0))
        names = frame.columns if side == "columns" else frame.index
    else:
        graph, names = _from_edge_frame(frame, fields, side, vertices)
    return Named(graph, names, lambda colors: pd.Series(colors, names, name="color"))
