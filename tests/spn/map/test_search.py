"""Every method of the batch kernel against enumeration."""

import math
import random

import pytest

import spn
from tests import naive

EXACT = ["search", "maxsearch-mc", "maxsearch-fc"]


def random_task(seed, **shape):
    rng = random.Random(seed)
    shape = {"variables": rng.randint(1, 7), "zeros": rng.choice([0, 0.1, 0.25]), **shape}
    nodes, sizes = naive.random_model(rng, smallest=rng.choice([0.3, 1e-3, 1e-12]), **shape)
    return nodes, sizes, naive.random_row(rng, sizes)


def close(log_value, value):
    return log_value == pytest.approx(math.log(value), abs=1e-9, rel=0)


@pytest.mark.parametrize("method", EXACT)
def test_exact_methods_match_enumeration(method, strategy):
    infeasible = 0
    for seed in range(400):
        nodes, sizes, row = random_task(seed)
        truth = naive.answers(nodes, sizes, row)
        answer = spn.maximize(naive.to_network(nodes), **naive.arguments(row), method=method)
        if not truth:
            infeasible += 1
            assert (answer.status, answer.assignment, answer.log_bound) == ("infeasible", None, None), seed
            continue
        best = max(truth.values())
        assert answer.status == "optimal", seed
        assert close(answer.log_value, best) and close(answer.log_bound, best), seed
        assert close(answer.log_value, truth[tuple(answer.assignment.values())]), seed
        assert close(answer.log_conditional, best / sum(truth.values())), seed
    assert 0 < infeasible < 200


@pytest.mark.parametrize("method", EXACT)
def test_top_lists_the_best_distinct_answers_in_order(method, strategy):
    for seed in range(200):
        nodes, sizes, row = random_task(seed)
        truth, top = naive.answers(nodes, sizes, row), random.Random(seed).choice([2, 5, 40])
        answers = spn.best_answers(naive.to_network(nodes), top, **naive.arguments(row), method=method)
        if truth:
            found = [tuple(answer.assignment.values()) for answer in answers]
            assert len(set(found)) == len(found) == min(top, len(truth)), seed
            for answer, key, value in zip(answers, found, sorted(truth.values(), reverse=True), strict=False):
                assert answer.status == "optimal" and close(answer.log_value, value), seed
                assert close(answer.log_value, truth[key]), seed


def test_every_strategy_agrees_with_maxsearch_on_larger_networks(strategy):
    for seed in range(250):
        nodes, _, row = random_task(seed, variables=14, states=2 + seed % 2, sharing=seed % 3 * 0.4)
        network, top = naive.to_network(nodes), 1 + seed % 2 * 3
        found = spn.best_answers(network, top, **naive.arguments(row))
        truth = spn.best_answers(network, top, **naive.arguments(row), method="maxsearch-fc")
        assert [answer.status for answer in found] == [answer.status for answer in truth], seed
        assert [answer.log_value for answer in found] == pytest.approx([a.log_value for a in truth], abs=1e-9), seed


@pytest.mark.parametrize("method", ["max-product", "argmax-product"])
def test_heuristics_claim_only_what_their_bound_proves(method):
    missed = 0
    for seed in range(300):
        nodes, sizes, row = random_task(seed)
        truth, network = naive.answers(nodes, sizes, row), naive.to_network(nodes)
        plain = spn.maximize(network, **naive.arguments(row), method=method)
        climbed = spn.maximize(network, **naive.arguments(row), method=method, local_search=True)
        if not truth:
            assert plain.status == climbed.status == "infeasible"
            continue
        best = max(truth.values())
        missed += not close(plain.log_value, best)
        assert climbed.log_value >= plain.log_value - 1e-12
        for answer in plain, climbed:
            assert close(answer.log_value, truth[tuple(answer.assignment.values())]), seed
            assert answer.log_bound >= math.log(best) - 1e-9, seed
            assert answer.status == "feasible" or close(answer.log_value, best), seed
    assert missed > 0


def test_evidence_may_allow_a_set_of_states():
    for seed in range(150):
        nodes, sizes, row = random_task(seed, states=4)
        rng = random.Random(seed)
        sets = {i: rng.sample(range(sizes[i]), rng.randint(1, 2)) for i, field in enumerate(row) if field in ("?", "*")}
        truth = naive.answers(nodes, sizes, row, lambda world: all(world[i] in sets[i] for i in sets))  # noqa: B023
        arguments = naive.arguments(row)
        arguments["evidence"] |= {f"x{i}": set(states) for i, states in sets.items()}
        answer = spn.maximize(naive.to_network(nodes), **arguments)
        if truth:
            assert close(answer.log_value, max(truth.values())), seed
            assert close(answer.log_conditional, max(truth.values()) / sum(truth.values())), seed
        else:
            assert answer.status == "infeasible", seed
