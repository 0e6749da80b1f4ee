"""Jacobians and Hessians come back exactly. Their values are whole numbers, so sums are exact."""

import concurrent.futures
import lzma
import pickle
import re

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp


def with_values(pattern, seed=0, symmetric=False):
    matrix = sp.csr_array(pattern, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.data[:] = np.random.default_rng(seed).integers(1, 1000, matrix.nnz)
    return sp.csr_array(matrix + matrix.T) if symmetric else matrix


def assert_same(found, matrix):
    assert isinstance(found, sp.csr_array)
    assert (found.shape, found.nnz) == (matrix.shape, matrix.nnz)
    assert (found != matrix).nnz == 0


def assert_recovers(plan, matrix):
    """With both sides' seeds, of which either may have no column."""
    seeds = np.zeros((matrix.shape[1], 0)) if plan.seeds is plan.row_seeds else plan.seeds
    assert seeds.shape[1] + plan.row_seeds.shape[1] == plan.count
    assert_same(plan.recover(matrix @ seeds, matrix.T @ plan.row_seeds), matrix)


def arrowhead(size):
    matrix = sp.lil_array(sp.eye_array(size))
    matrix[0, :] = matrix[:, 0] = 1
    return with_values(matrix, symmetric=True)


def band(size, width):
    return sp.diags_array([1.0] * width, offsets=np.arange(width) - width // 2, shape=(size, size))


def random_pattern(seed, square=False):
    """Of any density, with empty lines and now and then dense ones."""
    dice = np.random.default_rng(seed)
    rows, columns = [dice.integers(1, 60)] * 2 if square else dice.integers(1, 60, 2)
    dense = dice.random((rows, columns)) < dice.random() ** 3
    dense[dice.integers(rows, size=seed % 3)] = dense[:, dice.integers(columns, size=seed % 2)] = 1
    return dense


@pytest.mark.parametrize(
    "options",
    [{}, {"partial": "rows"}, {"partial": "both"}, {"partial": "both", "kind": "acyclic"}],
    ids=str,
)
def test_random_jacobians(mc, client, options):
    for seed in range(30):
        matrix = with_values(random_pattern(seed), seed)
        assert_recovers(mc.jacobian(matrix, client=client, **options), matrix)


@pytest.mark.parametrize("kind", ["star", "acyclic"])
def test_random_hessians(mc, client, kind):
    for seed in range(40):
        matrix = with_values(random_pattern(seed, square=True), seed, symmetric=True)
        pattern = [matrix, sp.tril(matrix), sp.triu(matrix, format="csc")][seed % 3]
        plan = mc.hessian(pattern, client=client, kind=kind)
        assert_same(plan.recover(matrix @ plan.seeds), matrix)


def test_direct_recovery_does_no_arithmetic(mc, client):
    """Each entry is an element of the products, bit for bit, whatever the others hold."""
    for seed in range(10):
        pattern = with_values(random_pattern(seed, square=True), symmetric=True)
        for plan in (mc.hessian(pattern, client=client), mc.jacobian(pattern, client=client)):
            products = np.random.default_rng(seed).random(plan.seeds.shape)
            assert np.isin(plan.values(products), products).all()


def test_seeds_are_as_few_as_the_structure_allows(mc, client):
    arrow, line = arrowhead(2000), with_values(band(500, 3), symmetric=True)
    for make, matrix, options, count in [
        (mc.hessian, arrow, {}, 2),
        (mc.hessian, arrow, {"kind": "acyclic"}, 2),
        (mc.jacobian, arrow, {"partial": "both"}, 3),
        (mc.jacobian, line, {"algorithm": "fewest"}, 3),
        (mc.hessian, line, {"kind": "acyclic", "algorithm": "fewest"}, 2),
    ]:
        plan = make(matrix, client=client, **options)
        assert plan.count == count, options
        assert_recovers(plan, matrix)


def test_both_sides_never_take_more_than_one(mc, client):
    for seed in range(20):
        pattern = random_pattern(seed)
        counts = [
            mc.jacobian(pattern, client=client, partial=side).count
            for side in ("both", "rows", "columns")
        ]
        assert counts[0] == min(counts)


def test_dense_rows_that_do_not_meet_share_a_seed(mc, client):
    sums = sp.kron(sp.eye_array(10), np.ones((1, 100)))
    matrix = with_values(sp.vstack([sums, sp.eye_array(1000)]))
    matrix = with_values(sp.block_diag([matrix, matrix.T]))
    plan = mc.jacobian(matrix, client=client, partial="both")
    assert plan.count <= 4
    assert_recovers(plan, matrix)


def test_reverse_mode_takes_the_transposes_products(mc, client):
    matrix = with_values(random_pattern(4))
    plan = mc.jacobian(matrix, client=client, partial="rows")
    assert_same(plan.recover(matrix.T @ plan.seeds), matrix)
    np.testing.assert_array_equal(plan.seeds.argmax(axis=1), plan.colors)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", "i8", ">f8"])
def test_products_of_any_type_and_layout(mc, client, dtype):
    matrix = with_values(band(50, 5), symmetric=True) * (1 + 2j if "c" in dtype else 1)
    plan = pickle.loads(pickle.dumps(mc.hessian(matrix, client=client, kind="acyclic")))
    products = (matrix @ plan.seeds).astype(dtype)
    for form in products, np.asfortranarray(products), products[::-1].copy()[::-1]:
        found = plan.recover(form)
        assert found.dtype == (dtype if dtype[0] in "fc" else float)
        assert_same(found, matrix)
        found.indices[:] = 0  # it is the caller's own


def test_patterns_in_any_form(mc, client, tmp_path):
    matrix = with_values(band(9, 3))
    scipy.io.mmwrite(tmp_path / "band.mtx", matrix)
    twice = sp.csr_array(
        (np.zeros(2 * matrix.nnz), np.repeat(matrix.indices, 2), 2 * matrix.indptr)
    )
    forms = [matrix.asformat(name) for name in ("coo", "csc", "dia", "lil", "dok", "bsr")]
    forms += [twice, twice.tocoo(), matrix.toarray(), tmp_path / "band.mtx"]
    for form in [*forms, mc.read_graph(tmp_path / "band.mtx", rectangular=True)]:
        plan = mc.jacobian(form, client=client)
        assert_same(plan.recover(matrix @ sp.csr_array(plan.seeds)), matrix)
    assert twice.nnz == 2 * matrix.nnz


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 3)])
def test_patterns_without_entries(mc, client, shape):
    matrix = sp.csr_array(shape)
    for side in ("columns", "rows", "both"):
        assert_recovers(mc.jacobian(matrix, client=client, partial=side), matrix)
    if shape[0] == shape[1]:
        assert_recovers(mc.hessian(matrix, client=client), matrix)


