"""Draw signal.png from what spectrogram.conf and radar.conf wrote in the current folder."""

import matplotlib.pyplot as plt
import numpy as np

figure, (sound, raw, found) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")

levels = np.load("spectrogram.npy").T
sound.imshow(levels, origin="lower", aspect="auto", extent=(0, 4, 0, 4), cmap="magma", vmin=78)
sound.set(title="Spectrogram", xlabel="seconds", ylabel="kHz")

detections = np.load("detections.npy")
echoes = np.fromfile("echoes.ci16", "<i2").astype(float).view(complex).reshape(detections.shape)
raw.imshow(np.abs(echoes), origin="lower", aspect="auto", cmap="gray_r")
raw.set(title="Radar input: magnitude", xlabel="range cell", ylabel="pulse")

pulses, cells = np.nonzero(detections)
found.scatter(cells, pulses, s=2, color="crimson")
found.set(title="Radar output: detections", xlabel="range cell", ylabel="pulse")
found.set(xlim=raw.get_xlim(), ylim=raw.get_ylim())

figure.savefig("signal.png", dpi=80)
