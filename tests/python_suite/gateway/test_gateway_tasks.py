"""Creating tasks, once however often the request is sent."""

import json
import os
import re
import subprocess

import pytest
from gateways import COPY, DIRECT, SUM, TOKENS


@pytest.mark.parametrize(
    ("method", "target", "body", "status", "words"),
    [
        ("GET", "/v3/status", None, 404, "/v1/"),
        ("PUT", "/v1/tasks", None, 405, "GET, POST"),
        ("POST", "/v1/tasks?function=probe.cpy", None, 404, "probe.copy"),
        ("POST", "/v1/tasks?function=probe.copy", None, 400, "in"),
        ("POST", COPY + "&priorty=low", b"x", 400, "did you mean 'priority'"),
        ("POST", COPY + "&tenant=bob", b"x", 400, "tenant"),
        ("POST", f"/v1/tasks?function=a.b&input.in=u8:{2**32}x{2**32}", None, 404, "a.b"),
        ("POST", COPY + ":4", b"x", 400, "ends within"),
        ("POST", COPY + "&param.%1b%ff=1", b"x", 400, "??"),
        ("POST", COPY, [b"in ", b"chunks"], 411, "Content-Length"),
        pytest.param("POST", COPY + "&param.a=1" * 300, b"x", 400, "256 fields", id="fields"),
        pytest.param("POST", COPY + "&param.a=" + "1" * 8192, b"x", 400, "8191", id="url"),
    ],
)
def test_wrong_requests_say_why(gateway, method, target, body, status, words):
    assert words in gateway.ask(method, target, body, status=status)["message"]


def test_master_control_program_of_the_docs(gateway, root, tmp_path):
    if subprocess.run(["pkg-config", "--exists", "libcurl", "jansson"], check=False).returncode:
        pytest.skip("the headers of libcurl or jansson are not installed")
    (source,) = re.findall(r"```c\n(.*?)```", (root / "docs/gateway.md").read_text(), re.S)
    (tmp_path / "control.c").write_text(source)
    build = "cc -Wall -Wextra -Werror control.c -lcurl -ljansson -lm"
    subprocess.run(build.split(), cwd=tmp_path, check=True)
    command = [tmp_path / "a.out", gateway.url, TOKENS["bob"], gateway.folder / "gateway.crt"]
    assert subprocess.check_output(command, env={**os.environ, **DIRECT}) == b"strongest bin: 100\n"


@pytest.mark.parametrize(("target", "body"), [(COPY, b"x"), (SUM, b"")])
def test_copies_of_a_request_with_a_key_create_one_work(gateway, target, body):
    key = {"Idempotency-Key": os.urandom(8).hex()}
    first, second = (gateway.ask("POST", target, body, status=201, headers=key) for _ in "12")
    assert second["url"] == first["url"]
    other = gateway.ask("POST", target, body, "bob", headers=key)
    assert other["url"] != first["url"]
    gateway.ask("DELETE", other["url"], tenant="bob")
    gateway.ask("POST", target + "&priority=low", body, status=400, headers=key)
    gateway.ask("POST", target, b"y", status=400, headers=key)
    gateway.ask("DELETE", first["url"])
    gateway.ask("POST", target, body, status=409, headers=key)


def test_copy_that_was_overtaken_creates_nothing(gateway, wait_for):
    key = {"Idempotency-Key": "overtaken"}
    with gateway.begin("POST", COPY, 2, key) as slow:
        wait_for(gateway.held, "the upload")
        task = gateway.ask("POST", COPY, b"xy", headers=key)
        slow.send(b"xy")
        assert json.load(slow.getresponse())["url"] == task["url"]
    gateway.ask("DELETE", task["url"])


def test_plus_in_a_number_is_no_space(gateway):
    task = gateway.ask("POST", "/v1/tasks?function=probe.spin&param.ms=0.001e+3&wait=60s")
    assert task["status"] == "ok"
    gateway.ask("DELETE", task["url"])
