import itertools
import math
import random
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import linprog, minimize

import spn
from spn.model.domain import Domain
from tests.spn.editing import mixtures
from tests.spn.editing.mixtures import standard_normal, tail_mean

NAN = math.nan

pytestmark = pytest.mark.filterwarnings("ignore::spn.TableWarning")


@pytest.mark.parametrize("seed", range(25))
def test_states_and_means_match_enumeration(seed):
    rng = random.Random(seed)
    components, network = mixtures.random_mixture(rng)
    texts, rules = zip(*(mixtures.random_rule(rng) for _ in range(2)), strict=True)
    rows = mixtures.random_rows(rng, 20, 0.5)
    rows = rows[~np.isnan(rows).all(axis=1)]
    for row, (*filled, _, status) in zip(
        rows, spn.impute(network, rows, where=texts, details=True).values, strict=True
    ):
        boxes = [tuple(zip(*box, strict=True)) for box in itertools.product(*map(mixtures.pieces, row[3:]))]
        allowed = {
            states: [box for box, point in boxes if all(rule((*states, *point)) for rule in rules)]
            for states in mixtures.completions(row)
        }
        masses = {states: sum(mixtures.mass(components, states, box) for box in own) for states, own in allowed.items()}
        if status == "infeasible":
            assert not any(allowed.values())
            continue
        assert all(rule(filled) for rule in rules)
        states = tuple(map(int, filled[:3]))
        if status == "optimal":
            assert masses[states] == pytest.approx(max(masses.values()), rel=1e-7)
        if not masses[states]:
            continue  # Only an edge is allowed.
        means = [
            sum(mixtures.mass(components, states, box, at) for box in allowed[states]) / masses[states]
            if np.isnan(row[3 + at])
            else row[3 + at]
            for at in range(2)
        ]
        if all(rule((*states, *means)) for rule in rules):
            assert filled[3:] == pytest.approx(means, abs=1e-5)


@pytest.mark.parametrize("seed", range(25))
def test_linear_rules_hold_exactly_and_no_row_is_given_up(seed):
    rng = random.Random(seed)
    _, network = mixtures.random_mixture(rng)
    texts, rules = zip(*(mixtures.random_rule(rng, linear=True) for _ in range(2)), strict=True)
    truths = [row for row in mixtures.random_rows(rng, 60, 0) if all(rule(row) for rule in rules)]
    rows = np.array([[NAN if rng.random() < 0.6 and at else cell for at, cell in enumerate(row)] for row in truths])
    for row in spn.impute(network, rows.reshape(-1, 5), where=texts):
        assert all(rule(row) for rule in rules)


@pytest.mark.parametrize("seed", range(10))
def test_map_with_given_numbers_matches_enumeration(seed):
    rng = random.Random(seed)
    components, network = mixtures.random_mixture(rng)
    text, rule = mixtures.random_rule(rng, linear=True)
    rows = mixtures.random_rows(rng, 8, 0) * [NAN, NAN, NAN, 1, 1]
    for row, answer in zip(rows, spn.maximize_rows(network, rows, where=text), strict=True):
        values = [mixtures.mass(components, own, row[3:]) for own in mixtures.STATES if rule((*own, *row[3:]))]
        assert answer.status == ("optimal" if values else "infeasible")
        assert not values or math.exp(answer.log_value) == pytest.approx(max(values))


def test_map_and_programs_need_the_numbers_that_are_tested():
    _, network = mixtures.random_mixture(random.Random(0))
    with pytest.raises(spn.InputError, match="x, which is summed out; give its number"):
        spn.maximize(network, where="x > 1 -> a")
    assert spn.maximize(network, {"x": 2}, where="x + b == 4", method="milp").assignment["b"] == 2
    free, ruled = (spn.to_milp(network, {"x": x}, where="x > 1 -> a")[0].rows for x in (0, 2))
    assert ruled > free


