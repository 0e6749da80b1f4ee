"""The NetworkX backend. NetworkX finds it as it is imported, so each test has its own Python."""

import os
import re

AGAINST_NETWORKX = """
import random
import networkx as nx
import pytest

nx.config.warnings_to_ignore.add("cache")
names = nx.algorithms.coloring.greedy_coloring.STRATEGIES
plain = nx.relabel_nodes(nx.gnm_random_graph(80, 400, seed=1), lambda node: ("node", node))
looped = nx.compose(plain, nx.Graph([(node, node) for node in list(plain)[::3]]))
multi = nx.MultiGraph([*plain.edges, *list(plain.edges)[::2]])
view = plain.subgraph(list(plain)[5:])
for graph in plain, looped, multi, view, nx.path_graph(9), nx.empty_graph(3), nx.Graph():
    for name in sorted(names.keys() - {"DSATUR", "saturation_largest_first"}):
        if name == "smallest_last" and graph in (looped, multi):
            continue  # NetworkX's own order fails on these
        found = []
        for backend in "networkx", "manycore":
            random.seed(2)
            found.append(list(nx.greedy_color(graph, name, backend=backend).items()))
        assert found[0] == found[1], name

plain.add_edges_from((node, "hub") for node in list(plain))
assert nx.greedy_color(plain, backend="manycore") == nx.greedy_color(plain)

for graph, options in [
    (plain, {"strategy": "DSATUR"}),
    (plain, {"strategy": lambda graph, colors: graph}),
    (plain, {"interchange": True}),
    (plain.to_directed(), {}),
]:
    with pytest.raises(NotImplementedError):
        nx.greedy_color(graph, backend="manycore", **options)

import manycore
def submitted():
    return manycore.default_client().status()["tasks"]["submitted"]

nx.config.backend_priority = ["manycore"]
large = nx.complete_graph(200)
for graph, options, tasks in (plain, {}, 0), (large, {}, 1), (large, {"interchange": True}, 0):
    before = submitted()
    assert len(nx.greedy_color(graph, **options)) == len(graph)
    assert submitted() - before == tasks
"""


def test_it_gives_what_networkx_gives_or_declines(python):
    python("-c", AGAINST_NETWORKX)


def test_networkxs_own_tests_pass(python, python_env, daemon):
    env = python_env | {"NETWORKX_TEST_BACKEND": "manycore", "NETWORKX_FALLBACK_TO_NX": "1"}
    before = daemon.status()["tasks"]["ok"]
    options = ["-q", "-c", os.devnull, "-p", "no:cacheprovider"]
    out = python("-m", "pytest", *options, "--pyargs", "networkx.algorithms.coloring", env=env)
    assert re.search(r"\n\d\d passed( in|, \d+ warning)", out), out
    assert daemon.status()["tasks"]["ok"] - before > 50
