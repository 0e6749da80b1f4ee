"""The graphs of a run and what each colourer did on them. Both are made when a row first needs
them, and kept for the rows that follow."""

import functools
import math
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench import Bench, Record
from contest import MIB, await_gpu
from processes import RowError, output_of, started

Score = dict[str, float]  # ms, colors and, for ours, more; empty where a colourer cannot run

ALGORITHMS = {"fast": "fast", "two_stage": "two-stage", "fewest": "fewest", "fast_cpu": "fast"}
# Each rule is a colourer of ours, and after "colpack_" one of ColPack's.
RULES = {
    "distance-2": {"distance": "2"},
    "partial": {"partial": "columns"},
    "star": {"kind": "star"},
    "acyclic": {"kind": "acyclic"},
}
COLPACK_ORDERS = ("NATURAL", "LARGEST_FIRST", "SMALLEST_LAST")  # the first two count for colours
COLPACK_LIMIT_S, COLPACK_BRIEF_MS = 60, 1000


@dataclass
class Graph:
    name: str
    graph: int  # the worker's number for it
    vertices: int
    arcs: int
    scores: dict[str, Score] = field(default_factory=dict)


def lattice(width: int, height: int = 1, depth: int = 1, percent_kept: int = 100) -> Record:
    shape = {"width": width, "height": height, "percent_kept": percent_kept}
    return {"vertices": width * height * depth, "degree": 13 if depth > 1 else 2, **shape}


def kronecker(scale: int) -> Record:
    return {"vertices": 1 << scale, "degree": 16, "scale": scale}


def suite(shrink: float) -> dict[str, Record]:
    """The recipes of color/graphs.c. Each step of `shrink` halves the vertices."""
    side, edge = round(4096 * 2 ** (-shrink / 2)), round(160 * 2 ** (-shrink / 3))
    return {
        "grid": lattice(side, side),
        "road": lattice(side, side, percent_kept=60),
        "stencil": lattice(edge, edge, edge),
        "uniform": {"vertices": int(2 ** (23 - shrink)), "degree": 8},
        "kron22": kronecker(22 - round(shrink)),
        "kron18": kronecker(18 - round(shrink)),
        "path": lattice(int(2 ** (24 - shrink))),
    }


def best_of(reports: list[Record]) -> Score:
    """Of the runs of one of our algorithms."""
    return {
        "ms": min(report["color_ms"] for report in reports),
        "colors": reports[-1]["colors"],
        "check_ms": min(report["check_ms"] for report in reports),
        "trip_ms": min(report["trip_ms"] for report in reports),
        "memory_mib": reports[-1]["memory_bytes"] / MIB,
    }


