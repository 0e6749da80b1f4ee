"""Gateways for the tests. Every server here is the test's own, on loopback."""

import contextlib
import os
import re
import subprocess

import pytest
from gateways import TENANTS, TLS, TOKENS, Gateway


@pytest.fixture(scope="module")
def program(build, needs):
    needs("REMOTE")
    if not (build / "bin" / "manycore-gateway").exists():
        pytest.skip("the gateway was not built")
    return build / "bin" / "manycore-gateway"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout gateway.key -out gateway.crt"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "bob.token").write_text(TOKENS["bob"] + "\r\n")
    return folder


@pytest.fixture(scope="module")
def serve(program, folder, wait_for, tmp_path_factory):
    @contextlib.contextmanager
    def start(daemon, settings=""):
        (folder / "gateway.conf").write_text(settings)
        log = tmp_path_factory.mktemp("log") / "log"
        command = [program, "--config", folder / "gateway.conf", "--socket", daemon.socket]
        with log.open("w") as file:
            process = subprocess.Popen([*command, "--listen", "127.0.0.1:0"], stderr=file)

        def url():
            assert process.poll() is None, log.read_text()
            return re.search(r"listening on (\S+)\n", log.read_text())

        try:
            yield Gateway(process, wait_for(url, "the gateway")[1], folder)
        finally:
            process.terminate()
            assert process.wait(60) == 0, log.read_text()

    return start


@pytest.fixture(scope="module")
def shared(serve, daemon):
    with serve(daemon, TLS + "max_body = 16M\n" + TENANTS) as started:
        yield started


@pytest.fixture
def gateway(shared, wait_for):
    """With TLS and tenants. A test must leave nothing behind, in it or in the daemon."""
    queues = shared.ask("GET", "/v1/status")["queues"]
    yield shared
    wait_for(lambda: shared.held() == 0, "the quotas to be free")
    wait_for(lambda: shared.ask("GET", "/v1/status")["queues"] <= queues, "the queues to close")
    wait_for(lambda: shared.ask("GET", "/v1/tasks", tenant="root")["total"] == 0, "no tasks")


@pytest.fixture(scope="module")
def quirks_path(build):
    is_async = os.environ.get("MANYCORE_TEST_BACKEND") == "async"
    return build / ("async" if is_async else "") / "tests/executor/quirks.so"


@pytest.fixture(scope="module")
def quirks(quirks_path, manycore):
    manycore("plugin", "load", quirks_path)
    yield
    manycore("plugin", "unload", "quirks")
