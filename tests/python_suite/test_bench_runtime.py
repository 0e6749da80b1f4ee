"""manycore bench: every runtime row runs and checks its results. No figure is judged."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

CUDA_BASELINES = {
    *("roundtrip", "roundtrip-4k", "large-task", "hyperq", "small-tasks", "clients", "clients-mps"),
    *("stream", "stream-copy", "stream-small", "stream-latency", "flow", "swap", "reserved"),
    "arrivals",
}
OWN_BASELINES = {"switch", "sliding", "watching", "scale-clients", "scale-queued"}
OWN_BASELINES |= {"small-tasks-python", "cpu-trip"}
NO_BASELINE = {"idle", "occupancy", "stop", "kill", "cold"}
PACKAGE_ROWS = ["arrivals", "flow", "small-tasks-python", "cpu-trip"]  # they load the package
# In the order that needs the fewest daemons.
ROWS = sorted(
    (CUDA_BASELINES | OWN_BASELINES | NO_BASELINE) - {*PACKAGE_ROWS},
    key=lambda row: (row in ("sliding", "reserved", "cold"), row),
)
WITH_NUMPY = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def run_rows(manycore_alone, backend, names):
    # On a GPU the rows start dozens of contexts, and each can take seconds.
    command = ("bench", "--smoke", "--json", "--backend", backend, *names)
    done = manycore_alone(*command, status=None, timeout=600, env=WITH_NUMPY)
    return {row["id"]: row for row in map(json.loads, done.stdout.splitlines())}


@pytest.fixture(scope="module")
def rows(manycore_alone, backend):
    return run_rows(manycore_alone, backend, ROWS)


@pytest.fixture(scope="module")
def package_rows(manycore_alone, backend, package_path):
    return run_rows(manycore_alone, backend, PACKAGE_ROWS)


@pytest.mark.parametrize("name", ROWS)
def test_row_runs_beside_its_baseline(rows, name):
    check_row(name, rows[name])


@pytest.mark.parametrize("name", PACKAGE_ROWS)
def test_row_of_the_package_runs_beside_its_baseline(package_rows, name):
    check_row(name, package_rows[name])


def check_row(name, row):
    if name in ("clients-mps", "flow", "cold", "arrivals") and row["status"] == "skipped":
        pytest.skip(row["reason"])
    assert row["status"] == "ok", row["reason"]
    assert row["ours"] is not None
    assert row["met"] is None, "a smoke run judges nothing"
    has_baseline = name in OWN_BASELINES or (name in CUDA_BASELINES and row["backend"] == "cuda")
    assert (row["baseline"] is not None, row["ratio"] is not None) == (has_baseline, has_baseline)


def test_small_tasks_are_shipped_functions(rows):
    cases = {each["case"]: each["ours"] for each in rows["small-tasks"]["details"]}
    assert list(cases) == ["signal.power", "signal.fir", "signal.fft"]
    assert rows["small-tasks"]["ours"] == pytest.approx(np.prod([*cases.values()]) ** (1 / 3), 1e-4)


def test_wide_times_every_shipped_function(manycore_alone, mc, daemon):
    """On the CPU, since CuPy takes long to compile its side."""
    command = ("bench", "--smoke", "--json", "--backend", "cpu", "wide")
    done = manycore_alone(*command, env=WITH_NUMPY, timeout=120)
    row = json.loads(done.stdout)
    if row["status"] == "skipped":
        pytest.skip(row["reason"])
    with mc.Client(daemon.socket) as client:
        plugins = {each["name"]: each["functions"] for each in client.plugins()["plugins"]}
    shipped = {each["name"] for name in ("signal", "color", "array") for each in plugins[name]}
    assert {each["case"].split(",")[0] for each in row["details"]} == shipped
    assert all(f"| `{name}` |" in done.stderr for name in shipped)
    figures = ("c_ms", "python_ms", "command_ms", "gateway_ms", "baseline")
    assert all(each[figure] > 0 for each in row["details"] for figure in figures)


def test_fixed_eighths_hold_one_task(rows):
    assert rows["sliding"]["baseline_in_flight"] == 1


def test_a_deaf_hog_is_killed_each_time(rows):
    assert rows["kill"]["kills"] == 2


@pytest.fixture
def prefix(build, tmp_path):
    """Another installation, whose plugins a test may change."""
    shutil.copytree(
        build / "plugins", tmp_path / "plugins", ignore=shutil.ignore_patterns("*Make*")
    )
    for folder in ("bin", "lib"):
        (tmp_path / folder).symlink_to(build / folder)
    return tmp_path


def test_a_wrong_spectrum_fails_its_row_and_no_other(manycore_alone, backend, prefix):
    # The first two windows' names change places, so the default becomes Hamming's.
    plugin = prefix / "plugins/signal.so"
    plugin.write_bytes(plugin.read_bytes().replace(b"hann|hamming|", b"hamming|hann|"))
    options = ("--smoke", "--json", "--backend", backend, "--prefix", prefix)
    done = manycore_alone("bench", *options, "stream-small", "switch", status=1)
    wrong, after = map(json.loads, done.stdout.splitlines())
    assert (wrong["status"], wrong["reason"]) == ("failed", "an output is wrong")
    assert wrong["ours"] is None
    assert after["status"] == "ok"


def test_only_the_rows_need_python(manycore, tmp_path):
    (tmp_path / "task.conf").write_text("[task]\nfunction = probe.empty\n")
    bare = {"PATH": os.devnull}
    assert (
        "P99 US" in manycore("bench", "--smoke", "--task", tmp_path / "task.conf", env=bare).stdout
    )
    assert "needs python3" in manycore("bench", "switch", env=bare, status=1).stderr


def test_misspelt_row_gets_the_nearest_name(manycore_alone):
    assert "did you mean 'roundtrip'" in manycore_alone("bench", "roundtrp", status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        "[task]\nfunction = probe.copy\ninput = in.npy\noutput = out.npy\n",
        "[task]\nmode = stream\nbatch = 100\ninput = in.npy\n[step a]\nfunction = signal.power\n",
    ],
    ids=["tasks", "pipeline"],
)
def test_task_file_is_swept(manycore, tmp_path, text):
    np.save(tmp_path / "in.npy", np.ones(1000, np.float32))
    (tmp_path / "task.conf").write_text(text)
    levels = manycore.json_lines("bench", "--smoke", "--task", tmp_path / "task.conf")
    assert [level["concurrency"] for level in levels] == [1, 2, 4]
    for level in levels:
        assert level["tasks"] >= 2 * level["concurrency"]
        assert level["tasks_per_s"] > 0
        assert level["p50_us"] > 0
        assert (level["p999_us"] is not None) == (level["tasks"] >= 1000)
    assert not (tmp_path / "out.npy").exists()


def test_sweep_stops_at_a_task_that_fails(manycore, tmp_path):
    (tmp_path / "task.conf").write_text("[task]\nfunction = probe.spin\ntimeout = 1ms\n")
    done = manycore("bench", "--task", tmp_path / "task.conf", "--set", "params.ms=9000", status=1)
    assert done.stdout == ""
    assert "1 ms" in done.stderr
