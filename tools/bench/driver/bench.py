"""What a row is, and what it may call. See docs/benchmark-method.md."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import nan
from pathlib import Path
from typing import Any, TypeVar

from processes import RowError, Worker, await_end, output_of, read_answer, started

Record = dict[str, Any]
Size = TypeVar("Size")

DRIVER = Path(__file__).resolve().parent
PREFIX = DRIVER.parents[2]  # of share/manycore/bench

# The daemon's defaults, which are set here because `stop` and `kill` subtract them.
WAITS_MS = {"wait_urgent": 1, "grace": 20, "cpu_grace": 250}


@dataclass
class Result:
    """What a row fills in. NaN is reported as absent."""

    ours: float = nan
    baseline: float = nan
    missed: bool = False  # a further condition of the target fails
    extra: Record = field(default_factory=dict)  # a number's name carries its unit


@dataclass(frozen=True)
class Row:
    """As a decorator, it adds a function to ROWS."""

    id: str
    unit: str
    baseline: str | None  # what it is, in a few words
    target: str  # its first number is a least ratio or, after "<=", a limit on `ours` on a GPU
    limit_s: int = 60  # after this long the row is ended and reported as failed

    def __call__(self, run: Callable[["Bench"], None]) -> None:
        ROWS[self] = run

    def ratio(self, ours: float, baseline: float) -> float:
        """Above 1 is better."""
        above, below = (ours, baseline) if self.unit.endswith("/s") else (baseline, ours)
        return above / below if below else nan


ROWS: dict[Row, Callable[["Bench"], None]] = {}


class Bench:
    """A run of rows. There is one daemon at a time, and it outlives the row that started it."""

    row: Row  # the one that is running,
    result: Result  # its result,
    held: ExitStack  # and what ends with it

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.socket = str(folder / "manycored.sock")
        self.device, self.on_gpu = "CPU", False
        self.kept = ExitStack()  # what later rows may use; it is closed when one fails
        self._daemon = ExitStack()
        self._settings: tuple[str, bool] | None = None

    def size(self, full: Size, smoke: Size) -> Size:
        return smoke if self.options.smoke else full

    def find(self, *patterns: str) -> Path:
        """A file of the build tree or prefix that is measured."""
        prefix: Path = self.options.prefix
        for pattern in patterns:
            for path in prefix.glob(pattern):
                return path
        raise RowError(f"{patterns[0]} is missing from {prefix}")

    def probe(self) -> Path:
        """An installation keeps this plugin in a folder that only these daemons load."""
        installed = "manycore/bench/probe.so"
        return self.find("plugins/probe.so", f"lib*/{installed}", f"lib/*/{installed}")

    def _environment(self, **variables: str) -> dict[str, str]:
        """For a client of this run's daemon. An empty variable is removed."""
        # OpenMP's threads must not spin beside timed work.
        env = (
            os.environ | {"OMP_WAIT_POLICY": "passive", "MANYCORE_SOCKET": self.socket} | variables
        )
        if self.options.prefix != PREFIX:
            library = self.find("lib*/libmanycore.so.0", "lib/*/libmanycore.so.0")
            env["LD_LIBRARY_PATH"] = f"{library.parent}:{env.get('LD_LIBRARY_PATH', '')}".strip(":")
        return {name: value for name, value in env.items() if value or name not in variables}

    def worker(self, stack: ExitStack | None = None, /, **variables: str) -> Worker:
        """It ends with the row, or with `stack`."""
        env = self._environment(**variables)
        return Worker(stack or self.held, PREFIX / "bin/manycore-bench", env)

    def script(self, name: str, *arguments: object, starts_workers: bool = False) -> Record:
        """The answer of one of the scripts here that need more than the standard library."""
        command = [sys.executable, "-B", str(DRIVER / name), *map(str, arguments)]
        env = self._environment() if starts_workers else None
        return dict(read_answer(output_of(command, env=env), name))

    def choose_device(self) -> None:
        if self.options.backend == "cpu":
            return
        try:
            with ExitStack() as stack:
                self.device, self.on_gpu = self.worker(stack).call("device"), True
        except RowError as error:
            if self.options.backend == "cuda":
                raise RowError(f"{error}; use --backend cpu") from None

    def use_daemon(self, settings: str = "", on_cpu: bool = False) -> None:
        """Have one with these lines of manycored.conf ready, with a warm spare."""
        wanted = (settings, self.on_gpu and not on_cpu)
        if wanted != self._settings:
            self.start_daemon(*wanted, self.probe().parent)
            self._await_daemon(self._connect)
            self._settings = wanted
        self.settle()

    def start_daemon(self, settings: str, on_gpu: bool, plugins: Path) -> None:
        """In place of the running one. It has its socket, and answers once it has loaded."""
        self.stop_daemon()
        config = self.folder / "manycored.conf"
        waits = "".join(f"{key} = {ms}ms\n" for key, ms in WAITS_MS.items())
        config.write_text(f"[switching]\n{waits}[daemon]\nlog_level = error\n{settings}\n")
        command: list[str | Path] = [self.find("bin/manycored"), "--config", config]
        command += ["--socket", self.socket, "--plugins", plugins]
        command += ["--backend", "cuda" if on_gpu else "cpu"]
        self._process = self._daemon.enter_context(started(command))
        self._daemon.callback(await_end, self._process)
        self._daemon.callback(self._process.terminate)
        self._await_daemon(Path(self.socket).exists)

    def _await_daemon(self, has_come: Callable[[], bool]) -> None:
        while not has_come():
            if await_end(self._process, 0.01):
                raise RowError("manycored ended; see its standard error")

    def _connect(self) -> bool:
        self._observer = self.worker(self._daemon)
        try:
            return bool(self.status())
        except RowError:  # the socket has its name a moment before it is listened on
            return False

    def stop_daemon(self) -> None:
        self._settings = None
        self._daemon.close()
        Path(self.socket).unlink(missing_ok=True)

    def status(self) -> Record:
        return dict(self._observer.call("status"))

    def await_status(self, holds: Callable[[Record], bool], what: str) -> None:
        """`what` completes "the daemon has not ..."."""
        deadline, pause = time.monotonic() + 30, 0.0001
        while not holds(self.status()):
            if time.monotonic() > deadline:
                raise RowError(f"the daemon has not {what}")
            time.sleep(pause)
            pause = min(2 * pause, 0.005)

    def settle(self) -> None:
        self.await_status(
            lambda status: sorted(e["state"] for e in status["executors"]) == ["live", "spare"],
            "got a live executor and a warm spare",
        )
