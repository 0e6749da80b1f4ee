"""Threads, Ctrl-C, fork, exit, a daemon's death, and the examples."""

import concurrent.futures
import json
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest


def test_threads_share_a_client(client):
    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(60):
            data = rng.integers(0, 1000, rng.integers(1, 5000))
            futures = [client.submit("probe.wait", data, ms=rng.choice([0, 0, 3])) for _ in "ab"]
            if rng.random() < 0.5:
                assert not concurrent.futures.wait(futures, timeout=60).not_done
            assert all(np.array_equal(future.result(60), data) for future in futures)

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def test_waiting_threads_hold_neither_the_gil_nor_the_client(mc, daemon, wait_for):
    with concurrent.futures.ThreadPoolExecutor(2) as pool, mc.Client(daemon.socket, depth=2) as own:
        endless = own.submit("probe.spin", ms=10_000)
        waiter = pool.submit(endless.result)
        assert own.submit("probe.copy", [1]).result().tolist() == [1]
        second = own.submit("probe.spin", ms=10_000)
        blocked = pool.submit(lambda: own.submit("probe.copy", [2]).result())
        wait_for(blocked.running, "the submission to start")
        for _ in range(15):
            time.sleep(0.01)  # the blocked thread has the queue again
            assert not second.done()
        second.cancel()
        assert blocked.result(60).tolist() == [2]
        own.close()
        assert waiter.exception(60).name == "cancelled"


@pytest.mark.parametrize(
    "call",
    [
        "client.submit('probe.spin', ms=3e6).result()",
        "[client.submit('probe.spin', ms=3e6) for _ in range(3)]",
        "list(client.pipeline(manycore.Step('probe.sum', ms=3e6)).stream([[1]]))",
    ],
    ids=["result", "full-queue", "pipeline"],
)
def test_ctrl_c_ends_a_wait(client, python_env, wait_for, idle, call):
    script = f"""
import manycore, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
client = manycore.Client(depth=1)
try:
    {call}
except KeyboardInterrupt:
    print("interrupted")
"""
    idle()
    with subprocess.Popen(
        [sys.executable, "-c", script], env=python_env, stdout=subprocess.PIPE
    ) as child:
        try:
            wait_for(lambda: any(t["state"] == "running" for t in client.tasks()["tasks"]), "work")
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == b"interrupted\n"
        finally:
            child.kill()
    idle()


