import itertools
import operator
import random
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import spn
from spn.constraints import parse, var
from spn.constraints.forms import hold
from tests.spn.formats.samples import product_of

STATES = {"x0": (0, 1), "x1": (0, 1), "x2": (0, 1), "level": (-1, 0.5, 10), "colour": ("red", "green", "sky blue")}
WORLDS = [dict(zip(STATES, labels, strict=True)) for labels in itertools.product(*STATES.values())]
RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


@pytest.fixture(scope="module")
def network():
    return product_of(*itertools.starmap(spn.Variable, STATES.items()), spn.Variable("size", ()))


@pytest.fixture(scope="module")
def wide():
    return product_of(*(spn.Variable(f"x{i}") for i in range(2_000)))


def truth_table(network, where):
    constraints = parse(network, where)
    worlds = np.array(list(np.ndindex(*np.maximum(network.sizes, 1))))
    return hold(constraints, network.slot_start, worlds).tolist()


def random_formula(rng, depth):
    """Return a constraint as text, as an expression, and as a Python function of a world."""
    choice = rng.randrange(9 if depth else 2)
    if choice == 0:
        name = rng.choice(["x0", "x1", "x2"])
        return name, var(name), lambda world: world[name] == 1
    if choice == 1:
        name = rng.choice(["level", "colour"])
        states = rng.sample(STATES[name], rng.randint(1, 2))
        text = f"({name} in {{{', '.join(map(repr, states))}}})"
        return text, var(name).isin(states), lambda world: world[name] in states
    if choice in (2, 3, 4):
        level = "level", var("level"), lambda world: Fraction(world["level"])
        terms = [random_formula(rng, rng.randrange(depth)) for _ in range(rng.randint(1, 4))] + [level] * (choice == 2)
        *factors, bound = (rng.choice(["0.1", "0.2", "0.3", "1", "-1", "2", "-0.5", "0"]) for _ in [*terms, 0])
        sign, pairs = rng.choice(list(RELATIONS)), list(zip(factors, terms, strict=True))
        return (
            f"({' + '.join(f'{factor}*{term[0]}' for factor, term in pairs)} {sign} {bound})",
            RELATIONS[sign](sum(float(factor) * term[1] for factor, term in pairs), float(bound)),
            lambda world: RELATIONS[sign](sum(Fraction(f) * term[2](world) for f, term in pairs), Fraction(bound)),
        )
    (a, first, f), (b, second, g) = random_formula(rng, depth - 1), random_formula(rng, depth - 1)
    return rng.choice(
        [
            (f"(~{a})", ~first, lambda world: not f(world)),
            (f"({a} & {b})", first & second, lambda world: f(world) and g(world)),
            (f"({a} or {b})", first | second, lambda world: f(world) or g(world)),
            (f"({a} ^ {b})", first ^ second, lambda world: f(world) != g(world)),
            (f"({a} -> {b})", first.implies(second), lambda world: g(world) or not f(world)),
            (f"({a} <-> {b})", first.iff(second), lambda world: f(world) == g(world)),
        ]
    )


def test_random_formulas_match_python(network):
    for seed in range(200):
        text, expression, function = random_formula(random.Random(seed), 3)
        expected = [bool(function(world)) for world in WORLDS]
        assert truth_table(network, text) == expected, text
        assert truth_table(network, expression) == expected, text
        assert truth_table(network, repr(expression)) == expected, text


