"""The Python side of `arrivals`, `small-tasks-python` and `cpu-trip`, a process of its own as
flow.py is."""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

from flow import Run, power_kernel, print_answer, timed

FRAME = 512  # complex samples in 4 KiB
WARM_UPS = 3


def noise_and_power(*shape: int) -> tuple[Any, Any]:
    import numpy as np

    x = np.random.default_rng(1).standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]
    return np.ascontiguousarray(x), 20 * np.log10(np.abs(x))


def check(out: Any, expected: Any, tolerance: float = 0.01) -> None:
    """Spoils the output, so that it cannot pass again without being written again."""
    if out.shape != expected.shape or not abs(out - expected).max() <= tolerance:
        raise ValueError("an output is wrong")
    out[...] = float("nan")


def power_in_cupy(samples: Any) -> Run:
    """Pinned memory on the host, and the buffers and the kernel made once."""
    import cupy  # type: ignore[import-not-found]
    import cupyx  # type: ignore[import-not-found]

    x, out = cupyx.empty_pinned(FRAME, "complex64"), cupyx.empty_pinned(FRAME, "float32")
    x[:] = samples
    on_device, level = cupy.empty(FRAME, "complex64"), cupy.empty(FRAME, "float32")
    power, stream = power_kernel(), cupy.cuda.get_current_stream()

    def run() -> Any:
        on_device.set(x, stream)
        power(on_device, level)
        return level.get(out=out)  # which waits

    return run


def median_apart_us(run: Run, expected: Any, gap_ms: int, count: int) -> float:
    times, gap_s = [], gap_ms / 1000
    for _ in range(WARM_UPS + count):
        time.sleep(gap_s - time.monotonic() % gap_s)
        took_ms, out = timed(run)
        times.append(1000 * took_ms)
        check(out, expected)
        del out  # or its release would be timed with the next call
    return statistics.median(times[WARM_UPS:])


def arrivals(client: Any, on_gpu: str, *counts: str) -> object:
    """Each of `counts` is GAP_MSxTASKS."""
    x, expected = noise_and_power(FRAME)
    runs = {"baseline": power_in_cupy(x)} if int(on_gpu) else {}
    runs["ours"] = lambda: client.submit("signal.power", x).result()
    figures: dict[int, dict[str, float]] = {}
    for side, run in runs.items():
        for gap_ms, count in (map(int, each.split("x")) for each in counts):
            figures.setdefault(gap_ms, {})[side] = median_apart_us(run, expected, gap_ms, count)
    return figures


def map_rate(client: Any, count: str, turns: str) -> object:
    import numpy as np

    rows, expected = noise_and_power(int(count), FRAME)
    rates = []
    for turn in range(1 + int(turns)):
        rows, expected = np.roll(rows, turn, 0), np.roll(expected, turn, 0)  # stale data is wrong
        took_ms, results = timed(lambda x=rows: list(client.map("signal.power", x)))  # type: ignore[misc]
        rates.append(1000 * len(rows) / took_ms)
        check(np.stack(results), expected)
        del results
    return {"ours": statistics.median(rates[1:])}


def median_turns_ms(runs: dict[str, Run], expected: Any, turns: int) -> dict[str, float]:
    times: dict[str, list[float]] = {side: [] for side in runs}
    for _ in range(WARM_UPS + turns):
        for side, run in runs.items():
            took_ms, out = timed(run)
            times[side].append(took_ms)
            check(out, expected, 1e-5)
            del out
    return {side: statistics.median(each[WARM_UPS:]) for side, each in times.items()}


def trips(client: Any, size_bytes: str, turns: str) -> object:
    """Ours goes from the pool to the pool. NumPy writes into an array that it has used before."""
    import numpy as np

    own = np.random.default_rng(1).random(int(size_bytes) // 4, np.float32)
    x, out = client.empty(own.shape, own.dtype), np.empty_like(own)
    x[:] = own

    def memcpy() -> Any:
        np.copyto(out, own)
        return out

    copies = {"ours": lambda: client.submit("probe.copy", x).result(), "baseline": memcpy}
    powers = {
        "ours": lambda: client.submit("signal.power", x, unit="linear").result(),
        "baseline": lambda: np.square(own, out=out),
    }
    return {
        "probe.copy": median_turns_ms(copies, own, int(turns)),
        "signal.power": median_turns_ms(powers, own * own, int(turns)),
    }


def measure(socket: str, kind: str, *arguments: str) -> object:
    import manycore

    kinds: dict[str, Any] = {"arrivals": arrivals, "map": map_rate, "trips": trips}
    with manycore.Client(socket) as client:
        return kinds[kind](client, *arguments)


if __name__ == "__main__":
    print_answer(Path(sys.argv[1]), lambda: measure(*sys.argv[2:]))
