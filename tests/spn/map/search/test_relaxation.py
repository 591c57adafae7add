"""The search on the Lagrangian relaxation, alone against enumeration, and on tasks too large for that."""

import collections
import math
import random

import numpy as np
import pytest

import spn
from spn.map import tuning
from spn.map.graph.wide import logs_of
from spn.map.search import relaxed_search
from spn.map.search.diving import dive
from spn.map.search.relaxation import relax
from spn.map.search.schedule import take_turns
from tests import naive
from tests.spn.map.search.test_beams import WORLDS, mixture_of_trees


def random_rules(rng, names, worlds):
    """Return some linear rows and formulas, and the worlds where all of them hold."""
    anchor, texts, holds = worlds[rng.randrange(len(worlds))], [], np.ones(len(worlds), dtype=bool)
    for _ in range(rng.randint(0, 3)):
        row = np.array([rng.choice([0, 0, 1, 1, -1, 2, rng.randint(-900, 900)]) for _ in names])
        total, text = row @ anchor + (rng.random() < 0.1), " + ".join(map("({})*{}".format, row, names))
        low, high = rng.choice([(total, total), (total, 10**5), (-(10**5), total), (total - 1, total + 2)])
        texts.append(f"{low} <= {text} <= {high}")
        holds &= (low <= worlds @ row) & (worlds @ row <= high)
    for _ in range(rng.choice([0, 0, 1, 3])):
        a, b, c = rng.sample(range(len(names)), 3)
        text, kept = rng.choice(
            [
                (f"{names[a]} != {names[b]}", worlds[:, a] != worlds[:, b]),
                (
                    f"({names[a]} == 1) ^ ({names[b]} == 0) ^ ({names[c]} == 1)",
                    (worlds[:, [a, b, c]] == [1, 0, 1]).sum(axis=1) % 2 == 1,
                ),
            ]
        )
        texts.append(text)
        holds &= kept
    return texts, holds


def random_task(seed):
    """Return a network, the arguments of a task, and the log value of each assignment that it allows."""
    rng = random.Random(seed)
    if seed % 4 == 0:
        network, logs = mixture_of_trees(np.random.default_rng(seed), rng.randint(1, 3), 4, rng.choice([2, 8, 500]))
        arguments, names, worlds = {}, network.names, WORLDS
    else:
        nodes, sizes = naive.random_model(rng, rng.randint(4, 8), zeros=rng.choice([0, 0.15, 0.3]))
        row = ["?"] * 4 + naive.random_row(rng, sizes)[4:]
        truth = naive.answers(nodes, sizes, row) or {(0,) * row.count("?"): 0.0}
        network, arguments = naive.to_network(nodes), naive.arguments(row)
        names = [f"x{at}" for at, field in enumerate(row) if field == "?"]
        worlds, logs = np.array(list(truth)), np.array([math.log(v) if v else -math.inf for v in truth.values()])
    where, holds = random_rules(rng, names, worlds)
    return network, arguments | {"where": where}, np.sort(logs[holds & (logs > -math.inf)])[::-1]


def test_the_relaxation_alone_ranks_the_best_answers(instead_of_turns, monkeypatch, seeds=range(240)):
    bounds, splits, split = [], collections.Counter(), relaxed_search.split

    def counted_split(*arguments):
        children, are_apart = yield from split(*arguments)
        splits[len(children) > 1, are_apart] += 1
        return children, are_apart

    def by_relaxation(graph, state, jobs):
        for cost in relaxed_search.search_by_relaxation(graph, state) if state[1] else take_turns(graph, state, jobs):
            summary = state[2].summary
            bounds.append(logs_of(np.array([summary.best, summary.fathomed, summary.unsearched])).max())
            yield cost

    instead_of_turns(by_relaxation)
    monkeypatch.setattr(relaxed_search, "split", counted_split)
    monkeypatch.setattr(tuning, "BRIEF_SEARCH", 0)
    for seed in seeds:
        network, arguments, logs = random_task(seed)
        # A dive may find the optimum at once, which would hide a bound that is too low.
        monkeypatch.setattr(relaxed_search, "dive", dive if seed % 7 < 2 else lambda *_: ())
        monkeypatch.setattr(tuning, "DIVE_LAST_VARIABLES", seed % 3)
        top = [1, 1, 4, 30, 1][seed % 5]
        bounds.clear()
        answers = spn.best_answers(network, top, **arguments)
        assert {answer.status for answer in answers} == {"optimal" if len(logs) else "infeasible"}, seed
        if len(logs):
            assert min([*bounds, answers[0].log_bound]) >= logs[0] - 1e-9, seed
            np.testing.assert_allclose([answer.log_value for answer in answers], logs[:top], atol=1e-9, err_msg=seed)
    assert splits[True, True] > 3 and splits[True, False] > 20


def test_the_relaxation_bounds_every_state(instead_of_turns):
    found, tight = [], 0

    def relax_once(graph, state, jobs):
        yield 0.0
        found.append(
            (
                relax(graph, np.zeros(len(state[1].rows) + len(state[1].priced)), (2.0, 16.0), state),
                state[0].allowed.copy(),
            )
        )

    instead_of_turns(relax_once)
    for seed in range(40):
        network, logs = mixture_of_trees(np.random.default_rng(seed), 1, 1 + seed % 3, 8)
        where, holds = random_rules(random.Random(seed), network.names, WORLDS)
        found.clear()
        spn.maximize(network, where=[*where, "x0 + x1 + x2 + x3 == 4"])
        for relaxed, allowed in found:
            slots = WORLDS + 3 * np.arange(WORLDS.shape[1])
            kept = holds & (WORLDS[:, :4].sum(axis=1) == 4) & allowed[slots].all(axis=1) & (logs > -math.inf)
            slack = relaxed.log_bounds[slots[kept]] - logs[kept, np.newaxis]
            assert (slack > -1e-9).all(), seed
            tight += (slack < 0.01).any()
    assert tight > 2


def test_one_of_each_group_is_proven_on_a_mixture_whose_components_disagree():
    """With all but one of the components left out, the optimum takes the best of each group."""
    rng, builder = np.random.default_rng(0), spn.Builder()
    chances = np.array([rng.beta(a, b, 200) for a, b in [(1, 9), (9, 1), (1, 4), (4, 1), (2, 2)]])
    parts = [builder.product([builder.categorical(at, [1 - p, p]) for at, p in enumerate(row)]) for row in chances]
    network = builder.build(builder.sum(parts, np.ones(5)))
    where = [" + ".join(network.names[first : first + 4]) + " == 1" for first in range(0, 200, 4)]
    odds = np.log(chances / (1 - chances)).reshape(5, 50, 4).max(axis=2)
    bests = np.log1p(-chances).sum(axis=1) + odds.sum(axis=1)
    answer = spn.maximize(network, where=where, time_limit=60)
    assert answer.status == "optimal" and answer.log_value == pytest.approx(bests.max(), abs=1e-6)


def test_rows_that_contradict_each_other_only_together_are_proven_to():
    builder = spn.Builder()
    builder.product([builder.categorical(at, [1, 1 + at / 100]) for at in range(200)])
    where = ["sum(x0..x99) == 50", "sum(x100..x199) == 50", "sum(x*) >= 101"]
    assert spn.maximize(builder.build(), where=where, time_limit=60).status == "infeasible"
