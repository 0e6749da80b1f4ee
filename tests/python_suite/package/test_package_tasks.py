"""Client.submit and map, futures, and arrays in the pool."""

import asyncio
import concurrent.futures
import gc
import os
import pickle
import queue

import numpy as np
import pytest

# Until it is cancelled.
ENDLESS_MS = 3_600_000
INTEGERS = [kind + size for kind in "ui" for size in "1248"]


@pytest.mark.parametrize("dtype", [*INTEGERS, "f2", "f4", "f8", "c8", "c16", "ci8", "ci16"])
def test_every_type_comes_back_with_its_shape(mc, client, dtype):
    dtype = np.dtype(getattr(mc, dtype, dtype))
    data = np.frombuffer(np.random.default_rng(1).bytes(12 * dtype.itemsize), dtype).reshape(3, 4)
    out = client.submit("probe.copy", data).result()
    assert (out.dtype, out.shape, out.tobytes()) == (dtype, (3, 4), data.tobytes())


@pytest.mark.parametrize(
    "data",
    [np.arange(20)[::-3], np.arange(6).reshape(2, 3).T, np.arange(5, dtype=">i4"), [1.5, 2], []],
    ids=["strided", "transposed", "big-endian", "list", "empty"],
)
def test_any_array_like_serves(client, data):
    np.testing.assert_array_equal(client.submit("probe.copy", data).result(), data)


def test_inputs_are_converted_only_where_values_survive(mc, client):
    assert client.submit("probe.sum", [1, 2, 3]).result().tolist() == [1, 3, 6]
    assert client.submit("probe.copy", b"ab\0").result().tobytes() == b"ab\0"
    power = client.submit("signal.power", np.array([3 + 4j]), unit="linear").result()
    assert power == pytest.approx([25])
    for wrong in ([-1], [2**32], [1.5], ["a"]):
        with pytest.raises(mc.InvalidError, match=r"port in of probe\.sum .* uint32"):
            client.submit("probe.sum", wrong)


@pytest.mark.parametrize("is_output", [False, True])
def test_an_array_may_change_once_it_is_submitted(mc, daemon, is_output):
    with mc.Client(daemon.socket) as own, own.pipeline("probe.copy") as pipeline:
        data = np.arange(10_000)
        data = own.submit("probe.copy", data).result() if is_output else data
        blocker = own.submit("probe.spin", ms=ENDLESS_MS, mode="single")
        future = own.submit("probe.copy", data, mode="single")
        pipeline.push(data)
        data[:] = 0
        blocker.cancel()
        np.testing.assert_array_equal(pipeline.pull().data, np.arange(10_000))
        pipeline.close()
        np.testing.assert_array_equal(future.result(), np.arange(10_000))


def test_outputs_are_none_an_array_or_a_tuple(client):
    assert client.submit("probe.empty").result() is None
    assert client.submit("probe.spin", [7], outputs="out").result().tolist() == [7]
    times, out = client.submit("probe.spin", outputs=["times", "out"], **{"in": [7]}).result()
    assert (times.shape, out.tolist()) == ((2,), [7])


def test_future_tells_how_the_task_ran(client):
    future = client.submit("probe.wait", np.zeros(100, np.uint8), params={"ms": 2}, mode="single")
    info = future.info()
    assert isinstance(future, concurrent.futures.Future)
    assert (info.attempts, info.report["bytes"]) == (1, 100)
    assert info.run_s > 0
    assert info.version.startswith(client.status()["version"] + "+")
    assert future.result() is future.result()


@pytest.mark.parametrize(
    ("function", "arrays", "keywords", "kind", "words"),
    [
        ("probe.cpoy", [], {}, LookupError, "did you mean 'probe.copy'"),
        ("probe.spin", [], {"mss": 1}, ValueError, "did you mean 'ms'"),
        ("probe.spin", [], {"ms": -1}, ValueError, "ms = -1"),
        ("probe.spin", [], {"timeout": 0}, ValueError, "above 0"),
        ("probe.spin", [], {"mode": "mutli"}, ValueError, "multi"),
        ("probe.spin", [], {"outputs": "time"}, ValueError, "times"),
        ("probe.copy", [], {}, ValueError, r"\bin\b"),
        ("probe.copy", [[1], [2]], {}, ValueError, "too many"),
        ("probe.copy", [[1]], {"in": [2]}, ValueError, "twice"),
    ],
)
def test_wrong_call_is_refused_at_once(mc, client, function, arrays, keywords, kind, words):
    with pytest.raises(kind, match=words) as caught:
        client.submit(function, *arrays, **keywords)
    assert isinstance(caught.value, mc.Error)


def test_failure_carries_the_daemons_name_and_message(mc, client):
    future = client.submit("probe.spin", ms=ENDLESS_MS, timeout=0.005)
    with pytest.raises(mc.Error, match="5 ms") as caught:
        future.result()
    copy = pickle.loads(pickle.dumps(future.exception()))
    assert (caught.value.name, copy.name, str(copy)) == ("timeout", "timeout", str(caught.value))


def test_running_task_is_cancelled(client, wait_for, idle):
    future = client.submit("probe.spin", ms=ENDLESS_MS)
    wait_for(lambda: [task["state"] for task in client.tasks()["tasks"]] == ["running"], "a start")
    assert client.tasks()["tasks"][0]["id"] == future.id
    assert not future.done()
    with pytest.raises(TimeoutError):
        future.result(timeout=0.01)
    assert future.cancel()
    with pytest.raises(concurrent.futures.CancelledError):
        future.result()
    assert concurrent.futures.wait([future]).done == {future}
    idle()


