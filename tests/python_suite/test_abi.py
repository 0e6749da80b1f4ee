"""What was built against the first release, or stored for it, keeps working."""

import shutil

import numpy as np
import pytest


def test_the_library_still_exports_every_released_symbol(build, root, tool):
    listing = tool("nm", "--dynamic", "--defined-only", build / "lib" / "libmanycore.so")
    rows = [line.split() for line in listing.splitlines()]
    exported = {name.split("@")[0] for _, kind, name in rows if kind == "T"}
    listed = set((root / "tests" / "abi" / "symbols.txt").read_text().split())
    assert not listed - exported, "programs that use these no longer start"
    assert not exported - listed, "add new symbols to tests/abi/symbols.txt"


def test_a_plugin_built_against_the_frozen_header_runs(start_daemon, build, tmp_path):
    manycore = start_daemon(backend="cpu").cli
    manycore("plugin", "load", build / "tests" / "frozen.so")
    np.save(tmp_path / "in.npy", np.array([5, -2, -1, -7, 0], np.int32))
    task = "[task]\nfunction = frozen.positive\ninput = in.npy\noutput = out.npy\n"
    (tmp_path / "task.conf").write_text(task)
    assert manycore.json("submit", tmp_path / "task.conf")["report"] == {"kept": 3}
    assert np.load(tmp_path / "out.npy").tolist() == [7, 1, 2]


@pytest.fixture
def stored(root, tmp_path):
    """A copy of files that the first release read or wrote."""
    return shutil.copytree(root / "tests" / "abi" / "v1" / "files", tmp_path / "files")


def test_stored_task_files_run_under_stored_settings(start_daemon, stored):
    manycore = start_daemon(config=stored / "manycored.conf", backend="cpu").cli
    assert manycore.json("submit", stored / "tasks.conf")["report"]["colors"] == 3
    lines = (stored / "out" / "calls-0.tsv").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines] == ["Li, J", "Zoë", "New York", "Bob"]

    pairs = np.random.default_rng(1).integers(-99, 99, (1000, 2), np.int16)
    pairs.tofile(stored / "samples.raw")
    np.float32([0.25, 0.5, 0.25]).tofile(stored / "taps.raw")
    manycore("submit", stored / "pipeline.conf")
    filtered = np.convolve(pairs @ [1, 1j], [0.25, 0.5, 0.25])[:896:2]
    expected = abs(np.fft.fftshift(np.fft.fft(filtered.reshape(7, 64)), axes=1)) ** 2
    np.testing.assert_allclose(np.load(stored / "out" / "levels.npy"), expected, rtol=1e-3)


@pytest.mark.parametrize("name", ["colors.tsv", "colors.csv", "colors.npy"])
def test_stored_colors_verify(manycore_alone, stored, name):
    """The first release wrote tabs into a .csv too."""
    graph = stored / "calls.csv", "--header", "yes", "--fields", "caller,callee"
    found = manycore_alone.json("color", *graph, "--verify", stored / name)
    assert (found["valid"], found["colors"]) == (True, 3)


def test_stored_settings_of_the_gateway_open(build, needs, stored, tool):
    needs("GATEWAY")
    tool(build / "bin" / "manycore-gateway", "--check", "--config", stored / "gateway.conf")
