"""`manycore top` in a real terminal, `manycore trace`, and what users' names can do to them."""

import contextlib
import json
import os
import pwd
import re
import shlex
import signal
import subprocess
from itertools import pairwise

import numpy as np
import pytest

HOSTILE = 'a\x1b]0;owned\x07\x1b[2J"\\\nforged\x9b\u202e'
COLORS = re.compile(r"\x1b\[(\d+;)*3[0-8]")


class Terminal:
    """A tmux server of its own, with one window."""

    def __init__(self, tool, wait_for, socket):
        self.tmux = lambda *args, **options: tool("tmux", "-u", "-S", socket, *args, **options)
        self._wait_for = wait_for

    def run(self, cli, *args, **variables):
        command = shlex.join(["env", *map("=".join, variables.items()), str(cli.program), *args])
        script = f"echo before; {command}; echo exit $?; stty -a; read line"
        env = {**cli.env, "LC_ALL": "C.UTF-8", "NO_COLOR": "", "SHELL": "/bin/sh"}
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 80, "-y", 24, script, env=env)

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def shows(self, pattern):
        """The screen, once it matches."""
        try:
            return self._wait_for(lambda: re.search(pattern, self.text()), pattern).string
        except AssertionError:
            print(self.text())
            raise


@pytest.fixture
def terminal(needs, tool, wait_for, short_path):
    needs("TOP")
    tool("tmux", "-V")
    yield (opened := Terminal(tool, wait_for, short_path / "tmux"))
    opened.tmux("kill-server")


@pytest.fixture
def spin(tmp_path, wait_for):
    """Keeps a daemon's slots busy for as long as a block lasts."""

    @contextlib.contextmanager
    def running(daemon, **keys):
        path = tmp_path / "spin.conf"
        path.write_text("[task]\nfunction = probe.spin\ncount = 500\n[params]\nms = 1000\n")
        options = [f"--set=task.{key}={value}" for key, value in keys.items()]
        with daemon.cli.start("submit", path, *options, stdout=subprocess.DEVNULL):
            yield
        wait_for(lambda: daemon.cli.json("tasks")["total"] == 0, "the tasks to end")

    return running


def slots_on(screen):
    """Each slot's valid bit and occupancy."""
    cells = re.findall(r"(?:^| )(\d+)  ([01]) .*? (\d+)%", screen, re.M)
    return {int(slot): (int(valid), int(percent)) for slot, valid, percent in cells}


def test_top_shows_the_daemon_at_work(daemon, terminal, spin, tmp_path):
    (tmp_path / "single.conf").write_text("[task]\nfunction = probe.empty\nmode = single\n")
    daemon.cli("submit", tmp_path / "single.conf", "--set=task.mode=multi")
    daemon.cli("submit", tmp_path / "single.conf")
    terminal.run(daemon.cli, "top", "--interval", "50ms")
    assert sorted(slots_on(terminal.shows(r"mode single(.|\n)*switch +.*single"))) == [*range(32)]

    with spin(daemon, mode="multi", slots=3, priority="high"):
        screen = terminal.shows(r"mode multi(.|\n)* [1-9]\d+ high(.|\n)* 2  1 probe.spin .*█")
        assert f"probe.spin    {pwd.getpwuid(os.geteuid()).pw_name[:6]}" in screen
        assert [valid for valid, _ in map(slots_on(screen).get, range(32))] == [1] * 3 + [0] * 29
        assert slots_on(screen)[2][1] > 0
        terminal.shows(r"pool \S+ +\[[a-z.]{20}\](.|\n)*ago switch +.*multi")
        terminal.shows(r"(?m)^user \S+ +█.* \d+%, \d+ unfinished")
        assert COLORS.search(terminal.text("-e"))

        terminal.tmux("resize-window", "-x", 120, "-y", 50)
        terminal.shows(r"(?m)^ 0  1 \d+ +probe.spin +\S+ +high (.|\n)*^31  0 (.|\n)*quota")
        terminal.tmux("resize-window", "-x", 9, "-y", 2)
        terminal.shows(r"\A mode mul\n.*\n\Z")
        terminal.tmux("resize-window", "-x", 80, "-y", 24)
        terminal.shows(r"(?m)^15  0 .* 31  0 ")

    terminal.tmux("send-keys", "q")
    assert re.search(r"before\nexit 0\n(.|\n)* echo ", terminal.shows("echoe"))


