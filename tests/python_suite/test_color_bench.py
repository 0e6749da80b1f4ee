"""The colour rows of `manycore bench`, at their smoke size, and the tables made from them."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

# It follows the protocol of --peer, and gives the file's count of vertices as its colours.
PEER = """\
import array, sys
words = array.array("i", open(sys.argv[1], "rb").read())
vertices, arcs = words[:2]
assert len(words) == 3 + vertices + arcs and words[2 + vertices] == arcs
print("runtime:    0.002 s\\ncolors used:", vertices)
"""
# It follows the protocol of --colpack. Each vertex gets a colour of its own, or as CHEAT says.
COLPACK = """\
import array, os, sys
graph, rule, order, output = sys.argv[1:]
vertices = array.array("i", open(graph, "rb").read(4))[0]
colors = range(vertices)
if "CHEAT" in os.environ:  # the grid's chessboard, which is valid at distance 1 only
    colors = [(vertex + vertex // 32) % 2 for vertex in colors]
open(output, "wb").write(array.array("i", colors))
print("runtime:", 0.003 if order == "SMALLEST_LAST" else 0.005)
"""
RULE_ROWS = ["d2", "star", "acyclic"]
ROWS = ["two-stage", "fast", "fewest-colors", "memory", "serial-sweep", "growth", "huge", "cpu"]
ROWS += [*RULE_ROWS, "trip-small"]


def script(path, text):
    path.write_text(f"#!{sys.executable} -S\n{text}")
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def rows(manycore_alone, backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    (folder / "graphs").mkdir()
    (folder / "graphs" / "triangle.txt").write_text("a b\nb c\nc a\n")
    options = ["--backend", backend, "--graphs", folder / "graphs"]
    options += ["--peer", script(folder / "peer", PEER)]
    options += ["--colpack", script(folder / "colpack", COLPACK)]
    ids = [f"color-{name}" for name in ROWS] + ["read"]
    return {row["id"]: row for row in manycore_alone.json_lines("bench", "--smoke", *options, *ids)}


def test_rows_run_and_check_their_results(rows):
    assert len(rows) == len(ROWS) + 1
    assert all(row["status"] == "ok" and row["ours"] > 0 for row in rows.values())


def test_peer_and_graph_files_are_measured(rows):
    triangle = rows["color-fewest-colors"]["details"][-1]
    assert (triangle["graph"], triangle["edges"], triangle["peer_ms"]) == ("triangle.txt", 3, 2)
    for colorer in ("fewest", "first_fit", "smallest_last", "peer"):
        assert triangle[f"{colorer}_colors"] == 3
    assert rows["color-fast"]["baseline"] == pytest.approx(2)
    assert len(rows["color-two-stage"]["details"]) == 7


def test_colpack_is_taken_at_its_quickest_order(rows):
    for name in RULE_ROWS:
        assert rows[f"color-{name}"]["baseline"] == pytest.approx(3)
    grid = rows["color-d2"]["details"][0]
    assert (grid["distance-2_colors"], grid["colpack_partial_colors"]) == (5, grid["vertices"])


def test_a_colouring_that_breaks_its_rule_fails_the_row(manycore_alone, tmp_path):
    options = [
        "--json",
        "--smoke",
        "--backend",
        "cpu",
        "--colpack",
        script(tmp_path / "c", COLPACK),
    ]
    ids = [f"color-{name}" for name in RULE_ROWS]
    done = manycore_alone("bench", *options, *ids, env={"CHEAT": "1"}, status=1)
    assert done.stdout.count("on grid-1024: it is not valid") == len(ids)


def test_tables_and_chart_show_every_graph(rows, root, tmp_path):
    chart = tmp_path / "chart.svg"
    command = [sys.executable, root / "tools/bench/color/tables.py", "--chart", chart]
    lines = "\n".join(map(json.dumps, rows.values()))
    text = subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout
    assert text.count("### ") == 12
    assert "| triangle | 3 | 3 |" in text
    assert {"triangle", "kron22"} <= {node.text for node in ElementTree.parse(chart).iter()}
