"""The MILP method against enumeration, on random networks with weights from 1e-12 to 1.

The tests run a sample. For more: python -m tests.spn.map.programs.trust [NETWORKS]
"""

import math
import random
import sys
import warnings
from collections import Counter

import pytest

import milp
import spn
from tests import naive

FORMULATIONS = ("compact", "by-variable", "log")


def random_constraint(rng, sizes, free):
    """Return its text, and a function of the world that decides it."""
    a, b, c = (rng.choice(free) for _ in range(3))
    state = rng.randrange(sizes[a])
    weights = [rng.choice([-3, -1, 1, 2, 10**9 + 1, -(10**9)]) for _ in free]
    limit = sum(weight * rng.randrange(sizes[i]) for weight, i in zip(weights, free, strict=True))
    total = " + ".join(f"({weight}) * x{i}" for weight, i in zip(weights, free, strict=True))

    def weighted(world):
        return sum(weight * world[i] for weight, i in zip(weights, free, strict=True))

    return rng.choice(
        [
            (f"{total} <= {limit}", lambda world: weighted(world) <= limit),
            (f"{total} == {limit}", lambda world: weighted(world) == limit),
            (f"x{a} + x{b} + x{c} >= 2", lambda world: world[a] + world[b] + world[c] >= 2),
            (
                f"((x{a} == {state}) & (x{b} == 0)) | ((x{a} != {state}) & (x{c} == 1))",
                lambda world: world[b] == 0 if world[a] == state else world[c] == 1,
            ),
        ]
    )


def check(seed, solver, formulation):
    """Assert that every claim is true, and return the status of the best answer."""
    rng = random.Random(seed)
    shape = {"variables": rng.randint(2, 9), "states": rng.choice([2, 2, 3]), "zeros": rng.choice([0, 0.05, 0.2])}
    if shape["states"] == 3:
        shape["variables"] = min(shape["variables"], 6)
    nodes, sizes = naive.random_model(rng, **shape, smallest=rng.choice([1e-12, 1e-12, 1e-6]))
    row = naive.random_row(rng, sizes) if seed % 2 else ["?"] * len(sizes)
    free = [i for i, field in enumerate(row) if field != "*"]
    rules = [random_constraint(rng, sizes, free) for _ in range(rng.choice([0, 0, 1, 2]) if free else 0)]
    truth = naive.answers(nodes, sizes, row, lambda world: all(holds(world) for _, holds in rules))
    top, network = rng.choice([1, 1, 3]), naive.to_network(nodes)
    task = naive.arguments(row) | {"where": [text for text, _ in rules], "formulation": formulation}
    best = [math.log(value) for value in sorted(truth.values(), reverse=True)[:top]]

    answers = [*spn.best_answers(network, top, **task, method="milp", solver=solver)]
    statuses = [answer.status for answer in answers]
    if formulation in ("auto", "log"):  # The others cannot see an answer, or its absence, far below their scale.
        assert statuses == (["optimal"] * len(best) or ["infeasible"])
    found = [math.log(truth[tuple(answer.assignment.values())]) for answer in answers if answer.status == "optimal"]
    assert found == pytest.approx(best[: len(found)], abs=1e-6)
    assert len({str(answer.assignment) for answer in answers}) == len(answers)
    assert not truth or answers[0].log_bound >= best[0] - 1e-6

    # The program as a user gets it, with no exact evaluation to lean on.
    with warnings.catch_warnings(action="ignore", category=spn.ProgramWarning):
        program, decode = spn.to_milp(network, **task)
    result = milp.solve(program, solver)
    if truth:
        assert decode.log_value(result.bound) >= best[0] - 1e-6
    if result.status == "optimal" and decode.exact:
        assert [decode(result).log_value, decode.log_value(result.objective)] == pytest.approx([best[0]] * 2, abs=2e-6)
    return answers[0].status


def main(count):
    for solver in milp.SOLVERS:
        tally = Counter()
        for seed in range(count):
            try:
                tally[check(seed, solver, (*FORMULATIONS, "auto")[seed // 2 % 4])] += 1
            except AssertionError:
                tally[f"WRONG at seed {seed}"] += 1
        print(solver, dict(tally))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3000)
