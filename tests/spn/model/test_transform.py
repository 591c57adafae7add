import itertools
import math
import random

import numpy as np
import pytest

import spn
from spn.model.circuit import LEAF, PRODUCT, SUM
from tests import naive
from tests.spn.map.programs.networks import mixture


def test_random_networks_keep_their_distribution():
    for seed in range(60):
        nodes, sizes = naive.random_model(random.Random(seed), variables=4)
        network, worlds = naive.to_network(nodes), list(itertools.product(*map(range, sizes)))
        values = np.array([naive.value(nodes, world) for world in worlds])
        if not values.any():
            with pytest.raises(spn.InputError, match="zero everywhere"):
                spn.normalize(network)
            continue
        binary, normal = spn.binarize(network), spn.normalize(network)
        for changed, expected in (binary, values), (normal, values / values.sum()):
            assert np.exp(spn.log_probability(changed, np.array(worlds), raw=True)) == pytest.approx(
                expected, rel=1e-9, abs=0
            )
        assert np.diff(binary.circuit.start).max() <= 2
        (kind, _, start, child), (weight, table_start, table) = normal.circuit, normal.parameters
        for node in range(len(kind)):
            if kind[node] == SUM:
                assert weight[start[node] : start[node + 1]].sum() == pytest.approx(1)
                assert (kind[child[start[node] : start[node + 1]]] < LEAF).all()
            elif kind[node] != PRODUCT:
                assert table[table_start[node] : table_start[node + 1]].sum() == pytest.approx(1)


def test_a_wide_sum_is_split_in_balance():
    network = spn.binarize(mixture(*[(1, 0.5, 0.5, 0.5)] * 1000), products=False)
    kind, _, start, child = network.circuit
    depth = []
    for node in range(len(kind)):
        depth.append(1 + max(depth[c] for c in child[start[node] : start[node + 1]]) if kind[node] == SUM else 0)
    assert ((kind == SUM).sum(), depth[-1], np.diff(start).max()) == (999, 10, 3)


def test_continuous_leaves_and_a_mass_past_the_range_of_a_double():
    builder = spn.Builder([spn.Variable("x", ())])
    parts = [builder.histogram(0, [0, 1, 3], [2, 0.5]), builder.gaussian(0, 0, 1)]
    node = builder.sum(parts, [1, 1])
    for log_weight in 600, 600, 600, 200:
        node = builder.sum([node], [math.exp(log_weight)])
    value = spn.log_probability(spn.normalize(builder.build()), np.array([[0.0]]), raw=True)
    assert math.exp(value[0]) == pytest.approx((2 + 1 / math.sqrt(2 * math.pi)) / 4)
