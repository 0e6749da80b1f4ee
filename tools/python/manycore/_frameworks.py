"""How the ports of a call become the arrays of NumPy, PyTorch or CuPy, and back. Executors only."""

from __future__ import annotations

import contextlib
import importlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any, Protocol, TypeAlias

import numpy as np

from ._arrays import DTYPES, TYPE_NAMES, Array, as_array, convert
from ._errors import Error, InvalidError
from ._ports import Shape

# An address, the mover, the type, and the shape of an input or the most elements of an output.
Place: TypeAlias = tuple[int, int, int, Any]


class Executor(Protocol):
    """daemon/executor/python/module.c. A mover is 0 for host memory. Both copies wait."""

    Stopped: type[BaseException]  # is raised in a body whose task is to stop

    def read(self, address: int, mover: int, to: Array, /) -> None: ...
    def write(self, address: int, mover: int, source: Array, /) -> None: ...
    def create_stream(self) -> int: ...


def refuse_values(port: str, found: object, code: int) -> Error:
    return Error(f"port {port} is {TYPE_NAMES[code]}, which cannot hold these {found} values")


def _check_narrowed(xp: Any, port: str, code: int, given: Any, made: Any, recorded: bool) -> None:
    """PyTorch and CuPy let integers wrap and floats overflow. `xp` is either module."""
    dtype, source = DTYPES[code], str(given.dtype)
    widens = dtype.itemsize > given.dtype.itemsize and (dtype.kind != "u" or "uint" in source)
    if given.dtype == made.dtype or widens or "bool" in source:
        return
    is_whole = dtype.kind in "iu"
    if recorded:  # a graph cannot look at its values
        if is_whole or dtype == np.float16:
            name = TYPE_NAMES[code]
            raise Error(f"port {port} is {name}; a captured body must convert {source} itself")
        return
    measure = (lambda array: xp.asarray(array, dtype=xp.float64)) if is_whole else xp.isinf
    if (measure(given) != measure(made)).any():
        raise refuse_values(port, given.dtype, code)


