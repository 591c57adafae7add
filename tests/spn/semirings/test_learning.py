import itertools
import random

import numpy as np
import pandas as pd
import pytest

import spn
from spn import semirings as sr
from tests.spn.semirings import formulas
from tests.spn.semirings.landscapes import Family


def test_a_learned_min_sum_function_predicts_minimisers():
    family = Family(24, np.random.default_rng(0))
    learned = sr.learn_min_sum(np.hstack(family.draw(300)))
    for x, best in zip(*family.draw(10), strict=True):
        given = {f"x{i}": value for i, value in enumerate(x)}
        result = sr.total(learned, sr.MIN_SUM, given)
        assert np.abs(np.array(list(result.witness.values()))[len(x) :] - best).mean() < 0.08
        assert sr.total(learned * 0.0, sr.MIN_SUM, result.witness).value == pytest.approx(result.value)


def test_the_minimum_is_global_although_the_function_is_not_convex():
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.normal([-3, 3], 0.1, (60, 2)), rng.normal([3, -3], 0.5, (40, 2))])
    learned = sr.learn_min_sum(pd.DataFrame(rows, columns=["u", "v"]).assign(fixed=0.1), min_rows=60)

    def height(u, v):
        return sr.total(learned, sr.MIN_SUM, {"u": u, "v": v}).value

    best = sr.total(learned, sr.MIN_SUM)
    assert best.witness == pytest.approx({"u": -3, "v": 3, "fixed": 0.1}, abs=0.1)
    assert height(0, 0) > height(3, -3) > best.value
    assert best.value <= min(itertools.starmap(height, itertools.product(np.linspace(-4, 4, 17), repeat=2)))


def models_of(base, count):
    names = [f"x{i}" for i in range(count)]
    worlds = itertools.product((0, 1), repeat=count)
    return [world for world in worlds if sr.total(base, sr.BOOLEAN, dict(zip(names, world, strict=True))).value]


@pytest.mark.parametrize("exact", [False, True])
def test_queries_on_a_knowledge_base_match_enumeration(exact):
    rng = random.Random(0)
    for _ in range(12):
        rows = rng.choices(formulas.models(*formulas.uniform(rng, 6, 4, 2)), k=rng.choice([1, 10, 300]))
        base = sr.learn_knowledge_base(rows, exact=exact)
        models = models_of(base * True, 6)
        assert set(rows) == set(models) if exact else set(rows) <= set(models)
        assert sr.total(base, sr.COUNT).value == len(models)
        for _ in range(10):
            (a, b, c), (p, q, r) = (*rng.sample(range(6), 2), rng.randrange(6)), rng.choices((0, 1), k=3)
            expected = all(m[a] == p or m[b] == q for m in models if m[c] == r)
            assert sr.entails(base, {f"x{a}": p, f"x{b}": q}, {f"x{c}": r}) == expected


def test_a_knowledge_base_generalises_from_a_tiny_share_of_its_models():
    rng, block = random.Random(0), formulas.models(3, [[-1, 2], [-2, 3]])
    base = sr.learn_knowledge_base([sum(rng.choices(block, k=10), ()) for _ in range(600)])
    assert sr.total(base, sr.COUNT).value == len(block) ** 10
    assert sr.entails(base, {"x2": 1}, given={"x0": 1})
    assert not sr.entails(base, {"x3": 1}, given={"x0": 1})


def test_parity_is_learned_although_no_pair_shows_it():
    rows = [(a, b, a ^ b) for a in (0, 1) for b in (0, 1)]
    assert models_of(sr.learn_knowledge_base(rows * 50), 3) == rows


def test_columns_keep_their_names_and_labels():
    frame = pd.DataFrame({"kind": ["bird", "fish"] * 40, "legs": [2, 0] * 40})
    assert sr.total(sr.learn_knowledge_base(frame), sr.BOOLEAN, {"legs": 2}).witness == {"kind": "bird", "legs": 2}


@pytest.mark.parametrize("learn", [sr.learn_min_sum, sr.learn_knowledge_base])
def test_tables_with_nothing_or_with_holes_are_refused(learn):
    with pytest.raises(spn.InputError, match="no rows"):
        learn(np.empty((0, 2)))
    with pytest.raises(spn.InputError, match="row 1 has no value for x0"):
        learn([[0, 1], [np.nan, 1]])
