"""What each signal step should give, from SciPy in double precision. Time runs along axis 0."""

import numpy as np
import scipy.ndimage
import scipy.signal


def frames(x, size, hop, partial="pad"):
    """(frames, channels..., size)"""
    starts = list(range(0, len(x) - size + 1, hop))
    following = starts[-1] + hop if starts else 0
    covered = starts[-1] + size if starts else 0
    if partial == "pad" and max(following, covered) < len(x):
        starts.append(following)
    padded = np.concatenate([x, np.zeros((size, *x.shape[1:]))])
    cut = np.array([padded[at : at + size] for at in starts], padded.dtype)
    return np.moveaxis(cut.reshape(-1, size, *x.shape[1:]), 1, -1)


def filtered(x, taps, axis=0):
    x = np.moveaxis(x, axis, 0)
    y = scipy.signal.fftconvolve(x, taps.reshape(-1, *[1] * (x.ndim - 1)), axes=0)
    return np.moveaxis(y[: len(x)], 0, axis)


def shifted(x, turns):
    return (x.T * np.exp(2j * np.pi * turns * np.arange(len(x)))).T


def turns(x):
    return np.concatenate([np.zeros_like(x[:1].real), np.angle(x[1:] * x[:-1].conj())])


def channels(x, taps, count):
    """By the definition: shift, filter and decimate for each."""
    return np.stack([filtered(shifted(x, -k / count), taps)[::count] for k in range(count)], -1)


def means(x, rows, partial="keep"):
    end = len(x) if partial == "keep" else len(x) - rows + 1
    found = [x[at : at + rows].mean(0) for at in range(0, end, rows)]
    return np.array(found, x.dtype).reshape(-1, *x.shape[1:])


def mel_bank(bands, size, rate, low, high, scale):
    """(bins, bands), as librosa.filters.mel defines it."""
    if scale == "htk":
        edges = np.geomspace(700 + low, 700 + high, bands + 2) - 700
    else:
        growth = np.log(6.4) / 27
        ends = [f * 3 / 200 if f < 1000 else 15 + np.log(f / 1000) / growth for f in (low, high)]
        mels = np.linspace(*ends, bands + 2)
        edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))
    hz = np.fft.rfftfreq(size, 1 / rate)
    bank = np.stack([np.interp(hz, edges[b : b + 3], [0, 1, 0]) for b in range(bands)], -1)
    return bank if scale == "htk" else bank * 2 / (edges[2:] - edges[:-2])


def cfar(power, train, guard, pfa):
    """Each cell's power over its noise, and over its threshold. A box has a side an axis."""
    stencil = np.pad(
        np.zeros([2 * g + 1 for g in guard]), [(t, t) for t in train], constant_values=1
    )
    total = scipy.signal.convolve(power, stencil, "same", method="direct")
    cells = scipy.signal.convolve(np.ones_like(power), stencil, "same", method="direct")
    return power * cells / total, power / (total * (pfa ** (-1 / cells) - 1))


def peaks(power, reach, ring=False):
    modes = ["constant"] * (power.ndim - 1) + ["wrap" if ring else "constant"]
    return power == scipy.ndimage.maximum_filter(power, [2 * r + 1 for r in reach], mode=modes)
