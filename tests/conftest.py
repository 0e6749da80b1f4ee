"""Fixtures for the end-to-end tests.

MANYCORE_BUILD names the build folder (build/), MANYCORE_TEST_BACKEND the back end (auto, cuda,
cpu, or async for that of tests/async), and MANYCORE_GRAPHS a folder of public graphs with a
MANIFEST.tsv (tests that need it skip without).
"""

import contextlib
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BACKEND = os.environ.get("MANYCORE_TEST_BACKEND") or "auto"
PATIENCE_S = 120
SANITIZER_REPORT = re.compile(r"runtime error: |(ERROR|WARNING): \w+Sanitizer")


def pytest_collection_modifyitems(items):
    for item in items:
        if "package_path" in item.fixturenames or item.path.parent.name == "package":
            item.add_marker("package")


def poll(probe, what):
    """Call `probe` until it gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return found


class Cli:
    """Runs `manycore`. Without a socket, it names no daemon and finds none of the user's."""

    def __init__(self, prefix, runtime_dir, socket=None):
        self.program = Path(prefix) / "bin" / "manycore"
        self.env = {**os.environ, "XDG_RUNTIME_DIR": str(runtime_dir)}
        self.env.pop("MANYCORE_SOCKET", None)
        if socket:
            self.env["MANYCORE_SOCKET"] = str(socket)

    def __call__(self, *args, status=0, env=None, **options):
        """Run to the end and check the exit status, unless `status` is None.

        `env` adds variables; other options go to subprocess.run. Output is text unless text=False.
        """
        options = {"text": True, "capture_output": True, "timeout": PATIENCE_S, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [self.program, *map(str, args)]
        done = subprocess.run(command, env={**self.env, **(env or {})}, check=False, **options)
        assert not SANITIZER_REPORT.search(str(done.stderr)), done.stderr
        assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
        return done

    def json(self, *args, **options):
        """Run with --json and parse the one object that it prints."""
        return json.loads(self(*args, "--json", **options).stdout)

    def json_lines(self, *args, **options):
        """Run with --json and parse each line."""
        return [json.loads(line) for line in self(*args, "--json", **options).stdout.splitlines()]

    @contextlib.contextmanager
    def start(self, *args, **options):
        """Run in the background, as a subprocess.Popen that is killed if it outlives the block."""
        with subprocess.Popen([self.program, *map(str, args)], env=self.env, **options) as process:
            try:
                yield process
            finally:
                process.kill()


class Daemon:
    """A manycored on a socket of its own. `cli` runs `manycore` against it."""

    def __init__(self, prefix, backend, config=None, plugins=None, env=None):
        # Not under tmp_path: a socket's path holds little more than 100 bytes.
        self._folder = tempfile.TemporaryDirectory(prefix="mc-")
        folder = Path(self._folder.name)
        self.socket = folder / "socket"
        self.cli = Cli(prefix, folder, self.socket)
        self._log = folder / "log"
        if backend == "async":
            prefix, backend = Path(prefix) / "async", "cpu"
        command = [Path(prefix) / "bin" / "manycored", "--socket", self.socket]
        command += ["--backend", backend]
        if isinstance(config, str):
            (folder / "manycored.conf").write_text(config)
            config = folder / "manycored.conf"
        if config:
            command += ["--config", config]
        if plugins:
            command += ["--plugins", plugins]
        self._command, self._env = command, {**os.environ, **(env or {})}
        self._launch()

    def _launch(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env
            )

    def restart(self):
        """Start it again on the same socket, after the test has ended it."""
        self.process.wait(PATIENCE_S)
        self._launch()
        self.wait_until_ready()

    def log(self):
        return self._log.read_text(errors="replace")

    def status(self):
        return self.cli.json("status")

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, f"manycored ended:\n{self.log()}"
            done = self.cli("status", "--json", status=None)
            return done.returncode == 0 and json.loads(done.stdout)["state"] == "ready"

        poll(ready, "manycored")

    def stop(self):
        """End it as an operator would; it must go cleanly, unless the test has ended it already."""
        was_running = self.process.poll() is None
        try:
            self.process.terminate()
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
            log = self.log()
            self._folder.cleanup()
        assert not SANITIZER_REPORT.search(log), log
        assert not was_running or self.process.returncode == 0, log


@contextlib.contextmanager
def running_daemon(*args, **options):
    started = Daemon(*args, **options)
    try:
        started.wait_until_ready()
        yield started
    finally:
        started.stop()


@pytest.fixture(scope="session")
def root():
    """The source tree."""
    return ROOT


@pytest.fixture(scope="session")
def build():
    """The build folder."""
    folder = Path(os.environ.get("MANYCORE_BUILD", ROOT / "build")).resolve()
    assert (folder / "bin").is_dir(), (
        f"no build in {folder}; run tools/test.sh or set MANYCORE_BUILD"
    )
    return folder


@pytest.fixture(scope="session")
def backend():
    """For --backend: cpu, cuda or auto. A daemon's status says what it got."""
    return "cpu" if BACKEND == "async" else BACKEND


@pytest.fixture(scope="session")
def needs(build):
    """needs("TOP") skips the test if the build has MANYCORE_TOP switched off."""
    cache = build / "CMakeCache.txt"
    text = cache.read_text() if cache.exists() else ""

    def check(*options):
        for option in options:
            if re.search(rf"(?m)^MANYCORE_{option}:BOOL=(OFF|FALSE|0|)$", text):
                pytest.skip(f"the build has MANYCORE_{option} off")

    return check


@pytest.fixture(scope="session")
def graphs(needs):
    needs("GZIP", "BZIP2", "XZ", "ZSTD")
    if not os.environ.get("MANYCORE_GRAPHS"):
        pytest.skip("MANYCORE_GRAPHS is not set")
    return Path(os.environ["MANYCORE_GRAPHS"]).resolve()


@pytest.fixture(scope="session")
def wait_for():
    """wait_for(probe, what) calls `probe` until it gives something true, and returns that."""
    return poll


@pytest.fixture(scope="session")
def daemon(build):
    """The daemon that tests share. Leave it as you found it."""
    with running_daemon(build, BACKEND) as shared:
        yield shared
        assert shared.process.poll() is None, f"the shared daemon ended:\n{shared.log()}"


@pytest.fixture
def start_daemon(build, backend):
    """Starts further daemons for one test. `config` is a Path, or the text of a settings file."""
    installed_backend = backend
    with contextlib.ExitStack() as stack:

        def start(config=None, plugins=None, backend=None, prefix=build, env=None):
            backend = backend or (BACKEND if prefix == build else installed_backend)
            return stack.enter_context(running_daemon(prefix, backend, config, plugins, env))

        yield start


@pytest.fixture(scope="module")
def start_module_daemon(build):
    """start_module_daemon(config) starts a daemon that the tests of one file share."""
    with contextlib.ExitStack() as stack:
        yield lambda config, plugins=None: stack.enter_context(
            running_daemon(build, BACKEND, config, plugins)
        )


@pytest.fixture(scope="session")
def manycore(daemon):
    """Runs `manycore` against the shared daemon: manycore("status"), manycore.json("status")."""
    return daemon.cli


@pytest.fixture(scope="session")
def manycore_alone(build, tmp_path_factory):
    """Runs `manycore` with no daemon."""
    return Cli(build, tmp_path_factory.mktemp("runtime"))


@pytest.fixture(scope="session")
def tool():
    """tool("cmake", ...) runs a program and gives its output. Where it is missing, tests skip."""

    def run(program, *args, **options):
        if not shutil.which(program):
            pytest.skip(f"there is no {program}")
        command = [program, *map(str, args)]
        options = {"stdin": subprocess.DEVNULL, "timeout": 5 * PATIENCE_S, **options}
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
        return done.stdout

    return run


@pytest.fixture(scope="session")
def install(build, tool):
    """install(prefix) installs the build there."""
    if not (build / "cmake_install.cmake").exists():
        pytest.skip("the build folder holds only programs, and cannot be installed")
    return lambda prefix: tool("cmake", "--install", build, "--prefix", prefix)


@pytest.fixture(scope="session")
def package_path(build):
    """The folders to import the package from: none if MANYCORE_TEST_INSTALLED is set."""
    if os.environ.get("MANYCORE_TEST_INSTALLED"):
        return []
    native = build / "python" / "manycore" / "_native.abi3.so"
    if not native.exists():
        pytest.skip("the build has no Python package")
    code = native.read_bytes()
    if b"__tsan_init" in code or (b"__asan_init" in code and "LD_PRELOAD" not in os.environ):
        pytest.skip("the package needs its sanitizer preloaded, as tools/test.sh does it")
    return [str(build / "python")]


@pytest.fixture(scope="session")
def mc(package_path):
    sys.path[:0] = package_path
    return importlib.import_module("manycore")


@pytest.fixture
def short_path():
    """Like tmp_path, for sockets."""
    with tempfile.TemporaryDirectory(prefix="mc-") as folder:
        yield Path(folder)
