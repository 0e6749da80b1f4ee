#!/usr/bin/env python3
"""Turn the output of `manycore bench --json` into Markdown tables of the colour rows, and a chart.

Later lines replace earlier ones of the same row, so several runs can be joined.
"""

import argparse
import fileinput
import json
import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

Record = dict[str, Any]

COLORERS = {
    "fast": "`fast`",
    "two_stage": "`two-stage`",
    "fewest": "`fewest`",
    "peer": "ECL-GC",
    "jpl": "JPL",
    "cusparse": "cuSPARSE",
    "first_fit": "First fit",
    "smallest_last": "Smallest-last",
}
RULES = {"distance-2": "Distance 2", "partial": "Partial", "star": "Star", "acyclic": "Acyclic"}
PUBLISHED = {"": ("First fit", "1.51 to 125.81"), "jpl_": ("JPL", "8.37 to 71.07")}
INKS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#555555")
CHARTED = dict(zip(("fast", "peer", "two_stage", "jpl", "first_fit"), INKS, strict=True))


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing if there are no rows."""
    lines = [f"| {' | '.join(cells)} |" for cells in rows]
    rule = "|---|" + "--:|" * (len(header) - 1)
    return "\n".join([f"### {title}\n", f"| {' | '.join(header)} |", rule, *lines]) if lines else ""


def details(rows: dict[str, Record], name: str) -> list[Record]:
    return list(rows.get(f"color-{name}", {}).get("details", []))


def join_graphs(rows: dict[str, Record]) -> dict[str, Record]:
    graphs: dict[str, Record] = {}
    for detail in (detail for row in rows.values() for detail in row.get("details", [])):
        if "edges" in detail:
            graphs.setdefault(detail["graph"].split(".")[0], {}).update(detail)
    return graphs


def field_table(title: str, graphs: dict[str, Record], columns: dict[str, str]) -> str:
    known = {key: name for key, name in columns.items() if any(key in g for g in graphs.values())}
    body = ([name, *(figure(graph.get(key)) for key in known)] for name, graph in graphs.items())
    return table(title, ["Graph", *known.values()], body) if known else ""


def graph_tables(graphs: dict[str, Record]) -> list[str]:
    sizes = {"vertices": "Vertices", "edges": "Edges"}
    times = {f"{key}_ms": name for key, name in COLORERS.items()}
    colors = {f"{key}_colors": name for key, name in COLORERS.items()}
    around = {
        "fast_ms": "Colouring, ms",
        "fast_check_ms": "Input check, ms",
        "fast_trip_ms": "Whole trip, ms",
        "fast_cpu_ms": "CPU back end, ms",
        "fast_memory_mib": "Memory, MiB",
    }
    return [
        field_table("Time, in ms", graphs, sizes | times),
        field_table("Colours", graphs, colors),
        field_table("`fast` from a client", graphs, around),
    ]


def rule_tables(graphs: dict[str, Record]) -> list[str]:
    figures = {"_ms": "ms", "_colors": "colours"}
    return [
        field_table(
            f"{title} beside ColPack",
            {name: graph for name, graph in graphs.items() if f"{rule}_ms" in graph},
            {
                f"{prefix}{rule}{key}": f"{whose}, {unit}"
                for key, unit in figures.items()
                for prefix, whose in (("", "Ours"), ("colpack_", "ColPack"))
            },
        )
        for rule, title in RULES.items()
    ]


def summary_table(rows: dict[str, Record]) -> str:
    verdicts = {True: "met", False: "missed", None: "-"}
    body = (
        [
            f"`{name}`",
            *(figure(row[key]) for key in ("ours", "baseline")),
            row["unit"],
            figure(row["ratio"]),
            figure(row.get("least_ratio")),
            row["target"],
            verdicts[row["met"]],
        ]
        for name, row in rows.items()
    )
    header = ["Row", "Ours", "Baseline", "Unit", "Ratio", "Worst graph", "Target", "Result"]
    return table("Targets", header, body)


def claims_table(row: Record) -> str:
    body = []
    for key, (name, published) in PUBLISHED.items():
        least, most, mean = (row.get(f"{key}{which}ratio") for which in ("least_", "most_", ""))
        if least is not None:
            body.append([name, f"{figure(least)} to {figure(most)}", figure(mean), published])
    header = ["Against", "Our range", "Geometric mean", "Published range"]
    return table("Speed-up of `two-stage`", header, body)


def sweep_table(sweep: list[Record]) -> str:
    times: dict[str, dict[str, float]] = {}
    for detail in sweep:
        times.setdefault(detail["serial_below"], {})[detail["graph"]] = detail["ms"]
    body = (
        [value, *map(figure, each.values()), figure(math.prod(each.values()) ** (1 / len(each)))]
        for value, each in times.items()
    )
    header = ["`serial_below`", *times.get("default", {}), "Geometric mean"]
    return table("`two-stage` by `serial_below`, in ms", header, body)


def growth_table(growth: list[Record]) -> str:
    graphs: dict[str, Record] = {}
    for detail in growth:
        graph = graphs.setdefault(detail["graph"], {"arcs": detail["arcs_ratio"]})
        graph[detail["algorithm"]] = detail["time_ratio"]
    columns = {"arcs": "Arcs"} | {name: f"`{name}`" for name in ("fast", "two-stage", "fewest")}
    return field_table("Growth of time from a small graph to the full one", graphs, columns)


def huge_table(row: Record) -> str:
    keys = ("ms", "colors", "check_ms", "memory_mib")
    body = (
        [f"`{detail['algorithm']}`", *(figure(detail[key]) for key in keys)]
        for detail in row.get("details", [])
    )
    header = ["Algorithm", "ms", "Colours", "Input check, ms", "Memory, MiB"]
    return table(f"A graph of {figure(row.get('arcs'))} arcs", header, body)


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def dot(x: float, y: float, colorer: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.0f}" r="5" fill="{CHARTED[colorer]}" opacity=".85"/>'


def rule(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="#dddddd"/>'


def chart(graphs: dict[str, Record], device: str) -> str:
    """A line for each graph, with a dot for each colourer's time on a logarithmic axis."""
    left, right, top, pitch = 110, 690, 70, 22
    bottom = top + pitch * len(graphs)
    dots = [
        (math.log10(graph[f"{key}_ms"]), top + pitch * line, key)
        for line, graph in enumerate(graphs.values())
        for key in CHARTED
        if graph.get(f"{key}_ms")
    ]
    low, high = math.floor(min(dots)[0]), math.floor(max(dots)[0]) + 1

    def place(power: float) -> float:
        return left + (right - left) * (power - low) / (high - low)

    parts = [label(left, 14, f"Time to colour on {device}; further left is faster")]
    for index, key in enumerate(CHARTED):
        x = left + 110 * index
        parts += [dot(x + 5, 38, key), label(x + 15, 38, COLORERS[key].strip("`"))]
    for power in range(low, high + 1):
        parts.append(rule(place(power), top - 12, place(power), bottom - 10))
        parts.append(label(place(power), bottom, f"{10.0**power:g} ms", "middle"))
    for line, name in enumerate(graphs):
        y = top + pitch * line
        parts += [rule(left, y, right, y), label(left - 12, y, name, "end")]
    parts += [dot(place(power), y, key) for power, y, key in dots]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + 40}" height="{bottom + 16}" '
        'font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="lines of JSON (default: standard input)")
    parser.add_argument("--chart", type=Path, help="write an SVG chart of the times here")
    arguments = parser.parse_args()
    try:
        with fileinput.input(arguments.files, encoding="utf-8") as lines:
            records = [json.loads(line) for line in lines if line.strip()]
    except (OSError, ValueError) as error:
        parser.exit(1, f"cannot read the output of manycore bench --json: {error}\n")
    passed = (row for row in records if row["status"] == "ok")
    rows = {row["id"]: row for row in passed if row["id"].startswith(("color-", "read"))}
    graphs = join_graphs(rows)
    if not graphs:
        parser.exit(1, "the input has no colour row that compares colourers\n")
    plain = {name: g for name, g in graphs.items() if any(f"{key}_ms" in g for key in COLORERS)}
    tables = [
        summary_table(rows),
        *graph_tables(plain),
        *rule_tables(graphs),
        claims_table(rows.get("color-two-stage", {})),
        sweep_table(details(rows, "serial-sweep")),
        growth_table(details(rows, "growth")),
        huge_table(rows.get("color-huge", {})),
    ]
    print("\n\n".join(filter(None, tables)))
    if arguments.chart and plain:
        device = next(iter(rows.values()))["gpu"]
        arguments.chart.write_text(chart(plain, device), encoding="utf-8")


if __name__ == "__main__":
    main()
