"""Client.pipeline."""

import concurrent.futures
import os
import signal
import threading

import numpy as np
import pytest
import scipy.signal


def test_stream_keeps_state_and_order(client):
    data = np.arange(100_000, dtype=np.uint32)
    batches = np.array_split(data, 77)
    out = np.concatenate(list(client.pipeline("probe.sum", "probe.copy").stream(batches)))
    np.testing.assert_array_equal(out, np.cumsum(data, dtype=np.uint32))


def test_steps_take_parameters_and_further_inputs(mc, client):
    samples = np.random.default_rng(2).standard_normal(10_000)
    taps = scipy.signal.firwin(31, 0.2)
    pipeline = client.pipeline(mc.Step("signal.fir", taps=taps, decimate=4))
    out = np.concatenate(list(pipeline.stream(np.split(samples, 8))))
    np.testing.assert_allclose(out, scipy.signal.lfilter(taps, 1, samples)[::4], atol=1e-5)


STATEFUL = [("average", {}), ("fir", {"taps": [0, 0, 1.0]}), ("iir", {"lowpass": "100 Hz"})]


@pytest.mark.parametrize(("name", "params"), STATEFUL)
def test_an_empty_batch_of_any_shape_changes_nothing(mc, client, name, params):
    step, x = mc.Step(f"signal.{name}", **params), np.random.default_rng(3).random((200, 2), "f4")
    whole = client.submit(step, x, rate=1000).result()
    batches = [[], x[:100], [], np.array([], "c8"), x[100:]]
    streamed = [*client.pipeline(step, rate=1000).stream(batches)]
    np.testing.assert_allclose(np.concatenate(streamed), whole, atol=1e-5)
    with client.pipeline(step, rate=1000) as pipeline:
        for batch in x[:100], [], np.empty((0, 3)), x[100:]:
            pipeline.push(batch)
        pipeline.finish()
        pulled = [batch.data for batch in iter(pipeline.pull, None)]
    np.testing.assert_allclose(np.concatenate(pulled), whole, atol=1e-5)


@pytest.mark.parametrize(("name", "params"), STATEFUL)
def test_a_batch_of_other_channels_is_refused_and_the_rest_go_on(mc, client, name, params):
    step, x = mc.Step(f"signal.{name}", **params), np.random.default_rng(3).random((200, 3), "f4")
    with client.pipeline(step, rate=1000) as pipeline:
        pipeline.push(x[:100])
        for batch in x[100], x[100:, :2], x[:10].reshape(5, 6):
            with pytest.raises(mc.InvalidError, match="the 3 channels of earlier batches"):
                pipeline.push(batch)
        pipeline.push(x[100:])
        pipeline.finish()
        pulled = np.concatenate([batch.data for batch in iter(pipeline.pull, None)])
    np.testing.assert_allclose(pulled, client.submit(step, x, rate=1000).result(), atol=1e-5)


def test_an_empty_batch_takes_the_pipelines_type(client):
    with client.pipeline("signal.power") as pipeline:
        for batch in np.complex64([10j]), []:
            pipeline.push(batch)
        assert [batch.data.tolist() for batch in iter(pipeline.pull, None)] == [[20], []]


def test_a_refused_change_changes_nothing(mc, client):
    with client.pipeline(mc.Step("signal.fir", taps=[1.0])) as pipeline:
        for refused in None, {"decimat": 1}, {"method": "best"}, {"taps": [2.0]}:
            if refused:
                with pytest.raises(mc.Error):
                    pipeline.set(0, decimate=2, **refused)
            pipeline.push([1.0, 2.0])
            assert pipeline.pull().data.tolist() == [1, 2]


def test_seconds_run_on_when_the_rate_changes(mc, client):
    detect, times = mc.Step("signal.detect", threshold=0.01, places="units"), []
    with client.pipeline(mc.Step("signal.average", rows=10), detect, rate=1000) as pipeline:
        for rows in 10, 10, 20, 20, 10:
            pipeline.set(0, rows=rows)
            pipeline.push(np.float32(np.arange(100) == 40))
            times.append(pipeline.pull().data[0, 0])
    assert times == pytest.approx([0.04, 0.14, 0.24, 0.34, 0.44])


