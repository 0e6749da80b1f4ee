"""Bodies in PyTorch, on either back end, and in CuPy. Each is skipped where it is not installed."""

import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest

TRITON = """
import manycore, torch, triton, triton.language as tl

@triton.jit
def add_one(x, y, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < count) + 1, at < count)

@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[n]"}, arrays="torch")
def plus_one(x):
    y = torch.empty_like(x)
    add_one[(triton.cdiv(len(x), 256),)](x, y, len(x), 256)
    return y
"""
NUMBA = """
import cupy, manycore, numpy
numpy.row_stack = numpy.vstack  # which some releases of Numba need, and the latest NumPy lacks
from numba import cuda

@cuda.jit
def add_one(x, y):
    if cuda.grid(1) < len(x):
        y[cuda.grid(1)] = x[cuda.grid(1)] + 1

@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[n]"}, arrays="cupy")
def plus_one(x):
    y = cupy.empty_like(x)
    add_one[len(x) // 256 + 1, 256, cuda.external_stream(cupy.cuda.get_current_stream().ptr)](x, y)
    return y
"""
KERNELS = {"torch": ("triton", TRITON), "cupy": ("numba", NUMBA)}


@pytest.fixture(scope="module", params=["torch", "cupy"])
def arrays(request):
    if not importlib.util.find_spec(request.param):
        pytest.skip(f"there is no {request.param}")
    return request.param


@pytest.fixture(scope="module")
def own(arrays, serve_folder, tmp_path_factory):
    folder, (compiler, kernel) = tmp_path_factory.mktemp(arrays), KERNELS[arrays]
    text = Path(__file__).with_name("framed.py").read_text()
    (folder / "framed.py").write_text(text.replace('ARRAYS = "torch"', f"ARRAYS = {arrays!r}"))
    if importlib.util.find_spec(compiler):
        (folder / "tiles.py").write_text(kernel)
    with serve_folder(folder) as client:
        if arrays == "cupy" and not is_on_gpu(client):
            pytest.skip("there is no GPU")
        (folder / "tiles.py").unlink(missing_ok=True)
        assert not [each for each in client.plugins()["refused"] if "framed" in each["path"]]
        yield client


def is_on_gpu(client):
    is_async = os.environ.get("MANYCORE_TEST_BACKEND") == "async"
    return client.status()["backend"] == "cuda" and not is_async


def test_every_type_passes(mc, own, arrays):
    for dtype in [*"BbhilefdFD?", *[mc.bf16] * (arrays == "torch")]:
        bits = np.random.default_rng(1).integers(0, 2, 15 * np.dtype(dtype).itemsize)
        x = bits.astype("u1").view(dtype).reshape(3, 5)
        y = own.submit("framed.transpose", x).result()
        assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, (5, 3), x.T.tobytes())
    assert own.submit("framed.running_sum", np.zeros(0, "f4")).result().size == 0


def test_an_output_is_narrowed_only_if_it_keeps_its_values(mc, own):
    outputs = own.submit("framed.narrow", [255, -np.inf]).result()
    assert [each.item() for each in outputs] == [255, -np.inf, 0.1]
    for x, port in ([256, 0], "i is u8"), ([-1, 0], "i is u8"), ([0, 1e5], "f is f16"):
        with pytest.raises(mc.Error, match=f"port {port}, which cannot hold"):
            own.submit("framed.narrow", x).result()


def test_it_is_a_step_with_state_beside_a_librarys(own):
    x = np.arange(4000, dtype="f4") % 7
    with own.pipeline("probe.copy", "framed.double", "framed.running_sum") as line:
        out = np.concatenate([*line.stream(x.reshape(40, -1))])
    assert np.array_equal(out, 2 * np.cumsum(x))


def test_an_exception_fails_its_own_task_alone(mc, own):
    futures = {value: own.submit("framed.double", [value] * 3) for value in [*range(30), -1, 31]}
    with pytest.raises(mc.Error, match=r"ValueError at framed.py:\d+: negative"):
        futures.pop(-1).result()
    assert all(future.result().tolist() == [2 * value] * 3 for value, future in futures.items())
    assert max(future.info().report["batch"] for future in futures.values()) > 1


@pytest.mark.parametrize(
    ("name", "gains"), [("captured", [1]), ("captured_stack", [1]), ("captured_gain", [2, 2, 3])]
)
def test_graphs_that_run_at_once_keep_to_their_own_rows(own, name, gains):
    rows = np.random.default_rng(1).standard_normal((300, 8, 64), "f4")
    params = [{"gain": gain} if len(gains) > 1 else {} for gain in gains]
    futures = [
        own.submit(f"framed.{name}", x, **params[i % len(gains)]) for i, x in enumerate(rows)
    ]
    for i, (x, future) in enumerate(zip(rows, futures, strict=True)):
        (y, total), gain = future.result(), gains[i % len(gains)]
        assert np.allclose(y, np.abs(np.fft.fft(gain * x)).T, atol=1e-3)
        assert total.tolist() == [pytest.approx(gain * x.sum(), abs=1e-3)]
        assert future.info().report.get("replayed", False) == (is_on_gpu(own) and gain != 3)


def test_a_kernel_is_compiled_from_the_daemons_copy(own, arrays):
    if not importlib.util.find_spec(compiler := KERNELS[arrays][0]):
        pytest.skip(f"there is no {compiler}")
    if not is_on_gpu(own):
        pytest.skip("there is no GPU")
    assert not own.plugins()["refused"]
    assert own.submit("tiles.plus_one", np.arange(999)).result().tolist() == [*range(1, 1000)]


def test_a_device_assert_costs_only_the_guilty_task(mc, own):
    futures = {index: own.submit("framed.look_up", [index]) for index in (0, 1, 9, 2, 3)}
    with pytest.raises(mc.Error, match="assert" if is_on_gpu(own) else "IndexError") as caught:
        futures.pop(9).result()
    assert caught.value.name == ("crashed" if is_on_gpu(own) else "failed"), caught.value
    assert all(future.result().tolist() == [10 * index] for index, future in futures.items())
