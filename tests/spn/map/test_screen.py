"""Proving easy rows in bulk."""

import math
import random

import numpy as np
import pytest

import spn
from spn.constraints.forms import Constraints
from spn.map.job import Job, Options
from spn.map.results import empty_results
from spn.map.screen import screen
from spn.model.evidence import from_cells
from tests import naive


def screened(network, cells):
    results = empty_results(len(cells), 1, len(network.variables))
    screen(Job(network, from_cells(network, cells), Constraints(), Options()), None, results)
    return results


def test_what_it_proves_matches_enumeration():
    proven = 0
    for seed in range(60):
        rng = random.Random(seed)
        nodes, sizes = naive.random_model(rng, variables=6, zeros=0.1 * (seed % 3), smallest=0.3 if seed % 2 else 1e-3)
        rows = [naive.random_row(rng, sizes) for _ in range(6)]
        cells = np.array([[{"?": math.inf, "*": math.nan}.get(field, field) for field in row] for row in rows])
        results = screened(naive.to_network(nodes), cells)
        for at in np.flatnonzero(results.proven):
            truth, proven = naive.answers(nodes, sizes, rows[at]), proven + 1
            best = pytest.approx(max(truth.values()), rel=1e-9, abs=0)
            assert truth[tuple(results.states[at, 0, cells[at] == math.inf])] == best
            assert math.exp(results.log_value[at, 0]) == best
            assert results.log_evidence[at] == pytest.approx(math.log(sum(truth.values())), abs=1e-9)
    assert proven > 200


def test_it_agrees_with_the_search_on_a_learned_network(data):
    network = spn.load(data / "models/peers/deeprob_plants_gvs.json")
    rows = np.loadtxt(data / "tables/plants.train.data", delimiter=",", max_rows=200)
    rows[np.random.default_rng(0).random(rows.shape) < 0.5] = math.nan
    assert 0.5 < screened(network, np.nan_to_num(rows, nan=math.inf)).proven.mean() < 1
    searched = spn.maximize_rows(network, rows, method="search").log_conditional
    assert spn.maximize_rows(network, rows).log_conditional == pytest.approx(searched, abs=1e-9)
