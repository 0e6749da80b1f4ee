"""Futures as inputs, arrays that stay on the device, and asyncio. None of this takes CUDA."""

import asyncio
import concurrent.futures
import gc
import re
import threading
import time

import numpy as np
import pytest

ENDLESS = {"ms": 60000, "outputs": "out"}


def noise(*shape, dtype="c8"):
    count = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize // 4
    return np.random.default_rng(1).standard_normal(count, "f4").view(dtype).reshape(shape)


@pytest.mark.parametrize("keep", ["host", "device"])
@pytest.mark.parametrize("count", [1024, 300 * 1024 + 17])
def test_a_chain_gives_what_one_flow_gives(mc, client, keep, count):
    x = noise(count)
    frames = client.submit("signal.window", x, size=1024, rate=48000, keep=keep)
    spectrum = client.submit("signal.fft", frames, keep=keep)
    levels = client.submit("signal.power", spectrum).result()
    steps = [mc.Step("signal.window", size=1024), "signal.fft", "signal.power"]
    whole = client.submit(steps, x, rate=48000).result()
    np.testing.assert_allclose(levels, whole, atol=1e-3)
    assert mc.legend(levels) == mc.legend(whole)
    assert isinstance(spectrum.result(), mc.DeviceArray if keep == "device" else np.ndarray)
    copies = client.submit(
        "array.copy", client.submit("array.copy", x, rate=8, keep=keep), keep=keep
    )
    assert mc.legend(copies.result()).rate == 8
    np.testing.assert_array_equal(client.submit("signal.power", spectrum).result(), levels)


@pytest.mark.parametrize("shape", [(0,), (5,), (2, 3, 4), (3, 0, 2)])
@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "i8", "c16"])
def test_every_array_comes_back(client, shape, dtype):
    x = (np.arange(np.prod(shape)) % 3).astype(dtype).reshape(shape)
    kept = client.submit("array.copy", x, keep="device").result()
    assert (kept.shape, kept.dtype, kept.nbytes) == (x.shape, x.dtype, x.nbytes)
    np.testing.assert_array_equal(np.asarray(kept), x, strict=True)


def test_a_length_that_depends_on_the_data_reaches_the_next_task(mc, build, start_daemon):
    with mc.Client(start_daemon(backend="cpu").socket) as own:
        own.load_plugin(build / "tests/frozen.so")
        gate = own.submit("probe.spin", np.array([5, -2, -1, -7, 0], "i4"), ms=50, outputs="out")
        kept = own.submit("frozen.positive", gate, keep="device")
        assert own.submit("array.copy", kept).result().tolist() == [7, 1, 2]


def test_a_failed_input_fails_its_takers_whenever_they_come(mc, client):
    first = client.submit("probe.spin", noise(8), keep="device", **ENDLESS)
    early = client.submit("array.copy", client.submit("array.copy", first))
    client.cancel(first.id)
    first.exception()
    late = client.submit("array.copy", client.submit("array.copy", first))
    for future in (early, late):
        with pytest.raises(mc.Error, match=f"task {first.id}, which ended as cancelled") as caught:
            future.result()
        assert caught.value.name == "cancelled"


def test_a_result_may_be_changed_while_a_task_waits_to_take_it(client):
    x, slow = noise(100000), client.submit("probe.spin", mode="single", priority="high", ms=60000)
    made = client.submit("array.copy", x, priority="high")
    taker = client.submit("probe.spin", made, ms=0, outputs="out", priority="low")
    blocker = client.submit("probe.spin", mode="single", ms=60000)
    slow.cancel()
    made.result()[:] = 0
    blocker.cancel()
    np.testing.assert_array_equal(taker.result(), x)


def test_one_of_several_outputs_is_chosen(mc, client):
    both = client.submit("probe.spin", noise(9), ms=20, outputs=("times", "out"), keep="device")
    with pytest.raises(mc.InvalidError, match=r"choose one with output\(\)"):
        client.submit("array.copy", both)
    by_name, by_place = (client.submit("array.copy", both.output(it)) for it in ("out", 0))
    np.testing.assert_array_equal(by_name.result(), noise(9))
    assert by_place.result().shape == (2,)
    assert both.output(-1) == both.output("out")
    with pytest.raises(mc.InvalidError, match="and no 'outt'"):
        both.output("outt")