def test_wrong_calls_are_refused(mc, client):
    line = band(6, 3)
    for call, pattern, options, words in [
        (mc.hessian, np.ones((2, 3)), {}, "square"),
        (mc.hessian, line, {"kind": "plain"}, "star"),
        (mc.hessian, line, {"partial": "rows"}, "Jacobian"),
        (mc.jacobian, line, {"kind": "star"}, "partial = both"),
        (mc.jacobian, line, {"partial": "sideways"}, "both"),
        (mc.jacobian, line, {"algoritm": "fast"}, "algorithm"),
        (mc.jacobian, line, {"preset": {0: 1}}, r"preset is for color\(\)"),
        (mc.jacobian, np.ones(3), {}, r"shape \(3,\)"),
        (mc.jacobian, mc.Graph(np.array([0, 1]), np.array([4])), {}, r"indices\[0\] = 4"),
        (mc.jacobian, mc.Graph(np.array([0, 9]), np.array([0])), {}, "count of indices"),
        (mc.jacobian, mc.Graph(np.array([0, 9, 1]), np.array([0])), {}, "never fall"),
    ]:
        with pytest.raises(mc.InvalidError, match=words):
            call(pattern, client=client, **options)
    plan = mc.jacobian(arrowhead(20), client=client, partial="both")
    with pytest.raises(mc.InvalidError, match=r"matrix @ seeds, numbers of shape \(20, "):
        plan.recover(plan.seeds.T, plan.row_seeds)
    with pytest.raises(mc.InvalidError, match=r"matrix\.T @ row_seeds.*nothing"):
        plan.recover(plan.seeds)


def test_threads_share_a_client_and_a_plan(mc, client):
    matrix = with_values(band(3000, 7), symmetric=True)
    shared = mc.hessian(matrix, client=client, kind="acyclic")

    def work(_):
        for plan in shared, mc.hessian(matrix, client=client):
            assert_same(plan.recover(matrix @ plan.seeds), matrix)

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))


def test_real_jacobian(mc, client, graphs):
    with lzma.open(graphs / "real/bayer10.mtx.xz") as file:
        matrix = with_values(scipy.io.mmread(file, spmatrix=False))
    for side in ("columns", "rows", "both"):
        assert_recovers(mc.jacobian(matrix, client=client, partial=side), matrix)


@pytest.mark.parametrize("name", ["bcsstk29.graph.xz", "fe_body.graph.xz"])
@pytest.mark.parametrize("kind", ["star", "acyclic"])
def test_real_hessians(mc, client, graphs, name, kind):
    graph = mc.read_graph(graphs / "real" / name)
    edges = sp.csr_array((np.ones(len(graph.neighbors)), graph.neighbors, graph.offsets))
    size = len(graph.offsets) - 1
    edges.resize((size, size))
    matrix = with_values(edges + sp.eye_array(size), symmetric=True)
    assert_recovers(mc.hessian(matrix, client=client, kind=kind), matrix)


def test_example_minimises_with_few_gradients(root, python):
    out = python(root / "tools/python/examples/minimal_surface.py")
    count, heights, _, steps, gradient = map(float, re.findall(r"\d[\d.e-]*", out))
    assert (count <= 12, heights) == (True, 576)
    assert steps < 40
    assert gradient < 1e-7


def test_zeros_in_a_block_are_entries_of_a_pattern(mc, client):
    start, later = sp.bsr_array(np.eye(2), blocksize=(2, 2)), np.array([[1.0, 2], [2, 4]])
    for derive in mc.jacobian, mc.hessian:
        plan = derive(start, client=client)
        assert np.array_equal(plan.recover(later @ plan.seeds).toarray(), later)


def test_an_edge_list_that_skips_a_row_is_no_pattern(mc, client, tmp_path):
    (path := tmp_path / "pattern.csv").write_text("row,col\n0,0\n0,1\n1,1\n4,4\n4,0\n")
    with pytest.raises(mc.InvalidError, match="has '4' where row 2 would be"):
        mc.jacobian(path, client=client)
    for text in "0,0\n2,1\n1,2\n", "1,1\n3,2\n2,3\n":
        path.write_text(f"row,col\n{text}")
        plan, matrix = mc.jacobian(path, client=client), np.diag([1.0, 2, 3])[[0, 2, 1]]
        assert np.array_equal(plan.recover(matrix @ plan.seeds).toarray(), matrix)
