"""Each bound directly against enumeration. These call inner functions, so they need NUMBA_DISABLE_JIT=1."""

import itertools
import math
import random

import numpy as np
import pytest

import spn
from spn.constraints import parse
from spn.map.graph.condition import condition
from spn.map.graph.domains import choose, domains_for, reset
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import AT_STATES, MARGINAL, UPPER, fill_values, flip_values, list_scope
from spn.map.graph.structure import MAX, graph_of
from spn.map.graph.wide import HUGE, ZERO, log_of, times
from spn.map.search.bounds import bound_states, fill_blocks, lay_out, no_blocks, number_states
from spn.map.search.caps import cap_sums
from spn.map.search.frontiers import solve_by_frontiers
from spn.map.search.pareto import Thinning
from spn.map.search.propagation import propagate
from spn.map.search.ranking import ranking_for
from spn.map.search.rule_arrays import rules_for
from spn.map.search.totals import bound_by_totals
from spn.map.search.workspace import workspace_for
from spn.model.circuit import SUM
from tests import naive

SLACK = 1 + 1e-9


def plain(wide):
    return math.exp(log_of(wide))


class Case:
    """A random network, conditioned on a random task, and its value at every assignment by brute force."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        nodes, sizes = naive.random_model(rng, rng.randint(2, 5), zeros=rng.choice([0, 0.15, 0.25]))
        row = ["?", "?", *naive.random_row(rng, sizes)[2:]]
        self.free = [i for i, field in enumerate(row) if field == "?"]
        self.sizes, self.truth = sizes, naive.answers(nodes, sizes, row)
        self.network = naive.to_network(nodes)
        source, self.domains = graph_of(self.network), domains_for(self.network)
        self.work = workspace_for(source, len(sizes), sum(sizes))
        cells = np.array([{"?": math.inf, "*": math.nan}.get(field, field) for field in row], dtype=float)
        reset(self.domains, cells, np.ones(sum(sizes), dtype=bool), np.empty(0))
        self.graph = condition(source, 0, len(source.nodes) - 1, self.domains, self.work.folding)

    def worlds(self):
        return itertools.product(*(range(self.sizes[i]) for i in self.free))

    def evaluate(self, graph, rule, world=None, root=None):
        states = self.domains.states.copy()
        states[self.free] = world or 0
        values = self.work.upper if rule == UPPER else self.work.values
        return plain(fill_values(graph, 0, len(graph.nodes) - 1 if root is None else root, rule, states, values))

    def bound(self, max_cells):
        """Bound the graph as a step of the search does. Return it, its scope and its bound."""
        graph, work = split_exclusive(self.graph, len(self.sizes)), self.work
        self.evaluate(graph, UPPER)
        scope = work.scope[: list_scope(graph, work.scope)]
        positions, blocks = number_states(scope, self.domains.slot_start, work.shares), no_blocks()
        if max_cells:
            blocks, _ = lay_out(graph, work.shares, blocks, max_cells)
            fill_blocks(graph, work.shares, blocks, work.upper)
        bound_states(graph, work.shares, blocks, work.upper, work.flow, positions)
        return graph, scope, times(graph.scale, work.upper[len(graph.nodes) - 1])

    def check_shares(self, bound, truth):
        shares = self.work.shares
        for world, value in truth.items():
            for variable, state in zip(self.free, world, strict=True):
                assert value <= plain(bound) * shares.share[shares.position[variable] + state] * SLACK


def cases(count=40):
    return (case for case in map(Case, range(count)) if case.truth)


def test_conditioning_and_splitting_exclusive_sums_keep_every_value():
    maxima = 0
    for case in cases(60):
        split = split_exclusive(case.graph._replace(nodes=case.graph.nodes.copy()), len(case.sizes))
        maxima += (split.nodes["kind"] == MAX).sum()
        assert case.evaluate(case.graph, MARGINAL) == pytest.approx(sum(case.truth.values()), rel=1e-9, abs=0)
        for world in case.worlds():
            for graph in case.graph, split:
                assert case.evaluate(graph, AT_STATES, world) == pytest.approx(
                    case.truth.get(world, 0), rel=1e-9, abs=0
                )
            for node in split.nodes[split.nodes["kind"] == MAX]:
                assert np.count_nonzero(case.work.values[split.child[node.first : node.end]].real) <= 1
    assert maxima > 10


def test_a_graph_whose_variables_are_all_fixed_can_be_conditioned_again():
    for case in cases(10):
        graph, (world, value) = case.graph, case.rng.choice(list(case.truth.items()))
        for variable, state in zip(case.free, world, strict=True):
            choose(case.domains, case.domains.slot_start[variable] + state)
        for _ in range(2):
            graph = condition(graph, 0, len(graph.nodes) - 1, case.domains, case.work.folding)
            assert not len(graph.nodes) and plain(graph.scale) == pytest.approx(value, rel=1e-9, abs=0)


def test_flips_give_the_value_of_each_neighbour():
    for case in cases():
        world, work = case.rng.choice(list(case.worlds())), case.work
        case.evaluate(case.graph, AT_STATES, world)
        flip_values(case.graph, work.values, work.slopes, case.domains.slot_start, work.flipped)
        for at, variable in enumerate(case.free):
            for state in range(case.sizes[variable]):
                expected = case.truth.get((*world[:at], state, *world[at + 1 :]), 0)
                flipped = work.flipped[case.domains.slot_start[variable] + state]
                assert plain(flipped) == pytest.approx(expected, rel=1e-9, abs=0)


def test_the_linear_and_block_bounds_hold_for_every_state():
    tightened = 0
    for case in cases():
        bounds = []
        for max_cells in 0, 20, 10_000:
            bounds.append(plain(bound := case.bound(max_cells)[2]))
            case.check_shares(bound, case.truth)
        assert bounds[2] <= bounds[0] * SLACK <= sum(case.truth.values()) * SLACK**2
        tightened += bounds[2] < 0.99 * bounds[0]
    assert tightened > 10


def test_the_bound_by_totals_holds_under_its_row_and_the_others_multipliers():
    tightened = 0
    for case in cases():
        rows = [[case.rng.choice([-2, 1, 3, 1000, 777]) for _ in case.free] for _ in range(2)]
        anchor = case.rng.choice(list(case.truth))
        texts = [" + ".join(f"({c})*x{i}" for c, i in zip(row, case.free, strict=True)) for row in rows]
        where = [f"{text} <= {np.dot(row, anchor)}" for text, row in zip(texts, rows, strict=True)]
        rules = rules_for(parse(case.network, where), case.domains)
        rules.rows["multiplier"] = [case.rng.uniform(-1, 1) / row.norm for row in rules.rows]
        truth = {world: v for world, v in case.truth.items() if (np.dot(rows, world) <= np.dot(rows, anchor)).all()}
        if len(rules.rows):
            graph, scope, known = case.bound(10_000)
            bound = bound_by_totals(graph, scope, rules, 0, known, ZERO, case.domains, case.work)
            case.check_shares(bound, truth)
            tightened += plain(bound) < 0.99 * plain(known)
    assert tightened > 5


def test_propagation_removes_only_states_that_no_solution_has():
    removed = 0
    for case in cases():
        rules = rules_for(parse(case.network, ["(x0 == 0) ^ (x1 == 1)", "x0 + 2*x1 >= 2"]), case.domains)
        is_open, _ = propagate(rules, case.domains, case.work.budget)
        for x0, x1, *_ in case.worlds():
            if (x0 == 0) != (x1 == 1) and x0 + 2 * x1 >= 2:
                assert is_open and case.domains.allowed[[x0, case.sizes[0] + x1]].all()
        removed += case.domains.trail.length
    assert removed > 10


def sum_maxima(case):
    """Return each node's largest value, without the graph's scale."""
    size, maxima = len(case.graph.nodes), 0.0
    for world in case.worlds():
        case.evaluate(case.graph, AT_STATES, world)
        maxima = np.maximum(maxima, [plain(value) for value in case.work.values[:size]])
    return maxima


def test_frontiers_find_the_maximum_of_every_sum():
    for case in cases():
        graph, ranking = case.graph, ranking_for(1, len(case.sizes))
        found, state = np.empty(len(graph.nodes), complex), (case.domains, None, ranking, case.work)
        optimum = solve_by_frontiers(graph, Thinning(1, HUGE, math.inf), found, False, *state)
        best = pytest.approx(max(case.truth.values()), rel=1e-9, abs=0)
        assert plain(optimum) == best and case.truth[tuple(case.domains.states[case.free])] == best
        is_sum = graph.nodes["kind"] == SUM
        np.testing.assert_allclose(list(map(plain, found[is_sum])), sum_maxima(case)[is_sum], rtol=1e-9)


@pytest.mark.parametrize("allowance", [0.0, math.inf])
def test_caps_bound_every_sum_and_are_exact_given_time(allowance):
    capped = 0
    for case in cases():
        size, maxima = len(case.graph.nodes), sum_maxima(case)
        graph = case.graph._replace(cap=np.full(size, HUGE))
        cap_sums(graph, np.zeros(size, bool), allowance, case.domains, ranking_for(1, len(case.sizes)), case.work)
        for node in np.flatnonzero(graph.cap != HUGE):
            assert maxima[node] <= plain(graph.cap[node]) * SLACK
            assert allowance == 0 or plain(graph.cap[node]) <= maxima[node] * SLACK
            capped += 1
    assert capped > 10


@pytest.mark.parametrize("method", ["search", "maxsearch-fc", "argmax-product"])
def test_the_whole_search_runs(method, strategy):
    for case in cases(8):
        row = case.domains.cells.tolist()
        arguments = naive.arguments(["*" if math.isnan(cell) else "?" if cell == math.inf else cell for cell in row])
        is_exact = method != "argmax-product"
        where = ["(x0 == 0) ^ (x1 == 1)", "x0 + 2*x1 <= 3"] * is_exact
        truth = [v for (a, b, *_), v in case.truth.items() if not is_exact or ((a == 0) != (b == 1) and a + 2 * b <= 3)]
        answer = spn.best_answers(case.network, 1 + is_exact, **arguments, where=where, method=method)[0]
        if not truth:
            assert answer.status == "infeasible"
        elif is_exact:
            assert answer.status == "optimal" and answer.log_value == pytest.approx(math.log(max(truth)))
        else:
            assert answer.log_value - 1e-9 <= math.log(max(truth)) <= answer.log_bound + 1e-9
