"""One connection with its queue. A client makes a new one after a fork, or a daemon's death."""

from __future__ import annotations

import contextlib
import json
import logging
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import _native
from ._arrays import CODES, DType, own_dtype
from ._errors import DisconnectedError, Error, InvalidError, from_name
from ._flow import Function

_log = logging.getLogger("manycore")
_T = TypeVar("_T")
_ROOM_PATIENCE_S = 2.0
_open: dict[_native.Connection, list[Any]] = {}  # the queue and the pipelines of each link
_relayed: set[_native.Connection] = set()  # those with host or reconnect, which use no pool
os.register_at_fork(after_in_child=_open.clear)


def _ask(connection: _native.Connection, kind: str, subject: bytes = b"") -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(connection.request(kind, subject))
    return answer


def check_life(connection: _native.Connection) -> None:
    """Raises if the daemon is silent. If it has gone for good, the work itself says so."""
    with contextlib.suppress(DisconnectedError):
        connection.request("tasks")


def stalled(connection: _native.Connection, idle_s: float) -> bool:
    """Called a few times a second by a call that waits for room. True if the daemon is at work.

    The process's other queues may hold the pool, and have no thread but this one to free it.
    """
    channels = [channel for own in [*_open.values()] for channel in own]
    for channel in channels:
        if isinstance(channel, _native.Queue):
            channel.collect()
    _native.recall()
    if idle_s % 1:
        return False
    if connection in _relayed:
        check_life(connection)
        return True
    if any(task["state"] != "idle" for task in _ask(connection, "tasks")["tasks"]):
        return True
    # A pool may still be growing, which takes less than a second for each GiB.
    growth_s = max(pool["max_bytes"] for pool in _ask(connection, "status")["pools"]) / 2**30
    if len(channels) > 1 and idle_s > _ROOM_PATIENCE_S + growth_s:
        raise from_name(
            "full",
            b"the pool is full and no task is under way, and a user's clients and pipelines share "
            b"one pool; drop or copy() their arrays, close them, or raise the daemon's max_memory",
        )
    return False


def _pump(queue: _native.Queue, connection: _native.Connection) -> None:
    """Resolve the futures that somebody sleeps on, or has given a callback."""
    while (futures := queue.pump()) != []:
        if futures is None:
            try:
                check_life(connection)
            except Error as error:
                if error.name == "unresponsive":
                    queue.give_up(str(error))
            continue
        futures.reverse()
        while futures:
            try:
                futures.pop()._deliver()
            except BaseException:  # such as SystemExit, which a Future lets out of its callbacks
                _log.exception("exception in a future's callback")


def _end(connection: _native.Connection) -> None:
    _relayed.discard(connection)
    for channel in _open.pop(connection, [])[:]:
        channel.close()
    # At exit, moving the arrays would only cost time and memory.
    connection.close(threading.main_thread().is_alive())


class Link:
    def __init__(
        self, options: tuple[str, ...], queue_options: tuple[str, ...], is_relayed: bool
    ) -> None:
        self.connection = _native.Connection((*options, "fork=copy"))
        self.queue = _native.Queue(self.connection, queue_options)
        self.functions: dict[str, Function] = {}
        self.channels: list[_native.Queue | _native.Pipeline] = [self.queue]
        _open[self.connection] = self.channels
        if is_relayed:
            _relayed.add(self.connection)
        self._pump: threading.Thread | None = None
        self._pump_lock = threading.Lock()
        # Also at exit, and once nothing refers to the link.
        self.close = weakref.finalize(self, _end, self.connection)

    def ask(self, kind: str, subject: str | os.PathLike[str] = "") -> dict[str, Any]:
        return _ask(self.connection, kind, os.fsencode(subject))

    def learn(self, name: str) -> Function:
        if not (function := self.functions.get(name)):
            function = self.functions[name] = Function(self.ask("describe", name))
        return function

    def submit(self, orders: list[tuple[Any, ...]], outputs: tuple[str, ...]) -> _native.Ticket:
        try:
            return self.queue.submit(orders, outputs)
        except Error as error:
            if error.name != "full":
                raise
        return self.retry_when_full(self.queue.submit, orders, outputs)

    def allocate(self, shape: Sequence[int], dtype: DType, device: bool) -> _native.Buffer:
        code, length = CODES.get(own_dtype(dtype)), math.prod(shape)
        if code is None or not all(0 <= size < 2**63 for size in (*shape, length)):
            raise InvalidError(f"the pool holds no array of shape {(*shape,)} and type {dtype}")
        return self.queue.allocate(code, length, [*shape] or [1], device)

    def retry_when_full(self, call: Callable[..., _T], *arguments: object) -> _T:
        """After "full": other threads may be about to drop their outputs."""
        deadline = time.monotonic() + _ROOM_PATIENCE_S
        self.connection.stop_lending()
        while True:
            may_clear = _native.recall() and time.monotonic() < deadline
            try:
                return call(*arguments)
            except Error as error:
                if error.name != "full" or not may_clear:
                    raise
            time.sleep(0.01)

    def start_pump(self) -> None:
        with self._pump_lock:
            if not self._pump:
                ends = self.queue, self.connection
                pump = threading.Thread(None, _pump, "manycore", ends, daemon=True)
                pump.start()
                self._pump = pump
