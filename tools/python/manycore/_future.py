"""A concurrent.futures.Future that costs next to nothing until its machinery is needed.

Handing a result from one thread to another takes longer than a small task does. So result() first
waits on the queue itself, and the base class's state does not exist yet. Whatever touches that
state, such as a callback, concurrent.futures.wait() or a longer wait, brings it into being, and the
link's thread then resolves the future in the ordinary way.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import json
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _native
from ._arrays import DType
from ._errors import Error, InvalidError
from ._link import Link


@dataclass(frozen=True)
class Info:
    """How a task or a batch ran."""

    attempts: int
    wait_s: float
    """From its submission to its last start."""
    run_s: float
    version: str
    """VERSION+HASH of the plugin."""
    report: dict[str, Any]
    """What the function reported."""


def info_of(ticket: _native.Ticket) -> Info:
    times = ticket.wait_ns / 1e9, ticket.run_ns / 1e9
    return Info(ticket.attempts, *times, ticket.version, json.loads(ticket.report or "{}"))


class _BaseState(str):
    """An attribute of the base class's state, which is made when one is first read."""

    def __get__(self, future: Future | None, owner: type) -> Any:
        return self if future is None else vars(future._watch())[self]


class Future(concurrent.futures.Future[Any]):
    """A task's outputs: None if it has none, an array for one, a tuple of arrays for several."""

    _watched = False
    _value: Any = None
    _convert: Callable[[tuple[_native.Buffer, ...]], Any] | None = None  # in place of arrays
    _out: tuple[Any, ...] = ()

    def __init__(self, link: Link, ticket: _native.Ticket, dtypes: dict[int, DType]) -> None:
        self._link = link
        self._dtypes = dtypes
        self._ticket = ticket

    @property
    def _fills(self) -> bool:
        """Whether `out` is filled by this process, and not by the task."""
        return bool(self._out) and getattr(self._out[0], "_link", None) is not self._link

    def _watch(self) -> Future:
        """Any number of threads may be in here at once."""
        self._link.start_pump()
        for name, value in vars(concurrent.futures.Future()).items():
            vars(self).setdefault(name, value)
        self._watched = True
        if self._link.queue.watch(self._ticket, self):
            self._deliver()
        return self

    def _outputs(self) -> Any:
        if self._value is None:
            ticket, convert = self._ticket, self._convert
            self._value = convert(ticket.outputs()) if convert else ticket.value(self._dtypes)
        return self._value

    def _deliver(self) -> None:
        if not self.set_running_or_notify_cancel():
            return
        try:
            value = self._outputs()
        except Exception as error:
            self.set_exception(error.with_traceback(None))
        else:
            self.set_result(value)

    def result(self, timeout: float | None = None) -> Any:
        if self._link.queue.wait(self._ticket, timeout) and not self._watched:
            return self._outputs()
        self._watch()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._link.queue.wait(self._ticket, timeout)
        self._watch()
        return super().exception(timeout)

    def done(self) -> bool:
        if not self._watched:
            if not (has_ended := self._link.queue.wait(self._ticket, 0)) or not self._fills:
                return has_ended
            self._watch()  # which fills `out`
        return super().done()

    def cancel(self) -> bool:
        """Cancel the task, even if it is running. False if its result is here already."""
        self._link.queue.wait(self._ticket, 0)
        if not super().cancel():
            return False
        with contextlib.suppress(Error):  # the client is closed, so the task has ended
            self._link.queue.cancel(self._ticket)
        return True

    def __await__(self) -> Generator[Any, None, Any]:
        """Cancelling the coroutine cancels the task. Nothing here waits on the loop's thread."""
        import asyncio  # here, since it takes longer to import than all of this package

        try:
            yield from await_end(self).__await__()
        except asyncio.CancelledError:
            self._cancel_aside()
            raise
        if self.cancelled():
            raise asyncio.CancelledError
        return super().result()

    def _cancel_aside(self) -> None:
        """Another thread may have the queue, while it waits for room."""
        threading.Thread(target=self.cancel, name="manycore-cancel", daemon=True).start()

    def output(self, which: int | str | None = None) -> Output:
        """One of several outputs, by its place or its name, as the input of a later task."""
        names = self._ticket.names
        if (which is None and len(names) == 1) or (not names and self._ticket.heir()):
            return Output(self, 0)
        if isinstance(which, str) and which in names:
            return Output(self, names.index(which))
        if isinstance(which, int) and -len(names) <= which < len(names):
            return Output(self, which % len(names))
        if not names:
            raise InvalidError(f"task {self.id} gives no output; ask for one with outputs=")
        but = "" if which is None else f", and no {which!r:.60}"
        raise InvalidError(f"task {self.id} has the outputs {names}{but}; choose one with output()")

    @property
    def id(self) -> int:
        """The id that `manycore tasks` shows and `manycore cancel` takes."""
        return self._ticket.id

    def info(self, timeout: float | None = None) -> Info:
        """Wait for the task to end, well or badly, and say how it ran."""
        self.exception(timeout)
        return info_of(self._ticket)


async def await_end(future: concurrent.futures.Future[Any]) -> None:
    """However it ends. Cancelling this leaves it alone."""
    import asyncio

    loop = asyncio.get_running_loop()
    ended = loop.create_future()

    def end() -> None:
        if not ended.done():
            ended.set_result(None)

    def wake(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(end)

    future.add_done_callback(wake)
    await ended


class Output(NamedTuple):
    """What Future.output() gives."""

    future: Future
    place: int

    def result(self) -> Any:
        value = self.future.result()
        return value[self.place] if isinstance(value, tuple) else value


for _name in vars(concurrent.futures.Future()):
    setattr(Future, _name, _BaseState(_name))
