"""Random trials of each signal step: an input, its keywords, and what SciPy makes of them."""

from dataclasses import dataclass, field

import numpy as np
import scipy.fft
import scipy.signal
import signal_references as reference

RATE = 48_000


@dataclass
class Trial:
    x: np.ndarray
    keys: dict
    expected: np.ndarray
    rate: float = RATE  # of the output
    tolerance: float = 4e-6  # of the largest value, since rounding follows the whole signal's size
    unsure: np.ndarray = field(default_factory=lambda: np.False_)  # where rounding may decide


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def noise(rng, shape, is_complex=None):
    """Whole numbers, so that every type of sample can hold them."""
    is_complex = pick(rng, False, True) if is_complex is None else is_complex
    parts = rng.integers(-128, 128, (2, *shape)).astype(np.float64)
    return parts[0] + 1j * parts[1] if is_complex else parts[0]


def stream(rng, is_complex=None, most=30_000):
    channels = pick(rng, (), (), (), (2,), (3,), (2, 3), (33,))
    steps = pick(rng, 1, 50, 700, most, most) // int(np.prod(channels)) + rng.integers(1, 40)
    return noise(rng, (steps, *channels), is_complex)


def taps_for(rng, x, count):
    taps = noise(rng, (count,), None if np.iscomplexobj(x) else False) + 0.5
    return taps, taps.astype(np.complex64 if np.iscomplexobj(taps) else pick(rng, "f4", "f8"))


