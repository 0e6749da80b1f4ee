"""tools/demo.sh, on the build under test."""

import os
import subprocess

import pytest


@pytest.fixture
def demo(root, build, tmp_path):
    """The demo writes into its build folder, so it gets one that only borrows the programs."""
    (tmp_path / "bin").symlink_to(build / "bin")

    def run(*args):
        return subprocess.run(
            [root / "tools" / "demo.sh", *args],
            cwd=tmp_path,
            env={**os.environ, "MANYCORE_BUILD": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    return run


def test_the_demo_colors_a_graph_and_shows_each_mode(demo, tmp_path):
    done = demo()
    assert done.returncode == 0, done.stdout + done.stderr
    colors = dict(map(str.split, (tmp_path / "demo/colors.tsv").read_text().splitlines()))
    edges = map(str.split, (tmp_path / "demo/graph.txt").read_text().splitlines())
    assert all(colors[a] != colors[b] for a, b in edges if a != b)
    assert (tmp_path / "demo/spectrogram.npy").exists()
    assert '"status":"ok"' in (tmp_path / "demo/hog.json").read_text()


def test_the_demo_fails_on_a_graph_that_is_missing_or_broken(demo, tmp_path):
    assert "cannot read my graph.mtx" in demo("my graph.mtx").stderr
    (tmp_path / "my graph.mtx").write_text(
        "%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n"
    )
    done = demo("my graph.mtx")
    assert done.returncode == 1
    assert "my graph.mtx:" in done.stderr
    assert not (tmp_path / "demo/colors.tsv").exists()
