"""The command's --host, also through a proxy that loses replies."""

import contextlib
import http.client
import http.server
import json
import signal
import subprocess
import threading

import numpy as np
import pytest
from gateways import RAMP


def test_tls_client_colors_a_graph_as_a_local_one_does(gateway, manycore, manycore_alone, root):
    command = ["color", root / "config/tasks/data/groetzsch.mtx", "-o", "-", "--seed", 5, "--json"]
    remote = manycore_alone(*command, *gateway.options())
    assert remote.stdout == manycore(*command).stdout
    assert json.loads(remote.stderr).items() >= {"valid": True, "algorithm": "fast"}.items()


def test_tls_client_runs_tasks_and_pipelines(gateway, manycore, manycore_alone, root, tmp_path):
    for mode, sets in (("multi", []), ("stream", ["--set=task.batch=100"])):
        for place, cli, host in (
            ("here", manycore, []),
            ("there", manycore_alone, gateway.options()),
        ):
            output = f"--set=task.output={tmp_path}/{place}/{{name}}.npy"
            cli("submit", root / f"config/tasks/{mode}.conf", output, *sets, *host)
    here, there = (
        {p.name: p.read_bytes() for p in (tmp_path / x).iterdir()} for x in ("here", "there")
    )
    assert len(here) == 4
    assert there == here


@pytest.mark.parametrize("mode", ["multi", "stream"])
def test_a_recording_keeps_its_rate_through_the_gateway(gateway, manycore_alone, tmp_path, mode):
    (tmp_path / "in.cu8").write_bytes(bytes(range(200)))
    (tmp_path / "one.txt").write_text("1\n")
    keys = f"mode = {mode}\ninput = in.cu8\nrate = 8k\noutput = o.sigmf-meta\n"
    step = "[step a]\nfunction = signal.fir\ninput.taps = one.txt\ndecimate = 2\n"
    (tmp_path / "task.conf").write_text(f"[task]\n{keys}{step}")
    manycore_alone("submit", tmp_path / "task.conf", *gateway.options())
    meta = json.loads((tmp_path / "o.sigmf-meta").read_text())
    assert meta["global"]["core:sample_rate"] == 4000
    wanted = (np.arange(200) - 127.5).view(complex)[::2]
    assert np.array_equal(np.fromfile(tmp_path / "o.sigmf-data", "c8"), wanted)


def test_command_waits_its_turn_within_a_quota(gateway, manycore_alone, tmp_path):
    (tmp_path / "task.conf").write_text("[task]\nfunction = probe.empty\ncount = 9\n")
    lines = manycore_alone.json_lines("submit", tmp_path / "task.conf", *gateway.options("small"))
    assert [line["status"] for line in lines] == ["ok"] * 9


def test_command_lists_cancels_and_interrupts(gateway, manycore_alone, tmp_path, wait_for):
    (tmp_path / "task.conf").write_text("[task]\nfunction=probe.spin\ncount=2\n[params]\nms=60000")
    host = gateway.options()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with manycore_alone.start(
        "submit", tmp_path / "task.conf", "--json", *host, **pipes
    ) as process:
        wait_for(lambda: gateway.ask("GET", "/v1/tasks")["total"] == 2, "the tasks")
        first = min(task["id"] for task in manycore_alone.json("tasks", *host)["tasks"])
        manycore_alone("cancel", first, *host)
        assert json.loads(process.stdout.readline())["id"] == first
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.readline())["status"] == "cancelled"
        assert process.wait() == 1
    assert manycore_alone.json("status", *host)["state"] == "ready"
    assert "own host" in manycore_alone("plugin", "unload", "probe", *host, status=1).stderr


def test_waits_and_a_quiet_command_outlast_the_limits(serve, daemon, manycore_alone, tmp_path):
    (tmp_path / "t").write_text(
        "[task]\nmode=stream\nfunction=probe.copy\nbatch=1\ninput=-\noutput=-"
    )
    with serve(daemon, "[gateway]\nclient_timeout = 900ms\nkeep = 2s\n") as gateway:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = ["submit", tmp_path / "t", "--host", gateway.url, "--set=task.format=u64"]
        with manycore_alone.start(*command, "--set=task.batch=8", **pipes) as process:
            process.stdin.write(b"a" * 64)
            process.stdin.flush()
            assert process.stdout.read(64) == b"a" * 64
            task = gateway.ask("POST", "/v1/tasks?function=probe.spin&param.ms=2500&wait=60s")
            assert task["status"] == "ok"
            assert process.communicate(b"b" * 64)[0] == b"b" * 64


