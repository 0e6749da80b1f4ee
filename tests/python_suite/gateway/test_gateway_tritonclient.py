"""KServe's routes, as the real tritonclient.http uses them."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from gateways import DIRECT, TENANTS, TLS, TOKENS

triton = pytest.importorskip("tritonclient.http")
utils = pytest.importorskip("tritonclient.utils")
ml_dtypes = pytest.importorskip("ml_dtypes")

DTYPES = [
    *map(np.dtype, ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]),
    np.dtype(ml_dtypes.bfloat16),
]
BOTH = pytest.mark.parametrize("binary", [True, False], ids=["binary", "json"])
IMAGES = np.arange(5 * 48, dtype="f2").reshape(5, 3, 4, 4)


def token(tenant="alice"):
    return {"Authorization": f"Bearer {TOKENS[tenant]}"}


def tensor(name, array, binary=True):
    made = triton.InferInput(name, list(array.shape), utils.np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary)


def infer(client, model, arrays, binary=True, tenant="alice", **options):
    inputs = [tensor(name, array, binary) for name, array in arrays.items()]
    return client.infer(model, inputs, headers=token(tenant), **options)


def refused(status, words):
    return pytest.raises(utils.InferenceServerException, match=rf"^\[{status}\] .*{words}")


def wide_range(dtype):
    """Every value of a narrow type; or random ones, and the extremes."""
    if dtype == np.dtype(bool):
        return np.arange(24) % 3 == 0
    if dtype.itemsize <= 2:
        return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    odd = [np.inf, -np.inf, np.nan, -0.0, info.smallest_subnormal] if dtype.kind == "f" else []
    values = np.frombuffer(np.random.default_rng(1).bytes(4096), dtype).copy()
    values[: 3 + len(odd)] = np.array([info.min, info.max, 0, *odd], dtype)
    return values


@pytest.fixture
def client(zoo):
    with triton.InferenceServerClient(f"127.0.0.1:{zoo.port}", concurrency=8) as made:
        yield made


def test_health_needs_no_token_and_all_else_does(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert not client.is_model_ready("zoo.scale")
    with refused(401, "token"):
        client.get_server_metadata()
    assert client.is_model_ready("zoo.scale", headers=token())
    assert not client.is_model_ready("zoo.absent", headers=token())
    assert "binary_tensor_data" in client.get_server_metadata(token())["extensions"]


def test_every_function_is_a_model(client, zoo):
    names = {each["name"] for each in zoo.ask("GET", "/v1/functions")["functions"]}
    index = client.get_model_repository_index(token())
    assert {each["name"] for each in index} == set(zoo.ask("GET", "/v2/models")["models"]) == names
    for each in index:
        name, version = each["name"], each["version"]
        assert client.get_model_metadata(name, version, token())["versions"] == [version]
        assert client.get_model_config(name, version, token())["name"] == name
        assert client.is_model_ready(name, version, token()) == (each["state"] == "READY")
    for change in (client.load_model, client.unload_model):
        with refused(403, "manycore plugin"):
            change("zoo.scale", token())
    with refused(404, "did you mean 'zoo.scale'"):
        client.get_model_metadata("zoo.scal", headers=token())


def test_metadata_and_config_show_shapes_and_batches(client):
    def ports(model, key):
        metadata = client.get_model_metadata(model, headers=token())
        return [(each["name"], each["datatype"], each["shape"]) for each in metadata[key]]

    image, bias = ports("zoo.classify", "inputs")
    assert (image, bias) == (("image", "FP16", [-1, 3, 4, 4]), ("bias", "FP32", [-1, 3]))
    assert ports("zoo.turn", "outputs") == [("w", "FP32", [-1, 2])]
    assert ports("signal.power", "inputs") == [("in", "FP32", [-1])]
    config = client.get_model_config("zoo.classify", headers=token())
    assert config["max_batch_size"] == 8
    assert [(each["data_type"], each["dims"], each["optional"]) for each in config["input"]] == [
        ("TYPE_FP16", [3, 4, 4], False),
        ("TYPE_FP32", [3], True),
    ]
    config = client.get_model_config("zoo.scale", headers=token())
    assert (config["max_batch_size"], config["parameters"]["factor"]) == (
        0,
        {"string_value": "2.0"},
    )


@BOTH
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_type_comes_back_as_it_went(client, dtype, binary):
    """The client sends bf16 only as bytes, and reads it from JSON only if that has no NaN."""
    sent, is_brain = wide_range(dtype), dtype == ml_dtypes.bfloat16
    with np.errstate(invalid="ignore"):
        if is_brain and not binary:
            sent = sent[np.isfinite(sent)]
        elif dtype.kind == "f" and not binary:
            sent[np.isnan(sent)] = np.nan
    sent = sent.reshape(2, 1, -1)
    wanted = [triton.InferRequestedOutput("out", binary)]
    result = infer(client, "probe.copy", {"in": sent}, binary or is_brain, outputs=wanted)
    got = result.as_numpy("out")
    assert ("data" in result.get_output("out")) != binary
    assert (got.dtype, got.shape, got.tobytes()) == (dtype, sent.shape, sent.tobytes())


@BOTH
@pytest.mark.parametrize("dtype", ["i1", "i2", "f4", "f8"])
def test_complex_numbers_are_pairs(client, dtype, binary):
    pairs, wanted = (
        np.array([[3, 4], [-5, 12]], dtype),
        [triton.InferRequestedOutput("out", binary)],
    )
    for said in ({}, {"complex_inputs": "in"}):
        result = infer(client, "probe.copy", {"in": pairs}, binary, outputs=wanted, parameters=said)
        assert np.array_equal(result.as_numpy("out"), pairs)
        assert result.get_output("out").get("parameters", {}).get("complex", False) == bool(said)


def test_functions_take_pairs_for_complex_numbers(client):
    pairs, said = np.float32([[3, 4], [-5, 12]]), {"complex_inputs": "in", "unit": "linear"}
    assert infer(client, "zoo.turn", {"z": pairs}).as_numpy("w").tolist() == [[-4, 3], [-12, -5]]
    result = infer(client, "signal.power", {"in": pairs}, parameters=said)
    assert result.as_numpy("out").tolist() == [25, 169]
    with refused(400, "last dimension of 2"):
        infer(client, "zoo.turn", {"z": np.float32([1, 2, 3])})


@BOTH
@pytest.mark.parametrize("rows", [slice(1), slice(5), 2], ids=["one", "five", "no batch"])
def test_rows_of_a_batch_keep_their_order(client, binary, rows):
    images, bias = IMAGES[rows], np.arange(15, dtype="f4").reshape(5, 3)[rows]
    inputs = [tensor("image", images, binary), tensor("bias", bias, not binary)]
    wanted = [triton.InferRequestedOutput("flipped", binary), triton.InferRequestedOutput("logits")]
    result = client.infer(
        "zoo.classify", inputs, outputs=wanted, headers=token(), request_id='"é\n'
    )
    assert np.array_equal(result.as_numpy("logits"), images.astype("f4").sum(axis=(-1, -2)) + bias)
    assert np.array_equal(result.as_numpy("flipped"), images[..., ::-1, :, :])
    assert result.get_response()["id"] == '"é\n'


@BOTH
def test_classes_are_the_largest_elements(client, binary):
    bias = np.float32([[1, 3, 2], [0.5, np.nan, 0.5]])
    wanted = [triton.InferRequestedOutput("logits", binary, class_count=2)]
    result = infer(client, "zoo.classify", {"image": 0 * IMAGES[:2], "bias": bias}, outputs=wanted)
    assert result.as_numpy("logits").astype(str).tolist() == [["3:1", "2:2"], ["0.5:0", "0.5:2"]]
    assert result.as_numpy("flipped") is None


@BOTH
@pytest.mark.parametrize("algorithm", [None, "gzip", "deflate"])
@pytest.mark.parametrize("length", [0, 50_000])
def test_compressed_and_empty_requests(client, binary, algorithm, length):
    x = np.arange(length, dtype="f4")
    both = {f"{each}_compression_algorithm": algorithm for each in ("request", "response")}
    assert np.array_equal(infer(client, "zoo.scale", {"x": x}, binary, **both).as_numpy("y"), 2 * x)


def test_parameters_are_the_functions(client):
    given = {"count": 7, "real": 0.1, "flag": True, "text": "é,]", "kind": "a"}
    text = infer(client, "zoo.params", {}, parameters=given).as_numpy("text")
    assert text.tobytes().decode().strip() == repr(tuple(given.values()))
    result = infer(client, "zoo.scale", {"x": np.float32([1])}, parameters={"rate": 48000})
    assert result.get_output("y")["parameters"]["rate"] == 48000
    with refused(400, "did you mean 'count'"):
        infer(client, "zoo.params", {}, parameters={"cont": 1})
    with refused(400, "pipelines"):
        infer(client, "zoo.params", {}, sequence_id=5)


def test_a_failure_has_its_cause_and_spoils_no_later_call(client):
    with refused(500, "no luck today"):
        infer(client, "zoo.scale", {"x": np.float32([-1])})
    with refused(400, "cannot take f64; use f32"):
        infer(client, "zoo.scale", {"x": np.float64([1])})
    with refused(400, "needs an input"):
        infer(client, "zoo.scale", {})
    with refused(400, "no output 'x'; use y"):
        infer(
            client, "zoo.scale", {"x": np.float32([1])}, outputs=[triton.InferRequestedOutput("x")]
        )
    with refused(400, "'bias' is a batch of 1, and 'image' one of 5"):
        infer(client, "zoo.classify", {"image": IMAGES, "bias": np.float32([[1, 2, 3]])})
    assert infer(client, "zoo.scale", {"x": np.float32([1])}).as_numpy("y") == 2


def test_timeout_ends_the_task(client):
    with refused(504, "timeout of 30 ms"):
        infer(client, "probe.spin", {}, parameters={"ms": 600_000}, timeout=30_000)
    infer(client, "probe.empty", {}, timeout=60_000_000)


def test_statistics_are_each_tenants_own(client):
    def counts(tenant, model="zoo.classify"):
        listed = client.get_inference_statistics(model, headers=token(tenant))["model_stats"]
        (stats,) = (each for each in listed if each["name"] == "zoo.classify")
        assert 0 <= stats["execution_count"] <= stats["inference_count"]
        calls = [stats["inference_stats"][key]["count"] for key in ("success", "fail")]
        return np.array([stats["inference_count"], *calls])

    before = {tenant: counts(tenant) for tenant in ("alice", "bob", "root")}
    infer(client, "zoo.classify", {"image": IMAGES}, tenant="bob")
    with refused(400, "shape"):
        infer(client, "zoo.classify", {"image": IMAGES[0, 0]}, tenant="bob")
    grown = {tenant: list(counts(tenant, "") - before[tenant]) for tenant in before}
    assert grown == {"alice": [0, 0, 0], "bob": [5, 1, 1], "root": [5, 1, 1]}


def test_calls_beyond_max_tasks_wait_their_turn(client):
    calls = [
        client.async_infer(
            "probe.spin", [], headers=token("small"), parameters={"ms": 50}, request_id=str(i)
        )
        for i in range(8)
    ]
    assert [call.get_result().get_response()["id"] for call in calls] == list("01234567")


def test_a_swap_shows_at_once(client, zoo_daemon, tmp_path):
    source, versions = Path(__file__).with_name("zoo.py").read_text(), []
    for version, port in (("7", "y"), ("8", "z")):
        text = source.replace('"7"', f'"{version}"').replace('{"y"', f'{{"{port}"')
        (tmp_path / "swapped.py").write_text(text)
        zoo_daemon.cli("plugin", "load", tmp_path / "swapped.py")
        for asked in ("", "1", version):
            result = infer(client, "swapped.scale", {"x": np.float32([4])}, model_version=asked)
            assert result.as_numpy(port) == 8
        versions.append(result.get_response()["model_version"])
    assert client.get_model_metadata("swapped.scale", headers=token())["versions"] == versions[1:]
    with refused(404, "is at version 8"):
        infer(client, "swapped.scale", {"x": np.float32([4])}, model_version=versions[0])


def test_strings_and_shared_memory_are_refused(client):
    with refused(400, "UINT8 for bytes"):
        infer(client, "probe.copy", {"in": np.array([b"text"], object)})
    with refused(404, "no such route"):
        client.get_system_shared_memory_status(headers=token())


def test_examples_of_the_docs(serve, daemon, root, tool):
    text = (root / "docs/kserve.md").read_text()
    python, shell = (re.search(f"```{kind}\n(.*?)```", text, re.S)[1] for kind in ("python", "sh"))
    with serve(daemon) as gateway, pytest.MonkeyPatch.context() as patch:
        for variable in {**DIRECT, "URL": gateway.url, "ADDRESS": gateway.url[7:]}.items():
            patch.setenv(*variable)
        assert tool(sys.executable, "-c", python) == "[1. 4. 9.]\n"
        assert '"data":[1,4,9]' in tool("sh", "-ec", shell)


def test_bench_row_runs(program, manycore_alone, hosting):
    env = {**hosting, "PATH": str(Path(sys.executable).parent)}
    row = manycore_alone.json("bench", "--smoke", "--backend", "cpu", "kserve", env=env)
    assert row["status"] == "ok", row["reason"]
    assert row["ours"] > 0


def test_over_tls(serve, daemon, folder):
    x = np.arange(100_000, dtype="i4")
    with (
        serve(daemon, TLS + TENANTS) as gateway,
        triton.InferenceServerClient(
            f"127.0.0.1:{gateway.port}",
            ssl=True,
            ssl_options={"ca_certs": str(folder / "gateway.crt")},
            ssl_context_factory=pytest.importorskip("gevent.ssl").create_default_context,
        ) as client,
    ):
        assert client.is_server_live()
        assert client.is_server_ready()
        assert np.array_equal(infer(client, "probe.copy", {"in": x}).as_numpy("out"), x)
