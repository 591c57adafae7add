import pytest

from spn.map import tuning
from spn.map.search import runner


@pytest.fixture
def instead_of_turns(monkeypatch):
    monkeypatch.setattr(tuning, "FIRST_ROUND_WORK", 1e-9)
    return lambda turns: monkeypatch.setattr(runner, "take_turns", turns)
