"""The row `kserve`: one client calls one NumPy function, through the gateway and through PyTriton.
Prints an answer as a worker does."""

import importlib
import importlib.util
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

MODEL, LENGTH = "numbers4k.double", 1024


def serve_peer(port: int) -> None:
    """Until standard input ends. It does not batch, which suits one request at a time best."""
    import numpy as np

    triton, config = (importlib.import_module(f"pytriton.{x}") for x in ("triton", "model_config"))
    only_http = triton.TritonConfig(
        http_address="127.0.0.1", http_port=port, allow_grpc=False, allow_metrics=False
    )
    with triton.Triton(config=only_http) as server:
        server.bind(
            model_name=MODEL,
            infer_func=lambda requests: [{"y": each["x"] * 2} for each in requests],
            inputs=[config.Tensor(name="x", dtype=np.float32, shape=(-1,))],
            outputs=[config.Tensor(name="y", dtype=np.float32, shape=(-1,))],
            config=config.ModelConfig(batching=False),
        )
        server.run()
        print("ready", flush=True)
        sys.stdin.read()


@contextmanager
def peer() -> Iterator[str]:
    """Gives its address. It has a process of its own, so that it shares no lock with the client."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Its back end looks for this interpreter's libpython.
    folders = [f"{sys.base_prefix}/lib", *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    env = os.environ | {"LD_LIBRARY_PATH": ":".join(folders)}
    command = [sys.executable, "-B", __file__, "--peer", str(port)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
    ) as server:
        if not any(line == b"ready\n" for line in server.stdout or ()):
            raise RuntimeError("PyTriton did not start; see its standard error")
        yield f"127.0.0.1:{port}"
        server.communicate()


def time_ms(http: Any, client: Any, number: int) -> float:
    import numpy as np

    x = np.arange(number, number + LENGTH, dtype=np.float32)
    start = time.perf_counter()
    given = http.InferInput("x", [LENGTH], "FP32").set_data_from_numpy(x)
    y = client.infer(MODEL, [given]).as_numpy("y")
    took_ms = 1000 * (time.perf_counter() - start)
    if not np.array_equal(y, x + x):
        raise ValueError("a result is wrong")
    return took_ms


def measure(address: str, turns: int, count: int) -> dict[str, float]:
    http = importlib.import_module("tritonclient.http")
    with ExitStack() as stack:
        addresses = {"ours": address}
        if importlib.util.find_spec("pytriton"):
            addresses["baseline"] = stack.enter_context(peer())
        clients = {
            name: stack.enter_context(http.InferenceServerClient(each))
            for name, each in addresses.items()
        }
        times = [
            {name: [time_ms(http, clients[name], i) for i in range(count)] for name in clients}
            for _ in range(1 + turns)
        ]
    return {
        name: statistics.median(each for turn in times[1:] for each in turn[name])
        for name in clients
    }


def answer(address: str, turns: str, count: str) -> object:
    try:
        return measure(address, int(turns), int(count))
    except Exception as error:
        return {"error": "failed", "message": str(error) or type(error).__name__}


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        serve_peer(int(sys.argv[2]))
    else:
        print(json.dumps(answer(*sys.argv[1:])))
