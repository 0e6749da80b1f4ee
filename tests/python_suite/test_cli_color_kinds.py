"""manycore color with kinds, presets, sequences and searches."""

import itertools
import os
import pty
import signal
import subprocess

import networkx as nx
import numpy as np
import pytest

PATH = "ann bob\nbob cy\ncy di\ndi ann\nann ed\n"
FIXED = "p edge 4 3\ne 1 2\ne 2 3\ne 3 4\n"


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write_file


def colors_of(manycore, *arguments, **options):
    lines = manycore("color", *arguments, "-o", "-", **options).stdout.splitlines()
    return {name: int(color) for name, color in (line.split("\t") for line in lines)}


def obeys(graph, colors, kind):
    """By the definitions: any two colours form a forest, whose trees for `star` are stars."""
    if any(colors[tail] == colors[head] for tail, head in graph.edges):
        return False
    for pair in itertools.combinations(set(colors.values()), 2):
        part = graph.subgraph(node for node in graph if colors[node] in pair)
        inner = any(min(part.degree[tail], part.degree[head]) > 1 for tail, head in part.edges)
        if not nx.is_forest(part) or (inner and kind == "star"):
            return False
    return True


@pytest.mark.parametrize("kind", ["star", "acyclic"])
def test_the_check_of_each_kind_agrees_with_its_definition(manycore, write, kind):
    verdicts = set()
    for seed in range(12):
        graph = nx.relabel_nodes(nx.gnm_random_graph(12, 14 + seed, seed), lambda v: str(v + 1))
        edges = "".join(f"e {tail} {head}\n" for tail, head in graph.edges)
        path = write("g.col", f"p edge 12 {len(graph.edges)}\n{edges}")
        made = colors_of(manycore, path, "--kind", ["star", "acyclic", "plain"][seed % 3])
        given = write("c.tsv", "".join(f"{node} {color}\n" for node, color in made.items()))
        done = manycore("color", path, "--kind", kind, "--verify", given, status=None)
        assert (done.returncode == 0) == obeys(graph, made, kind), seed
        assert done.returncode == 0 or "has only the colours" in done.stderr
        verdicts.add(done.returncode)
    assert verdicts == {0, 1}


@pytest.mark.parametrize(
    "text",
    [
        "cy 4\ned 1\n",
        "exam,slot\r\nann,\r\ned,1\r\ncy,4\r\nbob,\r\n",
        '\ufeff# fixed\n"cy";4.0\ndi;-1\ned;1\n',
        "-1\n-1\n4\n-1\n1\n",
    ],
)
def test_preset_is_kept(manycore, write, text):
    colors = colors_of(manycore, write("g.txt", PATH), "--preset", write("p.csv", text))
    assert (colors["cy"], colors["ed"]) == (4, 1)


def test_sequence_gives_first_fit(manycore, write, tmp_path):
    graph, order = write("g.txt", PATH), ["ed", "bob", "ann", "di", "cy"]
    expected = nx.greedy_color(nx.read_edgelist(graph), lambda *_: order)
    np.save(tmp_path / "s.npy", [4, 1, 0, 3, 2])
    for path in write("s.csv", "exam,\r\n" + ",\r\n".join(order)), tmp_path / "s.npy":
        assert colors_of(manycore, graph, "--sequence", path) == expected


@pytest.mark.parametrize(
    ("flag", "text", "words"),
    [
        ("--preset", "ann 1\nbob 1\n", "clash: ann and bob are neighbours"),
        ("--preset", "anne lee 1\nbob 2\n", ":1: the graph has no vertex 'anne lee'"),
        ("--preset", "ann 1\nann 2\n", ":2: vertex 'ann' has a colour already"),
        ("--preset", "ann red\n", ":1: 'red' is not a colour"),
        ("--preset", "ann,1,hall\nbob,2,\n", ":1: 'ann,1,hall' goes on after its colour"),
        ("--preset", "", "colours for 0 of 5"),
        ("--preset", "0\n1\n", "colours for 2 of 5"),
        ("--sequence", "ann\nbob\nann\n", ":3: vertex 'ann' is listed twice"),
        ("--sequence", "ann\nbo\n", ":2: the graph has no vertex 'bo'"),
        ("--sequence", "ann\nbob\ncy\ned\n", "'di' is missing"),
    ],
)
def test_wrong_presets_and_sequences_are_named(manycore, write, flag, text, words):
    assert words in manycore("color", write("g.txt", PATH), flag, write("x", text), status=1).stderr


