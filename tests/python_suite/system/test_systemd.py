"""The installed units under systemd, on the CPU back end."""

import json
from pathlib import Path

import pytest

SERVICE, SOCKET = "manycored@0.service", "manycored@0.socket"
GRAPH = "/opt/manycore/share/manycore/tasks/data/petersen.mtx"
PROBE = "/opt/manycore/lib/manycore/bench/probe.so"
TOKEN = "0123456789abcdef"


@pytest.fixture
def add_unit(host):
    """add_unit(name, text) gives the host a unit or a drop-in, for one test."""
    added = []

    def add(name, text):
        added.append(host.write(f"/etc/systemd/system/{name}", text))
        host("systemctl", "daemon-reload")

    yield add
    host("rm", *added)
    host("systemctl", "daemon-reload")


def test_the_first_member_of_the_group_starts_the_daemon(host):
    assert "join its group" in host.run("manycore", "color", GRAPH, user="mallory").stderr
    assert host.show(SERVICE, "ActiveState") == "inactive"
    assert "valid" in host("manycore", "color", GRAPH, user="alice")
    status = host.status()
    assert [(each["user"], each["tasks"]) for each in status["usage"]["users"]] == [("alice", 1)]
    assert host.show(SERVICE, "MainPID") == str(status["pid"])


def test_each_gpu_has_its_own_instance(host):
    host("systemctl", "start", "manycored@1.service")
    assert host.status(1)["pid"] == int(host.show("manycored@1.service", "MainPID"))
    assert host.show(SERVICE, "ActiveState") == "inactive"


def test_the_executor_is_confined_but_in_the_groups_that_own_gpus(host):
    host("systemctl", "start", SERVICE)
    pid = host.status()["executors"][0]["pid"]
    facts = dict(line.split(":", 1) for line in host("cat", f"/proc/{pid}/status").splitlines())
    assert [int(facts[key]) for key in ("CapBnd", "NoNewPrivs", "Seccomp")] == [0, 1, 2]
    groups = host("getent", "group", *facts["Groups"].split()).splitlines()
    assert {line.split(":")[0] for line in groups} == {"manycore", "video", "render"}
    assert host("readlink", f"/proc/{pid}/ns/net") != host("readlink", "/proc/1/ns/net")
    assert "Read-only" in host.run("touch", f"/proc/{pid}/root/etc/planted").stderr


def test_the_usage_log_can_be_written(host, wait_for):
    host.configure("usage_log = /var/log/manycore/usage.jsonl\n")
    host("manycore", "color", GRAPH, user="alice")
    line = wait_for(lambda: host.run("cat", "/var/log/manycore/usage.jsonl").stdout, "the line")
    assert json.loads(line)["user"] == "alice"


def test_the_daemon_waits_for_the_fabric_manager(host, add_unit):
    fabric = "nvidia-fabricmanager.service"
    add_unit(fabric, "[Service]\nType=oneshot\nExecStart=sleep infinity\n")
    host("systemctl", "start", "--no-block", fabric, SERVICE)
    jobs = [line.split()[1:] for line in host("systemctl", "list-jobs").splitlines()]
    host("systemctl", "stop", fabric)
    assert [SERVICE, "start", "waiting"] in jobs
    host("systemctl", "start", SERVICE)


def test_a_daemon_that_cannot_start_keeps_its_socket_and_comes_back(host, add_unit, wait_for):
    """Without the socket, each client would start a private daemon on the same GPU."""
    add_unit(f"{SERVICE}.d/hurry.conf", "[Service]\nRestartSec=0\n")
    host.configure("slots = 0\n")
    assert host.run("systemctl", "start", SERVICE).returncode

    def has_outlasted_the_default_limit():
        assert host.show(SOCKET, "ActiveState") == "active"
        return int(host.show(SERVICE, "NRestarts")) > 6

    wait_for(has_outlasted_the_default_limit, "more starts")
    assert "manycored.conf:3: slots = 0" in host.log("--unit", SERVICE)
    host.configure()
    host("manycore", "color", GRAPH, user="alice")
    assert host.status()["tasks"]["ok"] == 1


