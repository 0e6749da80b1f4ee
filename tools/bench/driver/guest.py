"""The row `guest`: a pipeline beside a program that trains a model."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import DRIVER, Bench, Row
from contest import KIB, Loop, Side, Work, compete
from processes import await_end, read_answer, skip, started

STEPS = 20


class Trainer:
    """trainer.py, behind `launcher`."""

    def __init__(self, bench: Bench, *launcher: str | Path) -> None:
        command = [*launcher, sys.executable, "-B", DRIVER / "trainer.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        process = bench.held.enter_context(started(command, **pipes))
        assert process.stdin
        assert process.stdout
        self._orders, self._answers = process.stdin, process.stdout
        bench.held.callback(await_end, process)
        bench.held.callback(self._orders.close)

    def order(self, steps: int) -> None:
        self._orders.write(b"%d\n" % steps)

    def _answer(self) -> object:
        return read_answer(self._answers.readline(), "the trainer")

    def rate(self) -> float:
        """Of the order that it has."""
        self._answer()
        return float(str(self._answer()))

    @contextmanager
    def training(self, steps: int) -> Iterator[None]:
        self.order(steps)
        self._answer()
        yield
        self._answer()


def compare_alone(bench: Bench, guest: Trainer, free: Trainer) -> None:
    rates: dict[Trainer, list[float]] = {guest: [], free: []}
    for trainer in rates:
        trainer.order(3)
    for trainer in rates:
        trainer.rate()
    for _ in range(bench.size(5, 1)):
        for trainer, its in rates.items():
            trainer.order(STEPS)
            its.append(trainer.rate())
    kept = statistics.median(rates[guest]) / statistics.median(rates[free])
    bench.result.extra |= {
        "guest_steps_per_s": statistics.median(rates[guest]),
        "guest_keeps": kept,
    }
    bench.result.missed = kept < 0.99


@Row("guest", "us", "the pipeline alone", "ratio >= 0.9; the guest alone keeps >= 0.99", 240)
def beside_guest(bench: Bench) -> None:
    if not bench.on_gpu:
        raise skip("the trainer needs a GPU")
    bench.use_daemon()
    run = (bench.find("bin/manycore"), "run", "--socket", bench.socket, "--priority", "low", "--")
    guest, free = Trainer(bench, *run), Trainer(bench)
    compare_alone(bench, guest, free)

    worker = bench.worker()
    work = Work(bytes=64 * KIB, steps=3, period_ms=1, priority="high")
    sides = [
        Side(Loop([worker], work), around=lambda: guest.training(STEPS)),
        Side(Loop([worker], work)),
        Side(Loop([worker], work), "without_run", around=lambda: free.training(STEPS)),
    ]
    compete(bench, sides, "median_us", 3, 300)
