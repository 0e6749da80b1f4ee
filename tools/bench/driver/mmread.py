"""The baseline of `read`: SciPy takes a Matrix Market file to a symmetric CSR without loops."""

import json
import sys
import time
import warnings


def measure(path: str) -> dict[str, object]:
    try:
        import scipy.io  # type: ignore[import-untyped]
        import scipy.sparse  # type: ignore[import-untyped]
    except ImportError:
        return {"note": "the baseline is skipped: the python3 on the PATH has no SciPy"}
    # Either type serves, and SciPy before 1.15 has no `spmatrix` to choose one with.
    warnings.filterwarnings("ignore", "The default value for `spmatrix`")
    times: list[float] = []
    while len(times) < 5 and sum(times) < 3:
        start = time.perf_counter()
        read = scipy.io.mmread(path)
        entries = (read.row != read.col, (read.row, read.col))
        middle = time.perf_counter()
        half = scipy.sparse.csr_matrix(entries, shape=read.shape)
        graph = half + half.T
        times.append(time.perf_counter() - start)
    about = {"scipy": scipy.__version__, "mmread_s": middle - start}
    return {"seconds": min(times), "arcs": int(graph.nnz), **about}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
