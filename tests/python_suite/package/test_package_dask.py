"""manycore.dask on a real cluster: a scheduler and two worker processes on loopback."""

import importlib
import time

import numpy as np
import pytest

# Dask's own deprecations and leftovers are not ours to fail on.
pytestmark = pytest.mark.filterwarnings("ignore")

GRAPHS = 24


@pytest.fixture
def cluster(mc, tmp_path):
    distributed = pytest.importorskip("distributed", reason="Dask's distributed is not installed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
            memory_limit=None,
        ) as local,
        distributed.Client(local) as connected,
    ):
        yield connected


def test_folder_is_coloured_though_a_daemon_dies(
    mc, daemon, start_daemon, cluster, tmp_path, wait_for
):
    spread = importlib.import_module("manycore.dask")
    doomed = start_daemon(backend="cpu")
    cluster.register_plugin(spread.Attach([daemon.socket, doomed.socket], patience_s=0.2))

    copies = spread.map(cluster, "probe.copy", [[i] for i in range(10)], priority="high")
    assert [copy.tolist() for copy in cluster.gather(copies)] == [[i] for i in range(10)]
    for wrong, kind in (("probe.cpoy", mc.NotFoundError), ("probe.sum", mc.InvalidError)):
        with pytest.raises(kind):
            spread.map(cluster, wrong, [[0.5]])[0].result()

    edges = [np.random.default_rng(i).integers(0, 100, (600, 2)) for i in range(GRAPHS)]
    paths = [tmp_path / f"{i}.mtx" for i in range(GRAPHS)]
    for path, each in zip(paths, edges, strict=True):
        header = f"%%MatrixMarket matrix coordinate pattern general\n100 100 {len(each)}"
        np.savetxt(path, each + 1, "%d", header=header, comments="")
    gate, doomed_pid = tmp_path / "killed", doomed.process.pid

    def color(path, client):
        """The second half waits for the kill: on the doomed daemon, as a running task."""
        pid = client.status()["pid"]
        while int(path.stem) >= GRAPHS // 2 and not gate.exists():
            if pid == doomed_pid:
                client.submit("probe.spin", ms=3_600_000).result()
            time.sleep(0.01)
        return pid, mc.color(path, client=client)

    first = spread.map(cluster, color, paths[: GRAPHS // 2])
    assert {pid for pid, _ in cluster.gather(first)} == {daemon.process.pid, doomed_pid}
    second = spread.map(cluster, color, paths[GRAPHS // 2 :])
    wait_for(lambda: any(slot["busy"] for slot in doomed.status()["slots"]), "work to be lost")
    doomed.process.kill()
    gate.touch()

    results = [future.result(timeout=120) for future in first + second]
    assert {pid for pid, _ in results[GRAPHS // 2 :]} == {daemon.process.pid}
    for (_, colors), (tails, heads) in zip(results, map(np.transpose, edges), strict=True):
        assert (colors[tails] != colors[heads])[tails != heads].all()
    wait_for(lambda: len(cluster.nthreads()) == 1, "the worker to retire")
    again = spread.map(cluster, mc.color, paths[:2], algorithm="fewest")
    assert [colors.shape for colors in cluster.gather(again)] == [(100,), (100,)]
