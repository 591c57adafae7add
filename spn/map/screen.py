"""Settling the easy rows of a large batch together, before the search takes the rest one by one."""

import time

import numpy as np

from spn.base.arrays import Longs
from spn.base.progress import Report
from spn.inference.evaluator import Evaluator
from spn.map.easy_rows import prove_easy_rows, rows_at_once
from spn.map.search.batch import Results
from spn.model.evidence import MAXIMIZE, Tasks
from spn.model.network import Network

_LEAST_SHARE = 0.25  # Once fewer of a block's rows are settled, the screen costs more than it saves.


def screen(network: Network, tasks: Tasks, report: Report | None, results: Results) -> Longs:
    """Fill `results` for the rows that can be proven in bulk, and return the others."""
    evaluator, first, step = Evaluator(network), 0, 64
    prove_easy_rows(evaluator, np.full((2, len(network.sizes)), np.nan), np.zeros((2, len(network.sizes)), np.bool_))
    while first < len(tasks.cells):  # The call above loaded the kernels, off the clock.
        start, block = time.perf_counter(), tasks.cells[first : first + step]
        gaps = block == MAXIMIZE
        cells = np.where(gaps, np.nan, block)
        states, log_conditional, is_proven = prove_easy_rows(evaluator, cells, gaps)
        rows, cells = first + np.flatnonzero(is_proven), np.fmax(cells, states)[is_proven]
        results.states[rows, 0] = np.where(np.isnan(cells) | (network.sizes == 0), -1, cells)
        results.log_value[rows, 0] = results.log_rest[rows] = evaluator.log_values(cells)
        results.log_evidence[rows] = results.log_rest[rows] - log_conditional[is_proven]
        results.proven[rows], results.work[rows] = 1, (time.perf_counter() - start) / len(block)
        first, step = first + len(block), rows_at_once(network)
        if report:
            report(first / len(tasks.cells), f"{first:,} of {len(tasks.cells):,} tasks")
        if is_proven.mean() < _LEAST_SHARE:
            break
    return np.flatnonzero(results.proven == 0)
