"""Inference requests as other clients and people write them, and their limits."""

import gzip
import json
import re
import zlib

import numpy as np
import pytest
from gateways import ENDLESS, TOKENS

COPY = "/v2/models/probe.copy/infer"
SPIN = "/v2/models/probe.spin/infer"
LENGTH = "Inference-Header-Content-Length"


def request(data="[1,2]", shape="[2]", datatype="INT32", more="", top=""):
    """As text, so that it can be wrong in any way."""
    data = f', "data": {data}' if data else ""
    tensor = f'{{"name": "in", "shape": {shape}, "datatype": "{datatype}"{data}{more}}}'
    return f'{{"inputs": [{tensor}]{top}}}'.encode()


def binary(size, **options):
    head = request("", more=f', "parameters": {{"binary_data_size": {size}}}', **options)
    return head, {LENGTH: str(len(head))}


@pytest.mark.parametrize(
    ("body", "data", "shape"),
    [
        (request("[[1, 2],\r\n\t[3, 4] ]", "[2, 2]"), [1, 2, 3, 4], [2, 2]),
        (request("[[1,2,3,4]]", "[1,2,2]"), [1, 2, 3, 4], [1, 2, 2]),
        (request("[1.0, -2e1]", "[2.0]"), [1, -20], [2]),
        (request("[7]", "[]"), [7], [1]),
        (request("[]", "[0,2]"), [], [0, 2]),
        (request("[1,false]", datatype="BOOL"), [True, False], [2]),
        (request('[NaN,"-Infinity"]', datatype="FP16"), ["NaN", "-Infinity"], [2]),
        (request("[2049,2051]", datatype="FP16"), [2048, 2052], [2]),
        (request("[257,1e-50]", datatype="BF16"), [256, 0], [2]),
        (b"\xef\xbb\xbf" + request(), [1, 2], [2]),
        (request(more=', "parameters": null', top=', "id": null, "outputs": null'), [1, 2], [2]),
        (request(top=r', "id": "[[\"[", "parameters": {"content_type": "np"}'), [1, 2], [2]),
        (request().replace(b'"data"', rb'"\u0064ata"'), [1, 2], [2]),
    ],
    ids=lambda value: None if isinstance(value, list) else str(zlib.crc32(value)),
)
def test_json_as_people_write_it(zoo, body, data, shape):
    (output,) = zoo.ask("POST", COPY, body)["outputs"]
    assert (output["data"], output["shape"]) == (data, shape)


WRONG = {
    "no JSON": b"",
    "JSON: .*near end": request()[:-9],
    'list of "inputs"': b"[]",
    "input 'in': .* has 2 items, and its shape needs 3": request(shape="[3]"),
    "more than the 2 items": request("[1,2,3]"),
    "more than the 2 items of": request("[[1,2,3],[4,5,6]]", "[3,2]"),
    "nested deeper": request("[[1,2]]"),
    "mixes lists": request("[[1],2]", "[2,1]"),
    "lacks a comma": request("[1 2]"),
    "element 1 is '', which": request("[1,]"),
    "element 1 is '2.5', which is no i32": request("[1,2.5]"),
    "'128', which is no i8": request("[-128,128]", datatype="INT8"),
    "'-1', which is no u64": request("[1,-1]", datatype="UINT64"),
    "616', which is no u64": request(f"[1,{2**64}]", datatype="UINT64"),
    "'65520', which is no f16": request("[65519,65520]", datatype="FP16"),
    "'1e39', which is no f32": request("[1,1e39]", datatype="FP32"),
    "'null', which is no f32": request("[1,null]", datatype="FP32"),
    "which is no f64": request('[1,"2"]', datatype="FP64"),
    "'2', which is no bool": request(datatype="BOOL"),
    "UINT8 for bytes": request('["a","b"]', datatype="BYTES"),
    "whole numbers from 0": request(shape="[-1]"),
    "too many elements": request(shape=f"[0,{2**40},{2**40}]"),
    "over 8 dimensions": request(shape=str([1] * 9)),
    "either a list": request(""),
    "make 8": binary(9)[0],
    "ends within an input": binary(8)[0],
    LENGTH: binary(8)[0] + bytes(8),
    "shares no memory": request(more=', "parameters": {"shared_memory_region": "a"}'),
    "no input 'on'; use in": request().replace(b'"in"', b'"on"'),
    "twice": json.dumps({"inputs": json.loads(request())["inputs"] * 2}).encode(),
    '"id" must be a string': request(top=', "id": 5'),
    '"timeout" must be': request(top=', "parameters": {"timeout": -1}'),
    '"priority" must be': request(top=', "parameters": {"priority": 1.5}'),
    "'a' must be a string": request(top=', "parameters": {"a": [1]}'),
}


@pytest.mark.parametrize("words", WRONG)
def test_wrong_requests_say_why(zoo, words):
    answer = zoo.ask("POST", COPY, WRONG[words], status=400)
    assert re.search(words, answer["error"])


