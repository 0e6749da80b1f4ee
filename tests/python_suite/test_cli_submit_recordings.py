"""Recordings through manycore submit. package/test_sample_files.py has each format in depth."""

import json
import wave

import numpy as np
import pytest
from scipy.io import wavfile

SAME = "[step same]\nfunction = signal.fir\ninput.taps = one.txt\n"
SAMPLES = np.random.default_rng(0).integers(-30000, 30000, (500, 2), np.int16)
MODES = pytest.mark.parametrize("mode", ["multi", "stream"])


@pytest.fixture
def run(manycore, tmp_path):
    """Runs a task file, given what follows [task], beside some recordings."""
    (tmp_path / "one.txt").write_text("1\n")
    wavfile.write(tmp_path / "mono.wav", 8000, SAMPLES[:, 0])
    wavfile.write(tmp_path / "stereo.wav", 8000, SAMPLES)
    SAMPLES.tofile(tmp_path / "rec.sigmf-data")
    meta = {"global": {"core:datatype": "ci16_le", "core:sample_rate": 1e6}}
    (tmp_path / "rec.sigmf-meta").write_text(json.dumps(meta))

    def submit(text, *args, **options):
        (tmp_path / "task.conf").write_text("[task]\n" + text)
        return manycore("submit", tmp_path / "task.conf", *args, **options)

    return submit


@MODES
@pytest.mark.parametrize("name", ["rec.sigmf-meta", "rec.sigmf-data"])
def test_sigmf_keeps_its_rate_through_the_steps(run, tmp_path, mode, name):
    done = run(
        f"mode = {mode}\ninput = {name}\noutput = o.sigmf-meta\n{SAME}decimate = 4\n", "--json"
    )
    found = json.loads((tmp_path / "o.sigmf-meta").read_text())["global"]
    assert (found["core:datatype"], found["core:sample_rate"]) == ("cf32_le", 250_000)
    assert json.loads(done.stdout)["rate"] == 250_000
    assert np.array_equal(np.fromfile(tmp_path / "o.sigmf-data", "f4"), SAMPLES[::4].ravel())


@MODES
@pytest.mark.parametrize(
    ("given", "step", "kept"),
    [
        ([433.92e6], "window\nsize = 10", 433.92e6),
        ([1e8, "1e8"], "shift\nby = -250k", 100.25e6),
        ([1e8], "demod", None),
        ([1e8, 2e8], "shift\nby = 1k", None),
    ],
)
def test_sigmf_says_the_frequency_that_holds(run, tmp_path, mode, given, step, kept):
    meta = json.loads((tmp_path / "rec.sigmf-meta").read_text())
    meta["captures"] = [{"core:sample_start": i, "core:frequency": f} for i, f in enumerate(given)]
    (tmp_path / "rec.sigmf-meta").write_text(json.dumps(meta))
    last = f"[step last]\nfunction = signal.{step}\n"
    run(f"mode = {mode}\ninput = rec.sigmf-meta\noutput = o.sigmf-meta\n{SAME}{last}")
    (capture,) = json.loads((tmp_path / "o.sigmf-meta").read_text())["captures"]
    assert capture.get("core:frequency") == kept


@MODES
@pytest.mark.parametrize("bits", [None, 16])
def test_sound_keeps_its_level(run, tmp_path, mode, bits):
    key = f"bits = {bits}\n" if bits else ""
    assert not run(f"mode = {mode}\ninput = mono.wav\noutput = o.wav\n{key}{SAME}").stderr
    rate, found = wavfile.read(tmp_path / "o.wav")
    assert (rate, found.dtype) == (8000, np.int16 if bits else np.float32)
    assert np.array_equal(found, SAMPLES[:, 0] / (1 if bits else 32768))


def test_clipping_is_told(run):
    done = run(f"input = mono.wav\nfull_scale = 1000\nbits = 16\noutput = o.wav\n{SAME}")
    assert "clipped" in done.stderr


@MODES
def test_a_function_that_knows_no_rate_keeps_that_of_its_input(run, tmp_path, mode):
    run(f"mode = {mode}\nfunction = probe.copy\ninput = stereo.wav\nskip = 10ms\noutput = o.wav\n")
    with wave.open(str(tmp_path / "o.wav")) as sound:
        assert sound.getparams()[:4] == (2, 2, 8000, 420)
        assert sound.readframes(500) == SAMPLES[80:].tobytes()


@MODES
def test_channels_stay_apart(run, tmp_path, mode):
    SAMPLES.tofile(tmp_path / "two.i16")
    step = "[step a]\nfunction = signal.power\nunit = linear\n"
    for keys in "input = stereo.wav", "input = two.i16\nchannels = 2":
        run(f"mode = {mode}\n{keys}\noutput = o.npy\n{step}")
        assert np.allclose(np.load(tmp_path / "o.npy"), SAMPLES.astype(float) ** 2, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4", "i8", "f2", "g", "G", "?"])
def test_any_number_reaches_a_port_of_floats(run, tmp_path, dtype):
    samples = np.arange(100).astype(dtype)
    np.save(tmp_path / "in.npy", samples)
    np.save(tmp_path / "taps.npy", np.array([2]))
    run(f"input = in.npy\noutput = o.npy\n{SAME}", "--set", f"same.input.taps={tmp_path}/taps.npy")
    assert np.array_equal(np.load(tmp_path / "o.npy"), 2 * samples.astype(complex))


def test_an_integer_port_takes_other_integers_that_fit(run, tmp_path):
    text = "function = probe.sum\ninput = in.npy\noutput = o.csv\n"
    np.save(tmp_path / "in.npy", np.array([1, 2, 3]))
    run(text)
    assert (tmp_path / "o.csv").read_text() == "1\n3\n6\n"
    np.save(tmp_path / "in.npy", np.array([1, -2]))
    assert "sample 1 has -2, too low for the u32" in run(text, status=1).stderr


def test_an_rtl_sdr_is_centred(run, tmp_path):
    (tmp_path / "rtl.cu8").write_bytes(bytes([0, 255, 127, 128]))
    run(f"input = rtl.cu8\noutput = o.npy\n{SAME}")
    assert np.load(tmp_path / "o.npy").tolist() == [-127.5 + 127.5j, -0.5 + 0.5j]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("input = rec.sigmf-data\nformat = cf32", "it holds ci16 samples, but format = cf32"),
        ("input = rec.sigmf-meta\nrate = 2M", "records a rate of 1000000"),
        ("input = stereo.wav\nchannels = 3", "drop channels"),
        ("input = rec.sigmf-meta\noutput = rec.sigmf-data", "is the input"),
        ("input = rec.sigmf-data\noutput = ./rec.sigmf-meta", "is the input"),
        ("input = mono.wav\nskip = 2s", "it has 500 samples"),
        ("input = mono.wav\nskip = some", "task.conf:3: skip = some"),
        ("input = mono.wav\nrate = 8 furlongs", "task.conf:3: rate = 8 furlongs"),
        ("input = mono.wav\nlatency = 0", "task.conf:3: latency"),
        ("input = rec.sigmf-data\nformat = u8", "u8"),
    ],
)
def test_contradictions_are_refused(run, keys, words):
    assert words in run(f"{keys}\n{SAME}", "--check", status=1).stderr


@MODES
def test_an_error_at_run_time_names_its_step(run, mode):
    shift = "[step tune]\nfunction = signal.shift\nby = 1M\n"
    done = run(f"mode = {mode}\ninput = mono.wav\noutput = o.npy\n{SAME}{shift}", status=1)
    assert "step tune, signal.shift: by = " in done.stderr
