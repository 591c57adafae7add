"""The poster's table of applications, row by row."""

import itertools
import math
import random
import sqlite3
from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest
from scipy import integrate

import padd
import spn
from spn import semirings as sr
from tests import naive
from tests.spn.semirings import formulas


def literals(clause, bits):
    return [bits[literal - 1] if literal > 0 else ~bits[-literal - 1] for literal in clause]


@pytest.mark.parametrize("seed", range(8))
def test_sat_counting_and_max_sat(seed):
    rng = random.Random(seed)
    count, clauses = formulas.uniform(rng, 7, rng.randint(15, 45))
    bits = sr.booleans(*(f"x{i}" for i in range(count)))
    formula = sr.compile(math.prod(sum(literals(clause, bits)) for clause in clauses), sr.BOOLEAN)
    models, model = formulas.models(count, clauses), sr.total(formula, sr.BOOLEAN).witness
    assert tuple(model[f"x{i}"] for i in range(count)) in models if models else model is None
    assert sr.total(formula, sr.COUNT).value == len(models)
    assert sr.by_state(formula, sr.COUNT)["x3"][1] == sum(model[3] for model in models)

    scores = [sr.Function.sum(literals(clause, bits)) * 1.0 + 0.0 for clause in clauses]
    most = max(sum(formulas.holds(c, world) for c in clauses) for world in formulas.models(count, []))
    assert sr.total(sr.compile(sr.Function.product(scores), sr.MAX_SUM), sr.MAX_SUM).value == most


@pytest.mark.parametrize(
    ("semiring", "best", "join", "draw"),
    [
        (sr.BOOLEAN, any, all, lambda rng: rng.random() < 0.7),
        (sr.FUZZY, max, min, lambda rng: rng.random()),
        (sr.MIN_SUM, min, sum, lambda rng: rng.choice([0, 1, 2, 5, math.inf])),
    ],
)
def test_plain_fuzzy_and_weighted_constraints(semiring, best, join, draw):
    rng = random.Random(0)
    variables = [spn.Variable(name, "rgb") for name in "ABCDE"]
    for _ in range(8):
        scopes = [rng.sample(range(5), 2) for _ in range(7)] + [[0, 1], [2, 3], [3, 4]]
        tables = [{pair: draw(rng) for pair in itertools.product("rgb", repeat=2)} for _ in scopes]
        pairs = list(zip(scopes, tables, strict=True))
        worth = {w: join(t[w[a], w[b]] for (a, b), t in pairs) for w in itertools.product("rgb", repeat=5)}
        problem = sr.Function.product(sr.table([variables[a], variables[b]], t) for (a, b), t in pairs)
        result = sr.total(sr.compile(problem, semiring), semiring)
        assert result.value == best(worth.values())
        if result.value != semiring.zero:
            assert worth[tuple(result.witness[name] for name in "ABCDE")] == result.value


@pytest.mark.parametrize("seed", range(10))
def test_marginals_mpe_and_the_polynomial_of_a_network(seed):
    nodes, sizes = naive.random_model(random.Random(seed), variables=3, zeros=0.05)
    network = naive.to_network(nodes)
    values = naive.answers(nodes, sizes, ["?"] * 3)
    mass, part = sum(values.values()), sum(value for world, value in values.items() if world[1] == 1)
    assert sr.total(network, sr.SUM_PRODUCT).value == pytest.approx(mass)
    assert math.exp(sr.total(network, sr.LOG_SUM, {"x1": 1}).value) == pytest.approx(part)
    assert sr.by_state(network, sr.SUM_PRODUCT)["x1"][1] == pytest.approx(part)
    assert tuple(sr.total(network, sr.BOOLEAN).witness.values()) in values

    best = sr.total(sr.compile(network, sr.SUM_PRODUCT), sr.MAX_PRODUCT)
    assert best.value == pytest.approx(max(values.values())) == values[tuple(best.witness.values())]
    best_tree = sr.total(network, sr.MAX_PRODUCT).value
    assert best_tree <= best.value * (1 + 1e-12)
    assert math.exp(-sr.total(network, sr.MIN_SUM).value) == pytest.approx(best_tree)
    assert sr.total(sr.from_network(network) * 2 + 1, sr.SUM_PRODUCT).value == pytest.approx(
        2 * mass + math.prod(sizes)
    )

    function, weights = sr.symbolic(network)
    polynomial = sr.total(function, sr.COUNT, {"x1": 1}).value
    terms = (c * math.prod(map(weights.get, monomial)) for monomial, c in padd.terms(polynomial))
    assert sum(terms) == pytest.approx(part)


def test_the_polynomial_has_a_term_for_each_tree():
    builder = spn.Builder()
    root = builder.sum([builder.categorical(0, [0.5, 0.5]), builder.categorical(0, [0.75, 0.25])], [0.2, 0.8])
    function, weights = sr.symbolic(builder.build(root))
    assert weights == {"w2_0": 0.2, "w2_1": 0.8}
    assert sr.total(function, sr.COUNT, {"x0": 1}).value.terms == ((("w2_0",), 0.5), (("w2_1",), 0.25))