def window(rng):
    x, size = stream(rng), pick(rng, 16, 100, 256)
    keys = {"size": size, "hop": pick(rng, size, size // 4, size + 7)}
    keys |= {"shape": pick(rng, "hann", "blackman"), "partial": pick(rng, "pad", "drop")}
    keys |= {"scaling": pick(rng, "none", "spectrum", "density")}
    taper = scipy.signal.get_window(keys["shape"], size)
    gains = {"none": 1, "spectrum": taper.sum(), "density": np.sqrt(RATE * (taper**2).sum())}
    frames = reference.frames(x, size, keys["hop"], keys["partial"])
    return Trial(x, keys, frames * taper / gains[keys["scaling"]], RATE / keys["hop"])


def fft(rng):
    size = pick(rng, 12, 45, 64, 97, 128, 256, 512, 1024, 2048, 4096, 8192)
    bins, source = pick(rng, "all", "centered", "onesided"), pick(rng, "stream", "rows", "padded")
    if source == "stream":
        x, keys, rate = stream(rng), {"size": size, "along": "time"}, RATE / size
        rows = reference.frames(x, size, size)
    else:
        x = rows = noise(
            rng, (rng.integers(1, 40), *pick(rng, (), (3,)), size - 2 * (source == "padded"))
        )
        keys, rate = {"size": size} if source == "padded" else {}, RATE
    spectra = scipy.fft.fft(rows, size)
    spectra = scipy.fft.fftshift(spectra, -1) if bins == "centered" else spectra
    return Trial(
        x,
        {**keys, "bins": bins},
        spectra[..., : size // 2 + 1 if bins == "onesided" else size],
        rate,
    )


def fft_inverse(rng):
    size, bins = pick(rng, 12, 45, 64, 97, 1024), pick(rng, "all", "centered", "onesided")
    x = noise(rng, (rng.integers(1, 40), size // 2 + 1 if bins == "onesided" else size), True)
    rows = scipy.fft.ifftshift(x, -1) if bins == "centered" else x
    expected = scipy.fft.irfft(x, size) if bins == "onesided" else scipy.fft.ifft(rows)
    return Trial(x, {"inverse": True, "bins": bins, "size": size * (size % 2)}, expected)


def fir(rng):
    x, decimate = stream(rng), pick(rng, 1, 1, 2, 3, 10, 16, 300)
    keys = {"decimate": decimate, "method": pick(rng, "auto", "direct", "fft")}
    if pick(rng, False, True, True):
        taps, keys["taps"] = taps_for(rng, x, pick(rng, 1, 7, 64, 201, 1000, 2049, 5200))
    else:
        keys |= {"length": 51, "cutoff": "3 kHz"}
        taps = scipy.signal.firwin(51, 3000, fs=RATE)
    whole = reference.filtered(x, taps)
    scale = np.abs(whole).max() / np.abs(whole[::decimate]).max()
    return Trial(x, keys, whole[::decimate], RATE / decimate, 6e-6 * scale)


def fir_of_rows(rng):
    x = noise(rng, (rng.integers(1, 9), *pick(rng, (), (2,)), pick(rng, 20, 501, 9000)))
    taps, given = taps_for(rng, x, pick(rng, 5, 300))
    keys = {"taps": given, "decimate": pick(rng, 1, 4), "along": "rows"}
    return Trial(x, keys, reference.filtered(x, taps, -1)[..., :: keys["decimate"]])


def resample(rng):
    x = stream(rng)
    up, down = pick(rng, (2, 3), (3, 2), (4, 6), (1, 5), (5, 1), (160, 147), (3, 400), (7, 7))
    keys, options = {"up": up, "down": down}, {}
    if up != down and pick(rng, False, False, True):
        options["window"], keys["taps"] = taps_for(rng, x.real, pick(rng, 30, 301))
    return Trial(x, keys, scipy.signal.resample_poly(x, up, down, **options), RATE * up / down)


def shift(rng):
    x, hz = stream(rng), pick(rng, 0, RATE / 2, rng.uniform(-RATE / 2, RATE / 2), -1000)
    return Trial(x, {"by": hz}, reference.shifted(x, hz / RATE), tolerance=4e-7)


def demod(rng):
    x = stream(rng, True)
    if pick(rng, False, False, True):
        return Trial(x, {"kind": "am"}, np.abs(x))
    keys, gain = pick(rng, ({}, 1), ({"deviation": "5k"}, RATE / (2 * np.pi * 5000)))
    turns = reference.turns(x)
    return Trial(x, keys, gain * turns, unsure=np.abs(turns) > 3.1415)


def iir(rng):
    def butter(order, hz, kind):
        return scipy.signal.butter(order, hz, kind, fs=RATE, output="sos")

    x, order, pole = stream(rng), int(rng.integers(1, 9)), np.exp(-1 / (75e-6 * RATE))
    given = scipy.signal.ellip(pick(rng, 1, 4, 16), 0.1, 60, [0.2, 0.3], "bandpass", output="sos")
    keys, sections = pick(
        rng,
        ({"sections": 2 * given}, given),
        ({"lowpass": 4000, "order": order}, butter(order, 4000, "low")),
        ({"highpass": "5 Hz", "order": order}, butter(order, 5, "high")),
        ({"lowpass": "3.4k", "highpass": 300}, [*butter(4, 3400, "low"), *butter(4, 300, "high")]),
        ({"deemphasis": "75us"}, [[1 - pole, 0, 0, 1, -pole, 0]]),
    )
    return Trial(x, keys, scipy.signal.sosfilt(sections, x, axis=0), tolerance=3e-7)


def channelize(rng):
    x, count = stream(rng, most=9000), pick(rng, 2, 5, 16, 64)
    keys = {"channels": count, "bins": pick(rng, "all", "centered")}
    if pick(rng, False, True):
        taps, keys["taps"] = taps_for(rng, x.real, pick(rng, 3, 10 * count + 1))
    else:
        keys["depth"] = pick(rng, 3, 16)
        taps = scipy.signal.firwin(count * keys["depth"], 1 / count)
    found = reference.channels(x, taps, count)
    return Trial(
        x,
        keys,
        scipy.fft.fftshift(found, -1) if keys["bins"] == "centered" else found,
        RATE / count,
    )


def average(rng):
    x, rows = stream(rng), pick(rng, 0, 1, 7, 65, 500, 5000)
    keys = {"rows": rows, "partial": pick(rng, "keep", "drop") if rows else "keep"}
    return Trial(x, keys, reference.means(x, rows or len(x), keys["partial"]), rows and RATE / rows)


def transpose(rng):
    rows, columns = pick(rng, 3, 32, 50), pick(rng, 2, 32, 77)
    source, partial = pick(rng, "flat", "rows", "planes"), pick(rng, "pad", "drop")
    if source == "planes":
        x = noise(rng, (rng.integers(1, 9), rows, columns))
        return Trial(x, {}, x.swapaxes(1, 2))
    x, keys = noise(rng, (rng.integers(1, 300), columns)), {"rows": rows, "partial": partial}
    blocks = reference.frames(x, rows, rows, partial)
    if source == "rows":
        return Trial(x, keys, blocks, RATE / rows)
    return Trial(x.ravel(), {**keys, "columns": columns}, blocks, RATE / rows / columns)


def matrix(rng):
    x = noise(rng, (rng.integers(1, 900), *pick(rng, (), (2,)), pick(rng, 2, 8, 300)))
    weights = noise(
        rng, (x.shape[-1], *pick(rng, (), (1,), (5,), (70,))), None if np.iscomplexobj(x) else False
    )
    return Trial(x, {"weights": weights}, x @ weights)


def power(rng):
    x = stream(rng)
    return Trial(x, {"unit": "linear"}, np.abs(x) ** 2)


def decibels(rng):
    x = stream(rng)
    return Trial(
        x, {"unit": "amplitude", "floor": 3}, 10 * np.log10(np.maximum(np.abs(x) ** 2, 10**0.3))
    )


def cfar(rng):
    train, guard = pick(rng, 3, 9), pick(rng, 0, 2)
    keys = {
        "train": train,
        "guard": guard,
        "pfa": 0.1,
        "gives": "snr",
        "peaks": pick(rng, False, True),
    }
    shape, trains, guards, more = pick(
        rng,
        ((3000,), [train], [guard], {}),
        ((700, 2), [train, 0], [guard, 0], {}),
        ((200, 5), [train, 0], [guard, 0], {"along": "time"}),
        ((30, 70), [0, train], [0, guard], {}),
        ((50, 40), [2, train], [1, guard], {"train_rows": 2, "guard_rows": 1}),
        ((5, 20, 30), [0, 4, train], [0, 0, guard], {"train_rows": 4}),
    )
    x = rng.standard_normal((*shape, 2), np.float32).astype(np.float64) @ [1, 1j]
    snr, margins = reference.cfar(np.abs(x) ** 2, trains, guards, 0.1)
    hits = margins > 1
    if keys["peaks"]:
        hits &= reference.peaks(
            np.abs(x) ** 2, [t and max(g, 1) for t, g in zip(trains, guards, strict=True)]
        )
    return Trial(x, keys | more, snr * hits, unsure=np.abs(margins - 1) < 1e-4)


def detect(rng):
    x = noise(rng, pick(rng, (5000,), (100, 37), (9, 20, 30)), False)
    origin, scale = rng.integers(0, 9, x.ndim), rng.integers(1, 9, x.ndim) / 4
    keys = {
        "threshold": pick(rng, 0, 120, 200),
        "origin": ", ".join(map(str, origin)),
        "scale": ",".join(map(str, scale)),
    }
    hits = x > keys["threshold"]
    return Trial(x, keys, np.column_stack([(np.argwhere(hits) - origin) * scale, x[hits]]), 0, 0)


TRIALS = [window, fft, fft_inverse, fir, fir_of_rows, resample, shift, demod, iir, channelize]
TRIALS += [average, transpose, matrix, power, decibels, cfar, detect]
