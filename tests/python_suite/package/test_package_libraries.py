"""manycore.color on other libraries' graphs, on meshes, and with presets, sequences and ghosts."""

import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

EDGES = np.random.default_rng(5).integers(0, 60, (200, 2))
NAMED = [(f"n{tail}", f"n{head}") for tail, head in EDGES.tolist()]


def assert_proper(colors, edges):
    assert all(colors[tail] != colors[head] for tail, head in edges if tail != head)


def first_fit(edges, order, preset=()):
    graph, colors = nx.Graph(list(map(tuple, edges))), dict(preset)
    for node in order:
        taken = {colors.get(other) for other in graph.adj.get(node, ())}
        colors.setdefault(node, next(c for c in itertools.count() if c not in taken))
    return colors


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.mark.parametrize("dtype", ["str", "category", "object"])
def test_frame_of_names_gives_a_series(mc, client, pd, dtype):
    frame = pd.DataFrame(NAMED, columns=["adjacency", "tocsr"]).astype(dtype)
    colors = mc.color(frame, client=client)
    assert (set(colors.index), colors.dtype) == (set(np.ravel(NAMED)), np.int32)
    assert_proper(colors, NAMED)


@pytest.mark.parametrize("dtype", ["int64", "Int64", "float64", "uint64"])
def test_frame_of_ids_gives_them_in_rising_order(mc, client, pd, dtype):
    edges = EDGES * 10**12
    colors = mc.color(pd.DataFrame(edges).astype(dtype), client=client)
    assert colors.index.tolist() == np.unique(edges).tolist()
    assert_proper(colors, edges.tolist())
    assert len(mc.color(pd.DataFrame(EDGES).astype(dtype), vertices=70, client=client)) == 70


def test_frames_columns_are_chosen_or_asked_for(mc, client, pd):
    frame = pd.DataFrame(NAMED, columns=["Source", "Target"]).assign(weight=1.5, id=range(200))
    expected = mc.color(frame.iloc[:, :2], client=client)
    unknown = frame.set_axis(["a", "b", "c", "d"], axis=1)
    for form, fields in [
        (frame.iloc[:, ::-1], None),
        (unknown.iloc[:, :3].rename(columns={"c": "weight"}), None),
        (unknown, ("a", "b")),
        (unknown, "a,b"),
        (unknown, (1, 2)),
        (unknown.set_axis(range(4), axis=1), (0, 1)),
    ]:
        assert mc.color(form, fields=fields, client=client).equals(expected)
    gap = frame.assign(Target=frame.Target.mask(frame.index == 7))
    for form, options, words in [
        (unknown, {}, "fields="),
        (unknown, {"fields": "a,z"}, "no single column 'z'"),
        (gap, {}, "'Target' has no vertex in row"),
        (pd.DataFrame([[1, 2], [2, 3]]), {}, "may be edges or a matrix"),
        (pd.DataFrame({"art": [1, 0, 1], "law": [0, 1, 1]}), {"partial": "rows"}, "or a matrix"),
        (pd.DataFrame(EDGES), {"vertices": 9}, "there is no vertex"),
    ]:
        with pytest.raises(mc.InvalidError, match=words):
            mc.color(form, client=client, **options)
    assert mc.color(frame[:0], client=client).empty


def test_frames_of_adjacency_and_of_enrolment(mc, client, pd):
    graph = nx.Graph(NAMED)
    shuffled = nx.to_pandas_adjacency(graph).iloc[:, ::-1]
    assert_proper(mc.color(shuffled, client=client), NAMED)
    enrolment = pd.DataFrame(
        {"student": ["ann", "ann", "bob", "bob", "cy"], "exam": ["art", "bio", "bio", "law", "ann"]}
    )
    fixed = pd.Series({"law": 4, "art": np.nan})
    for form in enrolment, pd.crosstab(enrolment.student, enrolment.exam) != 0:
        slots = mc.color(form, partial="columns", preset=fixed, client=client)
        assert sorted(slots.index) == ["ann", "art", "bio", "law"]
        assert slots["art"] != slots["bio"] != slots["law"] == 4


@pytest.mark.parametrize("directed", [False, True])
def test_igraph_gives_an_array(mc, client, directed):
    graph = pytest.importorskip("igraph").Graph(70, EDGES.tolist(), directed)
    colors = mc.color(graph, client=client)
    assert colors.shape == (70,)
    assert_proper(colors, EDGES)
    assert mc.color(type(graph)(), client=client).size == 0
    graph.vs["name"] = [f"n{vertex}" for vertex in range(70)]
    for vertex in "n3", 3:
        assert mc.color(graph, preset={vertex: 9}, client=client)[3] == 9


@pytest.mark.parametrize("kind", ["PyGraph", "PyDiGraph"])
def test_rustworkx_gives_a_dict_of_its_indices(mc, client, kind):
    graph = getattr(pytest.importorskip("rustworkx"), kind)()
    assert mc.color(graph, client=client) == {}
    graph.extend_from_edge_list(list(map(tuple, EDGES.tolist())))
    graph.remove_nodes_from([0, 7, 8])
    colors = mc.color(graph, client=client, preset={9: 5})
    assert (colors.keys(), colors[9]) == (set(graph.node_indices()), 5)
    assert_proper(colors, graph.edge_list())


