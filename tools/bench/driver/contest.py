"""Loops that take turns, so that drift in the machine touches all alike, and their statistics."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from bench import Bench, Record, Result
from processes import Worker
from report import add_detail

KIB, MIB = 1 << 10, 1 << 20
NOTICE_NS = 2_000_000  # for every process of a side to get its order before the turn starts
WARM_UP_MS = 100

Figure = Literal["median_us", "p99_us", "tasks_per_s", "us_per_task", "gb_per_s"]


@dataclass(frozen=True)
class Work:
    """Its `signal` job, else probe.spin if it has `ms`, else probe.copy if it has `bytes`, else
    probe.empty."""

    ms: float = 0
    bytes: int = 0  # in, and as many out; a multiple of 256
    waves: int = 0  # so many times `ms` on the whole GPU; 0 for one block
    steps: int = 0  # of a pipeline; 0 for plain tasks
    signal: str = ""  # power, fir, fft or, in three steps, spectra; see runtime/spectra.h
    depth: int = 1  # tasks or batches in flight
    apart: bool = False  # each of them has a connection of its own
    period_ms: float = 0  # one starts at each tick; 0 for as soon as there is room
    mode: str = ""
    priority: str = ""
    restart: str = ""
    alternates: bool = False  # every other task asks for `single`
    deaf: bool = False  # it never polls the stop flag


def percentile(values: Sequence[float], percent: float) -> float:
    """The least value that `percent` of them do not exceed."""
    rank = math.ceil(percent * len(values) / 100)
    return sorted(values)[max(rank, 1) - 1] if values else math.nan


def geometric_mean(values: Iterable[float]) -> float:
    factors = list(values)
    return math.prod(float(factor ** (1 / len(factors))) for factor in factors)


class Loop:
    """Work that some workers all do at once. `way` is "served" or "greedy" for the daemon, or else
    one of runtime/direct.c's."""

    def __init__(self, workers: list[Worker], work: Work, way: str = "served", **more: str) -> None:
        self.workers, self.work = workers, work
        self.is_direct = way not in ("served", "greedy")
        do = "direct" if self.is_direct else way
        for worker in workers:
            worker.send(do, way=way, **asdict(work), **more)
        self._numbers = self.receive()

    def send(self, do: str, **fields: Any) -> None:
        for worker, number in zip(self.workers, self._numbers, strict=True):
            worker.send(do, loop=number, **fields)

    def receive(self) -> list[Any]:
        return [worker.receive() for worker in self.workers]

    def call(self, do: str, **fields: Any) -> Any:
        self.send(do, **fields)
        return self.receive()[0]

    def turn(
        self, ms: float = 0, meanwhile: Callable[[], object] = int, **flags: bool
    ) -> tuple[int, float]:
        """The tasks that were done, and their number a second."""
        start_ns = time.monotonic_ns() + NOTICE_NS if len(self.workers) > 1 else 0
        self.send("turn", ms=ms, start_ns=start_ns, **flags)
        meanwhile()
        answers = self.receive()
        done = sum(answer["done"] for answer in answers)
        return done, 1e9 * done / max(answer["took_ns"] for answer in answers)

    def latencies_us(self) -> list[float]:
        return [ns / 1000 for ns in self.call("latencies")]

    def finish(self, status: str = "ok", begin: bool = False) -> Record:
        """Wait for the one task, which must end so. Gives its version, attempts and took_ns."""
        took_ns = self.call("wait", begin=begin)
        return dict(self.call("finish", status=status), took_ns=took_ns)

    def launch(self, bench: Bench) -> None:
        """Submit one task to an idle daemon, and return once it is on the device."""
        self.call("begin")
        bench.await_status(lambda now: any(s["busy"] for s in now["slots"]), "started the task")
        time.sleep(0.001)  # a slot counts as busy some microseconds before its kernel runs


