"""The NetworkX backend. It gives what NetworkX's own greedy_color gives, or declines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import networkx as nx  # type: ignore[import-untyped]
import numpy as np
from networkx.algorithms.coloring import greedy_coloring  # type: ignore[import-untyped]

from ._arrays import Array
from ._client import Client
from ._color import gather, run
from ._libraries import from_networkx

_LEAST_EDGES = 10_000  # of a graph that is worth the trip, where nobody has asked for the backend
_LARGEST_FIRST = greedy_coloring.strategy_largest_first
# These give their order without looking at the colours so far.
_FIXED_ORDERS = {*greedy_coloring.STRATEGIES.values()} - {
    greedy_coloring.strategy_saturation_largest_first
}


class Converted:
    """NetworkX keeps it for as long as the graph does not change."""

    __networkx_backend__ = "manycore"

    def __init__(self, source: Any) -> None:
        named = from_networkx(source)
        self.source, self.graph, self.nodes = source, named.graph, list(source)

    def is_directed(self) -> bool:
        return bool(self.source.is_directed())

    def is_multigraph(self) -> bool:
        return bool(self.source.is_multigraph())

    @cached_property
    def by_degree(self) -> Array:
        """NetworkX counts a loop twice, and each of several edges between two nodes."""
        if self.is_multigraph() or any(True for _ in nx.nodes_with_selfloops(self.source)):
            degrees = np.array([degree for _, degree in self.source.degree], np.int64)
        else:
            degrees = np.diff(self.graph.offsets)
        return np.argsort(-degrees, kind="stable")

    def order(self, strategy: Any) -> Array:
        if strategy is _LARGEST_FIRST:
            return self.by_degree
        numbers = {node: number for number, node in enumerate(self.nodes)}
        return np.fromiter(map(numbers.__getitem__, strategy(self.source, {})), np.int32)


def convert_from_nx(graph: Any, *_: Any, **__: Any) -> Converted:
    return Converted(graph)


def convert_to_nx(result: Any, *, name: str | None = None) -> Any:
    return result.source if isinstance(result, Converted) else result


def _bind(
    G: Any, strategy: Any = "largest_first", interchange: bool = False, **_: Any
) -> tuple[Any, Any, bool]:
    return G, greedy_coloring.STRATEGIES.get(strategy, strategy), interchange


def can_run(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool | str:
    graph, strategy, interchange = _bind(*args, **kwargs)
    if graph.is_directed():
        return "NetworkX colours a directed graph by its successors alone"
    if interchange:
        return "it has no interchange"
    if callable(strategy) and strategy not in _FIXED_ORDERS:
        return "this strategy may depend on the colours so far"
    return True


def should_run(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool | str:
    graph, strategy, _ = _bind(*args, **kwargs)
    if strategy is not _LARGEST_FIRST:
        return "the order takes most of the time, and NetworkX would still find it"
    return convert_to_nx(graph).number_of_edges() >= _LEAST_EDGES or "the graph is small"


def greedy_color(
    G: Converted,
    strategy: Any = "largest_first",
    interchange: bool = False,
    *,
    client: Client | None = None,
    **settings: Any,
) -> dict[Any, int]:
    """First fit in the strategy's order. `settings` are a task's, such as `priority`."""
    if not G.nodes:
        return {}
    if (reason := can_run("greedy_color", (G, strategy, interchange), {})) is not True:
        raise NotImplementedError(f"manycore declines, since {reason}")
    if not callable(strategy := _bind(G, strategy)[1]):
        raise nx.NetworkXError(f"strategy must be callable or a valid string, not {strategy!r}")
    order = G.order(strategy)
    colors = run(client, G.graph, gather(settings) | {"sequence": order})
    return dict(zip(map(G.nodes.__getitem__, order.tolist()), colors[order].tolist(), strict=True))
