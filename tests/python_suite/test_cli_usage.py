"""Who used the GPU: `manycore usage`, the log, and `tasks` and `cancel` by user."""

import getpass
import json
import subprocess
import time

import pytest


@pytest.fixture
def spin(tmp_path):
    (tmp_path / "spin.conf").write_text("[task]\nfunction = probe.spin\n[params]\nms = 50\n")
    return tmp_path / "spin.conf"


def test_usage_and_the_log_count_what_ran(start_daemon, spin, tmp_path):
    log, tenant = tmp_path / "usage.jsonl", 'a "b" \\ c'
    daemon = start_daemon(config=f"[daemon]\nusage_log = {log}\n")
    assert daemon.cli.json_lines("usage") == []
    done = daemon.cli.json_lines(
        "submit", spin, "--set=task.count=4", f"--set=task.tenant={tenant}"
    )
    done += daemon.cli.json_lines("submit", spin, "--set=task.mode=single")
    daemon.cli("submit", spin, "--set=task.timeout=1ms", "--set=params.ms=9000", status=1)
    ran_s = sum(task["run_ms"] for task in done) / 1000
    (user,) = daemon.cli.json_lines("usage")
    assert (user["user"], user["tasks"], user["failed"]) == (getpass.getuser(), 6, 1)
    assert 0.25 <= ran_s <= user["busy_s"]
    assert 0.1 <= user["gpu_s"] <= user["busy_s"] + 1e-6
    (line,) = daemon.cli.json_lines("usage", "--by", "tenant")
    assert (line["tenant"], line["tasks"]) == (tenant, 4)
    (line,) = daemon.cli.json_lines("usage", "--by", "function")
    assert (line["function"], line["tasks"]) == ("probe.spin", 6)
    assert line["busy_s"] >= ran_s - 1e-5
    assert getpass.getuser() in daemon.cli("usage").stdout
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    lines = [json.loads(text) for text in log.read_text().splitlines()]
    assert [line["status"] for line in lines] == ["ok"] * 5 + ["timeout"]
    assert {line["id"] for line in lines[:5]} == {task["id"] for task in done}
    assert sum(line["busy_s"] for line in lines[:5]) == pytest.approx(ran_s, abs=1e-4)
    assert lines[0]["tenant"] == tenant
    assert abs(lines[0]["time_s"] - time.time()) < 600


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        (["task.timeout=200ms", "params.ms=9000"], 1),
        (["task.mode=stream", "task.count=16", "task.batch=16", "params.ms=10"], 0),
    ],
    ids=["cut short", "batches overlap"],
)
def test_a_moment_of_work_counts_once(start_daemon, spin, tmp_path, wait_for, keys, status):
    log = tmp_path / "usage.jsonl"
    cli = start_daemon(config=f"[daemon]\nusage_log = {log}\n").cli
    cli("submit", spin, *(f"--set={key}" for key in keys), status=status)
    line = json.loads(wait_for(lambda: log.exists() and log.read_text(), "the log"))
    assert 0.15 <= line["busy_s"] <= line["age_s"]
    assert cli.json("usage", "--by", "function")["busy_s"] == pytest.approx(
        line["busy_s"], abs=1e-4
    )


def test_tasks_and_cancel_select_by_user(start_daemon, spin, wait_for):
    cli, me = start_daemon(backend="cpu").cli, getpass.getuser()
    options = ("--set=task.count=40", "--set=params.ms=60000")
    with cli.start("submit", spin, *options, stdout=subprocess.DEVNULL) as submit:
        wait_for(lambda: cli.json("tasks", "--user", me)["total"] == 40, "the tasks")
        assert cli.json("tasks", "--user", "nobody")["tasks"] == []
        assert cli.json("cancel", "--user", "nobody")["cancelled"] == 0
        for command in ("tasks", "cancel"):
            assert "no user is called" in cli(command, "--user", "no-such", status=1).stderr
        assert cli.json("tasks", "--user", 61999)["tasks"] == []
        assert "or --user" in cli("cancel", "--user", me, 1, status=2).stderr
        assert cli.json("cancel", "--user", me) == {"user": me, "cancelled": 40}
        assert submit.wait() == 1


def test_the_log_has_failed_guests_and_a_pipeline_that_a_drain_ends(
    start_daemon, tmp_path, wait_for
):
    log = tmp_path / "usage.jsonl"
    daemon = start_daemon(config=f"[daemon]\nusage_log = {log}\n")
    daemon.cli("run", "--", "true")
    daemon.cli("run", "--", "false", status=1)
    wait_for(lambda: daemon.cli.json("usage")["tasks"] == 2, "the guests")
    assert daemon.cli.json("usage")["failed"] == 1
    keys = "mode = stream\nfunction = probe.sum\nformat = u32\ncount = 1000000000\n"
    (tmp_path / "t").write_text(f"[task]\n{keys}[params]\nms = 20\n")
    with daemon.cli.start("submit", tmp_path / "t", "--json", stdout=subprocess.PIPE) as stream:
        wait_for(lambda: daemon.status()["tasks"]["batches"], "a batch")
        daemon.cli("drain")
        stream.communicate()
    lines = [json.loads(text) for text in log.read_text().splitlines()]
    assert [line["status"] for line in lines] == ["ok", "failed", "shutdown"]
    assert lines[-1]["busy_s"] >= 0.02
