"""manycore color. Colourings are checked here again, with NumPy and SciPy alone."""

import bz2
import concurrent.futures
import csv
import gzip
import io
import itertools
import json
import lzma
import re

import numpy as np
import pytest
import scipy.io
import scipy.sparse

TRIANGLE = "a b\nb c\nc a\nc d\n"


def read_colors(path):
    return {name: int(color) for name, color in (line.split("\t") for line in lines_of(path))}


def lines_of(path):
    return path.read_text().splitlines()


def color_array(path):
    return np.array(list(read_colors(path).values()), dtype=int)


@pytest.fixture
def triangle(tmp_path):
    (tmp_path / "triangle.txt").write_text(TRIANGLE)
    return tmp_path / "triangle.txt"


@pytest.fixture
def matrix(tmp_path):
    """Writes a random pattern as matrix.mtx."""

    def write(rows, columns):
        pattern = np.random.default_rng(1).random((rows, columns)) < 0.04
        scipy.io.mmwrite(tmp_path / "matrix.mtx", scipy.sparse.coo_matrix(pattern.astype(int)))
        return tmp_path / "matrix.mtx", pattern

    return write


def clashes(conflicts, colors):
    different = ~np.eye(len(colors), dtype=bool)
    return (conflicts & different & (colors[:, None] == colors)).sum()


def test_colors_carry_the_names_of_the_input(manycore, daemon, triangle, tmp_path):
    report = manycore.json("color", triangle, "-o", tmp_path / "out.tsv")
    colors = read_colors(tmp_path / "out.tsv")
    assert sorted(colors) == list("abcd")
    assert {colors[name] for name in "abc"} == {0, 1, 2}
    assert colors["c"] != colors["d"]
    expected = {"vertices": 4, "edges": 4, "colors": 3, "valid": True, "algorithm": "fast"}
    assert report.items() >= {**expected, "backend": daemon.status()["backend"]}.items()


def test_pipes_keep_the_summary_out_of_the_colors(manycore):
    done = manycore("color", "-", "-o", "-", "--json", input=TRIANGLE + "a a\nb a\n")
    assert [line.split("\t")[0] for line in done.stdout.splitlines()] == list("abcd")
    assert json.loads(done.stderr).items() >= {"loops": 1, "repeats": 1}.items()


def test_private_daemon_stands_in_and_says_so(manycore_alone, triangle):
    done = manycore_alone("color", triangle, "--backend", "cpu", "--json")
    assert "private daemon" in done.stderr
    assert json.loads(done.stdout)["backend"] == "cpu"


@pytest.mark.parametrize("options", [(), ("--seed", 3)])
def test_only_a_large_graph_waits_for_a_gpu(manycore_alone, triangle, tmp_path, options):
    done = manycore_alone("color", *options, triangle, "--json")
    assert "small graph" in done.stderr
    assert json.loads(done.stdout).items() >= {"backend": "cpu", "colors": 3}.items()
    (tmp_path / "large.col").write_text("p edge 1999999 1\ne 1 2\n")  # its arcs tip the scales
    done = manycore_alone("color", *options, tmp_path / "large.col", "--json")
    assert "for this call" in done.stderr
    assert json.loads(done.stdout)["colors"] == 2


def test_named_socket_never_falls_back(manycore_alone, triangle, tmp_path):
    assert (
        "absent"
        in manycore_alone("color", triangle, "--socket", tmp_path / "absent", status=1).stderr
    )


