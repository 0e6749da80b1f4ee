"""manycore submit on a source that does not wait: drops, prompt outputs and Ctrl-C."""

import array
import fcntl
import io
import json
import signal
import subprocess
import termios
import threading
import wave

import numpy as np
import pytest

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
SUM = "mode = stream\nfunction = probe.sum\nformat = u32\ninput = -\n"
DROPS = "input = -\nformat = f32\nbatch = 4096\ndepth = 4\noverrun = drop-oldest\noutput = -\n"
SAME = "[step same]\nfunction = signal.fir\ninput.taps = one.txt\n"
FRAMES = "[step frames]\nfunction = signal.window\nsize = 250\nshape = boxcar\npartial = drop\n"


@pytest.fixture
def task(tmp_path):
    """Writes a task file, given what follows [task]."""
    (tmp_path / "one.txt").write_text("1\n")

    def write(text):
        (tmp_path / "task.conf").write_text("[task]\n" + text)
        return tmp_path / "task.conf"

    return write


def send(process, data):
    process.stdin.write(bytes(data))
    process.stdin.flush()


def is_drained(pipe):
    held = array.array("i", [0])
    fcntl.ioctl(pipe, termios.FIONREAD, held)
    return not held[0]


def test_outputs_come_before_a_batch_is_full(manycore, task):
    with manycore.start("submit", task(SUM + "output = -\n"), **PIPES) as process:
        for turn in range(3):
            send(process, np.ones(10, np.uint32).tobytes())
            assert np.frombuffer(process.stdout.read(40), np.uint32)[-1] == 10 * (turn + 1)
        process.stdin.close()
        assert process.wait() == 0


@pytest.mark.parametrize(("key", "batches"), [("latency = never", 1), ("count = 1", 2)])
def test_whole_batches_can_be_had_and_are_what_counts(manycore, task, wait_for, key, batches):
    conf = task(f"{SUM}batch = 20\noutput = -\n{key}\n")
    with manycore.start("submit", conf, "--json", **PIPES) as process:
        send(process, np.ones(10, np.uint32).tobytes())
        wait_for(lambda: is_drained(process.stdin), "the read")
        first = process.stdout.read(40) if batches > 1 else b""
        output, line = process.communicate(np.ones(10 * batches, np.uint32).tobytes())
    assert np.frombuffer(first + output, np.uint32).tolist() == list(range(1, 21))
    assert json.loads(line)["batches"] == batches


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_outputs(manycore, task, tmp_path, number):
    keys = "input = -\nformat = i16\nrate = 8k\nbits = 16\noutput = o.npy\n"
    steps = f"{SAME}output = o.wav\n[step tap]\nfunction = probe.copy\noutput = -\n"
    conf = task(f"{keys}{steps}[step frames]\nfunction = signal.window\nsize = 64\n")
    samples = np.arange(1000, dtype=np.int16)
    with manycore.start("submit", conf, **PIPES) as process:
        send(process, samples[:500].tobytes())
        assert len(process.stdout.read(2000)) == 2000
        send(process, samples[500:].tobytes() + b"\1")
        process.send_signal(number)
        assert (len(process.stdout.read()), process.wait()) == (2000, 0), process.stderr.read()
    with wave.open(str(tmp_path / "o.wav")) as sound:
        assert (sound.getframerate(), sound.readframes(2000)) == (8000, samples.tobytes())
    assert np.load(tmp_path / "o.npy").shape == (16, 64)


def test_bits_make_standard_output_a_wav_file(manycore, task):
    conf = task(f"input = -\nformat = i16\nrate = 8k\nbits = 16\noutput = -\n{SAME}")
    samples = np.arange(1000, dtype=np.int16).tobytes()
    with manycore.start("submit", conf, **PIPES) as process:
        output, _ = process.communicate(samples)
    with wave.open(io.BytesIO(output)) as sound:
        assert (sound.getframerate(), sound.readframes(2000)) == (8000, samples)


def test_a_source_that_dies_inside_a_sample_costs_no_recording(manycore, task, tmp_path):
    conf = task(f"input = -\nformat = i16\noverrun = drop-oldest\noutput = o.npy\n{SAME}")
    samples = np.arange(1000, dtype=np.int16)
    with manycore.start("submit", conf, **PIPES) as process:
        _, words = process.communicate(samples.tobytes() + b"\1")
    assert process.returncode == 0, words
    assert np.array_equal(np.load(tmp_path / "o.npy"), samples)


@pytest.mark.parametrize("reader", ["stalls", "goes"])
def test_files_are_finished_whatever_becomes_of_a_reader(manycore, task, tmp_path, reader):
    conf = task(f"{DROPS.replace('depth = 4', 'depth = 64')}{SAME}output = o.npy\n{FRAMES}")
    samples = np.arange(50_000, dtype=np.float32)
    with manycore.start("submit", conf, **PIPES) as process:
        send(process, samples.tobytes())
        process.send_signal(signal.SIGINT)
        if reader == "goes":
            assert b"finishing" in process.stderr.readline()
            process.stdout.close()
        assert (process.wait(), b"standard output" in process.stderr.read()) == (
            1,
            reader == "goes",
        )
    assert np.array_equal(np.load(tmp_path / "o.npy"), samples)


@pytest.mark.parametrize("decimate", [1, 3])
def test_a_stalled_reader_costs_whole_frames_and_holds_up_no_source(
    manycore, task, tmp_path, decimate
):
    steps = f"{SAME}decimate = {decimate}\noutput = o.sigmf-meta\n{FRAMES}output = o.npy\n"
    conf = task(f"{DROPS.replace('output = -', 'rate = 3k')}{steps}[step tap]\n")
    conf.write_text(conf.read_text() + "function = probe.copy\noutput = -\n")
    samples = np.arange(2_250_000, dtype=np.float32)
    with manycore.start("submit", conf, "--json", **PIPES) as process:
        watchdog = threading.Timer(100, process.kill)
        watchdog.start()
        try:
            send(process, samples[:1_500_000].tobytes())  # and nothing is read meanwhile
        finally:
            watchdog.cancel()
        output, errors = process.communicate(samples[1_500_000:].tobytes())
    (line,) = (json.loads(text) for text in errors.splitlines() if text.startswith(b"{"))
    assert (process.returncode, b"samples are missing" in errors) == (0, True)
    frames = np.load(tmp_path / "o.npy")
    assert frames.tobytes() == output

    kept = np.ones(len(samples), bool)
    for gap in line["gaps"]:
        kept[gap["input"] : gap["input"] + gap["missing"]] = False
    assert 0 < line["missing"] == (~kept).sum()
    wanted = samples[kept][::decimate]
    assert np.array_equal(frames.ravel(), wanted[: frames.size])
    assert len(wanted) - frames.size < 250
    assert (frames % (250 * decimate) == np.arange(250) * decimate).all()

    listed = np.loadtxt(tmp_path / "o.npy.gaps", int, skiprows=1, ndmin=2)
    assert listed[:, 1:].tolist() == [[gap["input"], gap["missing"]] for gap in line["gaps"]]
    assert listed[0, 0] == listed[0, 1] // decimate // 250 or decimate > 1
    meta = json.loads((tmp_path / "o.sigmf-meta").read_text())
    assert meta["global"]["core:sample_rate"] == 3000 / decimate
    for capture in meta["captures"][1:]:
        if capture["core:sample_start"] < len(wanted):
            assert wanted[capture["core:sample_start"]] == capture["core:global_index"] * decimate

    manycore("submit", conf, input=bytes(4000), text=False)
    assert not (tmp_path / "o.npy.gaps").exists()