def test_a_network_with_continuous_leaves():
    builder = spn.Builder()
    narrow = builder.product([builder.gaussian(0, 500, 0.1), builder.indicator(1, 0)])
    wide = builder.product([builder.histogram(0, [0, 1, 3], [0.5, 0.25]), builder.indicator(1, 1)])
    network = builder.build(builder.sum([narrow, wide], [0.3, 0.7]))
    assert sr.total(network, sr.SUM_PRODUCT).value == pytest.approx(1)
    assert sr.total(network, sr.SUM_PRODUCT, {"x0": 2}).value == pytest.approx(0.175)
    best = sr.total(network, sr.MAX_SUM)
    assert (math.exp(best.value), best.witness) == (pytest.approx(1.196827), {"x0": 500, "x1": 0})
    assert sr.total(network, sr.MIN_SUM, {"x1": 1}).witness == {"x0": 0, "x1": 1}


def test_diagrams_and_bdds_are_functions_too():
    manager = padd.Manager()
    x, y = manager.variables("x", "y")
    a = manager.parameter("a")
    assert sr.total(sr.from_diagram(padd.ite(x, a, 3 * y)), sr.COUNT).value == 2 * a.value + 3
    assert sr.total(sr.from_diagram(2 - x + y), sr.MIN_SUM).witness == {"x": 1, "y": 0}
    colour = manager.categorical("colour", ["red", "green", "blue"])
    priced = sr.from_diagram(colour.select([3, 1, 2]) + x)
    assert sr.by_state(priced, sr.COUNT)["colour"] == {"red": 7, "green": 3, "blue": 5}
    many = padd.at_least(1, manager.variables(*(f"v{i}" for i in range(1100))))
    assert sr.total(sr.from_diagram(many), sr.COUNT).value == 2**1100 - 1
    with pytest.raises(spn.InputError, match="outside the range of a double"):
        sr.total(sr.from_diagram(many / 2), sr.COUNT)
    formula = padd.bdd_manager(["p", "q", "r"]).add_expr("~(p ^ q) | r")
    assert sr.total(sr.from_diagram(formula), sr.COUNT).value == 6
    assert sr.total(sr.from_diagram(formula) * 2.0, sr.MIN_SUM).value == 2


S, T = sr.Interval("s", 0, 2), sr.Interval("t", -1, 3)


def test_integration_counts_the_variables_that_a_term_lacks():
    function = sr.leaf(S, math.sin) * sr.leaf(T, math.exp) + 3 * sr.leaf(T, abs) + 0.5
    expected, _ = integrate.dblquad(lambda t, s: math.sin(s) * math.exp(t) + 3 * abs(t) + 0.5, 0, 2, -1, 3)
    assert sr.total(function, sr.SUM_PRODUCT).value == pytest.approx(expected, rel=1e-7)
    assert sr.total(function, sr.SUM_PRODUCT, {"t": 0}).value == pytest.approx(1 - math.cos(2) + 1)
    assert sr.total(sr.leaf(T, lambda t: 1000 + t), sr.LOG_SUM).value == pytest.approx(
        1000 + math.log(math.exp(3) - math.exp(-1))
    )


@pytest.mark.parametrize(
    ("low", "high", "function", "area"),
    [
        (-math.inf, math.inf, lambda x: math.exp(-x * x), math.sqrt(math.pi)),
        (0, 100, lambda x: math.exp(-(((x - 37.3) / 0.05) ** 2)), 0.05 * math.sqrt(math.pi)),
        (0, 2 * math.pi, math.sin, 0),
        (0, 1, lambda x: x**-0.5, 2),
        (0, 1, lambda x: x > 0.3, 0.7),
        (0, 1, lambda x: 0, 0),
        (-math.inf, math.inf, NormalDist(100, 1).pdf, 1),
        (-1e7, 1e7, NormalDist(-250, 1).pdf, 1),
        (-math.inf, 0, NormalDist(-3e9, 1e8).pdf, 1),
        (-math.inf, math.inf, lambda x: NormalDist(0, 1e-4).pdf(x) + NormalDist(900, 0.7).pdf(x), 2),
        (0, 1, NormalDist(0.61803, 2e-5).pdf, 1),
        (0, 50, lambda x: 1e7 * math.exp(-1e7 * x), 1),
        (-math.inf, math.inf, lambda x: 1 / (1 + x * x), math.pi),
        (1, math.inf, lambda x: x**-1.5, 2),
    ],
)
def test_awkward_integrals(low, high, function, area):
    found = sr.total(sr.leaf(sr.Interval("x", low, high), function), sr.SUM_PRODUCT).value
    assert found == pytest.approx(area, abs=1e-8)


