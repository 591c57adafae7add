"""Cores and clusters give what one core gives."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import spn
from spn.editing import sharing

RULES = ["net + tax == total", "size == small <-> net < 20"]


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    net, tax = random.integers(1, 60, (2, 90))
    size, paid = np.where(net < 20, "small", "large"), random.choice(["yes", "no"], 90)
    whole = pd.DataFrame({"net": net, "tax": tax, "total": net + tax, "size": size, "paid": paid})
    whole.loc[:3, "total"] *= 10
    return whole.mask(random.random(whole.shape) < 0.15)


def results(table, **workers):
    shares = []
    repaired, changes = spn.repair(table, RULES, **workers)
    filled = spn.impute(repaired, where=RULES, details=True, report=lambda share, _: shares.append(share), **workers)
    assert len(changes) and (np.diff(shares) > -1e-12).all() and shares[0] < 0.5 and shares[-1] == pytest.approx(1)
    return [repaired, changes, filled, *spn.impute_many(repaired, 2, where=RULES, **workers)]


@pytest.fixture(scope="module")
def alone(table):
    return results(table)


def test_cores(table, alone, monkeypatch):
    monkeypatch.setattr(sharing, "_LEAST_CELLS", 0)
    assert (spn.SPNImputer(n_jobs=2).fit_transform(table) == spn.impute(table).to_numpy()).all()
    for ours, expected in zip(results(table, jobs=2), alone, strict=True):
        assert_frame_equal(ours, expected)


def test_a_cluster_learns_fills_draws_and_repairs(table, alone):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        for ours, expected in zip(results(table, scheduler=cluster.scheduler_address), alone, strict=True):
            assert_frame_equal(ours, expected)
        assert cluster.workers[0].state.executed_count > 100
