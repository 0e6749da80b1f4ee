"""What was built against the first release keeps working."""

import numpy as np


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