def test_automata_are_layered_and_deterministic(network):
    automata = [a for seed in range(100) for a in parse(network, random_formula(random.Random(seed), 3)[0]).automata]
    assert len(automata) > 20
    for nodes, source, target, slots in automata:
        owner = np.searchsorted(network.slot_start, slots, side="right")
        layer = {0}
        for variable in dict.fromkeys(owner.tolist()):
            assert set(source[owner == variable]) == layer
            layer = set(target[owner == variable])
        assert layer == {nodes - 1}
        assert len(set(zip(source, slots, strict=True))) == len(slots)
        assert np.count_nonzero(np.diff(owner)) == len(set(owner)) - 1


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("0.1*x0 + 0.2*x1 == 0.3", lambda x0, x1, **_: x0 and x1),
        ("x0/3 + x1/3 + x2/3 = 1", lambda x0, x1, x2, **_: x0 and x1 and x2),
        ("0 < x0 + x1 + x2 <= 2", lambda x0, x1, x2, **_: 0 < x0 + x1 + x2 <= 2),
        ("x0 - x1 - x2 <-1", lambda x0, x1, x2, **_: x0 - x1 - x2 < -1),
        ("x0 | x1 & x2", lambda x0, x1, x2, **_: x0 or (x1 and x2)),
        ("x0 -> x1 -> x2", lambda x0, x1, x2, **_: x2 or not (x0 and x1)),
        ("x0 <=> x1 IFF x2", lambda x0, x1, x2, **_: (x0 == x1) == x2),
        ("NOT x0 == 1 AND x1 || !x2", lambda x0, x1, x2, **_: (not x0 and x1) or not x2),
        ("~x0 + x1 \u2265 2", lambda x0, x1, **_: not x0 and x1),
        ("X0 == true & x1 != False  # A remark.", lambda x0, x1, **_: x0 and x1),
        ("x0 == x1", lambda x0, x1, **_: x0 == x1),
        ("x0 == 2", lambda **_: False),
        ("level == -1 | level > 9.5", lambda level, **_: level != 0.5),
        ("(Colour == RED) | x2", lambda colour, x2, **_: colour == "red" or x2),
        ("'sky blue' != `colour`", lambda colour, **_: colour != "sky blue"),
        ("colour not in {red, green}", lambda colour, **_: colour == "sky blue"),
        ("sum(x*) == 2", lambda x0, x1, x2, **_: x0 + x1 + x2 == 2),
        ("sum(x1..level, x0*2) > 2", lambda x0, x1, x2, level, **_: x1 + x2 + level + 2 * x0 > 2),
        (
            "count(x? == 0, colour == red) <= 1",
            lambda x0, x1, x2, colour, **_: 3 - x0 - x1 - x2 + (colour == "red") <= 1,
        ),
        ("any(x0..x1) & ~all(x* in {1})", lambda x0, x1, x2, **_: (x0 or x1) and not (x0 and x1 and x2)),
        ("x0\n\n# A remark.\nx1", lambda x0, x1, **_: x0 and x1),
        ("true", lambda **_: True),
    ],
)
def test_meanings(network, text, meaning):
    assert truth_table(network, text) == [bool(meaning(**world)) for world in WORLDS]


def test_rows_are_whole_reduced_and_merged(network):
    constraints = parse(network, ["0.2 <= 0.2*x0 + 0.4*x2 < 0.6"])
    [(slots, coefficients, lower, upper)] = constraints.rows
    assert (slots.tolist(), coefficients.tolist(), lower, upper) == ([1, 5], [1, 2], 1, 2)
    assert (constraints.automata, constraints.variables) == ((), (0, 2))


@pytest.mark.parametrize("where", ["x0 + x1 >= 3", ["x0 + x1 >= 2", "x0 + x1 <= 1"], "(x0 ^ x1) ^ (x1 ^ x0)"])
def test_a_contradiction_is_one_empty_row(network, where):
    [row] = parse(network, where).rows
    assert not len(row.slots)
    assert not row.lower <= 0 <= row.upper


def test_coefficients_of_full_precision_keep_exact_ties(wide):
    prices = np.random.default_rng(0).random(300) ** 3
    chosen = np.arange(2_000) % 2
    total = sum(price * var(f"x{i}") for i, price in enumerate(prices))
    exact = sum(Fraction(str(price)) for price in prices[1::2])
    for sign in ("<", "<=", "==", ">=", ">"):
        for shift in (0, Fraction(1, 10**13), -Fraction(1, 10**13)):
            constraints = parse(wide, RELATIONS[sign](total, exact + shift))
            assert hold(constraints, wide.slot_start, np.array([chosen]))[0] == RELATIONS[sign](0, shift), sign


