import random

import pytest

from padd.core import tuning
from tests.padd import dense


@pytest.fixture(params=[False, True], ids=["float", "exact"])
def trials(request, monkeypatch):
    """Seeded `(rng, manager)` pairs. Arrays start tiny, and garbage is collected before most operations."""
    monkeypatch.setattr(tuning, "FIRST_CAPACITY", 4)
    monkeypatch.setattr(tuning, "ROWS_PER_SLICE", 50)
    monkeypatch.setattr(tuning, "LEAST_COLLECTED", 0)
    monkeypatch.setattr(tuning, "MODEST_CAPACITY", 0)

    def generate():
        for seed in range(40):
            rng = random.Random(f"{request.node.name} {seed}")
            monkeypatch.setattr(tuning, "FEW_CORNER_VISITS", 0 if seed % 4 else 1 << 14)
            yield rng, dense.manager(request.param, parameters=rng.sample(dense.PARAMETERS, 5))

    return generate()
