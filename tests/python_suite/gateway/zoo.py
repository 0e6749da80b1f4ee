"""The plugin that the gateway's calls are tested with."""

import time
from pathlib import Path
from typing import Literal

import numpy as np

import manycore

__version__ = "7"


@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[n]"})
def scale(x, factor: float = 2.0, gate: str = ""):
    while gate and not Path(gate).exists():
        time.sleep(0.002)
    if len(x) and x[0] == -1:
        raise RuntimeError("no luck today")
    return x * factor


@manycore.function(outputs={"text": "u8[200]"})
def params(count=3, real=0.5, flag=False, text="", kind: Literal["a", "b"] = "b"):
    return np.frombuffer(repr((count, real, flag, text, kind)).encode().ljust(200), "u1")


@manycore.function(
    inputs={"image": "f16[3,4,4]", "bias": "f32[3]"},
    outputs={"logits": "f32[3]", "flipped": "f16[3,4,4]"},
    batch=8,
)
def classify(image, bias=None):
    return image.astype("f4").sum(axis=(2, 3)) + (0 if bias is None else bias), image[:, ::-1]


@manycore.function(inputs={"z": "cf32[n]"}, outputs={"w": "cf32[n]"})
def turn(z):
    return z * 1j
