"""The signal plugin against SciPy, through `manycore submit`."""

import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.io.wavfile
import scipy.signal
from signal_references import frames

TYPES = ["f32", "i16", "i8", "cf32", "ci16", "ci8"]
WHOLE = None  # in place of a batch size: one plain task


def make_samples(kind, count, seed=1):
    """Noise of a manycore type: the raw bytes, and the same values in double precision."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype({"f32": "<f4", "i16": "<i2", "i8": "i1"}[kind.removeprefix("c")])
    parts = 2 * count if kind.startswith("c") else count
    if dtype.kind == "f":
        raw = rng.standard_normal(parts).astype(dtype)
    else:
        raw = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, parts, dtype, endpoint=True)
    values = raw.astype(np.float64)
    return raw.tobytes(), values.view(np.complex128) if kind.startswith("c") else values


def lines_of(keys):
    return "".join(f"{key} = {value}\n" for key, value in keys.items())


def task_file(steps, batch, **keys):
    """`steps` holds a function of the plugin and its keys for each step."""
    if batch is WHOLE:
        ((function, params),) = steps
        ports = {key: value for key, value in params.items() if "." in key}
        params = {key: value for key, value in params.items() if key not in ports}
        keys = {"function": f"signal.{function}", **keys, **ports}
        return f"[task]\n{lines_of(keys)}[params]\n{lines_of(params)}"
    text = f"[task]\n{lines_of({'mode': 'stream', 'batch': batch, **keys})}"
    for number, (function, params) in enumerate(steps):
        text += f"[step s{number}]\nfunction = signal.{function}\n{lines_of(params)}"
    return text


@pytest.fixture
def run(manycore, tmp_path):
    """Runs steps on raw bytes of a type, or on an array, and gives the output or the complaint."""

    def submit(steps, data, kind=None, batch=WHOLE, fails=False):
        if kind:
            (tmp_path / "in.raw").write_bytes(data)
            source = {"input": "in.raw", "format": kind}
        else:
            np.save(tmp_path / "in.npy", data)
            source = {"input": "in.npy"}
        (tmp_path / "task.conf").write_text(task_file(steps, batch, **source, output="out.npy"))
        done = manycore("submit", tmp_path / "task.conf", status=int(fails))
        return done.stderr if fails else np.load(tmp_path / "out.npy")

    return submit


def assert_close(found, expected, tolerance=4e-6):
    """Rounding error in these sums follows the size of the whole signal, not of each element."""
    assert found.shape == expected.shape
    assert found.dtype == (np.complex64 if np.iscomplexobj(expected) else np.float32)
    assert np.abs(found - expected).max(initial=0) <= tolerance * np.abs(expected).max(initial=0)


def cfar_margins(power, train, guard, pfa):
    """Each cell's power over its threshold, along the last axis."""
    side = np.ones(train)
    stencil = np.concatenate([side, np.zeros(2 * guard + 1), side])

    def around(row):
        return scipy.signal.convolve(row, stencil, "same", method="direct")

    total = np.apply_along_axis(around, -1, power)
    cells = around(np.ones(power.shape[-1]))
    return power / (total * (pfa ** (-1 / cells) - 1))


def assert_detections(found, margins):
    assert (found.dtype, found.shape) == (np.uint8, margins.shape)
    clear = np.abs(margins - 1) > 1e-4
    assert clear.mean() > 0.99
    assert 0 < found.sum() < found.size
    np.testing.assert_array_equal(found[clear], margins[clear] > 1)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    ("function", "params", "reference"),
    [
        (
            "window",
            {"size": 64},
            lambda x: frames(x, 64, 64) * scipy.signal.get_window("hann", 64),
        ),
        ("fft", {"size": 64}, lambda x: scipy.fft.fft(frames(x, 64, 64))),
        (
            "fir",
            {"decimate": 3},
            lambda x: scipy.signal.lfilter(scipy.signal.firwin(61, 1 / 3), 1, x)[::3],
        ),
        ("power", {"unit": "linear"}, lambda x: np.abs(x) ** 2),
    ],
    ids=["window", "fft", "fir", "power"],
)
def test_each_type_is_read(run, kind, function, params, reference):
    data, values = make_samples(kind, 3001)
    assert_close(run([(function, params)], data, kind, batch=700), reference(values))


