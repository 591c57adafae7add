"""The kernels that take each row of a batch from its evidence to its answers, with no Python work for an easy row."""

import math

from padd.plumbing.jit import allocating, inner, kernel
from spn.base.arrays import Floats
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, reset
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import MARGINAL, UPPER, fill_values
from spn.map.graph.structure import Graph
from spn.map.graph.wide import ZERO, larger, log_of
from spn.map.results import Results
from spn.map.search.budget import must_stop
from spn.map.search.depth_first import LINEAR, explore
from spn.map.search.heuristics import ANY_FLIPS, argmax_product, climb, max_product, try_candidate
from spn.map.search.ranking import Ranking, beats, clear, sort_answers
from spn.map.search.rule_arrays import RuleArrays, forget_multipliers
from spn.map.search.workspace import Workspace
from spn.map.tuning import TURN_OVERHEAD_EDGES
from spn.model.evidence import Tasks


@kernel
def search_rows(
    network: Graph,
    tasks: Tasks,
    first_row: int,
    log_densities: Floats,
    checking: int,
    round_work: float,
    local_search: bool,
    results: Results,
    domains: Domains,
    rules: RuleArrays | None,
    ranking: Ranking,
    work: Workspace,
) -> tuple[int, Graph]:
    """Search from `first_row`, one row for each of `log_densities`, with `round_work` for each edge of a row's graph.

    Return the first row that is left open, with its graph. It is then for the caller to finish and record.
    With no work to spend, that is the first row, and its graph is merely conditioned.
    """
    for row in range(first_row, first_row + len(log_densities)):
        graph = _start_row(network, tasks, row, log_densities[row - first_row], results, domains, ranking, work)
        if round_work == 0:
            return row, graph
        forget_multipliers(rules)
        if checking != LINEAR and len(graph.nodes):  # MaxSearch's bounds suggest no candidates of their own.
            scope = work.scope[: max_product(graph, domains, work)]
            climb(graph, scope, ANY_FLIPS * local_search, domains, rules, ranking, work)
        allowance = round_work * (len(graph.child) + TURN_OVERHEAD_EDGES)
        left = explore(graph, checking, allowance, domains, rules, ranking, work) if graph.scale.real > 0 else ZERO
        ranking.summary.unsearched = left
        if left.real > 0 or must_stop(work.budget):
            return row, graph
        _write_results(row, results, ranking, work)
    return first_row + len(log_densities), network


@kernel
def guess_rows(
    network: Graph,
    tasks: Tasks,
    first_row: int,
    log_densities: Floats,
    is_argmax: bool,
    local_search: bool,
    results: Results,
    domains: Domains,
    ranking: Ranking,
    work: Workspace,
) -> None:
    """Answer each row by Max-Product or Argmax-Product, under the linear bound."""
    for row in range(first_row, first_row + len(log_densities)):
        graph = _start_row(network, tasks, row, log_densities[row - first_row], results, domains, ranking, work)
        scope = work.scope[: max_product(graph, domains, work) if len(graph.nodes) else 0]
        try_candidate(graph, domains, None, ranking, work)
        if is_argmax and len(scope):
            argmax_product(graph, domains, work)
            try_candidate(graph, domains, None, ranking, work)
        if local_search:
            climb(graph, scope, ANY_FLIPS, domains, None, ranking, work)
        shaped = split_exclusive(graph, len(domains.states))
        ranking.summary.unsearched = fill_values(shaped, 0, len(shaped.nodes) - 1, UPPER, domains.states, work.upper)
        _write_results(row, results, ranking, work)
        if work.budget.spent > work.budget.limit:
            return


@kernel
def record_row(row: int, results: Results, ranking: Ranking, work: Workspace) -> None:
    _write_results(row, results, ranking, work)


@allocating
def _start_row(
    network: Graph,
    tasks: Tasks,
    row: int,
    log_densities: Floats,
    results: Results,
    domains: Domains,
    ranking: Ranking,
    work: Workspace,
) -> Graph:
    """Return the network conditioned on a row's evidence."""
    budget = work.budget
    budget.row, work.gap.log_value, work.gap.log_bound = row, -math.inf, math.inf
    budget.spent_before_row = budget.spent
    budget.spent += 12 * len(network.child) + len(network.table) + 500
    reset(domains, tasks.cells[row], tasks.allowed, log_densities)
    clear(ranking)
    graph = condition(network, 0, len(network.nodes) - 1, domains, work.folding)
    results.log_evidence[row] = log_of(
        fill_values(graph, 0, len(graph.nodes) - 1, MARGINAL, domains.states, work.values)
    )
    return graph


@inner
def _write_results(row: int, results: Results, ranking: Ranking, work: Workspace) -> None:
    sort_answers(ranking.heap)
    summary = ranking.summary
    results.proven[row], results.seconds[row] = 0, work.budget.spent - work.budget.spent_before_row
    results.log_rest[row] = min(log_of(larger(summary.unsearched, summary.fathomed)), results.log_evidence[row])
    for rank in range(len(ranking.heap)):
        answer = ranking.heap[rank]
        exists = answer.value.real > 0
        for variable in range(summary.scope_size):
            results.states[row, rank, variable] = ranking.states[answer.row, variable] if exists else -1
        results.log_value[row, rank] = log_of(answer.value) if exists else math.nan
        results.proven[row] += exists and not beats(summary.unsearched, answer.value)
