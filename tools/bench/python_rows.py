#!/usr/bin/env python3
"""Measure the Python package: a small task's round trip beside C's, and manycore.color beside
NetworkX and rustworkx. Prints a line of JSON for each row. See docs/benchmark-method.md."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import networkx as nx  # type: ignore[import-untyped]
import numpy as np
import scipy.sparse as sp  # type: ignore[import-untyped]

import manycore

rx: Any = find_spec("rustworkx") and import_module("rustworkx")

TURNS, TARGET_US = 3, 10
Call = Callable[[], Any]

# In a wheel the package's folder is the prefix; a build tree has it in python/.
PACKAGE = Path(manycore.__file__).parent
IS_WHEEL = (PACKAGE / "bin").is_dir()
PREFIX = PACKAGE if IS_WHEEL else PACKAGE.parents[1]


def emit(**row: object) -> None:
    rounded = {key: round(v, 3) if isinstance(v, float) else v for key, v in row.items()}
    print(json.dumps(rounded), flush=True)


def time_round_trips(client: manycore.Client, name: str, arrays: Any, count: int) -> list[float]:
    """Microseconds for each, from before submit() until result() has returned."""
    times = []
    for _ in range(count):
        start = time.perf_counter_ns()
        out: Any = client.submit(name, *arrays).result()
        times.append((time.perf_counter_ns() - start) / 1000)
        if arrays:
            if not abs(out - 20).max() < 0.001:
                raise SystemExit("an output is wrong")
            out[0] += 1  # so that it cannot pass again without being written again
    return times


def round_trips(client: manycore.Client, options: argparse.Namespace) -> None:
    """C's figures come from `manycore bench`, between two turns of Python's."""
    data = np.full(512, 10j, np.complex64)  # 20 dB
    rows = {"roundtrip": ("probe.empty", []), "roundtrip-4k": ("signal.power", [data])}
    count = 20 if options.smoke else 10_000
    times = {row: time_round_trips(client, *rows[row], count)[count // 10 :] for row in rows}
    command = [f"{PREFIX}/bin/manycore", "bench", "--json", "--backend", options.backend, *rows]
    command += ["--smoke"] * options.smoke
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout
    for in_c in map(json.loads, lines.splitlines()):
        row = in_c["id"]
        ours = statistics.median(times[row] + time_round_trips(client, *rows[row], count))
        figures = {"ours": ours, "baseline": in_c["ours"], "over": ours - in_c["ours"]}
        met = None if options.smoke else figures["over"] <= TARGET_US
        emit(id=f"python-{row}", unit="us", **figures, met=met, gpu=in_c["gpu"])


def make_graphs(smoke: bool) -> Iterator[tuple[str, int, Any]]:
    """Names, vertex counts and distinct edges without loops."""
    rng = np.random.default_rng(1)
    side = 10 if smoke else 200
    count = side * side
    ids = np.arange(count).reshape(side, side)
    grid = [(ids[:-1], ids[1:]), (ids[:, :-1], ids[:, 1:])]
    pairs = {
        "grid": np.concatenate([np.stack(ends, axis=-1).reshape(-1, 2) for ends in grid]),
        "uniform": rng.integers(0, count, (4 * count, 2)),
        "skewed": (count * rng.random((4 * count, 2)) ** 3).astype(np.int64),
    }
    for name, edges in pairs.items():
        yield name, count, np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]]), axis=0)


def contenders(client: manycore.Client, count: int, edges: Any) -> dict[str, dict[str, Call]]:
    """For each input, how each library colours it. The inputs are made off the clock."""
    matrix = sp.coo_array((np.ones(len(edges), np.int8), edges.T), shape=(count, count))
    matrix = (matrix + matrix.T).tocsr()

    def upper_pairs() -> list[tuple[int, int]]:
        upper = sp.triu(matrix)
        return list(zip(upper.row.tolist(), upper.col.tolist(), strict=True))

    def in_networkx(pairs: Any) -> Any:
        made = nx.empty_graph(count)
        made.add_edges_from(pairs)
        return made

    def in_rustworkx(pairs: Any) -> Any:
        made = rx.PyGraph()
        made.add_nodes_from(range(count))
        made.extend_from_edge_list(pairs)
        return made

    graph, rusty = in_networkx(edges.tolist()), rx and in_rustworkx(upper_pairs())
    color = partial(manycore.color, client=client)
    return {
        "scipy": {
            "manycore": lambda: color(matrix),
            "networkx": lambda: nx.greedy_color(in_networkx(upper_pairs())),
            "rustworkx": rx and (lambda: rx.graph_greedy_color(in_rustworkx(upper_pairs()))),
        },
        "networkx": {
            "manycore": lambda: color(graph),
            "networkx": lambda: nx.greedy_color(graph),
            "rustworkx": rx and (lambda: rx.graph_greedy_color(in_rustworkx(list(graph.edges)))),
        },
        "rustworkx": {
            "manycore": rx and (lambda: color(np.array(rusty.edge_list()), vertices=count)),
            "rustworkx": rx and (lambda: rx.graph_greedy_color(rusty)),
        },
    }


def time_coloring(call: Call, count: int, edges: Any) -> tuple[float, int]:
    start = time.perf_counter()
    colors = call()
    took_ms = 1000 * (time.perf_counter() - start)
    if not isinstance(colors, np.ndarray):
        colors = np.array([colors[vertex] for vertex in range(count)])
    if (colors[edges[:, 0]] == colors[edges[:, 1]]).any():
        raise SystemExit("a colouring is wrong")
    return took_ms, int(colors.max()) + 1


def colorings(client: manycore.Client, options: argparse.Namespace) -> None:
    device = client.status()["device"]
    for name, count, edges in make_graphs(options.smoke):
        for given, calls in contenders(client, count, edges).items():
            row = {"id": "python-color", "graph": name, "vertices": count, "edges": len(edges)}
            runs: dict[str, list[tuple[float, int]]] = {
                name: [] for name in calls if calls[name] is not None
            }
            for turn in range(TURNS):
                for library, samples in runs.items():
                    if library != "networkx" or turn == 0:  # it is by far the slowest
                        samples.append(time_coloring(calls[library], count, edges))
            for library, samples in runs.items():
                row[f"{library}_ms"], row[f"{library}_colors"] = statistics.median_low(samples)
            if rx is None:
                row["reason"] = "rustworkx is not installed"
            emit(**row, input=given, gpu=device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--smoke", action="store_true", help="do very little work")
    options = parser.parse_args()
    plugins = PREFIX / ("lib/manycore/bench" if IS_WHEEL else "plugins")
    with manycore.Client(backend=options.backend, plugins=plugins) as client:
        deadline = time.monotonic() + 30
        while not any(each["state"] == "spare" for each in client.status()["executors"]):
            if time.monotonic() > deadline:
                raise SystemExit("the daemon has no warm spare")
            time.sleep(0.02)
        round_trips(client, options)
        colorings(client, options)


if __name__ == "__main__":
    main()
