"""Draw a picture of each job, from the out/ of config/tasks/signal, into the current folder."""

import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import scipy.io.wavfile

OUT = Path(sys.argv[1])


def fm(axes: Any) -> None:
    rate, sound = scipy.io.wavfile.read(OUT / "fm.wav")
    axes.plot(1000 * np.arange(1200) / rate, sound[:1200] / 32768)
    axes.set(xlabel="ms", ylabel="of full scale")


def welch(axes: Any) -> None:
    axes.plot(np.arange(-512, 512) * 480 / 1024, np.load(OUT / "welch.npy")[0], linewidth=1)
    axes.set(xlabel="kHz", ylabel="dB for each Hz")


def channelize(axes: Any) -> None:
    envelopes = np.load(OUT / "envelopes.npy")[:450].T
    axes.imshow(
        envelopes, origin="lower", aspect="auto", extent=(0, 15, -255, 225), interpolation="nearest"
    )
    axes.set(xlabel="ms", ylabel="kHz")


def range_doppler(axes: Any) -> None:
    extent = (-63.5 * 0.149896, 448.5 * 0.149896, -31.5 * 1.52483, 32.5 * 1.52483)
    levels = np.load(OUT / "maps.npy")[0].T
    axes.imshow(levels, aspect="auto", extent=extent, cmap="gray_r", vmin=np.median(levels))
    _, metres, speeds, _ = np.loadtxt(OUT / "targets.csv", delimiter=",").T
    axes.scatter(metres / 1000, speeds, s=200, facecolors="none", edgecolors="crimson")
    axes.set(xlabel="km", ylabel="m/s", xlim=(0, extent[1]))


def beamform(axes: Any) -> None:
    axes.plot(np.arange(-60, 61, 2), np.load(OUT / "directions.npy")[0])
    axes.set(xlabel="degrees", ylabel="dB")


def mel(axes: Any) -> None:
    axes.imshow(
        np.load(OUT / "mel.npy").T,
        origin="lower",
        aspect="auto",
        extent=(0, 1, 0, 64),
        cmap="magma",
    )
    axes.set(xlabel="seconds", ylabel="band")


for draw in fm, welch, channelize, range_doppler, beamform, mel:
    figure, axes = plt.subplots(figsize=(8, 2.2), layout="constrained")
    draw(axes)
    figure.savefig(f"{draw.__name__.replace('_', '-')}.png", dpi=80)