@pytest.mark.parametrize(
    ("shape", "size", "hop", "partial", "count", "batch"),
    [
        ("hann", 100, 25, "pad", 1010, 7),
        ("hann", 100, 25, "pad", 1000, 100),
        ("hamming", 100, 25, "drop", 1010, 333),
        ("blackman", 33, 70, "pad", 1000, 16),
        ("blackman", 33, 70, "pad", 1030, 500),
        ("blackmanharris", 512, 1, "pad", 600, WHOLE),
        ("boxcar", 100, 25, "pad", 80, 9),
        ("boxcar", 100, 25, "drop", 80, WHOLE),
    ],
)
def test_window_cuts_and_tapers(run, shape, size, hop, partial, count, batch):
    data, values = make_samples("cf32", count)
    params = {"shape": shape, "size": size, "hop": hop, "partial": partial}
    expected = frames(values, size, hop, partial) * scipy.signal.get_window(shape, size)
    assert_close(run([("window", params)], data, "cf32", batch), expected)


@pytest.mark.parametrize(
    ("size", "count", "batch"),
    [
        (256, 4096, 1024),
        (256, 5000, 100),
        (256, 5000, 1100),
        (2, 9, 1),
        (105, 1000, WHOLE),
        (257, 2000, 600),
        (23 * 4, 1000, WHOLE),
        (29, 1000, 100),
        (2 * 1009, 50_000, WHOLE),
        (101 * 103, 30_000, WHOLE),
        (4096, 1_100_000, WHOLE),
    ],
)
def test_fft_matches_for_any_size_and_batch(run, size, count, batch):
    data, values = make_samples("cf32", count)
    expected = scipy.fft.fft(frames(values, size, size))
    assert_close(run([("fft", {"size": size})], data, "cf32", batch), expected)


@pytest.mark.parametrize(
    ("kind", "size", "params", "reference"),
    [
        ("cf32", 1_048_573, {}, scipy.fft.fft),
        ("f32", 2 * 524_287, {"inverse": "yes"}, scipy.fft.ifft),
    ],
    ids=["prime", "twice-a-prime"],
)
def test_fft_of_a_large_prime_factor_is_not_quadratic(run, kind, size, params, reference):
    """That would take some 10^12 complex products, far more than fit in the tests' patience."""
    data, values = make_samples(kind, size)
    assert_close(run([("fft", {"size": size, **params})], data, kind), reference(values[None]))


@pytest.mark.parametrize("size", [64, 45, 97, 62])
@pytest.mark.parametrize(
    ("params", "reference"),
    [
        ({"bins": "onesided"}, scipy.fft.rfft),
        ({"bins": "centered"}, lambda rows: scipy.fft.fftshift(scipy.fft.fft(rows), -1)),
        ({"inverse": "yes"}, scipy.fft.ifft),
    ],
    ids=["onesided", "centered", "inverse"],
)
def test_fft_orders_its_bins(run, size, params, reference):
    data, values = make_samples("f32", 1000)
    found = run([("fft", {"size": size, "partial": "drop", **params})], data, "f32", 300)
    assert_close(found, reference(frames(values, size, size, "drop")))


@pytest.mark.parametrize(
    ("kind", "tap_type", "length", "decimate"),
    [
        ("f32", np.float64, 1, 1),
        ("f32", np.float32, 777, 1),
        ("ci16", np.float64, 64, 4),
        ("cf32", np.complex64, 1301, 5),
        ("cf32", np.complex128, 100, 8),
        ("f32", np.float32, 3, 7),
        ("cf32", np.float32, 45, 300),
    ],
)
def test_fir_gives_the_same_bits_for_any_batch(run, tmp_path, kind, tap_type, length, decimate):
    data, values = make_samples(kind, 7001)
    taps = make_samples("cf32" if np.dtype(tap_type).kind == "c" else "f32", length, seed=2)[1]
    np.save(tmp_path / "taps.npy", taps.astype(tap_type))
    steps = [("fir", {"input.taps": "taps.npy", "decimate": decimate, "method": "direct"})]
    whole = run(steps, data, kind)
    assert_close(whole, scipy.signal.lfilter(taps, 1, values)[::decimate])
    for batch in (53, 2048):
        np.testing.assert_array_equal(run(steps, data, kind, batch), whole)


