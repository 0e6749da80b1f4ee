"""manycore.color, on each kind of graph."""

import gzip

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

EDGES = np.random.default_rng(3).integers(0, 300, (2000, 2))
MATRIX = sp.coo_array((np.ones(len(EDGES)), EDGES.T), shape=(300, 300))


def assert_proper(colors, edges, count):
    assert (colors.dtype, colors.shape) == (np.int32, (count,))
    tails, heads = np.transpose(edges)
    assert (colors[tails] != colors[heads])[tails != heads].all()
    assert set(colors) == set(range(colors.max() + 1))


@pytest.mark.parametrize(
    "graph",
    [
        EDGES,
        EDGES.astype(np.uint16),
        EDGES.tolist(),
        MATRIX,
        sp.csc_matrix(MATRIX),
        (MATRIX + MATRIX.T).tocsr(),
    ],
    ids=["edges", "narrow-edges", "list", "unsymmetric-coo", "csc", "csr"],
)
def test_arrays_and_matrices(mc, client, graph):
    assert_proper(mc.color(graph, client=client), EDGES, 300)


@pytest.mark.parametrize("algorithm", ["fast", "two-stage", "fewest"])
def test_options_reach_the_colourer(mc, client, algorithm):
    colors = mc.color(MATRIX, client=client, algorithm=algorithm, seed=5, priority="high")
    assert_proper(colors, EDGES, 300)


def test_distance_two_and_partial(mc, client):
    star = [(0, leaf) for leaf in range(1, 9)]
    assert sorted(mc.color(star, client=client, distance=2)) == list(range(9))
    jacobian = sp.random_array((40, 70), density=0.1, random_state=4)
    colors = mc.color(jacobian, client=client, partial="columns")
    assert_proper(colors, np.transpose((jacobian.T @ jacobian).nonzero()), 70)


def test_64_bit_indices(mc, client):
    csr = MATRIX.tocsr()
    csr.indptr, csr.indices = csr.indptr.astype(np.int64), csr.indices.astype(np.int64)
    assert_proper(mc.color(csr, client=client), EDGES, 300)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph])
@pytest.mark.parametrize("name", [int, lambda vertex: ("node", vertex)], ids=["numbers", "tuples"])
def test_networkx_gets_a_dict(mc, client, kind, name):
    graph = kind([(name(tail), name(head)) for tail, head in EDGES.tolist()])
    graph.add_node("alone")
    colors = mc.color(graph, client=client)
    assert colors.keys() == set(graph)
    assert all(type(color) is int for color in colors.values())
    assert all(colors[tail] != colors[head] for tail, head in graph.edges() if tail != head)


def test_networkx_numbered_in_order(mc, client):
    colors = mc.color(nx.complete_graph(6), client=client)
    assert sorted(colors) == sorted(colors.values()) == list(range(6))


def test_graphs_without_edges(mc, client):
    assert mc.color(nx.Graph(), client=client) == {}
    assert mc.color([], client=client).size == 0
    assert mc.color([], vertices=3, client=client).tolist() == [0, 0, 0]


def test_files(mc, client, tmp_path):
    scipy.io.mmwrite(tmp_path / "g.mtx", MATRIX)
    assert_proper(mc.color(tmp_path / "g.mtx", client=client), EDGES, 300)
    (tmp_path / "g.csv.gz").write_bytes(gzip.compress("w,a,b\n1,ann,zoë\n2,zoë,cy\n".encode()))
    graph = mc.read_graph(tmp_path / "g.csv.gz", fields="a,b")
    colors = dict(zip(graph.names, mc.color(graph, client=client), strict=True))
    assert colors["ann"] != colors["zoë"] != colors["cy"]
    by_path = mc.color(str(tmp_path / "g.csv.gz"), fields="a,b", client=client)
    assert by_path.tolist() == list(colors.values())
    assert mc.read_graph(tmp_path / "g.csv.gz", fields=(2, 3), header=True).names == graph.names
    np.savetxt(tmp_path / "edges.txt", EDGES)
    assert_proper(
        mc.color(np.loadtxt(tmp_path / "edges.txt"), vertices=300, client=client), EDGES, 300
    )


def test_bad_files_are_named(mc, client, tmp_path):
    with pytest.raises(mc.NotFoundError, match=r"missing\.mtx"):
        mc.color(tmp_path / "missing.mtx", client=client)
    (tmp_path / "bad.mtx").write_text(
        "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 9\n"
    )
    with pytest.raises(mc.InvalidError, match=r"bad\.mtx:3"):
        mc.color(tmp_path / "bad.mtx", client=client)


@pytest.mark.parametrize(
    ("graph", "keywords", "words"),
    [
        (np.eye(3), {}, r"shape \(n, 2\)"),
        ([(0, -1)], {}, "numbered from 0"),
        ([(0, 2**40)], {}, "numbered from 0"),
        ([(0, 5)], {"vertices": 3}, "from 0 to 2"),
        (sp.coo_array((2, 3)), {}, "partial"),
        ([(0, 1)], {"algorithm": "fastest"}, "fast"),
    ],
)
def test_wrong_graphs_are_refused(mc, client, graph, keywords, words):
    with pytest.raises(mc.InvalidError, match=words):
        mc.color(graph, client=client, **keywords)
