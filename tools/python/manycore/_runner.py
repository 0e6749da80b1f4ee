"""Calling a plugin's body: for one task, for a stack of tasks, or to record it. Executors only."""

from __future__ import annotations

import math
import os
import sys
import traceback
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from ._arrays import DTYPES
from ._errors import Error, InvalidError
from ._frameworks import Numpy, OnDevice, Place
from ._function import ALIGNMENT, PLACING, Declaration
from ._ports import RANK_MAX, Port, Shape, show

# Its address, mover and size, and the address of its placings on the host.
State: TypeAlias = tuple[int, int, int, int]
# Its ports, its parameters, its state, and whether it is the last.
Call: TypeAlias = tuple[tuple[Place, ...], tuple[Any, ...], State, bool]
# The outputs' shapes, the tasks that shared the call, and an error's name and message or two "".
Outcome: TypeAlias = tuple[list[Shape], int, str, str]

# A stack runs as the smallest graph that holds it.
GRAPH_ROWS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
# How many graphs of one function can run at once. Stacks fill the device with fewer.
SETS, STACKED_SETS = 8, 4


def printable(text: str) -> str:
    return " ".join(text.split()).replace("\0", "?").encode(errors="replace").decode()


def _squeeze(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


class Runner:
    def __init__(
        self, name: str, body: Callable[..., Any], declared: Declaration, arrays: Numpy, path: str
    ) -> None:
        self.name, self.body, self.declared, self.arrays = name, body, declared, arrays
        self.path = path
        self.input_count = len(declared.inputs)
        self.has_warned = False

    def __call__(self, stream: int, calls: list[Call]) -> list[Outcome]:
        """Tasks are stacked only with those that have the same types, shapes and parameters."""
        with self.arrays.on_stream(stream):
            if len(calls) == 1:
                return self._serve(calls)
            stacks: dict[object, list[int]] = {}
            for index, (places, params, *_) in enumerate(calls):
                forms = tuple(place[2:] for place in places)
                stacks.setdefault((forms, repr(params)), []).append(index)
            outcomes: dict[int, Outcome] = {}
            for indices in stacks.values():
                outcomes.update(zip(indices, self._serve([calls[i] for i in indices]), strict=True))
            return [outcomes[index] for index in range(len(calls))]

    def _serve(self, calls: list[Call]) -> list[Outcome]:
        """A stack that raises is tried task by task, so no message tells of another's data."""
        try:
            return [(self._run(calls), len(calls), "", "")] * len(calls)
        except self.arrays.executor.Stopped:
            raise
        except BaseException as error:
            failure = self._explain(error)
        if len(calls) == 1:
            return [failure]
        outcomes = [self._serve([call])[0] for call in calls]
        if not self.has_warned and not any(outcome[2] for outcome in outcomes):
            self.has_warned = True
            print(f"{self.name} serves tasks alone, but no stack: {failure[3]}", file=sys.stderr)
        return outcomes

    def _explain(self, error: BaseException) -> Outcome:
        text = printable(str(error))[:700]
        if isinstance(error, Error):
            return [], 1, error.name, f"{self.name}: {text}"
        kind = type(error).__name__
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == self.path]
        where = f" at {os.path.basename(self.path)}:{lines[-1]}" if lines else ""
        is_memory = isinstance(error, MemoryError) or kind == "OutOfMemoryError"
        message = f"{self.name} raised {kind}{where}: {text}".removesuffix(": ")
        return [], 1, "no_memory" if is_memory else "failed", message

    def _run(self, calls: list[Call]) -> list[Shape]:
        declared, arrays = self.declared, self.arrays
        places, params, state, is_last = calls[0]
        arguments = {
            param.name: param.choices[value] if param.choices else value
            for param, value in zip(declared.params, params, strict=True)
        }
        sizes = self._bind_sizes(places, arguments, is_last and declared.takes_last)
        for index, port in enumerate(declared.inputs):
            shape = () if port.dims == [] and places[index][3] != (0,) else places[index][3]
            if not places[index][2]:
                arguments[port.name] = None
            elif declared.batch:
                arguments[port.name] = arrays.stack([call[0][index] for call in calls], shape)
            else:
                arguments[port.name] = arrays.take(places[index], shape)
        kept = self._take_state(state, sizes, arguments) if declared.state else ()
        if declared.takes_last:
            arguments["is_last"] = is_last
        rooms = places[self.input_count :]
        results = self._adopt(self.body(**arguments), [room[2] for room in rooms], False)
        shapes = [
            self._check(port, tuple(result.shape), len(calls), room[3])
            for port, result, room in zip(declared.outputs, results, rooms, strict=True)
        ]
        for index, result in enumerate(results, self.input_count):
            for row, call in enumerate(calls):
                arrays.give(call[0][index], result[row : row + 1] if declared.batch else result)
        for place, array in kept:
            arrays.keep(place, array)
        return shapes

    def _bind_sizes(
        self, places: Sequence[Place], params: Mapping[str, Any], may_close: bool
    ) -> dict[str, Any]:
        """The empty batch that ends a pipeline settles only the sizes that nothing else does."""
        sizes, inputs = dict(params), [*zip(self.declared.inputs, places, strict=False)]
        closes = may_close and bool(inputs) and bool(places[0][2]) and 0 in places[0][3]
        for port, place in inputs[closes:] + inputs[:closes]:
            for axis, name in port.symbols if place[2] else ():
                differs = sizes.setdefault(name, place[3][axis]) != place[3][axis]
                if differs and not (closes and place is places[0]):
                    raise InvalidError(
                        f"port {port.name} has the shape {show(place[3])}; give it {port.text}, "
                        f"where {name} is {sizes[name]}"
                    )
        return sizes

    def _take_state(
        self, state: State, sizes: Mapping[str, Any], arguments: dict[str, Any]
    ) -> list[tuple[Place, Any]]:
        (address, mover, size, placings), offset, taken = state, 0, []
        ports = self.declared.state
        shapes = [port.evaluate(sizes) for port in ports]
        needs = [
            math.prod(shape) * DTYPES[port.codes[0]].itemsize
            for port, shape in zip(ports, shapes, strict=True)
        ]
        spans = self._keep_places(placings, shapes, needs) if placings else needs
        for port, shape, need, span in zip(ports, shapes, needs, spans, strict=True):
            if offset + need > size or (need > span and port is not ports[-1]):
                raise InvalidError(f"its state {port.name} has outgrown its room, at {show(shape)}")
            place = (address + offset, mover, port.codes[0], shape)
            offset += span + -span % ALIGNMENT
            arguments[port.name] = self.arrays.take(place, shape)
            taken.append((place, arguments[port.name]))
        return taken

    def _keep_places(self, address: int, shapes: list[Shape], needs: list[int]) -> list[int]:
        """The bytes that each array had in the first batch, so that none moves later."""
        placings, spans = np.empty(len(shapes), PLACING), []
        self.arrays.executor.read(address, 0, placings)
        for index, (port, shape) in enumerate(zip(self.declared.state, shapes, strict=True)):
            digest = zlib.crc32(show(shape[1:]).encode())
            if not placings[index]["is_set"]:
                placings[index] = (1, digest, needs[index])
            if needs[index] and placings[index]["row_digest"] != digest:
                raise InvalidError(
                    f"its state {port.name} would become {show(shape)}, but only its first "
                    "dimension can change in a pipeline"
                )
            spans.append(int(placings[index]["bytes"]))
        self.arrays.executor.write(address, 0, placings)
        return spans

    def _adopt(self, returned: Any, codes: Sequence[int], recorded: bool) -> list[Any]:
        """One output may be returned as it is; several, in a tuple, a list or a dict."""
        names = [port.name for port in self.declared.outputs]
        if isinstance(returned, Mapping):
            for name in (name for name in names if name not in returned):
                raise Error(f"it returned the keys {[*returned]!r:.200}, and no output {name}")
            values = [returned.get(name) for name in names]
        elif isinstance(returned, (tuple, list) if len(names) > 1 else tuple):
            values = list(returned)
        else:
            values = [] if returned is None else [returned]
        if len(values) != len(names) or any(value is None for value in values):
            count = sum(value is not None for value in values)
            raise Error(f"it returned {count} of its outputs ({', '.join(names) or 'it has none'})")
        return list(map(self.arrays.adopt, names, values, codes, repeat(recorded)))

    def _check(self, port: Port, returned: Shape, rows: int, room: int) -> Shape:
        """Gives the shape of one task's output. A free size may be less than was declared."""
        shape = returned[1:] if self.declared.batch else returned
        if port.is_fixed and port.sizes is not None and _squeeze(shape) == _squeeze(port.sizes):
            shape = port.sizes
        fits = port.sizes is None or (
            len(shape) == len(port.sizes)
            and all(size in (-1, own) for size, own in zip(port.sizes, shape, strict=True))
        )
        if self.declared.batch and returned[:1] != (rows,):
            cure = f"with `batch` it has a row in front for each task, here {rows}"
        elif not fits or len(shape) > RANK_MAX:
            cure = f"it is declared as {port.text}"
        elif math.prod(shape) > room:
            cure = f"{port.text} has room for {room} elements here"
        else:
            return shape or (1,)
        raise Error(f"it returned the shape {show(returned)} at port {port.name}; {cure}")

    def record(self, arrays: OnDevice) -> dict[str, Any]:
        """As daemon/executor/python/cuda_replay.c reads it."""
        declared = self.declared
        most = declared.batch or 1
        counts = [*(rows for rows in GRAPH_ROWS if rows < most), most]
        sets = [self._record_set(arrays, counts) for _ in range(STACKED_SETS if most > 1 else SETS)]
        arrays.settle()
        return {
            "sets": sets,
            "shapes": [p.sizes or [1] for p in declared.inputs + declared.outputs],
        }

    def _record_set(self, arrays: OnDevice, counts: list[int]) -> list[dict[str, Any]]:
        declared, graphs = self.declared, []
        with arrays.recorder() as record:
            inputs = [
                arrays.zeros((counts[-1], *(p.sizes or ())), p.codes[0]) for p in declared.inputs
            ]
            # The largest first, whose memory then serves the others.
            for rows in reversed(counts):
                graph, (_, outputs) = record(partial(self._run_recorded, inputs, rows))
                buffers = [arrays.address(array) for array in inputs + outputs]
                graphs.append({"rows": rows, "graph": graph, "buffers": buffers})
        return graphs[::-1]

    def _run_recorded(self, inputs: list[Any], rows: int) -> tuple[list[Any], list[Any]]:
        """Gives the inputs too, since they must live as long as the graph."""
        declared = self.declared
        arguments = {param.name: param.default for param in declared.params}
        for port, array in zip(declared.inputs, inputs, strict=True):
            arguments[port.name] = array[:rows] if declared.batch else array[0, ...]
        codes = [port.codes[0] for port in declared.outputs]
        outputs = self._adopt(self.body(**arguments), codes, True)
        for port, output in zip(declared.outputs, outputs, strict=True):
            self._check(port, tuple(output.shape), rows, sys.maxsize)
        return inputs, outputs
