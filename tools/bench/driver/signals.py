"""Rows of whole signal jobs. signal_cases.py has the jobs, and signal_times.py times them."""

from bench import Bench, Row
from contest import geometric_mean
from processes import skip
from report import add_detail


def compare(bench: Bench, least_ratio: float, on_cpu: bool = False) -> None:
    if not (on_cpu or bench.on_gpu):
        raise skip("CuPy needs a GPU")
    bench.use_daemon(on_cpu=on_cpu)
    samples, turns = bench.size((1 << 24, 3 if on_cpu else 5), (1 << 16, 1))
    arguments = (bench.options.prefix, bench.socket, bench.row.id, samples, turns)
    times = bench.script("signal_times.py", *arguments)
    pairs = []
    for case, ((ours, ours_paused), (baseline, baseline_paused)) in times.items():
        paused = {"ours_after_pause_ms": ours_paused, "baseline_after_pause_ms": baseline_paused}
        add_detail(
            bench, case=case, ours_ms=ours, baseline_ms=baseline, ratio=baseline / ours, **paused
        )
        pairs.append((ours, baseline))
    result = bench.result
    result.ours, result.baseline = map(geometric_mean, zip(*pairs, strict=True))
    result.extra["least_ratio"] = min(baseline / ours for ours, baseline in pairs)
    result.missed = result.extra["least_ratio"] < least_ratio


@Row("signal", "ms", "CuPy, with pinned memory", "ratio >= 2, and 1.5 on each", limit_s=300)
def host_to_host(bench: Bench) -> None:
    compare(bench, 1.5)


@Row("signal-device", "ms", "CuPy, on the device", "ratio >= 4, and 2 on each", limit_s=300)
def device_to_device(bench: Bench) -> None:
    compare(bench, 2)


@Row(
    "signal-cpu",
    "ms",
    "SciPy, with all cores for its FFTs",
    "ratio >= 4, and 1 on each",
    limit_s=300,
)
def on_the_cpu(bench: Bench) -> None:
    compare(bench, 1, on_cpu=True)
