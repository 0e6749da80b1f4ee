"""The row that times every shipped function by every way to it. wide_times.py measures it."""

import sys
from math import nan

from bench import Bench, Record, Row
from contest import case, sum_up
from gateway import start_gateway
from report import figure

WAYS = {"c": "C", "python": "Python", "command": "Command", "gateway": "Gateway"}


def print_table(bench: Bench, cases: list[Record]) -> None:
    columns = WAYS | {"baseline": "CuPy" if bench.on_gpu else "SciPy"}
    lines = [["Function", "Input", *columns.values()], ["---", "---", *["--:"] * len(columns)]]
    for each in cases:
        times = (figure(each.get(f"{way}_ms")) for way in columns)
        lines.append([f"`{each['function']}`", each["input"], *times])
    out = sys.stderr if bench.options.json else sys.stdout
    print("".join(f"\n| {' | '.join(cells)} |" for cells in lines), end="\n\n", file=out)


@Row("wide", "ms", "CuPy or SciPy; for colouring, first fit", "on request", limit_s=600)
def wide(bench: Bench) -> None:
    bench.use_daemon()
    sizes = bench.size(("3072x25", "3145728x4"), ("3072x1",))
    arguments = (bench.socket, start_gateway(bench), bench.folder, int(bench.on_gpu), *sizes)
    cases = bench.script("wide_times.py", bench.options.prefix, *arguments, starts_workers=True)[
        "cases"
    ]
    for each in cases:
        with case(bench, f"{each['function']}, {each['input']}") as result:
            result.ours, result.baseline = each["python_ms"], each.get("baseline_ms", nan)
            result.extra = {f"{way}_ms": each[f"{way}_ms"] for way in WAYS}
            result.extra |= {"note": each["note"]} if "note" in each else {}
    sum_up(bench, 0)
    print_table(bench, cases)
