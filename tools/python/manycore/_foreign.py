"""Other libraries' arrays, read through DLPack or __cuda_array_interface__."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arrays import DTYPES, Array, DType, bf16
from ._errors import InvalidError

# DLPack's numbers.
CPU, CUDA, CUDA_MANAGED = 1, 2, 13
_KINDS = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
DLPACK_TYPES = {
    dtype: (4 if dtype == bf16 else _KINDS[dtype.kind], 8 * dtype.itemsize)
    for dtype in DTYPES.values()
    if dtype == bf16 or dtype.kind in _KINDS
}
_DTYPES = {numbers: dtype for dtype, numbers in DLPACK_TYPES.items()}
# CUDA's handle for the legacy default stream, and both protocols' name for it.
_DEFAULT_STREAM = 1


@dataclass(frozen=True)
class View:
    """An array's memory, which is valid while this lives. It is ready for work on `stream`."""

    owner: object
    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes; empty for C's order."""
    stream: int

    @property
    def is_contiguous(self) -> bool:
        steps = (
            self.dtype.itemsize * math.prod(self.shape[i + 1 :]) for i in range(len(self.strides))
        )
        dimensions = zip(self.shape, self.strides, steps, strict=False)
        return 0 in self.shape or all(size == 1 or it == step for size, it, step in dimensions)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (self.address, False),
            "typestr": f"|V{self.dtype.itemsize}",
            "shape": self.shape,
            "strides": self.strides or None,
        }

    def on_host(self) -> Array:
        return (
            np.asarray(self).view(self.dtype) if self.address else np.empty(self.shape, self.dtype)
        )


def is_on_gpu(value: Any) -> bool:
    if hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray):
        return value.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)
    return hasattr(value, "__cuda_array_interface__")


def _through_dlpack(value: Any, stream: int | None) -> View:
    """The producer has `stream` wait for the work that is writing the array."""
    capsule = value.__dlpack__(stream=stream)
    address, numbers, shape, strides = _native.read_capsule(capsule)
    if (dtype := _DTYPES.get(numbers)) is None:
        raise InvalidError(f"no port takes an array of {getattr(value, 'dtype', numbers)}")
    strides = tuple(stride * dtype.itemsize for stride in strides)
    return View(capsule, address, dtype, shape, strides, stream or 0)


def view_on_gpu(value: Any) -> View:
    if hasattr(value, "__dlpack__"):
        return _through_dlpack(value, _DEFAULT_STREAM)
    interface = value.__cuda_array_interface__
    dtype = np.dtype(
        interface.get("descr") if "V" in interface["typestr"] else interface["typestr"]
    )
    if interface.get("mask") is not None or dtype not in DTYPES.values():
        raise InvalidError(f"no port takes a masked array, or one of {dtype}")
    shape, strides = tuple(interface["shape"]), tuple(interface.get("strides") or ())
    stream = interface.get("stream") or _DEFAULT_STREAM
    return View(value, interface["data"][0] or 0, dtype, shape, strides, stream)


def contiguous_view_on_gpu(value: Any) -> View:
    """An array in any other order is copied by its own library."""
    view = view_on_gpu(value)
    copy = getattr(value, "contiguous", None) or getattr(value, "copy", None)
    if not view.is_contiguous and not (copy and (view := view_on_gpu(copy())).is_contiguous):
        raise InvalidError("this device array has gaps; give a contiguous copy of it")
    return view


def speaks_only_dlpack(value: Any) -> bool:
    """Whether NumPy would not take this host array as it is."""
    return hasattr(value, "__dlpack__") and (
        not hasattr(value, "__array__") or str(getattr(value, "dtype", "")) == "torch.bfloat16"
    )


def from_host_dlpack(value: Any) -> Array:
    """NumPy knows what may be written to, and reads what may not. It lacks only bfloat16."""
    with contextlib.suppress(BufferError, RuntimeError):
        return np.from_dlpack(value)
    array = _through_dlpack(value, None).on_host()
    array.flags.writeable = False
    return array
