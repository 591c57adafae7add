"""Small inputs of the kinds that have misled other libraries, and extremes of range and size."""

import math

import numpy as np
import pytest

import spn


def mixture(*parts):
    """Each part is a weight, and then P(1) for each variable."""
    builder = spn.Builder()
    products = [builder.product([builder.categorical(i, [1 - p, p]) for i, p in enumerate(ps)]) for _, *ps in parts]
    builder.sum(products, [weight for weight, *_ in parts])
    return builder.build()


def result(answer):
    return answer.status, tuple(answer.assignment.values()), pytest.approx(math.exp(answer.log_value))


def test_the_thesis_example(docs):
    network = spn.load(docs / "example.spn")
    assert result(spn.maximize(network)) == ("optimal", (1, 0), 0.4)
    assert result(spn.maximize(network, method="max-product")) == ("feasible", (0, 0), 0.3)
    assert result(spn.maximize(network, method="argmax-product")) == ("feasible", (1, 0), 0.4)
    assert result(spn.maximize(network, method="max-product", local_search=True)) == ("feasible", (1, 0), 0.4)


def test_the_heavier_branch_does_not_decide():
    assert result(spn.maximize(mixture((0.6, 0.4, 0.4), (0.4, 0.95, 0.95)))) == ("optimal", (1, 1), 0.457)


def test_summing_out_is_not_maximising():
    network = mixture((0.4, 0, 0), (0.35, 1, 0), (0.25, 1, 1))
    assert result(spn.maximize(network, sum_out=["x1"])) == ("optimal", (1,), 0.6)
    assert result(spn.maximize(network, maximize=["x0"])) == ("optimal", (1,), 0.6)
    assert result(spn.maximize(network, method="max-product")) == ("optimal", (0, 0), 0.4)


def test_the_value_is_joint_and_the_conditional_is_given():
    answer = spn.maximize(mixture((1, 0.9, 0.8, 0.6)), {"x1": 0})
    assert result(answer) == ("optimal", (1, 1), 0.108)
    assert math.exp(answer.log_conditional) == pytest.approx(0.54)


@pytest.mark.parametrize("method", ["search", "milp"])
def test_constraints(method):
    def solve(where):
        return spn.maximize(mixture((1, 0.9, 0.8, 0.6)), where=where, method=method)

    assert result(solve("x0 + x1 >= 1")) == ("optimal", (1, 1, 1), 0.432)
    assert result(solve("x0 + x1 + x2 <= 1")) == ("optimal", (1, 0, 0), 0.072)
    assert solve("x0 + x1 >= 3").status == "infeasible"


def test_a_constraint_on_a_summed_out_variable_is_refused_by_name():
    with pytest.raises(spn.InputError, match="x1, which is summed out"):
        spn.maximize(mixture((1, 0.9, 0.8)), sum_out=["x1"], where="x0 + x1 <= 1")


def test_impossible_and_unknown_states():
    builder = spn.Builder()
    builder.categorical(0, [0.25, 0, 0.75])
    network = builder.build()
    answer = spn.maximize(network, {"x0": 1})
    assert (answer.status, answer.log_value, answer.log_bound, answer.log_conditional) == ("infeasible", *[None] * 3)
    assert spn.maximize(network, {"x0": 2.0}).assignment == {}
    for state in 3, 1.7:
        with pytest.raises(spn.InputError, match=f"x0 has no state {state}"):
            spn.maximize(network, {"x0": state})


def test_continuous_evidence_far_in_the_tails():
    builder = spn.Builder([spn.Variable("Y"), spn.Variable("X", ())])
    parts = [builder.product([builder.indicator(0, y), builder.gaussian(1, 0, sd)]) for y, sd in enumerate([0.1, 1])]
    builder.sum(parts, [0.3, 0.7])
    network = builder.build()
    assert result(spn.maximize(network, {"X": 0})) == ("optimal", (0,), pytest.approx(1.196827))
    first, second = spn.best_answers(network, 2, {"X": 50})
    assert (first.assignment, first.log_value) == ({"Y": 1}, pytest.approx(-1251.2756))
    assert (second.assignment, second.log_value) == ({"Y": 0}, pytest.approx(-124999.8203))
    assert result(spn.maximize(network)) == ("optimal", (1,), 0.7)
    with pytest.raises(spn.InputError, match="X is continuous and cannot be maximised"):
        spn.maximize(network, maximize=["X"])