def test_finished_task_is_not_cancelled(client, wait_for):
    future = client.submit("probe.copy", [1])
    wait_for(future.done, "the result")
    assert not future.cancel()
    assert future.result().tolist() == [1]


def test_callbacks_run_with_nobody_waiting_and_may_submit(client):
    results = queue.Queue()

    def go_on(future):
        value = future.result()[0]
        if value < 50:
            client.submit("probe.wait", [value + 1], ms=0.1).add_done_callback(go_on)
        else:
            results.put(value)

    client.submit("probe.wait", [0], ms=5).add_done_callback(go_on)
    assert results.get(timeout=60) == 50


def test_futures_work_with_the_standard_library(client):
    futures = [client.submit("probe.copy", [i]) for i in range(100)]
    ended = concurrent.futures.as_completed(futures, timeout=60)
    assert sorted(future.result()[0] for future in ended) == list(range(100))

    async def main():
        return await asyncio.wrap_future(client.submit("probe.wait", [5], ms=5))

    assert asyncio.run(main()).tolist() == [5]


def test_map_is_lazy_and_ordered(client):
    source = ([i] for i in range(10**9))
    results = client.map("probe.copy", source, depth=8)
    assert [next(results)[0] for _ in range(100)] == list(range(100))
    assert next(source) == [107]


def test_map_cancels_the_rest_when_it_fails(mc, client, idle):
    with pytest.raises(mc.InvalidError):
        list(client.map("probe.sum", [[1], [2], [-3]], ms=ENDLESS_MS))
    idle()


def test_submit_waits_for_room(mc, daemon):
    with mc.Client(daemon.socket, depth=2, max_memory="4M") as small:
        futures = [small.submit("probe.copy", [i]) for i in range(50)]
        assert [future.result()[0] for future in futures] == list(range(50))
        big = (np.full(2**19, i, np.uint8) for i in range(30))
        assert [out[-1] for out in small.map("probe.copy", big, depth=2)] == list(range(30))


def test_pool_array_is_not_copied_and_a_full_pool_says_so(mc, daemon):
    with mc.Client(daemon.socket, max_memory="8M") as small:
        pooled = small.empty((3, 2**20), np.uint8)
        pooled[:] = 7
        with pytest.raises(mc.Error) as caught:
            small.submit("probe.copy", pooled.copy())
        assert caught.value.name == "full"
        assert (small.submit("probe.copy", pooled).result() == 7).all()


def test_part_of_a_pool_array_is_only_that_part(client):
    pooled = client.empty(10, np.int32)
    pooled[:] = range(10)
    for part in (pooled[:4], pooled[4:], pooled.view(np.uint8), pooled.reshape(2, 5)):
        np.testing.assert_array_equal(client.submit("probe.copy", part).result(), part, strict=True)


def test_arrays_outlive_their_client_and_serve_another(mc, daemon, client):
    with mc.Client(daemon.socket) as brief:
        view = brief.submit("probe.copy", np.arange(100_000)).result()[10:]
        unfinished = brief.submit("probe.spin", ms=ENDLESS_MS)
    assert unfinished.exception().name == "cancelled"
    with pytest.raises(mc.InvalidError, match="closed"):
        brief.submit("probe.empty")
    del brief, unfinished
    gc.collect()
    for _ in range(20):
        client.submit("probe.copy", np.zeros(100_000)).result()
    np.testing.assert_array_equal(
        client.submit("probe.copy", view).result(), np.arange(10, 100_000)
    )


def test_resident_array_is_read_only_and_serves_many_tasks(client):
    taps = client.resident(np.float32([1, 1]))
    with pytest.raises(ValueError, match="read-only"):
        taps[0] = 2
    for scale in (1, 2):
        out = client.submit("signal.fir", np.float32([1, 2, 3]) * scale, taps=taps).result()
        assert out.tolist() == [scale, 3 * scale, 5 * scale]


@pytest.mark.parametrize(("shape", "dtype"), [(-1, "f4"), (3, object), ((2**40, 2**40), "u1")])
def test_impossible_array_is_refused(mc, client, shape, dtype):
    with pytest.raises(mc.InvalidError):
        client.empty(shape, dtype)


def test_text_parameter_takes_text_of_any_type_and_nothing_else(mc, awkward, tmp_path):
    def heard(**keywords):
        return awkward.submit("awkward.echo", **keywords).info().report["tag"]

    (tmp_path / "ab").touch()
    (entry,) = (each for each in os.scandir(tmp_path) if each.name == "ab")
    assert heard(tag=b"ab", priority=b"low") == heard(params={"tag": np.bytes_(b"ab")}) == "ab"
    assert heard(tag="é".encode()) == heard(tag=np.array("é")) == "é"
    assert heard(tag=entry) == heard(tag=tmp_path / "ab") == str(tmp_path / "ab")
    for wrong in ["ab"], {"a": 1}, np.arange(2), object(), bytearray(b"ab"), b"\xff", b"a\0":
        with pytest.raises(mc.InvalidError, match="text"):
            heard(tag=wrong)


def test_a_refused_input_is_told_the_types_by_name(mc, client):
    with pytest.raises(mc.InvalidError, match=r"it takes (\w+, )*ci8, ci16\b"):
        client.submit("signal.power", [1e300])


def test_an_infinite_time_is_never(mc, daemon):
    with mc.Client(daemon.socket, reconnect=float("inf")) as patient:
        assert patient.submit("probe.copy", b"a", timeout=float("inf")).result().tobytes() == b"a"
