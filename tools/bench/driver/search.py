"""The row of `algorithm = search`. It goes through the command, which checks each colouring."""

import csv
import json
import os
import random
from pathlib import Path

from bench import Bench, Record, Row
from processes import output_of
from report import add_detail

HEADLINE = "DSJC1000.5"
TARGET = "<= 85 after 60 s; the best known on all others, in 10 s each"


def best_known(bench: Bench) -> dict[str, tuple[Path, int]]:
    """By name, from the MANIFEST.tsv in or above --graphs, or in MANYCORE_GRAPHS."""
    given, variable = bench.options.graphs, os.environ.get("MANYCORE_GRAPHS")
    folders = [given, given.absolute().parent] if given else [Path(variable)] if variable else []
    graphs: dict[str, tuple[Path, int]] = {}
    for folder in [each for each in folders if (each / "MANIFEST.tsv").exists()][:1]:
        with (folder / "MANIFEST.tsv").open() as file:
            for row in csv.DictReader(file, delimiter="\t"):
                if row.get("best_known"):
                    name = Path(row["file"]).name.partition(".col")[0]
                    graphs.setdefault(name, (folder / row["file"], int(row["best_known"])))
    return graphs


def random_graph(bench: Bench) -> Path:
    """Made as the headline graph was: each edge is there or not, at even odds."""
    dice, size = random.Random(1), bench.size(1000, 100)
    edges = [f"e {v + 1} {w + 1}\n" for v in range(size) for w in range(v) if dice.random() < 0.5]
    path = bench.folder / "random.col"
    path.write_text(f"p edge {size} {len(edges)}\n{''.join(edges)}")
    return path


def color(bench: Bench, path: Path, **params: object) -> Record:
    flags = [f"--{name}={value}" for name, value in params.items()]
    program = bench.find("bin/manycore")
    command: list[str | Path] = [program, "color", path, "--json", "--socket", bench.socket, *flags]
    return dict(json.loads(output_of(command)))


def search(bench: Bench, name: str, path: Path, best: int, seconds: float) -> Record:
    report = color(bench, path, algorithm="search", colors=best, seconds=bench.size(seconds, 0.05))
    found = {key: report[key] for key in ("colors", "lower_bound", "effort")}
    found |= {"best_known": best or None, "seconds": report["color_ms"] / 1000}
    add_detail(bench, graph=name, **found)
    return found | {"in_time": found["colors"] <= best and found["seconds"] <= 10}


@Row("color-search", "colors", "fewest", TARGET, 900)
def color_search(bench: Bench) -> None:
    bench.use_daemon()
    graphs, result = best_known(bench), bench.result
    name = HEADLINE if HEADLINE in graphs else "random"
    path, best = graphs.pop(name) if name in graphs else (random_graph(bench), 0)
    others = [search(bench, other, *known, 10)["in_time"] for other, known in graphs.items()]
    headline = search(bench, name, path, best, 60)
    result.ours = headline["colors"]
    result.baseline = color(bench, path, algorithm="fewest")["colors"]
    result.missed = not all(others)
    result.extra["at_best_known"] = sum(others) + headline["in_time"]
    result.extra["graphs"] = len(others) + bool(best)
    if not best:
        result.extra["note"] = f"a random graph stood in for {HEADLINE}; name it with --graphs"
