import pytest

from spn.map import tuning


@pytest.fixture(params=["plain", "resisting", "few blocks", "resisting without blocks"])
def strategy(request, monkeypatch):
    """Small tasks take the paths of hard and of huge ones if the budgets are small enough."""
    if "resisting" in request.param:
        monkeypatch.setattr(tuning, "FIRST_ROUND_WORK", 1e-3)
        monkeypatch.setattr(tuning, "SLICE_WORK", 0)
        monkeypatch.setattr(tuning, "LEAST_SLICE_WORK", 3000)
        monkeypatch.setattr(tuning, "WORK_BETWEEN_RELAXING", 0)
    if "blocks" in request.param:
        monkeypatch.setattr(tuning, "MAX_BLOCK_CELLS", 30 * ("few" in request.param))
