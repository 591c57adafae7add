"""The search under constraints, against enumeration."""

import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

import spn
from tests import naive

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt}
CONNECTIVES = {"|": operator.or_, "^": operator.xor, "->": operator.le, "<->": operator.eq}


def random_row_constraint(rng, sizes, usable):
    """Return a linear constraint as text and as a test of a world. Its limit is some world's total."""
    draw = rng.choice([lambda: "1", lambda: str(rng.randint(1, 4)), lambda: f"{rng.uniform(0, 50):.3f}"])
    terms = {i: rng.choice(["", "", "-"]) + draw() for i in rng.sample(usable, rng.randint(1, len(usable)))}

    def total(world):
        return sum(Fraction(coefficient) * world[i] for i, coefficient in terms.items())

    limit, sign = total([rng.randrange(size) for size in sizes]), rng.choice(list(COMPARISONS))
    text = " + ".join(f"{coefficient}*x{i}" for i, coefficient in terms.items()).replace("+ -", "- ")
    return f"{text} {sign} {float(limit):.3f}", lambda world: COMPARISONS[sign](total(world), limit)


def random_formula(rng, sizes, usable, depth=2):
    if depth == 0 or rng.random() < 0.2:
        i = rng.choice(usable)
        state = rng.randrange(sizes[i])
        return f"(x{i} == {state})", lambda world: world[i] == state
    (left, left_holds), (right, right_holds) = (random_formula(rng, sizes, usable, depth - 1) for _ in "ab")
    sign = rng.choice(list(CONNECTIVES))
    return f"({left} {sign} {right})", lambda world: CONNECTIVES[sign](left_holds(world), right_holds(world))


def check(seed, method):
    rng = random.Random(seed)
    nodes, sizes = naive.random_model(rng, rng.randint(2, 7), 2 + seed % 2, zeros=rng.choice([0, 0, 0.15]))
    row = ["?", *naive.random_row(rng, sizes)[1:]]
    usable = [i for i, field in enumerate(row) if field != "*"]
    kinds = [random_row_constraint, random_row_constraint, random_formula]
    texts, tests = zip(*(rng.choice(kinds)(rng, sizes, usable) for _ in range(rng.randint(1, 3))), strict=True)
    truth, top = (naive.answers(nodes, sizes, row, lambda world: all(t(world) for t in tests)), rng.choice([1, 1, 4]))
    answers = spn.best_answers(naive.to_network(nodes), top, **naive.arguments(row), where=texts, method=method)
    if not truth:
        assert [answer.status for answer in answers] == ["infeasible"], seed
        return False
    for answer, value in zip(answers, sorted(truth.values(), reverse=True)[:top], strict=True):
        assert answer.status == "optimal", seed
        assert answer.log_value == pytest.approx(math.log(value), abs=1e-9, rel=0), seed
        assert truth[tuple(answer.assignment.values())] == pytest.approx(value, rel=1e-9, abs=0), seed
    return True


def test_search_matches_enumeration(strategy):
    assert 100 < sum(check(seed, "search") for seed in range(250)) < 250


def test_maxsearch_matches_enumeration():
    assert sum(check(seed, "maxsearch-fc") for seed in range(60)) > 20


@pytest.mark.parametrize("test", ["<= 700", "== 700", ">= 2200"])
def test_a_count_over_thousands_of_variables_takes_the_likeliest_ones(test):
    chances, builder = np.random.default_rng(0).random(3000).round(3).clip(0.001, 0.999), spn.Builder()
    builder.product([builder.categorical(variable, (1 - p, p)) for variable, p in enumerate(chances)])
    falling, ones = np.sort(chances)[::-1], int(test[3:])
    answer = spn.maximize(builder.build(), where=f"sum(x0..x2999) {test}")
    assert answer.status == "optimal"
    assert answer.log_value == pytest.approx(np.log(falling[:ones]).sum() + np.log1p(-falling[ones:]).sum(), abs=1e-7)
