"""With the options host and reconnect, a program gets the results that it gets without them."""

import contextlib
import json
import subprocess
import sys

import numpy as np
import pytest
from gaps import assert_times_include_the_gaps
from gateways import COPY, TOKENS

MIB = 1 << 20
# The package would give up where the library waits.
CROWD = """
import sys
from ctypes import CDLL, byref, c_char_p, c_uint64, c_void_p
lib, client, queue, buffer = CDLL(sys.argv[1]), c_void_p(), c_void_p(), c_void_p()
assert not lib.mc_client_open((c_char_p * 2)(sys.argv[2].encode()), byref(client), None)
for size in (20 << 20, 50 << 20):
    assert not lib.mc_queue_open(client, None, byref(queue), None)
    u8, forever = lib.mc_type_from_name(b"u8"), c_uint64(2**64 - 1)
    assert not lib.mc_buffer_create(queue, u8, c_uint64(size), forever, byref(buffer), None)
"""


@pytest.fixture(params=["host", "reconnect"])
def relayed(request, mc, daemon, gateway, folder):
    far = {"host": gateway.url, "token": TOKENS["alice"], "cacert": folder / "gateway.crt"}
    near = {"socket": daemon.socket, "reconnect": 60}
    with mc.Client(**(far if request.param == "host" else near)) as client:
        yield client


def test_the_times_of_detections_include_the_gaps(mc, relayed):
    steps = [
        mc.Step("signal.window", size=96, hop=48, shape="boxcar"),
        mc.Step("signal.detect", threshold=90_000),
    ]
    assert_times_include_the_gaps(relayed, steps)


def test_a_gap_goes_with_its_own_batch_and_counts_once(gateway):
    """Twelve batches are more than the daemon takes at a time."""
    target = "/v1/pipelines?type=u8&function=probe.copy"
    url = gateway.ask("POST", target)["url"]
    gaps = [0, 5] * 6
    for number, gap in enumerate(gaps):
        for _ in range(2):
            gateway.ask("PUT", f"{url}/batches/{number}?missing={gap}&wait=60s", b"ab")
    gateway.ask("PUT", f"{url}/batches/11?missing=6", b"ab", status=409)
    gateway.ask("POST", f"{url}/finish?missing=7&wait=60s")
    results = [gateway.array(f"{url}/results/{number}?wait=60s")[1] for number in range(13)]
    gateway.ask("DELETE", url)
    assert [it["missing"] for it in results] == [*gaps, 7]
    assert results[-1]["position"] == 24 + 37
    url = gateway.ask("POST", target + "&overrun=drop-oldest")["url"]
    assert "block" in gateway.ask("PUT", url + "/batches/0?missing=1", b"a", status=400)["message"]
    gateway.ask("DELETE", url)


@pytest.mark.parametrize("mode", ["multi", "stream"])
def test_a_recording_keeps_its_radio_frequency(gateway, manycore, tmp_path, mode):
    captures = [{"core:sample_start": 0, "core:frequency": 1e9 / 3}]
    about = {"core:datatype": "cf32_le", "core:sample_rate": 1000, "core:version": "1.0.0"}
    meta = {"global": about, "captures": captures, "annotations": []}
    (tmp_path / "in.sigmf-meta").write_text(json.dumps(meta))
    np.ones(64, np.complex64).tofile(tmp_path / "in.sigmf-data")
    task = f"[params]\nsize = 8\n[task]\nfunction = signal.window\nmode = {mode}\n"
    found = []
    for name, options in (("near", []), ("far", gateway.options())):
        (tmp_path / "task.conf").write_text(
            f"{task}input = in.sigmf-meta\noutput = {name}.sigmf-meta\n"
        )
        manycore(*options, "submit", tmp_path / "task.conf")
        written = json.loads((tmp_path / f"{name}.sigmf-meta").read_text())
        found.append(written["captures"][0].get("core:frequency"))
    assert found == [1e9 / 3] * 2


@contextlib.contextmanager
def crowded(build, daemon, gateway, wait_for):
    """Of 60 MiB, one queue holds 20 and another waits for 50. Meanwhile a queue that holds
    something gets nothing beyond its even part, so the gateway refuses a task."""

    def refusal():
        with gateway.connect() as connection:
            connection.request("POST", COPY, bytes(12 * MIB))
            answer = connection.getresponse()
            url = json.loads(answer.read()).get("url")
        if url:
            gateway.ask("DELETE", url, tenant=None)
        return not url and answer.status

    def lessees():
        return [it["pid"] for pool in daemon.status()["pools"] for it in pool["lists"]]

    command = [sys.executable, "-c", CROWD, build / "lib/libmanycore.so", f"socket={daemon.socket}"]
    with subprocess.Popen(command) as process:
        try:
            yield wait_for(refusal, "the pool to be crowded")
        finally:
            process.kill()
    wait_for(lambda: process.pid not in lessees(), "its queues to close")


