"""The library's option host, from Python: the same program, also over a line that breaks."""

import contextlib
import os
import pickle
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import control
import numpy as np
import pytest
from gateways import DIRECT, TENANTS, TLS, TOKENS


@pytest.fixture(scope="module")
def at_home(mc, daemon):
    with mc.Client(daemon.socket) as client:
        return control.run(mc, client)


@pytest.fixture
def connect(mc, folder):
    def to(url, tenant="alice", **options):
        return mc.Client(
            host=url, token=TOKENS.get(tenant, tenant), cacert=folder / "gateway.crt", **options
        )

    return to


@contextlib.contextmanager
def each_runs_once(daemon):
    before = daemon.status()["tasks"]
    yield
    after = daemon.status()["tasks"]
    counts = [after[key] - before[key] for key in ("submitted", "batches")]
    assert counts == [control.TASKS, control.BATCHES + 1]


def test_one_option_moves_a_program_to_another_host(mc, at_home, daemon, gateway, connect):
    with each_runs_once(daemon), connect(gateway.url) as client:
        assert control.run(mc, client) == at_home


@pytest.mark.parametrize("bins", ["all", "centered", "onesided"])
def test_a_legend_travels_exactly_both_ways(mc, daemon, gateway, connect, bins):
    samples, fft = np.ones(42, np.float32), mc.Step("signal.fft", size=14, bins=bins)

    def legends(client):
        spectra = client.submit([fft], samples, rate=1e6 / 3).result()
        (batch,) = client.pipeline(fft, rate=1e6 / 3).stream([samples])
        powers = client.submit("signal.power", spectra).result()
        return [mc.legend(it) for it in (spectra, batch, powers)]

    with mc.Client(daemon.socket) as near, connect(gateway.url) as far:
        expected = legends(near)
        assert legends(far) == expected
    assert all(it.columns and it.rate != float(f"{it.rate:.15g}") for it in expected)


def test_a_short_task_passes_a_long_one_which_is_then_cancelled(gateway, connect, wait_for):
    with connect(gateway.url) as client:
        endless = client.submit("probe.spin", ms=60000, mode="multi")
        assert client.submit("probe.copy", [7], mode="multi").result().tolist() == [7]
        wait_for(lambda: [it["id"] for it in client.tasks()["tasks"]] == [endless.id], "its id")
        client.cancel(endless.id)
        wait_for(lambda: client.tasks()["total"] == 0, "its end")


def test_what_cannot_work_from_afar_is_refused(mc, gateway, connect, daemon):
    with connect(gateway.url) as client:
        for call in (
            lambda: client.empty(4, device=True),
            lambda: client.submit("probe.copy", [1], keep="device"),
            lambda: client.unload_plugin("probe"),
        ):
            with pytest.raises(mc.Error, match=r"on this host|own host") as caught:
                call()
            assert caught.value.name == "unsupported"
        with pytest.raises(mc.Error, match="at most high"):
            client.submit("probe.empty", priority="urgent").result()
    for options, words in (
        ({"tenant": "wrong-0123456789abcdef"}, "token"),
        ({"weight": 2}, "the token says"),
        ({"socket": daemon.socket}, "not both"),
    ):
        with pytest.raises(mc.Error, match=words):
            connect(gateway.url, **options)
    with pytest.raises(mc.Error, match="cacert"):
        mc.Client(host=gateway.url)


class Cutter(socketserver.BaseRequestHandler):
    """Passes bytes both ways, and hangs up in place of every few of the gateway's."""

    def handle(self):
        lifetime = 5 + self.server.cuts % 8
        with (
            socket.create_connection(("127.0.0.1", self.server.port)) as far,
            contextlib.suppress(OSError),
        ):
            for answers in range(1, 1000):
                while far not in (ready := select.select([self.request, far], [], [])[0]):
                    far.sendall(data := ready[0].recv(65536))
                    if not data:
                        return
                if not (data := far.recv(65536)) or answers == lifetime:
                    self.server.cuts += 1
                    return
                self.request.sendall(data)


def test_nothing_is_lost_or_run_twice_though_connections_keep_breaking(
    mc, at_home, daemon, serve, connect
):
    with (
        serve(daemon, TLS + TENANTS) as gateway,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Cutter) as proxy,
    ):
        proxy.port, proxy.cuts = gateway.port, 0
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        url = f"https://127.0.0.1:{proxy.server_address[1]}"
        try:
            with each_runs_once(daemon), connect(url, reconnect=60) as client:
                assert control.run(mc, client) == at_home
        finally:
            proxy.shutdown()
    assert proxy.cuts > 5


