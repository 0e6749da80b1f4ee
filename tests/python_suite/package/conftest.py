"""Fixtures for the tests of the Python package."""

import os
import shutil
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def client(mc, daemon):
    with mc.Client(daemon.socket) as shared:
        yield shared


@pytest.fixture(scope="session")
def python_env(package_path, daemon):
    """For another Python that imports the package and finds the shared daemon."""
    folders = package_path + os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return {**daemon.cli.env, "PYTHONPATH": os.pathsep.join(filter(None, folders))}


@pytest.fixture(scope="session")
def python(python_env):
    """python(ARGUMENT...) runs one to its end, and gives its output. It must say nothing else."""

    def run(*args, env=python_env):
        command = [sys.executable, *map(str, args)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture(scope="module")
def serve_folder(mc, build, start_module_daemon):
    """serve_folder(FOLDER) gives a client of a daemon that starts with those plugins, and `probe`.
    Loading each later would start two more executors, which take seconds on a GPU."""
    is_async = os.environ.get("MANYCORE_TEST_BACKEND") == "async"

    def serve(folder):
        shutil.copy((build / "async" if is_async else build) / "plugins/probe.so", folder)
        daemon = start_module_daemon(f"[daemon]\npython = {sys.executable}\n", folder)
        return mc.Client(daemon.socket)

    return serve


@pytest.fixture
def idle(client, wait_for):
    """idle() waits until the shared daemon has nothing left to do."""
    return lambda: wait_for(lambda: client.tasks()["total"] == 0, "the tasks to end")


@pytest.fixture
def quirky(mc, build, start_daemon):
    """A client of a daemon of its own, with the plugin of tests/executor/quirks.c."""
    is_async = os.environ.get("MANYCORE_TEST_BACKEND") == "async"
    with mc.Client(start_daemon().socket) as own:
        own.load_plugin((build / "async" if is_async else build) / "tests/executor/quirks.so")
        yield own


@pytest.fixture
def awkward(mc, build, start_daemon):
    """The same on the CPU, with that of awkward.c."""
    with mc.Client(start_daemon(backend="cpu").socket) as own:
        own.load_plugin(build / "tests/executor/awkward.so")
        yield own
