"""The commands that pip installs: each becomes the program of that name in this package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(Path(__file__).parent / "bin" / name)
    if not os.path.exists(program):
        sys.exit(f"{name}: this package was built without it; see docs/operating.md")
    os.execv(program, [program, *sys.argv[1:]])


def manycore() -> NoReturn:
    _become("manycore")


def manycored() -> NoReturn:
    _become("manycored")


def gateway() -> NoReturn:
    _become("manycore-gateway")