@pytest.mark.usefixtures("package_path")
def test_the_gateway_tells_a_crowded_pool_from_a_small_one(build, serve, start_daemon, wait_for):
    daemon = start_daemon(config="[users]\nmax_memory = 64M\n", backend="cpu")
    with serve(daemon) as gateway:

        def ask(method, target, size=0, status=None):
            return gateway.ask(method, target, bytes(size), None, status)

        pipeline = f"/v1/pipelines?type=u8&batch={12 * MIB}&function=probe.copy&max_memory="
        wide, narrow = (ask("POST", pipeline + most)["url"] for most in ("50M", "20M"))
        with crowded(build, daemon, gateway, wait_for) as status:
            assert status == 429
            ask("PUT", narrow + "/batches/0", 12 * MIB, 413)
        ask("PUT", wide + "/batches/0", 12 * MIB, 204)
        for url in (wide, narrow):
            ask("DELETE", url)
        ask("POST", COPY, 31 * MIB, 413)


def test_reconnect_waits_in_a_crowded_pool_for_what_would_fit(
    mc, build, serve, start_daemon, wait_for
):
    daemon = start_daemon(config="[users]\nmax_memory = 64M\n", backend="cpu")
    data = np.arange(3 * MIB, dtype=np.uint32)
    with (
        serve(daemon) as gateway,
        mc.Client(daemon.socket, reconnect=60) as client,
        mc.Client(daemon.socket, reconnect=60, max_memory="4M") as narrow,
        client.pipeline("probe.sum") as pipeline,
    ):
        pipeline.push(data)
        sums = [pipeline.pull().data.copy()]
        with crowded(build, daemon, gateway, wait_for):
            future = client.submit("probe.copy", data, rate=1)
            pipeline.push(data)
            hopeless = narrow.submit("probe.copy", data[: 3 * MIB // 4], rate=1)
            with pytest.raises(mc.Error, match="together"):
                hopeless.result()
            sums.append(pipeline.pull().data)  # it has nothing to give, so it does not give way
        assert np.array_equal(future.result(), data)
        assert np.array_equal(np.concatenate(sums), np.tile(data, 2).cumsum(dtype=np.uint32))


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize(("far", "place", "size"), [(False, 21, 22), (True, 32, 17)])
def test_a_pipeline_that_splits_the_pool_moves_or_ends(
    mc, serve, start_daemon, far, place, size, restart
):
    """Its checkpoints come to lie at `place` MiB. A gateway also keeps the latest result."""
    daemon = start_daemon(config="[users]\nmax_memory = 64M\n", backend="cpu")
    data = np.arange(size * MIB // 4, dtype=np.uint32)
    with serve(daemon) as gateway, mc.Client(daemon.socket) as other:
        way = {"host": gateway.url} if far else {"socket": daemon.socket}
        crowd = other.empty(place * MIB, np.uint8)
        with (
            mc.Client(**way, reconnect=60) as client,
            client.pipeline(
                "probe.sum", batch=len(data), restart=restart, max_memory="60M"
            ) as sums,
        ):
            sums.push(data[:4])
            assert sums.pull().data[-1] == 6
            del crowd
            sums.push(data)
            if restart:
                assert np.array_equal(sums.pull().data, data.cumsum(dtype=np.uint32) + 6)
            else:
                with pytest.raises(mc.Error, match="splits the pool"):
                    sums.pull()


def test_a_task_is_not_kept_out_by_the_place_of_its_input(mc, serve, start_daemon):
    """Beside an idle client's free run, its input lands in the middle of the pool."""
    daemon = start_daemon(config="[users]\nmax_memory = 64M\n", backend="cpu")
    data = np.arange(25 * MIB // 4, dtype=np.uint32)
    with serve(daemon) as gateway, mc.Client(daemon.socket) as other:
        held = [other.empty(20 * MIB, np.uint8)]
        with mc.Client(daemon.socket) as grower:
            grower.empty(40 * MIB, np.uint8)
        held.clear()
        with mc.Client(host=gateway.url) as client:
            assert np.array_equal(client.submit("probe.copy", data).result(30), data)


def test_a_batch_whose_earlier_copy_is_stuck_is_not_too_large(gateway, wait_for):
    target = f"/v1/pipelines?type=u8&batch={MIB}&function=probe.copy&max_memory=2M"
    url = gateway.ask("POST", target)["url"]
    with gateway.begin("PUT", url + "/batches/0", MIB, {"Expect": "100-continue"}) as stuck:
        assert stuck.sock.recv(100).startswith(b"HTTP/1.1 100")
        refusal = gateway.ask("PUT", url + "/batches/0", bytes(MIB), status=429)
        assert "another request" in refusal["message"]

    def is_taken():
        with gateway.begin("PUT", url + "/batches/0", MIB) as again:
            again.send(bytes(MIB))
            status = again.getresponse().status
        assert status in (204, 429)
        return status == 204

    wait_for(is_taken, "the stuck copy to go")
    gateway.ask("DELETE", url)
