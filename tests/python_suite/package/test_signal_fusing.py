"""Steps that leave their work to the next one give what they give one by one."""

import numpy as np
import pytest

ADD, START = "fusing.add", np.int32([10, 0])


@pytest.fixture
def fusing(mc, build, start_daemon):
    with mc.Client(start_daemon(backend="cpu").socket) as own:
        own.load_plugin(build / "tests/executor/fusing.so")
        yield own


def test_a_note_passes_along_a_chain_of_one_plugin(fusing):
    assert fusing.submit([ADD] * 5, START).result().tolist() == [15, 5]
    steps = [ADD, ADD, "probe.copy", ADD, ADD, ADD]
    assert fusing.submit(steps, START).result().tolist() == [15, 3]


def test_an_output_that_anything_else_sees_is_written(mc, fusing):
    first = mc.Step(ADD, name="a")
    both = fusing.submit([first, ADD, mc.Step(ADD, name="c")], START, outputs=["@a", "@c"])
    assert [each.tolist() for each in both.result()] == [[11, 1], [13, 2]]
    for rest, expected in [
        ([mc.Step(ADD, other="@a")], [23, 1]),
        ([ADD, mc.Step(ADD, other="@a")], [24, 2]),
        ([mc.Step(ADD, input=START, other="@a")], [22, 1]),
    ]:
        assert fusing.submit([first, *rest], START).result().tolist() == expected


def test_a_pipelines_steps_get_no_note(fusing):
    assert [out.tolist() for out in fusing.pipeline(ADD, ADD).stream([START])] == [[12, 1]]


def window(size, **keys):
    return "window", {"size": size, **keys}


def turn(rows, columns):
    return "transpose", {"rows": rows, "columns": columns}


SHIFT = "shift", {"by": 123.4}
FFT, DB, LINEAR = ("fft", {}), ("power", {}), ("power", {"unit": "linear"})
FLOWS = [
    *(((3 * size + 5,), [window(size), FFT, DB]) for size in (32, 64, 100, 512, 4096, 8192)),
    ((300_000,), [window(1024, hop=300, partial="drop"), FFT, LINEAR, ("average", {})]),
    ((9000,), [window(400, hop=160), ("fft", {"size": 512, "bins": "onesided"}), DB]),
    ((9000,), [window(256), ("fft", {"bins": "centered"})]),
    ((9000,), [window(256), ("fft", {"inverse": True}), DB]),
    ((9000,), [window(129), ("fft", {"inverse": True, "bins": "onesided"}), DB]),
    ((9000,), [window(64), window(64), FFT]),
    ((9000,), [window(64), ("fft", {"size": 64, "along": "time"}), DB]),
    ((9000,), [("fft", {"size": 128}), FFT, ("power", {"floor": 60})]),
    ((9000,), [("channelize", {"channels": 64, "bins": "centered"}), DB]),
    ((100,), [window(256, partial="drop"), FFT, DB]),
    ((40, 128), [window(128, hop=64), FFT, DB]),
    *(
        ((5001, channels), [window(size, hop=100), FFT, DB])
        for channels in (2, 3, 40)
        for size in (128, 1024)
    ),
    *(
        ((40_000,), [turn(rows, columns), *taper, FFT, LINEAR])
        for rows, columns in ((64, 100), (128, 3), (512, 33), (48, 50))
        for taper in ([], [window(rows)])
    ),
    *(
        (shape, [SHIFT, (name, keys)])
        for shape in ((50_001,), (20_000, 3), (900, 40))
        for name, keys in (
            ("fir", {"decimate": 10}),
            ("fir", {"length": 301}),
            ("fir", {"decimate": 500}),
            ("resample", {"up": 2, "down": 3}),
        )
    ),
    ((300, 300), [SHIFT, ("fir", {"decimate": 2, "along": "rows"})]),
    ((6, 64, 10), [("transpose", {}), window(64), FFT, DB]),
    ((6400,), [turn(64, 100), window(16, along="time"), FFT]),
    ((64, 100), [("transpose", {}), window(64, hop=32), FFT]),
]


@pytest.mark.parametrize(("shape", "flow"), FLOWS)
@pytest.mark.parametrize("dtype", ["f4", "c8", "i2"])
def test_signal_steps_give_the_same_bits_together_and_apart(mc, client, shape, flow, dtype):
    parts = 100 * np.random.default_rng(1).standard_normal((2, *shape))
    x = (parts[0] + 1j * parts[1] if dtype == "c8" else parts[0]).astype(dtype)
    steps = [mc.Step(f"signal.{name}", **keys) for name, keys in flow]
    apart = client.submit(steps[0], x, rate=1000).result()
    for step in steps[1:]:
        apart = client.submit(step, apart).result()
    np.testing.assert_array_equal(client.submit(steps, x, rate=1000).result(), apart, strict=True)
