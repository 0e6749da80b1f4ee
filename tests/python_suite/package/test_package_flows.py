"""Lists of steps, as tasks and as pipelines."""

import os
import signal

import numpy as np
import pytest
import scipy.signal

SIZE = 256
STRIPE = 256  # of quirks.join
RANDOM = np.random.default_rng(5)
NOISE = RANDOM.standard_normal(2 * 96 * SIZE, np.float32).view(np.complex64)
ECHOES = NOISE + 3 * np.exp(2j * np.pi * 40 / SIZE * np.arange(NOISE.size)).astype(np.complex64)


def through_a_pipeline(client, steps, outputs, batches, kill):
    """The outputs of each batch. The kill comes when half are pushed, and a quarter pulled."""
    crashes, results = client.status()["crashes"], []
    with client.pipeline(steps, outputs=outputs) as pipeline:
        for number, batch in enumerate(batches):
            pipeline.push(batch)
            if number == len(batches) // 2:
                results += [pipeline.pull().data for _ in range(number // 2)]
                live = [each for each in client.status()["executors"] if each["state"] == "live"]
                if kill:
                    os.kill(live[0]["pid"], signal.SIGKILL)
        results += [batch.data for batch in iter(pipeline.pull, None)]
    assert client.status()["crashes"] == crashes + kill
    return results


def joined(results):
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def assert_same_bytes(ways):
    first, *others = ([(each.dtype, each.shape, each.tobytes()) for each in way] for way in ways)
    assert [other == first for other in others] == [True] * 3


def test_diamond_with_state_gives_the_same_bytes_in_every_way(mc, quirky):
    steps = [
        mc.Step("probe.sum", name="top"),
        mc.Step("quirks.join", name="bottom", first="@left", second="@right.out"),
        mc.Step("probe.sum", name="left", input="@top"),
        mc.Step("probe.copy", name="right", input="@top"),
    ]
    outputs, data = ["@bottom", "@top"], RANDOM.integers(2**32, size=24 * 4096, dtype=np.uint32)
    tasks = [quirky.submit(steps, data, outputs=outputs, mode=mode) for mode in ("single", "multi")]
    ways = [task.result() for task in tasks]
    for kill in (False, True):
        ways.append(joined(through_a_pipeline(quirky, steps, outputs, np.split(data, 24), kill)))
    assert_same_bytes(ways)
    top = np.cumsum(data, dtype=np.uint32)
    from_right = np.arange(data.size) // STRIPE % 2
    np.testing.assert_array_equal(ways[0][1], top)
    np.testing.assert_array_equal(ways[0][0], np.where(from_right, top, top.cumsum(dtype="u4")))


def test_radar_flow_gives_the_same_bytes_in_every_way(mc, quirky):
    steps = [
        mc.Step("signal.window", size=SIZE),
        mc.Step("signal.fft", name="spectrum", size=SIZE),
        mc.Step("signal.power", name="level", unit="linear"),
        mc.Step("signal.cfar", name="hits", input="@spectrum"),
    ]
    outputs, batches = ["@level", "@hits"], np.split(ECHOES, 24)
    ways = [
        joined(quirky.map(steps, batches, outputs=outputs, mode=m)) for m in ("single", "multi")
    ]
    for kill in (False, True):
        ways.append(joined(through_a_pipeline(quirky, steps, outputs, batches, kill)))
    assert_same_bytes(ways)
    level, hits = ways[0]
    spectrum = np.fft.fft(ECHOES.reshape(-1, SIZE) * scipy.signal.get_window("hann", SIZE))
    np.testing.assert_allclose(np.sqrt(level), np.abs(spectrum), atol=1e-2)
    assert hits.shape == level.shape
    assert hits[:, 40].all()
    assert hits.mean() < 4 / SIZE


def test_further_input_is_a_link_or_an_array(mc, client):
    samples, taps = NOISE.real[:5000], np.float32([3, 1, 2])
    steps = [
        "probe.copy",
        mc.Step("signal.power", name="design", input=taps, unit="linear"),
        mc.Step("signal.fir", name="linked", input="@task", taps="@design"),
        mc.Step("signal.fir", input="@1", taps=taps),
    ]
    linked, given = client.submit(steps, samples, outputs=["@linked", "out"]).result()
    np.testing.assert_allclose(linked, scipy.signal.lfilter(taps**2, 1, samples), atol=1e-4)
    np.testing.assert_allclose(given, scipy.signal.lfilter(taps, 1, samples), atol=1e-4)


def test_a_step_alone_and_a_tuple_serve_too(mc, client):
    step = mc.Step("signal.power", unit="linear", input="@task")
    assert client.submit(step, [3]).result().tolist() == [9]
    assert client.submit((step, step), [3], outputs="@2.out").result().tolist() == [9]
    assert [out.tolist() for out in client.pipeline([step]).stream([[2], [4]])] == [[4], [16]]


def test_stream_gives_a_tuple_when_any_output_has_something(mc, client):
    steps = ["probe.copy", mc.Step("signal.window", size=4, partial="drop")]
    outs = client.pipeline(steps, outputs=["@1", "@2"]).stream(np.ones((2, 2), np.float32))
    assert [(copy.size, frames.size) for copy, frames in outs] == [(2, 0), (2, 4)]


@pytest.mark.parametrize(
    ("second", "keywords", "words"),
    [
        ({"input": "@haed"}, {}, "step 2: there is no step 'haed'.*'head'"),
        ({"input": "@2"}, {}, "cycle"),
        ({"input": "@head.up"}, {}, "up"),
        ({"in": "head"}, {}, "is no link"),
        ({"name": "head"}, {}, "its own"),
        ({"in": "@head", "input": "@task"}, {}, "twice"),
        ({"mss": 1}, {}, "step 2: .*did you mean 'ms'"),
        ({"name": "a\0b"}, {}, "NUL"),
        ({"input": "@task"}, {}, "step 2: .*u32"),
        ({}, {"outputs": "@tail"}, "use one of @head, @2"),
        ({}, {"outputs": "@head.in"}, "no output"),
    ],
)
@pytest.mark.parametrize("kind", ["task", "pipeline"])
def test_wrong_flow_is_refused_before_it_runs(mc, client, kind, second, keywords, words):
    steps, data = [mc.Step("probe.copy", name="head"), mc.Step("probe.sum", **second)], [1.5]
    with pytest.raises(mc.InvalidError, match=words):  # noqa: PT012
        if kind == "task":
            client.submit(steps, data, **keywords)
        else:
            list(client.pipeline(steps, **keywords).stream([data]))


def test_wrong_lists_are_refused(mc, client):
    for steps, words in (([], "each step"), ([3], "each step"), (["probe.copy"] * 31, "30 steps")):
        with pytest.raises(mc.InvalidError, match=words):
            client.submit(steps, [1])
    with pytest.raises(mc.InvalidError, match=r"size .* give it to its Step"):
        client.submit(["signal.window", "signal.fft"], NOISE, size=SIZE)


def test_parameters_called_name_input_or_mode_can_be_set(mc, awkward):
    expected = {"name": 1, "input": 2, "mode": 3}
    plain = awkward.submit("awkward.bool", [True], name=1, input=2, params={"mode": 3})
    assert plain.info().report == expected
    with awkward.pipeline(mc.Step("awkward.bool", **expected)) as pipeline:
        pipeline.push([True])
        pipeline.set(0, name=4)
        pipeline.push([True])
        reports = [batch.info().report for batch in iter(pipeline.pull, None)]
    assert reports == [expected, {**expected, "name": 4}]
    both = mc.Step("awkward.bool", name="last", input="@task", params=expected)
    named = awkward.submit(["probe.copy", both], [True], outputs="@last", mode="single")
    assert (named.result().tolist(), named.info().report) == ([True], expected)


def test_loop_of_large_flows_copies_neither_input_nor_output(mc, daemon):
    """The pool has no room for a copy of the input, and lends out only one output at a time."""
    steps = [mc.Step("signal.window", size=SIZE), mc.Step("signal.fft", size=SIZE), "signal.power"]
    with mc.Client(daemon.socket, max_memory="20M") as small:
        x = small.empty(2**20, np.complex64)
        x[:] = 1
        ballast = small.empty(2 * 2**20, np.uint8)
        for _ in range(5):
            out = small.submit(steps, x).result()
            address, shape = out.ctypes.data, out.shape
            del out
            with open("/proc/self/maps") as maps:
                shared = [line.split()[0].split("-") for line in maps if " rw-s " in line]
            assert any(int(start, 16) <= address < int(end, 16) for start, end in shared)
            assert shape == (2**20 // SIZE, SIZE)
        with pytest.raises(mc.Error, match="pool"):
            small.submit(steps, x.copy())
        del ballast


@pytest.mark.parametrize("hop", [SIZE, 100])
def test_a_large_flow_gives_the_bytes_of_a_pipeline(mc, client, hop):
    """On a GPU it runs in slices, whose ends fall inside frames and inside the filter's reach."""
    samples = np.random.default_rng(6).standard_normal(2 * 2_500_001, np.float32).view(np.complex64)
    taps = scipy.signal.firwin(33, 0.2).astype(np.float32)
    steps = [
        mc.Step("signal.fir", taps=taps, decimate=3, name="low"),
        mc.Step("signal.window", size=SIZE, hop=hop),
        mc.Step("signal.fft", size=SIZE),
        mc.Step("signal.power"),
    ]
    outputs = ["@low", "out"]
    low, power = client.submit(steps, samples, outputs=outputs).result()
    assert np.allclose(low, scipy.signal.lfilter(taps, 1, samples)[::3], atol=1e-5)
    with client.pipeline(steps, outputs=outputs) as pipeline:
        for batch in np.array_split(samples, 9):
            pipeline.push(batch)
        pipeline.finish()
        expected = joined(batch.data for batch in iter(pipeline.pull, None))
    assert np.array_equal(low, expected[0])
    assert np.array_equal(power, expected[1])


def test_transforms_of_one_size_run_side_by_side(client):
    """On a GPU the slots share a plan, but not the work area that a prime size needs."""
    rng = np.random.default_rng(7)
    inputs = [rng.standard_normal((16, 2 * 4099), np.float32).view(np.complex64) for _ in range(96)]
    futures = [client.submit("signal.fft", each, size=4099) for each in inputs]
    for each, future in zip(inputs, futures, strict=True):
        assert np.allclose(future.result(), np.fft.fft(each), atol=0.01)


def test_a_str_for_a_port_of_bytes_is_told_to_be_encoded(mc, client):
    with pytest.raises(mc.InvalidError, match=r"port in of probe.copy takes no str.*text.encode"):
        client.submit("probe.copy", "hello")
    assert client.submit("probe.copy", b"hello").result().tobytes() == b"hello"


@pytest.mark.parametrize("streams", [False, True])
def test_an_output_arrives_if_only_its_spare_room_crosses_chunks(mc, daemon, streams):
    """Held results move on through the pool, and `window` gives far less than its bound."""
    frames = {"size": 64, "hop": 3, "along": "time", "shape": "boxcar", "partial": "drop"}
    flow = [mc.Step("signal.window", **frames), "array.copy"]
    batches = [np.full((64, 24), i + 1, np.complex64) for i in range(100)]
    with mc.Client(daemon.socket) as own:
        if streams:
            results = list(own.pipeline(*flow, batch=20 * batches[0].size).stream(batches))
        else:
            results = [own.submit(flow, batch).result() for batch in batches]
        assert [result.flat[-1] for result in results] == list(range(1, 101))
