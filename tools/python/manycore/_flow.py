"""Steps and their arguments, turned into orders for libmanycore, which checks them."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Number, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import CODES, DTYPES, DType, as_array, convert, dtype_named, own_dtype, type_names
from ._errors import InvalidError

SETTINGS = frozenset(("mode", "slots", "priority", "timeout", "restart", "preempt"))
_TASK_KEYWORDS = frozenset(("rate", "keep", "out"))


class Step:
    """A function with its parameters and further inputs: Step("signal.fir", taps=h, decimate=4).

    `name` is what links call it, and `input` is its first input. Any input may be a link: "@STEP",
    "@STEP.PORT" or "@task". `params` takes parameters whose names are taken.
    """

    def __init__(self, function: str, /, **keywords: Any) -> None:
        self.function = function
        self.keywords = keywords


Steps: TypeAlias = str | Step | Sequence[str | Step]
Outputs: TypeAlias = str | Sequence[str] | None


def as_text(value: object, name: str, is_setting: bool = False) -> str:
    """A value as a task file would have it. `timeout` and `reconnect` may be in seconds."""
    if isinstance(value, (bool, np.bool_)):
        return "yes" if value else "no"
    if isinstance(value, (float, int, np.number, Number)):
        is_seconds = is_setting and name in ("timeout", "reconnect")
        if is_seconds and isinstance(value, (int, float)):
            return "never" if value == math.inf else f"{value:.9f}s"
        return str(value)
    if isinstance(value, (str, bytes, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return as_text(value[()], name, is_setting)
    raise InvalidError(f"{name} is no input, so it takes text or a number, not {value!r:.60}")


def as_options(**values: object) -> tuple[str, ...]:
    return tuple(f"{key}=" + as_text(it, key, True) for key, it in values.items() if it is not None)


class Function:
    """What it takes to tell a call's arguments apart, and to convert its arrays."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        ports = description["ports"]
        self.name: str = description["name"]
        self.params = {param["name"] for param in description["params"]}
        self.texts = {param["name"] for param in description["params"] if param["type"] == "text"}
        self.outputs = tuple(p["name"] for p in ports if p["output"] and not p["optional"])
        self.first_output = next((port["name"] for port in ports if port["output"]), None)
        self.inputs = {
            port["name"]: {dtype: CODES[dtype] for dtype in map(dtype_named, port["types"])}
            for port in ports
            if not port["output"]
        }
        self.takes_samples = any(p["kind"] == "samples" and not p["output"] for p in ports)
        self.alone = [("add", 0, self.name), *(("want", 0, name) for name in self.outputs)]
        self.ports = tuple(self.inputs)
        self.special = {*self.ports, "name", "input", "params"}  # other keywords are parameters
        self.own_keywords = self.special | self.params

    def plainly(self, arrays: Sequence[Any]) -> list[tuple[Any, ...]] | None:
        """The orders for a call with nothing to convert: no array, or one that its port takes."""
        if not arrays:
            return self.alone
        array = arrays[0]
        if len(arrays) > 1 or not self.ports or type(array) is not np.ndarray:
            return None
        code = self.inputs[self.ports[0]].get(array.dtype)
        is_plain = code is not None and array.flags.c_contiguous
        return [*self.alone, ("bind", 0, self.ports[0], array, code)] if is_plain else None

    def spell(self, name: str, value: Any) -> str:
        """A parameter's value. One that takes text takes a row of numbers too, as "1, 2"."""
        is_row = isinstance(value, (tuple, list))
        if is_row and name in self.texts and all(isinstance(each, Real) for each in value):
            return ", ".join(map(str, value))
        return as_text(value, name)


