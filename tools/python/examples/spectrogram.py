"""A streamed spectrogram, which follows a rising tone in constant memory."""

import numpy as np

import manycore
from manycore import Step

RATE_HZ = 8000
SECONDS = 4
BATCH = 4000
SIZE = 256


def microphone():
    """Stands in for a live source: a tone that rises from 500 Hz by 500 Hz a second."""
    for start in range(0, SECONDS * RATE_HZ, BATCH):
        t = np.arange(start, start + BATCH) / RATE_HZ
        yield np.sin(2 * np.pi * (500 * t + 250 * t**2)).astype(np.float32)


with manycore.Client() as client:
    pipeline = client.pipeline(
        Step("signal.window", size=SIZE, hop=SIZE // 2),
        Step("signal.fft", size=SIZE, bins="onesided"),
        Step("signal.power"),
    )
    frames = 0
    for levels in pipeline.stream(microphone()):  # a row for each frame, in dB
        frames += len(levels)
        middle_s = frames * (SIZE // 2) / RATE_HZ
        print(f"{middle_s:.2f} s: {levels[-1].argmax() * RATE_HZ / SIZE:.0f} Hz")