def test_an_unfinished_input_is_converted_as_an_array_would_be(mc, client):
    x = np.arange(6, dtype="i8")
    sums = client.submit("probe.sum", client.submit("probe.spin", x, ms=20, outputs="out"))
    assert sums.result().tolist() == x.cumsum().tolist()
    with pytest.raises(mc.InvalidError, match="takes uint32, not int64"):
        client.submit("probe.sum", client.submit("array.copy", x, keep="device"))


def test_futures_of_other_clients_and_pools_are_waited_for(mc, client, daemon):
    with mc.Client(daemon.socket) as other, concurrent.futures.ThreadPoolExecutor() as pool:
        theirs = other.submit("probe.spin", noise(7), ms=20, outputs="out")
        for future in (theirs, pool.submit(noise, 7)):
            np.testing.assert_array_equal(client.submit("array.copy", future).result(), noise(7))


def test_out_on_the_device_keeps_the_order_of_submission(client):
    a, b = (client.submit("array.copy", np.ones(5, "u4"), keep="device").result() for _ in "ab")
    read = client.submit("probe.spin", a, ms=30, outputs="out")
    for _ in range(3):
        client.submit("probe.sum", b, out=a)
        last = client.submit("probe.sum", a, out=b)
    expected = np.ones(5, "u4")
    for _ in range(6):
        expected = expected.cumsum()
    assert np.asarray(b).tolist() == expected.tolist()
    assert last.result() is b
    assert read.result().tolist() == [1] * 5


def test_out_on_the_host_and_its_mistakes(mc, client):
    out = np.zeros((4, 6), "c8")[:, ::2]
    assert client.submit("array.copy", noise(4, 3), out=out).result() is out
    np.testing.assert_array_equal(out, noise(4, 3))
    roomy = client.empty(13, "c8", device=True)
    for wrong in (np.zeros(12, "c8"), np.zeros((4, 3), "c16"), roomy):
        with pytest.raises(mc.InvalidError, match=r"the output is \(4, 3\) of complex64"):
            client.submit("array.copy", noise(4, 3), out=wrong).result()
    assert np.asarray(roomy).shape == (13,)
    with pytest.raises(mc.InvalidError, match="it needs 12 of cf32; its buffer holds 5"):
        client.submit("array.copy", noise(12), out=client.empty(5, "c8", device=True))
    with pytest.raises(mc.InvalidError, match="another port"):
        client.submit("array.copy", roomy, out=roomy)
    with pytest.raises(mc.InvalidError, match="keep"):
        client.submit("array.copy", roomy, keep="gpu")


def test_a_pipeline_and_map_take_device_arrays(client):
    ones = [np.ones(4, "u4")] * 3
    kept = list(client.map("array.copy", ones, keep="device", depth=1))
    sums = np.concatenate(list(client.pipeline("probe.sum").stream(kept)))
    assert sums.tolist() == list(range(1, 13))


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_host_arrays_pass_through_dlpack(client):
    x = noise(6, 4).T[::2]
    np.testing.assert_array_equal(
        np.from_dlpack(client.submit("array.copy", OnlyDLPack(x)).result()), x
    )


def test_on_the_cpu_a_device_array_is_lent_as_host_memory(mc, start_daemon):
    with mc.Client(start_daemon(backend="cpu").socket) as own:
        kept = own.submit("array.copy", noise(3, 5), keep="device").result()
        assert not hasattr(kept, "__cuda_array_interface__")
        lent = np.from_dlpack(kept)
        assert np.shares_memory(lent, np.from_dlpack(kept))
        del kept
        own.submit("array.copy", -noise(3, 5), keep="device").result()
    np.testing.assert_array_equal(lent, noise(3, 5))


