"""Each way of answering a task on a graphical model, against enumeration."""

import csv
import json
import math

import numpy as np
import pytest

import milp
import spn
from spn.compilers.elimination import compiling, orders
from spn.map.graphical import dispatch, exact, listing, mini_buckets, shortlist, waiting
from spn.map.graphical.mini_buckets import by_conditioning
from spn.map.solve import solve
from spn.model.evidence import MAXIMIZE, from_cells
from tests import graphical_models as toys


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-8)


def never_exact(problem, is_kept, may_keep_more=False):
    return compiling.good_order(problem), orders.with_determined(problem, is_kept), False


def too_wide(problem, is_kept, may_keep_more=False):
    return compiling.good_order(problem)._replace(cells=math.inf), is_kept, False


def no_branches(question):
    return iter(())


# What makes a small model take the way of a large one.
WAYS = {
    "as it comes": [],
    "determined": [(orders, "FEW_CELLS", 0.5)],
    "shortlist": [(shortlist, "_WHOLE_CIRCUIT_CELLS", 0), (exact, "_are_few", lambda *_: False)],
    "whole circuit": [(exact, "_MOST_ROUNDS", 1)],
    "waiting": [(dispatch, "exact_order", never_exact)],
    "waiting for long": [
        (dispatch, "exact_order", never_exact),
        (waiting, "_QUICK_EDGES", -1),
        (waiting, "_FEW_EDGES", 1),
        (waiting, "_SECONDS_PER_EDGE", 1e-9),
    ],
    "conditioning": [
        (dispatch, "_bounds", by_conditioning),
        (mini_buckets, "FEW_CELLS", 0.25),
        (mini_buckets, "_LEAF_OVER_ANSWER", 1),
        (mini_buckets, "_MINI_BUCKET_CELLS", 4),
    ],
    "listing": [(dispatch, "by_listing", lambda question, problem, _: listing.by_listing(question, problem, math.inf))],
    "diagrams": [
        (dispatch, "exact_order", too_wide),
        (dispatch, "by_conditioning", no_branches),
        (listing, "_MOST_WORK", 0),
        (compiling, "_LEAST_REPEATS", -1),
    ],
}


def check(toy, evidence, maximize, top, count, **settings):
    where, expected = (), toys.answers(toy, evidence, maximize)
    if count is not None and maximize:
        where = [
            f"count({', '.join(f'{name} == 0' for name in maximize)}) == {count}",
            f"{maximize[0]} <= {maximize[-1]}",
        ]
        expected = {states: v for states, v in expected.items() if states.count(0) == count and states[0] <= states[-1]}
    found = spn.best_answers(toy.model(), top, evidence, maximize=maximize, where=where, **settings)
    if not expected:
        assert [answer.status for answer in found] == ["infeasible"]
        return
    assert [answer.log_value for answer in found] == close(sorted(expected.values(), reverse=True)[:top])
    assert len({tuple(answer.assignment.values()) for answer in found}) == len(found)
    for answer in found:
        assert (answer.status, answer.log_value) == ("optimal", close(expected[tuple(answer.assignment.values())]))
        assert answer.log_conditional == close(answer.log_value - toys.log_sum(toys.restricted(toy, evidence)))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("spread", [1, 200])
def test_answers_match_enumeration(monkeypatch, way, spread):
    for change in WAYS[way]:
        monkeypatch.setattr(*change)
    rng = np.random.default_rng(spread)
    for _ in range(80):
        toy = toys.random_toy(rng, 8, spread=spread)
        check(toy, *toys.random_task(rng, toy), int(rng.choice([1, 1, 4, 9])), rng.choice([None, None, 1, 2, 3]))


RULES = {
    "{a} != {b}": lambda a, b, c: a != b,
    "({a} == 0) ^ ({b} == 0) ^ ({c} > 0)": lambda a, b, c: (a == 0) ^ (b == 0) ^ (c > 0),
    "3 * {a} - 2 * {b} + {c} <= 1": lambda a, b, c: 3 * a - 2 * b + c <= 1,
    "1 <= {a} + {b} + {c} <= 2": lambda a, b, c: 1 <= a + b + c <= 2,
    "{a} > 0 -> {b} == 0 & {c} == 0": lambda a, b, c: a == 0 or b == c == 0,
    "{a} != 1": lambda a, b, c: a != 1,
}


@pytest.mark.parametrize("spread", [1, 200])
def test_constraints_as_tables_need_no_search(monkeypatch, spread):
    monkeypatch.setattr(exact, "by_shortlist", None)
    rng = np.random.default_rng(spread)
    for _ in range(150):
        toy, top = toys.random_toy(rng, 7, spread=spread), int(rng.choice([1, 5, 20]))
        evidence, asked = toys.random_task(rng, toy)
        given = {name: state for name, state in evidence.items() if not isinstance(state, set)}
        names = [*asked, *given]
        rules = [(str(rule), rng.choice(names, 3)) for rule in rng.choice([*RULES], rng.integers(4) * bool(names))]
        expected = [
            value
            for states, value in toys.answers(toy, evidence, asked).items()
            if (own := given | dict(zip(asked, states, strict=True))) is not None
            and all(RULES[rule](*map(own.get, members)) for rule, members in rules)
        ]
        where = [rule.format(a=a, b=b, c=c) for rule, (a, b, c) in rules]
        found = spn.best_answers(toy.model(), top, evidence, maximize=asked, where=where)
        assert {answer.status for answer in found} == {"optimal" if expected else "infeasible"}
        assert [own.log_value for own in found[: len(expected)]] == close(sorted(expected, reverse=True)[:top])


