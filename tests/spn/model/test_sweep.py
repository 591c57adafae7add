import functools
import math
import operator
import random

import numpy as np
import pytest

from padd.plumbing.jit import kernel
from spn.base.elementary import exp, log
from spn.model.circuit import LEAF, PRODUCT
from spn.model.sweep import ADD, LOG_ADD, LOG_SUM, MAX, MIN, MULTIPLY, Operators, sweep
from tests import naive

PLAIN = {ADD: operator.add, MULTIPLY: operator.mul, MAX: max, MIN: min, LOG_ADD: np.logaddexp}
SEMIRINGS = [
    LOG_SUM,
    Operators(ADD, MULTIPLY, 0, 1),
    Operators(MAX, MULTIPLY, 0, 1),
    Operators(MIN, ADD, math.inf, 0),
    Operators(MAX, MIN, 0, 1),
]


@pytest.mark.parametrize("rows", [1, 37])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("operators", SEMIRINGS)
def test_sweep_matches_a_plain_fold(operators, weighted, rows):
    add, multiply = PLAIN[operators.add], PLAIN[operators.multiply]
    for seed in range(5):
        circuit = naive.to_network(naive.random_model(random.Random(seed))[0]).circuit
        rng = np.random.default_rng(seed)
        values = rng.random((len(circuit.kind), rows)) * (-2000 if operators == LOG_SUM else 1)
        values[rng.random(values.shape) < 0.1] = operators.zero
        weight = rng.random(len(circuit.child)) if weighted else np.full(len(circuit.child), operators.one)
        expected = values.copy()
        for node in np.flatnonzero(circuit.kind < LEAF):
            edges = range(circuit.start[node], circuit.start[node + 1])
            for row in range(rows):
                terms = [expected[circuit.child[edge], row] for edge in edges]
                if circuit.kind[node] == PRODUCT:
                    expected[node, row] = functools.reduce(multiply, terms)
                else:
                    expected[node, row] = functools.reduce(add, map(multiply, terms, weight[edges]))
        sweep(circuit, values, operators, weight if weighted else None)
        np.testing.assert_allclose(values, expected, rtol=1e-12, atol=1e-12)


def test_sweep_refuses_arrays_of_another_size():
    circuit = naive.to_network(naive.random_model(random.Random(0))[0]).circuit
    with pytest.raises(ValueError, match="each node"):
        sweep(circuit, np.zeros((1, 4)), LOG_SUM)
    with pytest.raises(ValueError, match="each edge"):
        sweep(circuit, np.zeros((len(circuit.kind), 4)), LOG_SUM, np.zeros(1))


@kernel
def exps_and_logs(small, large):
    for i in range(len(small)):
        small[i], large[i] = exp(small[i]), log(large[i])


def test_exp_and_log_are_accurate_to_the_last_places():
    small, large = np.linspace(-707, 1, 10_001), np.geomspace(1e-3, 1e9, 10_001)
    exps, logs = small.copy(), large.copy()
    exps_and_logs(exps, logs)
    np.testing.assert_allclose(exps, np.exp(small), rtol=1e-15)
    np.testing.assert_allclose(logs, np.log(large), rtol=1e-15, atol=1e-16)
    edges, ones = np.array([0.0, -800.0, -np.inf, np.nan]), np.ones(4)
    exps_and_logs(edges, ones)
    assert edges.tolist() == [1, 0, 0, 0] and not ones.any()
