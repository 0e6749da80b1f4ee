"""`manycore run`: a program takes its turns, and is never left paused."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# It prints its own id and its child's, and each line that it reads.
GUEST = """
import os, signal, subprocess, sys
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"usr1\\n"))
signal.signal(signal.SIGTERM, lambda *_: os._exit(7))
child = subprocess.Popen(["sleep", "100"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
print(os.getpid(), child.pid, flush=True)
for line in sys.stdin:
    print("got", line.strip(), flush=True)
"""


def fields(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def state(pid):
    return fields(pid)[0]


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(config="[switching]\nlinger = 50ms\n", backend="cpu")


@pytest.fixture
def guest(daemon):
    with contextlib.ExitStack() as stack:

        def start(*options):
            command = ("run", *options, "--", sys.executable, "-c", GUEST)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            run = stack.enter_context(daemon.cli.start(*command, **pipes))
            run.pids = [int(word) for word in run.stdout.readline().split()]
            stack.callback(end_group, run.pids[0])
            return run

        yield start


def end_group(group):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


@pytest.fixture
def important(daemon, tmp_path):
    path = tmp_path / "spin.conf"
    path.write_text("[task]\nfunction = probe.spin\npriority = high\n[params]\nms = 60000\n")
    return lambda: daemon.cli.start("submit", path, stdout=subprocess.DEVNULL)


def paused(run):
    return all(state(pid) == "T" for pid in run.pids)


def runs(run):
    return all(state(pid) in "RSD" for pid in run.pids)


def test_it_exits_as_its_command_does(daemon):
    done = daemon.cli(
        "run", "--", "sh", "-c", 'cat; echo "$1" >&2; exit 3', "sh", "--help", input="in", status=3
    )
    assert (done.stdout, done.stderr) == ("in", "--help\n")
    daemon.cli("run", "sh", "-c", "kill -KILL $$", status=-signal.SIGKILL)
    daemon.cli("run", "sh", "-c", "kill -INT $$", status=-signal.SIGINT)
    assert "cannot run no-such" in daemon.cli("run", "no-such", status=127).stderr
    assert "needs -- COMMAND" in daemon.cli("run", "--mode", "single", status=2).stderr
    assert "run [OPTION]... -- COMMAND" in daemon.cli("run", "--help").stdout
    assert "single or multi" in daemon.cli("run", "--mode", "stream", "--", "true", status=1).stderr


def test_its_group_is_paused_while_more_important_work_is_there(daemon, guest, important, wait_for):
    run = guest("--priority", "low")
    with important():
        wait_for(lambda: paused(run), "the pause")
        (listed,) = [t for t in daemon.cli.json("tasks")["tasks"] if t["priority"] == "low"]
        assert listed["function"].startswith("guest:python")
        assert listed["waits_for"] == "more important work to end"
    wait_for(lambda: runs(run), "its turn")
    run.send_signal(signal.SIGUSR1)
    assert run.stdout.readline() == "usr1\n"
    run.stdin.close()
    assert run.wait() == 0
    (line,) = daemon.cli.json_lines("usage")
    assert (line["tasks"], line["failed"]) == (2, 1)


def test_it_starts_only_at_its_turn(daemon, important, wait_for, tmp_path):
    with contextlib.ExitStack() as stack:
        with important():
            wait_for(lambda: daemon.cli.json("tasks")["total"], "the task")
            run = stack.enter_context(daemon.cli.start("run", "touch", tmp_path / "began"))
            wait_for(lambda: daemon.status()["waiting"]["normal"], "the guest")
            assert not (tmp_path / "began").exists()
        assert run.wait() == 0
    assert (tmp_path / "began").exists()


def test_two_in_single_take_turns(guest, wait_for):
    first, second = guest("--mode", "single"), guest("--mode", "single")
    for one, other in ((first, second), (second, first), (first, second)):
        wait_for(lambda one=one, other=other: runs(one) and paused(other), "a turn")


def test_it_goes_on_while_the_daemon_is_stopped(daemon, guest, important, wait_for):
    run = guest()
    with important():
        wait_for(lambda: paused(run), "the pause")
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            wait_for(lambda: runs(run), "it to go on")
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        wait_for(lambda: paused(run), "the pause again")


@pytest.mark.parametrize("victim", ["run", "keeper", "daemon"])
def test_it_goes_on_whoever_dies(daemon, guest, important, wait_for, victim):
    run = guest()
    with important():
        wait_for(lambda: paused(run), "the pause")
        pids = {"run": run.pid, "keeper": int(fields(run.pids[0])[1]), "daemon": daemon.process.pid}
        os.kill(pids[victim], signal.SIGKILL)
        if victim != "keeper":
            wait_for(lambda: runs(run), "it to go on")
    print("hello", file=run.stdin, flush=True)
    assert run.stdout.readline() == "got hello\n"
    if victim == "daemon":
        daemon.restart()
        with important():
            wait_for(lambda: paused(run), "the pause under the next daemon")
    run.stdin.close()
    assert run.wait() == (-signal.SIGKILL if victim == "run" else 0)


def test_a_paused_guest_hears_sigterm_and_a_cancel(daemon, guest, important, wait_for):
    first, second = guest(), guest()
    with important():
        wait_for(lambda: paused(first) and paused(second), "the pause")
        first.terminate()
        assert first.wait() == 7
        (listed,) = [t for t in daemon.cli.json("tasks")["tasks"] if t["pid"] == second.pid]
        daemon.cli("cancel", listed["id"])
        assert second.wait() == 7


@pytest.fixture
def shell(daemon):
    """An interactive bash on a terminal: type into it, and wait for words to appear."""
    env = {
        **daemon.cli.env,
        "PS1": "",
        "M": str(daemon.cli.program),
        "P": sys.executable,
        "G": GUEST,
    }
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], env)

    def converse(keys, words):
        os.write(terminal, keys.encode())
        seen = b""
        while words.encode() not in seen:
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)

    yield converse
    os.close(terminal)
    os.waitpid(pid, 0)


@pytest.mark.parametrize("redirect", ["", "| cat"])
def test_the_terminal_passes_through(daemon, shell, wait_for, redirect):
    shell(f'"$M" run -- "$P" -c "print(6 * 7); $G" {redirect}\n', "42")
    shell("one\n", "got one")
    shell("\x1a", "Stopped")
    wait_for(lambda: not daemon.cli.json("tasks")["total"], "the suspended guest to leave")
    shell("fg\n", "run --")
    shell("two\n", "got two")
    shell("\x03", "KeyboardInterrupt")
    wait_for(lambda: not daemon.cli.json("tasks")["total"], "its end")


@pytest.mark.parametrize(
    "body",
    ["print(6 * 7); signal.pause()", "input(); print(6 * 7); signal.pause()"],
    ids=["plain", "reads the terminal"],
)
def test_ctrl_c_ends_the_script_around_it(daemon, shell, tmp_path, body):
    script = tmp_path / "sweep.sh"
    script.write_text(f'"$M" run -- "$P" -c "import signal; {body}"\nexit 5\n')
    shell(f"bash {script}\n\n", "42")
    shell("\x03", "KeyboardInterrupt")
    shell("echo status $?\n", "status 130")


def test_ctrl_c_reaches_a_paused_guest(daemon, shell, important, wait_for):
    shell('"$M" run -- "$P" -c "print(6 * 7); $G"\n', "42")
    shell("one\n", "got one")
    (listed,) = daemon.cli.json("tasks")["tasks"]
    with important():
        wait_for(lambda: int(fields(listed["pid"])[5]) == listed["pid"], "the terminal to go back")
        shell("\x03", "KeyboardInterrupt")
        wait_for(lambda: not Path(f"/proc/{listed['pid']}").exists(), "its end")
        shell("echo status $?\n", "status 130")
