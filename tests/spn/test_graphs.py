import itertools
import math

import numpy as np
import pytest
from scipy import sparse

import milp
import spn
from spn import graphs


@pytest.mark.parametrize("method", ["search", "milp"])
def test_random_graphs_against_enumeration(method):
    for seed in range(8):
        graph = np.triu(np.random.default_rng(seed).random((9, 9)) < 0.4, 1)
        subsets = map(np.array, itertools.product((False, True), repeat=9))
        largest = max(subset.sum() for subset in subsets if not graph[subset][:, subset].any())
        answer = spn.maximize(graphs.independent_set_network(graph), method=method)
        members = graphs.independent_set(graph, answer.assignment)
        assert (answer.status, len(members), math.exp(answer.log_value)) == ("optimal", largest, pytest.approx(largest))
        assert not graph[np.ix_(members, members)].any()


@pytest.mark.parametrize("size", [1, 67, 128, 301])
def test_a_sparse_graph_gives_a_small_network_of_the_same_values(size):
    rng = np.random.default_rng(size)
    graph, rows = rng.random((size, size)) < 0.4 / size, rng.random((20, size)) < 0.3
    others = (graph | graph.T) & ~np.eye(size, dtype=bool)
    counts = (rows & ~(rows @ others)).sum(axis=1)
    for given in graph, sparse.csr_array(graph):
        network = graphs.independent_set_network(given)
        assert len(network.circuit.child) < 30 * size
        assert np.exp(spn.log_probability(network, rows.astype(float), raw=True)) == pytest.approx(counts)
        assert len(graphs.independent_set(given, dict(zip(network.names, rows[0], strict=True)))) == counts[0]


def test_a_graph_whose_weights_would_overflow():
    network = graphs.independent_set_network(np.zeros((1100, 1100)))
    assert spn.log_probability(network, np.ones((1, 1100)), raw=True)[0] == pytest.approx(math.log(1100))


@pytest.mark.parametrize(
    "text", ["c a path\np edge 3 2\nn 1 7\ne 1 2\ne 3 2", "1 2\r\n\r\n2\t3\r\n2 1\n", "\ufeffP COL 3 4\nE 1 2\nE 2 3\n"]
)
def test_dialects(text, tmp_path):
    (tmp_path / "g").write_text(text, encoding="utf-8")
    assert graphs.read_graph(tmp_path / "g").tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p edge 2 1\ne 1 3", "g:2: the vertices must count from 1 to 2"),
        ("p edge 999999999 0", "g:1: a graph may have"),
        ("p edge 4 3\ne 1 2", "declares 3 edges, but lists 1"),
        ("p cnf 2 1", "g:1: expected one `p edge"),
        ("e 1 two", "g:1: expected two whole numbers"),
        ("", "no graph"),
    ],
)
def test_broken_files(text, message, tmp_path):
    (tmp_path / "g").write_text(text)
    with pytest.raises(spn.InputError, match=message):
        graphs.read_graph(tmp_path / "g")


def test_a_known_clique(data):
    graph = graphs.complement(graphs.read_graph(data / "models/dimacs/johnson8-2-4.clq"))
    assert len(graphs.independent_set(graph, spn.maximize(graphs.independent_set_network(graph)).assignment)) == 4


@pytest.mark.parametrize("seed", range(3))
def test_a_hard_graph_hides_one_vertex_of_each_clique(seed):
    graph = graphs.hard_graph(5, seed=seed)
    assert graph.shape == (20, 20)
    assert all(graph[at : at + 4, at : at + 4].sum() == 12 for at in range(0, 20, 4))
    picks = list(itertools.product(*np.arange(20).reshape(5, 4)))
    assert 1 <= sum(not graph[np.ix_(pick, pick)].any() for pick in picks) <= len(picks) // 20


def test_a_hard_graph_past_the_vertices_where_the_thesis_failed():
    graph = graphs.hard_graph(12)
    program, decode = spn.to_milp(graphs.independent_set_network(graph))
    result = milp.solve(program)
    assert (len(graph), result.status, len(graphs.independent_set(graph, decode(result).assignment))) == (
        84,
        "optimal",
        12,
    )


@pytest.mark.parametrize(
    "settings",
    [{"cliques": 1}, {"cliques": 10**400}, {"cliques": 200}, {"a": 1e9}, {"p": 1}, {"r": math.inf}, {"r": math.nan}],
)
def test_a_hard_graph_out_of_range(settings):
    with pytest.raises(spn.InputError):
        graphs.hard_graph(**{"cliques": 5} | settings)
