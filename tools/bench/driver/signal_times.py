"""Times the jobs of signal_cases.py for one row, and prints an answer as a worker does. It is a
process of its own, so that the driver needs none of these packages."""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from flow import Run, print_answer, timed

RUNS, PARTS = 3, 16
helpers = ThreadPoolExecutor()


def check(name: str, out: Any, expected: Any, tolerance: float) -> None:
    """Spoils an output on the host, so that it cannot pass again without being written again."""
    import numpy as np

    def is_right(found: Any, right: Any) -> bool:
        is_close = bool(np.abs(found - right).max(initial=0) <= tolerance)
        if found.flags.writeable:
            found[...] = np.nan if found.dtype.kind in "fc" else ~found
        return is_close

    found = out.get() if hasattr(out, "get") else np.asarray(out)
    count = PARTS if expected.size >> 16 else 1
    parts = (np.array_split(each.reshape(-1), count) for each in (found, expected))
    each_of: Any = helpers.map if count > 1 else map
    if found.size != expected.size or not all(each_of(is_right, *parts)):
        raise ValueError(f"the result of {name} is wrong")


def medians_ms(name: str, run: Run, expected: Any, turns: int, runs: int) -> list[float]:
    """Of each turn's last run, and of its first, which follows the pause that the checks make.
    With several runs a turn, one more turn warms up."""
    times, tolerance = [], 1e-4 * abs(expected).max()
    for _ in range(turns + (runs > 1)):
        results = [timed(run) for _ in range(runs)]
        times.append((results[-1][0], results[0][0]))
        check(name, results[-1][1], expected, tolerance)
        if results[0][1] is not results[-1][1]:
            check(name, results[0][1], expected, tolerance)
        del results
    return [statistics.median(column) for column in zip(*times[-turns:], strict=True)]


def in_cupy(library: Any, case: Any, expected: Any, stays_on_device: bool) -> Run:
    """Pinned memory on the host, and buffers, kernels and plans made once."""
    import cupyx  # type: ignore[import-not-found]

    x, *constants = map(library.xp.asarray, [case.samples, *case.constants])
    stream = library.xp.cuda.get_current_stream()

    def on_device() -> Any:
        result = case.baseline(library, x, *constants)
        stream.synchronize()
        return result

    if stays_on_device:
        return on_device
    source = cupyx.empty_like_pinned(case.samples)
    source[:] = case.samples
    out = cupyx.empty_pinned(expected.shape, on_device().dtype)

    def from_host() -> Any:
        x.set(source, stream)
        case.baseline(library, x, *constants).get(stream, out=out)
        stream.synchronize()
        return out

    return from_host


def in_manycore(client: Any, library: Any, case: Any, stays_on_device: bool) -> Run:
    from signal_cases import RATE

    options: dict[str, Any] = {"rate": RATE}
    if stays_on_device:
        x = client.empty(case.samples.shape, case.samples.dtype, device=True)
        library.xp.from_dlpack(x).set(case.samples)
        library.xp.cuda.get_current_stream().synchronize()
        options["keep"] = "device"
    else:
        x = client.empty(case.samples.shape, case.samples.dtype)
        x[:] = case.samples
    return lambda: client.submit(case.steps, x, **options).result()


def in_scipy(case: Any) -> Any:
    import scipy.fft  # type: ignore[import-untyped]
    from signal_cases import SciPy

    with scipy.fft.set_workers(-1):
        return case.baseline(SciPy(), case.samples, *case.constants)


def time_case(client: Any, library: Any, row: str, case: Any, expected: Any, turns: int) -> Any:
    on_device = row == "signal-device"
    ours = medians_ms("ours", in_manycore(client, library, case, on_device), expected, turns, RUNS)
    if not library:
        return ours, medians_ms("SciPy", lambda: in_scipy(case), expected, turns, 1)
    theirs = case.as_in_cupy() if case.as_in_cupy else expected
    return ours, medians_ms("CuPy", in_cupy(library, case, theirs, on_device), theirs, turns, RUNS)


def measure(socket: str, row: str, count: int, turns: int) -> dict[str, Any]:
    from signal_cases import CASES, CuPy, noise

    import manycore

    library, x = None if row == "signal-cpu" else CuPy(), noise(count)
    names = [name for name in CASES if row != "signal-device" or name != "long_fir"]
    cases = list(helpers.map(lambda name: CASES[name](x), names))
    results = list(helpers.map(in_scipy, cases))
    with manycore.Client(socket) as client:
        return {
            name: time_case(client, library, row, case, expected, turns)
            for name, case, expected in zip(names, cases, results, strict=True)
        }


if __name__ == "__main__":
    prefix, socket, row, count, turns = sys.argv[1:]
    print_answer(Path(prefix), lambda: measure(socket, row, int(count), int(turns)))