def test_a_group_goes_on_when_its_rows_change(mc, client):
    with client.pipeline(mc.Step("signal.average", rows=10)) as pipeline:
        pipeline.push([100.0] * 7)
        pipeline.set(0, rows=8)
        pipeline.push([20.0])
        assert [batch.data.tolist() for batch in iter(pipeline.pull, None)] == [[], [90]]


@pytest.mark.parametrize(("before", "after"), [(10, 7), (10, 1), (900, 3), (900, 200)])
@pytest.mark.parametrize("later", [1, 500])
def test_a_group_that_new_rows_make_whole_is_not_lost(mc, client, before, after, later):
    held = 700 if before > 10 else 7
    x = np.random.default_rng(1).standard_normal((held + later, 3), "f4")
    with client.pipeline(mc.Step("signal.average", rows=before), batch=1 << 19) as pipeline:
        pipeline.push(x[:held])
        pipeline.set(0, rows=after)
        pipeline.push(x[held:])
        pipeline.finish()
        means = np.concatenate([batch.data for batch in iter(pipeline.pull, None)])
    groups = np.split(x, range(held, len(x), after))
    np.testing.assert_allclose(means, [group.mean(axis=0) for group in groups], atol=1e-6)


def test_rows_may_change_their_width_where_no_step_keeps_any(client):
    rows = [np.ones((2, 128), "f4"), np.ones((2, 64), "f4")]
    spectra = client.pipeline("signal.fft", "signal.power").stream(rows)
    assert [each.shape for each in spectra] == [(2, 128), (2, 64)]


@pytest.mark.parametrize("streams", [False, True])
def test_earlier_results_come_before_the_error_of_a_source(client, streams):
    def source():
        yield from ([i] for i in range(50))
        raise OSError("a bad file")

    found = []
    results = (
        client.pipeline("probe.copy").stream(source())
        if streams
        else client.map("probe.copy", source())
    )
    with pytest.raises(OSError, match="a bad file"):
        found.extend(int(result[0]) for result in results)
    assert found == list(range(50))


def test_push_and_pull_with_a_change_between_batches(client):
    with client.pipeline("signal.power", batch=4) as pipeline:
        assert pipeline.pull() is None
        pipeline.push(np.float32([10]), time_ns=123)
        pipeline.set(-1, unit="linear")
        pipeline.push(np.float32([10, 2]))
        pipeline.finish()
        first, second, last = iter(pipeline.pull, None)
    assert (first.sequence, first.time_ns, first.dropped) == (0, 123, 0)
    assert first.data == pytest.approx([20])
    assert (second.data.tolist(), last.data.size) == ([100, 4], 0)


def test_many_pushes_before_the_first_pull_lose_nothing(client):
    with client.pipeline("probe.copy", depth=2) as pipeline:
        for i in range(40):
            pipeline.push([i])
        assert [batch.data[0] for batch in iter(pipeline.pull, None)] == list(range(40))


def test_one_thread_pushes_while_another_pulls(client):
    with client.pipeline("probe.copy", depth=2) as pipeline:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pushing = pool.submit(lambda: [pipeline.push([i]) for i in range(300)])
            got = []
            while len(got) < 300 and not (pushing.done() and pushing.exception()):
                if batch := pipeline.pull():
                    got.append(batch.data[0])
        assert got == list(range(300))


def test_dropped_batches_are_counted(mc, client):
    slow = mc.Step("probe.wait", ms=20)
    with client.pipeline(slow, depth=2, overrun="drop-oldest") as pipeline:
        for i in range(30):
            pipeline.push([i])
        batches = list(iter(pipeline.pull, None))
    assert [batch.data[0] for batch in batches] == [batch.sequence for batch in batches]
    assert len(batches) + sum(batch.dropped for batch in batches) == 30


