"""Solvers' matrices and filters' tables, as SciPy makes them, through Python and the gateway."""

import contextlib
import http.client
import json
import re
import subprocess

import numpy as np
import pytest
import scipy.signal
import scipy.sparse as sp
import scipy.spatial

THREADS = "[daemon]\nthreads = 8\n"
SECTIONS = scipy.signal.butter(4, 0.2, output="sos")


def fem_matrix():
    """Linear triangles on 20,000 scattered nodes."""
    triangles = scipy.spatial.Delaunay(np.random.default_rng(1).random((20_000, 2))).simplices
    rows, columns = np.repeat(triangles, 3, axis=1).ravel(), np.tile(triangles, 3).ravel()
    return sp.csr_array((np.ones(len(rows)), (rows, columns)))


def stencil_matrix():
    """27 points on a cube of 40 x 40 x 40."""
    line = sp.csr_array(sp.diags([1.0, 1.0, 1.0], [-1, 0, 1], shape=(40, 40)))
    return sp.kron(sp.kron(line, line, "csr"), line, "csr")


@pytest.fixture(scope="module", params=[fem_matrix, stencil_matrix], ids=["fem", "stencil"])
def matrix(request):
    made = request.param()
    assert made.diagonal().all()
    return made


@pytest.fixture
def threaded(start_daemon):
    return start_daemon(THREADS)


@pytest.fixture
def ask(threaded, build, wait_for, tmp_path):
    """ask(method, target, body) gives the body of the answer of a gateway to that daemon."""
    program, log = build / "bin" / "manycore-gateway", tmp_path / "gateway.log"
    if not program.exists():
        pytest.skip("the gateway was not built")
    (tmp_path / "gateway.conf").write_text("[gateway]\nlisten = 127.0.0.1:0\n")
    command = [program, "--config", tmp_path / "gateway.conf", "--socket", threaded.socket]
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(log.open("w"))
        process = stack.enter_context(subprocess.Popen(command, stderr=file))
        stack.callback(process.terminate)
        found = wait_for(lambda: re.search(r"listening on \S+:(\d+)\n", log.read_text()), "a port")
        connection = http.client.HTTPConnection("127.0.0.1", int(found[1]), timeout=120)
        stack.callback(connection.close)

        def request(method, target, body=None):
            connection.request(method, target, body)
            return connection.getresponse().read()

        yield request


def assert_valid_and_steady(matrix, color, runs=40):
    first = np.array(color())
    rows, columns = matrix.nonzero()
    assert (first[rows] != first[columns])[rows != columns].all()
    for _ in range(runs - 1):
        np.testing.assert_array_equal(color(), first)


def assert_checked_and_threaded(report, daemon, matrix):
    assert report["validate_ms"] > 0
    path = "lattice" if matrix.shape[0] == 40**3 else "direct"
    assert report["paths"] == [path] or daemon.status()["backend"] == "cuda"


def test_python_colors_a_matrix_with_its_diagonal(mc, threaded, matrix):
    with mc.Client(threaded.socket) as client:
        assert_valid_and_steady(matrix, lambda: mc.color(matrix, client=client))
        future = client.submit("color.graph", matrix.indptr, matrix.indices, verbose=True)
        np.testing.assert_array_equal(future.result(), mc.color(matrix, client=client))
        assert_checked_and_threaded(future.info().report, threaded, matrix)


def test_gateway_colors_a_matrix_with_its_diagonal(ask, threaded, matrix):
    body = np.concatenate([matrix.indptr, matrix.indices]).astype("<i4").tobytes()
    target = "/v1/tasks?function=color.graph&param.verbose=yes&wait=60s"
    target += f"&input.offsets=i32:{len(matrix.indptr)}&input.neighbors=i32"
    reports = []

    def color():
        task = json.loads(ask("POST", target, body))
        assert task["status"] == "ok", task
        reports.append(task["report"])
        colors = np.frombuffer(ask("GET", task["url"] + "/outputs/colors"), "<i4")
        ask("DELETE", task["url"])
        return colors

    assert_valid_and_steady(matrix, color)
    assert_checked_and_threaded(reports[-1], threaded, matrix)


@pytest.mark.parametrize("streamed", [False, True], ids=["task", "pipeline"])
def test_python_refuses_a_table_of_taps(mc, client, streamed):
    def respond(taps):
        impulse = np.eye(6, dtype=np.float32)[0]
        if streamed:
            return np.concatenate(
                [*client.pipeline(mc.Step("signal.fir", taps=taps)).stream([impulse])]
            )
        return client.submit("signal.fir", impulse, taps=taps).result()

    taps = np.arange(1.0, 7.0)
    np.testing.assert_array_equal(respond(taps[None, :5]), [*taps[:5], 0])
    np.testing.assert_array_equal(respond(taps[:, None]), taps)
    with pytest.raises(mc.InvalidError, match="table of 2 x 6"):
        respond(SECTIONS)
    np.testing.assert_array_equal(respond(taps[None, :, None]), taps)
    for shape in (2, 6, 1), (1, 2, 1, 6):
        with pytest.raises(mc.InvalidError, match="table of 2 x 6"):
            respond(SECTIONS.reshape(shape))


def test_gateway_refuses_a_table_of_taps(ask):
    step, samples = "function=signal.fir&input.taps=f64:2x6", bytes(4 * 8)
    target = f"/v1/tasks?{step}&input.in=f32&wait=60s"
    assert b"table of 2 x 6" in ask("POST", target, SECTIONS.tobytes() + samples)
    url = json.loads(ask("POST", f"/v1/pipelines?type=f32&{step}", SECTIONS.tobytes()))["url"]
    ask("PUT", url + "/batches/0", samples)
    assert b"table of 2 x 6" in ask("GET", url + "/results/0?wait=60s")