def test_command_reconnects_through_the_gateway(serve, start_daemon, manycore_alone, tmp_path):
    daemon, conf = start_daemon(backend="cpu"), tmp_path / "task.conf"
    conf.write_text("[task]\nmode = single\nfunction = probe.spin\ncount = 4\n[params]\nms = 200")
    with serve(daemon) as gateway:
        command = ["submit", conf, "--json", "--reconnect", "--host", gateway.url]
        with manycore_alone.start(*command, stdout=subprocess.PIPE) as process:
            lines = [process.stdout.readline()]
            daemon.process.kill()
            daemon.restart()
            lines += process.stdout.readlines()
            assert process.wait() == 0
    assert sorted(json.loads(line)["index"] for line in lines) == [0, 1, 2, 3]


class Proxy(http.server.BaseHTTPRequestHandler):
    """Passes each request on, and then lets server.spoil() give a status instead, or 0 for none."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        with self.server.gateway.connect() as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            data = answer.read()
        if answer.status == 201:
            self.server.created.append(json.loads(data)["url"])
        status = self.server.spoil(self.command, self.path.split("?")[0])
        if status == 0:
            self.close_connection = True
        elif status:
            self.send_error(status)
        else:
            self.send_response_only(answer.status)
            for header in answer.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = relay


@contextlib.contextmanager
def proxy_to(gateway, spoil):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.gateway, proxy.spoil, proxy.created = gateway, spoil, []
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


@pytest.mark.parametrize("mode", ["multi", "stream"])
@pytest.mark.parametrize("status", [0, 502, 503, 504])
def test_work_runs_once_though_each_first_reply_is_lost(
    serve, daemon, manycore_alone, tmp_path, mode, status
):
    np.save(tmp_path / "in.npy", RAMP)
    (tmp_path / "t").write_text(
        f"[task]\nmode={mode}\nrestart=no\nfunction=probe.copy\ninput=in.npy\noutput=out.npy"
    )
    seen = []

    def spoil(*request):
        seen.append(request)
        return status if seen.count(request) == 1 and request[1] != "/v1/status" else None

    with serve(daemon) as gateway, proxy_to(gateway, spoil) as proxy:
        manycore_alone("submit", tmp_path / "t", "--host", proxy.url)
        assert proxy.created == proxy.created[:1] * 2
        assert not gateway.held()
    assert np.load(tmp_path / "out.npy").tobytes() == RAMP.tobytes()


def test_task_that_may_not_restart_is_not_sent_to_the_next_gateway(
    serve, daemon, manycore_alone, tmp_path
):
    (tmp_path / "t").write_text("[task]\nrestart=no\nfunction=probe.empty")

    def spoil(method, _):
        if method == "POST" and proxy.gateway is first:
            proxy.gateway = second
            return 0
        return None

    with serve(daemon) as first, serve(daemon) as second, proxy_to(first, spoil) as proxy:
        command = ["submit", tmp_path / "t", "--json", "--reconnect", "--host", proxy.url]
        assert json.loads(manycore_alone(*command, status=1).stdout)["status"] == "disconnected"
        assert len(proxy.created) == 1


def test_command_gives_up_on_a_proxy_that_stays_broken(serve, daemon, manycore_alone, tmp_path):
    (tmp_path / "t").write_text("[task]\nfunction=probe.empty\ncount=3")

    def spoil(method, _):
        return 502 if method == "POST" else None

    with serve(daemon) as gateway, proxy_to(gateway, spoil) as proxy:
        done = manycore_alone("submit", tmp_path / "t", "--json", "--host", proxy.url, status=1)
    assert "proxy keeps answering with status 502" in done.stdout
    assert len(set(proxy.created)) <= 3 < len(proxy.created)
