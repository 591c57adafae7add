"""Chapter 4 of the thesis, step by step. Its X1 and X2 are x0 and x1 here."""

import itertools

import numpy as np
import pytest

import milp
import padd
import spn
from spn.map.programs import by_variable
from spn.map.programs.problem import Problem
from spn.map.programs.translation import Indicators
from tests.spn.map.programs.networks import thesis_example

CHOICES = [["x0_0", "x0_1"], ["x1_0", "x1_1"]]


@pytest.fixture(scope="module")
def factors():
    """A1 and A2, summed against the choices of X1 and X2, and the weights of Y1 and Y2, all unscaled."""
    network = spn.normalize(spn.binarize(thesis_example()))
    weight, table_start, table = network.parameters
    zeros, everything = np.zeros(len(network.circuit.kind)), np.ones(2, dtype=bool)
    problem = Problem(
        network.circuit,
        np.log(weight),
        table_start,
        np.log(table),
        zeros,
        zeros > 0,
        network.slot_start,
        everything,
        None,
    )
    diagrams, log_scale = by_variable.factors(problem, Indicators(network.variables, everything), zeros)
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
