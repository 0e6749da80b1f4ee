"""Client.map() over the small rows of one array, with no Python call for each of them."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Generator, Mapping
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, convert
from ._errors import Error
from ._flow import Step, Steps
from ._future import Future
from ._link import Link
from ._task import Task

_ROW_BYTES_MAX = 1 << 16  # beside the copy of a longer row, a call costs little
_GATHER_S = 0.0002  # how long a result may wait for others to be yielded with


def _is_plain(keywords: Mapping[str, Any]) -> bool:
    """Whether the outputs go the usual way, and no input is a future or on the device."""
    plain = (np.ndarray, np.generic, str, bytes, int, float, list, tuple, dict, type(None))
    return all(isinstance(value, plain) for value in keywords.values()) and all(
        keywords.get(key) is None for key in ("keep", "out")
    )


def suits(steps: Steps, rows: Any, depth: int, keywords: Mapping[str, Any]) -> bool:
    listed = steps if isinstance(steps, (list, tuple)) else (steps,)
    return (
        type(rows) in (np.ndarray, np.memmap)
        and rows.ndim > 1
        and 0 < rows.nbytes <= _ROW_BYTES_MAX * len(rows)
        and depth > 1
        and _is_plain(keywords)
        and all(_is_plain(step.keywords) for step in listed if isinstance(step, Step))
    )


class Rows:
    """It does what is usual. At any trouble in sending, it leaves the rest to a call for each row,
    which waits for room, connects anew or words the error."""

    def __init__(self, link: Link, rows: Array, depth: int) -> None:
        self._link, self._rows, self._depth = link, np.asarray(rows), depth
        self._task = Task()
        self._task.link = link
        self._tickets: list[_native.Ticket] = []
        self.sent = 0

    def _plan(self, steps: Steps, keywords: dict[str, Any]) -> bool:
        """False if the type to convert to may differ from row to row, as for integers."""
        task, dtype = self._task, self._rows.dtype
        outputs = keywords.pop("outputs", None)
        self._names = task.assemble(self._link.learn, steps, outputs, (self._rows[0],), keywords)
        self._dtype = next(order[3].dtype for order in task if order[0] == "bind")
        return dtype == self._dtype or dtype.kind in "fc"

    def _top_up(self) -> bool:
        some = self._rows[self.sent : self.sent + self._depth - len(self._tickets)]
        if not len(some):
            return True
        is_ready = some.dtype == self._dtype and some.flags.c_contiguous
        if (ready := some if is_ready else convert(some, (self._dtype,))) is None:
            return False
        with contextlib.suppress(Error):
            submit = self._link.queue.submit_rows
            self.sent += submit(self._task, self._names, ready, len(ready), self._tickets)
            return True
        return False

    def run(
        self, steps: Steps, keywords: Mapping[str, Any], futures: deque[Future]
    ) -> Generator[Any, None, None]:
        """Yield results. However it ends, the tasks whose results are still due go to `futures`."""
        try:
            if not self._plan(steps, dict(keywords)):
                return
        except Error:
            return
        link, tickets, dtypes = self._link, self._tickets, self._task.dtypes
        half = self._depth // 2  # the other half keeps the daemon busy while these are used
        try:
            while self._top_up() and tickets:
                link.queue.wait(tickets[min(half, len(tickets)) - 1], _GATHER_S)
                if values := _native.harvest(tickets, half, dtypes):
                    yield from values
                else:  # it is slow, or has failed
                    futures.append(Future(link, tickets.pop(0), dtypes))
                    futures[0].exception()
                    yield futures.pop().result()
        finally:
            futures += [Future(link, ticket, dtypes) for ticket in tickets]
