"""Conditions from text."""

import random

import pytest

import padd
from tests.padd import dense


def test_conditions_from_text():
    m = padd.Manager()
    x, y, z = m.variables("x", "y'", "z_1")
    assert padd.condition(m, "x & ~y'\r\n => (z_1 <=> x)") == ~(x & ~y) | ~(z ^ x)
    assert padd.condition(m, r"\E x: ite(x, y', FALSE) /\ z_1") == y & z
    assert padd.condition(m, "x \\* or not\n" + r"\/z_1 (* = *)") == x | z
    assert padd.condition(m, "TRUE") == 1


def random_formula(rng, depth):
    def part():
        return random_formula(rng, depth - rng.randint(1, 2))

    if depth <= 0:
        return rng.choice([*"wxyzwxyz", "TRUE", "False"])
    kind = rng.randrange(9)
    if kind < 4:
        quantifier = rf"\{rng.choice('EA')} {', '.join(rng.sample('wxyz', rng.randint(1, 2)))}: "
        return [
            f"{rng.choice('~!')}{part()}",
            f"({part()})",
            f"ite({part()}, {part()}, {part()})",
            quantifier + part(),
        ][kind]
    return part() + rng.choice(["&", "&&", "/\\", "|", "||", "\\/", "^", "#", "=>", "->", "<=>", "<->", "-"]) + part()


def test_formulas_mean_what_they_do_in_dd():
    rng, m, bdd = random.Random(0), padd.Manager(), padd.bdd_manager(list("wxyz"))
    m.declare(*"wxyz")
    for _ in range(600):
        text = random_formula(rng, 5)
        assert padd.condition(m, text) == padd.from_bdd(m, bdd.add_expr(text)), text


def test_states_in_conditions():
    m = padd.Manager()
    x, colour, size = (
        m.variable("x"),
        m.categorical("colour", ["red", "dark blue", "1"]),
        m.categorical("size", [-1, 2.5, 1]),
    )
    assert padd.condition(m, 'colour = red | colour=="dark blue" & x = 0') == colour["red"] | colour["dark blue"] & ~x
    assert padd.condition(m, "colour != 1 => size = 1 | size = -1") == colour["1"] | ~size[2.5]
    assert padd.condition(m, r"\A size: size = 2.5 | x") == x
    with pytest.raises(ValueError, match='colour = "red"'):
        padd.condition(m, "x & colour")


@pytest.mark.parametrize("brackets", [False, True])
def test_a_long_chain_makes_few_nodes(brackets):
    m, names = padd.Manager(), [f"x{i}" for i in range(2000)]
    m.declare(*names)
    f = padd.condition(
        m, "(" * 1999 * brackets + names[0] + "".join(f" ^ {name}" + ")" * brackets for name in names[1:])
    )
    assert (padd.size(f), padd.count(f)) == (4001, 2**1999)
    assert len(m) < 60_000  # From left to right it makes four million.


def test_early_operands_keep_later_ones_small():
    m = padd.Manager(node_limit=20_000)
    left, right = ([f"{side}{i}" for i in range(64)] for side in "xy")
    m.declare(*left, *right)
    f = padd.condition(m, " & ".join(left + [f"({a} <=> {b})" for a, b in zip(left, right, strict=True)]))
    assert padd.count(f) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *[(text, "too soon") for text in ("x &", "", "(x", "ite(x, x", "x (* x")],
        ("x & w", "'w'"),
        ("@12345", "'@'"),
        ("x + x", r"'\+' at character 3"),
        ("x x", "'x' at character 3"),
        ("ite(x, x)", r"'\)'"),
        ("(x, x)", "','"),
        ("x == x", "0 or 1"),
    ],
)
def test_a_bad_condition_names_the_cause(text, words):
    m = padd.Manager()
    m.declare("x")
    with pytest.raises(ValueError, match=words):
        padd.condition(m, text)


def test_fuzzed_conditions_give_a_diagram_or_our_error():
    rng, m = random.Random(0), dense.manager()
    m.categorical("k", 3)
    pieces = [
        *'xyxyk&|~()^-,:/@=1a "',
        "=>",
        "<=>",
        r"\E ",
        r"\E x:",
        r"\S ",
        "ite(",
        "TRUE",
        "(*",
        "*)",
        "é",
        "k=1",
        "=nan",
    ]
    outcomes = set()
    for _ in range(5000):
        try:
            outcomes.add(padd.condition(m, "".join(rng.choices(pieces, k=rng.randint(1, 7)))).is_boolean)
        except ValueError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