@pytest.mark.parametrize("batch", [WHOLE, 4])
def test_fir_takes_a_row_or_column_of_taps_but_no_table(run, tmp_path, batch):
    steps, impulse = [("fir", {"input.taps": "taps.npy"})], np.eye(9, dtype=np.float32)[0]
    taps = np.arange(1.0, 10.0)
    for shape in ((1, 9), (9, 1)):
        np.save(tmp_path / "taps.npy", taps.reshape(shape))
        assert_close(run(steps, impulse, batch=batch), taps)
    np.save(tmp_path / "taps.npy", scipy.signal.butter(4, 0.2, output="sos"))
    assert "table of 2 x 6" in run(steps, impulse, batch=batch, fails=True)


def test_fir_designs_a_low_pass(run):
    impulse = np.zeros(50, np.float32)
    impulse[0] = 1
    found = run([("fir", {"length": 50, "cutoff": 0.3})], impulse)
    assert_close(found, scipy.signal.firwin(50, 0.3))


def test_power_is_in_decibels_above_a_floor(run):
    rows = np.array([[0, 1, 10j], [3 + 4j, 1e-5, np.nan]], np.complex64)
    expected = [[-80, 0, 20], [10 * np.log10(25), -80, np.nan]]
    np.testing.assert_allclose(run([("power", {"floor": -80})], rows), expected, atol=1e-5)


def test_decibels_are_right_over_the_whole_range_of_floats(run):
    odd = [0, -0.0, 1e-45, 1e-39, -1e-39, -1, np.inf, -np.inf, np.nan, -np.nan]
    powers = np.float32([*odd, *np.geomspace(1e-38, 3.4e38, 4001), *np.linspace(0.5, 2, 999), *odd])
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = np.maximum(10 * np.log10(powers, dtype=float), -370)
    found = run([("decibels", {"unit": "linear", "floor": -370})], powers)
    np.testing.assert_allclose(found, expected, rtol=4e-7)


@pytest.mark.parametrize(
    ("kind", "batch"), list(zip(TYPES, [7, 20, 333, WHOLE, 1024, 5000], strict=True))
)
def test_cfar_detects_along_a_stream(run, kind, batch):
    data, values = make_samples(kind, 2000)
    params = {"train": 12, "guard": 3, "pfa": 0.2, "unit": "amplitude"}
    found = run([("cfar", params)], data, kind, batch)
    assert_detections(found, cfar_margins(np.abs(values) ** 2, 12, 3, 0.2))


@pytest.mark.parametrize("unit", ["db", "linear"])
def test_cfar_keeps_within_rows(run, unit):
    power = np.random.default_rng(3).exponential(size=(20, 700))
    power[::2] *= 1e6
    cells = (10 * np.log10(power) if unit == "db" else power).astype(np.float32)
    found = run([("cfar", {"train": 300, "guard": 1, "pfa": 0.05, "unit": unit})], cells)
    assert_detections(found, cfar_margins(power, 300, 1, 0.05))


def test_cfar_raises_false_alarms_at_the_rate_asked(run):
    data, _ = make_samples("cf32", 200_000)
    found = run([("cfar", {"train": 4, "pfa": 0.01})], data, "cf32", 65536)
    assert found.mean() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("batch", [100, 4096, 65536])
