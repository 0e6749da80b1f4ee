"""manycore submit loses no file, mixes none, and belies no name."""

import array
import fcntl
import signal
import subprocess
import termios

import numpy as np
import pytest

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
FIR = "function = signal.fir\ninput = a.f32\ninput.taps = taps.npy\n"
STEP = "input = a.f32\noutput = {}\n[step s]\nfunction = signal.fir\ninput.taps = taps.npy\n"
SPIN = "function = probe.spin\ninput = a.f32\n"
SUM = "mode = stream\nfunction = probe.sum\nbatch = 1000\ninput = in.u32\noutput = -\n"
SAMPLES = np.arange(300_000, dtype=np.uint32)


@pytest.fixture
def task(tmp_path):
    """Writes a task file, given what follows [task], among files for it to read."""
    for name in ("a.f32", "b.f32", "7.f32"):
        np.ones(8, np.float32).tofile(tmp_path / name)
    np.save(tmp_path / "taps.npy", np.full(2, 2, np.float32))
    (tmp_path / "soft").symlink_to("taps.npy")
    (tmp_path / "ahead").symlink_to("new/o")
    (tmp_path / "hard").hardlink_to(tmp_path / "b.f32")
    (tmp_path / "g.col").write_text("p edge 2 1\ne 1 2\n")

    def write(text):
        (tmp_path / "task").write_text("[task]\n" + text)
        return tmp_path / "task"

    return write


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def is_full(pipe):
    held = array.array("i", [0])
    fcntl.ioctl(pipe, termios.FIONREAD, held)
    return held[0] > fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) - 8192


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FIR + "output = taps.npy\n", "is the input"),
        (FIR + "output = new/../soft\n", "is the input"),
        (STEP.format("./taps.npy"), "is the input"),
        (FIR + "output = task\n", "is the input"),
        ("function = probe.copy\ninput.in = b.f32\noutput = hard\n", "is the input"),
        ("function = probe.copy\ninput = [7a].f32\ncount = 4\noutput = ./{index}.f32\n", "7.f32"),
        (SPIN + "output = new/o\noutput.times = new/./o\n", "written twice"),
        (SPIN + "output = new/o\noutput.times = ahead\n", "written twice"),
        (SPIN + "output = -\noutput.times = /dev/fd/1\n", "written twice"),
        (SPIN + "count = 11\noutput = o{index}\noutput.times = o1{index}\n", "written twice"),
        ("function = signal.fir\ninput = -\ninput.taps = -\nformat = f32\n", "serves one input"),
        *[(FIR + f"output = o.{end}\n", "not written") for end in ("xlsx", "PNG", "mat", "npz")],
        *[(STEP.format(f"o.{end}"), "not written") for end in ("Mp3", "json", "h5", "cu8")],
        (STEP.format("o.Wav"), "records no rate"),
        (SPIN + "output = o.sigmf-meta\noutput.times = o.sigmf-data\n", "written twice"),
        (SPIN + "output = o.png\n", "not written"),
        (FIR + "output = o.u16\n", "the samples are"),
        ("function = color.graph\ninput = g.col\noutput = o.json\n", "end the name in .tsv"),
    ],
)
def test_harmful_outputs_are_refused_before_anything_runs(manycore, task, tmp_path, text, words):
    conf = task(text)
    before = contents(tmp_path)
    done = manycore("submit", conf, "--json", status=1, input="")
    assert (words in done.stderr, done.stdout) == (True, ""), done.stderr
    assert contents(tmp_path) == before


def test_redirections_and_the_token_file_count_as_files(manycore, task, tmp_path):
    def refused(text, *args, **streams):
        conf = task("function = probe.copy\n" + text)
        before = contents(tmp_path)
        with manycore.start("submit", conf, *args, stderr=subprocess.PIPE, **streams) as process:
            assert b"is the input" in process.stderr.read()
        assert (process.returncode, contents(tmp_path)) == (1, before)

    with (tmp_path / "b.f32").open("a+") as file:
        refused("input = -\noutput = hard\n", stdin=file)
        refused("input = b.f32\noutput = -\n", stdout=file)
        refused("input = b.f32\n", stdout=file)
    refused("input = a.f32\noutput = hard\n", "--token-file", tmp_path / "b.f32")


