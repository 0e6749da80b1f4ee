"""manycore drain, the package's use of it, and a library and a daemon that do not match."""

import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def spins(tmp_path):
    def write(count, ms):
        keys = f"mode = single\nfunction = probe.spin\ncount = {count}\n[params]\nms = {ms}\n"
        (path := tmp_path / f"{count}-{ms}.conf").write_text(f"[task]\n{keys}")
        return path

    return write


def statuses(process):
    return [json.loads(line)["status"] for line in process.communicate()[0].splitlines()]


def test_drain_finishes_waiting_tasks_and_refuses_new_ones(start_daemon, spins, wait_for):
    daemon = start_daemon(backend="cpu")
    cli = daemon.cli
    with cli.start("submit", spins(1, 60000), **PIPES) as blocker:
        wait_for(lambda: cli.json("tasks")["total"] == 1, "the first task")
        with cli.start("submit", spins(5, 1), "--json", **PIPES) as waiting:
            wait_for(lambda: cli.json("tasks")["total"] == 6, "the tasks")
            with cli.start("drain", "--json", **PIPES) as drain:
                wait_for(lambda: daemon.status()["state"] == "draining", "the drain")
                assert cli.json("submit", spins(1, 1), status=1)["status"] == "shutdown"
                assert drain.poll() is None
                blocker.terminate()
                assert (statuses(drain), statuses(waiting)) == (["ok"], ["ok"] * 5)
    assert daemon.process.wait() == 0


def test_drain_ends_what_outlasts_its_timeout(start_daemon, spins, wait_for):
    daemon = start_daemon(backend="cpu")
    with daemon.cli.start("submit", spins(2, 60000), "--json", **PIPES) as endless:
        wait_for(lambda: daemon.cli.json("tasks")["total"] == 2, "the tasks")
        daemon.cli("drain", "--timeout", "10ms")
        assert statuses(endless) == ["shutdown"] * 2
    assert daemon.process.wait() == 0


def test_an_endless_pipeline_holds_up_no_drain(start_daemon, tmp_path, wait_for):
    daemon = start_daemon(backend="cpu")
    keys = "mode = stream\nfunction = probe.sum\nformat = u32\ncount = 1000000000\n"
    (tmp_path / "t").write_text(f"[task]\n{keys}")
    with daemon.cli.start("submit", tmp_path / "t", "--json", **PIPES) as stream:
        wait_for(lambda: daemon.status()["tasks"]["batches"], "a batch")
        daemon.cli("drain")
        assert statuses(stream)[0] in ("shutdown", "disconnected")


def test_the_package_drains_each_daemon_before_it_restarts_the_gateway(
    start_daemon, spins, build, root, tmp_path, short_path, wait_for, tool
):
    daemon = start_daemon(backend="cpu")
    (short_path / "0.sock").symlink_to(daemon.socket)
    script = (root / "config/debian/postinst").read_text()
    for folder in "/run/manycore", "/run/systemd/system":
        script = script.replace(folder, str(short_path))
    for name in "systemctl", "systemd-sysusers":
        (tmp_path / name).write_text(f'#!/bin/sh\necho "{name} $*"\n')
        (tmp_path / name).chmod(0o755)
    env = {**os.environ, "PATH": f"{tmp_path}:{build}/bin:{os.environ['PATH']}"}
    with daemon.cli.start("submit", spins(3, 150), "--json", **PIPES) as tasks:
        wait_for(lambda: daemon.status()["tasks"]["submitted"] == 3, "the tasks")
        said = tool("sh", "-c", script, "postinst", "configure", env=env).splitlines()
        assert statuses(tasks) == ["ok"] * 3
    assert said[-2:] == [
        "drained; the daemon has exited",
        "systemctl try-restart manycore-gateway.service",
    ]


@pytest.mark.parametrize(("protocol", "cure"), [(1, "program"), (999, "daemon")])
def test_a_daemon_tells_a_library_of_another_release_what_to_upgrade(daemon, protocol, cure):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect(str(daemon.socket))
        client.send(json.dumps({"op": "hello", "protocol": protocol, "version": "7.7"}).encode())
        message = json.loads(client.recv(4096))["message"]
    assert f"libmanycore 7.7 speaks protocol {protocol}" in message
    assert f"manycored {daemon.status()['version']}" in message
    assert f"; upgrade the {cure}" in message


def test_a_library_adds_its_version_and_the_cure_to_an_older_refusal(manycore_alone, short_path):
    def refuse():
        with listener.accept()[0] as peer:
            peer.recv(4096)
            peer.send(b'{"error": "unsupported", "message": "this daemon (0.0.9) speaks 1"}')

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(short_path / "s"))
        listener.listen()
        with ThreadPoolExecutor() as pool:
            pool.submit(refuse)
            said = manycore_alone("status", "--socket", short_path / "s", status=1).stderr
    assert f"libmanycore {manycore_alone.json('--version')['version']}" in said
    assert "(0.0.9)" in said
    assert "upgrade the daemon" in said
