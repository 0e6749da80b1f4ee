"""The client."""

from __future__ import annotations

import math
import operator
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import CODES, Array, as_array, own_dtype
from ._errors import DisconnectedError, Error, InvalidError
from ._flow import SETTINGS, Flow, Outputs, Steps, as_options
from ._future import Future
from ._link import Link
from ._pipeline import Pipeline

Path: TypeAlias = str | os.PathLike[str]
_T = TypeVar("_T")

_clients: weakref.WeakSet[Client] = weakref.WeakSet()


class Client:
    """A connection to manycored, for any number of threads. After a fork it connects anew.

    The daemon is found through `socket`, MANYCORE_SOCKET, then the user's and the system's runtime
    folder. With private="fallback", a daemon is started for this client if none was named and none
    is there. `backend`, `config` and `plugins` are that daemon's flags, and naming one asks for it.
    `depth` is the most unfinished tasks; `tenant` and `max_memory` are as in a task file, and
    `weight` is that tenant's among the user's.
    """

    def __init__(
        self,
        socket: Path | None = None,
        *,
        private: Literal["never", "fallback", "always"] | None = None,
        backend: Literal["auto", "cuda", "cpu"] | None = None,
        config: Path | None = None,
        plugins: Path | None = None,
        depth: int | None = None,
        tenant: str | None = None,
        weight: int | None = None,
        max_memory: int | str | None = None,
    ) -> None:
        flags = as_options(backend=backend, config=config, plugins=plugins)
        private = private or ("always" if flags and not socket else "fallback")
        self._options = flags + as_options(socket=socket, private=private)
        self._queue_options = as_options(
            depth=depth, tenant=tenant, weight=weight, max_memory=max_memory
        )
        self._closed = False
        self._forget()
        self._connect()
        _clients.add(self)

    def _forget(self) -> None:
        self._link: Link | None = None
        self._lock = threading.RLock()

    def _connect(self, lost: Link | None = None) -> Link:
        with self._lock:
            if self._closed:
                raise InvalidError("the client is closed")
            if self._link is None or self._link is lost:
                self._link = Link(self._options, self._queue_options)
            return self._link

    def _call(self, action: Callable[[Link], _T]) -> _T:
        """Once more on a new link, if the daemon has gone since the last call."""
        link = self._connect()
        try:
            return action(link)
        except DisconnectedError:
            return action(self._connect(lost=link))

    def _ask(self, kind: str, subject: Path = "") -> dict[str, Any]:
        return self._call(lambda link: link.ask(kind, subject))

    def submit(
        self, steps: Steps, /, *arrays: ArrayLike, outputs: Outputs = None, **keywords: Any
    ) -> Future:
        """Run "PLUGIN.FUNCTION", or a list of steps, on arrays that fill its first inputs in order.

        A keyword is a setting (mode, slots, priority, timeout, restart, preempt), the first input's
        `rate` in Hz, or else as in a Step. `outputs` names those to give: "PORT" of the last step,
        "@STEP" or "@STEP.PORT". By default they are the last step's that are not optional. Waits
        while there is no room.
        """
        link = self._link or self._connect()
        try:
            return _send(link, steps, outputs, arrays, keywords)
        except DisconnectedError:
            link = self._connect(lost=link)
        except InvalidError:  # a swap may have changed a function since it was learnt
            link.functions.clear()
        return _send(link, steps, outputs, arrays, keywords)

    def map(
        self, steps: Steps, /, *iterables: Iterable[ArrayLike], depth: int = 64, **keywords: Any
    ) -> Iterator[Any]:
        """Yield the results of a task for each item, in order, with `depth` tasks under way.

        Like the built-in map() it is lazy. When it fails or is dropped, its tasks are cancelled.
        """
        futures: deque[Future] = deque()
        try:
            for arrays in zip(*iterables, strict=True):
                while True:
                    try:
                        futures.append(self.submit(steps, *arrays, **keywords))
                        break
                    except Error as error:
                        if error.name != "full" or not futures:
                            raise
                    yield _next_result(futures)
                if len(futures) >= depth:
                    # Only the next result ends the caller's hold on this one, and so on the pool.
                    yield _next_result(futures) if depth > 1 else deepcopy(_next_result(futures))
            while futures:
                yield _next_result(futures)
        finally:
            for future in futures:
                future.cancel()

    def pipeline(
        self, *steps: Steps, batch: int | None = None, depth: int = 16, **options: Any
    ) -> Pipeline:
        """Steps, or a list of them, for batches of up to `batch` elements (by default the first's).

        Options: rate, outputs, priority, timeout, restart, preempt, overrun, tenant and max_memory.
        """
        flow: Any = steps[0] if len(steps) == 1 else steps
        return self._call(lambda link: Pipeline(link, flow, batch, depth, **options))

    def empty(self, shape: SupportsIndex | Sequence[int], dtype: DTypeLike = np.float32) -> Array:
        """An array in the pool, not cleared, which tasks read in place."""
        sizes = [*map(operator.index, shape if isinstance(shape, Sequence) else (shape,))]
        dtype, length = np.dtype(dtype), math.prod(sizes)
        code = CODES.get(own_dtype(dtype))
        if code is None or not all(0 <= size < 2**63 for size in (*sizes, length)):
            raise InvalidError(f"the pool holds no array of shape {shape} and type {dtype}")
        memory: Any = self._call(lambda link: link.queue.allocate(code, length, sizes or [1]))
        return np.ndarray(sizes, dtype, memory)

    def resident(self, array: ArrayLike) -> Array:
        """A read-only copy in the pool, which stays on the device from task to task."""
        array = as_array(array)
        copy = self.empty(array.shape, array.dtype)
        copy[...] = array
        copy.base.make_resident()  # type: ignore[union-attr]
        copy.flags.writeable = False
        return copy

    def status(self) -> dict[str, Any]:
        """What `manycore status --json` prints."""
        return self._ask("status")

    def tasks(self) -> dict[str, Any]:
        return self._ask("tasks")

    def trace(self) -> dict[str, Any]:
        return self._ask("trace")

    def plugins(self) -> dict[str, Any]:
        return self._ask("plugins")

    def describe(self, function: str) -> dict[str, Any]:
        """A function's ports and parameters."""
        return self._ask("describe", function)

    def cancel(self, id: int, /) -> None:
        """Cancel a task or a pipeline of this user or, as an administrator, of anyone."""
        if not 0 <= operator.index(id) < 2**63:
            raise InvalidError(f"no task has the id {id}")
        self._ask("cancel", str(operator.index(id)))

    def load_plugin(self, path: Path) -> dict[str, Any]:
        """Load or swap a plugin, and describe it."""
        plugin = self._ask("load", path)
        self._connect().functions.clear()
        return plugin

    def unload_plugin(self, name: str) -> None:
        self._ask("unload", name)

    @property
    def is_private(self) -> bool:
        """Whether the daemon was started for this client."""
        return self._connect().connection.is_private()

    def close(self) -> None:
        """Cancel what is unfinished and hang up. Arrays stay valid."""
        with self._lock:
            self._closed = True
            link, self._link = self._link, None
        if link:
            link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _send(link: Link, steps: Steps, outputs: Outputs, arrays: Any, keywords: Any) -> Future:
    if type(steps) is str and outputs is None:  # assemble() would add a third to a small task
        function = link.functions.get(steps) or link.learn(steps)
        flow, names = Flow(function.alone), function.outputs
        flow.configure(0, function, arrays, keywords, SETTINGS)
        if flow.rate is not None:
            flow.apply_rate(function)
    else:
        flow = Flow()
        names = flow.assemble(link.learn, steps, outputs, arrays, keywords)
    try:
        ticket = link.queue.submit(flow, names)
    except Error as error:
        if error.name != "full":
            raise
        ticket = link.retry_when_full(link.queue.submit, flow, names)
    return Future(link, ticket, flow.dtypes)


def _next_result(futures: deque[Future]) -> Any:
    """The future stays listed while it is waited for, so that Ctrl-C cancels it too."""
    result = futures[0].result()
    futures.popleft()
    return result


_default: Client | None = None
_default_lock = threading.RLock()


def default_client() -> Client:
    """The client that color() uses unless given another. It is made at the first call."""
    global _default
    with _default_lock:
        if _default is None or _default._closed:
            _default = Client()
        return _default


def _enter_child() -> None:
    global _default_lock
    _default_lock = threading.RLock()
    for client in _clients:
        client._forget()


os.register_at_fork(after_in_child=_enter_child)
