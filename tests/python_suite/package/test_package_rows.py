"""Client.map over the rows of one array, and the task that a queue keeps from call to call."""

import numpy as np
import pytest

NOISE = np.random.default_rng(1).standard_normal((150, 64, 2), np.float32)
ROWS = NOISE.view(np.complex64)[..., 0]
TAPS = np.array([1, 2, 3], np.float32)


def described(mc, value):
    parts = value if isinstance(value, tuple) else (value,)
    return [(each.dtype, each.shape, each.tobytes(), mc.legend(each)) for each in parts]


@pytest.mark.parametrize(
    ("steps", "rows", "keywords"),
    [
        ("signal.power", ROWS, {"rate": 8000}),
        ("signal.power", ROWS.astype(np.complex128)[::-1, ::2], {"unit": "linear", "depth": 2}),
        ("signal.fir", NOISE, {"taps": TAPS, "depth": 7}),
        ("signal.fir", np.tile(ROWS[:20], 20), {"taps": np.resize(TAPS, 1100)}),
        ("signal.detect", NOISE[..., 0], {"threshold": 2}),
        (["signal.fft", "signal.power"], ROWS.reshape(-1, 2, 32), {"outputs": ["@1", "@2"]}),
    ],
    ids=["legend", "converted", "two inputs", "large", "ragged", "flow"],
)
def test_rows_give_what_single_calls_give(mc, client, monkeypatch, steps, rows, keywords):
    expected = [described(mc, each) for each in client.map(steps, list(rows), **keywords)]
    monkeypatch.delattr(mc.Client, "submit")
    results = list(client.map(steps, rows, **keywords))
    assert [described(mc, each) for each in results] == expected


def test_rows_are_read_no_further_ahead_than_the_depth(client):
    rows = np.zeros((100, 3), np.int32)
    for index, out in enumerate(client.map("probe.copy", rows, depth=8)):
        assert out[0] == index // 8
        rows[index + 8 : index + 9] = out + 1


def test_rows_outnumber_the_queues_depth(mc, daemon):
    with mc.Client(daemon.socket, depth=2) as small:
        assert np.array_equal(list(small.map("probe.copy", ROWS)), ROWS)


@pytest.mark.parametrize(("value", "words"), [(1, "limit"), (1e300, "cannot hold")])
def test_a_wrong_row_ends_the_map_with_its_cause(mc, client, idle, value, words):
    rows, results = np.zeros((200, 8)), []
    rows[100] = value
    steps = [mc.Step("signal.power", unit="linear"), mc.Step("signal.detect", limit=2)]
    with pytest.raises(mc.Error, match=words):
        results.extend(client.map(steps, rows))
    assert 100 - 64 < len(results) <= 100
    idle()


def test_rows_are_cancelled_when_their_wait_is_interrupted(mc, client, idle, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(mc.Future, "exception", interrupt)
    with pytest.raises(KeyboardInterrupt):
        next(client.map("probe.wait", ROWS, depth=4, ms=3_600_000))
    idle()


def test_a_call_inherits_nothing_from_the_one_before(mc, client):
    x = np.arange(4, dtype=np.float32)
    for _ in range(2):
        assert client.submit("signal.power", x, unit="linear").result().tolist() == [0, 1, 4, 9]
        assert client.submit("signal.power", x).result()[0] == -200
        assert mc.legend(client.submit("signal.power", x, rate=5).result()).rate == 5
        assert mc.legend(client.submit("signal.power", x[:2]).result()).rate is None
        assert client.submit("signal.fir", x, taps=TAPS).result().tolist() == [0, 1, 4, 10]
        assert client.submit("signal.fir", x, taps=TAPS[1:]).result().tolist() == [0, 2, 7, 12]


def test_all_results_before_a_row_that_cannot_be_sent_are_given(mc, client):
    rows, results = np.ones((300, 4), np.int64), []
    rows[200, 1] = 2**40
    with pytest.raises(mc.InvalidError):
        results.extend(client.map("probe.shift", rows))
    assert len(results) == 200


def test_an_empty_list_suits_a_port_of_integers(client):
    assert client.submit("probe.shift", []).result().tolist() == []


@pytest.mark.parametrize("depth", [0, -1, None, 2.5])
def test_a_depth_below_one_is_refused(mc, client, depth):
    with pytest.raises(mc.InvalidError, match="depth = "):
        next(client.map("probe.copy", ROWS, depth=depth))
