"""Rows in which a PyTorch model is served. model.py measures all that are asked for in one go."""

import importlib.util
import shutil
import sys

from bench import DRIVER, Bench, Record, Row
from model import CASES
from processes import RowError, skip
from speed import private_mps

measured: Record = {}


def measure_all(bench: Bench) -> None:
    if not bench.on_gpu:
        raise skip("it needs a GPU")
    if not importlib.util.find_spec("torch"):
        raise skip("the python3 on the PATH has no torch")
    rows = [row.id for row in bench.options.rows if row.id in CASES]
    mps = ""
    try:
        if any(CASES[row][0] > 1 for row in rows):
            mps = bench.held.enter_context(private_mps(bench))
    except RowError as error:
        if CASES[bench.row.id][0] > 1:
            raise skip(f"MPS does not work here: {error}") from None
        rows = [bench.row.id]
    # With the model in the plugin folder, no executor starts only to be replaced.
    (plugins := bench.folder / "models").mkdir(exist_ok=True)
    for name in "resnet.py", "_resnet18.py":
        shutil.copyfile(DRIVER / name, plugins / name)
    bench.held.callback(bench.stop_daemon)
    bench.start_daemon(f"python = {sys.executable}", True, plugins)
    turns, seconds = bench.size((5, 0.3), (1, 0.05))
    prefix = bench.options.prefix
    measured.update(bench.script("model.py", prefix, bench.socket, mps, turns, seconds, *rows))


def report(bench: Bench) -> None:
    if bench.row.id not in measured:
        measure_all(bench)
    bench.result.ours, bench.result.baseline = measured[bench.row.id]


UNDER_MPS = "a model and a CUDA graph in each process, under MPS"
Row("model", "requests/s", UNDER_MPS, "ratio >= 1.5", limit_s=300)(report)
Row("model-many", "requests/s", f"{UNDER_MPS}, on 4 streams each", "ratio >= 2.5", limit_s=300)(
    report
)
Row("model-alone", "ms", "its CUDA graph, replayed in process", "ratio >= 0.95", limit_s=300)(
    report
)
