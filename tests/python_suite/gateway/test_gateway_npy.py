"""The call of one request, with .npy files in and out. NumPy writes and reads them."""

import gzip
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gateways import TOKENS

COPY, CLASSIFY = "/v1/call/probe.copy", "/v1/call/zoo.classify"
IMAGES = np.arange(5 * 48, dtype="f2").reshape(5, 3, 4, 4)
BIAS = np.arange(15, dtype="f4").reshape(5, 3)
PAIR = np.dtype([("re", "<i2"), ("im", "<i2")])


def saved(*arrays, version=None):
    file = io.BytesIO()
    for array in arrays:
        np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def loaded(data):
    file, arrays = io.BytesIO(data), []
    while file.tell() < len(data):
        arrays.append(np.load(file))
    return arrays


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("ends", ["<", ">"])
def test_each_type_comes_back_as_it_went(zoo, order, ends):
    for dtype in map(np.dtype, [*"?bBhHiIlLefdFD", PAIR]):
        sent = (np.arange(70 * 6) % 127).astype(dtype).reshape(70, 2, 3)
        body = saved(sent.astype(dtype.newbyteorder(ends), order=order))
        (got,) = loaded(zoo.ask("POST", COPY, body))
        assert (got.dtype, got.shape, got.tobytes()) == (dtype, sent.shape, sent.tobytes())


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (1,) * 8, (300_000,)])
def test_odd_shapes_and_later_versions(zoo, shape, dtype):
    sent = np.random.default_rng(1).random(shape).astype(dtype)
    for version in ((1, 0), (2, 0), (3, 0)):
        (got,) = loaded(zoo.ask("POST", COPY, saved(sent, version=version)))
        assert np.array_equal(got, np.atleast_1d(sent))


@pytest.mark.parametrize("order", ["C", "F"])
def test_several_inputs_outputs_and_rows(zoo, order):
    images, logits = IMAGES.copy(order), IMAGES.astype("f4").sum(axis=(2, 3))
    (got,) = loaded(zoo.ask("POST", CLASSIFY, saved(images[1])))
    assert np.array_equal(got, logits[1])
    whole = saved(images, BIAS)
    chunks = [whole[i : i + 5] for i in range(0, len(whole), 5)]
    for query, body, headers in (
        ("", whole, {}),
        ("", chunks, {}),
        ("", gzip.compress(whole), {"Content-Encoding": "gzip"}),
        ("&input=bias&input=image", saved(BIAS, images), {}),
    ):
        target = f"{CLASSIFY}?output=flipped&output=logits{query}"
        flipped, got = loaded(zoo.ask("POST", target, body, headers=headers))
        assert np.array_equal(flipped, IMAGES[:, ::-1])
        assert np.array_equal(got, logits + BIAS)


def test_query_has_parameters_and_the_header_has_the_result(zoo):
    with zoo.connect() as connection:
        token = {"Authorization": f"Bearer {TOKENS['alice']}"}
        target = "/v1/call/zoo.scale?param.factor=3&rate=8000&priority=high"
        connection.request("POST", target, saved(np.float32([1, 2])), token)
        answer = connection.getresponse()
        assert loaded(answer.read())[0].tolist() == [3, 6]
    result = json.loads(answer.getheader("Manycore-Result"))
    assert (result["status"], result["outputs"]["y"]["rate"]) == ("ok", 8000)
    assert result["version"].startswith("7+")
    assert zoo.ask("POST", "/v1/call/probe.empty", status=204) == b""


