"""Many GPUs and machines through Dask: a daemon for each GPU, and workers attached to them."""

from __future__ import annotations

import asyncio
import functools
import glob
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import distributed

from ._client import Client, Path
from ._errors import DisconnectedError, Error, InvalidError, NotFoundError

__all__ = ["Attach", "get_client", "map"]

Sockets: TypeAlias = Path | Sequence[Path] | Callable[[distributed.Worker], Path | None] | None

_LOSSES = frozenset(("disconnected", "shutdown", "unresponsive"))
_SYSTEM_SOCKETS = "/run/manycore/*.sock"


def _own_gpu() -> str:
    """Its UUID, or "". Dask-CUDA and batch systems put a worker's GPU first, but renumber it."""
    command = [sys.executable, "-I", os.path.join(os.path.dirname(__file__), "_gpu.py")]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def _serves(socket: Path | None, gpu: str) -> bool:
    try:
        with Client(socket, private="never") as client:
            return bool(client.status().get("device_uuid") == gpu)
    except Error:
        return False


def _connect(socket: Path | None, options: dict[str, Any]) -> Client:
    """Where nobody has named a socket: the daemon of this worker's GPU, or else a private one."""
    if socket is None and not os.environ.get("MANYCORE_SOCKET") and (gpu := _own_gpu()):
        for place in (*sorted(glob.glob(_SYSTEM_SOCKETS)), None):
            if _serves(place, gpu):
                return Client(place, **options)
        if options.get("private") == "never":
            raise NotFoundError(f"no daemon serves this worker's {gpu}; start one there")
        options = {**options, "private": "always"}
    return Client(socket, **options)


class Attach(distributed.WorkerPlugin):
    """Connects each worker to its GPU's daemon: cluster.register_plugin(Attach()).

    By default that is MANYCORE_SOCKET, else the system's or the user's daemon whose GPU has the
    UUID of the worker's first, else a private one. `socket` may be a path, a list that is dealt
    out to workers with numbers as names, or a function of the worker. `options` go to Client(). A
    worker whose daemon stays away for `patience_s` retires, and Dask moves its work.
    """

    name = "manycore"

    def __init__(self, socket: Sockets = None, *, patience_s: float = 10, **options: Any) -> None:
        self._socket = socket
        self._patience_s = patience_s
        self._options = options

    def _find_socket(self, worker: distributed.Worker) -> Path | None:
        if callable(self._socket):
            return self._socket(worker)
        if self._socket is None or isinstance(self._socket, (str, os.PathLike)):
            return self._socket
        if not str(worker.name).isdecimal():
            raise InvalidError(f"worker {worker.name} has no number; give a function, not a list")
        return self._socket[int(worker.name) % len(self._socket)]

    async def setup(self, worker: distributed.Worker) -> None:
        self.client = await asyncio.to_thread(_connect, self._find_socket(worker), self._options)
        self._retiring = threading.Lock()

    def teardown(self, worker: distributed.Worker) -> None:
        if hasattr(self, "client"):
            self.client.close()

    def _is_reachable(self) -> bool:
        try:
            return bool(self.client.status()["state"] not in ("draining", "stopping"))
        except Error:
            return False

    def _recover(self, worker: distributed.Worker) -> None:
        """Wait for the daemon to come back, or else retire the worker."""
        deadline = time.monotonic() + self._patience_s
        while not self._is_reachable():
            time.sleep(0.05)
            if time.monotonic() >= deadline and self._retiring.acquire(blocking=False):
                worker.loop.add_callback(worker.close_gracefully, restart=False, reason="no-daemon")
            if self._retiring.locked():
                return


def _attachment() -> Attach:
    plugin = distributed.get_worker().plugins.get(Attach.name)
    if not isinstance(plugin, Attach):
        raise InvalidError("this worker has no daemon; register manycore.dask.Attach first")
    if not hasattr(plugin, "client"):
        raise DisconnectedError("this worker could not reach its daemon; see the worker's log")
    return plugin


def get_client() -> Client:
    """In a task: the client of the worker that runs it."""
    return _attachment().client


def _run(function: str | Callable[..., Any], keywords: dict[str, Any], *items: Any) -> Any:
    plugin = _attachment()
    try:
        if callable(function):
            return function(*items, client=plugin.client, **keywords)
        result = plugin.client.submit(function, *items, **keywords).result()
    except Error as error:
        # A daemon that is still away is "not_found", as is a function that it does not have.
        if error.name not in _LOSSES and plugin._is_reachable():
            raise
        plugin._recover(distributed.get_worker())
        raise distributed.Reschedule from error
    # Dask keeps results for long, and accounts for its own memory only.
    if isinstance(result, tuple):
        return tuple(array.copy() for array in result)
    return None if result is None else result.copy()


def map(
    cluster: distributed.Client,
    function: str | Callable[..., Any],
    /,
    *iterables: Iterable[Any],
    retries: int | None = None,
    **keywords: Any,
) -> list[distributed.Future[Any]]:
    """Spread a call for each item over the cluster, and give Dask's futures.

    `function` is "PLUGIN.FUNCTION", run as Client.submit() would, or a callable that takes the
    items, `client=` and the keywords, such as manycore.color. Registers Attach() if none is.
    """
    ask_scheduler: Callable[..., Any] = cluster.run_on_scheduler
    if not ask_scheduler(_is_attached):
        cluster.register_plugin(Attach())
    label = function if isinstance(function, str) else getattr(function, "__name__", "manycore")
    call = functools.partial(_run, function, keywords)
    columns = [list(items) for items in iterables]
    futures: list[distributed.Future[Any]] = cluster.map(
        call, *columns, key=f"{label}-{uuid.uuid4().hex}", retries=retries, pure=False
    )
    return futures


def _is_attached(dask_scheduler: distributed.Scheduler) -> bool:
    return Attach.name in dask_scheduler.worker_plugins
