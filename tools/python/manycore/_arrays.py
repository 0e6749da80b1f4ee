"""NumPy's types and arrays, put in the terms of libmanycore's."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import InvalidError

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

# NumPy has none of these.
ci8 = np.dtype([("re", np.int8), ("im", np.int8)])
ci16 = np.dtype([("re", np.int16), ("im", np.int16)])
bf16 = np.dtype([("bf16", np.uint16)])

_ODD: Any = {"ci8": ci8, "ci16": ci16, "bf16": bf16, "cf32": "c8", "cf64": "c16", "bool": "?"}


def dtype_named(name: str) -> DType:
    return np.dtype(_ODD[name] if name in _ODD else f"{name[0]}{int(name[1:]) // 8}")


TYPE_NAMES = dict(enumerate(_native.type_names.split(), 1))
DTYPES = {code: dtype_named(name) for code, name in TYPE_NAMES.items()}
CODES = {dtype: code for code, dtype in DTYPES.items()}


Columns: TypeAlias = Literal[
    "channels", "samples", "bins", "centered bins", "onesided bins", "centered channels"
]


class Legend(NamedTuple):
    """How to read an output. None is unknown."""

    rate: float | None
    """Steps along the first axis in a second."""
    unit: Literal["amplitude", "power", "db"] | None
    columns: Columns | None
    """What lies side by side along the last axis."""
    spacing: float | None
    """From one column to the next: seconds for samples, and otherwise Hz."""


def legend(array: Any) -> Legend:
    """The legend that came with an output. A view of a part has its unit, and a copy nothing."""
    on_device = getattr(array, "_legend", None)
    rate, spacing, unit, columns = on_device() if on_device else _native.legend(array)
    units: Any = (None, "amplitude", "power", "db")
    kinds: Any = (None, *get_args(Columns))
    return Legend(rate or None, units[unit], kinds[columns], spacing or None)


def with_legend(copy: Array, source: Array) -> Array:
    """For a copy in C's order that the package makes unasked, which must lose nothing."""
    if copy is source or not any(_native.legend(source)):
        return copy
    code = CODES[own_dtype(copy.dtype)]
    return _native.pass_legend_on(source, copy, code).as_array({code: copy.dtype})


def type_names(dtypes: Collection[DType]) -> str:
    """For a message. NumPy would spell out the fields of the types that it lacks."""
    return ", ".join(TYPE_NAMES[CODES[each]] if each.names else str(each) for each in dtypes)


def own_dtype(dtype: DType) -> DType:
    """The bfloat16 of ml_dtypes is known by its name, so that the package is not needed."""
    return bf16 if dtype.type.__name__ == "bfloat16" and dtype.isnative else dtype


def as_array(value: ArrayLike) -> Array:
    """As numpy.asarray(), which would drop a mask, also those of a list of rows."""
    is_nested = isinstance(value, (list, tuple)) and value and isinstance(value[0], np.ndarray)
    parts: Any = value if is_nested else (value,)
    if any(isinstance(part, np.ndarray) and np.ma.is_masked(part) for part in parts):
        raise InvalidError(
            "this array has masked elements, which would count as values; give array.filled(VALUE) "
            "or array.compressed()"
        )
    return np.asarray(value)


def _family(dtype: DType) -> int:
    """Integers, reals and complex numbers are 0, 1 and 2. What is no number is 3."""
    return {"b": 0, "u": 0, "i": 0, "f": 1, "c": 2}.get(dtype.kind, 3)


def _holds(dtype: DType, array: Array) -> bool:
    if _family(dtype) > 0 or array.size == 0:
        return True
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return bool(least <= int(array.min()) and int(array.max()) <= most)


def _round_to_bf16(array: Array) -> Array:
    """The upper half of a float32, rounded to the nearest and then to even. NaN stays NaN."""
    bits = np.ascontiguousarray(array, np.float32).view(np.uint32)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    if np.any((rounded & 0x7FFF == 0x7F80) & np.isfinite(array)):
        raise FloatingPointError
    return np.where(np.isnan(array), 0x7FC0, rounded).astype(np.uint16, "C").view(bf16)


def convert(array: Array, dtypes: Collection[DType]) -> Array | None:
    """In C's order and the nearest of the types. Floats may be rounded, but not to infinity."""
    try:
        with np.errstate(over="raise", under="ignore"):
            converted = _convert(array, dtypes)
    except FloatingPointError:
        return None
    return None if converted is None else with_legend(converted, array)


def _convert(array: Array, dtypes: Collection[DType]) -> Array | None:
    if own_dtype(array.dtype) in dtypes:
        return np.ascontiguousarray(array).view(own_dtype(array.dtype))
    if own_dtype(array.dtype) == bf16:
        array = (np.ascontiguousarray(array).view(np.uint16).astype(np.uint32) << 16).view("f4")
    for family in range(_family(array.dtype), 3):
        kin = sorted((each for each in dtypes if _family(each) == family), key=lambda t: t.itemsize)
        fits = [dtype for dtype in kin if np.can_cast(array.dtype, dtype)]
        if fits := fits or [dtype for dtype in reversed(kin) if _holds(dtype, array)]:
            return np.ascontiguousarray(array, fits[0])
    if bf16 in dtypes and _family(array.dtype) < 2:
        return _round_to_bf16(array)
    return (
        None if array.size else np.empty(array.shape, next(iter(dtypes)))
    )  # NumPy makes [] floats
