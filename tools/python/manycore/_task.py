"""Sending a task, whose arrays may be other tasks', other libraries' or on the device."""

from __future__ import annotations

import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._arrays import CODES, DTYPES, Array, DType, own_dtype
from ._device import DeviceArray, check_out
from ._errors import InvalidError
from ._flow import SETTINGS, Flow, Function, Step
from ._foreign import (
    View,
    contiguous_view_on_gpu,
    from_host_dlpack,
    is_on_gpu,
    speaks_only_dlpack,
    view_on_gpu,
)
from ._future import Future, Output
from ._link import Link


class LinkedFlow(Flow):
    """A flow that has a link to keep device arrays on. As a pipeline's, it waits for its inputs."""

    link: Link

    def resolve(self, value: Any, codes: dict[DType, int]) -> Any:
        if isinstance(value, Future):
            value = value.output()
        if isinstance(value, Output):
            value = self.await_output(value, codes)
        elif isinstance(value, concurrent.futures.Future):
            _wait_for(value)
            value = value.result()
        if isinstance(value, DeviceArray) and value._link is self.link:
            self.adopt(value.dtype)
            return self.take_own(value)
        if isinstance(value, (np.ndarray, _native.Buffer)):
            return value
        if is_on_gpu(value):
            return DeviceArray._copy_of(self.link, contiguous_view_on_gpu(value))._buffer
        return from_host_dlpack(value) if speaks_only_dlpack(value) else value

    def await_output(self, output: Output, codes: dict[DType, int]) -> Any:
        value, future = output.result(), output.future
        if not future._fills:
            return value
        # The caller's `out` is a copy, which has no legend.
        buffer = future._ticket.outputs()[output.place]
        if not is_on_gpu(value):
            return buffer.as_array(future._dtypes)
        if future._link is not self.link:
            return value
        self.adopt(future._dtypes[buffer.form()[0]])
        return buffer

    def take_own(self, array: DeviceArray) -> _native.Buffer:
        return array._settled()


class _InputFailedError(Exception):
    """Carries the ticket of the task that fails with it."""


class UnfinishedError(Exception):
    """Carries an input's future, for which a thread that serves many submissions may not wait."""


_thread = threading.local()


def forbid_waits() -> None:
    _thread.may_not_wait = True


def _wait_for(future: concurrent.futures.Future[Any]) -> None:
    if future.done():
        return
    if getattr(_thread, "may_not_wait", False):
        raise UnfinishedError(future)
    with contextlib.suppress(concurrent.futures.CancelledError):
        future.exception()


def follow_streams(values: Iterable[Any]) -> None:
    """A current stream is its thread's own. Have the stream of our copies wait for this one's."""
    for value in values:
        if isinstance(value, Step):
            follow_streams(value.keywords.values())
        elif isinstance(value, (list, tuple)):
            if value and (isinstance(value[0], (str, Step)) or hasattr(value[0], "__dlpack__")):
                follow_streams(value)
        elif not isinstance(value, DeviceArray) and is_on_gpu(value):
            view_on_gpu(value)


