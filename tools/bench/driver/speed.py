"""Rows in which clients meet processes that use CUDA themselves."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import nan
from pathlib import Path

from bench import Bench, Record, Row
from contest import KIB, MIB, Loop, Side, Work, baselines, case, compete, sum_up
from processes import RowError, Worker, await_end, skip, started

MPS_CONTROL = "nvidia-cuda-mps-control"
SMALL_TASKS = Work(bytes=4 * KIB, depth=256)
POWER_TASK = Work(bytes=4 * KIB, signal="power")
HYPERQ_TASK = Work(ms=0.1, bytes=4 * KIB)


def in_one_process(bench: Bench, work: Work, *ways: str) -> list[Side]:
    bench.use_daemon()
    worker = bench.worker()
    return [Side(Loop([worker], work)), *baselines(bench, worker, work, *ways)]


def batched(bench: Bench, worker: Worker, work: Work, group: int) -> list[Side]:
    """Frames owe nothing to each other, so several tasks to a launch are one larger task."""
    larger = replace(work, bytes=group * work.bytes, depth=work.depth // group)
    sides = baselines(bench, worker, larger, "mapped")
    return [replace(side, name="batched", group=group) for side in sides]


def in_python(bench: Bench, *arguments: object) -> Record:
    return bench.script("calls.py", bench.options.prefix, bench.socket, *arguments)


@Row("roundtrip", "us", "launch and sync, in process", "ratio >= 2; p99 >= 1.5")
def roundtrip(bench: Bench) -> None:
    compete(bench, in_one_process(bench, Work(), "copies"), "median_us", 9, 30)
    extra = bench.result.extra
    if bench.on_gpu:
        extra["ratio_p99"] = extra["baseline_p99_us"] / extra["ours_p99_us"]
        bench.result.missed = extra["ratio_p99"] < 1.5


@Row("roundtrip-4k", "us", "copy, launch, copy and sync, in process", "ratio >= 2")
def roundtrip_4k(bench: Bench) -> None:
    compete(bench, in_one_process(bench, POWER_TASK, "copies", "mapped"), "median_us", 9, 20)


@Row("arrivals", "us", "in process, as far apart; CuPy for Python", "ratio >= 0.8 on each")
def arrivals(bench: Bench) -> None:
    bench.use_daemon()
    spans_ms = {2: 200, 20: 1000}  # for each gap, how long a side is timed
    # First, since CuPy is timed before this row has given the daemon any work.
    counts = [f"{gap}x{bench.size(span // gap, 2)}" for gap, span in spans_ms.items()]
    for gap, figures in in_python(bench, "arrivals", int(bench.on_gpu), *counts).items():
        with case(bench, f"Python, {gap} ms") as result:
            result.ours, result.baseline = figures["ours"], figures.get("baseline", nan)
    worker = bench.worker()
    for gap_ms, span_ms in spans_ms.items():
        work = replace(POWER_TASK, period_ms=gap_ms)
        sides = [Side(Loop([worker], work)), *baselines(bench, worker, work, "copies", "mapped")]
        with case(bench, f"C, {gap_ms} ms"):
            compete(bench, sides, "median_us", 2, span_ms // 2)
    sum_up(bench, 0.8)


@Row("beside", "ms", "beside small tasks that are launched", "on request")
def beside(bench: Bench) -> None:
    sides = []
    for function in "probe.copy", "signal.power", "probe.copy":
        bench.stop_daemon()
        bench.use_daemon()
        arguments = bench.options.prefix, bench.socket, function, *bench.size((15, 10), (1, 1))
        sides.append(bench.script("beside.py", *arguments, starts_workers=True))
    del sides[0]  # it has only filled the caches of cuFFT's files
    if bench.on_gpu and (not sides[0]["launchless"] or sides[1]["launchless"]):
        raise RowError("the resident kernel did not serve just our side")
    for name in sides[0]["figures"]:
        with case(bench, name) as result:
            result.ours, result.baseline = (side["figures"][name] for side in sides)
    sum_up(bench, 0)


@Row("large-task", "us", "launch and sync, in process", "ratio >= 0.99")
def large_task(bench: Bench) -> None:
    sides = in_one_process(bench, Work(ms=10, waves=1, mode="single"), "copies")
    compete(bench, sides, "median_us", 4, 75)


@Row("hyperq", "tasks/s", "32 streams with copies, in process", "ratio >= 1")
def hyperq(bench: Bench) -> None:
    sides = in_one_process(bench, replace(HYPERQ_TASK, depth=64), "copies", "mapped")
    compete(bench, sides, "tasks_per_s", 7, 40)


@Row("stream", "GB/s", "bare copies, both ways at once", "ratio >= 0.9")
def stream(bench: Bench) -> None:
    work = Work(bytes=bench.size(4 * MIB, MIB), steps=3, depth=16)
    compete(bench, in_one_process(bench, work, "bare", "staged"), "gb_per_s", 5, 60)


@Row("stream-copy", "GB/s", "a stream a step, in process", "ratio >= 1.5")
def stream_copy(bench: Bench) -> None:
    work = Work(bytes=256 * KIB, steps=3, depth=16)
    sides = in_one_process(bench, work, "staged", "mapped", "batched", "graph")
    compete(bench, sides, "gb_per_s", 5, 40)


@Row("stream-small", "us", "a stream a step, in process", "ratio >= 3")
def stream_small(bench: Bench) -> None:
    work = Work(bytes=64 * KIB, steps=3, signal="spectra", depth=16)
    sides = in_one_process(bench, work, "staged", "mapped", "graph")
    sides += batched(bench, sides[0].loop.workers[0], work, 4)
    compete(bench, sides, "us_per_task", 9, 40)


@Row("stream-latency", "us", "one stream, in process", "ratio >= 0.7")
def stream_latency(bench: Bench) -> None:
    sides = in_one_process(bench, Work(bytes=64 * KIB, steps=3, period_ms=1), "copies", "mapped")
    # The first batch of a turn follows a pause, so those must be well under one in 100.
    compete(bench, sides, "p99_us", 4, 500)


@Row("flow", "ms", "CuPy, with pinned memory", "ratio >= 1", limit_s=180)
def flow(bench: Bench) -> None:
    if not bench.on_gpu:
        raise skip("CuPy needs a GPU")
    bench.use_daemon()
    samples, turns = bench.size((1 << 24, 15), (1 << 14, 1))
    figures = bench.script("flow.py", bench.options.prefix, bench.socket, samples, turns)
    bench.result.ours, bench.result.baseline = figures["ours"], figures["baseline"]


def crowd_of_clients(bench: Bench, count: int, work: Work) -> Side:
    bench.use_daemon()
    return Side(Loop([bench.worker() for _ in range(count)], work))


@Row("small-tasks", "tasks/s", "one thread, a launch a task", "ratio >= 35; >= 20 on each")
def small_tasks(bench: Bench) -> None:
    bench.use_daemon()
    crowd, own = [bench.worker() for _ in range(4)], bench.worker()
    for job in ("power", "fir", "fft"):
        work = replace(SMALL_TASKS, signal=job)
        sides = [Side(Loop(crowd, work)), *baselines(bench, own, work, "copies", "mapped")]
        with case(bench, f"signal.{job}"):
            compete(bench, [*sides, *batched(bench, own, work, 64)], "tasks_per_s", 5, 30)
    sum_up(bench, 20)


@Row("small-tasks-python", "tasks/s", "one C client", "ratio >= 0.25")
def small_tasks_python(bench: Bench) -> None:
    sides = in_one_process(bench, replace(SMALL_TASKS, signal="power"))
    compete(bench, sides, "tasks_per_s", 5, 30)
    result = bench.result
    result.baseline, result.extra = result.ours, {}
    result.ours = in_python(bench, "map", *bench.size((8192, 7), (256, 1)))["ours"]


@Row("cpu-trip", "ms", "memcpy and NumPy", "ratio >= 0.9 on each")
def cpu_trip(bench: Bench) -> None:
    bench.use_daemon(on_cpu=True)
    for name, figures in in_python(bench, "trips", *bench.size((64 * MIB, 9), (MIB, 1))).items():
        with case(bench, name) as result:
            result.ours, result.baseline = figures["ours"], figures["baseline"]
    sum_up(bench, 0.9)


def crowd_of_contexts(bench: Bench, count: int, **variables: str) -> list[Side]:
    # One stream needs no more hardware queues than the default, and MPS has few to give.
    workers = [
        bench.worker(None, **variables, CUDA_DEVICE_MAX_CONNECTIONS="") for _ in range(count)
    ]
    return [Side(Loop(workers, HYPERQ_TASK, way), way) for way in ("copies", "mapped")]


@Row("clients", "tasks/s", "a context for each process", "ratio >= 14")
def clients(bench: Bench) -> None:
    count = bench.size(8, 2)
    ours = crowd_of_clients(bench, count, HYPERQ_TASK)
    theirs = crowd_of_contexts(bench, count) if bench.on_gpu else []
    compete(bench, [ours, *theirs], "tasks_per_s", 5, 60)


@contextmanager
def private_mps(bench: Bench) -> Iterator[str]:
    """Gives its pipe folder. Only processes that are told the folder use it."""
    program = shutil.which(MPS_CONTROL, path=f"{os.getenv('PATH')}:/usr/local/nvidia/bin")
    if not program:
        raise RowError(f"{MPS_CONTROL} is not installed")
    folder = Path(tempfile.mkdtemp(prefix="mps", dir=bench.folder))
    env = os.environ | dict.fromkeys(
        ["CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_LOG_DIRECTORY"], str(folder)
    )
    del env["CUDA_DEVICE_MAX_CONNECTIONS"]
    quietly = {"env": env, "stdout": subprocess.DEVNULL}
    # In the foreground it stays in its process group, with the server that it starts.
    with started([program, "-f"], **quietly) as control:
        for _ in range(100):
            # The name is there a moment before it is listened on, hence this order.
            named = (folder / "control").exists()
            if await_end(control, 0.05):
                raise RowError(f"{MPS_CONTROL} -f ended at once")
            if named:
                break
        else:
            raise RowError(f"{MPS_CONTROL} made no control pipe")
        try:
            yield str(folder)
        finally:
            with (
                started([program], stdin=subprocess.PIPE, **quietly) as asker,
                suppress(subprocess.TimeoutExpired),
            ):
                asker.communicate(b"quit\n", timeout=5)
            await_end(control)


@Row("clients-mps", "tasks/s", "NVIDIA MPS", "ratio >= 1.1")
def clients_mps(bench: Bench) -> None:
    if not bench.on_gpu:
        raise skip("MPS needs a GPU")
    count = bench.size(8, 2)
    ours = crowd_of_clients(bench, count, HYPERQ_TASK)
    try:
        folder = bench.held.enter_context(private_mps(bench))
        theirs = crowd_of_contexts(bench, count, CUDA_MPS_PIPE_DIRECTORY=folder)
        for worker in theirs[0].loop.workers:
            worker.call("mps")
    except RowError as error:
        raise skip(f"MPS does not work here: {error}") from None
    compete(bench, [ours, *theirs], "tasks_per_s", 5, 60)