def test_spectrogram_of_a_wav_file(manycore, tmp_path, batch):
    data, values = make_samples("i16", 20_000)
    scipy.io.wavfile.write(tmp_path / "in.wav", 8000, np.frombuffer(data, "<i2"))
    steps = [
        ("window", {"size": 256, "hop": 64, "partial": "drop"}),
        ("fft", {"size": 256, "bins": "onesided"}),
        ("power", {}),
    ]
    (tmp_path / "task.conf").write_text(task_file(steps, batch, input="in.wav", output="out.npy"))
    manycore("submit", tmp_path / "task.conf")
    stft = scipy.signal.stft(values, nperseg=256, noverlap=192, boundary=None, padded=False)[2]
    expected = np.abs(stft.T) * scipy.signal.get_window("hann", 256).sum()
    assert_close(10 ** (np.load(tmp_path / "out.npy") / 20), expected)


@pytest.mark.parametrize(
    ("function", "params", "data", "complaint"),
    [
        ("fft", {"size": 16}, np.zeros((4, 32), np.float32), "size = 16, but .* rows of 32"),
        ("fir", {"input.taps": "taps.npy"}, np.zeros(9, np.float32), "taps are complex"),
    ],
)
def test_unfit_input_is_refused(run, tmp_path, function, params, data, complaint):
    np.save(tmp_path / "taps.npy", np.ones(3, np.complex64))
    assert re.search(complaint, run([(function, params)], data, fails=True))


def test_state_survives_a_pause_and_a_swap(start_daemon, build, wait_for, tmp_path):
    """The batches end in the middle of a frame, and out of step with the decimation."""
    daemon = start_daemon()
    batch, sample_bytes = 1001, 8
    data, values = make_samples("cf32", 30 * batch)
    taps = make_samples("f32", 61, seed=2)[1]
    np.save(tmp_path / "taps.npy", taps.astype(np.float32))
    steps = [
        ("fir", {"input.taps": "taps.npy", "decimate": 3}),
        ("window", {"size": 128, "hop": 50}),
        ("fft", {"size": 128}),
    ]
    text = task_file(steps, batch, input="-", format="cf32", output="out.npy")
    (tmp_path / "stream.conf").write_text(text)
    urgent = "[task]\nmode = single\npriority = urgent\nfunction = probe.empty\n"
    (tmp_path / "urgent.conf").write_text(urgent)

    with daemon.cli.start("submit", tmp_path / "stream.conf", stdin=subprocess.PIPE) as stream:

        def feed(begin, end):
            stream.stdin.write(data[begin * batch * sample_bytes : end * batch * sample_bytes])
            stream.stdin.flush()
            wait_for(lambda: daemon.status()["tasks"]["batches"] >= end, f"batch {end}")

        feed(0, 10)
        assert daemon.status()["mode"] == "stream"
        daemon.cli("submit", tmp_path / "urgent.conf")
        feed(10, 20)
        assert daemon.status()["switches"] >= 3
        daemon.cli("plugin", "load", build / "plugins" / "signal.so")
        feed(20, 30)
        stream.stdin.close()
        assert stream.wait() == 0

    assert daemon.status()["handovers"] >= 1
    filtered = scipy.signal.lfilter(taps, 1, values)[::3]
    expected = scipy.fft.fft(frames(filtered, 128, 50) * scipy.signal.get_window("hann", 128))
    assert_close(np.load(tmp_path / "out.npy"), expected)


def test_the_examples_of_the_docs_find_what_was_planted(manycore, root, tool, tmp_path):
    folder, page = root / "docs" / "signal", (root / "docs" / "signal.md").read_text()
    assert (folder / "spectrogram.conf").read_text() in page
    tool(sys.executable, folder / "make_inputs.py", cwd=tmp_path)
    for name in ("spectrogram.conf", "radar.conf"):
        (tmp_path / name).write_text((folder / name).read_text())
        manycore("submit", tmp_path / name)

    sweep_hz = np.load(tmp_path / "spectrogram.npy")[250].argmax() * 8000 / 256
    assert sweep_hz == pytest.approx(100 + 3500 / 4, abs=40)
    detections, pulses = np.load(tmp_path / "detections.npy"), np.arange(200)
    assert detections[pulses, 60 + 63].mean() > 0.95
    assert detections[pulses, np.round(150 + 0.6 * pulses).astype(int) + 63].mean() > 0.95
    assert detections.sum() < 3.1 * len(pulses)