def test_a_long_chain_holds_little_and_leaves_nothing(mc, start_daemon, wait_for):
    with mc.Client(start_daemon("[memory]\ndevice_memory = 32M\n").socket) as own:
        link = x = noise(128 * 1024)  # a thousand of these would be 1 GiB
        for _ in range(1000):
            link = own.submit("probe.copy", link, keep="device")
        np.testing.assert_array_equal(np.asarray(link.result()), x)
        del link
        gc.collect()
        wait_for(lambda: own.status()["device_memory"]["used_bytes"] == 0, "the memory to go")


def test_a_full_queue_never_blocks_the_loop(mc, daemon):
    async def main(own):
        hog = await own.submit_async("probe.spin", noise(2), **ENDLESS)
        blocked = asyncio.create_task(own.submit_async("array.copy", noise(3)))
        dropped = asyncio.create_task(own.submit_async("array.copy", noise(4)))
        for _ in range(20):
            await asyncio.sleep(0.001)  # the loop turns, though the queue is full
        assert not blocked.done()
        dropped.cancel()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(hog, 0.01)  # which cancels it
        np.testing.assert_array_equal(await (await blocked), noise(3))
        with pytest.raises(mc.Error, match="timeout"):
            await (await own.submit_async("probe.spin", ms=60000, timeout=0.01))

    started = time.monotonic()
    with mc.Client(daemon.socket, depth=1) as own:
        asyncio.run(main(own))
    assert time.monotonic() - started < 9, "the hog has ended by itself"


@pytest.mark.parametrize("limit", ["[memory]\ndevice_memory", "[users]\nmax_device_memory"])
@pytest.mark.parametrize("dropped", [0, 6])
def test_a_chains_outputs_leave_its_first_tasks_their_memory(mc, start_daemon, limit, dropped):
    expected = np.arange(1 << 20, dtype="u4")
    with mc.Client(start_daemon(f"{limit} = 32M\n").socket) as own:
        arrays = [own.empty(1 << 19, "u8", device=True) for _ in range(dropped)]
        arrays.clear()  # the client keeps their extents for a while
        link = own.submit("probe.spin", expected, ms=100, outputs="out", keep="device")
        for _ in range(12):  # each works on 8 MiB of its own
            link = own.submit("probe.sum", link, keep="device")
            expected = expected.cumsum(dtype="u4")
        np.testing.assert_array_equal(np.asarray(link.result()), expected)


def test_a_rate_holds_for_its_task_alone_whenever_the_input_comes(mc, client):
    kept = client.submit("array.copy", noise(8), rate=3, keep="device").result()
    out = client.empty(8, "c8", device=True)
    for where in ({}, {"keep": "device"}, {"out": out}):
        gate = client.submit("probe.spin", kept, ms=30, outputs="out", **where)
        assert mc.legend(client.submit("array.copy", gate, rate=5).result()).rate == 5
    client.submit("probe.spin", kept, ms=30, outputs="out", out=out)
    for given in (out, kept):
        assert mc.legend(client.submit("array.copy", given, rate=7).result()).rate == 7
    (batch,) = client.pipeline("signal.power", rate=9).stream([kept])
    assert mc.legend(batch).rate == 9
    assert mc.legend(kept).rate == mc.legend(client.submit("array.copy", kept).result()).rate == 3


def test_an_out_whose_task_has_failed_gives_no_values(mc, client):
    out, further = (client.empty(8, "c8", device=True) for _ in "ab")
    writer = client.submit("probe.spin", noise(8), out=out, **ENDLESS)
    takers = [client.submit("array.copy", given) for given in (writer, out)]
    client.cancel(writer.id)
    writer.exception()
    takers += [client.submit("array.copy", given, out=further) for given in (out, writer)]
    unsent = client.empty(8, "c8", device=True)
    takers[0].exception()
    client.submit("array.copy", takers[0], out=unsent)
    takers += [client.submit("array.copy", given) for given in (further, unsent)]
    for use in (*(taker.result for taker in takers), out.__array__, unsent.__dlpack__):
        with pytest.raises(mc.Error, match=f"task {writer.id}, which ended as cancelled"):
            use()
    client.submit("array.copy", noise(8), out=out)
    np.testing.assert_array_equal(client.submit("array.copy", out).result(), noise(8))


