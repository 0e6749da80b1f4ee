"""manycored as a service manager meets it. The tests play systemd's part, on the CPU back end."""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess

import pytest

PATIENCE_S = 120
EMPTY = "[task]\nfunction = probe.empty\n"


class Manager:
    """The far end of NOTIFY_SOCKET."""

    def __init__(self, listener):
        self.listener = listener
        self.env = {"NOTIFY_SOCKET": listener.getsockname()}

    def hears(self, line):
        while line not in self.listener.recv(4096).decode().splitlines():
            pass

    def backlog(self):
        lines = []
        self.listener.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                lines += self.listener.recv(4096).decode().splitlines()
        self.listener.settimeout(PATIENCE_S)
        return lines


@pytest.fixture
def manager(short_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(short_path / "notify"))
        listener.settimeout(PATIENCE_S)
        yield Manager(listener)


@pytest.fixture
def launch(build, manager):
    """Starts manycored without waiting for it. `listener` becomes an activated socket."""
    with contextlib.ExitStack() as stack:

        def start(*args, listener=None):
            command = [build / "bin" / "manycored", "--backend", "cpu", *args]
            if listener:
                script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
                command = ["sh", "-c", script, "sh", *command]
            process = subprocess.Popen(
                command,
                stdin=listener or subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={**os.environ, **manager.env},
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def task(tmp_path):
    def write(text=EMPTY):
        (path := tmp_path / f"{abs(hash(text))}.conf").write_text(text)
        return path

    return write


def is_gone(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_ready_means_that_tasks_run(launch, manager, manycore_alone, short_path):
    path = short_path / "socket"
    daemon = launch("--socket", path, "--device", "0")
    manager.hears("READY=1")
    assert manycore_alone.json("status", "--socket", path)["state"] == "ready"
    daemon.terminate()
    manager.hears("STOPPING=1")
    assert daemon.wait(PATIENCE_S) == 0
    assert not path.exists()


def test_an_activated_socket_serves_a_client_that_came_first(
    launch, manycore_alone, short_path, task
):
    path = short_path / "0.sock"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(path))
        listener.listen()
        for _ in range(2):
            with manycore_alone.start("submit", task(), "--socket", path) as client:
                assert select.select([listener], [], [], PATIENCE_S)[0]
                daemon = launch(listener=listener)
                assert client.wait(PATIENCE_S) == 0
            daemon.terminate()
            assert daemon.wait(PATIENCE_S) == 0
            assert path.is_socket(), "the socket is the manager's, and serves the next start"


def test_the_watchdog_is_fed_only_while_an_executor_works(start_daemon, manager, wait_for):
    env = {**manager.env, "WATCHDOG_USEC": "1000000"}
    daemon = start_daemon("[faults]\nhang_timeout = never\n", backend="cpu", env=env)
    for _ in range(3):
        manager.hears("WATCHDOG=1")
    (live,) = [each["pid"] for each in daemon.status()["executors"] if each["state"] == "live"]

    def starved():
        manager.backlog()
        return not select.select([manager.listener], [], [], 1)[0]

    os.kill(live, signal.SIGSTOP)
    try:
        wait_for(starved, "the watchdog to go unfed")
    finally:
        os.kill(live, signal.SIGCONT)
    manager.hears("WATCHDOG=1")


def test_reload_takes_good_settings_and_survives_bad_ones(
    start_daemon, manager, task, wait_for, tmp_path
):
    (settings := tmp_path / "manycored.conf").write_text("[users]\nmax_priority = normal\n")
    daemon = start_daemon(settings, backend="cpu", env=manager.env)
    high = task(EMPTY + "priority = high\n")
    assert "priority" in daemon.cli("submit", high, status=1).stderr

    def reload(text):
        settings.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        manager.hears("RELOADING=1")
        manager.hears("READY=1")

    reload("[users]\nmax_priority = high\n")
    daemon.cli("submit", high)
    reload("[users]\nmax_priority = low\nmax_slots = none\n")
    wait_for(lambda: "manycored.conf:3: max_slots = none" in daemon.log(), "the complaint")
    daemon.cli("submit", high)


def test_reload_reads_the_plugin_folder_again(start_daemon, build, wait_for, tmp_path):
    shutil.copy(build / "plugins" / "probe.so", tmp_path)
    daemon = start_daemon(plugins=tmp_path, backend="cpu")
    daemon.cli("plugin", "load", build / "tests" / "frozen.so")
    shutil.copy(build / "plugins" / "signal.so", tmp_path)
    daemon.process.send_signal(signal.SIGHUP)

    def names():
        return {plugin["name"] for plugin in daemon.cli.json("plugin", "list")["plugins"]}

    wait_for(lambda: names() == {"probe", "signal"}, "the folder's plugins, and only those")


@pytest.mark.parametrize(
    ("stop_timeout", "ms", "ending"), [("never", 500, "ok"), ("100ms", 60000, "shutdown")]
)
def test_a_graceful_stop_ends_every_task(start_daemon, task, wait_for, stop_timeout, ms, ending):
    daemon = start_daemon(f"[daemon]\nstop_timeout = {stop_timeout}\n", backend="cpu")
    text = "[task]\nfunction = probe.spin\nmode = single\ncount = 300\n[params]\nstoppable = no\n"
    with daemon.cli.start(
        "submit", task(text), f"--set=params.ms={ms}", "--json", stdout=subprocess.PIPE
    ) as client:
        wait_for(lambda: daemon.status()["tasks"]["submitted"] == 300, "the tasks")
        executors = daemon.status()["executors"]
        running = wait_for(lambda: daemon.status()["slots"][0].get("task"), "one to start")
        daemon.process.terminate()
        endings = {line["id"]: line["status"] for line in map(json.loads, client.stdout)}
    assert len(endings) == 300
    assert (endings[running], endings[max(endings)]) == (ending, "shutdown")
    assert daemon.process.wait(PATIENCE_S) == 0
    assert all(is_gone(executor["pid"]) for executor in executors)


def test_a_second_daemon_leaves_the_first_alone(daemon, launch, task):
    second = launch("--socket", daemon.socket)
    assert second.wait(PATIENCE_S) == 1
    assert "already" in second.stderr.read()
    daemon.cli("submit", task())


def test_a_killed_daemon_leaves_nothing_in_the_next_ones_way(
    start_daemon, launch, manager, task, wait_for
):
    first = start_daemon(backend="cpu")
    executors = first.status()["executors"]
    first.process.kill()
    first.process.wait()
    wait_for(lambda: all(is_gone(each["pid"]) for each in executors), "its executors to end")
    assert first.socket.is_socket()
    assert "no daemon listens" in first.cli("status", status=1).stderr
    launch("--socket", first.socket)
    manager.hears("READY=1")
    first.cli("submit", task())


def test_a_daemon_whose_file_was_replaced_still_starts_executors(
    build, start_daemon, task, tmp_path
):
    (programs := tmp_path / "bin").mkdir()
    for name in ("manycore", "manycore-executor"):
        (programs / name).symlink_to(build / "bin" / name)
    shutil.copy(build / "bin" / "manycored", programs)
    daemon = start_daemon(backend="cpu", prefix=tmp_path, plugins=build / "plugins")
    (programs / "manycored").unlink()
    shutil.copy(build / "bin" / "manycored", programs)
    daemon.cli("plugin", "load", build / "plugins" / "probe.so")
    daemon.cli("submit", task())


def test_a_file_in_the_sockets_place_is_kept(launch, short_path):
    (path := short_path / "socket").write_text("precious")
    daemon = launch("--socket", path)
    assert daemon.wait(PATIENCE_S) == 1
    assert str(path) in daemon.stderr.read()
    assert path.read_text() == "precious"


@pytest.mark.parametrize("winner", ["flag", "setting", "variable", "empty", "another's"])
def test_it_listens_where_its_clients_look(launch, manager, short_path, winner):
    (folder := short_path / "chosen").mkdir()
    variable = "" if winner == "empty" else str(folder / "variable")
    manager.env |= {"XDG_RUNTIME_DIR": str(short_path), "MANYCORE_SOCKET": variable}
    (config := short_path / "conf").write_text("[daemon]\nsocket = chosen/setting\n")
    arguments = ["--config", config] if winner in ("flag", "setting") else []
    arguments += ["--socket", folder / "flag"] if winner == "flag" else []
    if winner == "another's" and os.geteuid() == 0:
        (folder / "variable").touch()
        os.chown(variable, 1, 1)
    elif winner == "another's":
        folder.chmod(0o555)
    process = launch(*arguments)
    manager.hears("READY=1")
    sockets = {path for path in short_path.rglob("*") if path.is_socket() and path.name != "notify"}
    is_default = winner in ("empty", "another's")
    assert sockets == {short_path / "manycore.sock" if is_default else folder / winner}
    process.terminate()
    assert ("not this user's" in process.communicate()[1]) == (winner == "another's")