class Numpy:
    """On the host. A body gets copies, so it may change them or keep them."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor

    def check_type(self, code: int) -> None:
        """Raise if the framework lacks it."""

    def settle(self) -> None:
        """Wait for what an import has left running."""

    def on_stream(self, stream: int) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def take(self, place: Place, shape: Shape) -> Any:
        array = np.empty(shape, DTYPES[place[2]])
        self.executor.read(place[0], place[1], array)
        return array

    def stack(self, places: Sequence[Place], shape: Shape) -> Any:
        array = np.empty((len(places), *shape), DTYPES[places[0][2]])
        for row, place in enumerate(places):
            self.executor.read(place[0], place[1], array[row, ...])
        return array

    def adopt(self, port: str, value: Any, code: int, recorded: bool) -> Any:
        """What a body has returned, as a contiguous array of that type."""
        if type(value) is np.ndarray and value.dtype is DTYPES[code] and value.flags.c_contiguous:
            return value
        try:
            array = as_array(value)
        except InvalidError as error:  # the body's fault, and not the client's
            raise Error(f"port {port}: {error}") from None
        converted = convert(array, [DTYPES[code]])
        if converted is None:
            raise refuse_values(port, array.dtype, code)
        return converted.reshape(array.shape)

    def give(self, place: Place, array: Any) -> None:
        self.executor.write(place[0], place[1], array)

    def keep(self, place: Place, state: Any) -> None:
        """After the body has changed what take() gave it."""
        self.give(place, state)


class Torch(Numpy):
    """On the CPU back end."""

    def __init__(self, executor: Executor) -> None:
        super().__init__(executor)
        self.torch: Any = importlib.import_module("torch")
        odd = {"bf16": "bfloat16"}
        self.dtypes = {
            code: getattr(self.torch, odd.get(name, DTYPES[code].name), None)
            for code, name in TYPE_NAMES.items()
        }

    def check_type(self, code: int) -> None:
        if self.dtypes[code] is None:
            raise Error(f"PyTorch has no type for {TYPE_NAMES[code]}")

    def on_stream(self, stream: int) -> AbstractContextManager[object]:
        manager: AbstractContextManager[object] = self.torch.no_grad()
        return manager

    def _bytes(self, tensor: Any) -> Any:
        return tensor.reshape(-1).view(self.torch.uint8).numpy()

    def take(self, place: Place, shape: Shape) -> Any:
        tensor = self.torch.empty(shape, dtype=self.dtypes[place[2]])
        if tensor.numel():
            self.executor.read(place[0], place[1], self._bytes(tensor))
        return tensor

    def stack(self, places: Sequence[Place], shape: Shape) -> Any:
        rows = [self.take(place, shape) for place in places]
        return self.torch.stack(rows) if len(rows) > 1 else rows[0][None]

    def adopt(self, port: str, value: Any, code: int, recorded: bool) -> Any:
        # PyTorch would round Python's floats to f32.
        value = np.asarray(value) if isinstance(value, (float, complex, list)) else value
        tensor, dtype = self.torch.as_tensor(value).detach(), self.dtypes[code]
        if not self.torch.can_cast(tensor.dtype, dtype):
            raise refuse_values(port, tensor.dtype, code)
        made = tensor.to(dtype).resolve_conj().resolve_neg().contiguous()
        _check_narrowed(self.torch, port, code, tensor, made, recorded)
        return made

    def give(self, place: Place, array: Any) -> None:
        if array.numel():
            self.executor.write(place[0], place[1], self._bytes(array.cpu()))


class OnDevice(Numpy):
    """A body works on the ports' own memory, and on its slot's stream."""

    def keep(self, place: Place, state: Any) -> None:
        pass

    def zeros(self, shape: Shape, code: int) -> Any:
        raise NotImplementedError

    def address(self, array: Any) -> int:
        return int(array.__cuda_array_interface__["data"][0])

    def recorder(self) -> AbstractContextManager[Callable[[Callable[[], Any]], tuple[int, Any]]]:
        """Within it, work has a stream and memory of its own. It gives record(work), which gives
        the handle of the work's graph and the work's result, and keeps what the graph needs."""
        raise NotImplementedError


class TorchOnDevice(OnDevice, Torch):
    def __init__(self, executor: Executor) -> None:
        super().__init__(executor)
        if not self.torch.cuda.is_available():
            raise Error(
                f"PyTorch {self.torch.__version__} cannot use this GPU; install one for CUDA"
            )
        self.kept: list[object] = []

    def settle(self) -> None:
        self.torch.cuda.synchronize()
        self.torch.cuda.empty_cache()

    @contextlib.contextmanager
    def on_stream(self, stream: int) -> Iterator[None]:
        with self.torch.no_grad(), self.torch.cuda.stream(self.torch.cuda.ExternalStream(stream)):
            yield

    def zeros(self, shape: Shape, code: int) -> Any:
        return self.torch.zeros(shape, dtype=self.dtypes[code], device="cuda")

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def take(self, place: Place, shape: Shape) -> Any:
        size = math.prod(shape) * DTYPES[place[2]].itemsize
        if not size:
            return self.zeros(shape, place[2])
        # As bytes, since the interface has no name for bf16.
        interface = {"shape": (size,), "typestr": "|u1", "data": (place[0], False), "version": 2}
        memory = self.torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))
        return memory.view(self.dtypes[place[2]]).view(shape)

    def adopt(self, port: str, value: Any, code: int, recorded: bool) -> Any:
        return super().adopt(port, value, code, recorded).cuda()

    def give(self, place: Place, array: Any) -> None:
        self.take(place, tuple(array.shape)).copy_(array)

    @contextlib.contextmanager
    def recorder(self) -> Iterator[Callable[[Callable[[], Any]], tuple[int, Any]]]:
        cuda = self.torch.cuda
        pool = cuda.graph_pool_handle()

        def record(work: Callable[[], Any]) -> tuple[int, Any]:
            before = cuda.get_rng_state()
            work()
            if not self.torch.equal(before, cuda.get_rng_state()):
                raise Error("it draws random numbers, which each replay would repeat; call eval()")
            graph = cuda.CUDAGraph()
            graph.capture_begin(pool=pool, capture_error_mode="thread_local")
            result = _ending(work, graph.capture_end)[0]
            self.kept.append((graph, result))
            return graph.raw_cuda_graph_exec(), result

        # Not one of PyTorch's streams, which come round again: cuBLAS has a workspace for each.
        with self.on_stream(self.executor.create_stream()):
            yield record


class Cupy(OnDevice):
    def __init__(self, executor: Executor) -> None:
        super().__init__(executor)
        self.cupy: Any = importlib.import_module("cupy")
        self.kept: list[object] = []

    def check_type(self, code: int) -> None:
        if DTYPES[code].names:
            raise Error(f"CuPy has no type for {TYPE_NAMES[code]}")

    def settle(self) -> None:
        self.cupy.cuda.runtime.deviceSynchronize()
        self.cupy.get_default_memory_pool().free_all_blocks()

    @contextlib.contextmanager
    def on_stream(self, stream: int) -> Iterator[None]:
        with self.cupy.cuda.ExternalStream(stream):
            yield

    def zeros(self, shape: Shape, code: int) -> Any:
        return self.cupy.zeros(shape, DTYPES[code])

    def take(self, place: Place, shape: Shape) -> Any:
        cuda, size = self.cupy.cuda, math.prod(shape) * DTYPES[place[2]].itemsize
        if not size:
            return self.zeros(shape, place[2])
        memory = cuda.UnownedMemory(place[0], size, None, cuda.runtime.getDevice())
        return self.cupy.ndarray(shape, DTYPES[place[2]], cuda.MemoryPointer(memory, 0))

    def stack(self, places: Sequence[Place], shape: Shape) -> Any:
        rows = [self.take(place, shape) for place in places]
        return self.cupy.stack(rows) if len(rows) > 1 else rows[0][None]

    def adopt(self, port: str, value: Any, code: int, recorded: bool) -> Any:
        array, dtype = self.cupy.asarray(value), DTYPES[code]
        are_whole = array.dtype.kind in "iu" and dtype.kind in "iu"
        if not are_whole and not np.can_cast(array.dtype, dtype, "same_kind"):
            raise refuse_values(port, array.dtype, code)
        made = array.astype(dtype, order="C", copy=False)
        _check_narrowed(self.cupy, port, code, array, made, recorded)
        return made

    def give(self, place: Place, array: Any) -> None:
        self.take(place, array.shape)[...] = array

    @contextlib.contextmanager
    def recorder(self) -> Iterator[Callable[[Callable[[], Any]], tuple[int, Any]]]:
        cuda = self.cupy.cuda
        stream, pool = cuda.Stream(non_blocking=True), cuda.MemoryPool()
        plans = self.cupy.fft.config.get_plan_cache()

        def record(work: Callable[[], Any]) -> tuple[int, Any]:
            plans.clear()  # a plan has a workspace, which graphs that run at once cannot share
            work()
            # What the first call has cached must not lie where another graph works.
            with cuda.using_allocator(pool.malloc):
                stream.begin_capture()
                result, graph = _ending(work, stream.end_capture)
            self.kept.append((stream, pool, graph, result, list(plans)))
            plans.clear()
            return graph.graphExec, result

        with stream:
            yield record


def _ending(work: Callable[[], Any], end: Callable[[], Any]) -> tuple[Any, Any]:
    """Both results. The end of a spoilt capture fails too, but the first cause is the true one."""
    try:
        result = work()
    except BaseException:
        with contextlib.suppress(Exception):
            end()
        raise
    return result, end()


def choose(executor: Executor, arrays: str, on_gpu: bool) -> Numpy:
    """Without a GPU a CuPy body is never called."""
    if arrays == "torch":
        return TorchOnDevice(executor) if on_gpu else Torch(executor)
    return Cupy(executor) if arrays == "cupy" and on_gpu else Numpy(executor)