def test_a_future_that_was_cancelled_too_late_still_fails_its_takers(client):
    first = client.submit("probe.spin", noise(8), ms=200, outputs="out")
    if not concurrent.futures.Future.cancel(first):  # which the daemon never hears of
        pytest.skip("the task ended before it could be cancelled")
    concurrent.futures.wait([first])
    assert client.submit("array.copy", first).exception().name == "cancelled"


def test_an_out_on_the_host_is_filled_once_its_future_is_done(client, wait_for):
    array = np.zeros(9, "c8")
    for out in (array, OnlyDLPack(array)):
        array[:] = 0
        future = client.submit("array.copy", noise(9), out=out)
        wait_for(future.done, "the copy")
        np.testing.assert_array_equal(array, noise(9))
        assert future.result() is out


def test_a_read_only_array_of_another_library_is_an_input_and_no_out(mc, client):
    x = noise(5)
    x.flags.writeable = False
    np.testing.assert_array_equal(client.submit("array.copy", OnlyDLPack(x)).result(), x)
    with pytest.raises(mc.InvalidError, match="writeable"):
        client.submit("array.copy", x, out=OnlyDLPack(x))


def test_map_with_out_gives_each_result_before_the_next_task(client):
    rows = np.arange(12, dtype="u4").reshape(4, 3)
    results = client.map("array.copy", rows, out=client.empty(3, "u4", device=True))
    assert [np.asarray(each).tolist() for each in results] == rows.tolist()


def test_another_librarys_bfloat16_passes_down_a_chain(client):
    x = np.ones(4, pytest.importorskip("ml_dtypes").bfloat16)
    gate = client.submit("probe.spin", x, ms=30, outputs="out", keep="device")
    takers = client.submit("array.copy", gate), client.submit("array.copy", gate.result())
    assert [taker.result().dtype for taker in takers] == [x.dtype] * 2


def test_on_the_cpu_numpy_writes_into_a_device_array(mc, start_daemon):
    with mc.Client(start_daemon(backend="cpu").socket) as own:
        kept = own.empty((3, 5), "c8", device=True)
        lent = np.from_dlpack(kept)
        lent[:] = -noise(3, 5)
        np.testing.assert_array_equal(own.submit("array.copy", kept).result(), -noise(3, 5))
    with pytest.raises(mc.InvalidError, match="client is closed; copy it"):
        np.asarray(kept)


def test_a_wait_for_an_input_holds_up_no_other_coroutine(client):
    async def main():
        later = concurrent.futures.Future()
        held = asyncio.create_task(client.submit_async("array.copy", later))
        await asyncio.sleep(0)
        try:
            other = await asyncio.wait_for(client.submit_async("array.copy", noise(3)), 20)
        finally:
            later.set_result(noise(4))
        np.testing.assert_array_equal(await other, noise(3))
        np.testing.assert_array_equal(await (await held), noise(4))

    asyncio.run(main())


def test_submit_async_asks_for_a_gpu_array_on_the_callers_thread(mc, client):
    """Its library has our stream wait for the current one, and each thread has its own."""
    asked = []

    class OnGPU:
        def __dlpack_device__(self):
            return (2, 0)

        def __dlpack__(self, stream):
            asked.append((threading.current_thread(), stream))
            return noise(3).__dlpack__()

    steps = [mc.Step("no.such", taps=OnGPU())]
    with pytest.raises(mc.NotFoundError):
        asyncio.run(client.submit_async(steps, OnGPU(), out=(OnGPU(),)))
    assert asked == [(threading.current_thread(), 1)] * 3


def test_the_manuals_chain_runs(root, python):
    code = re.search(r"```python\n(.*?)```", (root / "docs/device-arrays.md").read_text(), re.S)[1]
    assert python("-c", code) == "(1024, 1024) complex64\n"
