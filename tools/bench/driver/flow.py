"""The row `flow`: window, FFT and power, host to host, as one task and in CuPy. Prints an answer
as a worker does. It is a process of its own, so that the driver needs none of these packages."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

FRAME, WARM_UPS = 1024, 2
Run = Callable[[], Any]  # gives its result


def timed(run: Run) -> tuple[float, Any]:
    """Milliseconds, and the result."""
    start = time.perf_counter()
    out = run()
    return 1000 * (time.perf_counter() - start), out


def power_kernel() -> Any:
    import cupy  # type: ignore[import-not-found]

    formula = "db = 10 * log10f(z.real() * z.real() + z.imag() * z.imag())"
    return cupy.ElementwiseKernel("complex64 z", "float32 db", formula, "power_db")


def in_cupy(samples: Any, taper: Any) -> Run:
    """Pinned memory on the host, and buffers, kernels and the FFT's plan made once."""
    import cupy
    import cupyx  # type: ignore[import-not-found]

    frames = cupyx.empty_pinned((len(samples) // FRAME, FRAME), "complex64")
    frames[:] = samples.reshape(frames.shape)
    out = cupyx.empty_pinned(frames.shape, "float32")
    on_device, weights = cupy.empty(frames.shape, "complex64"), cupy.asarray(taper, "float32")
    power = power_kernel()
    stream = cupy.cuda.get_current_stream()

    def run() -> Any:
        on_device.set(frames, stream)
        power(cupy.fft.fft(on_device * weights)).get(stream, out=out)
        stream.synchronize()
        return out

    return run


def measure(socket: str, count: int, turns: int) -> dict[str, float]:
    import numpy as np

    import manycore

    samples = np.random.default_rng(1).standard_normal(2 * count, np.float32).view(np.complex64)
    taper = np.hanning(FRAME + 1)[:-1]
    expected = np.abs(np.fft.fft(samples.reshape(-1, FRAME) * taper)).astype(np.float32)
    baseline = in_cupy(samples, taper)

    def time_ms(name: str, run: Run) -> float:
        took_ms, out = timed(run)
        # As amplitudes, of about 25: in dB, rounding makes much of the few bins that are near 0.
        found = np.exp(out * np.float32(np.log(10) / 20))
        if found.shape != expected.shape or not np.abs(found - expected).max() < 0.01:
            raise ValueError(f"the result of {name} is wrong")
        out[...] = np.nan  # so that it cannot pass again without being written again
        return took_ms

    with manycore.Client(socket) as client:
        x = client.empty(count, np.complex64)
        x[:] = samples
        sized = [manycore.Step(name, size=FRAME) for name in ("signal.window", "signal.fft")]
        steps: Any = [*sized, "signal.power"]
        runs = {"ours": lambda: client.submit(steps, x).result(), "baseline": baseline}
        times = [
            {name: time_ms(name, runs[name]) for name in runs} for _ in range(WARM_UPS + turns)
        ]
    return {name: statistics.median(turn[name] for turn in times[WARM_UPS:]) for name in runs}


def print_answer(prefix: Path, find: Callable[[], object]) -> None:
    # A build tree has the package in python/. In a wheel, the package's folder is the prefix.
    sys.path.insert(
        0, str(prefix.parent if (prefix / "__init__.py").exists() else prefix / "python")
    )
    try:
        answer = find()
    except ModuleNotFoundError as error:
        answer = {"error": "unsupported", "message": f"the python3 on the PATH has no {error.name}"}
    except Exception as error:
        answer = {"error": "failed", "message": str(error)}
    print(json.dumps(answer))


if __name__ == "__main__":
    print_answer(Path(sys.argv[1]), lambda: measure(sys.argv[2], *map(int, sys.argv[3:])))
