"""An automaton's part in the Lagrangian relaxation.

It has a multiplier for each slot that it reads. The network pays that price for taking the slot, and gets back the
prices along the automaton's dearest path. An assignment that the automaton accepts therefore loses nothing.
"""

import math

from padd.plumbing.jit import inner
from spn.base.arrays import Floats
from spn.map.graph.domains import Domains
from spn.map.graph.wide import soft_max
from spn.map.search.rule_arrays import RuleArrays


@inner
def charge_automata(
    rules: RuleArrays, prices: Floats, sharpness: float, domains: Domains, penalties: Floats, taken: Floats
) -> float:
    """Add the prices to the slots' penalties, and return those of the dearest paths, as soft maxima.

    Fill `taken`, by price, with the share of its automaton's paths that take its slot. The rules must be propagated.
    """
    for at in range(len(prices)):
        penalties[rules.priced[at]] += prices[at]
        taken[at] = 0.0
    credit, marks = 0.0, rules.marks
    for automaton in rules.automata:
        for node in range(automaton.nodes):
            marks[node].before = 0.0 if node == 0 else -math.inf
            marks[node].after = 0.0 if node == automaton.nodes - 1 else -math.inf
        for at in range(automaton.first, automaton.end):
            arc = rules.arcs[at]
            if domains.allowed[arc.slot]:
                through = marks[arc.source].before + prices[arc.price]
                marks[arc.target].before = soft_max(marks[arc.target].before, through, sharpness)
        dearest = marks[automaton.nodes - 1].before
        for at in range(automaton.end - 1, automaton.first - 1, -1):
            arc = rules.arcs[at]
            if domains.allowed[arc.slot] and sharpness < math.inf:
                through = marks[arc.target].after + prices[arc.price]
                marks[arc.source].after = soft_max(marks[arc.source].after, through, sharpness)
                taken[arc.price] += math.exp(sharpness * (marks[arc.source].before + through - dearest))
        credit += dearest
    return credit
