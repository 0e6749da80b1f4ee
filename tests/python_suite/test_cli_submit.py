"""manycore submit, tasks, cancel and status."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
ENDLESS = "function = probe.spin\n[params]\nms = 60000\n"
UNFIT_STEPS = "[step a]\nfunction = signal.cfar\n[step b]\nfunction = signal.fft\n"
RUNNING_SUM = "mode = stream\nfunction = probe.sum\nformat = u32\nbatch = 1000\n"


@pytest.fixture
def task(tmp_path):
    """Writes a task file, given what follows [task]."""

    def write(text):
        (tmp_path / "task.conf").write_text("[task]\n" + text)
        return tmp_path / "task.conf"

    return write


def running(manycore):
    return [task for task in manycore.json("tasks")["tasks"] if task["state"] == "running"]


def statuses(output):
    return [json.loads(line)["status"] for line in output.splitlines()]


@pytest.mark.parametrize(("mode", "count"), [("single", 1), ("multi", 3), ("stream", 1)])
def test_shipped_task_files_run_as_they_stand(manycore, root, mode, count):
    done = manycore("submit", root / "config" / "tasks" / f"{mode}.conf")
    assert f": {count} ok" in done.stdout + done.stderr


def test_shipped_spectrogram_shows_its_chirp(manycore, root, tmp_path):
    conf = root / "config" / "tasks" / "stream.conf"
    manycore("submit", conf, "--set", "task.output=out.npy", cwd=tmp_path)
    peaks = np.load(tmp_path / "out.npy")[:31, :128].argmax(axis=1)
    assert (np.diff(peaks) > 0).all()


def test_count_gives_a_line_for_each_task(manycore, task):
    lines = manycore.json_lines("submit", task("function = probe.empty\ncount = 300\ndepth = 8\n"))
    assert sorted(line["index"] for line in lines) == list(range(300))
    assert len({line["id"] for line in lines}) == 300
    for line in lines:
        assert (line["status"], line["attempts"]) == ("ok", 1)
        assert min(line["wait_ms"], line["run_ms"]) >= 0


def test_failed_inputs_are_named_while_the_others_finish(manycore, task, tmp_path):
    (tmp_path / "a.col").write_text("p edge 2 1\ne 1 2\n")
    (tmp_path / "b.col").write_text("p edge 2 1\ne 1 7\n")
    (tmp_path / "c.x.col").write_text("p edge 3 1\ne 1 3\n")
    conf = task("function = color.graph\ninput = *.col\noutput = out/deep/{name}.tsv\n")
    done = manycore("submit", conf, status=1)
    assert "b.col:2: " in done.stderr
    assert "2 ok, 1 failed" in done.stdout
    assert f"failed: {tmp_path}/b.col" in done.stdout
    assert sorted(os.listdir(tmp_path / "out" / "deep")) == ["a.tsv", "c.x.tsv"]


def test_inputs_larger_than_the_pool_together_take_turns(manycore, task, tmp_path):
    blobs = [np.random.default_rng(seed).bytes(1 << 20) for seed in range(12)]
    for number, blob in enumerate(blobs):
        (tmp_path / f"{number}.bin").write_bytes(blob)
    (tmp_path / "huge.bin").write_bytes(bytes(5 << 20))
    conf = task("function = probe.copy\ninput = *.bin\noutput = {name}.out\nmax_memory = 6M\n")
    lines = manycore.json_lines("submit", conf, status=1)
    assert [Path(line["input"]).name for line in lines if line["status"] != "ok"] == ["huge.bin"]
    assert [(tmp_path / f"{number}.out").read_bytes() for number in range(12)] == blobs


def test_shared_input_and_double_precision(manycore, task, tmp_path):
    samples, taps = np.random.default_rng(0).normal(size=500), np.array([0.5, 0.25, 0.25])
    np.save(tmp_path / "in.npy", samples)
    np.save(tmp_path / "taps.npy", taps)
    conf = task("function = signal.fir\ninput = in.npy\ninput.taps = taps.npy\n")
    expected = np.convolve(samples, taps)[:500]
    for mode, extra in (("multi", "task.count=2"), ("stream", "task.batch=64")):
        sets = [f"task.mode={mode}", extra, f"task.output={tmp_path}/{mode}{{index}}.npy"]
        manycore("submit", conf, *(f"--set={item}" for item in sets))
    for name in ("multi0", "multi1", "stream0"):
        assert np.allclose(np.load(tmp_path / f"{name}.npy"), expected, atol=1e-5)


def test_partial_coloring_learns_the_columns_from_the_file(manycore, task, tmp_path):
    banner = "%%MatrixMarket matrix coordinate pattern general\n"
    (tmp_path / "m.mtx").write_text(banner + "1 3 2\n1 1\n1 3\n")
    conf = task("function = color.graph\ninput = m.mtx\noutput = -\n[params]\npartial = columns\n")
    colors = [line.split("\t")[1] for line in manycore("submit", conf).stdout.splitlines()]
    assert len(colors) == 3
    assert colors[0] != colors[2]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("function = probe.empty\nslot = 4\n", 3, "did you mean 'slots'"),
        ("function = probe.emty\n", 2, "probe.empty"),
        ("function = probe.spin\n[params]\nstopable = no\n", 4, "did you mean 'stoppable'"),
        ("function = signal.fft\ninput = a.f32\n[params]\nsize = -1\n", 5, "use 0 to"),
        ("function = color.graph\n", 2, "add input = FILE"),
        ("function = color.graph\ninput = *.mtx\n", 3, "no file matches"),
        ("function = signal.fft\ninput = a.f32\nformat = c16\n", 4, "did you mean"),
        ("function = signal.fir\ninput = a.f32\ninput.tap = a.f32\n", 4, "did you mean 'taps'"),
        ("function = probe.copy\ninput = a.*\noutput = {name}.out\n", 4, "would both be written"),
        ("function = probe.copy\ninput = a.f32\noutput = ./a.f32\n", 4, "is the input"),
        ("function = probe.copy\ninput = a.f32\noutput = out/\n", 4, "is a folder"),
        ("function = probe.copy\ninput = a.f32\ncount = 2\noutput = b\n", 5, "{index}"),
        ("[step a]\nfunction = signal.fft\n[step b]\nfunction = signal.power\nunit = x\n", 6, "db"),
    ],
)
def test_mistakes_get_their_line_before_anything_runs(manycore, task, tmp_path, text, line, words):
    (tmp_path / "a.f32").write_bytes(bytes(8))
    (tmp_path / "a.i16").write_bytes(bytes(8))
    done = manycore("submit", task(text), "--json", status=1)
    assert f"task.conf:{line}: " in done.stderr
    assert words in done.stderr
    assert not done.stdout


def test_check_runs_nothing_and_a_wrong_override_is_wrong_usage(manycore, task):
    conf = task("count = 7\n" + ENDLESS)
    assert manycore.json("submit", conf, "--check") == {"status": "ok", "tasks": 7}
    assert "1 to 32" in manycore("submit", conf, "--set", "task.slots=0", status=2).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("function = probe.sum\ninput = fine.npy\n", "holds f32"),
        ("function = signal.power\ninput = bare.bin\n", "format"),
        ("function = signal.fir\ninput = fine.npy\ninput.taps = bare.bin\n", "set format"),
        (f"mode = stream\ninput = fine.npy\n{UNFIT_STEPS}", "u8"),
        (f"mode = stream\ninput = -\nformat = ci16\n{UNFIT_STEPS}", "u8"),
        ("function = probe.empty\ntimeout = 0s\n", "above 0"),
        ("function = signal.power\ninput = fine.npy\noutput = out.wav\n", "WAV"),
        ("function = signal.power\ninput = fine.npy\noutput = out.npy.gz\n", "not compressed"),
    ],
)
def test_check_finds_what_cannot_run(manycore, task, tmp_path, text, words):
    np.save(tmp_path / "fine.npy", np.ones(8, np.float32))
    (tmp_path / "bare.bin").write_bytes(bytes(32))
    complaint = manycore("submit", task(text), "--check", status=1).stderr
    assert "task.conf:" in complaint
    assert words in complaint


def test_check_knows_the_users_highest_priority(start_daemon, task):
    manycore = start_daemon(f"[user {os.geteuid()}]\nmax_priority = high\n", backend="cpu").cli
    conf = task("function = probe.empty\npriority = urgent\n")
    assert "max_priority is high" in manycore("submit", conf, "--check", status=1).stderr
    manycore("submit", conf, "--check", "--set", "task.priority=high")


@pytest.mark.parametrize("mode", ["single", "multi", "stream"])
def test_check_passes_the_shipped_files_and_runs_nothing(manycore, root, mode):
    before = manycore.json("status")["tasks"]
    manycore("submit", root / "config" / "tasks" / f"{mode}.conf", "--check")
    assert manycore.json("status")["tasks"] == before


def test_raw_output_is_not_named_for_another_type(manycore, task, tmp_path):
    np.save(tmp_path / "in.npy", np.ones(8, np.float32))
    conf = task("function = signal.power\ninput = in.npy\noutput = out.ci16\n")
    assert "the samples are f32" in manycore("submit", conf, status=1).stderr
    assert not (tmp_path / "out.ci16").exists()


@pytest.mark.parametrize("args", [[], ["colour"], ["submit"], ["cancel", "x"], ["status", "-x"]])
def test_wrong_usage_is_exit_2(manycore_alone, args):
    assert "--help" in manycore_alone(*args, status=2).stderr


@pytest.mark.parametrize("command", [[], ["submit"], ["plugin"], ["plugin", "load"]])
def test_help_is_a_command_too(manycore_alone, command):
    assert manycore_alone("help", *command).stdout == manycore_alone(*command, "--help").stdout


def test_status_needs_a_daemon(manycore, manycore_alone, tmp_path):
    status = manycore.json("status")
    assert {"backend", "mode", "switches", "handovers"} <= status.keys()
    assert {"valid", "busy", "occupancy"} <= status["slots"][0].keys()
    assert status["mode"] in manycore("status").stdout
    manycore_alone("status", "--socket", tmp_path / "absent", status=1)


def test_ctrl_c_cancels_what_was_submitted(manycore, task, wait_for):
    conf = task("mode = single\ncount = 3\n" + ENDLESS)
    with manycore.start("submit", conf, "--json", text=True, **PIPES) as process:
        wait_for(lambda: manycore.json("tasks")["total"] == 3, "the tasks")
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert (process.returncode, statuses(output)) == (1, ["cancelled"] * 3)
    assert "3 cancelled" in errors
    assert manycore.json("tasks")["total"] == 0


def test_cancel_ends_a_listed_task_and_progress_shows_on_a_terminal(
    manycore, task, wait_for, monkeypatch
):
    screen, terminal = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": terminal, "text": True}
    monkeypatch.setitem(manycore.env, "TERM", "xterm")
    with manycore.start("submit", task(ENDLESS), "--json", **options) as process:
        assert b"0 of 1 tasks" in os.read(screen, 4096)
        (listed,) = wait_for(lambda: running(manycore), "the task")
        assert str(listed["id"]) in manycore("tasks").stdout
        assert manycore.json("cancel", listed["id"])["status"] == "ok"
        assert statuses(process.communicate()[0]) == ["cancelled"]
    os.close(screen)
    os.close(terminal)
    manycore("cancel", listed["id"], status=1)


def test_stream_of_any_length_fits_in_a_small_pool(manycore, task):
    samples = np.arange(8_000_123, dtype=np.uint32)
    conf = task(RUNNING_SUM + "input = -\noutput = -\nmax_memory = 8M\n")
    done = manycore("submit", conf, "--set=task.batch=30000", input=samples.tobytes(), text=False)
    assert done.stdout == samples.cumsum(dtype=np.uint32).tobytes()


def test_cut_off_stream_fails_and_leaves_no_file(manycore, task, tmp_path):
    conf = task(RUNNING_SUM + "input = -\noutput = out.npy\n")
    manycore("submit", conf, input=bytes(9001), text=False, status=1)
    assert os.listdir(tmp_path) == ["task.conf"]


def test_overruns_are_counted_or_fail(manycore, task):
    conf = task("mode = stream\ncount = 200\nbatch = 8\ndepth = 4\nfunction = probe.spin\n")
    slow = ["submit", conf, "--set", "params.ms=50", "--set"]
    line = manycore.json(*slow, "task.overrun=drop-oldest")
    assert line["dropped"] > 0
    assert line["batches"] + line["dropped"] == 200
    assert manycore.json(*slow, "task.overrun=fail", status=1)["status"] == "overrun"


@pytest.mark.parametrize("overrun", ["drop-oldest", "fail"])
def test_a_file_is_no_live_source_and_loses_nothing(manycore, task, tmp_path, overrun):
    np.arange(320, dtype=np.uint32).tofile(tmp_path / "in.u32")
    keys = f"mode = stream\ninput = in.u32\nbatch = 8\ndepth = 2\noverrun = {overrun}\n"
    conf = task(keys + "format = u32\nfunction = probe.spin\n[params]\nms = 2\n")
    with (tmp_path / "in.u32").open() as redirected:
        piped = manycore.json("submit", conf, "--set", "task.input=-", stdin=redirected)
    for line in manycore.json("submit", conf), piped:
        assert (line["batches"], line["dropped"]) == (40, 0)


def test_reconnect_finishes_what_a_killed_daemon_left(start_daemon, task, tmp_path, wait_for):
    daemon = start_daemon(backend="cpu")
    blobs = [bytes([number]) * 5000 for number in range(6)]
    for number, blob in enumerate(blobs):
        (tmp_path / f"{number}.bin").write_bytes(blob)
    samples = np.arange(300_000, dtype=np.uint32)
    samples.tofile(tmp_path / "samples.u32")

    def interrupted(*args, until):
        with daemon.cli.start("submit", *args, **PIPES) as process:
            first = until(process)
            daemon.process.kill()
            daemon.restart()
            return first + process.stdout.read(), process.wait(), process.stderr.read()

    def a_line(process):
        return process.stdout.readline()

    def a_task(_):
        wait_for(lambda: running(daemon.cli), "a task")
        return b""

    copies = "mode = single\nfunction = probe.spin\ninput = *.bin\noutput = {name}.out\n"
    conf = task(copies + "[params]\nms = 200\n")
    output, code, errors = interrupted(conf, "--json", "--reconnect", until=a_line)
    assert (code, statuses(output)) == (0, ["ok"] * 6), errors
    assert [(tmp_path / f"{number}.out").read_bytes() for number in range(6)] == blobs

    # The unread pipe holds the stream up until the daemon has been killed.
    conf = task(RUNNING_SUM + "input = samples.u32\noutput = -\n")
    output, code, errors = interrupted(conf, "--reconnect", until=lambda p: p.stdout.read(8000))
    assert (code, b"reconnected" in errors) == (0, True), errors
    assert output == samples.cumsum(dtype=np.uint32).tobytes()

    for options in ([], ["--reconnect", "--set", "task.restart=no"]):
        output, code, _ = interrupted(task(ENDLESS), "--json", *options, until=a_task)
        assert (code, statuses(output)) == (1, ["disconnected"])
