"""Steps that branch and join, in every mode."""

import re
import urllib.parse

import numpy as np
import pytest
from gateways import COPY, MODES


def run_flow(gateway, mode, steps, kind, shape, body):
    """Each output's bytes and description, by key, of a task or of a pipeline's first batch."""
    if mode == "stream":
        url = gateway.ask("POST", f"/v1/pipelines?type={kind}&depth=1&{steps}")["url"]
        gateway.ask("PUT", f"{url}/batches/0?shape={shape}", body)
        first, ending = gateway.array(f"{url}/results/0?wait=60s")
        target = url + "/results/0?output="
        assert first == gateway.array(target + "out")[0]
        assert ending.items() >= ending["outputs"]["out"].items()
    else:
        query = f"mode={mode}&input.in={kind}:{shape}&{steps}&wait=60s"
        ending = gateway.ask("POST", f"/v1/tasks?{query}", body)
        url, target = ending["url"], ending["url"] + "/outputs/"
    assert ending["status"] == "ok", ending
    outputs = {}
    for key, described in ending["outputs"].items():
        data, header = gateway.array(target + urllib.parse.quote(key, safe=""))
        assert header.items() >= described.items()
        outputs[key] = data, described
    gateway.ask("GET", target + "9.out", status=404)
    gateway.ask("DELETE", url)
    return outputs


DIAMOND = (
    "function=probe.sum&name=top&output="
    "&function=probe.sum&name=left"
    "&function=probe.copy&input=@top&output=out"
    "&function=quirks.join&input.first=@left&input.second=@3.out"
)


@MODES
@pytest.mark.usefixtures("quirks")
def test_diamond_gives_numpys_bytes(gateway, mode):
    numbers = np.random.default_rng(2).integers(0, 1 << 32, 4096, np.uint32)
    top = np.cumsum(numbers, dtype=np.uint32)
    joined = np.where(np.arange(4096) // 256 % 2, top, np.cumsum(top, dtype=np.uint32))
    outputs = run_flow(gateway, mode, DIAMOND, "u32", 4096, numbers.tobytes())
    assert {key: data for key, (data, _) in outputs.items()} == {
        "top.out": top.tobytes(),
        "3.out": top.tobytes(),
        "out": joined.tobytes(),
    }


@MODES
@pytest.mark.usefixtures("quirks")
@pytest.mark.parametrize(("kind", "size"), [("bf16", 2), ("bool", 1)])
def test_shapes_types_and_texts_come_through(gateway, mode, kind, size):
    name, body = 'é "a/b\\c" & d+e.f', np.random.default_rng(3).integers(0, 2, 2048 * size, "u1")
    fields = [("function", "probe.copy"), ("name", name), ("output", "")]
    fields += [("function", "quirks.reshape"), ("input", "@" + name), ("param.to", "8 2&4=32")]
    outputs = run_flow(gateway, mode, urllib.parse.urlencode(fields), kind, "2x4x256", bytes(body))
    whole = {"type": kind, "length": 2048}
    assert outputs == {
        name + ".out": (bytes(body), {**whole, "width": 256, "shape": [2, 4, 256]}),
        "out": (bytes(body), {**whole, "width": 32, "shape": [8, 2, 4, 32]}),
    }


@pytest.mark.parametrize("start", ["/v1/tasks?input.in=f32&", "/v1/pipelines?type=f32&"])
@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("name=a&input=@b&function=probe.copy&name=b", "step [ab]: .*cycle"),
        ("name=a&input=@nowhere", "step a: .*no step 'nowhere'"),
        ("input=@1.absent", "step 2: .*absent"),
        ("output=absent", "step 2: .*absent"),
        ("function=probe.sum&name=adder", "step adder: .*f32"),
        ("name=1", "step 1: .*its own"),
        ("name=1.out", "step 1: .*rename"),
        ("name=a&name=b", "give a step one"),
        ("name=a%0d%0aX:%20y", "printable"),
        ("name=%ff", "UTF-8"),
        pytest.param("&function=probe.copy" * 29, "at most 30 steps", id="steps"),
    ],
)
def test_wrong_flows_name_the_step_and_never_run(gateway, start, steps, words):
    before = gateway.ask("GET", "/v1/status")["tasks"]["submitted"]
    target = f"{start}function=probe.copy&function=probe.copy&{steps}"
    answer = gateway.ask("POST", target, bytes(8) if "tasks" in start else None, status=400)
    assert re.search(words, answer["message"])
    assert gateway.ask("GET", "/v1/status")["tasks"]["submitted"] == before


@pytest.mark.parametrize(
    "fills", ["input=@1&input=@task", "input=@1&input.in=@task", "input.in=u8:0&input=@1"]
)
def test_an_input_is_filled_once(gateway, fills):
    answer = gateway.ask("POST", f"{COPY}:2&function=probe.copy&{fills}", b"ab", status=400)
    assert "step 2: the input 'in' is filled twice" in answer["message"]
