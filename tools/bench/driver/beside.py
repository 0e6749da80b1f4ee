"""The Python side of `beside`: work that waits for all kernels, or needs the whole GPU, while
another process sends small tasks back to back."""

import multiprocessing
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from flow import print_answer, timed

SIZE = 1000  # no power of two, so each slot makes a plan for it, and the first loads cuFFT's module


def chatter(socket: str, function: str, is_under_way: Any) -> None:
    import numpy as np

    import manycore

    with manycore.Client(socket) as client:
        x = np.ones(256, "f4")
        while True:
            for _ in range(100):
                client.submit(function, x).result()
            is_under_way.set()


def measure(socket: str, function: str, turns: str, span_ms: str) -> object:
    import numpy as np

    import manycore

    context = multiprocessing.get_context("fork")
    is_under_way = context.Event()
    other = context.Process(target=chatter, args=(socket, function, is_under_way), daemon=True)
    other.start()
    if not is_under_way.wait(30):
        raise RuntimeError("the small tasks did not start")
    x = np.random.default_rng(1).standard_normal((1, SIZE), np.float32)
    with manycore.Client(socket) as client:

        def time_ms(name: str, *inputs: Any, **params: Any) -> float:
            time.sleep(0.005)  # for the resident kernel to come back
            took_ms, out = timed(lambda: client.submit(name, *inputs, **params).result())
            if inputs and not np.allclose(out, np.fft.fft(x), atol=0.01):
                raise ValueError("an output is wrong")
            return took_ms

        transform = partial(time_ms, "signal.fft", x)
        fill = partial(time_ms, "probe.spin", ms=span_ms, blocks=0)
        figures = {"a module's load": transform()}
        for name, run in ("a plan's creation", transform), ("a large kernel", fill):
            figures[name] = statistics.median(run() for _ in range(int(turns)))
        launchless = sum(each["launchless"] for each in client.status()["executors"])
    other.kill()
    return {"figures": figures, "launchless": launchless}


if __name__ == "__main__":
    print_answer(Path(sys.argv[1]), lambda: measure(*sys.argv[2:]))