@pytest.mark.parametrize("seed", range(20))
def test_relations_move_the_means_as_little_as_a_solver_does(seed):
    random = np.random.default_rng(seed)
    matrix, limits = random.choice([-3, -2, -1, 1, 2, 3], (6, 3)), random.integers(-4, 6, 6)
    rules = [f"{a} * x + {b} * y + {c} * z <= {limit}" for (a, b, c), limit in zip(matrix, limits, strict=True)]
    [[_, *filled]] = spn.impute(standard_normal(*"wxyz"), [[0, NAN, NAN, NAN]], where=rules)
    inside = linprog(np.zeros(3), matrix, limits, bounds=(None, None))
    assert inside.success == (not np.isnan(filled).any())
    if inside.success:
        within = {"type": "ineq", "fun": lambda x: limits - matrix @ x}
        assert filled == pytest.approx(minimize(lambda x: x @ x, inside.x, constraints=within, tol=1e-12).x, abs=1e-4)


@pytest.mark.parametrize(
    ("rules", "row", "filled"),
    [
        ("x + y == z", [0.1, NAN, 0.3], [0.1, 0.2, 0.3]),
        ("x + y == z", [1234567.891, NAN, 1e9], [1234567.891, 998765432.109, 1e9]),
        ("x + y == z\nx - y == 0.123456789", [NAN, NAN, 1], [0.5617283945, 0.4382716055, 1]),
        ("x + y == z\nx >= 0\ny >= 0", [NAN, NAN, 0], [0, 0, 0]),
        ("3 * x == z", [NAN, 0, 1], [1 / 3, 0, 1]),
        ("z > 0 -> x in {7}", [NAN, 0, 1], [7, 0, 1]),
    ],
)
def test_determined_numbers_are_exact(rules, row, filled):
    assert spn.impute(standard_normal(*"xyz"), [row], where=rules).tolist() == [filled]


@pytest.mark.parametrize("low", [-1, 2, 35, 1e4])
def test_a_mean_is_that_within_the_rules_however_far_out(low):
    assert spn.impute(standard_normal(*"xy"), [[NAN, 0]], where=f"x > {low}")[0, 0] == pytest.approx(tail_mean(low))


def test_the_margins_of_a_table_add_up_to_the_cent():
    random = np.random.default_rng(0)
    inner = np.round(random.lognormal(0, 1.5, (200, 3, 3)) * [[1e8], [1e4], [3]], 2)
    cents = np.pad(np.rint(100 * inner), ((0, 0), (0, 1), (0, 1)))
    cents[:, 3] = cents.sum(axis=1)
    cents[:, :, 3] = cents.sum(axis=2)
    names = np.array([[f"c{i}{j}" for j in range(4)] for i in range(4)])
    rules = ["all(c* >= 0)", *(" + ".join(line[:3]) + " == " + line[3] for line in (*names, *names.T))]
    table = pd.DataFrame(cents.reshape(-1, 16) / 100, columns=names.ravel()).mask(random.random((200, 16)) < 0.6)
    filled = spn.impute(spn.learn(table, where=rules, structure="learnspn"), table, where=rules)
    exact = np.vectorize(lambda cell: Fraction(str(cell)))(filled.values).reshape(-1, 4, 4)
    assert (exact[:, :3].sum(axis=1) == exact[:, 3]).all()
    assert (exact[:, :, :3].sum(axis=2) == exact[:, :, 3]).all()


def test_a_condition_may_count_inside_a_relation():
    [[x, y, _]] = spn.impute(standard_normal(*"xyz"), [[NAN, NAN, 0]], where=["x > 1", "y >= 2 * (x > 0)"])
    assert (x, y) == pytest.approx((tail_mean(1), tail_mean(2)))


def test_other_leaves_are_cut_too():
    b = spn.Builder([spn.Variable(name, ()) for name in "xyhs"])
    joint = b.joint_gaussian([0, 1], [0, 0], [[1, 0.8], [0.8, 1]])
    b.product([joint, b.histogram(2, [0, 1, 3], [0.5, 0.25]), b.spiked_gaussian(3, 0, 1, 0, 0.5)])
    [[x, y, _, s]] = spn.impute(b.build(), [[NAN, NAN, 1, NAN]], where="x >= 1 & s >= 0")
    assert (x, y, s) == pytest.approx((tail_mean(1), 0.8 * tail_mean(1), tail_mean(0) / 3))
    [[_, _, h, s]] = spn.impute(b.build(), [[0, 0, NAN, NAN]], where="0.5 <= h <= 2 & s > 0")
    assert (h, s) == pytest.approx(((0.75 + 1.5) / 2, tail_mean(0)))


