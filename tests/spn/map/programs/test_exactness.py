"""With its binaries fixed, a program's optimum is the network's value. No solver's search is trusted here."""

import itertools
import math
import random

import numpy as np
import pytest
from scipy import optimize, sparse

import milp
import spn
from spn.map.programs import posing
from spn.map.programs.formulations import tabulation
from tests import naive
from tests.readers import solve_file
from tests.spn.map.programs.networks import hidden_markov_chain, mixture

pytestmark = pytest.mark.filterwarnings("error")


def optimum_at(program, chosen):
    """Solve the linear program that is left when these columns are 1, and the other integers 0."""
    fixed = np.isin(program.names, chosen)
    lower, upper = (np.where(program.integer, fixed, limit) for limit in (program.lower, program.upper))
    matrix = sparse.csr_array((program.value, program.column, program.start), (program.rows, program.columns))
    rows = optimize.LinearConstraint(matrix, program.row_lower, program.row_upper)
    return -optimize.milp(-program.objective, constraints=rows, bounds=(lower, upper)).fun


@pytest.mark.parametrize("joint_states", [1, 64])
@pytest.mark.parametrize("seed", range(6))
def test_random_dags_at_every_assignment(seed, joint_states, monkeypatch):
    monkeypatch.setattr(tabulation, "MAX_JOINT_STATES", joint_states)
    monkeypatch.setattr(posing, "_SMALL_GAP", 0.0)  # So that even these are scaled by their caps.
    rng = random.Random(seed + joint_states)
    shape = {"variables": 4, "states": 3} if seed % 2 else {"variables": 6, "states": 2}
    nodes, sizes = naive.random_model(rng, **shape, zeros=0.03, smallest=0.1, sharing=0.7)
    truth = naive.answers(nodes, sizes, "?" * len(sizes))
    program, decode = spn.to_milp(naive.to_network(nodes), formulation="compact")
    for states in itertools.product(*map(range, sizes)):
        objective = optimum_at(program, [f"x{i}_{state}" for i, state in enumerate(states)])
        expected = pytest.approx(truth.get(states, 0.0), abs=1e-7 * max(truth.values()))
        assert math.exp(decode.log_value(objective)) == expected


@pytest.mark.parametrize(("steps", "hidden"), [(3, 4), (5, 2), (5, 3), (8, 1), (12, 3), (14, 8), (200, 4)])
def test_a_chain_takes_linear_size(steps, hidden):
    network = hidden_markov_chain(steps, hidden)
    program, decode = spn.to_milp(network)
    assert decode.exact
    assert program.columns <= 3 * steps * (hidden + 1)
    best = spn.maximize(network)
    objective = optimum_at(program, [f"{name}_{state}" for name, state in best.assignment.items()])
    assert decode.log_value(objective) == pytest.approx(best.log_value, abs=1e-6)


@pytest.mark.parametrize("solver", ["highs", "stable-cbc", "glpk"])
def test_solvers_at_their_defaults_find_the_optimum_of_a_chain(solver, tmp_path):
    network = hidden_markov_chain(14, 3)
    program, decode = spn.to_milp(network)
    milp.write(program, tmp_path / "chain.mps")
    optimum, solution = solve_file(tmp_path / "chain.mps", solver)
    assert optimum == pytest.approx(1, rel=1e-4)
    assert decode(milp.read_solution(solution, program.names)).assignment == spn.maximize(network).assignment


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("{} == 5", lambda ones: ones == 5),
        ("{} >= 5", lambda ones: ones >= 5),
        ("-2 * ({}) <= -9", lambda ones: ones >= 5),
        ("({0} >= 5) & ({0} <= 6)", lambda ones: 5 <= ones <= 6),
    ],
)
def test_a_count_far_from_the_mode_is_well_scaled_and_exact(rule, holds):
    chances = np.random.default_rng(0).uniform(0.01, 0.05, (3, 8))
    network = mixture(*[(1 / 3, *row) for row in chances])
    program, decode = spn.to_milp(network, {"x7": 1}, where=rule.format(" + ".join(network.names)))
    assert milp.solve(program).status == "optimal"
    for states in itertools.islice(itertools.product((0, 1), repeat=7), 1, None, 6):
        result = milp.solve(program.with_row({f"x{i}_{state}": 1 for i, state in enumerate(states)}, lower=7))
        if holds(sum(states) + 1):
            value = np.where([*states, 1], chances, 1 - chances).prod(axis=1).mean()
            assert decode.log_value(result.objective) == pytest.approx(math.log(value), abs=1e-4)
        else:
            assert result.status == "infeasible"
