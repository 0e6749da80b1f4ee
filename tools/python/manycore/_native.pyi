from collections.abc import Callable
from typing import Any, TypeAlias, final

from numpy import dtype
from numpy.typing import NDArray

# A verb, a step's index and the rest. Only "link" may name a step that is not added yet.
#   ("add", step, function)        ("set", step, key, text)      ("param", step, name, text)
#   ("link", step, port, source)   ("want", step, port or None)
#   ("bind", step, port, C-contiguous array, element type), and perhaps a rate
#   ("out", step, port, Buffer, element type)
# "bind" also takes a Buffer that is on the device, or a promise.
_Orders: TypeAlias = list[tuple[Any, ...]]
# What mc_result_output() takes.
_Outputs: TypeAlias = tuple[str | None, ...]
_DTypes: TypeAlias = dict[int, dtype[Any]]  # for each element type

version: str
type_names: str  # from the type 1 on, with spaces between them

def recall() -> bool:
    """Move out of the pool the outputs that are no arrays yet. True if others still hold some."""

def harvest(tickets: list[Ticket], most: int, dtypes: _DTypes, /) -> list[Any]:
    """Remove from the list's start those that have succeeded, and give their values."""

def read_capsule(
    capsule: object, /
) -> tuple[int, tuple[int, int], tuple[int, ...], tuple[int, ...]]:
    """A DLPack capsule's address, type as code and bits, shape, and strides if it has any."""

def legend(array: NDArray[Any], /) -> tuple[float, float, int, int]:
    """The fields of the struct mc_legend of an output or a part of one, and otherwise zeros."""

def pass_legend_on(source: NDArray[Any], copy: NDArray[Any], code: int, /) -> Buffer:
    """The memory of `copy`, which has that element type and no gaps, with the other's legend."""

def open_samples(path: bytes, /, *options: Any) -> tuple[object, int]:
    """A reader, and the elements in one step along the first axis.

    The options are format, rate, channels, skip and full_scale as texts or None, and then how many
    ns a pipe's samples wait for others, or 0 to read it as a file.
    """

def read_samples(reader: object, most: int, /) -> Buffer:
    """With `most` 0, all that is left."""

def end_samples(reader: object, /) -> None:
    """End a pipe's samples with those that have reached it. Any thread may call it."""

def write_samples(path: bytes, array: NDArray[Any], code: int, rate: float, bits: int, /) -> float:
    """Gives the peak, if it is sound."""

def is_small_graph(entries: int, algorithm: str | None, passes: str | None, /) -> bool:
    """Whether the CPU has coloured so many vertices and arcs before a GPU could start."""

def read_graph(
    path: bytes,
    format: str | None,
    header: str | None,
    fields: str | None,
    partial: str,
    rectangular: bool,
    with_names: bool,
    allocate: Callable[[int, int], NDArray[Any]],
    /,
) -> tuple[NDArray[Any], NDArray[Any], int, list[str] | None, bool, bytes | None, int]:
    """Offsets, neighbours, columns, names, whether the side's numbers are not the file's, the
    preset colours, and the limit on colours or 0."""

def derive(
    offsets: NDArray[Any],
    indices: NDArray[Any],
    columns: int,
    is_hessian: bool,
    partial: str | None,
    kind: str | None,
    color: Callable[[bytes, bytes, int, str, str], NDArray[Any]],
    /,
) -> tuple[tuple[bytes, bytes], tuple[bytes, bytes], tuple[int, int], tuple[bytes, bytes, int]]:
    """From int64 offsets: the pattern, each side's colours and seeds, and what recover() takes."""

def recover(
    cells: bytes,
    steps: bytes,
    subtractions: int,
    type: int,
    products: NDArray[Any],
    row_products: NDArray[Any],
    values: NDArray[Any],
    /,
) -> None:
    """The caller has checked the arrays' shapes and types."""

@final
class Buffer:
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def form(self) -> tuple[int, tuple[int, ...]]:
        """Element type and shape."""

    def as_array(self, dtypes: _DTypes, /) -> NDArray[Any]:
        """The Buffer lives as long as the array, or a view of it."""

    def make_resident(self) -> None: ...
    # The rest is for one on the device.
    def map(self) -> tuple[int, int]:
        """Its address, and its GPU or -1."""

    def copy(self, address: int, stream: int, writes: bool, /) -> None: ...
    def lend(self, code: int, bits: int, ndim: int, /) -> object:
        """A DLPack capsule."""

    def latest(self) -> tuple[tuple[int, ...], tuple[float, float, int, int]]:
        """The shape and the legend that the last task to write it has left."""

@final
class Connection:
    def __new__(cls, options: tuple[str, ...], /) -> Connection: ...
    def request(self, kind: str, subject: bytes = ..., /) -> str: ...
    def is_private(self) -> bool: ...
    def stop_lending(self) -> None:
        """Copy all later outputs out of the pool."""

    def close(self, detach: bool, /) -> None:
        """With `detach`, arrays move out of the pool, and so hold no descriptor."""

@final
class Ticket:
    id: int
    names: _Outputs
    # These hold once it has ended.
    attempts: int
    wait_ns: int
    run_ns: int
    version: str
    report: str | None
    sequence: int
    time_ns: int
    dropped: int
    position: int
    missing: int
    def outputs(self) -> tuple[Buffer, ...]:
        """Raises the task's failure."""

    def value(self, dtypes: _DTypes, /) -> Any:
        """The same as None, an array or a tuple of arrays."""

    def heir(self, is_cancelled: bool = False, /) -> Ticket | None:
        """If it has failed or is cancelled, the ticket of a task that was to take its output."""

@final
class Queue:
    def __new__(cls, connection: Connection, options: tuple[str, ...], /) -> Queue: ...
    def submit(self, orders: _Orders, outputs: _Outputs, /) -> Ticket: ...
    def submit_rows(
        self, orders: _Orders, outputs: _Outputs, rows: Any, count: int, tickets: list[Ticket], /
    ) -> int:
        """A task for each of `count` rows, in place of the orders' first array, which is like one.
        Appends their tickets, and gives how many: at least one, but fewer if one must wait."""

    def wait(self, ticket: Ticket, timeout: float | None, /) -> bool:
        """Whether the task has ended, within the timeout and at most about 10 ms."""

    def watch(self, ticket: Ticket, watcher: object, /) -> bool:
        """Have pump() give the first watcher at the task's end. True: deliver it yourself."""

    def pump(self) -> list[Any] | None:
        """Watchers whose tasks have ended. None after a quiet second; empty once it is closed."""

    def collect(self) -> None: ...
    def give_up(self, message: str, /) -> None:
        """Close it, and fail what is unfinished as "unresponsive"."""

    def cancel(self, ticket: Ticket, /) -> None: ...
    def allocate(self, type: int, length: int, shape: list[int], device: bool, /) -> Buffer: ...
    def promise(self, ticket: Ticket, output: int, /) -> Buffer | None:
        """An output to bind before it is made. None once the task has ended."""

    def close(self) -> None: ...

@final
class Pipeline:
    def __new__(cls, connection: Connection, options: tuple[str, ...], /) -> Pipeline: ...
    def arrange(self, orders: _Orders, /) -> None: ...
    def id(self) -> int:
        """0 until the first push."""

    def push(self, batch: _Orders, time_ns: int, max_length: int, /) -> None:
        """One "bind", the first of which opens the pipeline; or no order, to finish it."""

    def pull(self, outputs: _Outputs, patient: bool, /) -> Ticket | None: ...
    def close(self) -> None: ...
