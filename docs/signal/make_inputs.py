"""Write the inputs of spectrogram.conf and radar.conf into the current folder."""

import numpy as np
import scipy.io.wavfile
import scipy.signal

RATE_HZ = 8000
PULSES, RANGES, CHIRP = 200, 512, 64
# The range at the first pulse, its change with each, and the echo's amplitude over the noise's.
TARGETS = [(60, 0.0, 1.2), (150, 0.6, 0.9), (420, -0.5, 1.0)]


def write_sound(rng: np.random.Generator) -> None:
    time = np.arange(4 * RATE_HZ) / RATE_HZ
    sweep = scipy.signal.chirp(time, 100, time[-1], 3600, "quadratic")
    warble = np.sin(2 * np.pi * 2400 * time + 250 * np.sin(2 * np.pi * 1.5 * time))
    beeps = np.sin(2 * np.pi * 900 * time) * (time % 0.5 < 0.2)
    sound = sweep + 0.5 * warble + 0.3 * beeps + 0.05 * rng.standard_normal(time.size)
    scipy.io.wavfile.write("sound.wav", RATE_HZ, (12000 * sound).astype(np.int16))


def write_echoes(rng: np.random.Generator) -> None:
    chirp = np.exp(1j * np.pi * (np.arange(CHIRP) - CHIRP / 2) ** 2 / CHIRP)
    echoes = rng.standard_normal((PULSES, 2 * RANGES)).view(np.complex128) / np.sqrt(2)
    for pulse, row in enumerate(echoes):
        for start, speed, amplitude in TARGETS:
            at = round(start + speed * pulse)
            row[at : at + CHIRP] += amplitude * np.exp(2j * np.pi * rng.random()) * chirp
    (1000 * echoes).view(np.float64).astype("<i2").tofile("echoes.ci16")
    np.save("matched.npy", chirp[::-1].conj())


if __name__ == "__main__":
    write_sound(np.random.default_rng(1))
    write_echoes(np.random.default_rng(2))
