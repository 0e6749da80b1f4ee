"""Graph files as other programs write them: each is read rightly, or its refusal's hint works."""

import re
import subprocess
import types

import networkx
import numpy as np
import pytest
import scipy.io
import scipy.sparse

PETERSEN = networkx.petersen_graph()
PATTERN = "%%MatrixMarket matrix coordinate pattern general\n"
PATH_RB = """path of four, lower triangle                                            PATH4
             2             1             1             0
psa                        4             4             7             0
(10I8)          (10I8)
       1       3       5       7       8
       1       2       2       3       3       4       4
"""


def text(content):
    return lambda path: path.write_text(content)


def lgl(path):
    heads = [f"# v{v}\n" + "".join(f"v{w} 1\n" for w in PETERSEN[v] if w > v) for v in PETERSEN]
    path.write_text("".join(heads) + "# lone\n")


def matrix(write, form="csc"):
    pattern = networkx.to_scipy_sparse_array(PETERSEN, dtype=float, format=form)
    return lambda path: write(path, pattern)


def counts(manycore, *arguments, **keywords):
    report = manycore.json("color", *arguments, **keywords)
    return report["vertices"], report["edges"]


def refusal(manycore, path, write, cause):
    write(path)
    message = manycore("color", path, status=1).stderr
    assert cause in message
    return message


READ = {
    "buses.csv": (text("line,from_bus,to_bus\n71,10,11\n72,11,12\n73,12,10\n"), (3, 3)),
    "octave.txt": (
        text("# type: sparse matrix\n# nnz: 3\n# rows: 5\n# columns: 5\n2 1 1\n3 2 1\n1 3 1\n\n"),
        (5, 3),
    ),
    "band.col": (text("p band 4 3\ne 1 1 9\ne 1 2 4\ne 3 4 1\nn 1 2\n"), (4, 2)),
    "fortran.mtx": (
        text(PATTERN.replace("pattern", "real") + "4 4 3\n1 2 0.1-100\n2 3 1.0D+00\n3 4 1\n"),
        (4, 3),
    ),
    "grid.edgelist": (lambda p: networkx.write_edgelist(networkx.grid_2d_graph(3, 3), p), (9, 12)),
}


@pytest.mark.parametrize("name", READ)
def test_what_is_certain_is_read(manycore, tmp_path, name):
    write, expected = READ[name]
    write(tmp_path / name)
    assert counts(manycore, tmp_path / name) == expected


def test_summary_says_which_columns_were_taken(manycore):
    table = "line,from_bus,to_bus\n71,10,11\n"
    assert "columns 2 'from_bus' and 3 'to_bus'" in manycore("color", "-", input=table).stdout
    report = manycore.json("color", "-", input=table)
    assert (report["fields"], report["headings"]) == ([2, 3], ["from_bus", "to_bus"])
    assert "columns 1 and 2" in manycore("color", "-", input="1 2 5\n").stdout


FLAGS = {
    "ids.csv": ("flight,dep,arr\n903,1,2\n17,2,3\n5,3,1\n", "not clear", (3, 3)),
    "triples.sif": ("a pp b\na pp c\nd pp e\n", "not clear", (5, 3)),
    "fixed.col": ("p edge 4 3\ne 1 2\ne 2 3\ne 3 4\nf 1 3\nf 4 2 3\n", "list of its own", (4, 3)),
    "no-size.mtx": (PATTERN + "% 4 5 5\n2 1\n3 2\n4 3\n5 1\n", "size line is missing", (5, 4)),
    "countries.csv": ("from,to\nZA,NA\nNA,AO\n", "missing value", (3, 2)),
}


@pytest.mark.parametrize("name", FLAGS)
def test_flag_in_the_hint_works(manycore, tmp_path, name):
    content, cause, expected = FLAGS[name]
    message = refusal(manycore, tmp_path / name, text(content), cause)
    assert counts(manycore, tmp_path / name, *re.search(r"--\w+ [\w,]+", message)[0].split()) == (
        expected
    )


EDITS = {
    "tags.txt": (
        "ann #rain\n#rain bob\nbob ann\n#sun ann\ncy #sun\n",
        "such names in double quotes",
        (r"#\w+", r'"\g<0>"'),
        (5, 5),
    ),
    "r.csv": (
        '"","from","to"\n"1","Ann","Bob"\n"2","Bob","Cy"\n"3","Di",NA\n"4","Ed",NA\n',
        "repeat its other vertex there",
        (r'("\w+"),NA', r"\1,\1"),
        (5, 2),
    ),
    "zero.mtx": (
        PATTERN + "4 4 4\n0 1\n1 2\n2 3\n3 0\n",
        "counts from 0, add 1 to each index",
        (r"(?m)^(\d) (\d)$", lambda m: f"{int(m[1]) + 1} {int(m[2]) + 1}"),
        (4, 4),
    ),
    "tuples.txt": ("(1, 2)\n(2, 3)\n", "no quotes or brackets", (r"[()]", ""), (3, 2)),
}


@pytest.mark.parametrize("name", EDITS)
def test_edit_in_the_hint_works(manycore, tmp_path, name):
    content, hint, edit, expected = EDITS[name]
    refusal(manycore, tmp_path / name, text(content), hint)
    assert counts(manycore, "-", input=re.sub(*edit, content)) == expected


