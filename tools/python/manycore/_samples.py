"""Recordings and other files of samples, as `manycore submit` reads and writes them."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from . import _native
from ._arrays import CODES, DTYPES, Array, as_array, convert, legend
from ._errors import InvalidError

_NEVER_NS = 2**64 - 1

Path: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = str | float | None


class Recording(NamedTuple):
    samples: Array
    """Flat, or (samples, channels). As a whole, it takes its rate along into a task."""
    rate: float | None
    """In Hz, if the file or the caller says it."""


def _open(path: Path, latency_ns: int, *options: Option) -> tuple[object, int]:
    texts: Any = [None if option is None else str(option) for option in options]
    return _native.open_samples(os.fsencode(path), *texts, latency_ns)


def read_samples(
    path: Path,
    *,
    format: str | None = None,
    rate: Option = None,
    channels: int | None = None,
    skip: int | str | None = None,
    full_scale: Option = None,
) -> Recording:
    """Read any file of samples that `manycore submit` reads; the keywords are its keys.

    Complex integers come as complex64, with their values.
    """
    reader, _ = _open(path, 0, format, rate, channels, skip, full_scale)
    samples = _native.read_samples(reader, 0).as_array(DTYPES)
    return Recording(samples, legend(samples).rate)


class Batches(Iterator[Array]):
    """Made by read_batches()."""

    def __init__(self, reader: object, length: int, is_live: bool) -> None:
        self._reader = reader
        self._turns = [reader]  # its one entry is taken for each read
        self.length = length
        """The most elements in a batch."""
        self.is_live = is_live
        """Whether the source is a pipe or a device, and so does not wait for its reader."""

    def __next__(self) -> Array:
        # Taken meanwhile, so that no second thread and no later call uses it after a failure.
        if not self._turns:
            raise StopIteration
        reader = self._turns.pop()
        batch: Array = _native.read_samples(reader, self.length).as_array(DTYPES)
        if not batch.size:
            raise StopIteration
        self._turns.append(reader)
        return batch

    @contextlib.contextmanager
    def _ending_at_ctrl_c(self) -> Iterator[None]:
        """Meanwhile, a first Ctrl-C ends the source with what has reached it, and is raised only at
        the end. An exception could come between any two steps, and would lose a batch."""
        pressed, is_over = False, False

        def note(number: int, frame: FrameType | None) -> None:
            nonlocal pressed
            if pressed or is_over:
                signal.default_int_handler(number, frame)
            pressed = True
            _native.end_samples(self._reader)

        # Only the main thread may set a handler, and a generator may be closed on any.
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            with contextlib.suppress(ValueError):
                signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            is_over = True
            if signal.getsignal(signal.SIGINT) is note:
                with contextlib.suppress(ValueError):
                    signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt


def read_batches(
    path: Path,
    batch: int = 65536,
    *,
    latency: float | None = 0.04,
    format: str | None = None,
    rate: Option = None,
    channels: int | None = None,
    skip: int | str | None = None,
    full_scale: Option = None,
) -> Batches:
    """The same in batches of up to `batch` elements, for Pipeline.stream(), in constant memory.

    What a pipe or a device has given waits at most `latency` seconds for a batch to fill.
    """
    if batch < 1 or not (latency is None or 0 < latency < 1e9):
        raise InvalidError(f"batch = {batch} and latency = {latency}; use numbers above 0")
    latency_ns = _NEVER_NS if latency is None else math.ceil(latency * 1e9)
    reader, step = _open(path, latency_ns, format, rate, channels, skip, full_scale)
    is_live = not os.path.isfile("/dev/stdin" if os.fspath(path) == "-" else path)
    return Batches(reader, max(batch // step, 1) * step, is_live)


def write_samples(
    path: Path, samples: ArrayLike, *, rate: float | None = None, bits: int | None = None
) -> None:
    """Write what the name's ending says, as `manycore submit` does: .wav, .sigmf-meta and so on.

    `rate` is by default the one that came with the array. `bits` of sound are 16, 24 or 32.
    """
    if bits not in (None, 16, 24, 32) or not (rate is None or 0 < rate < math.inf):
        raise InvalidError(f"rate = {rate} and bits = {bits}; use Hz above 0, and 16, 24 or 32")
    given = as_array(samples)
    if (array := convert(given, CODES)) is None:
        raise InvalidError(f"an array of {given.dtype} holds no samples")
    known = rate or legend(array).rate or 0
    peak = _native.write_samples(os.fsencode(path), array, CODES[array.dtype], known, bits or 0)
    if peak > 1.001:
        warnings.warn(f"the sound reaches {peak:.3g}, and is clipped at 1", stacklevel=2)
