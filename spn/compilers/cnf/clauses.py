"""From weighted clauses to a circuit: tidy them, choose an order, and run the search under a limit."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from padd.plumbing.records import new_record
from spn.base.arrays import Longs, offsets, owners
from spn.compilers.cnf import state
from spn.compilers.cnf.dpll import trace_search
from spn.compilers.cnf.plans import given_plan, tree_plans
from spn.compilers.cnf.state import (
    FALSE,
    FIRST_LITERAL,
    HARD,
    Assignment,
    DecisionPlan,
    Formula,
    Output,
    Scan,
    Scratch,
    Stacks,
)
from spn.model.circuit import SUM, Circuit, children_first, reorder
from spn.model.flat import CONSTANT, INDICATOR, Flat, LimitError, over_booleans

# A search can fail for ever without making an edge, so the limit bounds its steps too: about 0.2 microseconds an edge.
_STEPS_PER_EDGE = 100
_STEPS_PER_LITERAL = 1000
_STEPS_PER_TURN = 10_000_000  # Ctrl-C arrives between turns.
_LONGEST_CLAUSE = 1000  # Past it, a chain of gates is quicker.
_TURNS = (0, 0, 0, 0, 1, 0, 1, 2)  # How the plans share the time, best guess first.


class Clauses(NamedTuple):
    """Clause `c` is `literal[start[c]:start[c + 1]]`, in DIMACS numbers. Falsifying it costs `weight[c]`."""

    variables: int
    start: Longs
    literal: Longs
    weight: Longs  # HARD if it must hold. The others add up to less than that.
    hidden: Sequence[int] | Longs = ()  # Variables, from 0, that are projected away. Then all clauses are hard.
    smooth: Sequence[int] = ()  # Shown variables that every model must mention, if any does.


def compile_clauses(clauses: Clauses, limit: int, best_only: bool = False) -> Flat:
    """Return a deterministic circuit of the models of the hard clauses, with the soft ones as costs.

    With `best_only` it keeps just one branch of least cost, which is far quicker to find.

    Raises:
        LimitError: it needs more than `limit` edges, or more steps than go with that.
    """
    chained = clauses if best_only else _chain_long_clauses(clauses)
    formula, used, space, plans, is_narrow = _prepare(chained, limit, best_only)
    if chained is not clauses and not is_narrow:  # Gates outlast their clause, and so tie a wide formula further.
        formula, used, space, plans, _ = _prepare(chained := clauses, limit, best_only)
    spaces, gates = {0: space}, range(clauses.variables, chained.variables)
    # No one order suits every formula, and the wrong one can take forever, so a few take turns.
    turns, has_room = cycle(_TURNS), [True] * len(plans)
    steps_left = limit * _STEPS_PER_EDGE + len(formula.literal) * _STEPS_PER_LITERAL
    while any(has_room) and steps_left > 0:
        if not has_room[turn := next(turns)]:
            continue
        if turn not in spaces:
            spaces[turn] = _allocate(formula, limit // 4)
        space, height = spaces[turn], spaces[turn].stacks.height
        has_room[turn] = trace_search(formula, plans[turn], *space, int(height.steps) + _STEPS_PER_TURN)
        if height.depth < 0:
            flat = _extract(space.out, int(height.nodes), int(space.stacks.frames[0].high), used, chained.variables)
            return flat.without([*clauses.hidden, *gates])
        steps_left -= _STEPS_PER_TURN
    raise LimitError(f"the formula is too hard to compile within the size limit of {limit:,} edges")


def _chain_long_clauses(clauses: Clauses) -> Clauses:
    """Give each literal of a long clause a gate, which says that it or a later one holds. The first gate must.

    The search looks at all of a clause whenever it decides a literal of it, which takes quadratic time.
    """
    lengths, clause = np.diff(clauses.start), owners(clauses.start)
    is_long = lengths > _LONGEST_CLAUSE
    is_long[clause[np.isin(np.abs(clauses.literal) - 1, clauses.hidden)]] = False  # Gates are decided as if shown.
    if not is_long.any():
        return clauses
    own = clauses.literal[is_long[clause]]
    own, start = own[np.lexsort((np.abs(own), clause[is_long[clause]]))], offsets(lengths[is_long])
    gate, links = own.copy(), np.delete(np.arange(len(own)), start[1:] - 1)  # The last literal is its own gate.
    gate[links] = clauses.variables + 1 + np.arange(len(links))
    this, literal, later = gate[links], own[links], gate[links + 1]
    definitions = np.column_stack((-this, literal, later, this, -literal, this, -later)).ravel()
    return clauses._replace(
        variables=clauses.variables + len(links),
        start=offsets(np.concatenate((lengths[~is_long], np.ones_like(start[1:]), np.tile((3, 2, 2), len(links))))),
        literal=np.concatenate((clauses.literal[~is_long[clause]], gate[start[:-1]], definitions)),
        weight=np.concatenate((clauses.weight[~is_long], clauses.weight[is_long], np.full(3 * len(links), HARD))),
    )


def _prepare(clauses: Clauses, limit: int, best_only: bool) -> tuple[Formula, Longs, Scratch, list[DecisionPlan], bool]:
    """Return what `_index` does, a search that has begun, its plans, and whether the first is sure to be quick."""
    formula, used = _index(clauses)
    space, plans, is_narrow = _allocate(formula, limit), [given_plan(formula, best_only)] * 3, True
    trace_search(formula, plans[0], *space, 1)  # The first step propagates the unit clauses.
    if space.stacks.frames[0].paid < HARD:
        plans[:2], is_narrow = tree_plans(formula, space.now, best_only)
    return formula, used, space, plans, is_narrow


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
    keys = np.random.default_rng(0).integers(-(2**63), 2**63, size=2 * (len(used) + 1 + len(weight))).view(state.KEY)
    return Formula(
        offsets(np.bincount(clause)),
        literal[np.argsort(clause, kind="stable")].astype(np.int32),
        offsets(np.bincount(literal)),
        clause[np.argsort(literal, kind="stable")].astype(np.int32),
        weight,
        keys[: len(used) + 1],
        keys[len(used) + 1 :],
        np.append(~np.isin(used, clauses.hidden), True),
        np.append(np.isin(used, clauses.smooth), False),
    ), used


def _allocate(formula: Formula, limit: int) -> Scratch:
    """Allocate for the limit. The operating system provides only the pages that the search comes to use."""
    count, clauses = len(formula.is_shown), len(formula.weight)
    leaves = FIRST_LITERAL + 2 * count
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
        new_record(state.HEIGHTS, parts=1, entries=1, nodes=leaves),
        np.zeros(count + 1, state.FRAME),
        np.zeros(count + 2, state.PART),
        np.empty(entries, state.ENTRY),
        np.zeros(2 ** min(entries.bit_length() - 1, count), dtype=np.int32),
    )
    stacks.frames[0] = new_record(state.FRAME, literal=2 * count - 1, second=1, bound=HARD, cost=HARD)
    out = Output(
        np.empty(nodes, dtype=np.uint8),
        np.zeros(nodes, dtype=np.int64),
        np.zeros(nodes + 1, dtype=np.int64),
        np.empty(edges, dtype=np.int32),
    )
    out.kind[FALSE], out.kind[FIRST_LITERAL:leaves] = SUM, INDICATOR
    return Scratch(now, scan, stacks, out)


def _extract(out: Output, nodes: int, root: int, used: Longs, variables: int) -> Flat:
    literals = slice(FIRST_LITERAL, FIRST_LITERAL + 2 * len(used))
    variable = np.full(nodes, -1, dtype=np.int32)
    variable[literals], out.detail[literals] = np.repeat(used, 2), np.arange(2 * len(used)) % 2
    circuit = Circuit(out.kind[:nodes], variable, out.start[: nodes + 1], out.child[: out.start[nodes]])
    order = children_first(circuit, root)
    circuit, detail = reorder(circuit, order)[0], out.detail[order]
    constants = circuit.kind == CONSTANT
    costs, detail[constants] = detail[constants], np.arange(constants.sum())
    return over_booleans(variables, circuit, detail, costs.tolist())._replace(deterministic=True)