def test_binary_tensors_must_fill_the_body(zoo):
    head, headers = binary(8)
    for body, words in (
        (head[:-1], "shorter"),
        (head + bytes(7), "ends"),
        (head + bytes(9), "goes on"),
    ):
        assert words in zoo.ask("POST", COPY, body, status=400, headers=headers)["error"]
    head, headers = binary(2, datatype="BOOL")
    assert "0 or 1" in zoo.ask("POST", COPY, head + b"\1\2", status=400, headers=headers)["error"]


def test_bodies_may_come_in_chunks_and_in_several_streams(zoo):
    head, headers = binary(8)
    whole = head + np.int32([5, 6]).tobytes()
    packed = gzip.compress(whole[:9]) + gzip.compress(whole[9:])
    for body, more in ((whole, {}), (packed, {"Content-Encoding": "gzip"})):
        chunks = [body[i : i + 3] for i in range(0, len(body), 3)]
        assert zoo.ask("POST", COPY, chunks, headers=headers | more)["outputs"][0]["data"] == [5, 6]


def test_compression_gets_round_no_limit(zoo):
    def ask(body, status, tenant="alice", encoding="deflate"):
        return zoo.ask("POST", COPY, body, tenant, status, {"Content-Encoding": encoding})["error"]

    bomb = zlib.compress(b" " * (17 << 20))
    assert "max_body" in ask(bomb, 413)
    assert "max_memory" in ask(bomb, 413, "small")
    assert "besides its tensors" in ask(zlib.compress(b" " * (1 << 20)), 413)
    assert "cut off" in ask(zlib.compress(request())[:-1], 400)
    assert "Content-Encoding" in ask(request(), 400)
    assert "gzip" in ask(request(), 415, encoding="br")


def test_inputs_outputs_and_text_count_towards_the_quota(zoo):
    wish = ', "parameters": {"binary_data_output": true}'
    for size, top, status in ((3 << 20, wish, 200), (5 << 20, wish, 413), (3 << 20, "", 413)):
        head, headers = binary(size, shape=[size], datatype="UINT8", top=top)
        zoo.ask("POST", COPY, head + bytes(size), "small", status, headers)
    tasks = [zoo.ask("POST", ENDLESS, tenant="small")["url"] for _ in "12"]
    assert "max_tasks" in zoo.ask("POST", COPY, request(), "small", 429)["error"]
    for url in tasks:
        zoo.ask("DELETE", url, tenant="small")


@pytest.mark.parametrize(
    ("tenant", "asked", "given"),
    [
        ("alice", 0, "normal"),
        ("alice", 1, "high"),
        ("alice", 2, "normal"),
        ("alice", 9, "low"),
        ("bob", 1, "normal"),
        ("bob", "low", "low"),
    ],
)
def test_priority_counts_down_from_the_tenants_highest(zoo, wait_for, tenant, asked, given):
    """The call is its tenant's alone to see, and ends when its client hangs up."""
    body = json.dumps({"inputs": [], "parameters": {"priority": asked, "ms": 600_000}}).encode()
    with zoo.begin("POST", SPIN, len(body), tenant=tenant) as connection:
        connection.send(body)
        (task,) = wait_for(lambda: zoo.ask("GET", "/v1/tasks", tenant=tenant)["tasks"], "the task")
        assert (task["priority"], task["tenant"]) == (given, tenant)
        assert not zoo.ask("GET", "/v1/tasks", tenant="small")["tasks"]


def test_priority_above_the_tenants_is_refused(zoo):
    zoo.ask("POST", COPY, request(top=', "parameters": {"priority": "high"}'), "bob", 403)
    zoo.ask("POST", COPY + "?priority=high", request(), "bob", 403)


def test_index_takes_only_what_its_schema_says(zoo):
    for body, status in ((b"{}", 200), (b'{"ready": true}', 200), (b'{"redy": true}', 400)):
        zoo.ask("POST", "/v2/repository/index", body, status=status)


def test_calls_share_a_queue_only_within_a_tenant(zoo):
    def queue_of(tenant):
        token = {"Authorization": f"Bearer {TOKENS[tenant]}"}
        for method, target, body in (("POST", COPY, request()), ("GET", "/v1/status", None)):
            connection.request(method, target, body, token)
            answer = json.load(connection.getresponse())
        return {each["queue"] for pool in answer["pools"] for each in pool["lists"]}

    with zoo.connect() as connection:
        alices, bobs, again = map(queue_of, ("alice", "bob", "alice"))
    assert alices >= again
    assert again
    assert not alices & bobs


def test_calls_outlive_a_daemon(serve, start_daemon):
    daemon = start_daemon(backend="cpu")
    with serve(daemon) as gateway:
        for _ in "12":
            assert gateway.ask("POST", COPY, request())["outputs"][0]["data"] == [1, 2]
            daemon.process.kill()
            daemon.restart()
        daemon.process.kill()
        daemon.process.wait()
        assert gateway.ask("POST", COPY, request(), status=503)["name"] == "disconnected"
        assert gateway.ask("GET", "/v2/health/ready", status=503) == {"ready": False}
        assert gateway.ask("GET", "/v2/health/live") == {"live": True}
