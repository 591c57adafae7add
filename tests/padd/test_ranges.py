"""The extremes of leaves, against every vertex."""

import itertools
import math
from fractions import Fraction

import pytest

import padd
from padd.core import tuning

LONE, GROUPS = ["a", "b", "c"], [["u0", "u1", "u2"], ["v0", "v1", "v2", "v3"]]


def group_vertices(names, box):
    """All members but one are at an end."""
    for free in names:
        others = [name for name in names if name != free]
        for ends in itertools.product(*map(box.get, others)):
            if box[free][0] <= 1 - sum(ends) <= box[free][1]:
                yield dict(zip(others, ends, strict=True)) | {free: 1 - sum(ends)}


def value(terms, point):
    return sum(factor * math.prod(map(point.get, names)) for names, factor in terms)


def test_extreme_leaves_and_their_points(trials, monkeypatch):
    for rng, plain in itertools.islice(trials, 12):
        m, groups = padd.Manager(exact=plain.exact), GROUPS[: rng.randrange(2 if plain.exact else 3)]
        monkeypatch.setattr(tuning, "FEW_CORNER_VISITS", rng.choice([0, 0, 1 << 14]))
        monkeypatch.setattr(tuning, "INPUTS_PER_ROW", rng.choice([0, 64]))
        box = {name: sorted(Fraction(end, 8) for end in rng.choices(range(9), k=2)) for name in LONE}
        for group in groups:
            box |= {name: (Fraction(rng.randint(0, 2), 8), Fraction(rng.randint(3, 6), 8)) for name in group}
        for name in rng.sample(sorted(box), len(box)):
            rng.choice([m.probability, m.parameter])(name)
        if not m.is_probability("c") and rng.random() < 0.5:
            box["c"] = -2, 3
        slots = [[name] for name in LONE] + groups
        polynomials = [
            [([rng.choice(slot) for slot in slots if rng.random() < 0.5], rng.randint(-9, 9)) for _ in range(8)]
            for _ in range(3)
        ] + [[([], 1)]]
        f = m.categorical("leaf", 4).select(map(padd.Expression, polynomials))
        choices = [[{name: end} for end in box[name]] for name in LONE] + [list(group_vertices(g, box)) for g in groups]
        vertices = [dict(itertools.chain(*(part.items() for part in parts))) for parts in itertools.product(*choices)]
        values = [[value(terms, vertex) for vertex in vertices] for terms in polynomials]
        assert padd.bounds(f, box, groups) == (min(map(min, values)), max(map(max, values)))
        for pick, extreme, where in (
            (min, padd.min_leaves, padd.argmin_leaves),
            (max, padd.max_leaves, padd.argmax_leaves),
        ):
            assert padd.to_table(extreme(f, box, groups), "leaf").tolist() == list(map(pick, values))
            point = where(f, box, groups)
            assert padd.substitute(f, point) == extreme(f, box, groups)
            assert all(box[name][0] <= x <= box[name][1] for name in point for x in padd.leaves(point[name]))
            assert all(padd.sum(map(point.get, group)) == 1 for group in groups if group[0] in point)


@pytest.mark.parametrize("declare", [padd.Manager.probabilities, padd.Manager.parameters])
def test_a_wide_group_fills_its_cheapest_members_first(declare):
    m, names = padd.Manager(), [f"p{i}" for i in range(12)]
    f = padd.sum(p * (i * 7 % 12) * 0.1 for i, p in enumerate(declare(m, *names)))
    least = padd.min_leaves(f, dict.fromkeys(names, (0.05, 0.2)), [names])
    assert float(least) == pytest.approx(0.1 * (0.05 * 66 + 0.15 * 1 + 0.1 * 2))


def test_binary_groups_choose_one_member():
    m = padd.Manager()
    s, t, u = m.parameters("s", "t", "u", binary=True)
    assert padd.bounds(2 * s + 3 * t + 7 * u, groups=[["s", "t", "u"]]) == (2, 7)


@pytest.mark.parametrize(
    ("box", "groups", "words"),
    [
        ({}, [["p", "q"]], "multiplies parameters of the group"),
        ({"p": (0, 0.2), "r": (0, 0.3)}, [["p", "r"]], "cannot add up to 1"),
        ({}, [["p", "r"], ["r", "q"]], "stands twice"),
    ],
)
def test_groups_without_an_extreme_vertex_are_refused(box, groups, words):
    p, q, r = padd.Manager().probabilities("p", "q", "r")
    with pytest.raises(ValueError, match=words):
        padd.max_leaves(p * q + r, box, groups)