def test_device_arrays_show_by_user(start_daemon, terminal, mc):
    daemon, me = start_daemon(backend="cpu"), re.escape(pwd.getpwuid(os.geteuid()).pw_name)
    with mc.Client(daemon.socket) as client:
        kept = client.submit("probe.copy", np.zeros(3 << 20, "u1"), keep="device").result()
        (user,) = daemon.cli.json_lines("usage")
        assert user["array_bytes"] == user["device_bytes"] >= kept.nbytes
        size = f"{user['array_bytes'] >> 20} MiB"
        status = daemon.cli("status").stdout
        assert re.search(rf"device: .*, {size} in arrays", status)
        assert re.search(rf"{me}: .* {size} on the device \({size} in arrays\)", status)
        assert re.search(rf"IN ARRAYS\n{me} +\d+ MiB +{size} +{size}\n", daemon.cli("usage").stdout)
        terminal.run(daemon.cli, "top", "--interval", "50ms")
        terminal.shows(rf"(?m)^user .*, device {size}, arrays {size}")


def test_top_honours_no_color_and_a_plain_locale(daemon, terminal, spin):
    terminal.run(daemon.cli, "top", "--interval", "50ms", NO_COLOR="1", LC_ALL="C")
    with spin(daemon, slots=1):
        assert terminal.shows("probe.spin .*#").isascii()
        assert not COLORS.search(terminal.text("-e"))


def test_top_drops_a_count_that_does_not_fit(start_daemon, terminal, tmp_path):
    daemon = start_daemon(backend="cpu")
    (tmp_path / "single.conf").write_text("[task]\nfunction = probe.empty\nmode = single\n")
    daemon.cli("submit", tmp_path / "single.conf")
    terminal.run(daemon.cli, "top", "--interval", "50ms")
    terminal.shows("0 low +switches 1")
    terminal.tmux("resize-window", "-x", 52, "-y", 24)
    terminal.shows(r"(?m)0 low$")


def test_top_outlives_the_daemon(start_daemon, terminal):
    daemon = start_daemon(backend="cpu")
    terminal.run(daemon.cli, "top", "--interval", "50ms")
    terminal.shows("ready")
    daemon.process.kill()
    daemon.process.wait()
    terminal.shows("The daemon is gone")
    terminal.tmux("send-keys", "q")
    terminal.shows("exit 0")


def test_top_shows_all_gpus_and_none_holds_up_another(start_daemon, terminal, spin, short_path):
    first, second = (start_daemon(f"[daemon]\nslots = {n}\n", backend="cpu") for n in (4, 6))
    (short_path / "0.sock").symlink_to(first.socket)
    (short_path / "3.sock").symlink_to(second.socket)
    terminal.run(first.cli, "top", "--interval", "50ms", "--socket", str(short_path / "3.sock"))
    assert len(slots_on(terminal.shows(r"\A GPU 0 multi .*>GPU 3 multi .*\n mode multi"))) == 6
    with spin(first, mode="single"):
        terminal.shows(r"\A GPU 0 single .* [1-9]\d* waiting *>GPU 3 multi ")
        terminal.tmux("send-keys", "Tab")
        assert len(slots_on(terminal.shows(r"\A>GPU 0 .*\n mode single"))) == 4
    first.process.send_signal(signal.SIGSTOP)
    try:
        terminal.tmux("send-keys", "Left")
        with spin(second, mode="single"):
            terminal.shows(r">GPU 3 single .*\n mode single")
    finally:
        first.process.kill()
        first.process.wait()
    terminal.tmux("send-keys", "Right")
    terminal.shows(r"\A>GPU 0 no answer .*\nThe daemon is gone")
    terminal.tmux("send-keys", "q")
    terminal.shows("exit 0")


def test_top_without_a_terminal_gives_json_or_says_so(manycore):
    assert re.search("needs a terminal|without ncursesw", manycore("top", status=1).stderr)
    assert "10ms" in manycore("top", "--interval", "0", status=2).stderr
    first, second = manycore.json_lines("top", "--count", 2, "--interval", "10ms")
    assert first["uptime_s"] < second["uptime_s"]


def test_occupancy_counts_time_and_not_tasks(daemon, tmp_path):
    (tmp_path / "task.conf").write_text("[task]\nfunction = probe.spin\n[params]\nms = 200\n")
    before = daemon.status()
    daemon.cli("submit", tmp_path / "task.conf")
    after = daemon.status()
    busy_s = sum(
        new["busy_s"] - old["busy_s"]
        for old, new in zip(before["slots"], after["slots"], strict=True)
    )
    assert 0.19 <= busy_s <= after["uptime_s"] - before["uptime_s"]