def test_tenants_get_their_own_rows_through_swaps(zoo, zoo_daemon, tmp_path):
    source, swapped = Path(__file__).with_name("zoo.py").read_text(), threading.Event()

    def load(version):
        (tmp_path / "busy.py").write_text(source.replace('"7"', f'"{version}"'))
        zoo_daemon.cli("plugin", "load", tmp_path / "busy.py")

    def call(tenant, seed):
        random, is_last = np.random.default_rng(seed), False
        while not is_last:
            is_last = swapped.is_set()
            images = random.integers(99, size=(random.integers(1, 12), 3, 4, 4)).astype("f2")
            answer = zoo.ask("POST", "/v1/call/busy.classify?output=flipped", saved(images), tenant)
            assert np.array_equal(loaded(answer)[0], images[:, ::-1])

    load(0)
    with ThreadPoolExecutor(6) as threads:
        calls = threads.map(call, ["alice", "bob", "small"] * 2, range(6))
        try:
            load(1)
            load(2)
        finally:
            swapped.set()
        list(calls)


X = saved(np.float32([1, 2]))
WRONG = {
    "array 1 of the body: it is no .npy": (COPY, bytes(64), 400),
    "array 2 of the body: it is no .npy": (COPY, X + b"\n", 400),
    "--data-binary": (COPY, X.replace(b"\0", b""), 400),
    "1 of the body is cut off": (COPY, X[:60], 400),
    "body is cut off": (COPY, saved(np.ones(2, ">f4"))[:-1], 400),
    "ends within an input": (COPY, X[:-1], 400),
    "its dtype is": (COPY, saved(np.array(["text"])), 400),
    "over 8 dimensions": (COPY, saved(np.ones((1,) * 9)), 400),
    "probe.copy has no input left": (COPY, X + X, 400),
    "the query has no input left": (CLASSIFY + "?input=image", saved(IMAGES, BIAS), 400),
    "no array for input 'bias'": (CLASSIFY + "?input=image&input=bias", saved(IMAGES), 400),
    "no output 'y'; use out": (COPY + "?output=y", X, 400),
    "needs an input": (COPY, b"", 400),
    "cannot take f64; use f32": ("/v1/call/zoo.scale", saved([1.0]), 400),
    "did you mean 'zoo.scale'": ("/v1/call/zoo.scal", X, 404),
    "at most normal": (COPY + "?priority=high", X, 403),
    "max_memory": (COPY, saved(np.zeros(5 << 20, "u1")), 413),
    "of its max_memory": (COPY, saved(np.zeros((3 << 19, 2), "u1", order="F")), 413),
    "no luck today": ("/v1/call/zoo.scale", saved(np.float32([-1])), 500),
    "5 ms": ("/v1/call/probe.spin?param.ms=600000&timeout=5ms", b"", 504),
}


@pytest.mark.parametrize("words", WRONG)
def test_wrong_calls_say_why(zoo, words):
    target, body, status = WRONG[words]
    assert words in zoo.ask("POST", target, body, "small", status)["message"]


GATED = """import pathlib, time, manycore
@manycore.function(inputs={{"x": "f32[1]"}}, outputs={{"y": "f32[1]"}}, batch=4)
def tell(x, gate=""):
    while not pathlib.Path(gate).exists():
        time.sleep(0.002)
    return x * {}
"""


def test_one_version_makes_all_rows_of_an_answer(zoo, zoo_daemon, tmp_path, wait_for):
    def load(factor):
        (tmp_path / "gated.py").write_text(GATED.format(factor))
        zoo_daemon.cli("plugin", "load", tmp_path / "gated.py")

    def count_running():
        return sum(task["state"] == "running" for task in zoo_daemon.cli.json("tasks")["tasks"])

    load(1)
    # Each request has one row under way at the swap, and two waiting.
    target = f"/v1/call/gated.tell?param.gate={tmp_path / 'gate'}"
    rows = saved(np.ones((3, 1), "f4"))
    with ThreadPoolExecutor() as pool:
        once = pool.submit(zoo.ask, "POST", f"{target}&restart=no&slots=1", rows, status=409)
        wait_for(lambda: count_running() == 1, "the first request")
        again = pool.submit(zoo.ask, "POST", f"{target}&slots=2", rows, tenant="bob")
        wait_for(lambda: count_running() == 2, "the second")
        try:
            load(2)
        finally:
            (tmp_path / "gate").touch()
        assert loaded(again.result())[0].tolist() == [[2]] * 3
        assert once.result()["error"] == "changed"
