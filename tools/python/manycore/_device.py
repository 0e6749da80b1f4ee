"""Arrays that stay on the daemon's device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import CODES, Array, DType, bf16, own_dtype
from ._errors import InvalidError
from ._foreign import CPU, CUDA, DLPACK_TYPES, View
from ._future import Future
from ._link import Link

# NumPy takes a capsule as writeable only if it has DLPack 1.0's flags, which ours lack.
_NUMPY_LENDS_WRITEABLE = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class DeviceArray:
    """Made by keep="device" and Client.empty(..., device=True). Tasks read it in place.

    Holding it takes no CUDA. torch.from_dlpack() and cupy.from_dlpack() share its memory, and
    numpy.asarray() copies it to the host. On the CPU back end its memory is the host's.
    """

    _writer: _native.Ticket | None = None  # the latest task that had it as its `out`

    def __init__(
        self, link: Link, buffer: _native.Buffer, shape: tuple[int, ...], dtype: DType
    ) -> None:
        self._link = link
        self._buffer = buffer
        self._shape = shape
        self._dtype = dtype

    @classmethod
    def _copy_of(cls, link: Link, view: View) -> DeviceArray:
        buffer = link.allocate(view.shape, view.dtype, device=True)
        buffer.copy(view.address, view.stream, True)
        return cls(link, buffer, view.shape, view.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array with no dimensions")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"

    def __reduce__(self) -> Any:
        raise TypeError("a device array stays with its client; give numpy.asarray() of it")

    def _settled(self) -> _native.Buffer:
        while (ticket := self._writer) and not self._link.queue.wait(ticket, None):
            continue
        if ticket and (heir := ticket.heir()):
            heir.outputs()  # raises its cause
        return self._buffer

    def _legend(self) -> tuple[float, float, int, int]:
        return self._settled().latest()[1]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """The daemon makes the copy, so this process needs no CUDA for it."""
        if copy is False:
            raise ValueError("a device array reaches the host only as a copy")
        code = CODES[own_dtype(self.dtype)]
        orders = [("add", 0, "array.copy"), ("bind", 0, "in", self._buffer, code)]
        if not self._link.close.alive:
            raise InvalidError(
                "this device array's client is closed; copy it to the host before that"
            )
        self._settled()
        ticket = self._link.submit(orders, ("out",))
        array: Array = Future(self._link, ticket, {code: self.dtype}).result().reshape(self.shape)
        return array if dtype is None else array.astype(dtype, copy=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        gpu = self._settled().map()[1]
        return (CPU, 0) if gpu < 0 else (CUDA, gpu)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Its values are complete, so no stream has to wait for them."""
        if (numbers := DLPACK_TYPES.get(own_dtype(self.dtype))) is None:
            raise BufferError(f"DLPack has no type for {self.dtype}")
        if (
            dl_device == (CPU, 0)
            and copy is not False
            and (copy or self.__dlpack_device__()[0] != CPU)
        ):
            return np.asarray(self).__dlpack__(max_version=max_version)
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a device array is shared where it lies, or copied to the host")
        address, gpu = self._settled().map()
        if gpu < 0 and max_version and _NUMPY_LENDS_WRITEABLE and own_dtype(self.dtype) != bf16:
            view = View(self._buffer, address, self.dtype, self.shape, (), 0)
            return view.on_host().__dlpack__(max_version=max_version)
        return self._buffer.lend(*numbers, self.ndim)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        address, gpu = self._settled().map()
        if gpu < 0:
            raise AttributeError("__cuda_array_interface__: the daemon's device is the CPU")
        return {
            "version": 3,
            "data": (address if self.size else 0, False),
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "strides": None,
            "stream": None,
        }


def check_out(shape: tuple[int, ...], dtype: DType, out: Any) -> None:
    if (shape, own_dtype(dtype)) != (out.shape or (1,), own_dtype(out.dtype)):
        raise InvalidError(
            f"the output is {shape} of {dtype}, and out is {out.shape} of {out.dtype}"
        )
