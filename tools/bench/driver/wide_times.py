"""Times the row `wide`, and prints an answer as a worker does. It is a process of its own, so that
the driver needs none of these packages."""

import http.client
import io
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from bench import PREFIX, Record
from flow import Run, print_answer, timed
from processes import Worker
from signal_times import check, helpers, in_cupy, in_scipy

Check = Callable[[str, Any], None]  # takes the way's name and an output, which it spoils
COMMAND_RUNS = 3


@dataclass
class Job:
    function: str
    inputs: dict[str, Any]  # by port, in their order
    runs: int
    check: Check
    like: Any  # an array of the output's type and size
    figures: Record
    params: dict[str, str] = field(default_factory=dict)
    rate: float = 0
    graph_file: Path | None = None  # what the command takes in place of the inputs


def median_ms(name: str, run: Run, verify: Check, runs: int, load: Run | None = None) -> float:
    """The first of several runs warms up. `load` fetches an output off the clock."""
    times = []
    for _ in range(runs):
        took_ms, out = timed(run)
        times.append(took_ms)
        verify(name, load() if load else out)
        del out
    return statistics.median(times[1:] or times)


class Ways:
    def __init__(self, stack: ExitStack, prefix: Path, socket: str, gateway: str, folder: Path):
        import manycore

        self.client = stack.enter_context(manycore.Client(socket))
        self.worker = Worker(stack, PREFIX / "bin/manycore-bench", os.environ)
        self.program, self.socket, self.folder = prefix / "bin/manycore", socket, folder
        self.address = gateway

    def save(self, job: Job) -> dict[str, str]:
        import numpy as np

        for port, array in job.inputs.items():
            np.save(self.folder / f"{port}.npy", array)
        return {port: str(self.folder / f"{port}.npy") for port in job.inputs}

    def in_c(self, job: Job, files: dict[str, str]) -> float:
        import numpy as np

        output = self.folder / "outputs"
        terms = {"params": job.params, "rate": job.rate, "runs": job.runs, "output": str(output)}
        times = self.worker.call("call", function=job.function, inputs=files, **terms)
        outputs = np.fromfile(output, job.like.dtype)
        for out in np.array_split(outputs, max(outputs.size // job.like.size, 1)):
            job.check("C", out)
        return float(statistics.median(times[1:] or times))

    def in_python(self, job: Job) -> float:
        inputs = {
            port: self.client.empty(array.shape, array.dtype) for port, array in job.inputs.items()
        }
        for port, array in inputs.items():
            array[...] = job.inputs[port]
        keywords: Record = inputs | job.params | {"rate": job.rate or None}
        submit = partial(self.client.submit, job.function, **keywords)
        return median_ms("Python", lambda: submit().result(), job.check, job.runs)

    def by_command(self, job: Job, files: dict[str, str]) -> float:
        import numpy as np

        output, task = self.folder / "output.npy", self.folder / "task.conf"
        first, *further = files
        lines = ["[task]", f"function = {job.function}", f"input = {files[first]}"]
        lines += [f"input.{port} = {files[port]}" for port in further]
        lines += [f"rate = {job.rate}", f"output = {output}", "[params]"]
        task.write_text("\n".join([*lines, *(f"{k} = {v}" for k, v in job.params.items()), ""]))
        words = ["color", job.graph_file, "-o", output] if job.graph_file else ["submit", task]
        command: list[Any] = [self.program, *words, "--socket", self.socket]

        def load() -> Any:
            out = np.load(output)
            output.unlink()
            return out

        run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
        return median_ms("the command", run, job.check, min(job.runs, COMMAND_RUNS), load)

    def by_gateway(self, job: Job, files: dict[str, str]) -> float:
        import numpy as np

        query = [("input", port) for port in files] + [("rate", str(job.rate))] * bool(job.rate)
        query += [(f"param.{name}", value) for name, value in job.params.items()]
        body = b"".join(Path(file).read_bytes() for file in files.values())
        connection, replies = http.client.HTTPConnection(self.address), []

        def post() -> None:
            connection.request("POST", f"/v1/call/{job.function}?{urlencode(query)}", body)
            reply = connection.getresponse()
            replies.append(reply.read())
            if reply.status != 200:
                raise ValueError(f"the gateway says {replies.pop().decode()}")

        took_ms = median_ms(
            "the gateway", post, job.check, job.runs, lambda: np.load(io.BytesIO(replies.pop()))
        )
        connection.close()
        return took_ms

    def time(self, job: Job) -> Record:
        try:
            files = self.save(job)
            return job.figures | {
                "function": job.function,
                "c_ms": self.in_c(job, files),
                "python_ms": self.in_python(job),
                "command_ms": self.by_command(job, files),
                "gateway_ms": self.by_gateway(job, files),
            }
        except Exception as error:
            raise ValueError(f"{job.function}, {job.figures['input']}: {error}") from None


def near(expected: Any) -> Check:
    return partial(check, expected=expected, tolerance=1e-4 * abs(expected).max())


def time_baseline(library: Any, case: Any, expected: Any, runs: int) -> Record:
    """A function that this CuPy lacks costs only its own figure."""
    if not library:
        return {"baseline_ms": median_ms("SciPy", partial(in_scipy, case), near(expected), runs)}
    expected = case.as_in_cupy() if case.as_in_cupy else expected
    try:
        run = in_cupy(library, case, expected, False)
        return {"baseline_ms": median_ms("CuPy", run, near(expected), runs)}
    except Exception as error:
        return {"note": f"CuPy failed at {case.steps[0].function}: {error}"[:300]}


def signal_jobs(library: Any, count: int, runs: int, is_first: bool) -> list[Job]:
    import numpy as np
    from signal_cases import RATE, single_steps

    cases = single_steps(count)
    results = [*helpers.map(in_scipy, cases)]
    if library and is_first:  # so that CuPy compiles its kernels side by side
        [*helpers.map(partial(time_baseline, library, runs=1), cases, results)]
    jobs = []
    for case, expected in zip(cases, results, strict=True):
        (step,), x = case.steps, case.samples
        arrays = {key: it for key, it in step.keywords.items() if isinstance(it, np.ndarray)}
        params = {key: str(it) for key, it in step.keywords.items() if key not in arrays}
        size = f"{x.nbytes >> 20} MiB" if x.nbytes >> 20 else f"{x.nbytes >> 10} KiB"
        figures = {"input": size} | time_baseline(library, case, expected, runs)
        inputs = {"in": x} | arrays
        jobs.append(
            Job(step.function, inputs, runs, near(expected), expected, figures, params, RATE)
        )
    return jobs


def color_job(ways: Ways, count: int, runs: int) -> Job:
    """Random pairs, with about `count` arcs. The command reads them as Matrix Market."""
    import numpy as np
    import scipy.io  # type: ignore[import-untyped]
    import scipy.sparse  # type: ignore[import-untyped]

    vertices, path = count // 12, ways.folder / f"graph{count}.mtx"
    ends = np.random.default_rng(1).integers(0, vertices, (2, count // 2), np.int32)
    ends = ends[:, ends[0] != ends[1]]
    half = scipy.sparse.coo_matrix((np.ones(ends.shape[1]), (*ends,)), (vertices, vertices))
    matrix = (half + half.T).tocsr()
    scipy.io.mmwrite(path, scipy.sparse.tril(matrix), field="pattern", symmetry="general")

    def is_valid(name: str, colors: Any) -> None:
        if colors.size != vertices or colors.min() < 0 or np.equal(*colors[ends]).any():
            raise ValueError(f"the result of {name} is wrong")
        colors[...] = 0

    graph = ways.worker.call("graph", path=str(path))["graph"]
    figures = {"input": f"{matrix.nnz // 2:,} edges"}
    figures["baseline_ms"] = ways.worker.call("first_fit", graph=graph)["ms"]
    inputs = {"offsets": matrix.indptr, "neighbors": matrix.indices}
    like = np.empty(vertices, np.int32)
    return Job("color.graph", inputs, runs, is_valid, like, figures, graph_file=path)


def measure(
    prefix: str, socket: str, gateway: str, folder: str, on_gpu: str, *sizes: str
) -> object:
    """Each of `sizes` is SAMPLESxRUNS. The baselines run first, while the daemon is idle."""
    from signal_cases import CuPy

    library = CuPy() if int(on_gpu) else None
    with ExitStack() as stack:
        ways, columns = Ways(stack, Path(prefix), socket, gateway, Path(folder)), []
        for size in sizes:
            count, runs = map(int, size.split("x"))
            jobs = signal_jobs(library, count, runs, size == sizes[0])
            columns.append([*jobs, color_job(ways, count, runs)])
        return {"cases": [ways.time(job) for jobs in zip(*columns, strict=True) for job in jobs]}


if __name__ == "__main__":
    print_answer(Path(sys.argv[1]), lambda: measure(*sys.argv[1:]))
