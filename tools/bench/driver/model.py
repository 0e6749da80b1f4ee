"""The rows `model`, `model-many` and `model-alone`. Prints an answer as a worker does.

PyTorch takes seconds to import, so all processes of both sides are forked from this one, before it
touches the GPU, and serve every row. They start while the daemon loads the model.
"""

import ctypes
import importlib
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

CROWD, IMAGES = 8, 5
CASES = {"model": (CROWD, 1), "model-many": (CROWD, 4), "model-alone": (1, 1)}  # processes, depth
ATTRIBUTE_MPS = 133
# Given a depth and an end, it yields an image's number and its logits for each request.
Requests = Callable[[int, float], Iterator[tuple[int, Any]]]


def make_images(process: int) -> Any:
    """Of different brightness, so that their logits differ even with random weights."""
    import numpy as np

    rng = np.random.default_rng(process)
    return (rng.normal(size=(IMAGES, 3, 1, 1)) * 2 + rng.normal(size=(3, 224, 224))).astype("f2")


def through_manycore(socket: str, process: int) -> Requests:
    import manycore

    @cache
    def connect() -> tuple[Any, list[Any]]:
        """In the first turn, when the daemon is ready."""
        client = manycore.Client(socket)
        images = [client.empty(image.shape, image.dtype) for image in make_images(process)]
        for pinned, image in zip(images, make_images(process), strict=True):
            pinned[...] = image
        return client, images

    def requests(depth: int, end: float) -> Iterator[tuple[int, Any]]:
        client, images = connect()

        def submit(number: int) -> tuple[int, Any]:
            return number, client.submit("resnet.classify", images[number])

        flying = deque(map(submit, range(depth)))
        while flying:
            number, future = flying.popleft()
            logits = future.result()
            if time.monotonic() < end:
                flying.append(submit((number + depth) % IMAGES))
            yield number, logits

    return requests


def in_process(mps: str, process: int) -> Requests:
    """A stream and a graph for each request in flight. The graph holds both copies too."""
    if mps:
        os.environ["CUDA_MPS_PIPE_DIRECTORY"] = mps
        os.environ.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)  # MPS has few to give
    torch, classify = (sys.modules["torch"], importlib.import_module("resnet").classify)
    uses_mps = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute(ctypes.byref(uses_mps), ATTRIBUTE_MPS, 0)
    if mps and not uses_mps.value:
        raise NotImplementedError("MPS does not work here")

    @cache
    def lane(number: int) -> tuple[Any, Any, Any, Any]:
        image = torch.from_numpy(make_images(process)[number : number + 1]).pin_memory()
        out = torch.zeros(1000, dtype=torch.float16).pin_memory()
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        for context in torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
            with context, torch.no_grad():
                out.copy_(classify(image.cuda(non_blocking=True))[0], non_blocking=True)
        return stream, graph, out.numpy(), image

    def launch(number: int) -> int:
        stream, graph, out, _ = lane(number)
        out[0] = 1000  # so that it cannot pass again without being written again
        torch.cuda.set_stream(stream)
        graph.replay()
        return number

    def requests(depth: int, end: float) -> Iterator[tuple[int, Any]]:
        flying = deque(map(launch, range(depth)))
        while flying:
            stream, _, out, _ = lane(number := flying.popleft())
            stream.synchronize()
            logits = out.copy()
            if time.monotonic() < end:
                flying.append(launch(number))
            yield number, logits

    return requests


def take_turns(pipe: Any, prepare: Callable[[], Requests]) -> None:
    """A child's life. An order is a depth, a start, an end and the right logits."""
    import numpy as np

    try:
        requests = prepare()
        while True:
            depth, start, end, expected = pipe.recv()
            time.sleep(max(start - time.monotonic(), 0))
            got = [(n, logits.tobytes(), time.monotonic()) for n, logits in requests(depth, end)]
            numbers, rows, times = zip(*got, strict=True)
            found = np.frombuffer(b"".join(rows), "f2").reshape(len(rows), -1)
            right = expected[list(numbers)]
            if not (np.abs(found - right).max(1) < 0.02 * np.abs(right).max(1)).all():
                raise ValueError("a result is wrong")
            pipe.send(times)
    except Exception as error:
        pipe.send(error)
        pipe.recv()  # the order that this answers


