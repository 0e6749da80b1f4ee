"""The plugin of test_python_frameworks.py, which also tries it with "cupy" for ARRAYS."""

import importlib

import manycore

ARRAYS = "torch"
xp = importlib.import_module(ARRAYS)
VECTOR = {"inputs": {"x": "f32[n]"}, "outputs": {"y": "f32[n]"}, "arrays": ARRAYS}
FIXED = {"inputs": {"x": "f32[8,64]"}, "outputs": {"y": "f32[64,8]", "sum": "f64[]"}}
TYPES = "u8|i8|i16|i32|i64|f16|f32|f64|cf32|cf64|bool" + "|bf16" * (ARRAYS == "torch")


@manycore.function(inputs={"x": TYPES}, outputs={"y": TYPES}, arrays=ARRAYS)
def transpose(x):
    return x.T


@manycore.function(**VECTOR, state={"total": "f32[]"})
def running_sum(x, total):
    y = total + x.cumsum(0)
    total += x.sum()
    return y


@manycore.function(**VECTOR, batch=8)
def double(x):
    if (x < 0).any():
        raise ValueError("negative")
    return 2 * x


def spectra(x):
    return abs(xp.fft.fft(x)).swapaxes(-1, -2), x.sum((-1, -2))


@manycore.function(**FIXED, arrays=ARRAYS, capture=True)
def captured(x):
    return spectra(x)


@manycore.function(**FIXED, arrays=ARRAYS, capture=True, batch=5)
def captured_stack(x):
    return spectra(x)


@manycore.function(**FIXED, arrays=ARRAYS, capture=True, batch=2)
def captured_gain(x, gain: float = 2.0):
    return spectra(gain * x)


@manycore.function(**VECTOR, batch=8)
def look_up(x):
    """An index out of range is an assert on a GPU."""
    if ARRAYS == "torch":
        return (10 * xp.arange(4, device=x.device))[x.long()]
    body = "assert(x < 4); y = 10 * x"
    return xp.ElementwiseKernel("T x", "T y", body, "look_up")(x)


@manycore.function(
    inputs={"x": "f32[2]"}, outputs={"i": "u8[]", "f": "f16[]", "d": "f64[]"}, arrays=ARRAYS
)
def narrow(x):
    return xp.asarray(x[0], dtype=xp.int64), x[1], 0.1
