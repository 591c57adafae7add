"""Weighted and projected counting, and the way from a function to a network."""

import itertools
import math
import random
from fractions import Fraction

import pytest

import spn
from spn import semirings as sr
from spn.compilers.cnf import clauses as compiler
from tests.spn.semirings import expressions as ex
from tests.spn.semirings import formulas

OR2, OR3 = "p cnf 2 1\n1 2 0\n", "p cnf 3 1\n1 2 3 0\n"
WEIGHTS = "c p weight 1 0.3 0\nc p weight -1 0.7 0\nc p weight 2 0.4 0\nc p weight -2 0.6 0\n"
NNF = "nnf 5 4 2\nL 1\nL -1\nL 2\nA 2 1 2\nO 1 2 0 3\n"


@pytest.fixture
def count(run, tmp_path):
    def of(text, *options, semiring="count"):
        (tmp_path / "f").write_text(text)
        return run("sum", tmp_path / "f", "--semiring", semiring, *options)

    return of


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (OR2 + WEIGHTS, "0.58"),
        ("C T WMC\r\n" + (WEIGHTS.replace(" 0\n", "\n") + OR2).upper().replace(" ", "\t"), "0.58"),
        (OR2 + "c p weight 1 3/10 0\nc p weight -2 6e-1 0\n", "0.58"),
        ("c weights 0.3 0.7 0.4 0.6\n" + OR2, "0.58"),
        (WEIGHTS + NNF, "0.58"),
        (WEIGHTS + "o 1 0\nt 2 0\n1 2 1 0\n1 2 -1 2 0\n", "0.58"),
        (OR2 + "c p weight 1 -2 0\nc p weight -1 0 0\n", "-4"),
        (OR2 + "c p weight 1 1e-999 0\nc p weight -1 1e-999 0\n", "3e-999"),
        (OR3 + "c p show 1 0\n", "2"),
        ("c ind 1 0\nc ind 3 0\n" + OR3, "4"),
        (OR3 + "c p show 0\n", "1"),
        ("c p show 2 0\n" + NNF, "2"),
        ("c t pwmc\n" + OR2 + WEIGHTS + "c p show 2 0\nc p optshow 1 2 0\n", "1"),
        (OR3 + "c MUST MULTIPLY BY 2**3\n", "56"),
        (OR3 + "c MUST MULTIPLY BY 1/2 0\n", "3.5"),
        ("c ind is short for independent\nc max 3 literals a clause\nc t is time\ncreated 1999\n" + OR3, "7"),
        (OR2 + "-1 0\n", "1"),
        (OR3 + "c p weight 1 12.5 0\nc p weight -1 50 0\n", "200"),
    ],
)
def test_lines_that_change_the_count(count, text, expected):
    assert count(text).stdout == expected + "\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OR2 + "0\n", "f:3: this 0 is an empty clause"),
        (OR2 + "w 1 0.3\n", "f:3: `w` lines are not read"),
        (OR2 + "x1 2 0\n", "XOR"),
        ("p cnf 2 1\na 1 0\n1 2 0\n", "f:2: `a` lines are not read, and they give quantifiers"),
        (OR2 + "c max 1 0\n", "f:3: 'c max 1 0' may change the question"),
        (OR2 + "cr 1\n", "may change the question"),
        (OR2 + "c p wieght 1 0.5 0\n", "may change the question"),
        (OR2 + "c p weight 1 2 0\n", "f:3: -1 needs a weight too"),
        (OR2 + "c p weight 1 0.5 0.25 0\n", "one real weight"),
        (OR2 + "c p weight 1 0,5 0\n", "'0,5' is not a decimal"),
        (OR2 + "c p weight 1 1e99999999 0\n", "is not a decimal"),
        (OR2 + WEIGHTS + "c p weight 1 0.5 0\n", "f:7: the literal 1 has another weight on line 3"),
        (OR2 + "c p show 3 0\n", "'3' is not one of the formula's 2 variables"),
        (OR2 + "c weights 1 2 3\n", "two numbers for each"),
        (OR2 + "c MUST MULTIPLY BY 2^999999\n" * 3, "f:5: the weights and factors pass"),
        ("c t mc\n" + OR2 + WEIGHTS, "f:1: `c t mc` asks for a count without weights"),
    ],
)
def test_lines_that_are_refused_by_name(count, text, message):
    result = count(text)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_other_questions(count):
    text = OR3 + WEIGHTS + "c p show 2 3 0\n"
    assert count(text, "--per-variable").stdout.split()[2:] == ["2", "0.8", "3", "1", "2"]
    assert len(count(text, "--witness", semiring="sat").stdout.split()) == len(["v", 1, 2, 3, 0, "true"])
    assert "weighs literals" in count(text, semiring="min-cost").stderr


