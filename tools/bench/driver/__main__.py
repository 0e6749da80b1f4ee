"""Measure manycore beside its baselines, on daemons of its own. Without an ID, run every row."""

import argparse
import difflib
import importlib
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import report
from bench import PREFIX, ROWS, Bench, Result, Row
from processes import RowError

for rows_module in (
    "speed",
    "costs",
    "hogs",
    "signals",
    "guest",
    "models",
    "gateway",
    "coloring",
    "search",
    "device",
    "wide",
):  # rows run in this order
    importlib.import_module(rows_module)

USAGE = """manycore bench [OPTION]... [ID]...
       manycore bench [OPTION]... --task FILE"""


def find_row(name: str) -> Row:
    rows = {row.id: row for row in ROWS}
    if name not in rows:
        hints = [f"; did you mean '{near}'?" for near in difflib.get_close_matches(name, rows, 1)]
        raise argparse.ArgumentTypeError(f"there is no row '{name}'{''.join(hints)}")
    return rows[name]


def read_options() -> argparse.Namespace:
    targets = "".join(f"\n  {row.id:<22}{row.target}" for row in ROWS)
    parser = argparse.ArgumentParser(
        "manycore bench",
        USAGE,
        __doc__,
        f"rows and their targets:{targets}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", type=find_row, metavar="ID", help="a row of the list below")
    add("--json", action="store_true", help="print a line of JSON for each row")
    add("--backend", choices=["auto", "cuda", "cpu"], help="cpu leaves out CUDA's baselines")
    add("--graphs", type=Path, metavar="DIR", help="colour the graph files of DIR too")
    add("--peer", metavar="PROGRAM", help="compare the colourer with PROGRAM")
    add("--colpack", metavar="PROGRAM", help="compare it with ColPack, which PROGRAM runs")
    add("--prefix", type=Path, default=PREFIX, metavar="DIR", help="measure another installation")
    add("--smoke", action="store_true", help="do very little work, to see that the rows run")
    # tools/cli/bench/command.c serves a call that has --task.
    add = parser.add_argument_group("your own function").add_argument
    add("--task", metavar="FILE", help="measure a task file's function over a sweep of concurrency")
    add("--set", metavar="SECTION.KEY=VALUE", help="override a line of that file")
    add("--socket", metavar="PATH", help="its daemon; with none running, one is started")
    options = parser.parse_intermixed_args()
    if options.task or options.set or options.socket:
        parser.error("--set and --socket go with --task; rows start their own daemons")
    options.prefix = options.prefix.resolve()
    usual = (row for row in ROWS if not row.target.startswith("on request"))
    options.rows = dict.fromkeys(options.rows or usual)
    return options


@contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise RowError("it ran past its time limit and was killed")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def run_row(bench: Bench, row: Row) -> bool:
    """Whether it did not fail."""
    bench.row, bench.result, failure = row, Result(), None
    try:
        with ExitStack() as bench.held, time_limit(row.limit_s):
            ROWS[row](bench)
    except BrokenPipeError:
        raise
    except (RowError, OSError) as error:
        failure = error if isinstance(error, RowError) else RowError(str(error))
        bench.kept.close()  # its worker may be the one that failed
    line = report.describe(bench, failure)
    report.print_row(bench, line)
    if line["status"] == "failed":
        bench.stop_daemon()
    return bool(line["status"] != "failed")


def main() -> int:
    options = read_options()
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # a hardware queue for each stream
    parent = tempfile.gettempdir()  # sockets go in the folder, and their paths are short
    parent = parent if len(parent) < 48 and parent.isascii() else "/tmp"
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory("", "manycore-bench-", parent))
        bench = Bench(options, Path(folder))
        stack.callback(bench.stop_daemon)
        stack.push(bench.kept)
        with time_limit(60):
            bench.choose_device()
        report.print_heading(bench)
        passed = [run_row(bench, row) for row in options.rows]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (KeyboardInterrupt, BrokenPipeError):
        os._exit(1)  # with no attempt to flush
    except (RowError, OSError) as cause:
        sys.exit(f"manycore bench: {cause}")
