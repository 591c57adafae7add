"""Voting gates, cut sets and likeliest assignments, against enumeration."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

import padd
from padd.core import tuning


@pytest.mark.parametrize("exact", [False, True])
def test_cut_sets_are_the_minimal_true_points(exact, monkeypatch):
    monkeypatch.setattr(tuning, "FIRST_CAPACITY", 4)
    for seed in range(150):
        rng, names = random.Random(seed), list("abcdefg"[: 1 + seed % 7])
        density = rng.choice([0, 0.1, 0.3, 0.9])
        worlds = {
            w: rng.random() < density * sum(w) / 3 or seed == 7 for w in itertools.product((0, 1), repeat=len(names))
        }
        m = padd.Manager(exact=exact)
        m.declare("unused", *names)
        cuts = padd.cut_sets(padd.from_table(m, names, np.reshape([*worlds.values()], [2] * len(names)).astype(int)))
        true = [set(itertools.compress(names, world)) for world, holds in worlds.items() if holds]
        expected = [tuple(sorted(cut)) for cut in true if not any(other < cut for other in true)]
        assert (sorted(cuts), cuts.count) == (sorted(expected), len(expected))
        assert [len(cut) for cut in cuts] == sorted(map(len, expected))
        chances = {name: Fraction(rng.randint(0, 8), 8) for name in names}
        worth = {cut: value for cut in expected if (value := math.prod(map(chances.get, cut)))}
        found = cuts.likeliest(100, chances)
        assert dict(found) == worth and [value for _, value in found] == sorted(worth.values(), reverse=True)


def test_cut_sets_need_no_listing():
    m = padd.Manager()
    cuts = padd.cut_sets(padd.at_least(100, m.variables(*(f"x{i}" for i in range(200)))))
    assert cuts.count == math.comb(200, 100)
    [(cut, _)] = cuts.likeliest(1, {f"x{i}": (i + 1) / 201 for i in range(200)})
    assert cut == tuple(f"x{i}" for i in range(100, 200))


def test_cut_sets_refuse_what_has_none():
    m = padd.Manager()
    x, y = m.variables("x", "y")
    assert repr(padd.cut_sets(x | y)) in ("<CutSets: ('y',), ('x',)>", "<CutSets: ('x',), ('y',)>")
    with pytest.raises(ValueError, match="only the leaves 0 and 1"):
        padd.cut_sets(x + y)
    with pytest.raises(ValueError, match="no value is given for 'y'"):
        padd.cut_sets(x & y).likeliest(1, {"x": 0.5})


@pytest.mark.parametrize("exact", [False, True])
def test_best_weighs_assignments_by_their_chances(exact):
    for seed in range(60):
        rng, m = random.Random(seed), padd.Manager(exact=exact)
        sizes, spreads, chances = {name: rng.choice([0, 0, 3, 4, 5]) for name in "abcd"}, {}, {}
        for name, size in sizes.items():
            m.categorical(name, size) if size else m.variable(name)
            spreads[name] = np.diff([0, *sorted(rng.randint(0, 16) / 16 for _ in range((size or 2) - 1)), 1]).tolist()
            chances[name] = spreads[name] if size else spreads[name][1]
        shape = [size or 2 for size in sizes.values()]
        table = np.random.default_rng(seed).choice([0, 1, 1, 1, 3], [rng.choice([1, n, n]) for n in shape]) + np.zeros(
            shape
        )
        worth = {
            at: table[at] * math.prod(spreads[n][i] for n, i in zip(sizes, at, strict=True))
            for at in np.ndindex(*shape)
        }
        found = padd.best(padd.from_table(m, sizes, table), 1000, names=sizes, chances=chances)
        assert {tuple(state.values()): value for state, value in found} == {at: x for at, x in worth.items() if x}
        assert [value for _, value in found] == sorted(filter(None, worth.values()), reverse=True)


def test_at_least_is_a_threshold_on_the_sum():
    rng, m = random.Random(0), padd.Manager()
    x = m.variables(*"abcde")
    for size in [*range(1, 7)] * 5:
        parts = [rng.choice(x) & ~rng.choice(x) | rng.choice([0, 0, *x]) for _ in range(size)] + [1] * rng.randrange(2)
        for count in -1, *range(size + 3), 10**12:
            assert padd.at_least(count, parts) == (padd.sum(parts) >= count)


def test_cut_sets_hold_every_state_but_the_first():
    for seed in range(80):
        rng, m = np.random.default_rng(seed), padd.Manager()
        sizes = dict(zip("abcd", rng.choice([0, 2, 3, 5], 4).tolist(), strict=True))
        for name, size in sizes.items():
            m.categorical(name, size) if size else m.variable(name)
        shape = [size or 2 for size in sizes.values()]
        table = np.broadcast_to(rng.random([rng.choice([1, n, n, n]) for n in shape]) < 0.3, shape)
        true = [{(n, i) if sizes[n] else n for n, i in zip(sizes, at, strict=True) if i} for at in np.argwhere(table)]
        expected = {frozenset(cut) for cut in true if not any(other < cut for other in true)}
        cuts = padd.cut_sets(padd.from_table(m, sizes, table))
        assert (set(map(frozenset, cuts)), cuts.count) == (expected, len(expected))
        chances = {name: [1 - (size - 1) / 8, *[1 / 8] * (size - 1)] if size else 1 / 8 for name, size in sizes.items()}
        assert dict(cuts.likeliest(999, chances)) == {cut: 8.0 ** -len(cut) for cut in cuts}
