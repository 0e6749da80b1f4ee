"""Importing a plugin into an executor. daemon/executor/python/executor.py calls load()."""

from __future__ import annotations

import codecs
import importlib.util
import inspect
import json
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _frameworks
from ._errors import LINE_BREAK, Error
from ._folders import beside
from ._function import MARK, Declaration, summary
from ._runner import Runner, printable

# What an error's message has room for, after the words that the daemon puts before it.
TRACEBACK_BYTES = 800


def load(executor: _frameworks.Executor, fd: int, path: str, backend: str) -> tuple[str, list[Any]]:
    """Gives its description, and a runner for each function. An exception's text says why not."""
    name = Path(path).stem
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,30}", name):
        raise Error(
            f"a plugin is named after its file, and '{name}' is no name; use 1 to 31 of a-z, 0-9 "
            "and _, a letter first"
        )
    try:
        with beside(path):
            module = _execute(name, path, os.pread(fd, os.fstat(fd).st_size, 0))
            found = list(_find_functions(module))
            served = [_prepare(executor, path, backend == "cuda", *each) for each in found]
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError):
            error.add_note(f"(the interpreter is {sys.executable}; see the setting `python`)")
        raise Error(_tell(error, path)) from None
    if not served:
        raise Error("it is not a plugin: no function at its top level has @manycore.function(...)")
    description = {
        "name": name,
        "version": str(vars(module).get("__version__", "0")),
        "help": summary(module),
        "functions": [function for function, _ in served],
    }
    return json.dumps(description), [runner for _, runner in served]


def _execute(name: str, path: str, source: bytes) -> ModuleType:
    """From the daemon's copy, which is also what tracebacks and Triton then read."""
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        source = source.decode("utf-16").encode()
    code = compile(source, path, "exec", dont_inherit=True)
    lines = importlib.util.decode_source(source).splitlines(keepends=True)
    linecache.cache[path] = (len(source), None, lines, path)
    module = ModuleType(f"manycore_plugin_{name}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(code, vars(module))
    return module


def _find_functions(module: ModuleType) -> Iterator[tuple[str, Any, Declaration]]:
    for name, value in list(vars(module).items()):
        declared = inspect.getattr_static(value, MARK, None)
        if isinstance(declared, Declaration) and not name.startswith("_"):
            yield name, value, declared


def _prepare(
    executor: _frameworks.Executor,
    path: str,
    on_gpu: bool,
    name: str,
    body: Any,
    declared: Declaration,
) -> tuple[dict[str, Any], Runner]:
    arrays = _frameworks.choose(executor, declared.arrays, on_gpu)
    runner = Runner(f"{Path(path).stem}.{name}", body, declared, arrays, path)
    try:
        for port in declared.inputs + declared.outputs + declared.state:
            for code in port.codes:
                arrays.check_type(code)
        arrays.settle()
        if declared.capture and isinstance(arrays, _frameworks.OnDevice):
            return declared.describe(name, True) | {"recording": runner.record(arrays)}, runner
    except Exception as error:
        error.add_note(f"({name} was being {'captured' if declared.capture else 'prepared'})")
        raise
    return declared.describe(name, False), runner


def _is_ours(file: str) -> bool:
    return file.startswith((os.path.dirname(__file__) + os.sep + "_", "<frozen importlib"))


def _tell(error: BaseException, path: str) -> str:
    """The whole traceback goes to the log, and as much as fits to whoever loads the plugin."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not _is_ours(frame.filename)]
    print("".join(report.format()), end="", file=sys.stderr)
    ending = [line.rstrip() for line in "".join(report.format_exception_only()).splitlines()]
    notes = getattr(error, "__notes__", [])
    if len(cause := LINE_BREAK.join(filter(None, ending))) > TRACEBACK_BYTES // 2:
        cause = LINE_BREAK.join([f"{cause[: TRACEBACK_BYTES // 2]}...", *notes[-1:]])
    frames = list(report.stack)
    while True:
        lines = ["Traceback (most recent call last):"]
        for frame in frames:
            file = frame.filename.removeprefix(os.path.dirname(path) + os.sep)
            lines.append(f'  File "{file}", line {frame.lineno}, in {frame.name}')
            lines += [f"    {printable(frame.line)[:100]}"] if frame.line else []
        text = LINE_BREAK.join([*lines, cause]).replace("\0", "?").encode(errors="replace")
        if len(text) <= TRACEBACK_BYTES or len(frames) <= 1:
            return text.decode()
        # Libraries' frames go first, from the outside in.
        foreign = [frame for frame in frames if frame.filename != path]
        frames.remove((foreign or frames)[0])
