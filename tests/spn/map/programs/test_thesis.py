"""Chapter 4 of the thesis, step by step. Its X1 and X2 are x0 and x1 here."""

import itertools
import math
import random

import numpy as np
import pytest

import milp
import padd
import spn
from tests import naive
from tests.spn.map.programs.networks import hidden_chain, mixture, thesis_example

CHOICES = [["x0_0", "x0_1"], ["x1_0", "x1_1"]]


@pytest.fixture(scope="module")
def factors():
    """A1 and A2, summed against the choices of X1 and X2, and the weights of Y1 and Y2, all unscaled."""
    diagrams, choices, log_scale = spn.to_factors(thesis_example(), normal=True)
    assert choices == CHOICES
    assert log_scale == pytest.approx(0)
    return diagrams


def coefficients(leaf):
    return {names[0]: value for names, value in leaf.terms}


def test_the_diagrams(factors):
    assert [padd.support(factor) for factor in factors] == [("y1",), ("y1", "y2"), ("y1",), ("y2",)]
    assert [factors[2].low.value, factors[2].high.value] == pytest.approx([0.7, 0.3])
    assert [factors[3].low.value, factors[3].high.value] == pytest.approx([2 / 7, 5 / 7])


def test_the_diagrams_recover_the_distribution(factors):
    joint = padd.marginalize(padd.product(factors), ["y1", "y2"])
    values = [
        padd.evaluate(joint, {"x0_0": 1 - a, "x0_1": a, "x1_0": 1 - b, "x1_1": b})
        for a, b in itertools.product((0, 1), repeat=2)
    ]
    assert values == pytest.approx([0.3, 0.15, 0.4, 0.15])


@pytest.mark.parametrize("solver", milp.SOLVERS)
def test_the_messages_and_the_optimum(factors, solver):
    path = milp.Path((milp.Cluster(("y1",), (0, 2)), milp.Cluster(("y1", "y2"), (1, 3))))
    first, last = milp.messages(factors, path, CHOICES)
    assert coefficients(first.low.value) == pytest.approx({"x0_0": 0.42, "x0_1": 0.28})
    assert coefficients(first.high.value) == pytest.approx({"x0_0": 0.03, "x0_1": 0.27})
    program = milp.eliminate(factors, path, CHOICES)
    result = milp.solve(program, solver)
    assert (result.status, result.objective) == ("optimal", pytest.approx(0.4))
    assert [result.values[name] for name in itertools.chain(*CHOICES)] == [0, 1, 1, 0]
    assert padd.evaluate(last, {name: result.values[name] for name in padd.parameters(last)}) == pytest.approx(0.4)
    # At every assignment, the objective is the thesis's (4.6 g1 + 5.6 g2 + 2.4 g3 + 1.4 g4) / 7.
    for (a, mu), (b, weights) in itertools.product(
        enumerate([(0.42, 0.03), (0.28, 0.27)]), enumerate([(4.6, 5.6), (2.4, 1.4)])
    ):
        fixed = program.with_row({f"x0_{a}": 1, f"x1_{b}": 1}, lower=2)
        assert milp.solve(fixed, solver).objective == pytest.approx(np.dot(mu, weights) / 7)


@pytest.mark.parametrize("normal", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_the_factors_of_any_task_multiply_to_its_values(seed, normal):
    rng = random.Random(seed)
    nodes, sizes = naive.random_model(rng, variables=4, states=3, zeros=0, smallest=0.1)
    row = naive.random_row(rng, sizes)
    diagrams, choices, log_scale = spn.to_factors(naive.to_network(nodes), **naive.arguments(row), normal=normal)
    product = padd.product(diagrams or [padd.Manager().constant(1)])
    total = padd.marginalize(product, {name for each in diagrams for name in padd.support(each)})
    for states, value in naive.answers(nodes, sizes, row).items():
        chosen = {group[state] for group, state in zip(choices, states, strict=True)}
        point = {name: int(name in chosen) for name in padd.parameters(total)}
        assert padd.evaluate(total, point) * math.exp(log_scale) == pytest.approx(value)


def test_factors_that_cannot_be_had():
    with pytest.raises(spn.InputError, match="the evidence is impossible"):
        spn.to_factors(mixture((1, 0.0, 0.5)), {"x0": 1})
    with pytest.raises(spn.InputError, match=r"under any ordering, .* past the limit of 200,000"):
        spn.to_factors(hidden_chain(40))