def test_many_clauses_on_a_long_chain_are_proven():
    rng, count = np.random.default_rng(0), 1_000
    tables = rng.uniform(0.1, 1, (count - 1, 2, 2))
    model = toys.Toy([2] * count, [[v, v + 1] for v in range(count - 1)], list(tables), False).model()
    answer = spn.maximize(model, where=[f"x{v} -> x{v + 1}" for v in range(0, count, 2)])
    tables[::2, 1, 0], best = 1e-300, np.zeros(2)
    for table in np.log(tables):
        best = (best[:, np.newaxis] + table).max(axis=0)
    assert (answer.status, answer.log_value) == ("optimal", close(best.max()))


@pytest.mark.parametrize("method", ["milp", "maxsearch-fc"])
def test_other_methods_get_a_network(method):
    rng = np.random.default_rng(0)
    for _ in range(15):
        toy = toys.random_toy(rng, 6)
        check(toy, *toys.random_task(rng, toy), int(rng.choice([1, 2])), rng.choice([None, 1]), method=method)


def test_each_bound_holds_in_the_later_rounds(monkeypatch):
    rng = np.random.default_rng(0)
    toy, names = toys.grid(rng, 4), [f"x{v}" for v in range(0, 16, 2)]
    best, seen = max(toys.answers(toy, {}, names).values()), []

    def search(question, network, seconds=math.inf):  # It gives up twice.
        seen.append(spn.maximize(network, maximize=names).log_value)
        return math.inf if len(seen) < 3 else original(question, network)

    original = dispatch.Question.search
    monkeypatch.setattr(dispatch.Question, "try_guess", lambda *_: 0.0)
    for change in *WAYS["waiting"], (dispatch.Question, "search", search), (waiting, "MAX_CELLS", 2.0**11):
        monkeypatch.setattr(*change)
    monkeypatch.setattr(waiting, "good_order", lambda problem, *_, **__: too_wide(problem, None)[0])
    assert spn.maximize(toy.model(), maximize=names).log_value == close(best)
    assert seen == close([best] * 3)


@pytest.mark.parametrize(("count", "jobs"), [(12, 1), (12, 2), (300, 1)])
def test_batches(count, jobs):
    rng = np.random.default_rng(count)
    toy = toys.random_toy(rng, 6, is_bayesian=True, sizes=(2, 3))
    table = np.where(rng.random((count, 6)) < 0.5, rng.integers(2, size=(count, 6)), np.nan)
    table[:, 0] = np.nan
    for row, answer in zip(table, spn.maximize_rows(toy.model(), table, ["x0"], jobs=jobs), strict=True):
        evidence = {f"x{v}": cell for v, cell in enumerate(row) if cell == cell}
        expected = toys.answers(toy, evidence, [f"x{v}" for v in range(1, 6) if f"x{v}" not in evidence])
        assert answer.log_value == (close(max(expected.values())) if expected else None)


def test_a_batch_tells_its_progress_and_runs_on_a_cluster():
    distributed, shares = pytest.importorskip("distributed"), []
    model, table = toys.grid(np.random.default_rng(0), 2).model(), np.where(np.eye(4), 1, np.nan)
    tasks = from_cells(model, np.nan_to_num(table, nan=MAXIMIZE))
    here = solve(model, tasks, report=lambda share, _: shares.append(share))
    assert shares == [0.25, 0.5, 0.75, 1]
    settings = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster:
        there = spn.maximize_rows(model, table, scheduler=cluster.scheduler_address)
        logs = spn.log_probability(model, table, scheduler=cluster.scheduler_address)
        shares = spn.marginals(model, table, of="x1", scheduler=cluster.scheduler_address)
        means = spn.conditional_means(model, table, scheduler=cluster.scheduler_address)
    assert [*shares["x1"][:, 1], *means[:, 1]] == close(2 * [*spn.marginals(model, table)["x1"][:, 1]])
    assert (there.states.tolist(), there.log_value) == (here.states.tolist(), close(here.log_value))
    assert logs == close(spn.log_probability(model, table))


def test_an_exported_program_has_the_same_optimum():
    rng = np.random.default_rng(1)
    toy = toys.random_toy(rng, 6, is_bayesian=True, sizes=(2, 3))
    program, decode = spn.to_milp(toy.model(), maximize=["x1", "x2"])
    assert decode(milp.solve(program)).log_value == close(max(toys.answers(toy, {}, ["x1", "x2"]).values()))


