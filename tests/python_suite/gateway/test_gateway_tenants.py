"""Who may ask, what each tenant sees, and its quotas."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from gateways import COPY, DIRECT, ENDLESS, MODES, SUM, TENANTS, TOKENS


def test_wrong_tokens_and_unknown_certificates_are_refused(gateway, manycore_alone):
    for token in (None, "x", TOKENS["alice"][:-1], TOKENS["alice"] + "0", "a" * 300):
        for method, target in (("POST", COPY), ("GET", "/metrics"), ("GET", "/absent")):
            assert gateway.ask(method, target, b"data", token, 401)["error"] == "denied"
    assert gateway.ask("GET", "/healthz", tenant=None) == {"state": "ready"}
    assert "token" in manycore_alone("status", *gateway.options("wrong"), status=1).stderr
    assert "--cacert" in manycore_alone("status", "--host", gateway.url, status=1).stderr


def test_the_wrong_scheme_is_named_as_a_cause(gateway, serve, daemon, manycore_alone):
    plain = gateway.url.replace("https:", "http:")
    assert "use https://" in manycore_alone("status", "--host", plain, status=1).stderr
    with serve(daemon) as bare:
        secure = bare.url.replace("http:", "https:")
        assert "use http://" in manycore_alone("status", "--host", secure, status=1).stderr


def test_another_tenant_can_neither_see_nor_touch_a_task(gateway, wait_for):
    task, pipeline = gateway.ask("POST", ENDLESS, status=201), gateway.ask("POST", SUM)

    def slots_of_task(tenant):
        slots = gateway.ask("GET", "/v1/status", tenant=tenant)["slots"]
        return [slot for slot in slots if slot.get("function") == "probe.spin"]

    wait_for(lambda: slots_of_task("alice"), "the task")
    assert not slots_of_task("bob")
    assert gateway.ask("GET", "/v1/tasks", tenant="bob") == {"tasks": [], "total": 0}
    for target in ("/v1/status", "/metrics"):
        assert "alice" not in str(gateway.ask("GET", target, tenant="bob"))
    for method, target in (
        ("GET", task["url"]),
        ("GET", task["url"] + "/outputs/out"),
        ("DELETE", task["url"]),
        ("POST", f"/v1/cancel/{task['id']}"),
        ("PUT", pipeline["url"] + "/batches/0"),
        ("GET", pipeline["url"] + "/results/0"),
    ):
        gateway.ask(method, target, tenant="bob", status=404)
    assert gateway.ask("GET", task["url"])["done"] is False
    gateway.ask("POST", f"/v1/cancel/{task['id']}", tenant="root")
    assert gateway.ask("GET", task["url"] + "?wait=60s")["status"] == "cancelled"
    for work in (task, pipeline):
        gateway.ask("DELETE", work["url"])


def test_quotas_and_priorities_are_each_tenants_own(gateway):
    gateway.ask("POST", COPY + "&priority=high", b"x", "bob", 403)
    assert gateway.ask("POST", COPY, bytes(5 << 20), "small", 413)["error"] == "too_large"
    first = gateway.ask("POST", COPY, bytes(3 << 20), "small")
    assert "max_memory" in gateway.ask("POST", COPY, bytes(3 << 19), "small", 429)["message"]
    second = gateway.ask("POST", COPY, b"x", "small")
    assert "max_tasks" in gateway.ask("POST", COPY, b"x", "small", 429)["message"]
    gateway.ask("DELETE", gateway.ask("POST", COPY + "&priority=high", b"x")["url"])
    for task in (first, second):
        gateway.ask("DELETE", task["url"], tenant="small")


def test_metrics_pass_promtool(gateway):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    task = gateway.ask("POST", COPY + "&wait=60s", b"x")
    metrics = gateway.ask("GET", "/metrics", tenant="root")
    gateway.ask("DELETE", task["url"])
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
    assert b"manycore_up 1\n" in metrics
    assert b'manycore_gateway_tenant_tasks{tenant="alice"} 1\n' in metrics
    assert re.search(rb"^manycore_task_latency_seconds_count [1-9]", metrics, re.M)


def test_without_tokens_web_pages_are_refused_and_curl_works(serve, daemon, root, tmp_path):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (root / "docs/gateway.md").read_text(), re.S))
    assert "probe." not in script, "an installed daemon does not serve that plugin"
    with serve(daemon) as gateway:
        for header in ({"Origin": "null"}, {"Host": "gateway.invalid"}):
            gateway.ask("GET", "/v1/status", status=403, headers=header)
        env = {**os.environ, **DIRECT, "URL": gateway.url}
        env["PATH"] = f"{os.path.dirname(sys.executable)}:{env['PATH']}"
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, check=True)
        assert not gateway.held()
    assert np.load(tmp_path / "y.npy").tolist() == [1, 4, 9]
    pairs = np.fromfile(tmp_path / "samples.ci16", np.int16).astype(float).reshape(-1, 2)
    assert (
        np.ptp(np.fromfile(tmp_path / "power.f32", np.float32) - 10 * np.log10((pairs**2).sum(1)))
        < 1e-3
    )
    assert np.fromfile(tmp_path / "spectra.f32", np.float32).size == 3 * 1024
    linear, db = (np.fromfile(tmp_path / f"{unit}.f32", np.float32) for unit in ("linear", "db"))
    assert db == pytest.approx(10 * np.log10(linear), abs=1e-3)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")
def test_without_tokens_other_users_are_refused(serve, daemon, tool):
    with serve(daemon) as gateway:
        for path, status in (("/v1/tasks", "403"), ("/metrics", "403"), ("/healthz", "200")):
            command = ["curl", "-qs", "--noproxy", "*", "-w%{http_code}", gateway.url + path]
            assert tool(*command, user=65534, cwd="/")[-3:] == status
            assert tool(*command)[-3:] == "200"


def test_each_work_has_its_own_queue_under_its_tenants_label(gateway):
    works = [
        (tenant, gateway.ask("POST", target, body, tenant))
        for tenant in ("alice", "bob")
        for target, body in ((COPY, b"x"), (SUM, b""))
    ]
    pools = gateway.ask("GET", "/v1/status", tenant="root")["pools"]
    labels = [queue["tenant"] for pool in pools for queue in pool["lists"]]
    assert (labels.count("alice"), labels.count("bob")) == (2, 2)
    for tenant, work in works:
        gateway.ask("DELETE", work["url"], tenant=tenant)


def test_quotas_count_the_outputs_of_every_step(gateway):
    def chain(wanted):
        return "function=probe.copy&output=&" * wanted + "function=probe.copy&" * (9 - wanted)

    task, body = "/v1/tasks?input.in=u8&", bytes(1 << 20)
    first = gateway.ask("POST", task + chain(4), body, "small")
    assert gateway.held() == 1 + (6 << 20)
    gateway.ask("POST", task + chain(1), body, "small", 429)
    gateway.ask("DELETE", first["url"], tenant="small")
    gateway.ask("POST", task + chain(8), body, "small", 413)
    for wanted, status in ((0, 204), (4, 413)):
        target = f"/v1/pipelines?type=u8&batch={1 << 20}&max_memory=4M&{chain(wanted)}"
        url = gateway.ask("POST", target, tenant="small")["url"]
        gateway.ask("PUT", url + "/batches/0", body, "small", status)
        gateway.ask("DELETE", url, tenant="small")


@MODES
def test_tenant_never_gets_anothers_bytes(serve, start_daemon, quirks_path, wait_for, mode):
    """Sizes: mapped, within a slot's own memory, and beyond it. Alice visits every slot."""
    slots, secret = 3, b"\xa5secret\x5a"
    daemon = start_daemon(config=f"[daemon]\nslots = {slots}\n")
    daemon.cli("plugin", "load", quirks_path)

    def run(tenant, step, body):
        if mode == "stream":
            target = f"/v1/pipelines?type=u8&batch={len(body)}&function={step}"
            url, output = gateway.ask("POST", target, tenant=tenant)["url"], "/results/0"
            gateway.ask("PUT", url + "/batches/0", body, tenant)
        else:
            target = f"/v1/tasks?mode={mode}&input.in=u8&function={step}"
            url, output = gateway.ask("POST", target, body, tenant)["url"], "/outputs/out"
        data = gateway.ask("GET", f"{url}{output}?wait=60s", tenant=tenant, status=200)
        gateway.ask("DELETE", url, tenant=tenant)
        wait_for(lambda: not gateway.ask("GET", "/v1/status")["queues"], "its memory to be free")
        assert len(data) == len(body)
        return data

    pinned, scratch = "quirks.peek&param.how=0", "quirks.peek&param.how=1"
    leaks = []
    with serve(daemon, TENANTS) as gateway:
        for size in (4096, 1 << 19, 1 << 20, 3 << 20):
            for first, second in (("probe.copy", "quirks.idle"), (pinned,) * 2, (scratch,) * 2):
                for _ in range(slots):
                    run("alice", first, secret * (size // len(secret)))
                if secret in run("bob", second, bytes(size)):
                    leaks.append((second, size))
    assert leaks == []


def test_tenant_cannot_choose_its_label(gateway):
    for target in ("/v1/tasks?function=probe.empty", SUM):
        for field in ("tenant=", "%74enant=", "Tenant=", "tenant%3D", "timeout=1s%26tenant="):
            gateway.ask("POST", f"{target}&{field}alice", tenant="bob", status=400)
        work = gateway.ask("POST", target + "&name=tenant%3Dalice", tenant="bob")
        pools = gateway.ask("GET", "/v1/status", tenant="root")["pools"]
        assert {queue["tenant"] for pool in pools for queue in pool["lists"]} - {""} == {"bob"}
        gateway.ask("DELETE", work["url"], tenant="bob")


@pytest.mark.parametrize(
    "names",
    [
        ("a", "a"),
        ("a", " a "),
        ("a", "a b"),
        ("a", ""),
        ("é", "è"),
        ("a" * 63 + "1", "a" * 63 + "2"),
    ],
)
def test_names_that_could_give_one_label_are_refused(program, tmp_path, names):
    sections = (f"[tenant {name}]\ntoken = {str(i) * 16}\n" for i, name in enumerate(names))
    (tmp_path / "conf").write_text("".join(sections))
    command = [program, "--config", tmp_path / "conf", "--check"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert re.search(r"conf:[13]: ", done.stderr)
