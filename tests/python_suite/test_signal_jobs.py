"""The task files of config/tasks/signal run as they stand, and find what their recordings hold."""

import json
import shutil

import numpy as np
import pytest
import scipy.io.wavfile
import scipy.signal


@pytest.fixture(
    params=[(), ("--set", "task.batch=1001"), ("--set", "task.mode=multi")],
    ids=["as-it-stands", "in-odd-batches", "as-a-task"],
)
def run(request, manycore, root, tmp_path):
    shutil.copytree(
        root / "config/tasks/signal",
        tmp_path,
        ignore=shutil.ignore_patterns("out"),
        dirs_exist_ok=True,
    )

    def submit(name, *more):
        manycore("submit", tmp_path / f"{name}.conf", *request.param, *more)
        return tmp_path / "out"

    return submit


def fit_tone(samples, rate, hz):
    """Its amplitude, and the root mean square of all else but the mean."""
    turns = 2 * np.pi * hz * np.arange(len(samples)) / rate
    basis = np.column_stack([np.cos(turns), np.sin(turns), np.ones(len(samples))])
    weights = np.linalg.lstsq(basis, samples)[0]
    return np.hypot(*weights[:2]), np.std(samples - basis @ weights)


def test_fm_recovers_its_tone(run):
    rate, sound = scipy.io.wavfile.read(run("fm") / "fm.wav")
    assert (rate, sound.dtype, sound.shape) == (48_000, np.int16, (12_000,))
    amplitude, rest = fit_tone(sound[200:-200] / 32768, rate, 440)
    assert amplitude == pytest.approx(40 / 75 / abs(1 + 2j * np.pi * 440 * 75e-6), rel=0.01)
    assert rest < amplitude / 300


def test_welch_is_scipys(run, tmp_path):
    found = np.load(run("welch") / "welch.npy")
    x = np.fromfile(tmp_path / "data/band.sigmf-data", "i1").astype(float).view(complex)
    density = scipy.signal.welch(x, 480e3, nperseg=1024, detrend=False, return_onesided=False)[1]
    np.testing.assert_allclose(found, [10 * np.log10(np.fft.fftshift(density))], atol=1e-3)


def test_each_am_station_has_its_channel(run):
    out = run("channelize")
    about = json.loads((out / "channels.sigmf-meta").read_text())["global"]
    assert (about["core:sample_rate"], about["core:num_channels"]) == (30_000, 16)
    envelopes = np.load(out / "envelopes.npy")[20:]
    assert fit_tone(envelopes[:, 8 - 5], 30_000, 300)[0] == pytest.approx(10, rel=0.01)
    assert fit_tone(envelopes[:, 8 - 2], 30_000, 800)[0] == pytest.approx(5, rel=0.01)
    assert envelopes[:, [0, 1, 2, 4, 5, 7, 8]].mean() < 0.3


def test_the_radar_finds_each_targets_range_and_speed(run):
    times, metres, speeds, snr = np.loadtxt(run("range-doppler") / "targets.csv", delimiter=",").T
    np.testing.assert_allclose(metres, [9_000, 24_000, 51_000], atol=75)
    np.testing.assert_allclose(speeds, [30, -12, 4], atol=0.77)
    assert (times == 0).all()
    assert (snr > 20).all()


def test_the_radars_measures_hold_for_fewer_pulses(run):
    out = run("range-doppler", "--set", "turn.rows=32", "--set", "taper.size=32")
    times, _, speeds, _ = np.loadtxt(out / "targets.csv", delimiter=",").T
    np.testing.assert_allclose(times, np.repeat([0, 32 * 512e-6], 3))
    np.testing.assert_allclose(speeds, [30, -12, 4] * 2, atol=1.53)


def test_the_strongest_beams_point_at_the_sources(run):
    (levels,) = np.load(run("beamform") / "directions.npy")
    peaks = scipy.signal.find_peaks(levels, height=levels.max() - 6)[0]
    assert list(2 * peaks - 60) == [-20, 34]


def test_a_whistle_is_in_its_mel_band(run):
    levels = np.load(run("mel") / "mel.npy")
    assert levels.shape == (99, 64)
    mels_of_2_khz, mels_of_8_khz = 15 + 27 * np.log([2, 8]) / np.log(6.4)
    assert set(levels[75:].argmax(1)) == {round(65 * mels_of_2_khz / mels_of_8_khz) - 1}
