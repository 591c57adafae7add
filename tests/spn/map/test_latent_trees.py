"""Hidden trees, which frontiers solve, against a dense table."""

import numpy as np
import pytest

import spn


def hidden_tree(rng, variables, hidden=3):
    """Return a network with a hidden variable behind each binary one, and its value at every world."""
    worlds = np.arange(2**variables)[:, np.newaxis] >> np.arange(variables) & 1
    builder, below = spn.Builder(), [[] for _ in range(variables)]
    for i in reversed(range(variables)):
        emit = rng.dirichlet([0.7, 0.7], hidden)
        move = rng.dirichlet([0.5] * hidden, hidden if i else 1) * (rng.random(hidden) > 0.1 * (np.arange(hidden) > 0))
        factors = [[builder.categorical(i, emit[h]), *(nodes[h] for nodes, _ in below[i])] for h in range(hidden)]
        products = [builder.product(nodes) for nodes in factors]
        values = move @ np.prod([emit[:, worlds[:, i]], *(values for _, values in below[i])], axis=0)
        sums = [builder.sum(products, row) for row in move]
        if i:
            below[rng.integers(max(0, i - 3), i)].append((sums, values))
    return builder.build(root=sums[0]), worlds, values[0]


@pytest.mark.parametrize("where", [(), "x0 + x5 == 1", "sum(x0..x12) >= 9"])
def test_the_best_answers_match_the_table(strategy, where):
    for seed in range(30):
        network, worlds, values = hidden_tree(np.random.default_rng(seed), 13)
        holds = {(): True, "x0 + x5 == 1": worlds[:, 0] != worlds[:, 5]}.get(where, worlds.sum(axis=1) >= 9)
        top = [1, 2, 12][seed % 3]
        answers = spn.best_answers(network, top, where=where)
        assert {answer.status for answer in answers} == {"optimal"}
        expected = np.log(np.sort(values * holds)[::-1][:top])
        np.testing.assert_allclose([answer.log_value for answer in answers], expected, atol=1e-9, err_msg=str(seed))