COMMANDS = {
    "petersen.txt": (lgl, "LGL", (11, 15)),
    "star.lgl": (text("# hub\na\nb\n"), "LGL", (3, 2)),
    "path.rb": (text(PATH_RB), "Rutherford-Boeing", (4, 3)),
    "petersen.rua": (matrix(scipy.io.hb_write), "Rutherford-Boeing", (10, 15)),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_command_in_the_hint_works(manycore, tmp_path, name):
    write, cause, expected = COMMANDS[name]
    script = re.search(r"awk '(.*?)'", refusal(manycore, tmp_path / name, write, cause))[1]
    converted = subprocess.check_output(["awk", script, tmp_path / name], text=True)
    assert counts(manycore, "-", input=converted) == expected


def table(method):
    def write(path):
        pytest.importorskip("pyarrow")
        getattr(
            pytest.importorskip("pandas").DataFrame(PETERSEN.edges, columns=["a", "b"]), method
        )(path)

    return write


def through_networkx(write, **keywords):
    return lambda path: write(PETERSEN, path, **keywords)


CALLS = {
    "g.adjlist": (through_networkx(networkx.write_adjlist), "neighbours"),
    "tabs.txt": (through_networkx(networkx.write_adjlist, delimiter="\t"), "neighbours"),
    "gephi.csv": (
        text("".join(f"v{v};" + ";".join(f"v{w}" for w in PETERSEN[v]) + "\n" for v in PETERSEN)),
        "neighbours",
    ),
    "ragged.csv": (
        lambda p: networkx.write_adjlist(
            networkx.relabel_nodes(PETERSEN, "v{}".format), p, delimiter=","
        ),
        "neighbours",
    ),
    "multiline.txt": (through_networkx(networkx.write_multiline_adjlist), "NetworkX"),
    "g.graphml": (through_networkx(networkx.write_graphml), "GraphML"),
    "g.gexf": (through_networkx(networkx.write_gexf), "GEXF"),
    "g.gml": (through_networkx(networkx.write_gml), "GML"),
    "g.net": (through_networkx(networkx.write_pajek), "Pajek"),
    "g.npy": (lambda path: np.save(path, PETERSEN.edges), "NumPy"),
    "g.npz": (lambda path: np.savez(path, edges=PETERSEN.edges), "NumPy"),
    "csc.npz": (matrix(scipy.sparse.save_npz), "SciPy"),
    "coo.npz": (matrix(scipy.sparse.save_npz, "coo"), "SciPy"),
    "g.mat": (matrix(lambda path, a: scipy.io.savemat(path, {"A": a})), "MATLAB"),
    "g.parquet": (table("to_parquet"), "Parquet"),
    "g.feather": (table("to_feather"), "Feather"),
}


@pytest.mark.filterwarnings("ignore:The default value for `spmatrix`")  # loadmat's; both work
@pytest.mark.parametrize("name", CALLS)
def test_python_call_in_the_hint_works(manycore, mc, client, tmp_path, name):
    message = refusal(manycore, path := tmp_path / name, *CALLS[name])
    call = re.search(r"manycore\.color\(.*[\])]\)", message)[0]
    scope = {"networkx": networkx, "numpy": np, "scipy": scipy, "path": path, "NAME": "A"}
    if "pandas" in call:
        scope["pandas"] = pytest.importorskip("pandas")
    scope["manycore"] = types.SimpleNamespace(color=lambda g: (g, mc.color(g, client=client)))
    given, colors = eval(call, scope)
    is_edges = isinstance(given, np.ndarray) or "pandas" in call
    graph = networkx.Graph(np.asarray(given).tolist() if is_edges else given)
    assert (len(colors), graph.number_of_edges()) == (10, 15)
    assert all(colors[v] != colors[w] for v, w in graph.edges)


def test_one_column_is_no_graph(manycore):
    done = manycore("color", "-", "--header", "yes", input="clash\nBio\nArt\nArt\n", status=1)
    assert "the rows have one field" in done.stderr


@pytest.mark.parametrize(("students", "exams"), [("abc", "MBAL"), ("123", "2317")])
def test_partial_colors_one_column_of_a_list(manycore, tmp_path, students, exams):
    path, out = tmp_path / "enrol.csv", tmp_path / "out.tsv"
    taken = {students[0]: exams[:2], students[1]: exams[1:3], students[2]: exams[::3]}
    path.write_text("student,exam\n" + "".join(f"{s},{e}\n" for s in taken for e in taken[s]))

    def colors_of(side):
        options = (path, "--partial", side, "--header", "yes")
        manycore("color", *options, "-o", out)
        manycore("color", *options, "--verify", out)
        return dict(line.split("\t") for line in out.read_text().splitlines())

    colors = colors_of("columns")
    assert sorted(colors) == sorted(exams)
    assert all(colors[first] != colors[second] for first, second in taken.values())
    colors = colors_of("rows")
    assert sorted(colors) == sorted(students)
    assert colors[students[0]] not in (colors[students[1]], colors[students[2]])