def test_any_parameter_is_an_option_before_or_after_the_graph(manycore, matrix):
    path, _ = matrix(80, 80)
    options = ["--algorithm", "two-stage", "--serial-below=0.9", "--order", "natural"]
    text = manycore("color", *options, "--verbose", path, "--seed", 3).stdout
    for words in ("settled", "recolourings per vertex", "serial stage took over", "two-stage"):
        assert words in text
    assert "--serial-below" in manycore("color", "--help").stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--algoritm", "fast"], "did you mean '--algorithm'"),
        (["--balanse"], "did you mean '--balance'"),
        (["--algorithm", "fewst"], "did you mean 'fewest'"),
        (["--distance", "3"], "1 to 2"),
        (["--format", "jpeg"], "edgelist"),
        (["another.mtx"], "unexpected"),
    ],
)
def test_wrong_usage_is_exit_2(manycore, triangle, options, words):
    assert words in manycore("color", *options, triangle, status=2).stderr


def test_failures_are_exit_1_and_leave_no_output(manycore, triangle, tmp_path):
    broken, out = tmp_path / "broken.col", tmp_path / "out.tsv"
    broken.write_text("p edge 3 2\ne 1 2\ne 1 9\n")
    assert "broken.col:3: " in manycore("color", broken, "-o", out, status=1).stderr
    assert "absent.mtx" in manycore("color", tmp_path / "absent.mtx", "-o", out, status=1).stderr
    assert not out.exists()
    assert "is the input" in manycore("color", triangle, "-o", triangle, status=1).stderr
    assert triangle.read_text() == TRIANGLE
    assert "is a folder" in manycore("color", triangle, "-o", tmp_path, status=1).stderr
    assert "No space" in manycore("color", triangle, "-o", "/dev/full", status=1).stderr


def test_no_input_is_overwritten_under_any_name(manycore, triangle, tmp_path):
    given = tmp_path / "given.tsv"
    manycore("color", triangle, "-o", given)
    before = given.read_text()
    (tmp_path / "soft").symlink_to(given)
    (tmp_path / "hard").hardlink_to(triangle)
    for flag in ("-o", "--permutation"):
        for path in (given, tmp_path / "soft", tmp_path / "hard"):
            done = manycore("color", triangle, "--verify", given, flag, path, status=1)
            assert "is the input" in done.stderr
        with triangle.open() as stdin:
            done = manycore("color", "-", flag, triangle, stdin=stdin, status=1)
        assert "is the input" in done.stderr
    assert (given.read_text(), triangle.read_text()) == (before, TRIANGLE)


