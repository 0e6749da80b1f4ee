"""The colouring rows."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from bench import Bench, Row
from contest import MIB, geometric_mean
from graphs import Graph, best_of, field_of
from processes import RowError, skip
from report import add_detail

FigureOf = Callable[[Graph], float]

OURS = {"fast": "fast", "two-stage": "two_stage", "fewest": "fewest"}  # algorithm: colourer
LIMIT_S = 900
FIRST_FIT, BEST_RIVAL = "first fit on one core", "the best of ECL-GC, first fit and smallest-last"
NONE_OVER = "none over by both 1 and 3%; no regular mesh over first fit"
REGULAR_MESHES = ("grid", "stencil", "path")


def of(colorer: str, key: str = "ms") -> FigureOf:
    return lambda graph: graph.scores[colorer].get(key, math.nan)


def measured(bench: Bench, *colorers: str, with_files: bool = False) -> list[Graph]:
    """The graphs with those colourers' scores, which become the row's details."""
    field = field_of(bench)
    return measured_on(bench, field.all if with_files else field.generated, *colorers)


def measured_on(bench: Bench, graphs: list[Graph], *colorers: str) -> list[Graph]:
    for colorer in colorers:
        field_of(bench).measure(graphs, colorer)
    for graph in graphs:
        scores = {f"{c}_{key}": n for c in colorers for key, n in graph.scores[c].items()}
        sizes = {"vertices": graph.vertices, "edges": graph.arcs // 2}
        add_detail(bench, graph=graph.name, **sizes, **scores)
    if "peer" in colorers and not bench.options.peer:
        bench.result.extra["note"] = "ECL-GC did not run; name it with --peer"
    return graphs


def ratios(bench: Bench, graphs: Sequence[Graph], ours: FigureOf, its: FigureOf) -> list[float]:
    return [bench.row.ratio(ours(graph), its(graph)) for graph in graphs]


def compare(
    bench: Bench, graphs: Sequence[Graph], ours: FigureOf, its: FigureOf, least: float = 0
) -> None:
    result, each = bench.result, ratios(bench, graphs, ours, its)
    result.ours, result.baseline = (geometric_mean(map(figure, graphs)) for figure in (ours, its))
    result.missed = min(each) < least
    result.extra |= {"least_ratio": min(each), "most_ratio": max(each), "graphs": len(graphs)}


@Row("color-two-stage", "ms", FIRST_FIT, ">= 15; >= 1.5 on each; >= 3 x JPL", LIMIT_S)
def two_stage(bench: Bench) -> None:
    graphs = measured(bench, "two_stage", "first_fit", "jpl", "cusparse")
    compare(bench, graphs, of("two_stage"), of("first_fit"), least=1.5)
    for rival in ("jpl", "cusparse"):
        if all(graph.scores[rival] for graph in graphs):
            each = ratios(bench, graphs, of("two_stage"), of(rival))
            bench.result.extra |= {
                f"{rival}_ms": geometric_mean(map(of(rival), graphs)),
                f"{rival}_ratio": geometric_mean(each),
                f"{rival}_least_ratio": min(each),
                f"{rival}_most_ratio": max(each),
            }
    bench.result.missed |= bench.result.extra.get("jpl_ratio", math.nan) < 3


@Row("color-fast", "ms", "ECL-GC", ">= 5; >= 1 on each", LIMIT_S)
def fast(bench: Bench) -> None:
    graphs = measured(bench, "fast", "peer", with_files=True)
    compare(bench, graphs, of("fast"), of("peer"), least=1)


@Row("color-fast-colors", "colors", "ECL-GC", f">= 1.12; {NONE_OVER}", LIMIT_S)
def fast_colors(bench: Bench) -> None:
    graphs = measured(bench, "fast", "peer", "first_fit", with_files=True)
    ours, peer, first_fit = (of(colorer, "colors") for colorer in ("fast", "peer", "first_fit"))
    compare(bench, graphs, ours, peer)
    for graph in graphs:
        bench.result.missed |= ours(graph) > max(peer(graph) + 1, peer(graph) * 1.03)
        bench.result.missed |= graph.name in REGULAR_MESHES and ours(graph) > first_fit(graph)


def against_colpack(bench: Bench, rules: Sequence[str], least: float, more_colors: float) -> None:
    """A case is a graph under a rule. One that ColPack does not finish in time is left out."""
    peers = [f"colpack_{rule}" for rule in rules]
    graphs = measured_on(bench, field_of(bench).for_derivatives, *rules, *peers)
    cases = [
        replace(graph, scores={"ours": graph.scores[rule], "its": graph.scores[peer]})
        for graph in graphs
        for rule, peer in zip(rules, peers, strict=True)
    ]
    finished = [case for case in cases if case.scores["its"]] or cases
    compare(bench, finished, of("ours"), of("its"), least)
    ours, its = (geometric_mean(map(of(whose, "colors"), finished)) for whose in ("ours", "its"))
    bench.result.extra |= {"colors": ours, "baseline_colors": its}
    bench.result.missed |= ours > its * (1 + more_colors)
    late = sorted({case.name for case in cases if not case.scores["its"]})
    if not bench.options.colpack:
        bench.result.extra["note"] = "ColPack did not run; name it with --colpack"
    elif late:
        bench.result.extra["note"] = f"ColPack took too long on {', '.join(late)}"


@Row("color-d2", "ms", "ColPack", ">= 25; >= 3 on each; at most 3% more colours", LIMIT_S)
def distance_two(bench: Bench) -> None:
    against_colpack(bench, ("distance-2", "partial"), least=3, more_colors=0.03)


@Row("color-star", "ms", "ColPack", ">= 10; >= 2 on each; at most 5% more colours", LIMIT_S)
def star(bench: Bench) -> None:
    against_colpack(bench, ("star",), least=2, more_colors=0.05)


@Row("color-acyclic", "ms", "ColPack", ">= 2; at most 5% more colours", LIMIT_S)
def acyclic(bench: Bench) -> None:
    against_colpack(bench, ("acyclic",), least=0, more_colors=0.05)


@Row("color-trip", "ms", FIRST_FIT, ">= 10; >= 3 on each", LIMIT_S)
def trip(bench: Bench) -> None:
    graphs = measured(bench, "fast", "first_fit")
    compare(bench, graphs, of("fast", "trip_ms"), of("first_fit"), least=3)


@Row("color-trip-small", "ms", "bare copies and color_ms", ">= 0.7", LIMIT_S)
def trip_small(bench: Bench) -> None:
    def least_ms(graph: Graph) -> float:
        return of("copies")(graph) + of("fast")(graph)

    field = field_of(bench)
    graphs = measured_on(bench, field.files or field.generate(bench.size(6, 11)), "fast", "copies")
    compare(bench, graphs, of("fast", "trip_ms"), least_ms)


@Row("color-fewest-colors", "colors", BEST_RIVAL, ">= 1 on each", LIMIT_S)
def fewest_colors(bench: Bench) -> None:
    def best(graph: Graph) -> float:
        return min(graph.scores[rival].get("colors", math.inf) for rival in rivals)

    rivals = ("first_fit", "smallest_last", "peer")
    graphs = measured(bench, "fewest", *rivals, with_files=True)
    compare(bench, graphs, of("fewest", "colors"), best, least=1)


@Row("color-fewest", "ms", FIRST_FIT, ">= 5", LIMIT_S)
def fewest(bench: Bench) -> None:
    compare(bench, measured(bench, "fewest", "first_fit"), of("fewest"), of("first_fit"))


@Row("color-memory", "MiB", "twice the CSR and 24 bytes a vertex", ">= 1 on each", LIMIT_S)
def memory(bench: Bench) -> None:
    def limit_mib(graph: Graph) -> float:
        return (2 * 4 * (graph.vertices + 1 + graph.arcs) + 24 * graph.vertices) / MIB

    graphs = measured(bench, "fast", with_files=True)
    compare(bench, graphs, of("fast", "memory_mib"), limit_mib, least=1)


@Row("color-cpu", "ms", FIRST_FIT, ">= 4 on 16 cores", LIMIT_S)
def cpu(bench: Bench) -> None:
    compare(bench, measured(bench, "fast_cpu", "first_fit"), of("fast_cpu"), of("first_fit"))
    bench.result.extra["cores"] = len(os.sched_getaffinity(0))


@Row("color-serial-sweep", "ms", "the best serial_below", "on request; >= 0.9", LIMIT_S)
def serial_sweep(bench: Bench) -> None:
    def mean_ms(**params: str) -> float:
        value, times = params.get("serial_below", "default"), []
        for graph in field.generated:
            score = field.color(graph, False, "", algorithm="two-stage", **params)
            ms, colors = score["ms"], score["colors"]
            add_detail(bench, serial_below=value, graph=graph.name, ms=ms, colors=colors)
            times.append(ms)
        return geometric_mean(times)

    field = field_of(bench)
    values = ("0", "0.00001", "0.0001", "0.001", "0.01", "0.1")
    bench.result.baseline = min(mean_ms(serial_below=value) for value in values)
    bench.result.ours = mean_ms()


@Row("color-growth", "ns/arc", "a tenth of the size", "on request; >= 0.67 on each", LIMIT_S)
def growth(bench: Bench) -> None:
    field, ns_per_arc = field_of(bench), []
    smaller = field.generate(field.shrink + math.log2(10))
    for large, small in zip(field.generated, smaller, strict=True):
        for algorithm, colorer in OURS.items():
            field.measure([large, small], colorer)
            large_ms, small_ms = map(of(colorer), (large, small))
            ns_per_arc.append((1e6 * large_ms / large.arcs, 1e6 * small_ms / small.arcs))
            add_detail(
                bench,
                graph=large.name,
                algorithm=algorithm,
                arcs_ratio=large.arcs / small.arcs,
                time_ratio=large_ms / small_ms,
                small_ms=small_ms,
                large_ms=large_ms,
            )
    bench.result.ours, bench.result.baseline = max(ns_per_arc, key=lambda two: two[0] / two[1])


@Row("color-huge", "ms", None, "on request; valid on more than 2^31 arcs", LIMIT_S)
def huge(bench: Bench) -> None:
    bench.use_daemon()
    params = [{"algorithm": algorithm} for algorithm in OURS]
    try:
        ring = bench.worker().call("ring", vertices=bench.size(1 << 26, 1 << 12), params=params)
    except RowError as error:  # too_large: this machine has too little memory
        raise skip(str(error)) if error.name == "too_large" else error from None
    for algorithm, reports in zip(OURS, ring["reports"], strict=True):
        add_detail(bench, algorithm=algorithm, **best_of(reports))
    bench.result.ours = best_of(ring["reports"][0])["ms"]
    bench.result.extra["arcs"] = ring["arcs"]


@Row("read", "s", "scipy.io.mmread and the same conversion", ">= 1.5", LIMIT_S)
def read(bench: Bench) -> None:
    path, size_bytes = bench.folder / "matrix.mtx", bench.size(10**9, 10**6)
    bench.held.callback(path.unlink, missing_ok=True)
    worker, result = bench.worker(), bench.result
    worker.call("write_matrix", path=str(path), vertices=size_bytes // 250, degree=10)
    ours = worker.call("read_matrix", path=str(path))
    theirs = bench.script("mmread.py", path)
    result.ours, result.baseline = ours["ms"] / 1000, theirs.pop("seconds", math.nan)
    result.extra = {"file_bytes": size_bytes, "arcs": ours["arcs"]} | theirs
    if result.extra["arcs"] != ours["arcs"]:
        raise RowError(f"SciPy does not find {ours['arcs']} arcs")