@dataclass
class Side:
    loop: Loop
    name: str = ""  # of a further baseline, in its fields
    around: Callable[[], AbstractContextManager[object]] = nullcontext  # each turn, off the clock
    meanwhile: Callable[[], object] = int  # what the driver does during each turn
    group: int = 1  # the row's tasks in one of the loop's
    done: int = 0
    rates: list[float] = field(default_factory=list)

    def figures(self, figure: Figure) -> tuple[float, dict[str, float]]:
        """The row's figure. With it comes the other latency, or how far the turns lie apart."""
        if figure in ("median_us", "p99_us"):
            latencies = sorted(self.loop.latencies_us())
            both = {"median_us": percentile(latencies, 50), "p99_us": percentile(latencies, 99)}
            return both.pop(figure), both
        rate = percentile(self.rates, 50)
        forms = {"us_per_task": 1e6 / rate, "gb_per_s": rate * self.loop.work.bytes / 1e9}
        spread = 100 * (max(self.rates) - min(self.rates)) / rate
        return forms.get(figure, rate), {"spread_percent": spread}


def baselines(bench: Bench, worker: Worker, work: Work, *ways: str) -> list[Side]:
    """Without a GPU they are left out."""
    return [Side(Loop([worker], work, way), way) for way in ways if bench.on_gpu]


def await_gpu(bench: Bench, worker: Worker) -> None:
    """A baseline gets the GPU to itself, so it waits for the daemon's kernels to leave."""
    if bench.on_gpu and not worker.call("await_gpu", ms=bench.size(2000, 100)):
        bench.result.extra["note"] = "another context kept the GPU busy beside the baseline"


def compete(bench: Bench, sides: Sequence[Side], figure: Figure, turns: int, ms: int) -> None:
    """Take turns of `ms` after one to warm up, and fill in the result. The first side is ours and
    the second the baseline."""
    for turn in range(1 + bench.size(turns, 1)):
        for side in sides:
            timed = turn > 0 and figure in ("median_us", "p99_us")
            span_ms = bench.size(ms if turn else min(ms, WARM_UP_MS), 5)
            if side.loop.is_direct:
                await_gpu(bench, side.loop.workers[0])
            with side.around():
                done, rate = side.loop.turn(span_ms, side.meanwhile, warm_up=turn == 0, timed=timed)
            side.done += done
            side.rates += [rate * side.group] if turn else []
    result = bench.result
    for whose, side in zip(("ours", "baseline"), sides, strict=False):
        value, companion = side.figures(figure)
        setattr(result, whose, value)
        result.extra |= {f"{whose}_{name}": number for name, number in companion.items()}
    for side in sides[2:]:
        theirs = result.extra[f"baseline_{side.name}"] = side.figures(figure)[0]
        result.extra[f"ratio_{side.name}"] = bench.row.ratio(result.ours, theirs)


@contextmanager
def case(bench: Bench, name: str) -> Iterator[Result]:
    """What is measured within becomes one of the row's details."""
    whole, part = bench.result, Result()
    bench.result = part
    try:
        yield part
    finally:
        bench.result = whole
    if "note" in part.extra:
        whole.extra["note"] = part.extra["note"]
    ratio = bench.row.ratio(part.ours, part.baseline)
    add_detail(bench, case=name, ours=part.ours, baseline=part.baseline, ratio=ratio, **part.extra)


def sum_up(bench: Bench, least: float) -> None:
    """The row's figures are the geometric means of its cases', as far as all cases have them."""
    result = bench.result
    cases = result.extra["details"]
    shared = [key for key in cases[0] if all(key in each for each in cases)]
    means = {
        key: geometric_mean(each[key] for each in cases)
        for key in shared
        if key.startswith(("ours", "baseline", "ratio")) and "spread" not in key
    }
    result.ours, result.baseline = means.pop("ours"), means.pop("baseline")
    lowest = math.nan if math.isnan(means.pop("ratio")) else min(each["ratio"] for each in cases)
    result.extra |= means | {"least_ratio": lowest}
    result.missed = lowest < least