def test_given_files_are_protected_and_verified(manycore, write):
    graph, preset = write("g.txt", PATH), write("p.tsv", "ann\t1\n")
    manycore("color", graph, "--preset", preset, "-o", preset, status=1)
    assert preset.read_text() == "ann\t1\n"
    done = manycore("color", "-", "--preset", "-", input=PATH, status=2)
    assert "both be standard input" in done.stderr
    colors = write("c.txt", "0\n1\n0\n1\n1\n")
    done = manycore("color", graph, "--preset", preset, "--verify", colors, status=1)
    assert "ann has colour 0, and not its preset 1" in done.stderr


def test_dimacs_lines_fix_colours_or_limit_them(manycore, write):
    colors = colors_of(manycore, write("g.col", FIXED + "f 1 3\nf 4 3 3\n"))
    assert (colors["1"], colors["4"]) == (2, 2)
    lists = "f 1 2\nf 2 1 2\nf 3 2 1\n"
    assert list(colors_of(manycore, "-", input=FIXED + lists + "f 4 1\n").values()) == [1, 0, 1, 0]
    for lines, words in [
        (lists + "f 4 2\n", "allow only 0 to 1"),
        (lists, ":6: this 'f' line gives a vertex a list of its own"),
        ("f 1 1\nf 1 2\n", ":6: vertex 1 has another 'f' line"),
        ("f 1 0\n", ":5: '0' is not a colour"),
        ("f 5 1\n", ":5: vertex 5 is outside"),
    ]:
        assert words in manycore("color", "-", input=FIXED + lines, status=1).stderr


def test_public_latin_square_is_completed(manycore, graphs):
    path = graphs / "formats/npbench_qwhdec.order5.holes10.1.col"
    colors = colors_of(manycore, path)
    for vertex, *allowed in (
        line.split()[1:] for line in path.read_text().splitlines() if line[:1] == "f"
    ):
        assert str(colors[vertex] + 1) in allowed


@pytest.fixture
def dense(write):
    edges = nx.gnp_random_graph(150, 0.5, seed=1).edges
    return write("dense.txt", "".join(f"{tail} {head}\n" for tail, head in edges))


def test_search_reports_its_bound(manycore, dense):
    start = manycore.json("color", dense, "--algorithm", "fewest")["colors"]
    flags = "--algorithm", "search", "--effort", "1e6", "--colors", start - 2
    report = manycore.json("color", dense, *flags)
    assert (report["colors"], report["ended_by"]) == (start - 2, "colors")
    assert f"at least {report['lower_bound']} are needed" in manycore("color", dense, *flags).stdout


def test_search_shows_its_progress_on_a_terminal(manycore, dense, monkeypatch, wait_for):
    screen, terminal = pty.openpty()
    monkeypatch.setitem(manycore.env, "TERM", "xterm")
    flags = "--algorithm", "search", "--effort", "1e6"
    with manycore.start("color", dense, *flags, stdout=subprocess.PIPE, stderr=terminal) as process:
        wait_for(lambda: b"colours so far" in os.read(screen, 4096), "progress")
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0] == b""
    os.close(screen)
    os.close(terminal)
    wait_for(lambda: manycore.json("tasks")["total"] == 0, "the search to end")


def test_bench_row_counts_the_graphs_at_their_best_known(manycore_alone, backend, write, tmp_path):
    write("path.col", FIXED)
    write("MANIFEST.tsv", "file\tbest_known\npath.col\t2\nother.mtx\t\n")
    flags = "--smoke", "--backend", backend, "--graphs", tmp_path
    row = manycore_alone.json("bench", "color-search", *flags)
    assert (row["status"], row["graphs"], row["at_best_known"]) == ("ok", 1, 1)
    assert 0 < row["ours"] <= row["baseline"]