def test_long_constraints_need_no_recursion(wide):
    for where in (" + ".join(wide.names) + " <= 3", sum(map(var, wide.names)) <= 3, "sum(x0..x1999) <= 3"):
        [row] = parse(wide, where).rows
        assert (len(row.slots), row.upper) == (2_000, 3)
    assert parse(wide, " ^ ".join(wide.names[:300])).automata[0].nodes == 600
    assert len(parse(wide, "(" * 2_000 + "x0" + ")" * 2_000).rows) == 1


def test_names_and_states_that_collide():
    network = product_of(
        spn.Variable("a", ["b", "c"]), spn.Variable("b", ["c", "b"]), spn.Variable("smoker's", ["yes", "no"])
    )
    assert truth_table(network, 'a == "b"') == [True] * 4 + [False] * 4
    assert truth_table(network, "a == `b`") == [False] * 2 + [True] * 4 + [False] * 2
    assert truth_table(network, "'smoker''s'") == [True, False] * 4
    with pytest.raises(spn.InputError, match="both a state and a variable"):
        parse(network, "a == b")


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("x0 + <= 1", 6, "expected a name or a number"),
        ("size == 0%", 10, "expected an operator; write a number without its unit"),
        ("colour in {red green}", 16, "a comma or }"),
        ("x0 x1", 4, "expected an operator"),
        ("(x0 | x1", 9, "the constraint ends"),
        ("2x0 <= 1", 1, "put * between"),
        ("colour == 'red", 11, "quote is not closed"),
        ("x0 + x9 <= 1", 6, "unknown variable x9"),
        ("colour == pink", 11, "colour has no state pink"),
        ("colour + x0 <= 1", 1, "not numbers"),
        ("x0 & level", 6, "not true or false"),
        ("size | x0", 1, "size is a number"),
        ("size in {big}", 10, "takes a finite number"),
        ("size <= 1e400", 6, "differ too much in size"),
        ("x0 * x1 <= 1", 4, "not linear"),
        ("x0 / 0 <= 1", 4, "divisor"),
        ("x0 + x1", 1, "not a condition"),
        ("sum(y*) <= 1", 5, "no variable fits"),
        ("__import__('os')", 1, "unknown function"),
        ("x0 <= 1e999999999", 7, "limit"),
        ("1e-30*x0 + x1 <= 1", 15, "too many digits"),
    ],
)
def test_a_fault_is_pointed_at(network, text, column, cause):
    with pytest.raises(spn.InputError, match=re.escape(cause)) as caught:
        parse(network, text)
    assert str(caught.value).split("\n")[1:] == [f"    {text}", " " * (3 + column) + "^"]


def test_files(network, tmp_path):
    path = tmp_path / "rules"
    path.write_bytes("\ufeff# Rules\r\nx0 -> x1\r\n\r\n\tx2\r\n".encode())
    assert len(parse(network, "colour != red", [path]).rows) == 3
    path.write_text("x0\n\nx1 +\n")
    with pytest.raises(spn.InputError, match="rules:3: column 5"):
        parse(network, (), [path])
    with pytest.raises(spn.InputError, match="is a file; give it by --where-file"):
        parse(network, str(path))


def halves_match(first, last):
    return "(" + " & ".join(f"(x{i} <-> x{i + 100})" for i in range(first, last)) + ")"


@pytest.mark.parametrize(
    "text",
    [
        "~" * 200 + "x0",
        f"all(x0..x39) | {halves_match(0, 40)}",
        f"all(x0..x27) | {halves_match(0, 14)} ^ {halves_match(14, 28)}",
        " + ".join(f"{random.Random(i).randrange(10**9)}*x{i}" for i in range(60)) + " != 15e9",
    ],
    ids=["deep", "wide", "wide product", "knapsack"],
)
def test_limits(wide, text):
    with pytest.raises(spn.InputError, match="limit"):
        parse(wide, text)


def test_an_expression_refuses_pythons_and_or_and_chains():
    with pytest.raises(TypeError, match="no truth value"):
        assert 0 <= var("x0") <= 1


def test_linear_constraints_do_not_import_dd():
    script = """import sys, spn, spn.constraints
builder = spn.Builder()
builder.product([builder.indicator(0, 1), builder.indicator(1, 1)])
spn.constraints.parse(builder.build(), ["x0 + x1 <= 1", "x0 -> x1"])
sys.exit("dd" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
