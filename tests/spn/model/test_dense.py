"""Layers that go through BLAS give what exact fractions give, far into the tails."""

import math
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import spn
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import state_probabilities
from spn.model import dense
from tests import naive

VARIABLES = 3


@pytest.fixture(autouse=True)
def small_layers_count(monkeypatch):
    monkeypatch.setattr(dense, "_LEAST_EDGES", 0)


def layered_model(rng, smallest, zeros):
    """A hidden chain with layers of several shapes, each beside a sum that lists the children in another order."""
    nodes, below = [], []

    def add(*node):
        nodes.append(node)
        return len(nodes) - 1

    def numbers(count):
        return [0.0 if rng.random() < zeros else smallest ** rng.random() for _ in range(count)]

    for variable in range(VARIABLES):
        leaves = [add("leaf", variable, numbers(2)) for _ in below or range(5)]
        steps = [add("*", pair) for pair in zip(leaves, below, strict=True)] if below else leaves
        below = [add("+", own, numbers(len(steps))) for own in [steps] * rng.randint(4, 6) + [steps[::-1]]]
    add("+", below, [1.0] * len(below))
    return nodes


def exact(nodes, row):
    fractions = [(kind, first, *([*map(Fraction, own)] for own in rest)) for kind, first, *rest in nodes]
    worlds = (world for world in np.ndindex(*[2] * VARIABLES) if not (np.abs(row - world) > 0).any())
    return sum(naive.value(fractions, world) for world in worlds)


def log(fraction):
    return math.log(fraction.numerator) - math.log(fraction.denominator) if fraction else -math.inf


@pytest.mark.parametrize(("smallest", "zeros"), [(1e-2, 0), (1e-2, 0.5), (1e-30, 0.1), (1e-300, 0.3), (1e9, 0.1)])
def test_likelihoods_and_marginals(smallest, zeros):
    rows = np.array([[0, 1, 1], [1, 0, np.nan], [0, np.nan, np.nan], [1, 1, np.nan], [np.nan] * 3])
    for seed in range(3):
        nodes = layered_model(random.Random(seed), smallest, zeros)
        evaluator = Evaluator(naive.to_network(nodes))
        assert np.count_nonzero(evaluator.plan.height) == VARIABLES
        probabilities, log_values = state_probabilities(evaluator, rows)
        wholes = [exact(nodes, row) for row in rows]
        assert log_values == pytest.approx([*map(log, wholes)], rel=1e-12, abs=1e-12)
        for at in range(1, len(rows)):
            if wholes[at]:
                expected = [float(exact(nodes, np.append(rows[at, :2], state)) / wholes[at]) for state in (0, 1)]
                assert probabilities[-2:, at] == pytest.approx(expected, rel=1e-9, abs=1e-278)


def test_em_and_outliers_agree_with_the_pass_edge_by_edge(monkeypatch):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(257, 1)) + rng.normal(size=(257, 4))  # A block, and then a single row.
    gaps = np.where(np.arange(4) == 0, np.nan, table[:8] * 10.0 ** np.arange(0, 16, 2)[:, np.newaxis])
    networks, results = [], []
    for least in 0, math.inf:
        monkeypatch.setattr(dense, "_LEAST_EDGES", least)
        network = spn.learn(table, structure="hclt", hidden_states=5, em_steps=3)
        assert (Evaluator(network).plan.height is None) == bool(least)
        networks.append(network)
        answers = spn.log_probability(network, table), spn.conditional_means(replace(networks[0]), gaps)[:, 0]
        results.append(np.concatenate((network.parameters.weight, network.parameters.table, *answers)))
    assert results[0] == pytest.approx(results[1], rel=1e-7)
