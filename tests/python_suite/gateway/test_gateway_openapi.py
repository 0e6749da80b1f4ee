"""/openapi.json, and schemathesis on the routes that it describes."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from gateways import COPY, DIRECT, ENDLESS, SUM, TENANTS, TOKENS

# Nothing here may depend on the machine's speed, or on an earlier run.
OPTIONS = "--seed 1 --generation-database none --suppress-health-check all --no-color --workers 1"


def run_schemathesis(gateway, folder, settings, *options):
    pytest.importorskip("schemathesis")
    (folder / "schemathesis.toml").write_text(settings)
    command = [sys.executable, "-m", "schemathesis.cli", "run", gateway.url + "/openapi.json"]
    command += ["--header", f"Authorization: Bearer {TOKENS['alice']}", *OPTIONS.split(), *options]
    env = {**os.environ, **DIRECT}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_schemathesis_finds_no_fault(zoo, tmp_path):
    run_schemathesis(zoo, tmp_path, "", "--checks=all", "--max-examples=5")


def test_schemathesis_finds_no_fault_behind_a_real_function(serve, daemon, tmp_path):
    """No schema knows a function's ports and parameters, so a valid request may be refused."""
    settings = '[parameters]\nfunction = "probe.copy"\nversion = "1"\n'
    options = ["--checks=all", "--exclude-checks=positive_data_acceptance", "--phases=fuzzing"]
    options += ["--include-method=POST", "--max-examples=15"]
    with serve(daemon, TENANTS) as gateway:
        run_schemathesis(gateway, tmp_path, settings, *options)


def test_every_success_is_as_described(zoo):
    """Random requests seldom get that far."""
    schemathesis, requests = map(pytest.importorskip, ("schemathesis", "requests"))
    described = zoo.ask("GET", "/openapi.json", tenant=None)
    assert "onesided_bins" in described["components"]["parameters"]["columns"]["schema"]["enum"]
    schema, session = schemathesis.openapi.from_dict(described), requests.Session()
    session.trust_env, session.headers["Authorization"] = False, f"Bearer {TOKENS['alice']}"
    unseen = {
        (method.upper(), path, int(status))
        for path, methods in described["paths"].items()
        for method, operation in methods.items()
        for status in operation["responses"]
        if status.startswith("2")
    }

    def ask(method, target, body=None, **names):
        path = target.split("?")[0]
        names = {"function": "zoo.scale", "version": 1, "output": "out", "number": 0, **names}
        answer = session.request(method, zoo.url + target.format(**names), data=body)
        assert answer.ok, answer.text
        schema[path][method].validate_response(answer)
        unseen.discard((method, path, answer.status_code))
        return answer

    task = ask("POST", COPY + "&wait=60s", b"x").json()["url"][-32:]
    pipeline = ask("POST", SUM).json()
    key, result = pipeline["url"][-32:], "/v1/pipelines/{key}/results/{number}"
    ask("GET", result, key=key)
    ask("GET", "/v1/pipelines/{key}/state", key=key)
    ask("PUT", "/v1/pipelines/{key}/batches/{number}", bytes(4), key=key)
    ask("GET", "/v1/pipelines/{key}/state?wait=60s", key=key)
    ask("POST", "/v1/pipelines/{key}/finish", key=key)
    for number in range(3):
        ask("GET", result + "?wait=60s", key=key, number=number)
    other = ask("POST", ENDLESS).json()
    ask("POST", "/v1/cancel/{number}", number=other["id"])
    zoo.ask("DELETE", other["url"])
    x = {"name": "x", "datatype": "FP32", "shape": [1], "data": ["NaN"]}
    file = io.BytesIO()
    np.save(file, np.float32([1]))
    ask("POST", "/v1/call/{function}", file.getvalue())
    ask("POST", "/v1/call/{function}", function="probe.empty")
    bodies = {"infer": json.dumps({"inputs": [x]})}
    for method, path, _ in sorted(unseen, key=lambda each: each[0] == "DELETE"):
        body = bodies.get(path.split("/")[-1])
        ask(method, path, body, key=task if "tasks" in path else key)
    assert not unseen
