"""Exhaustive search with unit propagation, connected parts and a cache, whose trace is the circuit.

A decision is a sum, and the parts that it leaves are a product, so the circuit is a decision-DNNF.
"""

from padd.plumbing.jit import inner, kernel
from padd.plumbing.records import Record
from spn.compilers.cnf.parts import find_groups, list_parts
from spn.compilers.cnf.state import (
    DECIDE,
    FALSE,
    FIRST_LITERAL,
    HARD,
    SATISFIED,
    SPLIT,
    Assignment,
    DecisionPlan,
    Formula,
    Output,
    Scan,
    Stacks,
)
from spn.model.circuit import PRODUCT, SUM
from spn.model.flat import CONSTANT

_STEPS_PER_LOOKUP = 60  # A cache miss takes about as long as this many visits to clauses.


@kernel
def trace_search(
    formula: Formula, plan: DecisionPlan, now: Assignment, scan: Scan, stacks: Stacks, out: Output, last_step: int
) -> bool:
    """Go on until `last_step`, or until the first frame is done. Return False if there is no more room."""
    height = stacks.height
    variables = len(plan.order)
    while height.depth >= 0 and height.steps < last_step:
        edges = out.start[height.nodes] + variables + 4
        if height.nodes + 3 > len(out.kind) or max(edges, height.moved + variables) > len(out.child):
            return False
        frame = stacks.frames[height.depth]
        alive = frame.spent < frame.bound
        if frame.phase == DECIDE:
            _decide(formula, now, height, frame, stacks.parts[frame.part])
        elif frame.phase == SPLIT and alive:
            list_parts(formula, plan, now, scan, stacks, frame, find_groups(formula, plan, now, scan, height))
        elif alive and frame.next < height.parts:
            _enter_part(formula, plan, now, stacks, frame)
        else:
            _end_branch(formula, plan, now, stacks, out, frame)
    return True


@inner
def _decide(formula: Formula, now: Assignment, height: Record, frame: Record, part: Record) -> None:
    """Make the frame's literal true, and every literal that a clause needs if it is too dear to falsify."""
    clause_start, literal = formula.clause_start, formula.literal
    use_start, use, weight = formula.use_start, formula.use, formula.weight
    true, left, trail, touched = now.true, now.left, now.trail, now.touched
    key0, key1, paid, changed, steps = part.key0, part.key1, 0, 0, 1
    head = frame.trail = height.trail
    top = head + 1
    trail[head] = frame.literal
    true[frame.literal] = 1
    while head < top:
        chosen = trail[head]
        head += 1
        key = formula.variable_key[chosen >> 1]
        key0, key1 = key0 ^ key.key0, key1 ^ key.key1
        for side in range(2):  # The clauses that it satisfies, then those that it shortens.
            first, end = use_start[chosen ^ side], use_start[(chosen ^ side) + 1]
            steps += 2 * (end - first)
            for place in range(first, end):
                clause = use[place]
                before = left[clause]
                left[clause] = before - 1 if side else before + SATISFIED
                if before >= SATISFIED:
                    continue
                touched[changed] = clause
                changed += 1
                if not side or before == 1:
                    key = formula.clause_key[clause]
                    key0, key1 = key0 ^ key.key0, key1 ^ key.key1
                    if side:
                        if paid < HARD and weight[clause] == HARD:
                            now.activity[clause] += 1.0
                        paid = min(paid + weight[clause], HARD)
                elif before == 2 and paid < frame.bound <= paid + weight[clause]:
                    for inside in range(clause_start[clause], clause_start[clause + 1]):
                        if not true[literal[inside]] | true[literal[inside] ^ 1]:
                            true[literal[inside]] = 1
                            trail[top] = literal[inside]
                            top += 1
    frame.key0, frame.key1, frame.paid, frame.spent = key0, key1, paid, paid
    frame.moved, frame.parts, frame.next = height.moved, height.parts, height.parts
    frame.phase, height.trail, height.touched = SPLIT, top, changed
    height.steps += steps


