"""The timed part of the rows in device.py, a process of its own as flow.py is."""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flow import FRAME, WARM_UPS, power_kernel, print_answer

COLOR_TURNS = 5


def times_ms(run: Callable[[], Any], check: Callable[[Any], bool], turns: int) -> list[float]:
    """Turns run back to back, and all results are checked after the last. A first round, whose
    results are dropped, has both sides' allocators get their memory."""
    results: list[Any] = []
    for _ in range(WARM_UPS):
        results.clear()
        times = []
        for _ in range(turns):
            start = time.perf_counter()
            results.append(run())
            times.append(1000 * (time.perf_counter() - start))
    if not all(map(check, results)):
        raise ValueError("a result is wrong")
    return times


def time_flow(client: Any, count: int, turns: int) -> dict[str, float]:
    import cupy  # type: ignore[import-not-found]
    import numpy as np

    samples = np.random.default_rng(1).standard_normal(2 * count, np.float32).view(np.complex64)
    taper = np.hanning(FRAME + 1)[:-1]
    expected = cupy.asarray(np.abs(np.fft.fft(samples.reshape(-1, FRAME) * taper)), "float32")
    own, weights, power = cupy.asarray(samples), cupy.asarray(taper, "float32"), power_kernel()
    shared = client.empty(count, np.complex64, device=True)
    cupy.from_dlpack(shared)[:] = own

    def is_right(level: Any) -> bool:
        found = cupy.exp(cupy.asarray(level) * np.float32(np.log(10) / 20))
        return bool(found.shape == expected.shape and abs(found - expected).max() < 0.01)

    def chain(x: Any) -> Any:
        frames = client.submit("signal.window", x, size=FRAME, keep="device")
        spectrum = client.submit("signal.fft", frames, size=FRAME, keep="device")
        return client.submit("signal.power", spectrum, keep="device").result()

    def in_cupy(to_level: Callable[[Any], Any]) -> Any:
        level = to_level(cupy.fft.fft(own.reshape(-1, FRAME) * weights))
        cupy.cuda.get_current_stream().synchronize()
        return level

    runs = {
        "ours": lambda: chain(shared),
        "baseline": lambda: in_cupy(power),
        "baseline_plain": lambda: in_cupy(lambda z: 10 * cupy.log10(abs(z) ** 2)),
        "from_cupy": lambda: chain(own),
    }
    return {name: statistics.median(times_ms(run, is_right, turns)) for name, run in runs.items()}


def time_coloring(client: Any, path: str) -> dict[str, float]:
    import cupy
    import cupyx.scipy.sparse  # type: ignore[import-not-found]
    import numpy as np

    import manycore

    numbers = np.fromfile(path, np.int32)
    count = int(numbers[0])
    offsets, neighbors = (cupy.asarray(part) for part in np.split(numbers[2:], [count + 1]))
    ones = cupy.ones(len(neighbors), "float32")
    matrix = cupyx.scipy.sparse.csr_matrix((ones, neighbors, offsets), shape=(count, count))
    rows = cupy.searchsorted(offsets, cupy.arange(len(neighbors), dtype="int32"), "right") - 1

    def is_valid(colors: Any) -> bool:
        clashes = (colors[rows] == colors[neighbors]) & (rows != neighbors)
        return bool(colors.min() >= 0 and not clashes.any())

    times = times_ms(lambda: manycore.color(matrix, client=client), is_valid, COLOR_TURNS)
    return {"ms": min(times)}


def measure(socket: str, kind: str, *arguments: str) -> object:
    import manycore

    with manycore.Client(socket) as client:
        if kind == "flow":
            return time_flow(client, *map(int, arguments))
        return {path: time_coloring(client, path) for path in arguments}


if __name__ == "__main__":
    print_answer(Path(sys.argv[1]), lambda: measure(*sys.argv[2:]))