def test_sequence_and_preset_by_number_and_by_name(mc, client, tmp_path):
    order, preset = np.random.default_rng(1).permutation(60), {3: 7, 11: 0}
    colors = mc.color(EDGES, vertices=60, sequence=order, preset=preset, client=client)
    assert dict(enumerate(colors)) == first_fit(EDGES, order, preset)
    as_array = [preset.get(vertex, -1) for vertex in range(60)]
    assert (mc.color(EDGES, sequence=list(order), preset=as_array, client=client) == colors).all()
    graph = nx.Graph(NAMED)
    expected = first_fit(NAMED, sorted(graph), {"n3": 7})
    assert (
        mc.color(graph, sequence=iter(sorted(graph)), preset={"n3": 7}, client=client) == expected
    )
    nx.write_edgelist(graph, tmp_path / "g.txt", data=False)
    read = mc.read_graph(tmp_path / "g.txt")
    colors = mc.color(read, sequence=sorted(graph), preset={"n3": 7}, client=client)
    assert dict(zip(read.names, colors, strict=True)) == expected


@pytest.mark.parametrize(
    ("graph", "options", "words"),
    [
        (nx.Graph(NAMED), {"preset": {"nobody": 1}}, "'nobody', which is no vertex"),
        (EDGES, {"preset": {60: 1}}, "0 to 59"),
        (EDGES, {"preset": {-1: 1}}, "0 to 59"),
        (EDGES, {"preset": {1: 0.5}}, "whole numbers"),
        (EDGES, {"preset": [0, 1]}, "each of the 60"),
        (EDGES, {"sequence": [0] * 60}, "more than once"),
        ([(0, 1)], {"preset": [2, 2]}, "must differ"),
        (nx.Graph([(7, "art")]), {"preset": {7: 1, "art": 1}}, "7 and 'art' must differ.*colour 1"),
        (nx.Graph([(7, "art")]), {"sequence": ["art", "art"]}, "has 'art' more than once"),
    ],
)
def test_wrong_presets_and_sequences_are_refused(mc, client, graph, options, words):
    with pytest.raises(mc.InvalidError, match=words):
        mc.color(graph, client=client, **options)


def test_dimacs_file_brings_its_preset(mc, client, tmp_path):
    (tmp_path / "g.col").write_text("p edge 4 3\ne 1 2\ne 2 3\ne 3 4\nf 1 3\nf 4 3\n")
    for graph in tmp_path / "g.col", mc.read_graph(tmp_path / "g.col"):
        assert mc.color(graph, client=client)[[0, 3]].tolist() == [2, 2]
    lists = "".join(f"f {vertex} 1 2\n" for vertex in (1, 2, 3))
    (tmp_path / "g.col").write_text("p edge 3 3\ne 1 2\ne 2 3\ne 3 1\n" + lists)
    with pytest.raises(mc.Error, match="allow 2 colours"):
        mc.color(tmp_path / "g.col", client=client)


def test_ghost_columns_get_no_colour_and_keep_theirs(mc, client):
    local = sp.csr_array([[0, 1, 1, 0], [1, 0, 0, 1]])
    with pytest.raises(mc.InvalidError, match="ghosts=True"):
        mc.color(local, client=client)
    assert sorted(mc.color(local, ghosts=True, client=client)) == [0, 1]
    assert sorted(mc.color(local, ghosts=True, preset={2: 0, 3: 0}, client=client)) == [1, 2]


def test_elements_of_one_colour_share_no_node(mc, client):
    points = np.arange(6**3).reshape(6, 6, 6)
    corners = itertools.product([slice(-1), slice(1, None)], repeat=3)
    bricks = np.stack([points[corner].ravel() for corner in corners], axis=1)
    padded = np.where((np.arange(8) > 3) & (bricks[:, :1] % 2 == 1), -1, bricks)
    ragged = [[node for node in element if node >= 0] for element in padded.tolist()]
    for mesh in bricks, bricks * 10**10, bricks + 1.0, np.asfortranarray(bricks), padded, ragged:
        colors = mc.color_elements(mesh, client=client)
        uses = [(c, node) for c, nodes in zip(colors, mesh, strict=True) for node in nodes]
        uses = [use for use in uses if use[1] >= 0]
        assert len(set(uses)) == len(uses)
    assert mc.color_elements(bricks, client=client, algorithm="fewest").max() == 7
    assert mc.color_elements([[0, -1], [1, -1]], client=client).tolist() == [0, 0]
    assert mc.color_elements(np.empty((0, 4), int), client=client).size == 0
    with pytest.raises(mc.InvalidError, match="whole numbers"):
        mc.color_elements(bricks / 7, client=client)
    with pytest.raises(mc.InvalidError, match="color_elements"):
        mc.color(bricks, client=client)


def test_a_preset_that_could_fix_the_wrong_exam_is_refused(mc, client, tmp_path):
    pd = pytest.importorskip("pandas")
    (tmp_path / "exams.csv").write_text("student,exam\n10,1\n10,2\n11,2\n11,3\n")
    exams = mc.read_graph(tmp_path / "exams.csv", header=True, partial="columns")
    assert mc.color(exams, preset={"1": 5}, client=client)[0] == 5
    for preset, message in [
        ({1: 5}, "give names as strings, such as '1'"),
        (pd.Series([4, 2], ["1", "1"]), "gives '1' both 4 and 2"),
        (pd.DataFrame({"exam": ["1"], "slot": [4]}), "set_index"),
    ]:
        with pytest.raises(mc.InvalidError, match=message):
            mc.color(exams, preset=preset, client=client)
