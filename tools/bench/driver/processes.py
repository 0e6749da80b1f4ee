"""The programs that the driver starts. None outlives it, however it ends."""

import ctypes
import json
import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

PR_SET_PDEATHSIG = 1


class RowError(Exception):
    """Fails the row, and makes the program exit with 1. `name` is libmanycore's for the error."""

    def __init__(self, message: str, name: str = "failed") -> None:
        super().__init__(message)
        self.name = name


def skip(reason: str) -> RowError:
    """To be raised by a row that cannot run here."""
    return RowError(reason, "unsupported")


@contextmanager
def started(command: Sequence[str | Path], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """The program leads a process group, and what is left of that is killed at the end."""
    prctl = ctypes.CDLL(None).prctl
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(
        command,
        start_new_session=True,
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL)),
        **options,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def await_end(process: "subprocess.Popen[bytes]", seconds: float = 5) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def output_of(command: Sequence[str | Path], **options: Any) -> str:
    with started(command, stdout=subprocess.PIPE, **options) as process:
        return process.communicate()[0].decode(errors="replace")


def read_answer(line: str | bytes, whose: str) -> Any:
    if not line:
        raise RowError(f"{whose} died; see its standard error")
    answer = json.loads(line)
    if isinstance(answer, dict) and "error" in answer:
        raise RowError(answer["message"], answer["error"])
    return answer


class Worker:
    """A manycore-bench, which takes the orders of worker.h. It ends when `stack` is closed."""

    def __init__(self, stack: ExitStack, program: Path, env: Mapping[str, str]) -> None:
        self._orders, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            launch = started([program], stdin=theirs, stdout=subprocess.PIPE, env=env)
            self._process = stack.enter_context(launch)
        stack.push(self._dismiss)

    def _dismiss(self, failure: object, *_: object) -> None:
        self._orders.close()
        if not failure:
            await_end(self._process)

    def send(self, do: str, **fields: Any) -> None:
        with suppress(ConnectionError):  # receive() tells why
            self._orders.send(json.dumps({"do": do, **fields}).encode())

    def receive(self) -> Any:
        """The answer to the earliest order that has had none."""
        assert self._process.stdout
        return read_answer(self._process.stdout.readline(), "a worker")

    def call(self, do: str, **fields: Any) -> Any:
        self.send(do, **fields)
        return self.receive()