def test_wrong_pipelines_say_why_and_leave_nothing(mc, client, idle):
    with pytest.raises(mc.InvalidError, match="takes an input"):
        client.pipeline("probe.empty")
    with pytest.raises(mc.InvalidError, match="each step as a Step or a function's name"):
        client.pipeline(["probe.copy"], "probe.copy")
    with pytest.raises(mc.InvalidError, match="did you mean 'size'"):
        client.pipeline(mc.Step("signal.fft", sise=8))
    with pytest.raises(mc.InvalidError, match="pipeline's 1; raise its batch="):
        list(client.pipeline("probe.copy").stream([[1], [1, 2]]))
    with pytest.raises(mc.Error) as caught:
        list(client.pipeline(mc.Step("probe.sum", ms=9000), timeout="5ms").stream([[1]]))
    assert caught.value.name == "timeout"
    assert list(client.pipeline("probe.copy").stream([])) == []
    idle()


def test_pipeline_is_cancelled_by_its_id(mc, client):
    with client.pipeline(mc.Step("probe.spin", ms=9000)) as pipeline:
        assert pipeline.id is None
        pipeline.push([1])
        client.cancel(pipeline.id)
        with pytest.raises(mc.Error, match="cancelled"):
            pipeline.pull()
    with pytest.raises(mc.NotFoundError):
        client.cancel(1)


def test_a_live_source_never_waits_and_its_frames_keep_their_grid(mc, client):
    samples, exhausted = np.arange(600_000, dtype=np.float32), threading.Event()

    def source():
        yield from np.split(samples, 600)
        exhausted.set()

    step = mc.Step("signal.window", size=96, shape="boxcar", partial="drop")
    pipeline, parts = client.pipeline(step, depth=4, overrun="drop-oldest"), []
    for part in pipeline.stream(source()):
        assert exhausted.wait(100)
        parts.append(part.copy())
    frames, kept = np.concatenate(parts), np.ones(len(samples), bool)
    for gap in pipeline.gaps:
        assert gap.output == kept[: gap.input].sum() // 96
        kept[gap.input : gap.input + gap.missing] = False
    assert not kept.all()
    assert np.array_equal(frames.ravel(), samples[kept][: frames.size])
    assert (frames % 96 == np.arange(96)).all()


@pytest.mark.parametrize("overrun", ["block", "drop-oldest"])
def test_ctrl_c_in_a_source_comes_after_the_rest_of_the_output(mc, client, overrun):
    def source():
        yield np.ones(100, np.float32)
        raise KeyboardInterrupt

    parts = []
    stream = client.pipeline(mc.Step("signal.window", size=64), overrun=overrun).stream(source())
    with pytest.raises(KeyboardInterrupt):
        parts.extend(stream)
    assert np.concatenate(parts).shape == (2, 64)


def test_a_recordings_channels_are_not_taken_for_batches(mc, client, tmp_path):
    def filtered(batches):
        pipeline = client.pipeline("probe.copy", mc.Step("signal.fir", taps=[2.0]))
        return np.concatenate(list(pipeline.stream(batches)))

    x = np.arange(1000, dtype=np.float32)
    stereo, rows = x.reshape(-1, 2), x.reshape(-1, 100)
    mc.write_samples(tmp_path / "many.sigmf-meta", rows)
    for recording in stereo, mc.read_samples(tmp_path / "many.sigmf-meta")[0]:
        with pytest.raises(mc.InvalidError, match=r"interleaves its channels; give \[x\]"):
            filtered(recording)
    assert np.array_equal(filtered([stereo]), 2 * stereo)
    for batches in rows, list(stereo):
        assert np.array_equal(filtered(batches), 2 * x)


@pytest.mark.parametrize("overrun", ["block", "drop-oldest"])
@pytest.mark.parametrize("latency", [60, None])
def test_ctrl_c_loses_nothing_that_has_reached_a_pipe(mc, client, tmp_path, overrun, latency):
    """It comes while the caller has an output, and half a batch is in the pipe."""
    os.mkfifo(tmp_path / "pipe")
    x, parts = np.arange(1500, dtype=np.float32), []

    def consume(stream):
        for part in stream:
            parts.append(part)
            if len(parts) == 1:
                signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with open(tmp_path / "pipe", "r+b", buffering=0) as writer:
        writer.write(x.tobytes())
        source = mc.read_batches(tmp_path / "pipe", 1000, format="f32", latency=latency)
        with pytest.raises(KeyboardInterrupt):
            consume(client.pipeline("probe.copy", overrun=overrun, depth=2).stream(source))
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert np.array_equal(np.concatenate(parts), x)