class Flow(list[tuple[Any, ...]]):
    """Orders, as _native.pyi describes them."""

    dtypes = DTYPES  # for the outputs; bf16 is the type that an input had for it
    functions: tuple[Function, ...] = ()
    # Keywords that are the task's, unless its first step has them.
    rate: object = None  # of that step's first input
    keep: object = None
    out: object = None

    def assemble(
        self,
        learn: Callable[[str], Function],
        steps: Steps,
        outputs: Outputs,
        arrays: Sequence[ArrayLike],
        keywords: Mapping[str, Any],
    ) -> tuple[str, ...]:
        """`arrays` and `keywords` are for the first step, and the task. Gives the outputs."""
        steps = steps if isinstance(steps, (list, tuple)) else (steps,)
        if not steps or not all(isinstance(step, (str, Step)) for step in steps):
            raise InvalidError(f"give each step as a Step or a function's name, not {steps!r:.80}")
        for index, step in enumerate(steps):
            function = learn(step if isinstance(step, str) else step.function)
            self.append(("add", index, function.name))
            self.functions += (function,)
            if index == 0:
                strays = keywords.keys() - SETTINGS - _TASK_KEYWORDS - {*function.ports}
                if len(steps) > 1 and strays:
                    raise InvalidError(f"{min(strays)} is no task's setting; give it to its Step")
                self.configure(0, function, arrays, keywords, SETTINGS)
            if isinstance(step, Step):
                self.configure(index, function, (), step.keywords)
            if index == 0 and self.rate is not None:
                self.apply_rate(function)
        names = function.outputs
        if outputs is not None:
            names = (outputs,) if isinstance(outputs, str) else (*outputs,)
        for name in names:
            self.append(("want", *self.find(name)) if "@" in name else ("want", index, name))
        return names

    def apply_rate(self, first: Function) -> None:
        if not isinstance(self.rate, Real) or not 0 < float(self.rate) < math.inf:
            raise InvalidError(f"rate = {self.rate!r:.40}; use a number of Hz above 0")
        for at, order in enumerate(self):
            if order[:3] == ("bind", 0, *first.ports[:1]):
                self[at] = (*order, float(self.rate))
                return
        raise InvalidError(f"{first.name} is given no input to have that rate")

    def find(self, link: str) -> tuple[int, str | None]:
        """The index of the step in "@STEP" or "@STEP.PORT", and the port."""
        names = {order[1]: f"@{order[1] + 1}" for order in self}
        names |= {order[1]: f"@{order[3]}" for order in self if order[:3:2] == ("set", "name")}
        for step, port in ((link, None), link.rpartition(".")[::2]):
            if step in names.values():
                return [*names.values()].index(step), port
        raise InvalidError(f"{link} is no step's output; use one of {', '.join(names.values())}")

    def configure(
        self,
        index: int,
        function: Function,
        arrays: Sequence[Any],
        keywords: Mapping[str, Any],
        settings: Collection[str] = (),
    ) -> None:
        """Give a step its inputs, parameters and name. None means absent."""
        for at, array in enumerate(arrays):
            if at == len(function.ports):
                names = ", ".join(function.ports) or "none"
                raise InvalidError(f"too many arrays for {function.name}; inputs: {names}")
            self.supply(index, function, function.ports[at], array)
        for key, value in keywords.items() if keywords else ():
            if value is None:
                continue
            if key in settings:
                self.append(("set", index, key, as_text(value, key, True)))
            elif key in _TASK_KEYWORDS and settings and key not in function.own_keywords:
                setattr(self, key, value)
            elif key not in function.special:
                self.append(("param", index, key, function.spell(key, value)))
            else:
                self._special(index, function, key, value, keywords.get("params"))

    def _special(self, index: int, function: Function, key: str, value: Any, params: Any) -> None:
        params = params if isinstance(params, Mapping) else {}
        if value is params:
            given = ((name, each) for name, each in params.items() if each is not None)
            self += [("param", index, name, function.spell(name, each)) for name, each in given]
            return
        # A parameter called `name` or `input` has that keyword, unless `params` sets it.
        is_param = key in function.params and key not in params
        link = value if isinstance(value, str) and value.startswith("@") else None
        if key == "input" and key not in function.ports and (link or not is_param):
            key = function.ports[0] if function.ports else key
        if key not in function.ports:
            verb = "set" if key == "name" and not is_param else "param"
            self.append((verb, index, key, as_text(value, key)))
        elif (index, key, link) != (0, function.ports[0], "@task"):
            if {("bind", index, key), ("link", index, key)} & {order[:3] for order in self}:
                raise InvalidError(f"port {key} of {function.name} is given twice")
            self.supply(index, function, key, value)

    def resolve(self, value: Any, codes: dict[DType, int]) -> Any:
        """What stands for an input that is no NumPy array: an array-like, or a Buffer to bind."""
        return value

    def adopt(self, dtype: DType) -> None:
        """If it is another library's bfloat16, the outputs are to have it too."""
        if (own := own_dtype(dtype)) is not dtype:
            self.dtypes = DTYPES | {CODES[own]: dtype}

    def supply(self, index: int, function: Function, port: str, value: Any) -> None:
        """Give an input a link, or an array in a type that it takes."""
        codes = function.inputs[port]
        if type(value) is not np.ndarray:
            if isinstance(value, str):
                if not value.startswith("@"):
                    cure = "its bytes, as text.encode()" if np.dtype("u1") in codes else "an array"
                    raise InvalidError(
                        f"port {port} of {function.name} takes no str, and {value!r:.60} is no "
                        f"link (@STEP, @STEP.PORT or @task); give {cure}"
                    )
                return self.append(("link", index, port, value))
            if isinstance(value := self.resolve(value, codes), _native.Buffer):
                if (own_code := value.form()[0]) not in codes.values():
                    raise InvalidError(
                        f"port {port} of {function.name} takes {type_names(codes)}, "
                        f"not {DTYPES[own_code]}; an array on the device is not converted"
                    )
                return self.append(("bind", index, port, value, own_code))
            # NumPy alone would take bytes for one string.
            value = np.frombuffer(value, "u1") if isinstance(value, bytes) else as_array(value)
        code = codes.get(value.dtype)
        if code is None or not value.flags.c_contiguous:
            self.adopt(value.dtype)
            if (array := convert(value, codes)) is None:
                raise InvalidError(
                    f"port {port} of {function.name} cannot hold these {value.dtype} values; "
                    f"it takes {type_names(codes)}, so scale, clip or round them to fit"
                )
            value, code = array, codes[array.dtype]
        return self.append(("bind", index, port, value, code))
