"""What the daemon costs as it switches modes, rests, is watched, or has much to keep track of."""

import os
import resource
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from bench import Bench, Row
from contest import MIB, Loop, Side, Work, compete, percentile
from processes import RowError, skip, started
from report import add_detail
from speed import SMALL_TASKS

FEW_CLIENTS, DESCRIPTORS_EACH = 10, 6


def in_one_client(bench: Bench, *works: Work) -> list[Side]:
    bench.use_daemon()
    worker = bench.worker()
    return [Side(Loop([worker], work)) for work in works]


def company(bench: Bench, count: int, stack: ExitStack | None = None) -> Loop:
    """Connected clients that have each run a task."""
    loop = Loop([bench.worker(stack)], Work(depth=count, apart=True))
    loop.turn()
    return loop


@Row("switch", "us", "the same tasks in one mode", "ratio >= 0.8")
def switch(bench: Bench) -> None:
    sides = in_one_client(bench, Work(alternates=True), Work())
    before = bench.status()["switches"]
    compete(bench, sides, "median_us", 9, 20)
    switches = bench.result.extra["switches"] = bench.status()["switches"] - before
    if switches < sides[0].done / 2:
        raise RowError("the tasks did not make the daemon switch modes")


def cpu_seconds(pids: list[int]) -> float:
    try:
        # Linux's number for a process's clock, which Python has no clock_getcpuclockid() to give.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)
    except OSError:
        raise skip(f"the CPU time of processes {pids} cannot be read") from None


@Row("idle", "%", None, "<= 0.5% of a core")
def idle(bench: Bench) -> None:
    bench.use_daemon()
    company(bench, 16)
    status = bench.status()
    pids = [process["pid"] for process in (status, *status["executors"])]
    time.sleep(bench.size(0.1, 0.001))
    start, before = time.monotonic(), cpu_seconds(pids)
    time.sleep(bench.size(2.5, 0.01))
    bench.result.ours = 100 * (cpu_seconds(pids) - before) / (time.monotonic() - start)


@Row("cold", "ms", None, "<= 100 ms")
def cold(bench: Bench) -> None:
    bench.stop_daemon()
    ring, colors = bench.folder / "ring.txt", bench.folder / "ring-colors.txt"
    ring.write_text("".join(f"{vertex} {(vertex + 1) % 10}\n" for vertex in range(10)))
    command: list[str | Path] = [bench.find("bin/manycore"), "color", ring, "--output", colors]
    command += [] if bench.on_gpu else ["--backend", "cpu"]
    env = os.environ | {"MANYCORE_SOCKET": "", "XDG_RUNTIME_DIR": str(bench.folder)}
    times_ms = []
    for _ in range(bench.size(3, 1)):
        colors.unlink(missing_ok=True)
        start = time.perf_counter()
        with started(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
            notes = job.communicate()[1].decode(errors="replace").strip()
        times_ms.append(1000 * (time.perf_counter() - start))
        if job.returncode:
            raise RowError(notes)
        if "private daemon" not in notes:
            raise skip("the system's daemon is running")
        found = {int(a): b for a, b in map(str.split, colors.read_text().splitlines())}
        if len(found) != 10 or any(found[each] == found[(each + 1) % 10] for each in range(10)):
            raise RowError("the colouring is wrong")
    bench.result.ours = percentile(times_ms, 50)


@Row("occupancy", "points", None, "<= 5 points off")
def occupancy(bench: Bench) -> None:
    errors = []
    for side in in_one_client(bench, *(Work(ms, period_ms=10, mode="single") for ms in (2.5, 7.5))):
        # Ticks that are missed count as idle, so the known duty comes from the tasks that did run.
        known = 100 * side.loop.turn(bench.size(1500, 10))[1] * side.loop.work.ms / 1000
        shown = 100 * bench.status()["slots"][0]["occupancy"]  # `single` uses the first slot
        add_detail(bench, known_percent=known, shown_percent=shown)
        errors.append(abs(shown - known))
    bench.result.ours = max(errors)


@Row("watching", "tasks/s", "nobody watching", "ratio >= 0.98")
def watching(bench: Bench) -> None:
    def look() -> None:
        time.sleep(bench.size(0.05, 0))  # until the middle of the turn
        bench.status()
        bench.result.extra["looks"] += 1

    bench.result.extra["looks"] = 0
    # Both sides are one loop, so that they differ in nothing else. Turns vary by far more than the
    # target's 2%, so there are many.
    (alone,) = in_one_client(bench, SMALL_TASKS)
    compete(bench, [Side(alone.loop, meanwhile=look), alone], "tasks_per_s", 101, 100)


@Row("scale-queued", "us", "100 tasks queued, not 100,000", "ratio >= 0.8", limit_s=180)
def scale_queued(bench: Bench) -> None:
    sides = in_one_client(bench, Work(depth=bench.size(100_000, 2000)), Work(depth=100))
    compete(bench, sides, "us_per_task", 3, 60)


@contextmanager
def beside_clients(bench: Bench, count: int, whose: str) -> Iterator[None]:
    """Afterwards, times a task when all of them have one in flight. The last turn's stands."""
    before = bench.status()["clients"]
    with ExitStack() as stack:
        others = company(bench, count, stack)
        time.sleep(0.02)  # the daemon takes a while to finish with those that came or went
        yield
        bench.result.extra[f"{whose}_all_busy_us"] = 1e6 / others.turn(bench.size(50, 5))[1]
    bench.await_status(lambda status: status["clients"] <= before, "let the clients go")


@Row("scale-clients", "us", "10 clients connected, not 1,000", "ratio >= 0.8")
def scale_clients(bench: Bench) -> None:
    many = bench.size(1000, 2 * FEW_CLIENTS)
    files = many * DESCRIPTORS_EACH
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < files:
        raise skip(f"it needs {files} open files; raise ulimit -Hn")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    ours, baseline = in_one_client(bench, Work(), Work())
    ours.around = partial(beside_clients, bench, many, "ours")
    baseline.around = partial(beside_clients, bench, FEW_CLIENTS, "baseline")
    compete(bench, [ours, baseline], "median_us", 2, 50)


@Row("sliding", "tasks/s", "the pool cut in fixed eighths", "ratio >= 3")
def sliding(bench: Bench) -> None:
    bench.use_daemon("[memory]\npool_memory = 256M\n[users]\nmax_memory = 256M")
    work, others, worker = Work(ms=1, bytes=12 * MIB), company(bench, 7), bench.worker()
    ours = Side(Loop([worker], work, "greedy"))
    fixed = Side(Loop([worker], work, "greedy", option="max_memory=32M"))
    # Each of our turns starts with the pool in the idle queues' lists.
    ours.around = lambda: nullcontext(others.call("scatter", bytes=2 * work.bytes))
    compete(bench, [ours, fixed], "tasks_per_s", 3, 120)
    bench.result.extra["ours_in_flight"] = ours.loop.call("most_in_flight")
    bench.result.extra["baseline_in_flight"] = fixed.loop.call("most_in_flight")
