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
    os.execv(program, [program, *sys.argv[1:]])


def manycore() -> NoReturn:
    _become("manycore")


def manycored() -> NoReturn:
    _become("manycored")