@inner
def _enter_part(formula: Formula, plan: DecisionPlan, now: Assignment, stacks: Stacks, frame: Record) -> None:
    """Take the frame's next part from the cache, or push a frame for it."""
    height, part = stacks.height, stacks.parts[frame.next]
    # A bound from above makes parts come back for a second search, which a narrow formula is faster without.
    bound = HARD if plan.narrow or frame.bound == HARD else frame.bound - frame.spent + part.floor
    height.steps += _STEPS_PER_LOOKUP
    place = stacks.buckets[part.key0 & (len(stacks.buckets) - 1)]
    while place:
        entry = stacks.entries[place]
        if entry.key0 == part.key0 and entry.key1 == part.key1:
            if entry.node == FALSE and entry.cost < bound:
                break
            _accept(frame, part, entry.node, entry.cost)
            return
        place = entry.next
    false, gain = 2 * part.variable, 0.0
    if plan.best_only or not formula.is_shown[part.variable]:  # Start with the state that is likelier to be cheap.
        for place in range(formula.use_start[false], formula.use_start[false + 2]):
            left, weight = now.left[formula.use[place]], formula.weight[formula.use[place]]
            if left < SATISFIED:
                worth = (1e-9 if weight == HARD else weight) / (left * left)
                gain += worth if place >= formula.use_start[false + 1] else -worth
    height.depth += 1
    new = stacks.frames[height.depth]
    new.part, new.phase, new.literal, new.second = frame.next, DECIDE, false + (gain > 0), 0
    new.bound, new.cost, new.low, new.high = bound, HARD, FALSE, FALSE


@inner
def _accept(frame: Record, part: Record, node: int, cost: int) -> None:
    part.node = node
    frame.spent = HARD if cost == HARD else frame.spent + cost - part.floor
    frame.next += 1


@inner
def _add_node(out: Output, height: Record, kind: int, end: int) -> int:
    """Add a node whose children are written up to `end`. A lone child stands for itself."""
    if end == out.start[height.nodes] + 1:
        return int(out.child[end - 1])
    out.kind[height.nodes] = kind
    height.nodes += 1
    out.start[height.nodes] = end
    return int(height.nodes - 1)


@inner
def _add_product(now: Assignment, stacks: Stacks, out: Output, frame: Record) -> int:
    height = stacks.height
    end = out.start[height.nodes]
    if frame.paid:
        out.detail[height.nodes] = frame.paid
        out.child[end] = _add_node(out, height, CONSTANT, end)
        end += 1
    for place in range(frame.trail + (height.depth == 0), height.trail):  # The first decision is not real.
        out.child[end] = FIRST_LITERAL + now.trail[place]
        end += 1
    for place in range(frame.parts, height.parts):
        out.child[end] = stacks.parts[place].node
        end += 1
    return _add_node(out, height, PRODUCT, end)


@inner
def _end_branch(
    formula: Formula, plan: DecisionPlan, now: Assignment, stacks: Stacks, out: Output, frame: Record
) -> None:
    """Record the branch and undo it. Then turn to the other one, or hand the part to the frame above."""
    height, part = stacks.height, stacks.parts[frame.part]
    frame.cost = min(frame.cost, frame.spent, frame.bound)
    if frame.spent < frame.bound:
        frame.low, frame.high = frame.high, _add_product(now, stacks, out, frame)
        if plan.best_only or not formula.is_shown[frame.literal >> 1]:
            frame.low, frame.bound = FALSE, frame.spent
    for place in range(frame.trail, height.trail):
        chosen = now.trail[place]
        now.true[chosen] = 0
        for use in range(formula.use_start[chosen], formula.use_start[chosen + 1]):
            now.left[formula.use[use]] -= SATISFIED
        for use in range(formula.use_start[chosen ^ 1], formula.use_start[(chosen ^ 1) + 1]):
            now.left[formula.use[use]] += 1
    for place in range(frame.moved, height.moved):
        now.owner[now.moved[place]] = part.label
    height.trail, height.moved, height.parts = frame.trail, frame.moved, frame.parts
    if not frame.second and frame.bound > part.floor:
        frame.second, frame.phase, frame.literal = 1, DECIDE, frame.literal ^ 1
        return
    node = frame.high
    if frame.low != FALSE:
        end = out.start[height.nodes]
        out.child[end], out.child[end + 1] = frame.low, node
        node = _add_node(out, height, SUM, end + 2)
    if height.entries < len(stacks.entries):  # A full cache only costs time.
        entry, bucket = stacks.entries[height.entries], part.key0 & (len(stacks.buckets) - 1)
        entry.key0, entry.key1, entry.node, entry.cost = (part.key0, part.key1, node, frame.cost)
        entry.next, stacks.buckets[bucket] = stacks.buckets[bucket], height.entries
        height.entries += 1
    height.depth -= 1
    if height.depth >= 0:
        _accept(stacks.frames[height.depth], part, node, frame.cost)
