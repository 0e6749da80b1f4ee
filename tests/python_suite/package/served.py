"""The plugin of test_python_plugins.py."""

import ctypes
import os
import time
from typing import Literal

import numpy as np

import manycore

__version__ = "7"
VECTOR = {"inputs": {"x": "f32[n]"}, "outputs": {"y": "f32[n]"}}


@manycore.function(**VECTOR)
def scale(x, factor: float = 2):
    """Multiply by a
    factor.

    More."""
    x *= factor
    return x


@manycore.function(outputs={"text": "u8[200]"})
def params(count=3, real=0.5, flag=False, text="é", kind: Literal["a", "b", 5] = "b"):
    return np.frombuffer(repr((count, real, flag, text, kind)).encode().ljust(200), "u1")


@manycore.function(inputs={"a": "f64[n,k]", "b": "f64[k,m]"}, outputs={"c": "f64[n,m]"})
def product(a, b):
    return a @ b


@manycore.function(
    inputs={"image": "u8[h,w,3]"},
    outputs={"small": "u8[3,w/2,h/2]", "rows": "i64[h]", "mean": "f32[]", "big": "u8[h+pad,2*w]"},
)
def pictures(image, pad: int = 1):
    big = np.pad(image[..., 0].repeat(2, axis=1), ((0, pad), (0, 0)))
    small = image[::2, ::2].T
    return {"rows": image.sum(axis=(1, 2)), "small": small, "mean": image.mean(), "big": big}


TYPES = "u8|i8|u16|i16|u32|i32|u64|i64|f16|f32|f64|ci8|ci16|cf32|cf64|bf16|bool"


@manycore.function(inputs={"x": TYPES}, outputs={"y": TYPES})
def flip(x):
    return x[::-1]


@manycore.function(inputs={"x": "f32[n]", "mask": "bool[n]"}, outputs={"y": "f32[n]"})
def select(x, mask=None):
    return x[x > 0 if mask is None else mask]


@manycore.function(**VECTOR, state={"total": "f64[]", "calls": "i32[2]"})
def running_sum(x, total, calls):
    y = total + np.cumsum(x, dtype=np.float64)
    total += x.sum()
    calls += 1
    return y


@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[n+by]"}, state={"held": "f32[by]"})
def delay(x, held, is_last, by: int = 3):
    line = np.concatenate([held, x])
    held[:] = line[len(x) :]
    return line if is_last else line[: len(x)]


@manycore.function(
    inputs={"x": "f32[n,c]"},
    outputs={"y": "f32[n,c]"},
    state={"last": "f32[n,c]", "calls": "i32[]"},
)
def previous(x, last, calls):
    calls += 1
    y, last[...] = last + 1000 * calls, x
    return y


@manycore.function(inputs={"x": "f32[4]"}, outputs={"y": "f32[4]"}, state={"held": "f32[4]"})
def lag(x, held, is_last):
    y = held.copy()
    held[: len(x)] = x
    return y


@manycore.function(
    inputs={"x": "f32[n]", "window": "f32[n]"}, outputs={"y": "f32[]"}, state={"sums": "f32[n]"}
)
def weighed(x, window, sums, is_last):
    sums[: len(x)] += x
    return sums @ window


@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[n//k]", "z": "f32[n]"})
def misspelt(x, k: int = 1):
    return {"y": x, "Z": x}


@manycore.function(inputs={"x": "f32[2,3]"}, outputs={"y": "i32[3,2]"})
def wrong(x, how: Literal["no", "shape", "type", "none", "many", "mask", "exit", "refuse"] = "no"):
    if how == "exit":
        raise SystemExit(3)
    if how == "refuse":
        raise manycore.InvalidError("not\ntoday")
    y = x.astype(int)
    if how == "mask":
        return np.ma.masked_equal(y.T, 1)
    return {"no": y.T, "shape": y, "type": x.T / 2, "none": None, "many": (y.T, y.T)}[how]


@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[n]", "rows": "i32[]"}, batch=8)
def stacked(x, add: float = 0.0):
    """A row that starts with a negative number misbehaves."""
    for first in x[:, :1].ravel():
        if first == -1:
            raise ValueError(f"these rows are bad: {x.tolist()}")
        if first == -2:
            ctypes.string_at(8)
        while first == -3:
            pass
        if first == -4:
            time.sleep(1000)
        if first == -5:
            ctypes.PyDLL(None).sleep(1000)  # keeps the GIL
    return x + add, np.full(len(x), len(x))


@manycore.function(outputs={"pid": "i64[]"})
def pid():
    return os.getpid()


@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[]"})
def mean(x):
    return x.mean()


class Model:
    def predict(self, x):
        return -x


predict = Model().predict
one = manycore.function(**VECTOR)(predict)
many = manycore.function(**VECTOR, batch=4)(predict)
