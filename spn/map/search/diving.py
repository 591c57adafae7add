"""Good answers under many rules: fix the variables that the relaxation is surest of, relax again, and so on."""

import math

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Longs
from spn.map import tuning
from spn.map.graph.domains import Domains, choose, free_slots, remove, undo
from spn.map.graph.structure import Graph
from spn.map.search.covers import Working
from spn.map.search.propagation import propagate
from spn.map.search.relaxation import relax
from spn.map.search.rule_arrays import RuleArrays
from spn.map.search.subproblems import back_to, explore_briefly
from spn.map.search.terms import Term
from spn.map.search.workspace import State, Workspace


def dive(graph: Graph, term: Term, state: State) -> Working[None]:
    """Follow one term of a graph until few variables are left, and search those. The domains end as they were."""
    domains, rules, _, work = state
    mark, multipliers, before, is_open = int(domains.trail.length), term.multipliers, work.budget.spent, True
    while is_open and (free := len(np.unique(domains.owner[free_slots(domains)]))) > tuning.DIVE_LAST_VARIABLES:
        yield 0.0
        relaxed, slots = relax(term.graph, multipliers, tuning.LATER_SHARPNESSES, state), free_slots(domains)
        multipliers = relaxed.multipliers
        surest = slots[np.argsort(-relaxed.usage[slots], kind="stable")[: math.ceil(free * tuning.FIXED_SHARE)]]
        is_open = _fix_each(surest, domains, rules, work)
    if is_open:
        explore_briefly(graph, max(work.budget.spent - before, tuning.NUMPY_STEP_WORK), state)
    back_to(domains, mark)


@kernel
def _fix_each(slots: Longs, domains: Domains, rules: RuleArrays | None, work: Workspace) -> bool:
    """Choose each slot that is still free or, if the rules then fail, rule it out. False means a dead end."""
    for slot in slots:
        if domains.allowed[slot] and domains.left[domains.owner[slot]] > 1:
            mark = domains.trail.length
            choose(domains, slot)
            if not propagate(rules, domains, work.budget)[0]:
                undo(domains, mark)
                if not (remove(domains, slot) and propagate(rules, domains, work.budget)[0]):
                    return False
    return True
