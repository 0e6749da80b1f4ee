"""Gateways for the tests. Every server here is the test's own, on loopback."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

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
    command += (
        " -addext subjectAltName=IP:127.0.0.1,IP:10.77.0.1 -keyout gateway.key -out gateway.crt"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "bob.token").write_text(TOKENS["bob"] + "\r\n")
    return folder


@pytest.fixture(scope="module")
def serve(program, folder, wait_for, tmp_path_factory):
    @contextlib.contextmanager
    def start(daemon, settings="", port=0):
        (folder / "gateway.conf").write_text(settings)
        log = tmp_path_factory.mktemp("log") / "log"
        command = [program, "--config", folder / "gateway.conf", "--socket", daemon.socket]
        with log.open("w") as file:
            process = subprocess.Popen([*command, "--listen", f"127.0.0.1:{port}"], stderr=file)

        def url():
            assert process.poll() is None, log.read_text()
            return re.search(r"listening on (\S+)\n", log.read_text())

        started = None
        try:
            yield (started := Gateway(process, wait_for(url, "the gateway")[1], folder))
        finally:
            process.terminate()
            assert process.wait(60) == (started.ending if started else 0), log.read_text()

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


@pytest.fixture(scope="module")
def hosting(build, tool):
    """What a daemon that is to run Python needs in its environment."""
    executor = build / "libexec/manycore/executor.so"
    if not executor.exists():
        pytest.skip("the build has no Python package")
    if b"__asan_init" not in executor.read_bytes():
        return {}
    # Python takes a sanitized module only with the runtime preloaded, and frees little at exit.
    runtime = tool("gcc", "-print-file-name=libasan.so").strip()
    options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    return {"LD_PRELOAD": f"{runtime} libstdc++.so.6", "ASAN_OPTIONS": options}


@pytest.fixture(scope="module")
def zoo_daemon(hosting, start_module_daemon):
    """With the Python functions of zoo.py."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in hosting.items():
            patch.setenv(*variable)
        daemon = start_module_daemon(f"[daemon]\npython = {sys.executable}\n")
    daemon.cli("plugin", "load", Path(__file__).with_name("zoo.py"))
    return daemon


@pytest.fixture(scope="module")
def zoo_gateway(serve, zoo_daemon):
    with serve(zoo_daemon, "[gateway]\nmax_body = 16M\n" + TENANTS) as started:
        yield started


@pytest.fixture
def zoo(zoo_gateway, wait_for):
    """With tenants. A call must leave nothing behind."""
    yield zoo_gateway
    wait_for(lambda: zoo_gateway.held() == 0, "the quotas to be free")
    wait_for(lambda: zoo_gateway.ask("GET", "/v1/tasks", tenant="root")["total"] == 0, "no tasks")