def test_the_summary_keeps_out_of_standard_output_under_any_name(manycore, task):
    done = manycore("submit", task(SPIN + "output = /dev/fd/1\n"), text=False)
    assert done.stdout == np.ones(8, np.float32).tobytes()


def test_other_formats_pass_only_as_bytes(manycore, task, tmp_path):
    (tmp_path / "t.csv").write_text("0.5,1.5\n")
    manycore("submit", task("function = probe.copy\ninput = t.csv\noutput = o.csv\n"))
    assert (tmp_path / "o.csv").read_text() == "0.5,1.5\n"
    conf = task("function = signal.power\ninput = t.csv\nformat = f32\n")
    assert "it is text" in manycore("submit", conf, status=1).stderr


def test_a_raw_port_knows_a_header_in_a_pipe(manycore, task, tmp_path):
    conf = task("function = probe.copy\ninput = -\noutput = o.npy\n")
    manycore("submit", conf, input=(tmp_path / "taps.npy").read_bytes(), text=False)
    assert np.load(tmp_path / "o.npy").tolist() == [2, 2]


def test_reconnect_goes_on_with_the_input_that_it_had_opened(
    start_daemon, task, tmp_path, wait_for
):
    daemon = start_daemon(backend="cpu")
    path = tmp_path / "in.u32"
    SAMPLES.tofile(path)
    with daemon.cli.start("submit", task(SUM), "--reconnect", **PIPES) as process:
        wait_for(lambda: is_full(process.stdout), "a full pipe")
        daemon.process.kill()
        path.unlink()
        (SAMPLES + 1).tofile(path)
        daemon.restart()
        output, errors = process.communicate()
    assert (process.returncode, output) == (0, SAMPLES.cumsum(dtype=np.uint32).tobytes()), errors


def test_a_task_is_submitted_again_with_the_input_it_had(start_daemon, task, tmp_path, wait_for):
    daemon = start_daemon(backend="cpu")
    conf = task(SPIN + "output = -\n[params]\nms = 1000\n")
    with daemon.cli.start("submit", conf, "--reconnect", **PIPES) as process:
        wait_for(lambda: daemon.cli.json("tasks")["total"] or process.poll() == 0, "the task")
        daemon.process.kill()
        np.zeros(8, np.float32).tofile(tmp_path / "a.f32")
        daemon.restart()
        output, errors = process.communicate()
    assert (process.returncode, output) == (0, np.ones(8, np.float32).tobytes()), errors


def test_reconnect_keeps_the_taps_that_it_began_with(start_daemon, task, tmp_path, wait_for):
    daemon = start_daemon(backend="cpu")
    conf = task("mode = stream\nbatch = 1000\noutput = -\n" + FIR)
    np.ones(300_000, np.float32).tofile(tmp_path / "a.f32")
    with daemon.cli.start("submit", conf, "--reconnect", **PIPES) as process:
        wait_for(lambda: is_full(process.stdout), "a full pipe")
        daemon.process.kill()
        np.save(tmp_path / "taps.npy", np.ones(2, np.float32))
        daemon.restart()
        output, errors = process.communicate()
    assert (process.returncode, b"reconnected" in errors) == (0, True), errors
    assert np.frombuffer(output, np.float32).tolist() == [2] + [4] * 299_999


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (SUM, signal.SIGTERM),
        ("function = probe.copy\ninput = in.u32\noutput = -\n", signal.SIGINT),
        ("function = probe.empty\ncount = 100000000\n", signal.SIGTERM),
    ],
)
def test_a_stalled_reader_holds_up_no_signal(manycore, task, tmp_path, wait_for, text, number):
    SAMPLES.tofile(tmp_path / "in.u32")
    with manycore.start("submit", task(text), "--json", **PIPES) as process:
        wait_for(lambda: is_full(process.stdout), "a full pipe")
        process.send_signal(number)
        assert process.wait(timeout=20) == 1
        assert b"cancelled" in process.stderr.read()
