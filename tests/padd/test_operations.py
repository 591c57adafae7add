"""Every operation against dense tables. `dense.check` tests canonicity too."""

import operator
from fractions import Fraction

import numpy as np
import pytest

import padd
from tests.padd import dense
from tests.padd.dense import NAMES, WORLDS, check, diagram, number, random_condition, random_table, scalar


def some_names(rng):
    return rng.sample(NAMES, rng.randint(0, len(NAMES)))


def factors(rng, m):
    """Two tables whose product is multilinear, although they share binary parameters."""
    return random_table(rng, "abst", m.exact), random_table(rng, "cst", m.exact)


def test_arithmetic(trials):
    for rng, m in trials:
        s, t = factors(rng, m)
        f, g = diagram(m, s), diagram(m, t)
        check(f + g, list(map(dense.add, s, t)))
        check(f - g, [dense.add(p, dense.multiply(q, number(-1))) for p, q in zip(s, t, strict=True)])
        check(f * g, list(map(dense.multiply, s, t)))
        check(1 - f / 4, [dense.add(number(1), dense.multiply(p, number(-0.25))) for p in s])


def test_a_product_raises_exactly_when_it_squares_a_parameter(trials):
    for rng, m in trials:
        s, t = (random_table(rng, rng.sample("abcs", 2), m.exact) for _ in range(2))
        try:
            expected = list(map(dense.multiply, s, t))
        except dense.SquaredError:
            with pytest.raises(padd.NotMultilinearError):
                diagram(m, s) * diagram(m, t)
        else:
            check(diagram(m, s) * diagram(m, t), expected)


def test_sums_and_products_of_many(trials):
    for rng, m in trials:
        tables = [random_table(rng, "st", m.exact) for _ in range(rng.randint(1, 5))]
        total, product = [number(2)] * len(WORLDS), [number(2)] * len(WORLDS)
        for table in tables:
            total, product = list(map(dense.add, total, table)), list(map(dense.multiply, product, table))
        check(padd.sum([2, *(diagram(m, table) for table in tables)]), total)
        check(padd.product(iter([*(diagram(m, table) for table in tables), 2])), product)


@pytest.mark.parametrize("function", [min, max, operator.lt, operator.le, operator.gt, operator.ge, operator.eq])
def test_order_on_numbers(trials, function):
    for rng, m in trials:
        s, t = random_table(rng, exact=m.exact), random_table(rng, exact=m.exact)
        expected = [number(function(scalar(p), scalar(q))) for p, q in zip(s, t, strict=True)]
        check(padd.apply(function, diagram(m, s), diagram(m, t)), expected)


def test_division(trials):
    for rng, m in trials:
        s = random_table(rng, "ab", m.exact)
        t = random_table(rng, pool=[number(value) for value in (1, -2, 0.5, 3 if m.exact else 4)])
        expected = [dense.multiply(p, number(1 / scalar(q))) for p, q in zip(s, t, strict=True)]
        check(diagram(m, s) / diagram(m, t), expected)


def test_logic_and_ite(trials):
    for rng, m in trials:
        c, d, (s, t) = random_condition(rng), random_condition(rng), factors(rng, m)
        u, v = diagram(m, c), diagram(m, d)
        for function in operator.and_, operator.or_, operator.xor:
            check(function(u, v), [number(function(bool(p), bool(q))) for p, q in zip(c, d, strict=True)])
        check(~u, [number(not p) for p in c])
        check(padd.ite(u, diagram(m, s), diagram(m, t)), [p if k else q for k, p, q in zip(c, s, t, strict=True)])
        check(padd.equal(diagram(m, s), dense.expression(s[3])), [number(p == s[3]) for p in s])


def test_a_python_function_sees_each_reachable_pair_once(trials):
    for rng, m in trials:
        s, t = factors(rng, m)
        seen = []

        def function(p, q, seen=seen):
            seen.append((p, q))
            return p * q + 2 * p

        expected = [dense.add(dense.multiply(p, q), p, p) for p, q in zip(s, t, strict=True)]
        check(padd.apply(function, diagram(m, s), diagram(m, t)), expected)
        assert len(seen) == len(set(seen))
        assert set(seen) == set(zip(map(dense.expression, s), map(dense.expression, t), strict=True))


def test_a_python_function_may_use_the_manager_and_return_diagrams(trials):
    for rng, m in trials:
        s, t = factors(rng, m)
        g = diagram(m, t)
        check(padd.map_leaves(g.__mul__, diagram(m, s)), list(map(dense.multiply, s, t)))


def test_summing_out(trials):
    for rng, m in trials:
        (s, t), names = factors(rng, m), some_names(rng)
        f, g = diagram(m, s), diagram(m, t)
        check(padd.marginalize(f, names), dense.eliminate(s, names, lambda ps: dense.add(*ps)))
        product = list(map(dense.multiply, s, t))
        check(padd.contract(f, g, names), dense.eliminate(product, names, lambda ps: dense.add(*ps)))


def test_extremes(trials):
    for rng, m in trials:
        s, names = random_table(rng, exact=m.exact), some_names(rng)
        f = diagram(m, s)
        for eliminate, best, pick in (padd.max_out, padd.argmax, max), (padd.min_out, padd.argmin, min):
            check(eliminate(f, names), dense.eliminate(s, names, lambda ps, pick=pick: pick(ps, key=scalar)))
            assignment, value = best(f)
            assert tuple(assignment) == padd.support(f)
            assert value == pick(map(scalar, s)) == scalar(dense.at(s, WORLDS[0], assignment))


