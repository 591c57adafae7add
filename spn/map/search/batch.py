"""The kernel that takes each row of a batch from its evidence to its checked answers."""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Floats, Ints, Longs
from spn.map.graph.condition import condition, fold
from spn.map.graph.domains import SCAN, Domains, reset
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import MARGINAL, UPPER, upward
from spn.map.graph.structure import Graph
from spn.map.graph.wide import ZERO, Wide, larger, log
from spn.map.search.depth_first import FORWARD_CHECK, LINEAR, MARGINAL_CHECK
from spn.map.search.heuristics import ANY_FLIPS, argmax_product, climb, max_product, try_candidate
from spn.map.search.prove import prove
from spn.map.search.ranking import Ranking, beats, ceiling, clear, row_of, sort
from spn.map.search.rules import Rules, forget_prices
from spn.map.search.workspace import IMPROVED, LOG_BOUND, LOG_VALUE, ROW, WORK, WORK_LIMIT, Workspace
from spn.model.evidence import Tasks

SEARCH, MAXSEARCH_MC, MAXSEARCH_FC, MAX_PRODUCT, ARGMAX_PRODUCT = range(5)


class Results(NamedTuple):
    states: Ints  # [row, rank, variable], -1 where there is none.
    log_value: Floats  # [row, rank], NaN where there is none.
    proven: Longs  # By row: so many of the first answers are proven to hold their rank.
    log_rest: Floats  # By row: a bound on the assignments that are not among its answers.
    log_evidence: Floats
    work: Floats  # By row, as the meter counts it; in seconds once the kernel is done.

    def put(self, rows: slice | Longs, part: "Results") -> None:
        for name in self._fields:
            getattr(self, name)[rows] = getattr(part, name)

    def view(self, rows: slice) -> "Results":
        return Results._make(column[rows] for column in self)


@kernel
def solve_rows(
    network: Graph,
    tasks: Tasks,
    first_row: int,
    method: int,
    local_search: bool,
    domains: Domains,
    rules: Rules | None,
    no_rules: Rules | None,
    ranking: Ranking,
    work: Workspace,
    results: Results,
) -> int:
    """Solve rows until the meter's work limit passes, and return the first that is left to do."""
    meter, root = work.meter, len(network.nodes) - 1
    for row in range(first_row, len(tasks.cells)):
        if meter[WORK] > meter[WORK_LIMIT]:
            return row
        meter[ROW], meter[LOG_VALUE], meter[LOG_BOUND], meter[IMPROVED] = row, -np.inf, np.inf, 0.0
        before = meter[WORK]
        meter[WORK] += 12 * len(network.child) + len(network.table) + 500
        reset(domains, tasks.cells[row], tasks.allowed)
        clear(ranking)
        forget_prices(rules)
        graph = condition(network, 0, root, domains, work.folding)
        top = len(graph.nodes) - 1
        results.log_evidence[row] = log(upward(graph, 0, top, MARGINAL, domains.states, work.values))
        left = ZERO
        if method != SEARCH and top >= 0:
            scope = work.scope[: max_product(graph, domains, work)]
            try_candidate(graph, domains, rules, ranking, work)
            if method == ARGMAX_PRODUCT:
                argmax_product(graph, domains, work)
                try_candidate(graph, domains, rules, ranking, work)
            if local_search:
                climb(graph, scope, ANY_FLIPS, domains, rules, ranking, work)
        if method >= MAX_PRODUCT and top >= 0:
            shaped = split_exclusive(graph, work.shares.position)
            left = upward(shaped, 0, len(shaped.nodes) - 1, UPPER, domains.states, work.upper)
        elif graph.scale.real > 0:
            checking = LINEAR if method == SEARCH else MARGINAL_CHECK if method == MAXSEARCH_MC else FORWARD_CHECK
            left = prove(graph, checking, domains, rules, no_rules, ranking, work)
        _record(network, row, left, domains, ranking, work, results)
        results.work[row] = meter[WORK] - before
        if left.real > 0 and meter[WORK] > meter[WORK_LIMIT]:
            return row
    return len(tasks.cells)


@inner
def _record(
    network: Graph, row: int, left: Wide, domains: Domains, ranking: Ranking, work: Workspace, results: Results
) -> None:
    """Write out the ranking, with each value recomputed on the original network."""
    sort(ranking)
    results.proven[row] = 0
    results.log_rest[row] = min(log(larger(left, ceiling(ranking))), results.log_evidence[row])
    for rank in range(len(ranking.values)):
        if ranking.values[rank].real == 0:
            return
        for variable in range(len(domains.cells)):
            state = results.states[row, rank, variable] = ranking.states[row_of(ranking, rank), variable]
            domains.picks[variable] = state if state >= 0 else SCAN
        results.log_value[row, rank] = log(fold(network, 0, len(network.nodes) - 1, domains, work.folding)[0])
        results.proven[row] += not beats(left, ranking.values[rank])