def test_whole_numbers_stay_whole():
    network = replace(standard_normal(*"xyz"), domains=dict.fromkeys(range(2), Domain(is_whole=True)))
    [[x, y, _]] = spn.impute(network, [[NAN, NAN, 40]], where="100 * x == 21 * y & y > z")
    assert (x, y) == (21, 100)
    assert np.isnan(spn.impute(network, [[NAN, 1, 5]], where="2 * x == z")[0, 0])
    assert spn.impute(network, [[NAN, 1, 5.5]], where="x + y == z")[0, 0] == 4.5


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        (["x >= 0", "z < 1", "y >= 0"], "z < 1"),
        (["x >= 0", "x + y <= 9", "y >= 0", "x + y == -z"], "x >= 0; y >= 0; x + y == -z"),
        (["x >= 0", "y >= x", "y <= -z", "y > 3"], "y <= -z; y > 3"),
        (["x * 2 > 2 & x < z", "y > 0"], "x * 2 > 2 & x < z"),
    ],
)
@pytest.mark.parametrize("budget", [500, 0])
def test_a_row_that_cannot_be_filled_is_reported_with_few_rules(rules, named, budget, monkeypatch):
    monkeypatch.setattr("spn.editing.conflicts._MOST_SETS", budget)
    with pytest.warns(spn.TableWarning) as caught:
        filled = spn.impute(standard_normal(*"xyz"), [[NAN, NAN, 1]], where=rules)
    assert np.isnan(filled[0, :2]).all()
    assert f"constraints: {named} (left as it is)" in str(caught[0].message)


def test_a_row_with_very_many_cases_is_filled_without_a_proof():
    b = spn.Builder([*(spn.Variable(f"q{at}") for at in range(30)), spn.Variable("x", ()), spn.Variable("y", ())])
    b.product([*(b.categorical(at, [0.4, 0.6]) for at in range(30)), b.gaussian(30, 20, 1), b.gaussian(31, 0, 1)])
    [[*states, x, _, _, status]] = spn.impute(b.build(), [[NAN] * 31 + [0]], where="sum(q*) <= x", details=True).values
    assert status == "filled"
    assert 15 <= sum(states) <= x


def accounts(rows=300):
    random = np.random.default_rng(0)
    net, other = np.round(random.lognormal(8, 1.5, rows), 2), np.round(random.lognormal(3, 1, rows), 2)
    age = random.integers(0, 80, rows)
    job = np.where((age >= 16) & (random.random(rows) < 0.8), "employed", "none")
    table = pd.DataFrame({"net": net, "other": other, "total": np.round(net + other, 2), "age": age, "job": job})
    return table.mask(random.random(table.shape) < 0.25).dropna(how="all")


RULES = ["net + other == total", "other >= 0", "age < 16 -> job != employed"]


def assert_kept(table):
    for net, other, total, age, job in table:
        assert Fraction(str(net)) + Fraction(str(other)) == Fraction(str(total))
        assert Fraction(str(other)) >= 0
        assert Fraction(str(age)).denominator == 1
        assert float(age) >= 16 or job != "employed"


@pytest.fixture(scope="module")
def learned():
    return spn.learn(accounts(), where=RULES)


def test_a_learned_blend_keeps_the_rules_in_every_library(learned):
    table = accounts()
    assert_kept(spn.impute(learned, table, where=RULES).values)
    frame = pl.DataFrame(table.astype(object).where(table.notna(), None).to_dict("list"))
    amounts = pl.col("net", "other", "total").cast(pl.String)  # Older polars cuts a float's digits off.
    frame = frame.with_columns(amounts.cast(pl.Decimal(12, 2)), pl.col("age").cast(pl.Int64))
    filled = spn.impute(learned, frame, where=RULES)
    assert filled.schema == frame.schema
    assert isinstance(filled[0, 0], Decimal)
    assert_kept(filled.rows())
    single = table.dropna(subset=["net", "total"]).query("total < 9000").astype({"net": "f4", "total": "f4"})
    assert spn.impute(learned, single, where=RULES).notna().all(axis=None)


