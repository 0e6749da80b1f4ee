"""Client(reconnect=...), across a daemon that is killed or drained."""

import subprocess

import numpy as np
import pytest


def replace(daemon, how):
    if how == "kill":
        daemon.process.kill()
    else:
        daemon.cli("drain")
    daemon.restart()


@pytest.mark.parametrize("how", ["kill", "drain"])
def test_no_task_is_lost(mc, start_daemon, how):
    daemon = start_daemon(backend="cpu")
    with mc.Client(daemon.socket, reconnect=60) as client:
        table = client.resident(np.arange(5000, dtype=np.uint32))
        inputs = [np.full(70_000, i, np.uint32) for i in range(11)] + [table]
        futures = [
            client.submit("probe.spin", it, ms=20, mode="single", outputs="out") for it in inputs
        ]
        chained = client.submit("probe.sum", futures[-1])
        futures[0].result()
        replace(daemon, how)
        for future, data in zip(futures, inputs, strict=True):
            np.testing.assert_array_equal(future.result(), data)
        np.testing.assert_array_equal(chained.result(), table.cumsum(dtype=np.uint32))
        np.testing.assert_array_equal(client.submit("probe.copy", table).result(), table)


def test_tasks_that_come_during_a_drain_wait_and_none_runs_twice(mc, start_daemon, wait_for):
    daemon = start_daemon(backend="cpu")
    with mc.Client(daemon.socket, reconnect=60) as client:
        blocker = client.submit("probe.spin", ms=60000, mode="single")
        before = [client.submit("probe.copy", [i], priority="low", restart=False) for i in range(3)]
        wait_for(lambda: client.tasks()["total"] == 4, "the tasks")
        assert blocker.id in [task["id"] for task in client.tasks()["tasks"]]
        with daemon.cli.start("drain", stdout=subprocess.DEVNULL) as drain:
            wait_for(lambda: client.status()["state"] == "draining", "the drain")
            during = [client.submit("probe.copy", [i], restart=False) for i in range(3, 8)]
            wait_for(lambda: client.status()["tasks"]["failed"], "a refusal")
            blocker.cancel()
            assert drain.wait() == 0
        daemon.restart()
        assert [future.result()[0] for future in before + during] == list(range(8))
        assert client.status()["tasks"]["submitted"] == len(during)


@pytest.mark.parametrize("how", ["kill", "drain"])
@pytest.mark.parametrize("function", ["probe.sum", "probe.copy"])
def test_no_batch_is_lost(mc, start_daemon, how, function):
    daemon = start_daemon(backend="cpu")
    data = np.arange(600_000, dtype=np.uint32)

    def source():
        for number, batch in enumerate(np.split(data, 600)):
            if number in (3, 400):
                replace(daemon, how)
            yield batch

    with mc.Client(daemon.socket, reconnect=60) as client:
        out = np.concatenate(list(client.pipeline(function).stream(source())))
    np.testing.assert_array_equal(out, data.cumsum(dtype=np.uint32) if "sum" in function else data)


def test_a_long_wait_for_a_batch_outlasts_the_daemon(mc, start_daemon):
    daemon = start_daemon(backend="cpu")
    with mc.Client(daemon.socket, reconnect=60) as client, client.pipeline("probe.sum") as pipeline:
        pipeline.push([1])
        assert pipeline.pull().data.tolist() == [1]
        daemon.process.kill()
        daemon.process.wait()
        pipeline.push([1])
        assert pipeline.pull(timeout=1.3) is None  # long enough to ask for a sign of life
        daemon.restart()
        assert pipeline.pull().data.tolist() == [2]


def test_a_pipeline_that_may_not_restart_ends_with_its_daemon(mc, start_daemon):
    daemon = start_daemon(backend="cpu")
    with (
        mc.Client(daemon.socket, reconnect=60) as client,
        client.pipeline("probe.sum", restart=False) as pipeline,
    ):
        pipeline.push([1])
        assert pipeline.pull().data.tolist() == [1]
        replace(daemon, "kill")
        with pytest.raises(mc.DisconnectedError):
            list(pipeline.stream([[1]]))


def test_a_local_program_loads_no_libcurl(python):
    program = """import manycore
for options in {}, {"reconnect": 1}:
    manycore.Client(**options).submit("probe.empty").result()
print("libcurl" in open("/proc/self/maps").read())"""
    assert python("-c", program) == "False\n"
