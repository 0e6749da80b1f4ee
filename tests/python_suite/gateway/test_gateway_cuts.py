"""The library's option host, where a connection is closed in the middle of an answer's head."""

import contextlib
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit

import numpy as np
import pytest

RAMP = np.arange(64, dtype="u4")


class Cutter(socketserver.BaseRequestHandler):
    """Passes bytes both ways. Once, it ends the answer to `server.target` at `server.end`."""

    def handle(self):
        server, is_aimed = self.server, False
        with socket.create_connection(server.gateway) as far, contextlib.suppress(OSError):
            while data := (side := select.select([self.request, far], [], [])[0][0]).recv(65536):
                if side is not far:
                    is_aimed |= server.target in data.partition(b"\r\n")[0]
                    far.sendall(data)
                elif is_aimed and not server.has_cut.is_set():
                    server.has_cut.set()
                    head = data[: data.index(b"\r\n\r\n") + 4]
                    return self.request.sendall(head[: server.end])
                else:
                    self.request.sendall(data)
        return None


@contextlib.contextmanager
def cut_line(gateway, target, end):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Cutter) as server:
        server.daemon_threads, server.has_cut = True, threading.Event()
        server.gateway = "127.0.0.1", urlsplit(gateway.url).port
        server.target, server.end = target, end
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
    assert server.has_cut.is_set()


@pytest.fixture(scope="module")
def plain(serve, daemon):
    with serve(daemon) as gateway:
        yield gateway


@pytest.mark.parametrize("end", [3, 12, 17, 60, -4, -2, -1])
@pytest.mark.parametrize(
    "target",
    [b"/v1/status", b"POST /v1/tasks", b"/outputs/", b"POST /v1/pipelines", b"/results/1"],
)
def test_a_cut_head_is_asked_for_again(mc, daemon, plain, target, end):
    before = daemon.status()["tasks"]
    with cut_line(plain, target, end) as url, mc.Client(host=url) as client:
        assert client.status()["state"] == "ready"
        assert np.array_equal(client.submit("probe.sum", RAMP).result(), RAMP.cumsum())
        sums = [*client.pipeline("probe.sum").stream([RAMP] * 3)]
    assert np.array_equal(np.concatenate(sums), np.tile(RAMP, 3).cumsum())
    after = daemon.status()["tasks"]
    assert [after[key] - before[key] for key in ("submitted", "batches")] == [1, 3 + 1]
