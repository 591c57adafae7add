"""Beams alone, and the pool of subproblems alone, against enumeration."""

import math
import random

import numpy as np
import pytest

import spn
from spn.map import tuning
from spn.map.graph.wide import logs_of
from spn.map.search.beams import search_by_beams
from spn.map.search.subproblems import Pool
from tests import naive

VARIABLES = 7
WORLDS = np.indices([3] * VARIABLES).reshape(VARIABLES, -1).T


def mixture_of_trees(rng, trees, hidden, spread):
    """Return a mixture of hidden trees of different shapes, and its log value at every world."""
    builder, tops, logs = spn.Builder(), [], []
    for _ in range(trees):
        order, below = rng.permutation(VARIABLES), [[] for _ in range(VARIABLES)]
        for i in reversed(range(VARIABLES)):
            emit = np.exp(-spread * rng.random((hidden, 3))) * (rng.random((hidden, 3)) > [0, 0, 0.2])
            move = np.exp(-spread * rng.random((hidden if i else 1, hidden)))
            leaves = [builder.categorical(int(order[i]), row) for row in emit]
            factors = [[leaf, *(nodes[h] for nodes, _ in below[i])] for h, leaf in enumerate(leaves)]
            products = [builder.product(rng.permutation(nodes).tolist()) for nodes in factors]
            with np.errstate(divide="ignore"):
                inner = np.log(emit[:, WORLDS[:, order[i]]]) + sum(values for _, values in below[i])
            values = np.logaddexp.reduce(np.log(move)[:, :, np.newaxis] + inner, axis=1)
            sums = [builder.sum(products, row) for row in move]
            if i:
                below[rng.integers(i)].append((sums, values))
        tops.append(sums[0])
        logs.append(values[0])
    return builder.build(root=builder.sum(tops, np.ones(trees))), np.logaddexp.reduce(logs)


@pytest.mark.parametrize("where", [(), "x0 != x5"])
def test_beams_bound_every_assignment_that_they_do_not_rank(instead_of_turns, where):
    bounds, proven = [], 0

    def by_beams(graph, state, jobs):
        for cost in search_by_beams(graph, graph, state):
            summary = state[2].summary
            bounds.append(logs_of(np.array([summary.best, summary.fathomed, summary.unsearched])).max())
            if summary.unsearched.real == 0:
                return
            yield cost

    instead_of_turns(by_beams)
    for seed in range(36):
        spread, top = [2, 8, 500][seed // 12], [1, 5][seed % 2]
        network, logs = mixture_of_trees(np.random.default_rng(seed), 1 + seed % 3, 4, spread)
        expected = np.sort(logs[(WORLDS[:, 0] != WORLDS[:, 5]) | (not where)])[::-1][:top]
        bounds.clear()
        answers = spn.best_answers(network, top, where=where)
        assert min([*bounds, answers[0].log_bound]) >= expected[0] - 1e-9, seed
        if answers[-1].status == "optimal":
            np.testing.assert_allclose([answer.log_value for answer in answers], expected, atol=1e-9)
            proven += bool(bounds)
    assert proven >= 20


@pytest.mark.parametrize("helpers", [0, 2])
def test_the_pool_of_subproblems_loses_none(instead_of_turns, monkeypatch, helpers):
    slices = []

    def by_pool(graph, state, jobs):
        yield 0.0
        pool = Pool(graph, state)
        with pool.helped(helpers):
            while state[2].summary.unsearched.real > 0:
                slices.append(pool.search())

    instead_of_turns(by_pool)
    monkeypatch.setattr(tuning, "SLICE_WORK", 0)
    for seed in range(40):
        rng = random.Random(seed)
        monkeypatch.setattr(tuning, "LEAST_SLICE_WORK", rng.choice([0, 10_000]))
        nodes, sizes = naive.random_model(rng, rng.randint(4, 7), zeros=0.1)
        truth = sorted(naive.answers(nodes, sizes, ["?"] * len(sizes)).values(), reverse=True)[:4]
        answers = spn.best_answers(naive.to_network(nodes), 4)
        assert {answer.status for answer in answers} == {"optimal" if truth else "infeasible"}
        assert not truth or [math.exp(answer.log_value) for answer in answers] == pytest.approx(truth, rel=1e-9, abs=0)
    assert len(slices) > 30


def test_a_mixture_of_hidden_trees_has_the_same_answers_on_two_cores(strategy):
    for seed in range(6):
        network, logs = mixture_of_trees(np.random.default_rng(seed), 3, 4, 2)
        answers = spn.best_answers(network, 3, jobs=2)
        assert {answer.status for answer in answers} == {"optimal"}
        np.testing.assert_allclose([answer.log_value for answer in answers], np.sort(logs)[::-1][:3], atol=1e-9)