def test_a_value_below_the_range_of_a_double():
    answer = spn.maximize(mixture((1, *[0.6] * 2000)))
    assert (answer.status, set(answer.assignment.values())) == ("optimal", {1})
    assert answer.log_value == pytest.approx(-1021.6512)


@pytest.mark.parametrize("where", [(), "x0 + x2 == 1"])
def test_an_optimum_885_nats_below_the_plain_bound(where):
    builder = spn.Builder()

    def pair(x):
        sides = [[builder.categorical(i, [1 - p, p]) for i in (x, x + 1)] for p in (0.1, 0.9)]
        return builder.sum([builder.product(side) for side in sides], [0.5, 0.5])

    builder.product([pair(x) for x in range(0, 2600, 2)])
    answer = spn.maximize(builder.build(), where=where, time_limit=20)
    states = list(answer.assignment.values())
    assert (answer.status, states[::2]) == ("optimal", states[1::2])
    assert answer.log_value == pytest.approx(-1159.0776)


def test_hard_parts_of_a_product_are_solved_apart():
    rng, builder, best = np.random.default_rng(0), spn.Builder(), 0.0
    worlds = (np.arange(2**12)[:, np.newaxis] >> np.arange(12) & 1)[:, np.newaxis]
    for first in range(0, 360, 12):
        ps = rng.uniform(0.1, 0.9, (40, 12))
        best += math.log(np.where(worlds, ps, 1 - ps).prod(axis=2).sum(axis=1).max())
        leaves = [[builder.categorical(first + i, [1 - p, p]) for i, p in enumerate(row)] for row in ps]
        builder.sum([builder.product(row) for row in leaves], [1] * 40)
    builder.product(range(520, len(builder), 521))
    answer = spn.maximize(builder.build(), time_limit=20)
    assert (answer.status, answer.log_value) == ("optimal", pytest.approx(best, abs=1e-9))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "best"}, "unknown method best; choose from auto"),
        ({"time_limit": -1}, "time limit"),
        ({"time_limit": math.nan}, "time limit"),
        ({"method": "max-product", "where": "x0 <= 0"}, "knows no constraints"),
        ({"evidence": {"x9": 1}}, "unknown variable x9"),
        ({"evidence": {"x0": 1}, "sum_out": ["x0"]}, "x0 cannot be both"),
    ],
)
def test_wrong_arguments_name_their_cause(settings, cause):
    with pytest.raises(spn.InputError, match=cause):
        spn.maximize(mixture((1, 0.9, 0.8)), **settings)


@pytest.mark.parametrize(("x", "status"), [(1e3, "optimal"), (1e10, "feasible"), (1e200, "feasible")])
def test_evidence_past_the_precision_of_a_log_is_neither_proven_nor_impossible(x, status):
    builder = spn.Builder([spn.Variable("Y"), spn.Variable("X", ())])
    builder.product([builder.categorical(0, [0.3, 0.7]), builder.gaussian(1, 0, 1)])
    answer = spn.maximize(builder.build(), {"X": x}, where="Y >= 0")
    assert (answer.status, answer.assignment) == (status, {"Y": 1})


def test_many_tied_answers_are_each_listed_once():
    answers = spn.best_answers(mixture((1, *[0.5] * 12)), 5000)
    assert len({tuple(answer.assignment.values()) for answer in answers}) == len(answers) == 4096


def test_a_long_chain_of_rules_settles_in_any_order():
    links = [f"x{i} <= x{i + 1}" for i in np.random.default_rng(0).permutation(299)]
    network = mixture((1, *[0.4] * 300))
    assert set(spn.maximize(network, {"x0": 1}, where=links).assignment.values()) == {1}
    stopped = spn.maximize(network, {"x0": 1}, where=links, time_limit=0)
    assert stopped.log_bound >= 300 * math.log(0.4) - 1e-9


def test_a_count_that_costs_hundreds_of_nats():
    ps = np.random.default_rng(0).random(6000)
    answer = spn.maximize(mixture((1, *ps)), where="sum(x0..x5999) == 1500", time_limit=60)
    best = np.log(np.sort(ps)[-1500:]).sum() + np.log1p(-np.sort(ps)[:-1500]).sum()
    assert (answer.status, answer.log_value) == ("optimal", pytest.approx(best, abs=1e-8))
