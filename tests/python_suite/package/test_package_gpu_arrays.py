"""Arrays of real CuPy and PyTorch, to the daemon and back. All is skipped without a GPU."""

import asyncio

import numpy as np
import pytest
import scipy.sparse

SLOW_FILL = r"""
extern "C" __global__ void slow_fill(float *out, int count, float value) {
    for (long long start = clock64(); clock64() - start < 400000000;) {}
    for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = value;
}
"""
COUNT = 100000
pytestmark = pytest.mark.filterwarnings("ignore:Sparse:UserWarning")


@pytest.fixture(scope="module")
def cupy(client):
    if client.status()["backend"] != "cuda":
        pytest.skip("there is no GPU")
    return pytest.importorskip("cupy")


@pytest.fixture(scope="module")
def torch(cupy):
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def slow_fill(cupy):
    """Queues on the current stream a kernel that writes only after a fifth of a second."""
    kernel = cupy.RawKernel(SLOW_FILL, "slow_fill")
    kernel.compile()
    return lambda array, value: kernel((1,), (256,), (array, array.size, np.float32(value)))


class OnlyInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f2", "f8", "c8"])
def test_arrays_pass_both_ways(client, cupy, torch, dtype):
    x = (np.arange(60) % 7).astype(dtype).reshape(3, 4, 5)
    for given in (cupy.asarray(x), torch.from_numpy(x).cuda(), OnlyInterface(cupy.asarray(x))):
        kept = client.submit("array.copy", given, keep="device").result()
        lent, shared, tensor = cupy.from_dlpack(kept), cupy.asarray(kept), torch.from_dlpack(kept)
        assert lent.data.ptr == shared.data.ptr == tensor.data_ptr()
        for got in (lent.get(), shared.get(), tensor.cpu().numpy(), np.asarray(kept)):
            np.testing.assert_array_equal(got, x, strict=True)


def test_views_and_bfloat16(mc, client, cupy, torch):
    x = np.arange(24, dtype="f4").reshape(4, 6)
    for given in (cupy.asarray(x).T[1:], torch.from_numpy(x).cuda().T[1:]):
        np.testing.assert_array_equal(client.submit("array.copy", given).result(), x.T[1:])
    with pytest.raises(mc.InvalidError, match="has gaps"):
        client.submit("array.copy", OnlyInterface(cupy.asarray(x).T))
    half = torch.from_numpy(x).bfloat16()
    for given in (half, half.cuda()):
        kept = client.submit("array.copy", given, keep="device").result()
        assert torch.equal(torch.from_dlpack(kept).cpu(), half)


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyInterface], ids=["dlpack", "interface"])
def test_a_cupy_array_is_still_being_written(client, cupy, slow_fill, wrap):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(COUNT, "f4")
        slow_fill(x, 3)
        assert not stream.done
        assert np.all(client.submit("array.copy", wrap(x)).result() == 3)


def test_submit_async_follows_the_callers_stream(client, cupy, slow_fill):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(COUNT, "f4")
        slow_fill(x, 3)
        assert not stream.done
        assert np.all(asyncio.run(client.submit_async("array.copy", x)).result() == 3)


def test_a_tensor_is_still_being_written(client, torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(COUNT, device="cuda").fill_(1)
        torch.cuda._sleep(400000000)
        x.fill_(4)
        assert not torch.cuda.current_stream().query()
        assert np.all(client.submit("array.copy", x).result() == 4)


def test_a_shared_array_is_still_being_written(client, cupy, slow_fill):
    shared = client.empty(COUNT, device=True)
    view = cupy.from_dlpack(shared)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        slow_fill(view, 5)
        assert not stream.done
        assert np.all(client.submit("array.copy", shared).result() == 5)


def test_memory_is_not_reused_under_a_borrowers_kernel(mc, daemon, cupy, slow_fill):
    with mc.Client(daemon.socket) as own, cupy.cuda.Stream(non_blocking=True) as stream:
        whole = 2**19  # of an extent, so that the next array has no other place
        slow_fill(cupy.from_dlpack(own.empty(whole, device=True)), 6)
        kept = own.submit("array.copy", np.ones(whole, "f4"), keep="device").result()
        stream.synchronize()
        assert np.all(np.asarray(kept) == 1)


def test_out_takes_the_callers_array(client, cupy, torch):
    x = np.arange(COUNT, dtype="f4")
    for out in (cupy.zeros(COUNT, "f4"), torch.zeros(COUNT, device="cuda")):
        assert client.submit("array.copy", x, out=out).result() is out
        np.testing.assert_array_equal(cupy.asarray(out).get(), x)


def test_a_borrowed_array_outlives_its_client_and_the_daemon(mc, cupy):
    with mc.Client(private="always", backend="cuda") as own:
        lent = cupy.from_dlpack(own.submit("array.copy", np.arange(9), keep="device").result())
    assert lent.get().tolist() == list(range(9))


def test_a_daemon_on_the_cpu_takes_gpu_arrays(mc, cupy, torch):
    with mc.Client(backend="cpu") as own:
        assert own.submit("array.copy", cupy.arange(9)).result().tolist() == list(range(9))
        assert mc.color(torch.ones(3, 3).cuda().to_sparse_csr(), client=own).is_cuda


@pytest.mark.parametrize("keywords", [{}, {"distance": 2}, {"partial": "columns"}])
def test_color_answers_in_kind(mc, client, cupy, torch, keywords):
    import cupyx.scipy.sparse

    matrix = scipy.sparse.random_array((3000, 3000), density=0.002, dtype="f4", rng=1).tocsr()
    expected = mc.color(matrix, client=client, **keywords)
    colors = mc.color(
        cupyx.scipy.sparse.csr_matrix(scipy.sparse.csr_matrix(matrix)), client=client, **keywords
    )
    assert isinstance(colors, cupy.ndarray)
    np.testing.assert_array_equal(colors.get(), expected)
    parts = (
        torch.from_numpy(part)
        for part in (matrix.indptr.astype("i8"), matrix.indices.astype("i8"), matrix.data)
    )
    tensor = torch.sparse_csr_tensor(*parts, matrix.shape)
    for given in (tensor, tensor.cuda(), tensor.cuda().to_sparse_coo()):
        colors = mc.color(given, client=client, **keywords)
        assert colors.device == given.device
        np.testing.assert_array_equal(colors.cpu().numpy(), expected)


def test_an_ended_future_gives_its_legend_though_cupy_has_its_out(mc, client, cupy):
    x = np.arange(8, dtype="f4")
    future = client.submit("signal.power", x, unit="linear", out=cupy.empty(8, "f4"))
    future.result()
    copy = client.submit("array.copy", future).result()
    assert (copy.tolist(), mc.legend(copy).unit) == ((x * x).tolist(), "power")