def fork(prepare: Callable[[int], Requests], count: int) -> list[Any]:
    context, pipes = multiprocessing.get_context("fork"), []
    for process in range(count):
        ours, theirs = context.Pipe()
        arguments = theirs, partial(prepare, process)
        context.Process(target=take_turns, args=arguments, daemon=True).start()
        theirs.close()
        pipes.append(ours)
    return pipes


def turn(pipes: list[Any], depth: int, seconds: float, expected: list[Any]) -> float:
    """Requests a second; or for one process, the median time of a request in ms."""
    start = time.monotonic() + 0.02
    for pipe, logits in zip(pipes, expected, strict=False):
        pipe.send((depth, start, start + seconds, logits))
    answers = [pipe.recv() for pipe in pipes]
    for answer in answers:
        if isinstance(answer, Exception):
            raise answer
    if len(pipes) > 1:
        return sum(at <= start + seconds for times in answers for at in times) / seconds
    ends = [start, *answers[0]]
    return 1000 * float(statistics.median(b - a for a, b in pairwise(ends)))


def expect(processes: int) -> list[Any]:
    """On the CPU, which costs no CUDA context. No fork may follow, since it starts threads."""
    torch, net = sys.modules["torch"], importlib.import_module("_resnet18").build().half().float()
    with torch.no_grad():
        return [net(torch.from_numpy(make_images(p)).float()).numpy() for p in range(processes)]


def await_daemon(socket: str) -> None:
    """A spare that still loads would disturb the turns."""
    import manycore

    with manycore.Client(socket) as admin:
        while sorted(each["state"] for each in admin.status()["executors"]) != ["live", "spare"]:
            time.sleep(0.05)
        for refused in admin.plugins()["refused"]:
            raise RuntimeError(refused["reason"])


def measure(socket: str, mps: str, turns: int, seconds: float, rows: list[str]) -> object:
    start = time.monotonic()

    def tell(news: str) -> None:
        print(f"model rows: {news} after {time.monotonic() - start:.1f} s", file=sys.stderr)

    counts = {CASES[row][0] for row in rows}
    importlib.import_module("manycore")
    ours = fork(partial(through_manycore, socket), max(counts))
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # any other check would spoil the forks
    importlib.import_module("torch")
    tell("PyTorch is imported")
    crowds = {n: fork(partial(in_process, mps if n > 1 else ""), n) for n in counts}
    expected = expect(max(counts))
    sides = {row: (ours[: CASES[row][0]], crowds[CASES[row][0]]) for row in rows}
    for row, (_, theirs) in sides.items():
        turn(theirs, CASES[row][1], 0.05, expected)
    tell("the baselines are ready")
    await_daemon(socket)
    tell("the daemon and its spare are ready")
    figures = {}
    for row, pair in sides.items():
        times = [
            [turn(s, CASES[row][1], seconds, expected) for s in pair] for _ in range(turns + 1)
        ]
        figures[row] = [statistics.median(each) for each in zip(*times[1:], strict=True)]
    return figures


def answer(prefix: Path, socket: str, mps: str, turns: str, seconds: str, *rows: str) -> object:
    # A build tree has the package in python/. In a wheel, the package's folder is the prefix.
    is_wheel = (prefix / "__init__.py").exists()
    sys.path[:0] = (
        [str(prefix.parent)] if is_wheel else [f"{prefix}/python", f"{prefix}/libexec/manycore"]
    )
    try:
        return measure(socket, mps, int(turns), float(seconds), list(rows))
    except ModuleNotFoundError as error:
        return {"error": "unsupported", "message": f"the python3 on the PATH has no {error.name}"}
    except Exception as error:
        kind = "unsupported" if isinstance(error, NotImplementedError) else "failed"
        return {"error": kind, "message": str(error) or type(error).__name__}


if __name__ == "__main__":
    print(json.dumps(answer(Path(sys.argv[1]), *sys.argv[2:])))