def test_hostile_names_break_no_screen_log_or_json(start_daemon, build, terminal, spin, tmp_path):
    (plugins := tmp_path / "plugins").mkdir()
    (plugins / "probe.so").write_bytes((build / "plugins" / "probe.so").read_bytes())
    (plugins / f"{HOSTILE}.so").write_text("no library")
    (plugins / "\udcff.so").write_text("no library")
    daemon = start_daemon("[daemon]\nlog_level = debug\n", plugins, backend="cpu")
    terminal.run(daemon.cli, "top", "--interval", "50ms")
    terminal.tmux("resize-window", "-x", 120, "-y", 50)

    (plugins / HOSTILE).write_bytes((build / "plugins" / "signal.so").read_bytes())
    daemon.cli("plugin", "load", plugins / HOSTILE)
    with spin(daemon, slots=1, tenant='owned"\\\u202e\u6f22%n'):
        terminal.shows(r'tenant owned"\\\?\u6f22%n(.|\n)*handover')
        assert "owned" not in terminal.tmux("display-message", "-p", "#{pane_title}")
        for command in [["status"], ["tasks"], ["plugin", "list"], ["doctor"]]:
            text = daemon.cli(*command, status=None).stdout
            assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|\nforged", text)
            assert daemon.cli.json(*command, status=None)
        assert "owned" in daemon.cli.json("tasks")["tasks"][0]["tenant"]
    task = [tmp_path / "spin.conf", "--set=task.count=1", f"--set=task.tenant={HOSTILE}"]
    assert "tenant = a?]0;owned??[2J" in daemon.cli("submit", *task, status=1).stderr
    assert len(daemon.cli.json("plugin", "list")["refused"]) == 2
    assert daemon.cli.json("trace")["traceEvents"]
    assert "owned" in daemon.log()
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|\nforged", daemon.log())


def test_trace_has_a_track_for_each_slot(manycore, tmp_path):
    task = "[task]\nfunction = probe.spin\nmode = multi\nslots = 3\ncount = 6\n[params]\nms = 20\n"
    (tmp_path / "task.conf").write_text(task)
    ids = {line["id"] for line in manycore.json_lines("submit", tmp_path / "task.conf")}
    summary = manycore.json("trace", "-o", tmp_path / "trace.json")
    assert summary["size_bytes"] == (tmp_path / "trace.json").stat().st_size

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X" and event["args"]["task"] in ids]
    assert [span["name"] for span in spans] == ["probe.spin"] * 6
    assert all(span["dur"] > 0 for span in spans)
    tracks = {
        event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"
    }
    assert {tracks[span["tid"]] for span in spans} == {"slot 0", "slot 1", "slot 2"}


def test_batches_in_flight_together_never_overlap_on_a_track(manycore, tmp_path):
    steps = "".join(f"[step s{i}]\nfunction = probe.spin\nms = 5\n" for i in range(3))
    (tmp_path / "task.conf").write_text(f"[task]\nmode = stream\ncount = 12\nbatch = 16\n{steps}")
    line = manycore.json("submit", tmp_path / "task.conf")
    events = json.loads(manycore("trace", "-o", "-").stdout)["traceEvents"]
    spans = [each for each in events if each["ph"] == "X" and each["args"]["task"] == line["id"]]
    assert len(spans) >= 12
    tracks = {span["tid"] for span in spans}
    assert len(tracks) > 1
    assert tracks <= {event["tid"] for event in events if event["name"] == "thread_name"}
    for track in tracks:
        own = sorted((span["ts"], span["dur"]) for span in spans if span["tid"] == track)
        assert all(start + length <= later for (start, length), (later, _) in pairwise(own))


@pytest.mark.parametrize("stoppable", ["yes", "no"])
@pytest.mark.parametrize("mode", ["multi", "stream"])
def test_work_that_is_cut_short_keeps_its_time(manycore, tmp_path, mode, stoppable):
    task = f"[task]\nfunction = probe.spin\nmode = {mode}\ntimeout = 50ms\n"
    (tmp_path / "task.conf").write_text(f"{task}[params]\nms = 9000\nstoppable = {stoppable}\n")
    line = manycore.json("submit", tmp_path / "task.conf", status=1)
    assert line["status"] == "timeout"
    assert line["run_ms"] >= 50

    events = json.loads(manycore("trace", "-o", "-").stdout)["traceEvents"]
    (span,) = (each for each in events if each["ph"] == "X" and each["args"]["task"] == line["id"])
    assert span["args"]["status"] == "timeout"
    assert span["dur"] == pytest.approx(1000 * line["run_ms"], abs=1)


def test_trace_says_when_it_has_nowhere_to_write(manycore, tmp_path):
    assert "-o FILE" in manycore("trace", status=2).stderr
    assert "absent" in manycore("trace", "-o", tmp_path / "absent" / "trace.json", status=1).stderr