@pytest.mark.parametrize(
    ("low", "high", "function", "semiring", "message"),
    [
        (0, 1, lambda x: 1 / x, sr.SUM_PRODUCT, "does not converge"),
        (0, 1, lambda x: 1 / x**2, sr.SUM_PRODUCT, "does not converge"),
        (0, math.inf, lambda x: 1.0, sr.SUM_PRODUCT, "does not converge"),
        (1, math.inf, lambda x: 1 / x, sr.SUM_PRODUCT, "does not converge"),
        (0, math.inf, NormalDist(1.234e9, 1).pdf, sr.SUM_PRODUCT, "give it closer ends"),
        (0, math.inf, lambda x: 1 / (1 + math.exp(x)), sr.SUM_PRODUCT, "overflows far out"),
        (0, math.inf, abs, sr.MIN_SUM, "finite ends"),
        (0, 1, lambda x: math.nan, sr.MIN_SUM, "not a number"),
        (0, 1, abs, sr.COUNT, "cannot sum over the continuous"),
    ],
)
def test_leaves_that_cannot_be_summed(low, high, function, semiring, message):
    with pytest.raises(spn.InputError, match=message):
        sr.total(sr.leaf(sr.Interval("x", low, high), function), semiring)


def test_every_dip_is_refined_and_a_long_interval_hides_none_near_zero():
    def combs(x):  # The grid's points miss the deepest tooth.
        return -math.cos(300 * x) - 1e-6 * (abs(x - 0.6 * math.pi) < 0.005)

    assert sr.total(sr.leaf(S, combs), sr.MIN_SUM).witness["s"] == pytest.approx(0.6 * math.pi)
    wide = sr.leaf(sr.Interval("x", -1e9, 1e9), NormalDist(40, 1).pdf)
    assert sr.total(wide, sr.MAX_PRODUCT).witness["x"] == pytest.approx(40)


def test_global_minimisation_matches_a_fine_grid():
    def wavy(shift):
        return lambda x: (x - shift) ** 2 - 3 * np.cos(9 * (x - shift) + shift)

    def direct(s, t):
        return np.minimum(wavy(0.3)(s) + wavy(2)(t), 0.1 + wavy(1.7)(s) + wavy(-0.4)(t))

    first, second = (sr.leaf(S, wavy(a)) * sr.leaf(T, wavy(b)) for a, b in [(0.3, 2), (1.7, -0.4)])
    result = sr.total(first + 0.1 * second, sr.MIN_SUM)
    on_grid = direct(np.linspace(0, 2, 1500)[:, None], np.linspace(-1, 3, 1500)).min()
    assert on_grid - 1e-3 < result.value <= on_grid
    assert direct(**result.witness) == pytest.approx(result.value)


def test_compiling_keeps_continuous_leaves_unless_they_meet():
    x, y = sr.booleans("x", "y")
    function = (x * sr.leaf(S, math.exp) + ~x) * (x + y)
    assert sr.total(sr.compile(function, sr.SUM_PRODUCT), sr.SUM_PRODUCT).value == pytest.approx(
        3 * (math.exp(2) - 1) + 2
    )
    with pytest.raises(spn.InputError, match="s, which is continuous"):
        sr.compile(function * sr.leaf(S, abs), sr.SUM_PRODUCT)


@pytest.mark.parametrize("seed", range(5))
def test_unions_of_conjunctive_queries_and_their_provenance_match_sqlite(seed):
    rng, database = random.Random(seed), sqlite3.connect(":memory:")
    a, b, c = (spn.Variable(name, range(5)) for name in "abc")
    rows = {}
    for name in "RS":
        pairs = rng.sample(list(itertools.product(range(5), repeat=2)), 11)
        rows[name] = {pair: f"{name}{number}" for number, pair in enumerate(pairs)}
        database.execute(f"create table {name} (x, y, label)")
        database.executemany(f"insert into {name} values (?, ?, ?)", [(*p, s) for p, s in rows[name].items()])
    derivations = database.execute(
        "select p.x, q.y, p.label, q.label, null from R p, R q where p.y = q.x union all "
        "select p.x, q.y, p.label, q.label, r.label from R p, S q, S r "
        "where p.y = q.x and r.x = q.y and r.y = p.x"
    ).fetchall()
    database.close()

    def query(relation):
        paths = sr.table([a, b], relation("R")) * sr.table([b, c], relation("R"))
        return paths + sr.table([a, b], relation("R")) * sr.table([b, c], relation("S")) * sr.table(
            [c, a], relation("S")
        )

    union = sr.compile(query(lambda name: list(rows[name])) * sr.column(a) * sr.column(c), sr.RELATIONS)
    answers = sr.total(union, sr.RELATIONS).value
    assert {(row["a"], row["c"]) for row in map(dict, answers)} == {found[:2] for found in derivations}
    annotated = sr.compile(query(rows.get), sr.PROVENANCE)
    for head in itertools.product(range(5), repeat=2):
        expected = Counter(tuple(sorted(filter(None, found[2:]))) for found in derivations if found[:2] == head)
        assert dict(sr.total(annotated, sr.PROVENANCE, {"a": head[0], "c": head[1]}).value) == expected
