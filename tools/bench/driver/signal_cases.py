"""The jobs of the signal rows and of `wide`: as steps, and as a user of SciPy or CuPy would write
them. The two libraries share their interface, so most jobs are written once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft  # type: ignore[import-untyped]
import scipy.ndimage  # type: ignore[import-untyped]
import scipy.signal  # type: ignore[import-untyped]

from manycore import Step

RATE, STATION_HZ = 2_400_000, 250_000
CHANNELS, DEPTH = 64, 16
PULSE, CHIRP, PULSES = 8192, 1000, 128


class SciPy:
    xp: Any = np
    signal: Any = scipy.signal
    fft: Any = scipy.fft
    ndimage: Any = scipy.ndimage

    def mix(self, x: Any, turns: float) -> Any:
        phase = np.arange(len(x)) * turns
        angle = (2 * np.pi * (phase - np.rint(phase))).astype(np.float32)
        oscillator = np.empty_like(x)
        np.cos(angle, out=oscillator.real)
        np.sin(angle, out=oscillator.imag)
        return x * oscillator

    def power(self, z: Any) -> Any:
        return z.real**2 + z.imag**2

    def channelize(self, x: Any, taps: Any) -> Any:
        padded = np.concatenate([np.zeros(len(taps) - 1, x.dtype), x[: 1 - CHANNELS]])
        rows = padded.reshape(-1, CHANNELS)
        windows = np.lib.stride_tricks.sliding_window_view(rows, DEPTH, axis=0)
        sums = np.einsum("mcd,dc->mc", windows, taps[::-1].reshape(DEPTH, CHANNELS))
        return scipy.fft.fft(np.roll(sums, 1, axis=1), overwrite_x=True)


class CuPy(SciPy):
    """With a kernel of its own for each step that would take several."""

    def __init__(self) -> None:
        import cupy  # type: ignore[import-not-found]
        import cupyx.scipy.fft  # type: ignore[import-not-found]
        import cupyx.scipy.ndimage  # type: ignore[import-not-found]
        import cupyx.scipy.signal  # type: ignore[import-not-found]
        import cupyx.signal  # type: ignore[import-not-found]

        self.xp, self.signal, self.fft = cupy, cupyx.scipy.signal, cupyx.scipy.fft
        self.ndimage = cupyx.scipy.ndimage
        self._channelize = cupyx.signal.channelize_poly
        mixing = """double phase = i * turns; float s, c;
                    sincospif(2 * (float)(phase - rint(phase)), &s, &c);
                    y = x * complex<float>(c, s)"""
        squaring = "p = z.real() * z.real() + z.imag() * z.imag()"
        self._mix = cupy.ElementwiseKernel("complex64 x, float64 turns", "complex64 y", mixing)
        self._power = cupy.ElementwiseKernel("complex64 z", "float32 p", squaring)

    def mix(self, x: Any, turns: float) -> Any:
        return self._mix(x, turns)

    def power(self, z: Any) -> Any:
        return self._power(z)

    def channelize(self, x: Any, taps: Any) -> Any:
        return self._channelize(x, taps, CHANNELS).T


@dataclass
class Case:
    samples: Any
    steps: list[Step]
    constants: list[Any]  # which the baseline holds where it works
    baseline: Callable[..., Any]  # takes a library, the samples and the constants
    as_in_cupy: Callable[[], Any] | None = None  # CuPy's result, where that is not SciPy's


def noise(count: int, seed: int = 1) -> Any:
    return np.random.default_rng(seed).standard_normal(2 * count, np.float32).view(np.complex64)


def low_pass(length: int, cutoff: float, **options: Any) -> Any:
    return scipy.signal.firwin(length, cutoff, **options).astype(np.float32)


def fm(x: Any) -> Case:
    def receive(library: SciPy, x: Any, wide: Any, narrow: Any) -> Any:
        y = library.signal.upfirdn(wide, library.mix(x, -STATION_HZ / RATE), 1, 10)
        turns = library.xp.zeros(-(-len(x) // 10), "float32")
        turns[1:] = library.xp.angle(y[1 : len(turns)] * y[: len(turns) - 1].conj())
        return library.signal.upfirdn(narrow, turns, 1, 5)[: -(-len(turns) // 5)]

    t = np.arange(RATE // 1000) / RATE  # one period of the tone, and many of the carrier
    station = np.exp(2j * np.pi * STATION_HZ * t + 50j * np.sin(2 * np.pi * 1000 * t))
    steps = [
        Step("signal.shift", by=-STATION_HZ),
        Step("signal.fir", decimate=10, length=201, cutoff="100 kHz"),
        Step("signal.demod"),
        Step("signal.fir", decimate=5),
    ]
    samples = np.resize(station.astype(np.complex64), len(x)) + np.float32(0.05) * x
    return Case(samples, steps, [low_pass(201, 100e3, fs=RATE), low_pass(101, 1 / 5)], receive)


def resample(x: Any) -> Case:
    def change(library: SciPy, x: Any, taps: Any) -> Any:
        return library.signal.resample_poly(x, 2, 3, window=taps)

    taps = low_pass(61, 1 / 3, window=("kaiser", 5.0))
    return Case(x, [Step("signal.resample", up=2, down=3)], [taps], change)


def welch(x: Any) -> Case:
    def estimate(library: SciPy, x: Any, taper: Any) -> Any:
        return library.signal.welch(x, RATE, taper, 1024, detrend=False, return_onesided=False)[1]

    steps = [
        Step("signal.window", size=1024, hop=512, scaling="density", partial="drop"),
        Step("signal.fft"),
        Step("signal.power", unit="linear"),
        Step("signal.average"),
    ]
    return Case(x, steps, [scipy.signal.get_window("hann", 1024).astype(np.float32)], estimate)


def channelize(x: Any) -> Case:
    def as_in_cupy() -> Any:
        """It keeps the last of each CHANNELS results, and not the first."""
        delayed = np.concatenate([x[:1] * 0, x, x[: CHANNELS - 1]])
        return SciPy().channelize(delayed, taps)[1:]

    taps = low_pass(CHANNELS * DEPTH, 1 / CHANNELS)
    steps = [Step("signal.channelize", channels=CHANNELS, depth=DEPTH)]
    return Case(x, steps, [taps], lambda library, *arrays: library.channelize(*arrays), as_in_cupy)


def range_doppler(x: Any) -> Case:
    def draw_maps(library: SciPy, x: Any, response: Any) -> Any:
        spectra = library.fft.fft(x.reshape(-1, pulses, PULSE))
        spectra *= response
        ranges = library.fft.ifft(spectra, norm="forward", overwrite_x=True)
        return library.power(library.fft.fft(ranges.swapaxes(1, 2), overwrite_x=True))

    pulses = min(PULSES, len(x) // PULSE)
    echoes = x.copy()
    # With each pulse's end blanked, a circular convolution is the same as a filter.
    echoes.reshape(-1, PULSE)[:, 1 - CHIRP :] = 0
    matched = np.exp(-0.5j * np.pi * np.arange(CHIRP)[::-1] ** 2 / CHIRP).astype(np.complex64)
    steps = [
        Step("signal.fir", taps=matched),
        Step("signal.transpose", rows=pulses, columns=PULSE),
        Step("signal.fft"),
        Step("signal.power", unit="linear"),
    ]
    return Case(echoes, steps, [scipy.fft.fft(matched, PULSE, norm="forward")], draw_maps)


def long_fir(x: Any) -> Case:
    def convolve(library: SciPy, x: Any, taps: Any) -> Any:
        return library.signal.oaconvolve(x, taps)[: len(x)]

    taps = noise(8192, seed=2)
    return Case(x, [Step("signal.fir", taps=taps)], [taps], convolve)


CASES = {job.__name__: job for job in (fm, resample, welch, channelize, range_doppler, long_fir)}


def single_steps(count: int) -> list[Case]:
    """For the row `wide`: each function of `signal` and `array` by itself."""

    def alone(name: str, x: Any, baseline: Any, *constants: Any, **keywords: Any) -> Case:
        function = name if "." in name else f"signal.{name}"
        return Case(x, [Step(function, **keywords)], [*constants], baseline)

    def fir(library: SciPy, x: Any, taps: Any) -> Any:
        """Each library's quickest way for so few taps."""
        if library.xp is np:
            return library.signal.oaconvolve(x, taps)[: len(x)]
        return library.signal.upfirdn(taps, x)[: len(x)]

    def demodulate(library: SciPy, x: Any) -> Any:
        turns = library.xp.zeros(len(x), "float32")
        turns[1:] = library.xp.angle(x[1:] * x[:-1].conj())
        return turns

    def cfar(library: SciPy, cells: Any, weights: Any) -> Any:
        return (cells > library.ndimage.correlate1d(cells, weights, axis=1)).astype("uint8")

    def detect(library: SciPy, cells: Any) -> Any:
        places = library.xp.nonzero(cells > 100)
        return library.xp.stack([each.astype("float64") for each in (*places, cells[places])], 1)

    x = noise(count)
    rows, real = x.reshape(-1, 1024), x.real.copy()
    tone = np.exp(1j * np.cumsum(np.clip(real, -2, 2), dtype=float)).astype(np.complex64)
    cells = np.random.default_rng(2).random(rows.shape, np.float32) + np.float32(0.5)
    cells.reshape(-1)[::97] = 1000  # so that no cell lies near a threshold
    guarded = np.repeat([1e-6 ** (-1 / 32) - 1, 0], [16, 5]).astype(np.float32)
    guarded = np.concatenate([guarded, guarded[:16]])
    taps, weights = low_pass(65, 0.25), noise(64 * 16, seed=2).reshape(64, 16)
    sections = scipy.signal.butter(4, 0.2, output="sos").astype(np.float32)
    taper = scipy.signal.get_window("hann", 1024).astype(np.float32)
    return [
        alone("shift", x, lambda lib, x: lib.mix(x, STATION_HZ / RATE), by=STATION_HZ),
        alone("fir", x, fir, taps, taps=taps),
        resample(x),
        alone(
            "iir", real, lambda lib, x, sos: lib.signal.sosfilt(sos, x), sections, sections=sections
        ),
        channelize(x),
        alone("demod", tone, demodulate),
        alone("window", x, lambda _, x, taper: x.reshape(-1, 1024) * taper, taper),
        alone("fft", rows, lambda lib, x: lib.fft.fft(x)),
        alone("power", x, lambda lib, x: lib.power(x), unit="linear"),
        alone("decibels", cells, lambda lib, x: 10 * lib.xp.log10(x), unit="linear"),
        alone("average", cells, lambda _, x: x.mean(axis=0)),
        alone("transpose", rows, lambda _, x: x.T.copy(order="C")),
        alone("matrix", x.reshape(-1, 64), lambda _, x, w: x @ w, weights, weights=weights),
        alone("cfar", cells, cfar, guarded, unit="linear"),
        alone("detect", cells, detect, threshold=100),
        alone("array.copy", x, lambda _, x: x.copy()),
    ]
