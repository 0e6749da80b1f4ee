"""Write the made-up recordings of this folder into the current one."""

import json
from pathlib import Path

import numpy as np
import scipy.io.wavfile

rng = np.random.default_rng(1)


def noise(*shape: int) -> np.ndarray:
    return rng.standard_normal((*shape, 2)) @ [1, 1j] / np.sqrt(2)


def turn(turns: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * turns)


def write_sigmf(name: str, samples: np.ndarray, rate: int, about: str) -> None:
    np.stack([samples.real, samples.imag], -1).round().astype("i1").tofile(f"{name}.sigmf-data")
    fields = {"datatype": "ci8", "sample_rate": rate, "num_channels": samples[0].size}
    fields |= {"version": "1.0.0", "description": about}
    meta = {"global": {f"core:{key}": value for key, value in fields.items()}}
    lists = {"captures": [{"core:sample_start": 0}], "annotations": []}
    Path(f"{name}.sigmf-meta").write_text(json.dumps(meta | lists, indent=2) + "\n")


def write_band() -> None:
    t = np.arange(120_000) / 480_000
    band = 60 * turn(120e3 * t + 40e3 / 440 * np.sin(2 * np.pi * 440 * t) / (2 * np.pi))
    for carrier_hz, tone_hz, amplitude in (-150e3, 300, 20), (-60e3, 800, 10):
        band += amplitude * (1 + 0.5 * np.sin(2 * np.pi * tone_hz * t)) * turn(carrier_hz * t)
    about = "FM of 440 Hz at +120 kHz; AM of 300 Hz at -150 kHz, and of 800 Hz at -60 kHz"
    write_sigmf("band", band + noise(len(t)), 480_000, about)


def write_echoes() -> None:
    light, rate, carrier_hz = 299_792_458, 1_000_000, 3e9
    chirp, echoes = turn((np.arange(64) - 32) ** 2 / 128), noise(64, 512)
    pulse_times = np.arange(64)[:, None] * 512 / rate
    for metres, speed, amplitude in (9_000, 30, 0.3), (24_000, -12, 0.2), (51_000, 4, 0.25):
        at = round(2 * metres / light * rate)
        doppler = turn(-2 * speed / light * carrier_hz * pulse_times)
        echoes[:, at : at + 64] += amplitude * doppler * chirp
    about = "Targets at 9, 24 and 51 km, which move away at 30, -12 and 4 m/s"
    write_sigmf("echoes", 16 * echoes.ravel(), rate, about)
    Path("matched.txt").write_text("".join(f"{tap:.7f}\n" for tap in chirp[::-1].conj()))


def write_antennas() -> None:
    def arrivals(degrees: np.ndarray) -> np.ndarray:
        return turn(np.outer(np.sin(np.radians(degrees)), np.arange(8) / 2))

    sources = (noise(2000, 2) * [16, 10]) @ arrivals(np.array([-20, 34]))
    write_sigmf("antennas", sources + 8 * noise(2000, 8), 100_000, "Sources at -20 and 34 degrees")
    np.save("steering.npy", (arrivals(np.arange(-60, 61, 2)).conj().T / 8).astype("c8", order="C"))


def write_sounds() -> None:
    t = np.arange(16_000) / 16_000
    pitch = np.cumsum(160 + 60 * np.sin(2 * np.pi * 1.5 * t)) / 16_000
    voice = sum(turn(k * pitch).imag / k for k in range(1, 25)) * (t < 0.6)
    sounds = voice + turn(2000 * t).imag * (t > 0.7) + 0.003 * rng.standard_normal(len(t))
    scipy.io.wavfile.write("sounds.wav", 16_000, (8000 * sounds).astype(np.int16))


if __name__ == "__main__":
    write_band()
    write_echoes()
    write_antennas()
    write_sounds()