def test_child_of_a_fork_connects_anew_and_disturbs_nothing(python):
    script = """
        import os, sys, manycore
        client = manycore.Client()
        pooled = client.empty(3, "i4")
        pooled[:] = 1, 2, 3
        endless = client.submit("probe.spin", ms=3e6)
        watched = client.submit("probe.spin", ms=3e6)
        watched.add_done_callback(lambda future: None)
        pipeline = client.pipeline("probe.copy")
        if (pid := os.fork()) == 0:
            for use in (endless.result, watched.result, lambda: pipeline.push([1])):
                try:
                    use()
                except manycore.ForkedError:
                    print("refused")
            print(client.submit("probe.wait", pooled, ms=5).result())
            sys.exit()
        print(os.waitpid(pid, 0)[1], endless.done(), watched.done())
        print(client.submit("probe.wait", pooled, ms=5).result())
    """
    out = python("-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(script))
    assert out.splitlines() == [*["refused"] * 3, "[1 2 3]", "0 False False", "[1 2 3]"]


def test_daemons_death_fails_what_is_unfinished_and_its_heir_serves(
    mc, daemon, start_daemon, short_path
):
    doomed = start_daemon(backend="cpu")
    socket = short_path / "socket"
    socket.symlink_to(doomed.socket)
    with mc.Client(socket) as own:
        kept = own.submit("probe.copy", [4]).result()
        futures = [own.submit("probe.spin", ms=3_600_000) for _ in range(3)]
        futures[0].add_done_callback(lambda future: None)
        doomed.process.kill()
        doomed.process.wait()
        assert all(isinstance(future.exception(60), mc.DisconnectedError) for future in futures)
        with pytest.raises(mc.Error, match=re.escape(str(socket))):
            own.submit("probe.empty")
        socket.unlink()
        socket.symlink_to(daemon.socket)
        assert own.submit("probe.copy", kept).result().tolist() == [4]


def test_private_daemon_takes_plugins_and_ends_with_its_client(mc, build, tmp_path):
    with mc.Client(backend="cpu", plugins=tmp_path) as own:
        assert own.is_private
        process = Path("/proc", str(own.status()["pid"]))
        assert own.load_plugin(build / "plugins/probe.so")["name"] == "probe"
        assert own.submit("probe.crash").exception().name == "crashed"
        assert own.submit("probe.copy", [1]).result().tolist() == [1]
        own.unload_plugin("probe")
        with pytest.raises(mc.NotFoundError):
            own.submit("probe.copy", [1])
    assert not process.exists()


def test_private_daemon_fills_neither_its_rings_nor_its_pool_for_a_small_task(mc):
    with mc.Client(backend="cpu") as own:
        assert own.submit("probe.copy", [1]).result().tolist() == [1]
        status = own.status()
        pools = [
            fd.stat().st_blocks * 512
            for fd in Path(f"/proc/{status['pid']}/fd").iterdir()
            if re.search(r"/manycore-\d+-\d+ |:manycore-pool ", str(fd.resolve()))
        ]
        maps = Path(f"/proc/{status['executors'][0]['pid']}/smaps").read_text()
    assert 0 < max(pools) < 16 << 20
    assert int(re.search(r"(?s)memfd:manycore-executor.*?Rss: +(\d+)", maps)[1]) < 8 << 10


def test_first_example_of_the_docs_runs_without_a_daemon(root, python, python_env):
    code = re.search(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)[1]
    alone = {key: value for key, value in python_env.items() if key != "MANYCORE_SOCKET"}
    assert len([line for line in code.splitlines() if line]) == 5
    assert python("-c", code, env=alone).endswith(" colours\n")


def test_only_a_large_graph_waits_for_a_gpu(python, python_env):
    """A daemon that was told to use the CPU gives no cause for doing so."""
    script = """
        import manycore
        from manycore import _client

        print(manycore.color([(0, 1)]).max(), _client._default)
        status = _client._stopgap.status()
        print(status["backend"], repr(status["cpu_cause"]))
        print(manycore.color([(0, 1)], vertices=2_000_000).max(), _client._stopgap)
        status = _client._default.status()
        print(status["backend"] == "cuda" or bool(status["cpu_cause"]))
    """
    alone = {key: value for key, value in python_env.items() if key != "MANYCORE_SOCKET"}
    out = python("-c", textwrap.dedent(script), env=alone)
    assert out.splitlines() == ["1 None", "cpu " + repr(""), "1 None", "True"]


def test_gauss_seidel_example_beats_jacobi(root, python):
    out = python(root / "tools/python/examples/gauss_seidel.py")
    colors, sweeps, jacobi_sweeps = map(int, re.findall(r"\d+", out))
    assert colors <= 5
    assert sweeps < 0.6 * jacobi_sweeps


def test_spectrogram_example_follows_the_tone(root, python):
    lines = python(root / "tools/python/examples/spectrogram.py").splitlines()
    assert len(lines) >= 8
    for line in lines:
        seconds, hertz = map(float, re.findall(r"[\d.]+", line))
        assert hertz == pytest.approx(500 + 500 * seconds, abs=40)


def test_python_rows_run(root, python):
    out = python(root / "tools/bench/python_rows.py", "--smoke", "--backend", "cpu")
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["id"] for row in rows if "over" in row] == [
        "python-roundtrip",
        "python-roundtrip-4k",
    ]
    compared = [row for row in rows if "networkx_ms" in row and "manycore_ms" in row]
    assert len(compared) == 6