def test_restrict_compose_and_rename(trials):
    for rng, m in trials:
        s = random_table(rng, "abs", m.exact)
        f = diagram(m, s)
        fixed = {name: rng.randint(0, 1) for name in some_names(rng)}
        check(padd.restrict(f, fixed), [dense.at(s, world, fixed) for world in WORLDS])

        conditions = {name: random_condition(rng) for name in some_names(rng)}
        expected = [
            dense.at(s, world, {name: scalar(table[i]) for name, table in conditions.items()})
            for i, world in enumerate(WORLDS)
        ]
        check(padd.compose(f, {name: diagram(m, table) for name, table in conditions.items()}), expected)

        names = {name: rng.choice(NAMES) for name in some_names(rng)}
        moved = [dense.at(s, w, {old: w[NAMES.index(new)] for old, new in names.items()}) for w in WORLDS]
        swap = {"a": {frozenset("b"): 1}, "b": {frozenset("a"): 1}}
        check(padd.rename(f, names | {"a": "b", "b": "a"}), [dense.substitute(p, swap) for p in moved])


def test_substitute_and_derivative(trials):
    for rng, m in trials:
        s, t = random_table(rng, "abst", m.exact), random_table(rng, "cs", m.exact)
        f, value, bit = diagram(m, s), rng.choice([0, 1, 2, -0.5]), rng.randint(0, 1)
        expected = [
            dense.substitute(p, {"a": q, "b": number(value), "t": number(bit)}) for p, q in zip(s, t, strict=True)
        ]
        check(padd.substitute(f, {"a": diagram(m, t), "b": value, "t": bit}), expected)
        name = rng.choice("abcs")
        check(padd.derivative(f, name), [{k - {name}: v for k, v in p.items() if name in k} for p in s])


def test_evaluation(trials):
    for rng, m in trials:
        s = random_table(rng, "abs", m.exact)
        f = diagram(m, s)
        points = [
            dict(zip(NAMES, world, strict=True), a=rng.randint(-2, 2), b=rng.random() // 0.25, s=rng.randint(0, 1))
            for world in WORLDS
        ]
        expected = [
            scalar(dense.substitute(p, {name: number(value) for name, value in point.items()}))
            for p, point in zip(s, points, strict=True)
        ]
        assert [padd.evaluate(f, point) for point in points] == expected
        many = padd.evaluate_many(f, {name: [point[name] for point in points] for name in points[0]})
        assert many == pytest.approx(np.array(expected, float), abs=1e-3 if m.exact else 0)


def test_structure(trials):
    for rng, m in trials:
        s = random_table(rng, "abs", m.exact)
        f = diagram(m, s)
        tested = [n for n in NAMES if any(dense.at(s, w, {n: 0}) != dense.at(s, w, {n: 1}) for w in WORLDS)]
        assert padd.support(f) == tuple(tested)
        assert padd.parameters(f) == {name for p in s for monomial in p for name in monomial}
        assert padd.leaves(f) == list(dict.fromkeys(map(dense.expression, s)))
        assert padd.count(f) == sum(map(bool, s)) == padd.count(f, tested) << len(NAMES) - len(tested)
        paths = list(padd.paths(f))
        for world, p in zip(WORLDS, s, strict=True):
            point = dict(zip(NAMES, world, strict=True)).items()
            assert [dense.polynomial(leaf) for tests, leaf in paths if tests.items() <= point] == [p]


def test_tables_and_arrays_in_any_order(trials):
    for rng, m in trials:
        s, names = random_table(rng, rng.choice(["", "abs"]), m.exact), rng.sample(NAMES, len(NAMES))
        f = diagram(m, s)
        table = padd.to_table(f, names)
        assert [dense.polynomial(table[tuple(w[NAMES.index(n)] for n in names)]) for w in WORLDS] == s
        check(padd.from_table(m, names, table), s)
        other = dense.manager(m.exact, order=names)
        check(padd.from_arrays(other, padd.to_arrays(f)), s)


def test_reduce_takes_any_nesting(trials):
    for rng, m in trials:
        parts = [dense.expression(dense.random_polynomial(rng, ["a", "s"], m.exact)) for _ in range(3)]
        for _ in range(8):
            parts.append((rng.choice(NAMES), rng.choice(parts[-3:]), rng.choice(parts)))
        expected = []
        for world in WORLDS:
            part = parts[-1]
            while isinstance(part, tuple):
                part = part[1 + world[NAMES.index(part[0])]]
            expected.append(dense.polynomial(part))
        check(padd.reduce(m, parts[-1]), expected)


def test_rounding(trials):
    for rng, m in trials:
        s = random_table(rng, "ab", m.exact)
        expected = [dense.add({k: Fraction(round(v / 4)) for k, v in p.items()}) for p in s]
        check(padd.round(diagram(m, s) / 4), expected)


def test_expressions_agree_with_polynomials(trials):
    for rng, _ in trials:
        p, q = (dense.random_polynomial(rng, list(names), True) for names in ("abst", "cst"))
        e, g = dense.expression(p), dense.expression(q)
        assert dense.polynomial(e * g - g) == dense.multiply(dense.add(p, number(-1)), q)
        assert dense.polynomial(e.substitute({"a": g, "s": 1})) == dense.substitute(p, {"a": q, "s": number(1)})
        assert dense.polynomial(e.derivative("a")) == {k - {"a"}: v for k, v in p.items() if "a" in k}
        assert hash(e + g) == hash(g + e)