class Task(LinkedFlow):
    unmade: tuple[tuple[_native.Buffer, Output | DeviceArray], ...] = ()
    """The inputs that other tasks may still be writing, and what was given for each."""
    defers = True  # the daemon does the waiting, where it can

    def await_output(self, output: Output, codes: dict[DType, int]) -> Any:
        future = output.future
        is_cancelled = future._watched and future.cancelled()
        if self.defers and future._link is self.link and not is_cancelled:
            if future._out and not future._fills:
                if not future.done():
                    return self._note(future._out[output.place]._buffer, output)
            elif (promise := self.link.queue.promise(future._ticket, output.place)) and (
                promise.form()[0] in codes.values()
            ):
                return self._note(promise, output)
        # It has ended, is another client's, or must be converted.
        _wait_for(future)
        if heir := future._ticket.heir(future._watched and future.cancelled()):
            raise _InputFailedError(heir)
        return super().await_output(output, codes)

    def _note(self, buffer: _native.Buffer, output: Output) -> _native.Buffer:
        self.unmade += ((buffer, output),)
        self.adopt(output.future._dtypes[buffer.form()[0]])
        return buffer

    def take_own(self, array: DeviceArray) -> _native.Buffer:
        if not (writer := array._writer):
            return array._buffer
        if self.defers:
            self.unmade += ((array._buffer, array),)
        while not self.defers and not self.link.queue.wait(writer, None):
            continue
        if heir := writer.heir():  # the buffer does not know of a task that was never sent
            raise _InputFailedError(heir)
        return array._buffer

    def apply_rate(self, first: Function) -> None:
        """An input that comes later would bring its own rate, so it is waited for here."""
        for buffer, given in self.unmade:
            for at, order in enumerate(self):
                if order[:3] == ("bind", 0, *first.ports[:1]) and order[3] is buffer:
                    self.defers = False
                    self.supply(0, first, order[2], given)
                    self[at] = self.pop()
                    self.defers = True
        super().apply_rate(first)

    def direct(self, names: tuple[str, ...]) -> Callable[..., Any] | None:
        """Say where the outputs go. Gives what makes the future's value of its buffers."""
        outs = self.outs
        if not outs:
            self.append(("set", 0, "keep", self.keep))
            return partial(_keep, self.link, self.dtypes) if self.keep == "device" else None
        if len(outs) != len(names):
            raise InvalidError(f"out has {len(outs)} arrays for {len(names)} outputs")
        if all(isinstance(out, DeviceArray) and out._link is self.link for out in outs):
            for name, out in zip(names, outs, strict=True):
                step, port = self.find(name) if "@" in name else (len(self.functions) - 1, name)
                port = port or self.functions[step].first_output
                self.append(("out", step, port, out._buffer, CODES[own_dtype(out.dtype)]))
            return partial(_check_own, outs)
        arrays = [array for array in map(_on_host, outs) if array is not None]
        if len(arrays) == len(outs) and all(array.flags.writeable for array in arrays):
            return partial(_fill_on_host, self.dtypes, outs, arrays)
        views = [view_on_gpu(out) for out in outs if is_on_gpu(out)]
        if len(views) < len(outs) or not all(view.is_contiguous for view in views):
            raise InvalidError(
                "out takes this client's device arrays, or writeable arrays on the host, "
                "or contiguous arrays on the GPU"
            )
        self.append(("set", 0, "keep", "device"))
        return partial(_fill_on_gpu, outs, views)

    @property
    def outs(self) -> tuple[Any, ...]:
        return () if self.out is None else self.out if isinstance(self.out, tuple) else (self.out,)


def _one_or_all(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values or None


def _keep(link: Link, dtypes: dict[int, DType], buffers: tuple[_native.Buffer, ...]) -> Any:
    forms = ((buffer, *buffer.form()) for buffer in buffers)
    return _one_or_all(
        tuple(DeviceArray(link, it, shape, dtypes[code]) for it, code, shape in forms)
    )


def _check_own(outs: tuple[DeviceArray, ...], buffers: tuple[_native.Buffer, ...]) -> Any:
    for out, buffer in zip(outs, buffers, strict=True):
        check_out(buffer.form()[1], out.dtype, out)
    return _one_or_all(outs)


def _on_host(out: Any) -> Array | None:
    if isinstance(out, np.ndarray):
        return out
    if isinstance(out, DeviceArray) or not hasattr(out, "__dlpack__") or is_on_gpu(out):
        return None
    return from_host_dlpack(out)


def _fill_on_host(
    dtypes: dict[int, DType],
    outs: tuple[Any, ...],
    arrays: list[Array],
    buffers: tuple[_native.Buffer, ...],
) -> Any:
    for out, buffer in zip(arrays, buffers, strict=True):
        array = buffer.as_array(dtypes)
        check_out(array.shape, array.dtype, out)
        out[...] = array.view(out.dtype).reshape(out.shape)
    return _one_or_all(outs)


def _fill_on_gpu(
    outs: tuple[Any, ...], views: list[View], buffers: tuple[_native.Buffer, ...]
) -> Any:
    for view, buffer in zip(views, buffers, strict=True):
        code, shape = buffer.form()
        check_out(shape, DTYPES[code], view)
        buffer.copy(view.address, view.stream, False)
    return _one_or_all(outs)


def send(link: Link, steps: Any, outputs: Any, arrays: Any, keywords: Any) -> Future:
    try:
        if type(steps) is str and outputs is None:  # assemble() would add a third to a small task
            function = link.functions.get(steps) or link.learn(steps)
            if not keywords and (orders := function.plainly(arrays)):
                return Future(link, link.submit(orders, function.outputs), DTYPES)
            task, names = Task(function.alone), function.outputs
            task.link, task.functions = link, (function,)
            task.configure(0, function, arrays, keywords, SETTINGS)
            if task.rate is not None:
                task.apply_rate(function)
        else:
            task = Task()
            task.link = link
            names = task.assemble(link.learn, steps, outputs, arrays, keywords)
    except _InputFailedError as failure:
        future = Future(link, failure.args[0], DTYPES)
        task.out = keywords.get("out")
    else:
        if task.keep is None and task.out is None:
            return Future(link, link.submit(task, names), task.dtypes)
        convert = task.direct(names)
        future = Future(link, link.submit(task, names), task.dtypes)
        future._convert, future._out = convert, task.outs
    for out in task.outs:
        if isinstance(out, DeviceArray) and out._link is link:
            out._writer = future._ticket
    return future
