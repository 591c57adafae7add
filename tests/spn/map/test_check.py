"""The final check takes no method's word."""

import math

import pytest

import spn
from spn.map import solve


@pytest.fixture
def claim(monkeypatch, docs):
    """Answer a task on the example network by a method that calls these states optimal, at this value."""

    def answer(states, value, **task):
        def lie(job, report, results):
            results.states[0, 0], results.proven[0], results.log_evidence[0] = states, 1, 0.0
            results.log_value[0, 0] = results.log_rest[0] = math.log(value)

        monkeypatch.setitem(solve.METHODS, "search", solve.Method(lie))
        return spn.maximize(spn.load(docs / "example.spn"), **task)

    return answer


def test_a_true_claim_stands(claim):
    assert claim([1, 0], 0.4).status == "optimal"


def test_a_wrong_value_is_corrected_and_loses_its_proof(claim):
    answer = claim([0, 0], 0.5)
    assert (answer.status, answer.log_value, answer.log_bound) == ("feasible", pytest.approx(math.log(0.3)), 0.0)


@pytest.mark.parametrize("task", [{"where": "x0 <= x1"}, {"where": "~(x0 ^ x1)"}, {"evidence": {"x0": {0}}}])
def test_an_answer_that_the_task_forbids_is_dropped(claim, task):
    answer = claim([1, 0], 0.4, **task)
    assert (answer.status, answer.assignment) == ("unknown", None)


def test_the_command_offers_every_method():
    from spn.cli.map import map_command

    [option] = [option for option in map_command.params if option.name == "method"]
    assert list(option.type.choices) == ["auto", *solve.METHODS]
