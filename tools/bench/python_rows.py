#!/usr/bin/env python3
"""Measure the Python package: a small task's round trip beside C's, and manycore.color beside
NetworkX and rustworkx. Prints a line of JSON for each row. See docs/benchmark-method.md."""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

import networkx as nx
import numpy as np
import scipy.sparse as sp

import manycore

try:
    import rustworkx as rx
except ImportError:
    rx = None

TURNS = 3
TARGET_US = 10


def emit(**row):
    print(
        json.dumps({k: round(v, 3) if isinstance(v, float) else v for k, v in row.items()}),
        flush=True,
    )


def installation():
    """The bin and plugin folders of the wheel or the build tree that the package came from."""
    package = Path(manycore.__file__).parent
    if (package / "bin").is_dir():
        return package / "bin", package / "lib" / "manycore" / "bench"
    return package.parents[1] / "bin", package.parents[1] / "plugins"


def time_round_trips(client, function, arrays, count):
    """Microseconds for each, from before submit() until result() has returned."""
    times = []
    for _ in range(count):
        start = time.perf_counter_ns()
        out = client.submit(function, *arrays).result()
        times.append((time.perf_counter_ns() - start) / 1000)
        if arrays:
            if out.tobytes() != arrays[0].tobytes():
                raise SystemExit("an output differs from its input")
            out[0] += 1  # so that it cannot pass again without being written again
    return times


def round_trips(client, options):
    """C's figures come from manycore-bench, between two turns of Python's."""
    data = np.arange(1024, dtype=np.uint32)
    rows = {"roundtrip": ("probe.empty", []), "roundtrip-4k": ("probe.copy", [data])}
    count = 20 if options.smoke else 10_000
    times = {
        row: time_round_trips(client, *call, count)[count // 10 :] for row, call in rows.items()
    }
    command = [installation()[0] / "manycore-bench", "--json", "--backend", options.backend, *rows]
    command += ["--smoke"] * options.smoke
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout
    for in_c in map(json.loads, lines.splitlines()):
        row = in_c["id"]
        ours = statistics.median(times[row] + time_round_trips(client, *rows[row], count))
        emit(
            id=f"python-{row}",
            unit="us",
            ours=ours,
            baseline=in_c["ours"],
            over=ours - in_c["ours"],
            met=None if options.smoke else ours - in_c["ours"] <= TARGET_US,
            gpu=in_c["gpu"],
        )


def make_graphs(smoke):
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


def contenders(client, count, edges):
    """For each input, how each library colours it. The inputs are made off the clock."""
    matrix = sp.coo_array((np.ones(len(edges), np.int8), edges.T), shape=(count, count))
    matrix = (matrix + matrix.T).tocsr()
    graph = nx.empty_graph(count)
    graph.add_edges_from(edges.tolist())

    def networkx_of_matrix():
        converted = nx.empty_graph(count)
        converted.add_edges_from(upper_pairs())
        return nx.greedy_color(converted)

    def upper_pairs():
        upper = sp.triu(matrix)
        return list(zip(upper.row.tolist(), upper.col.tolist(), strict=True))

    def rustworkx_of(pairs):
        converted = rx.PyGraph()
        converted.add_nodes_from(range(count))
        converted.extend_from_edge_list(pairs)
        return rx.graph_greedy_color(converted)

    return {
        "scipy": {
            "manycore": lambda: manycore.color(matrix, client=client),
            "networkx": networkx_of_matrix,
            "rustworkx": rx and (lambda: rustworkx_of(upper_pairs())),
        },
        "networkx": {
            "manycore": lambda: manycore.color(graph, client=client),
            "networkx": lambda: nx.greedy_color(graph),
            "rustworkx": rx and (lambda: rustworkx_of(list(graph.edges))),
        },
        "rustworkx": rx and prebuilt_rustworkx(client, count, upper_pairs()),
    }


def prebuilt_rustworkx(client, count, pairs):
    graph = rx.PyGraph()
    graph.add_nodes_from(range(count))
    graph.extend_from_edge_list(pairs)
    return {
        "manycore": lambda: manycore.color(
            np.array(graph.edge_list()), vertices=count, client=client
        ),
        "rustworkx": lambda: rx.graph_greedy_color(graph),
    }


def time_coloring(call, count, edges):
    start = time.perf_counter()
    colors = call()
    took_ms = 1000 * (time.perf_counter() - start)
    if not isinstance(colors, np.ndarray):
        colors = np.array([colors[vertex] for vertex in range(count)])
    if (colors[edges[:, 0]] == colors[edges[:, 1]]).any():
        raise SystemExit("a colouring is wrong")
    return took_ms, int(colors.max()) + 1


def colorings(client, options):
    device = client.status()["device"]
    for name, count, edges in make_graphs(options.smoke):
        for given, calls in contenders(client, count, edges).items():
            row = {"id": "python-color", "graph": name, "vertices": count, "edges": len(edges)}
            runs = {library: [] for library, call in (calls or {}).items() if call}
            for turn in range(TURNS):
                for library, samples in runs.items():
                    if library != "networkx" or turn == 0:  # it is by far the slowest
                        samples.append(time_coloring(calls[library], count, edges))
            for library, samples in runs.items():
                row[f"{library}_ms"], row[f"{library}_colors"] = statistics.median_low(samples)
            if rx is None:
                row["reason"] = "rustworkx is not installed"
            emit(**row, input=given, gpu=device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--smoke", action="store_true", help="do very little work")
    options = parser.parse_args()
    with manycore.Client(backend=options.backend, plugins=installation()[1]) as client:
        deadline = time.monotonic() + 30
        while not any(each["state"] == "spare" for each in client.status()["executors"]):
            if time.monotonic() > deadline:
                raise SystemExit("the daemon has no warm spare")
            time.sleep(0.02)
        round_trips(client, options)
        colorings(client, options)


if __name__ == "__main__":
    main()
