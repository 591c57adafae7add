"""From weighted clauses to a circuit: tidy them, choose an order, and run the search under a limit."""

import time
from itertools import cycle
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Longs, offsets, owners
from spn.compilers.cnf import state
from spn.compilers.cnf.dpll import search
from spn.compilers.cnf.plans import make_plans
from spn.compilers.cnf.state import FALSE, FIRST_LITERAL, HARD, Assignment, Formula, Output, Plan, Scan, Stacks
from spn.model.circuit import SUM, Circuit, children_first, reorder
from spn.model.flat import CONSTANT, INDICATOR, Flat, LimitError, over_booleans

# A search can fail for ever without making an edge, so the limit bounds its processor time too.
_EDGES_PER_SECOND = 5_000_000
_SECONDS_PER_LITERAL = 2e-6
_STEPS_PER_TURN = 10_000_000  # Ctrl-C arrives between turns.
_TURNS = (0, 0, 0, 0, 1, 0, 1, 2)  # How the plans share the time, best guess first.

Workspace = tuple[Assignment, Scan, Stacks, Output]


class Clauses(NamedTuple):
    """Clause `c` is `literal[start[c]:start[c + 1]]`, in DIMACS numbers. Falsifying it costs `weight[c]`."""

    variables: int
    start: Longs
    literal: Longs
    weight: Longs  # HARD if it must hold. The others add up to less than that.


def compile_clauses(clauses: Clauses, limit: int, best_only: bool = False) -> Flat:
    """Return a deterministic circuit of the models of the hard clauses, with the soft ones as costs.

    With `best_only` it keeps just one branch of least cost, which is far quicker to find.

    Raises:
        LimitError: it needs more than `limit` edges, or more time than goes with that.
    """
    formula, used = _index(clauses)
    count = len(used) + 1
    spaces = {0: _workspace(formula, count, limit)}
    given = np.arange(count, dtype=np.int32)
    plans = [Plan(given, given, np.zeros(count), True, best_only)] * 3
    search(formula, plans[0], *spaces[0], 1)  # The first step propagates the unit clauses.
    if spaces[0][2].frames[0]["paid"] < HARD:
        plans[:2] = make_plans(formula, spaces[0][0], best_only)  # The file's own order stays as the last.
    # No one order suits every formula, and the wrong one can take forever, so a few take turns.
    turns, has_room = cycle(_TURNS), [True] * len(plans)
    deadline = time.thread_time() + limit / _EDGES_PER_SECOND + len(formula.literal) * _SECONDS_PER_LITERAL
    while any(has_room):
        if not has_room[turn := next(turns)]:
            continue
        if turn not in spaces:
            spaces[turn] = _workspace(formula, count, limit // 4)
        _, _, stacks, out = spaces[turn]
        at = stacks.at[0]
        has_room[turn] = search(formula, plans[turn], *spaces[turn], int(at["steps"]) + _STEPS_PER_TURN)
        if at["depth"] < 0:
            return _extract(out, int(at["nodes"]), int(stacks.frames[0]["high"]), used, clauses.variables)
        if time.thread_time() > deadline:
            break
    raise LimitError(f"the formula is too hard to compile within the size limit of {limit:,} edges")


def _index(clauses: Clauses) -> tuple[Formula, Longs]:
    """Drop repeated literals and idle clauses, and number the variables that are left, which are returned.

    One more variable starts the search: it must be true, and only then do the unit and empty clauses apply.
    """
    clause = owners(clauses.start)
    span = 2 * clauses.variables + 2
    pairs = np.sort(clause * span + 2 * np.abs(clauses.literal) - 2 + (clauses.literal > 0))
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    matters = clauses.weight > 0
    matters[pairs[1:][pairs[1:] == pairs[:-1] ^ 1] // span] = False
    pairs = pairs[matters[pairs // span]]
    clause, weight = (np.cumsum(matters) - 1)[pairs // span], np.append(clauses.weight[matters], HARD)
    used, variable = np.unique(pairs % span // 2, return_inverse=True)
    short = np.flatnonzero(np.bincount(clause, minlength=len(weight)) < 2)
    clause = np.concatenate((clause, short))
    literal = np.concatenate((2 * variable + pairs % 2, 2 * len(used) + (short == len(weight) - 1)))
    marks = len(used) + 1 + len(weight)
    return Formula(
        offsets(np.bincount(clause)),
        literal[np.argsort(clause, kind="stable")].astype(np.int32),
        offsets(np.bincount(literal)),
        clause[np.argsort(literal, kind="stable")].astype(np.int32),
        weight,
        np.random.default_rng(0).integers(-(2**63), 2**63, size=(marks, 2)),
    ), used


def _workspace(formula: Formula, count: int, limit: int) -> Workspace:
    """Allocate for the limit. The operating system provides only the pages that the search comes to use."""
    clauses, leaves = len(formula.weight), FIRST_LITERAL + 2 * count
    edges, nodes, entries = limit + count + 4, leaves + limit // 2 + 4, limit // 4 + 1
    is_soft = formula.weight < HARD
    now = Assignment(
        np.zeros(2 * count, dtype=np.uint8),
        np.diff(formula.clause_start),
        np.where(is_soft, formula.weight / (formula.weight[is_soft].mean() if is_soft.any() else 1), 1.0),
        np.empty(count, dtype=np.int32),
        np.empty(len(formula.literal), dtype=np.int32),
        np.zeros(count, dtype=np.int64),
        np.empty(edges, dtype=np.int32),
    )
    scan = Scan(np.zeros(count, state.VARIABLE), np.zeros(clauses, dtype=np.int64), np.empty_like(now.trail))
    stacks = Stacks(
        np.zeros(1, state.AT),
        np.zeros(count + 1, state.FRAME),
        np.zeros(count + 2, state.PART),
        np.empty(entries, state.ENTRY),
        np.zeros(2 ** min(entries.bit_length() - 1, count), dtype=np.int32),
    )
    stacks.at[["parts", "entries", "nodes"]] = 1, 1, leaves
    stacks.frames[["literal", "second", "bound", "cost"]][0] = 2 * count - 1, 1, HARD, HARD
    out = Output(
        np.empty(nodes, dtype=np.uint8),
        np.zeros(nodes, dtype=np.int64),
        np.zeros(nodes + 1, dtype=np.int64),
        np.empty(edges, dtype=np.int32),
    )
    out.kind[FALSE], out.kind[FIRST_LITERAL:leaves] = SUM, INDICATOR
    return now, scan, stacks, out


def _extract(out: Output, nodes: int, root: int, used: Longs, variables: int) -> Flat:
    literals = slice(FIRST_LITERAL, FIRST_LITERAL + 2 * len(used))
    variable = np.full(nodes, -1, dtype=np.int32)
    variable[literals], out.detail[literals] = np.repeat(used, 2), np.arange(2 * len(used)) % 2
    circuit = Circuit(out.kind[:nodes], variable, out.start[: nodes + 1], out.child[: out.start[nodes]])
    order = children_first(circuit, root)
    circuit, detail = reorder(circuit, order)[0], out.detail[order]
    constants = circuit.kind == CONSTANT
    costs, detail[constants] = detail[constants], np.arange(constants.sum())
    return over_booleans(variables, circuit, detail, costs.tolist())
