"""Public networks with known optima."""

import functools

import numpy as np
import pytest

import spn
from tests.shared_data import known_tasks

load = functools.cache(spn.load)


@pytest.mark.parametrize("suite", ["usp", "usp-all", "zoo", "independent", "hard", "count"])
def test_every_task_is_proven(data, suite):
    tasks = known_tasks(suite)
    assert tasks
    for task in tasks:
        network = load(task.model)
        answer = spn.maximize(network, **task.named(network.names), time_limit=60)
        assert answer.status == "optimal", task.model
        assert task.log_value - 1e-7 <= answer.log_value <= task.log_bound + 1e-7, task.model
        row = [answer.assignment.get(name, cell) for name, cell in zip(network.names, task.cells, strict=True)]
        assert spn.log_probability(network, [row], raw=True)[0] == pytest.approx(answer.log_value, abs=1e-8)


def test_the_alarm_rows(data):
    folder = data / "models" / "libra"
    network = spn.load(folder / "alarm.ac")
    answers = spn.maximize_rows(network, np.genfromtxt(folder / "alarm50.ev", delimiter=","))
    known = spn.log_probability(network, np.loadtxt(folder / "alarm50.mpe.log", delimiter=","), raw=True)
    assert set(answers.status) == {"optimal"}
    np.testing.assert_allclose(answers.log_value, known, atol=1e-7)