@pytest.mark.parametrize(
    ("file", "expected"), [("50-10-1-q.cnf", 0.530158), ("mc2024_track3_131.cnf", 34), ("s27_3_2.cnf", 0.55026)]
)
def test_competition_files(data, file, expected):
    for semiring in sr.COUNT, sr.SUM_PRODUCT:
        assert sr.total(sr.load(data / "faults" / file, semiring), semiring).value == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize("turns", [(0,), (1,), (2,)])
def test_each_plan_matches_enumeration(tmp_path, monkeypatch, turns):
    monkeypatch.setattr(compiler, "_TURNS", turns)
    rng = random.Random(turns[0])
    for _ in range(80):
        monkeypatch.setattr(compiler, "_LONGEST_CLAUSE", rng.choice([1, 2, 1000]))
        size = rng.randint(3, 9)
        clauses = [
            formulas.uniform(rng, size, 1, rng.choice([1, 2, 2, 3, 3, 3]))[1][0] for _ in range(rng.randrange(14))
        ]
        shown = sorted(rng.sample(range(size), rng.choice([size, rng.randint(1, size)])))
        weights = {v: [Fraction(rng.randint(0, 9), 4) for _ in "01"] for v in range(size) if rng.random() < 0.7}
        path = formulas.write_counting(tmp_path / "f", size, clauses, shown, weights)
        worth = {
            tuple(model[v] for v in shown): math.prod(weights[v][model[v]] for v in shown if v in weights)
            for model in formulas.models(size, clauses)
        }
        function = sr.load(path, sr.COUNT)
        assert sr.total(function, sr.COUNT).value == sum(worth.values())
        assert [row[1] for row in sr.by_state(function, sr.COUNT).values()] == [
            sum(value for world, value in worth.items() if world[at]) for at in range(len(shown))
        ]
        logs = [sr.total(sr.load(path, semiring), semiring).value for semiring in (sr.LOG_SUM, sr.MAX_SUM)]
        assert [*map(math.exp, logs)] == pytest.approx([sum(worth.values()), max(worth.values(), default=0)])
        assert_values(sr.to_network(function, sr.COUNT), lambda world, worth=worth: worth.get((*world.values(),), 0))


def assert_values(network, value):
    worlds = list(itertools.product(*(variable.states for variable in network.variables)))[::3]
    for world in (dict(zip(network.names, states, strict=True)) for states in worlds[:20]):
        assert sr.total(network, sr.SUM_PRODUCT, world).value == pytest.approx(value(world))


@pytest.mark.parametrize(
    ("semiring", "values", "plain"),
    [
        (sr.BOOLEAN, [False, True, True], float),
        (sr.SUM_PRODUCT, [0.0, 0.5, 3.0], float),
        (sr.MAX_PRODUCT, [0.0, 0.5, 3.0], float),
        (sr.MIN_SUM, [math.inf, -1.0, 2.0], lambda cost: math.exp(-cost)),
    ],
)
def test_any_function_becomes_an_equal_network(semiring, values, plain):
    rng = random.Random(0)
    for _ in range(30):
        sizes = ex.random_sizes(rng, 4)
        expression = ex.random_expression(rng, sizes, lambda rng: rng.choice(values), decomposable=rng.random() < 0.5)
        if (function := ex.to_function(expression, sizes)).variables:
            network = sr.to_network(function, semiring)
            assert_values(network, lambda world, e=expression: plain(ex.value(e, semiring, world)))


def test_costs_past_the_range_of_a_double_survive():
    a, b = spn.Variable("a"), spn.Variable("b")
    network = sr.to_network(sr.leaf(a, [5000, 9000]) * sr.leaf(b, [1, 0]), sr.MIN_SUM)
    assert sr.total(network, sr.MIN_SUM, {"a": 1, "b": 0}).value == pytest.approx(9001)


def test_what_cannot_be_a_network():
    (x,) = sr.booleans("x")
    for function, semiring, message in [
        (x * -1.0, sr.SUM_PRODUCT, "from 0 up"),
        (x, sr.FUZZY, "needs BOOLEAN"),
        (sr.leaf(sr.Interval("t", 0, 1), abs), sr.SUM_PRODUCT, "t is continuous"),
        (sr.constant(2.0), sr.SUM_PRODUCT, "needs a variable"),
    ]:
        with pytest.raises(spn.InputError, match=message):
            sr.to_network(function, semiring)


def test_a_rare_state_keeps_its_digits_where_a_term_lacks_its_variable():
    x, y = sr.booleans("x", "y")
    assert sr.by_state(x * y + ~x * 1e-30, sr.SUM_PRODUCT)["y"] == {0: 1e-30, 1: 1}
    assert sr.by_state(x * y + ~x * 3.0, sr.SUM_PRODUCT, {"y": 1})["y"] == {0: 0, 1: 4}


def test_a_long_clause_is_counted(count):
    text = f"p cnf 12000 1\n{' '.join(map(str, range(1, 12001)))} 0\n"
    assert count(text).stdout == f"{2**12000 - 1}\n"


def test_counts_that_no_memory_holds_are_refused(count):
    assert "pass the limit of" in count("p cnf 1000000 0\n", "--per-variable").stderr
