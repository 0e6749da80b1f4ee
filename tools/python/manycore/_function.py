"""@manycore.function: what a plugin written in Python declares. See docs/python-plugins.md."""

from __future__ import annotations

import functools
import inspect
import typing
import zlib
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

import numpy as np

from ._arrays import DTYPES
from ._errors import InvalidError
from ._flow import as_text
from ._ports import Port, Sizes

_Body = TypeVar("_Body", bound=Callable[..., Any])

MARK = "_manycore_declaration"
ALIGNMENT = 256
BATCH_MAX = 64
# What the first batch has settled for an array of state whose shape is not fixed.
PLACING = np.dtype([("is_set", "u4"), ("row_digest", "u4"), ("bytes", "u8")])
# In the order of enum mc_param_type, where a choice is a tuple.
_KINDS: list[type] = [int, float, bool, tuple, str]


def function(
    *,
    inputs: Mapping[str, str] | None = None,
    outputs: Mapping[str, str] | None = None,
    state: Mapping[str, str] | None = None,
    arrays: Literal["numpy", "torch", "cupy"] = "numpy",
    batch: int | None = None,
    capture: bool = False,
) -> Callable[[_Body], _Body]:
    """Make a function of a plugin's file into "FILE.FUNCTION". It stays callable as it is.

    `inputs`, `outputs` and `state` give names their types and shapes: {"x": "f32[n,3]"}. The body
    takes inputs and state by name, and returns its outputs. Its other arguments are parameters.
    State starts as zeros, is changed in place, and lasts from one batch of a pipeline to the next.

    With `batch`, each array has one more dimension in front, for up to that many waiting tasks.
    With `capture`, the body is recorded as CUDA graphs when it is loaded, and then replayed.
    """

    def declare(body: _Body) -> _Body:
        ports = (_read_ports(each) for each in (inputs, outputs, state))
        declared = Declaration(body, *ports, arrays=arrays, batch=batch, capture=capture)

        # The body itself stays unmarked: it may be a method, or be declared a second time.
        @functools.wraps(body, updated=())
        def served(*arguments: Any, **keywords: Any) -> Any:
            return body(*arguments, **keywords)

        setattr(served, MARK, declared)
        return typing.cast(_Body, served)

    return declare


def _read_ports(texts: Mapping[str, str] | None) -> list[Port]:
    if not isinstance(texts or {}, Mapping):
        raise InvalidError(f'give ports by name, as in {{"x": "f32[n]"}}, not as {texts!r}')
    return [Port(name, text) for name, text in (texts or {}).items()]


def summary(holder: object) -> str:
    """The first paragraph of its docstring, as one line."""
    return " ".join((inspect.getdoc(holder) or "").split("\n\n")[0].split())


class Param:
    """Its type is that of its annotation, or else of its default."""

    def __init__(self, argument: inspect.Parameter, scope: dict[str, Any]) -> None:
        self.name, hint, default = argument.name, argument.annotation, argument.default
        if default is argument.empty:
            raise InvalidError(f"{self.name} has no default; give it one, or list it in `inputs`")
        default = default.item() if isinstance(default, np.generic) else default
        hint = eval(hint, scope) if isinstance(hint, str) else hint
        self.choices = typing.get_args(hint) if typing.get_origin(hint) is Literal else ()
        self.kind = tuple if self.choices else hint if hint in _KINDS else type(default)
        self.default = float(default) if (self.kind, type(default)) == (float, int) else default
        is_plain = type(self.default) is self.kind and self.kind in (int, float, bool, str)
        if not (default in self.choices if self.choices else is_plain):
            raise InvalidError(
                f"{self.name} = {default!r}; a parameter is an int, a float, a bool, a str or a "
                "Literal, with a default of its type"
            )

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "type": _KINDS.index(self.kind),
            "default": as_text(self.default, self.name),
            "choices": "|".join(as_text(choice, self.name) for choice in self.choices),
        }