def test_draws_keep_the_rules(learned):
    for copy in spn.impute_many(accounts(), 2, where=RULES):
        assert_kept(copy.values)
    assert_kept(spn.sample(learned, 200, where=RULES, seed=0).values)


@pytest.mark.parametrize("options", [(), ("--multiple", 2)])
def test_the_numbers_in_the_file_keep_the_rules(run, tmp_path, learned, options):
    accounts().to_csv(tmp_path / "in.csv", index=False)
    spn.save(learned, tmp_path / "model.json")
    (tmp_path / "rules").write_text("\n".join(RULES))
    files = "--model", tmp_path / "model.json", "--where-file", tmp_path / "rules"
    assert_kept(
        line.split(",")[-5:] for line in run("impute", tmp_path / "in.csv", *files, *options).stdout.split()[1:]
    )


def test_rules_overrule_a_guess_of_type():
    table = pd.DataFrame({"a": [1, 2, 3] * 9 + [1], "b": [1, 2, 3] * 9 + [NAN], "id": range(28), "none": NAN})
    table["total"] = table.a + table.b.fillna(5)
    filled = spn.impute(table, where=["a + b == total", "none == id + 1"])
    assert filled.iloc[-1].tolist() == [1, 5, 27, 28, 6]


def test_draws_follow_the_cut_distribution():
    components, network = mixtures.random_mixture(random.Random(1))
    drawn = spn.sample(network, 4000, where="a -> x > 1.5", seed=0)
    everywhere = (-math.inf, math.inf)
    masses = [
        mixtures.mass(components, own, ((1.5, math.inf) if own[0] else everywhere, everywhere))
        for own in mixtures.STATES
    ]
    assert drawn.a.mean() == pytest.approx(sum(masses[6:]) / sum(masses), abs=0.03)
    assert (drawn.x[drawn.a == 1] > 1.5).all()
    with pytest.raises(spn.InputError, match="meets the constraints: a -> x > 1"):
        spn.sample(network, 1, {"a": 1, "x": 0}, where=["y > 0", "a -> x > 1.5"])


def test_a_chain_draws_where_the_rules_hardly_ever_hold(monkeypatch):
    monkeypatch.setattr("spn.editing.redrawing._MOST_CELLS", 0)
    with pytest.warns(spn.TableWarning, match="Markov chain"):
        drawn = spn.sample(standard_normal(*"xy"), 500, where="x > 6", seed=0)
    assert (drawn.x.mean(), drawn.x.std(), drawn.y.std()) == pytest.approx((tail_mean(6), 0.155, 1), abs=0.07)


def test_a_row_whose_only_answers_cannot_be_written_is_not_called_infeasible():
    builder = spn.Builder([spn.Variable(name, ()) for name in "abc"])
    builder.product([builder.gaussian(variable, 0.0, 1.0) for variable in range(3)])
    where = ["3*a + 7*b >= c", "3*a <= c", "7*b <= 0", "21*a - b <= 7*c"]
    filled = spn.impute(builder.build(), np.array([[NAN, NAN, 1.0]]), where=where, details=True)  # Only a = 1/3 fits.
    assert filled.status.tolist() == ["unknown"]


def test_a_number_falls_in_the_one_of_many_brackets_that_its_row_names():
    builder = spn.Builder([spn.Variable("band", 12), spn.Variable("x", ())])
    builder.product([builder.categorical(0, [1 / 12] * 12), builder.gaussian(1, 4.3, 2.0)])
    rules = [f"band >= {edge} <-> x > {edge}" for edge in range(1, 12)]
    table = pd.DataFrame({"band": [*range(12), None], "x": [None] * 13}, dtype=float).assign(other=1)
    filled = spn.impute(builder.build(), table, where=rules)
    assert (np.ceil(filled["x"]) - 1).clip(0, 11).tolist() == filled["band"].tolist() == [*range(12), 4]