def test_nothing_is_lost_or_run_twice_between_two_hosts_on_a_bad_line(
    at_home, daemon, program, folder, package_path, tmp_path
):
    apart = ["unshare", "--net"] + ["--map-root-user"] * (os.geteuid() != 0)
    trial = [*apart, "ip", "tuntap", "add", "mode", "tun"]
    if (
        not shutil.which("unshare")
        or subprocess.run(trial, capture_output=True, check=False).returncode
    ):
        pytest.skip("this user may not make a network namespace with a tunnel device, or has no ip")
    (folder / "apart.conf").write_text(TLS + TENANTS)
    script = [
        sys.executable,
        Path(__file__).with_name("two_hosts.py"),
        program,
        folder / "apart.conf",
    ]
    script += [daemon.socket, folder / "gateway.crt", TOKENS["alice"], tmp_path / "outputs"]
    env = {**os.environ, **DIRECT, "PYTHONPATH": os.pathsep.join(package_path)}
    with each_runs_once(daemon):
        subprocess.run([*apart, *script], env=env, check=True, timeout=120)
    outputs, lost, resets = pickle.loads((tmp_path / "outputs").read_bytes())
    assert outputs == at_home
    assert min(lost, resets) > 0


def test_reconnect_outlasts_a_new_daemon_and_a_new_gateway(mc, serve, start_daemon):
    daemon = start_daemon(backend="cpu")
    data = np.arange(30_000, dtype=np.uint32)
    with contextlib.ExitStack() as stack:
        gateway = stack.enter_context(serve(daemon))

        def source():
            for number, batch in enumerate(np.split(data, 30)):
                if number % 10 == 5:
                    futures.extend(
                        client.submit("probe.spin", batch, ms=50, outputs="out") for _ in range(3)
                    )
                if number == 5:
                    daemon.process.kill()
                    daemon.restart()
                elif number == 15:
                    daemon.cli("drain")
                    daemon.restart()
                elif number == 25:
                    stack.close()
                    stack.enter_context(serve(daemon, port=gateway.port))
                yield batch

        with mc.Client(host=gateway.url, reconnect=60) as client:
            futures = []
            out = np.concatenate(list(client.pipeline("probe.sum", depth=2).stream(source())))
            np.testing.assert_array_equal(out, data.cumsum(dtype=np.uint32))
            assert [it.result()[0] for it in futures] == [5000] * 3 + [15000] * 3 + [25000] * 3


def test_a_long_pipeline_goes_on_from_a_recent_state(mc, serve, start_daemon):
    """Each kill comes several copies of the state after the one before."""
    daemon = start_daemon(backend="cpu")
    batches = np.arange(900 << 15, dtype=np.uint32).reshape(900, -1)
    replayed = []

    def count_replayed(since):
        replayed.append(daemon.status()["tasks"]["batches"] - since)

    with contextlib.ExitStack() as stack:
        gateway = stack.enter_context(serve(daemon))

        def source():
            for number, batch in enumerate(batches):
                if number == 300:
                    gateway.kill()
                    stack.enter_context(serve(daemon, port=gateway.port))
                elif number == 600:
                    count_replayed(600)
                    daemon.process.kill()
                    daemon.restart()
                yield batch

        with mc.Client(host=gateway.url, reconnect=60) as client:
            outputs = client.pipeline("probe.sum", depth=4).stream(source())
            out = np.concatenate(list(outputs))
        count_replayed(300)
    assert np.array_equal(out, batches.cumsum(dtype=np.uint32))
    assert max(replayed) < 150


def test_a_state_that_could_not_be_sent_back_ends_its_pipeline_early(mc, serve, daemon):
    batches = np.ones((400, 2), np.uint32)
    with serve(daemon, "[gateway]\nmax_body = 16\n") as gateway:
        with mc.Client(host=gateway.url) as client:
            assert list(client.pipeline("probe.sum").stream(batches))[-1][-1] == batches.size
        with (
            mc.Client(host=gateway.url, reconnect=60) as client,
            pytest.raises(mc.Error, match="raise max_body"),
        ):
            list(client.pipeline("probe.sum").stream(batches))