def test_reload_needs_no_program_called_kill(host, wait_for):
    """That comes with procps, which a small installation lacks."""
    host("systemctl", "start", SERVICE)
    pid = host.status()["pid"]
    host.configure("[users]\nweight = 7\n")
    host.run("mount", "--bind", "/dev/null", "/bin/kill")
    host("systemctl", "reload", SERVICE)
    wait_for(lambda: "reloaded the settings" in host.log(f"_PID={pid}"), "the reload")
    host("manycore", "color", GRAPH, user="alice")
    assert host.status()["usage"]["users"][0]["weight"] == 7


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_a_daemon_that_dies_or_stands_still_is_replaced(host, add_unit, wait_for, signal):
    watchdog = "WatchdogSec=1\nWatchdogSignal=SIGKILL\n" * (signal == "STOP")
    add_unit(f"{SERVICE}.d/hurry.conf", "[Service]\nRestartSec=0\n" + watchdog)
    host("systemctl", "start", SERVICE)
    first = host.show(SERVICE, "MainPID")
    host.run("systemctl", "kill", "--kill-who=main", f"--signal={signal}", SERVICE)
    wait_for(lambda: host.show(SERVICE, "MainPID") not in (first, "0"), "another daemon")
    wait_for(lambda: host.run("manycore", "status").returncode == 0, "its answer")


def test_a_stop_lets_a_running_task_finish_and_leaves_nothing(host, wait_for):
    host.configure("stop_timeout = never\n")
    host("manycore", "plugin", "load", PROBE)
    text = "[task]\nfunction = probe.spin\n[params]\nstoppable = no\nms = 700\n"
    with host.start("manycore", "submit", host.write("/etc/spin.conf", text)) as client:
        wait_for(lambda: any(slot["busy_s"] for slot in host.status()["slots"]), "the task")
        host("systemctl", "stop", SOCKET)
        assert client.wait() == 0, client.stderr.read()
    assert host.show(SERVICE, "Result") == "success"
    assert host("ls", "/run/manycore", "/dev/shm").split() == ["/dev/shm:", "/run/manycore:"]


def test_an_upgrade_loses_no_task_of_a_client_that_reconnects(host, root, wait_for):
    listing = host("cat", "/opt/manycore/lib/sysusers.d/manycore.conf")
    host.write("/etc/sysusers.d/manycore.conf", listing)
    script = host.write("/etc/postinst", (root / "config/debian/postinst").read_text())
    host.configure(f"plugins = {Path(PROBE).parent}\n")
    text = "[task]\nfunction = probe.spin\ncount = 30\ndepth = 2\n[params]\nms = 50\n"
    submit = ["manycore", "submit", host.write("/etc/spin.conf", text), "--reconnect", "--json"]
    with host.start(*submit, user="alice") as client:
        first = wait_for(lambda: (now := host.status())["tasks"]["ok"] and now["pid"], "a task")
        assert f"Draining {SERVICE}" in host("sh", script, "configure")
        output, complaint = client.communicate()
    assert [json.loads(line)["status"] for line in output.splitlines()] == ["ok"] * 30, complaint
    assert host.show(SERVICE, "MainPID") not in (str(first), "0")


def test_the_gateway_serves_a_tenant_over_tls(host, wait_for, tool):
    if not (host.settings / "gateway.conf").exists():
        pytest.skip("the gateway was not built")
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout gateway.key -out gateway.crt"
    tool("openssl", *command.split(), cwd=host.settings)
    (host.settings / "radar.token").write_text(TOKEN)
    (host.settings / "gateway.conf").write_text(
        "[gateway]\ntls_certificate = gateway.crt\ntls_key = gateway.key\n"
        "[tenant radar]\ntoken_file = radar.token\n"
    )
    group = host("id", "-g", "manycore-gateway").strip()
    tool("chown", f"0:{group}", "gateway.key", "radar.token", cwd=host.settings)
    tool("chmod", "0640", "gateway.key", "radar.token", cwd=host.settings)
    host("systemctl", "start", "manycore-gateway")
    wait_for(lambda: "listening on" in host.log("--unit", "manycore-gateway"), "the gateway")
    folder = Path("/") / host.settings.relative_to(host.root)
    files = ["--cacert", folder / "gateway.crt", "--token-file", folder / "radar.token"]
    host("manycore", "color", GRAPH, "--host", "https://127.0.0.1:7470", *files)
    (line,) = host.status()["usage"]["tenants"]
    assert (line["user"], line["tenant"], line["tasks"]) == ("manycore-gateway", "radar", 1)
