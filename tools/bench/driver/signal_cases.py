"""The jobs of the rows `signal`, `signal-device` and `signal-cpu`: as steps, and as a user of SciPy
or CuPy would write them. The two libraries share their interface, so most jobs are written once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft  # type: ignore[import-untyped]
import scipy.signal  # type: ignore[import-untyped]

from manycore import Step

RATE, STATION_HZ = 2_400_000, 250_000
CHANNELS, DEPTH = 64, 16
PULSE, CHIRP, PULSES = 8192, 1000, 128


class SciPy:
    xp: Any = np
    signal: Any = scipy.signal
    fft: Any = scipy.fft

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
        import cupyx.scipy.signal  # type: ignore[import-not-found]
        import cupyx.signal  # type: ignore[import-not-found]

        self.xp, self.signal, self.fft = cupy, cupyx.scipy.signal, cupyx.scipy.fft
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
