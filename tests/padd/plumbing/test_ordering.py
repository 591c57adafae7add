import itertools
import math
import random

import numpy as np
import pytest

from padd.plumbing.ordering import MIN_DEGREE, MIN_FILL, Cost, greedy_order


def order_of(bits, scopes, cost, widest=math.inf):
    start = np.cumsum([0, *map(len, scopes)])
    return greedy_order(np.array(bits, float), start, np.array([*itertools.chain(*scopes)], np.int64), cost, widest)


def by_definition(bits, scopes, cost):
    """Yield each variable and its neighbours, with every cost worked out afresh."""
    near = {v: {u for scope in scopes if v in scope for u in scope} - {v} for v in range(len(bits))}
    height = [0] * len(bits)

    def price(v):
        missing = [(a, b) for a, b in itertools.combinations(near[v], 2) if a not in near[b]]
        size = bits[v] + sum(bits[u] for u in near[v])
        fill = sum(cost.weight[a] * cost.weight[b] for a, b in missing)
        waits = cost.waits[v] or (size > cost.patience and fill > 0)
        return waits, cost.bias[v] + cost.fill * fill + cost.bits * size + cost.height * height[v], v

    while near:
        v = min(near, key=price)
        for u in (tied := near.pop(v)):
            near[u] = (near[u] | tied) - {u, v}
            height[u] = max(height[u], height[v] + 1)
        yield v, tied


def test_each_step_takes_the_cheapest_variable():
    rng = random.Random(0)
    for _ in range(200):
        count = rng.randint(0, 14)
        bits = rng.choices([1, 2, 3], k=count)
        scopes = [rng.choices(range(count), k=rng.randint(0, 4)) for _ in range(count)]
        arrays = (rng.choices(values, k=count) for values in ([0, 0, 1], [1, 2, 5], [False, False, True]))
        cost = Cost(*rng.choices([0, 1, 2], k=3), *arrays, rng.choice([4, 7, math.inf]))
        found, expected = order_of(bits, scopes, cost), list(by_definition(bits, scopes, cost))
        tied = [set(found.neighbours[a:b]) for a, b in itertools.pairwise(found.start)]
        assert list(zip(found.order, tied, strict=True)) == expected
        assert found.cells == pytest.approx(sum(2 ** sum(bits[u] for u in {v, *near}) for v, near in expected))


def test_a_hub_takes_linear_time():
    found = order_of([1] * 200_000, [(0, v) for v in range(1, 200_000)], MIN_FILL)
    assert found.bits.max() == 2


def test_fill_in_gets_more_room_and_a_wide_bucket_stops_the_loop():
    rng = random.Random(0)
    scopes = [rng.sample(range(900), 2) for _ in range(4000)]
    whole, cut = (order_of([1] * 900, scopes, MIN_DEGREE, widest) for widest in (math.inf, 30))
    assert len(whole.bits) == 900 > len(cut.bits)
    assert sorted(cut.order) == list(range(900))
    assert 2**30 < cut.cells < whole.cells