def test_a_trace_whose_sums_overlap_has_an_exact_program(monkeypatch):
    toy, names = toys.grid(np.random.default_rng(0), 4), [f"x{v}" for v in range(16) if v % 4 != 1]
    monkeypatch.setattr(compiling, "waiting_order", lambda problem, is_kept, cheapest: cheapest)
    monkeypatch.setattr(compiling, "exact_order", never_exact)
    program, decode = spn.to_milp(toy.model(), maximize=names)
    solution, best = milp.solve(program), max(toys.answers(toy, {}, names).values())
    assert (decode.exact, decode.formulation != "log") == (True, True)
    assert [decode(solution).log_value, decode.log_value(solution.objective)] == pytest.approx([best, best])


def test_a_wide_model_gets_an_answer_and_a_bound_or_a_refusal():
    model = toys.grid(np.random.default_rng(0), 40).model()
    answer = spn.maximize(model, time_limit=0.1)
    assert (answer.status, answer.log_conditional) == ("feasible", None)
    assert answer.log_value < answer.log_bound < np.log(model.factors.table.reshape(-1, 4).max(axis=1)).sum()
    with pytest.raises(spn.InputError, match=r"too wide .* width of \d\d variables, .* GB of memory"):
        spn.maximize(model, maximize=["x0"])


def test_few_faults_in_a_wide_network_are_proven_and_more_get_an_answer():
    toy = toys.two_layers(np.random.default_rng(0), 60, 150)
    findings, faults = {f"x{v}": int(v % 9 == 0) for v in range(60, 210)}, [f"x{v}" for v in range(60)]

    def log_value(present):
        states = [int(v in present) for v in range(60)] + [*findings.values()]
        return sum(math.log(t[tuple(states[v] for v in s)]) for s, t in zip(toy.scopes, toy.tables, strict=True))

    found = spn.best_answers(toy.model(), 3, findings, where="sum(x0..x59) <= 1")
    assert [answer.log_value for answer in found] == close(sorted(log_value({v - 1}) for v in range(61))[:-4:-1])
    assert {answer.status for answer in found} == {"optimal"}
    answer = spn.maximize(toy.model(), findings, where="sum(x0..x59) == 30", time_limit=0)
    assert answer.log_value == close(log_value({v for v, name in enumerate(faults) if answer.assignment[name]}))
    assert sum(answer.assignment.values()) == 30


def test_diagrams_answer_a_wide_model_that_is_mostly_zeros():
    pairs = [[a, b] for b in range(36) for a in range(b)]  # All 36 are equal, so the width is 35.
    toy = toys.Toy([2] * 36, [*pairs, [7]], [np.eye(2)] * len(pairs) + [np.array([1.0, 3.0])], False)
    answer = spn.maximize(toy.model(), maximize=["x0"])
    assert (answer.status, answer.assignment, answer.log_value) == ("optimal", {"x0": 1}, close(math.log(3)))
    assert spn.maximize(toy.model(), maximize=[]).log_value == close(math.log(4))
    assert spn.marginals(toy.model())["x20"][0] == close([0.25, 0.75])
    assert set(spn.sample(toy.model(), 50, seed=0).sum(axis=1)) == {0, 36}


def test_known_optima(data):
    slow = {("diabetes", 69), ("diabetes", 50), ("link", 50), ("barley", 20), ("barley", 9)}
    with (data / "graphical/tasks.tsv").open(encoding="utf-8") as file:
        tasks, models = list(csv.DictReader(file, delimiter="\t")), {}
    for task in tasks:
        query, name = task["query"].split(";"), task["model"]
        if task["proven"] == "yes" and (name[4:].split(".")[0], len(query)) not in slow:
            models[name] = models.get(name) or spn.load(data / "graphical" / name)
            evidence = dict(item.split("=", 1) for item in task["evidence"].split(";") if item)
            answer = spn.maximize(models[name], evidence, maximize=query)
            assert (answer.status, answer.log_value) == ("optimal", pytest.approx(float(task["log_value"]), abs=1e-4))


@pytest.mark.parametrize(
    ("query", "evidence", "given", "asked"),
    [
        ("# two\n2\n3\n1\n", "1 0 1", {"x0": 1}, ["x1", "x3"]),
        ("2 3 1", "2\n0 1\n2 0\n", {"x0": 1, "x2": 0}, ["x1", "x3"]),
        ("1 3", "1\n1 0 1\n", {"x0": 1}, ["x3"]),
        ("1 3", "", {}, ["x3"]),
        (None, "1\n0 1", {"x0": 1}, ["x1", "x2", "x3"]),
    ],
)
def test_uai_task_files(run, tmp_path, query, evidence, given, asked):
    rng, words = np.random.default_rng(0), []
    toy = toys.grid(rng, 2)
    (tmp_path / "m").write_text(toys.to_uai(toy, rng))
    for option, text in ("query", query), ("evidence", evidence):
        if text is not None:
            (tmp_path / option).write_text(text)
            words += f"--{option}", tmp_path / option
    answer = json.loads(run("map", tmp_path / "m", *words, "--json").stdout)
    assert ([*answer["assignment"]], answer["log_value"]) == (
        asked,
        close(max(toys.answers(toy, given, asked).values())),
    )