class Field:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._worker = bench.worker(bench.kept)
        self.shrink = bench.size(0, 11)

    def generate(self, shrink: float) -> list[Graph]:
        return self._make(suite(shrink))

    def _make(self, recipes: dict[str, Record]) -> list[Graph]:
        return [Graph(name, **self._worker.call("graph", **each)) for name, each in recipes.items()]

    @functools.cached_property
    def generated(self) -> list[Graph]:
        return self.generate(self.shrink)

    @functools.cached_property
    def files(self) -> list[Graph]:
        folder = self._bench.options.graphs
        paths = [path for path in sorted(folder.iterdir()) if not path.is_dir()] if folder else []
        return [self._read(path) for path in paths if path.name[0] != "."]

    @property
    def all(self) -> list[Graph]:
        """The generated graphs, and then the files of --graphs."""
        return self.generated + self.files

    @functools.cached_property
    def for_derivatives(self) -> list[Graph]:
        """Two meshes that ColPack can colour in seconds, and then the files."""
        side, edge = self._bench.size((1024, 50), (32, 6))
        recipes = {"grid-1024": lattice(side, side), "stencil-50": lattice(edge, edge, edge)}
        return self._make(recipes) + self.files

    def _read(self, path: Path) -> Graph:
        # Orders are JSON, which has no room for a name that is not UTF-8. So those get a link.
        name = str(path).encode(errors="replace").decode()
        if name != str(path):
            name = str(self._bench.folder / Path(name).name)
            Path(name).symlink_to(path.absolute())
        return Graph(path.name, **self._worker.call("graph", path=name))

    def color(self, graph: Graph, on_cpu: bool = False, rule: str = "", **params: str) -> Score:
        self._bench.use_daemon(on_cpu=on_cpu)
        return best_of(self._worker.call("color", graph=graph.graph, rule=rule, params=params))

    def measure(self, graphs: Sequence[Graph], colorer: str) -> None:
        """Give each graph the colourer's score."""
        graphs = [graph for graph in graphs if colorer not in graph.scores]
        together = self._run_together(graphs, colorer)
        for i, graph in enumerate(graphs):
            try:
                score = together[i] if together else self._run(graph, colorer)
                if score.get("colors", 0) < 0:
                    if colorer != "cusparse":
                        raise RowError("it is not valid")
                    del score["colors"]  # cuSPARSE can be wrong, and then its time stands alone
            except RowError as error:
                raise RowError(f"{colorer} on {graph.name}: {error}", error.name) from None
            graph.scores[colorer] = score

    def _run_together(self, graphs: Sequence[Graph], colorer: str) -> list[Score]:
        """The scores of a colourer that takes the graphs side by side; of any other, none."""
        if colorer == "smallest_last":
            counts = self._worker.call(colorer, graphs=[graph.graph for graph in graphs])
            return [{"colors": count} for count in counts]
        if colorer.startswith("colpack_") and self._bench.options.colpack:
            return self._run_colpack(graphs, colorer.removeprefix("colpack_"))
        return []

    def _run(self, graph: Graph, colorer: str) -> Score:
        if colorer in ALGORITHMS:
            return self.color(graph, colorer == "fast_cpu", algorithm=ALGORITHMS[colorer])
        if colorer in RULES:
            return self.color(graph, False, colorer, **RULES[colorer])
        if colorer.startswith("colpack_"):
            return {}
        if colorer == "peer":
            return self._run_peer(graph) if self._bench.options.peer else {}
        if colorer == "first_fit":
            return dict(self._worker.call(colorer, graph=graph.graph))
        if not self._bench.on_gpu:
            return {}
        await_gpu(self._bench, self._worker)
        if colorer == "copies":
            return dict(self._worker.call("bare_copies", graph=graph.graph))
        return dict(self._worker.call("rival", graph=graph.graph, cusparse=colorer == "cusparse"))

    def save(self, graph: Graph) -> Path:
        path = self._bench.folder / f"graph{graph.graph}.egr"
        path.unlink(missing_ok=True)
        self._worker.call("save", graph=graph.graph, path=str(path))
        return path

    def _run_peer(self, graph: Graph) -> Score:
        peer, path = self._bench.options.peer, self.save(graph)
        printout = output_of([program(peer), path])
        path.unlink()
        colors = re.search(r"colors used:\s*(\d+)", printout)
        if not colors:
            raise RowError(f"{peer} did not print 'colors used:'")
        return {"ms": runtime_ms(peer, printout), "colors": int(colors[1])}

    def _run_colpack(self, graphs: Sequence[Graph], rule: str) -> list[Score]:
        """Each order runs once, and the quickest again if it is brief. ColPack uses one core, so
        half of the cores each take a run."""
        paths = [self.save(graph) for graph in graphs]
        pool = ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // 2, 1))
        self._bench.held.callback(pool.shutdown, wait=False, cancel_futures=True)

        def start(path: Path, order: str, output: str) -> Future[float]:
            arguments = path, rule, order, path.with_suffix(f".{output}")
            return pool.submit(colpack_ms, self._bench.options.colpack, *arguments)

        runs = [{order: start(path, order, order) for order in COLPACK_ORDERS} for path in paths]
        for path, each in zip(paths, runs, strict=True):
            ms, quickest = min((run.result(), order) for order, run in each.items())
            if ms < COLPACK_BRIEF_MS:
                each["again"] = start(path, quickest, "again")
        scores: list[Score] = []
        for graph, path, each in zip(graphs, paths, runs, strict=True):
            ms = min(run.result() for run in each.values())
            outputs = [path.with_suffix(f".{order}") for order in COLPACK_ORDERS[:2]]
            counts = [
                self._worker.call("count_colors", graph=graph.graph, rule=rule, path=str(output))
                for output, run in zip(outputs, each.values(), strict=False)
                if run.result() < math.inf
            ]
            scores.append({"ms": ms, "colors": min(counts)} if counts else {})
            for made in path.parent.glob(f"{path.stem}.*"):
                made.unlink()
        return scores


def colpack_ms(name: str, *arguments: str | Path) -> float:
    """Infinite if it takes too long."""
    with started([program(name), *arguments], stdout=subprocess.PIPE) as job:
        try:
            printout = job.communicate(timeout=COLPACK_LIMIT_S)[0]
        except subprocess.TimeoutExpired:
            return math.inf
    return runtime_ms(name, printout.decode(errors="replace"))


def program(name: str) -> str:
    return shutil.which(Path(name).absolute()) or name


def runtime_ms(name: str, printout: str) -> float:
    seconds = re.search(r"runtime:\s*(\d*\.?\d+([eE][-+]?\d+)?)", printout)
    if not seconds:
        raise RowError(f"{name} did not print 'runtime:'")
    return 1000 * float(seconds[1])


@functools.cache
def field_of(bench: Bench) -> Field:
    bench.kept.callback(field_of.cache_clear)
    return Field(bench)