def test_no_command_writes_to_a_file_that_it_reads(manycore, triangle, tmp_path):
    token, given, samples, task = (tmp_path / name for name in ("token", "given", "x.u8", "task"))
    manycore("color", triangle, "-o", given)
    token.write_text("secret")
    samples.write_bytes(bytes(4))
    task.write_text("[task]\nfunction = probe.copy\ninput = x.u8\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for read in ("--token-file", "--cacert"):
        for command in (
            ("color", triangle, "-o"),
            ("color", triangle, "--permutation"),
            ("trace", "-o"),
        ):
            assert "is the input" in manycore(*command, token, read, token, status=1).stderr
    for path, *command in (
        (triangle, "color", triangle, "--json"),
        (given, "color", triangle, "--verify", given),
        (token, "status", "--token-file", token),
        (task, "submit", task),
        (task, "bench", "--task", task, "--smoke"),
        (samples, "submit", task),
        (samples, "plugin", "check", samples),
    ):
        for stream in ("stdout", "stderr"):
            with path.open("a") as file:
                manycore(*command, status=1, capture_output=False, **{stream: file})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_two_outputs_need_two_files(manycore, triangle, tmp_path):
    (tmp_path / "here").symlink_to(tmp_path)
    out = tmp_path / "out"
    for other in (out, f"{tmp_path}/./out", tmp_path / "here/out"):
        done = manycore("color", triangle, "-o", out, "--permutation", other, status=2)
        assert "are one file" in done.stderr
    assert not out.exists()
    manycore("color", triangle, "-o", "-", "--permutation", "/dev/stdout", status=2)


@pytest.mark.parametrize(("vertices", "colors"), [(0, 0), (1, 1)])
def test_graphs_without_edges(manycore, vertices, colors):
    report = manycore.json("color", "-", input=f"p edge {vertices} 0\n")
    assert (report["vertices"], report["colors"], report["valid"]) == (vertices, colors, True)


def test_csv_is_csv_and_verify_reads_it_back(manycore, tmp_path):
    names = ["plain", "a, b", 'say "hi"', '"', "semi;colon", "two words", "#1", "end,", "7"]
    graph, out = tmp_path / "g.csv", tmp_path / "c.csv"
    with graph.open("w", newline="") as file:
        rows = [("from", "to"), *itertools.pairwise(names)]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    manycore("color", graph, "--header=yes", "-o", out)
    colors = dict(csv.reader(lines_of(out), strict=True))
    assert sorted(colors) == sorted(names)
    assert all(colors[a] != colors[b] for a, b in rows[1:])
    assert manycore.json("color", graph, "--header=yes", "--verify", out)["valid"]


@pytest.mark.parametrize("name", ["p.npy", "p.csv"])
def test_a_permutation_is_not_named_for_another_format(manycore, triangle, tmp_path, name):
    done = manycore("color", triangle, "--permutation", tmp_path / name, status=1)
    assert "end the name in .txt" in done.stderr
    assert not (tmp_path / name).exists()


def test_permutation_groups_the_vertices(manycore, matrix, tmp_path):
    path, _ = matrix(80, 80)
    manycore("color", path, "--balance", "-o", tmp_path / "c", "--permutation", tmp_path / "p")
    colors = color_array(tmp_path / "c")
    head, offsets, order = (np.array(line.split(), dtype=int) for line in lines_of(tmp_path / "p"))
    assert list(head) == [80, colors.max() + 1]
    assert sorted(order) == list(range(80))
    assert (colors[order] == np.repeat(range(head[1]), np.diff(offsets))).all()


RULES = {
    "--distance=1": lambda m: m | m.T,
    "--distance=2": lambda m: (m | m.T) | (m | m.T) @ (m | m.T),
    "--partial=rows": lambda m: m @ m.T,
    "--partial=columns": lambda m: m.T @ m,
}


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_is_met_and_verified(manycore, manycore_alone, matrix, tmp_path, rule):
    path, pattern = matrix(60, 90 if "partial" in rule else 60)
    conflicts, out = RULES[rule](pattern), tmp_path / "out.tsv"
    manycore("color", path, rule, "-o", out)
    colors = color_array(out)
    assert not clashes(conflicts, colors)

    def verify(given, status):
        out.write_text("".join(f"{color}\n" for color in given))
        return manycore_alone("color", path, rule, "--verify", out, "--json", status=status)

    assert json.loads(verify(colors * 100_000, 0).stdout)["colors"] == len(set(colors))
    # One clash alone, and at distance 2 between vertices that are not neighbours.
    pairs = np.triu(conflicts & ~(pattern | pattern.T) if rule == "--distance=2" else conflicts, 1)
    first, second = np.argwhere(pairs)[-1]
    spoilt = np.arange(len(colors))
    spoilt[second] = first
    done = verify(spoilt, 1)
    assert json.loads(done.stdout)["valid"] is False
    assert f"{first + 1} and {second + 1} " in done.stderr


def unpack(path):
    opener = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}.get(path.suffix, open)
    with opener(path, "rb") as file:
        return file.read()


def table(text, columns, comments):
    """Columns of names: numbers if they all are, which is much quicker, and otherwise text."""
    options = {"usecols": columns, "comments": None, "ndmin": 2}
    text = re.sub(rb"(?m)^[ \t]*[" + comments + rb"].*", b"", text.replace(b",", b" "))
    try:
        return np.loadtxt(io.BytesIO(text), np.int64, **options)
    except ValueError:
        return np.array([line.split() for line in text.splitlines() if line.strip()])[:, columns]


