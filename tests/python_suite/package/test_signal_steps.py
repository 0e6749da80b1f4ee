"""What travels from step to step of the signal plugin, and what its steps refuse."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal
import signal_references as reference
from gaps import assert_times_include_the_gaps

REAL, COMPLEX = np.ones(600, np.float32), np.ones(600, np.complex64)
ROWS, TAPS, SECTION = REAL.reshape(20, 30), np.ones(3), [[1.0, 0, 0, 1, 0.5, 0]]


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


@pytest.fixture
def run(mc, client):
    """Each step is a name, or a name and its keywords."""

    def submit(x, *steps, **options):
        pairs = [(step, {}) if isinstance(step, str) else step for step in steps]
        return client.submit(
            [mc.Step(f"signal.{name}", **keys) for name, keys in pairs], x, **options
        ).result()

    return submit


@pytest.mark.parametrize("unit", ["linear", "db"])
def test_cfar_takes_the_unit_of_the_step_before(run, unit):
    x = noise(4000, 2).view(np.complex64).ravel()
    x[200::400] = 12
    hits = run(x, ("power", {"unit": unit}), "cfar")
    assert list(np.flatnonzero(hits)) == list(range(200, 4000, 400))


def test_the_rate_becomes_the_spacing_of_bins_and_comes_back(mc, run):
    x = noise(4096, 2)
    spectra = run(
        x,
        ("resample", {"up": 3, "down": 2}),
        ("window", {"size": 100}),
        ("fft", {"size": 128, "bins": "onesided"}),
        rate=8000,
    )
    assert spectra.shape == (62, 2, 65)
    assert (mc.legend(spectra).rate, mc.legend(spectra).spacing) == pytest.approx(
        (120, 12_000 / 128)
    )
    frames = run(spectra, ("fft", {"inverse": True, "bins": "onesided"}))
    assert mc.legend(frames).spacing == pytest.approx(1 / 12_000)
    expected = reference.frames(
        scipy.signal.resample_poly(x, 3, 2), 100, 100
    ) * scipy.signal.get_window("hann", 100)
    np.testing.assert_allclose(frames, np.pad(expected, [(0, 0), (0, 0), (0, 28)]), atol=1e-5)


@pytest.mark.parametrize(("scale", "low", "high"), [("slaney", 0, 8000), ("htk", 300, 3400)])
def test_a_mel_bank_follows_its_definition(run, scale, low, high):
    x, bank = noise(5120), {"mel": 40, "scale": scale, "low": low, "high": high}
    found = run(
        x,
        ("fft", {"size": 512, "bins": "onesided"}),
        ("power", {"unit": "linear"}),
        ("matrix", bank),
        rate=16_000,
    )
    power = np.abs(scipy.fft.rfft(x.reshape(-1, 512).astype(float))) ** 2
    np.testing.assert_allclose(
        found, power @ reference.mel_bank(40, 512, 16_000, low, high, scale), rtol=2e-5
    )


@pytest.mark.parametrize(("new", "old"), [(48_000, 44_100), (48_000, 2_048_000)])
def test_a_ratio_may_be_two_rates(mc, run, new, old):
    x = np.random.default_rng(1).normal(size=(3000, 2))
    found = run(x, ("resample", {"up": new, "down": old}), rate=old)
    np.testing.assert_allclose(found, scipy.signal.resample_poly(x, new, old), atol=1e-5)
    assert mc.legend(found).rate == new


@pytest.mark.parametrize("bins", ["centered", "all"])
@pytest.mark.parametrize(
    ("size", "hz"), [(25, 120), (25, 480), (25, -480), (50, 480), (50, -500), (50, -20)]
)
def test_a_detection_has_its_time_and_frequency(run, size, hz, bins):
    x = np.exp(2j * np.pi * hz * np.arange(3 * size) / 1000) * (np.arange(3 * size) >= 2 * size)
    detect = ("detect", {"places": "units", "threshold": 10})
    found = run(x, ("fft", {"size": size, "bins": bins}), "power", detect, rate=1000)
    np.testing.assert_allclose(found, [[2 * size / 1000, hz, 20 * np.log10(size)]], rtol=1e-5)


@pytest.mark.parametrize("bins", ["centered", "all"])
@pytest.mark.parametrize("cell", [0, -1, 31, -32])
def test_a_target_at_the_edge_of_a_spectrum_counts_once(run, bins, cell):
    x = np.exp(2j * np.pi * cell * np.arange(64) / 64) + 0.01 * noise(64)
    steps = [("window", {"size": 64}), ("fft", {"bins": bins}), "power", ("cfar", {"peaks": True})]
    assert run(x, *steps, ("detect", {"places": "units"}), rate=64)[:, 1].tolist() == [cell]


@pytest.mark.parametrize(("width", "guard"), [(8, 0), (8, 2), (32, 3)])
@pytest.mark.parametrize("rows", [0, 2])
def test_peaks_are_sought_round_the_ends_of_a_spectrum(run, width, guard, rows):
    x = noise(40, 6, 2 * width).view(np.complex64)
    keys = {"train": 3, "guard": guard, "train_rows": rows, "pfa": 0.3}
    power = run(x, "fft", ("power", {"unit": "linear"}))
    reach = [0, rows and 1, max(guard, 1)]
    expected = run(power, ("cfar", keys)) & reference.peaks(power, reach, ring=True)
    assert np.array_equal(run(power, ("cfar", keys | {"peaks": True})), expected)
    assert (expected != run(power, ("cfar", keys)) & reference.peaks(power, reach)).any()


def test_a_whole_matrix_is_transposed(run):
    x = noise(70, 45)
    np.testing.assert_array_equal(run(x, "transpose"), x.T)
    np.testing.assert_array_equal(run(x.ravel(), ("transpose", {"columns": 45})), x.T)


def test_a_task_that_is_large_enough_for_slices_gives_the_same(run):
    """On a GPU it goes in three, whose ends fall inside frames."""
    x, taps, sections = (
        noise(2 * 2_200_001).view(np.complex64),
        noise(700),
        scipy.signal.butter(3, 0.3, output="sos"),
    )
    steps = [
        ("shift", {"by": 0.1}),
        ("fir", {"taps": taps}),
        ("resample", {"down": 3}),
        ("iir", {"sections": sections}),
        ("channelize", {"channels": 4}),
        ("power", {"unit": "linear"}),
        ("average", {"rows": 1000}),
    ]
    y = scipy.signal.resample_poly(reference.filtered(reference.shifted(x, 0.1), taps), 1, 3)
    y = reference.channels(scipy.signal.sosfilt(sections, y), scipy.signal.firwin(64, 1 / 4), 4)
    np.testing.assert_allclose(
        run(x, *steps, rate=1), reference.means(np.abs(y) ** 2, 1000), rtol=1e-4
    )


def test_a_mixer_is_retuned_without_a_jump(mc, client):
    with client.pipeline(mc.Step("signal.shift", by=100), rate=8000) as pipeline:
        pipeline.push(COMPLEX)
        pipeline.set(0, by="-1 kHz")
        pipeline.push(COMPLEX)
        found = np.concatenate([pipeline.pull().data, pipeline.pull().data])
    turns = np.cumsum([0, *[100] * 600, *[-1000] * 599]) / 8000
    np.testing.assert_allclose(found, np.exp(2j * np.pi * turns), atol=1e-6)


@pytest.mark.parametrize(
    ("x", "steps", "complaint"),
    [
        (REAL, [("fir", {"taps": TAPS, "cutoff": 0.5})], "but taps are given"),
        (REAL, [("fir", {"taps": TAPS, "length": 9})], "but taps are given"),
        (REAL, [("fir", {"cutoff": "4 kHz"})], "below 4000 Hz"),
        (REAL, [("fir", {"cutoff": "100 Hz"})], "21 taps; set length to about 801"),
        (REAL, [("fir", {"taps": SECTION})], "as a section is"),
        (REAL, [("resample", {"up": 96002, "down": 96000})], "48001 / 48000 in lowest terms"),
        (REAL, [("fir", {"cutoff": "low"})], "use a frequency such as"),
        (REAL, [("fir", {"along": "rows"})], "the input has none"),
        (REAL, [("window", {"size": 50}), "fir"], "set along"),
        (REAL.reshape(2, 300), ["fir"], r"transpose it to \(samples, channels\)"),
        (REAL, [("shift", {"by": "5k"})], "at most 4000 Hz"),
        (REAL, ["demod"], "the samples are real"),
        (COMPLEX, [("demod", {"kind": "am", "deviation": 100})], "deviation is for kind = fm"),
        (REAL, ["iir"], "there is no filter"),
        (REAL, [("iir", {"deemphasis": "75us", "order": 3})], "order is for"),
        (REAL, [("iir", {"deemphasis": 75})], "a time such as"),
        (REAL, [("iir", {"lowpass": 100, "highpass": 200})], "nothing would pass"),
        (REAL, [("iir", {"sections": SECTION, "lowpass": 100})], "but sections are given"),
        (REAL, [("iir", {"sections": np.ones((2, 5))})], "in rows of 5"),
        (REAL, [("iir", {"sections": [[1.0, 0, 0, 1, -1.5, 0]]})], "section 1 is unstable"),
        (REAL, [("iir", {"sections": [*SECTION, [1.0, 0, 0, 0, 0, 0]]})], "section 2 has a0 = 0"),
        (REAL, [("channelize", {"taps": TAPS, "depth": 4})], "but taps are given"),
        (REAL, [("channelize", {"channels": 16}), "fft"], "16 channels; set along"),
        (REAL, [("fft", {"inverse": True, "bins": "onesided"})], "takes rows of 513"),
        (
            REAL,
            [("fft", {"bins": "centered"}), ("fft", {"inverse": True})],
            "made with bins = centered",
        ),
        (REAL, [("power", {"unit": "linear", "floor": -50})], "floor is for unit = db"),
        (REAL, ["power", "decibels"], "in dB already"),
        (REAL, [("average", {"partial": "drop"})], "set rows"),
        (REAL, ["transpose"], "set columns"),
        (ROWS, [("transpose", {"rows": 5}), ("window", {"size": 8})], "rows of 5; make them equal"),
        (ROWS, [("detect", {"places": "units"})], "spacing is unknown"),
        (ROWS, [("transpose", {"columns": 7})], "rows of 30 already"),
        (ROWS, ["matrix"], "there is no matrix"),
        (ROWS, [("matrix", {"weights": np.ones((7, 30))})], "each of the input's 30 columns"),
        (ROWS, [("matrix", {"weights": np.ones(30), "mel": 4})], "but weights are given"),
        (ROWS, [("matrix", {"mel": 4})], "linear powers of spectra"),
        (REAL, [("power", {"unit": "linear"}), ("cfar", {"unit": "db"})], "the input's is linear"),
        (COMPLEX, [("cfar", {"unit": "db"})], "the input's is amplitude"),
        (REAL, [("cfar", {"train_rows": 2})], "for maps of rows"),
        (ROWS, [("cfar", {"guard_rows": 2})], "needs train_rows"),
        (ROWS, [("detect", {"scale": "1, 2, 3"})], "the input's 2 axes"),
        (REAL, [("detect", {"limit": 599})], "600 detections, but limit = 599"),
    ],
)
def test_what_is_unfit_or_would_be_ignored_is_refused(mc, run, x, steps, complaint):
    with pytest.raises(mc.Error, match=complaint):
        run(x, *steps, rate=8000)


@pytest.mark.parametrize(
    "step",
    [
        ("shift", {"by": 1}),
        ("fir", {"cutoff": "1 Hz"}),
        ("iir", {"lowpass": 1}),
        ("demod", {"deviation": 1}),
        ("window", {"scaling": "density"}),
    ],
)
def test_hertz_need_a_rate(mc, run, step):
    with pytest.raises(mc.Error, match="rate, which is unknown"):
        run(COMPLEX, step)


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [("window", {"size": 96, "hop": 48, "shape": "boxcar"}), ("average", {"rows": 2})],
        [("fir", {"taps": [1.0], "decimate": 4}), ("transpose", {"columns": 8, "rows": 3})],
    ],
)
def test_the_times_of_detections_include_the_gaps(mc, client, steps):
    steps = [*steps, ("detect", {"threshold": 90_000})]
    made = [mc.Step(f"signal.{name}", **keys) for name, keys in steps]
    assert_times_include_the_gaps(client, made)


@pytest.mark.parametrize("origin", ["1, 2", (1, 2), [1.0, np.int32(2)]])
def test_a_number_for_each_axis_may_come_as_a_sequence(run, origin):
    assert run(np.eye(2, dtype="f4"), ("detect", {"origin": origin})).tolist() == [
        [-1, -2, 1],
        [0, -1, 1],
    ]


@pytest.mark.parametrize("ending", ["sigmf-meta", "sigmf"])
def test_a_spectrum_is_read_back_from_sigmf_with_its_legend(mc, run, tmp_path, ending):
    steps = ("fft", {"size": 100, "bins": "centered"}), ("power", {"unit": "linear"})
    powers = run(noise(1000), *steps, rate=8001)
    mc.write_samples(tmp_path / f"saved.{ending}", powers)
    read = mc.read_samples(tmp_path / f"saved.{ending}").samples
    assert mc.legend(read) == mc.legend(powers) == (80.01, "power", "centered bins", 80.01)
    assert np.allclose(run(read, "decibels"), 10 * np.log10(powers), atol=1e-3)


@pytest.mark.parametrize("bins", ["centered", "all"])
def test_a_detection_in_a_channel_is_placed_in_hz(run, bins):
    tone = np.exp(-2j * np.pi * 0.2 * np.arange(20000)).astype(np.complex64)
    steps = [("channelize", {"channels": 5, "bins": bins}), ("power", {"unit": "linear"})]
    steps += [("average", {"rows": 4000}), ("detect", {"threshold": 0.5, "places": "units"})]
    assert run(tone, *steps, rate=1e6)[:, 1].tolist() == [-2e5]
