"""Many rows at once: on this core, on several, and on a cluster."""

import math
import os
import random
import threading
import time

import numpy as np
import pytest

import spn
from spn.graphs import independent_set_network
from tests import naive


def random_batch(seed, rows):
    rng = random.Random(seed)
    nodes, sizes = naive.random_model(rng, variables=5, zeros=0.1 * (seed % 2))
    table = [[rng.choice([math.nan, math.nan, rng.randrange(size)]) for size in sizes] for _ in range(rows)]
    return nodes, sizes, np.array(table)


def same(first, second):
    assert np.array_equal(first.states, second.states) and np.array_equal(first.status, second.status)
    np.testing.assert_array_equal(first.log_value, second.log_value)


@pytest.mark.parametrize("rows", [20, 400])
def test_rows_match_enumeration(rows):
    for seed in range(8):
        nodes, sizes, table = random_batch(seed, rows)
        answers = spn.maximize_rows(naive.to_network(nodes), table, sum_out=["x4"])
        assert answers.task.tolist() == list(range(rows))
        for cells, answer in list(zip(table, answers, strict=True))[:: rows // 20]:
            row = [int(cell) if cell >= 0 else "*" if i == 4 else "?" for i, cell in enumerate(cells)]
            truth = naive.answers(nodes, sizes, row)
            assert answer.status == ("optimal" if truth else "infeasible")
            if truth:
                best = max(truth.values())
                assert truth[tuple(answer.assignment.values())] == pytest.approx(best, rel=1e-9, abs=0)
                assert answer.log_value == pytest.approx(math.log(best), abs=1e-9)
                assert answer.log_bound == pytest.approx(math.log(best), abs=1e-9)
                assert answer.log_conditional == pytest.approx(math.log(best / sum(truth.values())), abs=1e-9)


def test_no_rows_give_no_answers():
    nodes, _, table = random_batch(0, 3)
    assert list(spn.maximize_rows(naive.to_network(nodes), table[:0])) == []


@pytest.mark.parametrize(
    ("rows", "settings"), [(500, {}), (50, {"top": 3, "where": "x0 + x1 >= 1"}), (3, {"method": "milp"})]
)
def test_two_cores_give_the_same_answers(rows, settings):
    nodes, _, table = random_batch(1, rows)
    network = naive.to_network(nodes)
    same(spn.maximize_rows(network, table, **settings), spn.maximize_rows(network, table, jobs=2, **settings))


def test_a_cluster_gives_the_same_answers_when_a_worker_is_killed():

    from distributed import Client, LocalCluster

    rng = np.random.default_rng(0)
    edges = np.triu(rng.random((90, 90)) < 0.5, 1)
    network = independent_set_network(edges)
    table = np.where(rng.random((96, 90)) < 0.1, 0.0, math.nan)
    expected = spn.maximize_rows(network, table)
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            for _ in range(3000):
                for worker, keys in client.processing().items():
                    if any(key.startswith("part-") for key in keys):
                        os.kill(pids[worker], 9)
                        return killed.append(worker)
                time.sleep(0.01)
            return None

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        answers = spn.maximize_rows(network, table, scheduler=cluster.scheduler_address)
        killer.join()
    assert killed
    same(answers, expected)