class Declaration:
    def __init__(
        self,
        body: Callable[..., Any],
        *ports: list[Port],
        arrays: str,
        batch: int | None,
        capture: bool,
    ) -> None:
        self.inputs, self.outputs, self.state = ports
        self.arrays, self.capture, self.help = arrays, capture, summary(body)
        if arrays not in ("numpy", "torch", "cupy"):
            raise InvalidError(f'arrays = {arrays!r}; use "numpy", "torch" or "cupy"')
        if batch is not None and (type(batch) is not int or batch < 1):
            raise InvalidError(f"batch = {batch!r}; use a whole number from 1, or leave it out")
        self.batch = min(batch or 0, BATCH_MAX)
        self._read_arguments(body)
        self.sizes = Sizes(self.inputs, {param.name: param.kind for param in self.params})
        self.state_varies = not all(port.is_fixed for port in self.state)
        self._check_state()
        if capture:
            self._check_capture()
        self.describe("", False)  # so that a wrong size is told at the line that has it

    def _read_arguments(self, body: Callable[..., Any]) -> None:
        is_async = inspect.iscoroutinefunction(body) or inspect.isasyncgenfunction(body)
        if is_async or inspect.isgeneratorfunction(body):
            raise InvalidError("a body returns its outputs; write it without `async` and `yield`")
        arguments = inspect.signature(body).parameters
        names = [port.name for port in self.inputs + self.state]
        takes_any = any(each.kind is each.VAR_KEYWORD for each in arguments.values())
        named = {
            name: each
            for name, each in arguments.items()
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        }
        for name in names:
            if names.count(name) > 1:
                raise InvalidError(f"{name} is both an input and state; rename one")
            if name not in named and not takes_any:
                raise InvalidError(f"the body has no argument named {name}; add it")
        self.optional = {name for name in names if name in named and named[name].default is None}
        self.takes_last = "is_last" in named and "is_last" not in names
        scope = getattr(inspect.unwrap(body), "__globals__", {})
        others = (each for name, each in named.items() if name not in (*names, "is_last"))
        self.params = [Param(each, scope) for each in others]

    def _check_state(self) -> None:
        if self.state and self.batch:
            raise InvalidError("state belongs to one pipeline, so it does not go with `batch`")
        for port in self.state:
            if port.dims is None or len(port.codes) > 1:
                raise port.refuse("state has one type, and a shape")

    def _check_capture(self) -> None:
        if self.arrays == "numpy":
            raise InvalidError('capture records work on the GPU; add arrays="torch" or "cupy"')
        if self.state or self.optional or self.takes_last:
            raise InvalidError("a captured body has no state, optional input or is_last")
        for port in self.inputs + self.outputs:
            if not port.is_fixed or len(port.codes) > 1:
                raise port.refuse("with capture, a port has one type, and numbers for its sizes")

    def _describe_port(self, port: Port, is_output: bool) -> dict[str, Any]:
        described: dict[str, Any] = {
            "name": port.name,
            "help": port.text,
            "output": is_output,
            "optional": not is_output and port.name in self.optional,
            "types": sum(1 << code for code in port.codes),
        }
        if is_output:
            return described | self.sizes.describe(port)
        return described | {"flattens": self._flattens(port)}

    def _flattens(self, port: Port) -> bool:
        """Whether an input of any shape may be taken as one row. Unless the outputs take that shape
        again, it would mix what the client holds apart: a batch's items, or a signal's channels."""
        is_plain = bool(self.outputs) and not self.batch and not self.state
        return is_plain and all(
            port.sizes == other.sizes == (-1,) and port.symbols == other.symbols
            for other in self.outputs
        )

    def describe(self, name: str, is_replayed: bool) -> dict[str, Any]:
        """As daemon/executor/python/tables.c reads it. `facts` go into the function's JSON."""
        # Other values than the defaults are served by the interpreter, from device memory.
        never_interpreted = is_replayed and not self.params
        ports = self.inputs + self.outputs
        state_bytes = (
            f"{self.sizes.length(port)}*{DTYPES[port.codes[0]].itemsize}+{ALIGNMENT}"
            for port in self.state
        )
        layout = "".join(f"{port.name}:{port.text};".replace(" ", "") for port in self.state)
        return {
            "name": name,
            "help": self.help,
            "ports": [self._describe_port(port, port in self.outputs) for port in ports],
            "params": [param.describe() for param in self.params],
            "on_cpu": self.arrays != "cupy",
            "blocking": not never_interpreted,
            "mapped": self.arrays == "numpy" or never_interpreted,
            "takes_last": self.takes_last,
            "state_bytes": "+".join(state_bytes) or None,
            "host_state_bytes": PLACING.itemsize * len(self.state) if self.state_varies else 0,
            "state_version": zlib.crc32(layout.encode()),
            "facts": {
                "arrays": self.arrays,
                "batch": self.batch,
                "captured": is_replayed,
                "ports": [{} if p.sizes is None else {"shape": p.sizes or [1]} for p in ports],
            },
        }