def metis_edges(data):
    head, *rows = (line.split() for line in re.sub(rb"(?m)^%.*\n", b"", data).lstrip().splitlines())
    sizes, weights, edge_weights = map(int, f"{int(head[2]) if head[2:] else 0:03}")
    skipped = sizes + weights * (int(head[3]) if head[3:] else 1)
    others = [np.array(row[skipped :: 1 + edge_weights], np.int64) for row in rows]
    vertices = np.repeat(np.arange(len(rows)) + 1, list(map(len, others)))
    return np.column_stack([vertices, np.concatenate(others)])


def binary_dimacs_edges(data):
    length, rest = data.split(b"\n", 1)
    bits, edges, row = np.unpackbits(np.frombuffer(rest[int(length) :], np.uint8)), [], 0
    while len(bits):
        edges += [(row + 1, column + 1) for column in np.flatnonzero(bits[:row])]
        bits, row = bits[(row // 8 + 1) * 8 :], row + 1
    return np.array(edges)


def edges_of(data, kind):
    """Pairs of names, from each format's definition."""
    if kind == "mtx" and b" array " in data[:100]:
        return np.argwhere(scipy.io.mmread(io.BytesIO(data), spmatrix=False)) + 1
    if kind == "mtx":
        return table(data, [0, 1], b"%")[1:]
    if kind == "metis":
        return metis_edges(data)
    if kind == "dimacs-binary":
        return binary_dimacs_edges(data)
    if kind == "dimacs":
        return table(data, [1, 2], b"b-df-z")
    return table(data, [0, 1], b"cp" if kind == "pace" else b"#%")


def test_public_graphs_give_their_counts_and_valid_colors(manycore, graphs, tmp_path):
    def check(row):
        path, out = graphs / row["file"], tmp_path / (row["file"].replace("/", "-") + ".tsv")
        report = manycore.json("color", path, "-o", out)
        vertices, edge_count = int(row["vertices"]), int(row["edges"])
        assert (report["vertices"], report["edges"]) == (vertices, edge_count), path
        colors = table(out.read_bytes(), [0, 1], b"#")
        names, colors = colors[np.argsort(colors[:, 0])].T
        assert (len(names), len(np.unique(colors))) == (vertices, report["colors"]), path
        edges = edges_of(unpack(path), row["format"])
        ends = np.searchsorted(names, edges)
        assert (names[ends] == edges).all(), path
        first, second = ends[ends[:, 0] != ends[:, 1]].T
        assert len(first) >= edge_count, path
        assert (colors[first] != colors[second]).all(), path

    with (graphs / "MANIFEST.tsv").open() as file:
        squares = [row for row in csv.DictReader(file, delimiter="\t") if row["vertices"]]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert len(list(pool.map(check, squares))) > 0


def test_colors_go_to_an_array_and_come_back(manycore, triangle, tmp_path):
    manycore("color", triangle, "-o", array := tmp_path / "colors.npy")
    manycore("color", triangle, "-o", text := tmp_path / "colors.tsv")
    assert np.load(array).tolist() == color_array(text).tolist()
    manycore("color", triangle, "--verify", array)
    for colors, words in [([0, 1, 1, 0], "b"), ([0, 1, 2], "give 4"), ([0, 1, 2, -1], "element 3")]:
        np.save(array, np.int64(colors))
        assert words in manycore("color", triangle, "--verify", array, status=1).stderr


def test_backend_takes_the_running_daemon_if_that_has_it(
    daemon, manycore_alone, triangle, tmp_path
):
    (tmp_path / "manycore.sock").symlink_to(daemon.socket)
    own = daemon.status()["backend"]
    for asked in ("auto", own, "cpu" if own == "cuda" else "cuda"):
        before = daemon.status()["tasks"]["submitted"]
        env = {"XDG_RUNTIME_DIR": str(tmp_path)}
        done = manycore_alone("color", triangle, "--backend", asked, env=env, status=None)
        assert daemon.status()["tasks"]["submitted"] - before == (asked in ("auto", own))
        assert "the daemon's back end" not in done.stderr
