"""Good answers without a proof, by solving again for a part of the best one."""

import math
from collections.abc import Iterator

import numpy as np

from spn.base.arrays import Longs, owners
from spn.compilers.elimination.orders import FEW_CELLS, MAX_CELLS, good_order
from spn.compilers.elimination.reduction import Reduced
from spn.map.graphical.exact import bound_by_exact_order
from spn.map.graphical.listing import mended
from spn.map.graphical.question import Question

_FIRST_FREED = 8
_PART_OVER_ANSWER = 4  # A part may cost as much to solve as this many answers do to evaluate.


def improvements(question: Question, problem: Reduced, guess: Longs) -> Iterator[None]:
    """Each step frees the variables around a random one, as many as can be solved exactly, and fixes the rest.

    This is large neighbourhood search. It starts from the best answer so far or, until there is one, from `guess`.
    """
    from scipy.sparse import csgraph, csr_array

    count, (scope_start, scope, _, _) = len(problem.sizes), problem.factors
    nodes = count + len(scope_start)  # The variables, and then the factors.
    graph = csr_array((np.ones(len(scope)), (scope, count + owners(scope_start))), (nodes, nodes))
    is_open = np.append(question.is_asked & (problem.sizes > 1), [False] * len(scope_start))
    random, guess = np.random.default_rng(0), mended(question, problem, guess)
    affordable, freed = min(max(FEW_CELLS, _PART_OVER_ANSWER * question.try_guess(guess)), MAX_CELLS), _FIRST_FREED
    while is_open.any():
        near = csgraph.breadth_first_order(graph, random.choice(np.flatnonzero(is_open)), False, False)
        is_fixed = question.is_asked.copy()
        is_fixed[near[is_open[near]][:freed]] = False
        part = question.fixing(is_fixed, guess if question.best is None else question.best)
        ordering = good_order(part, question.is_kept, useful=affordable) if part.log_scale > -math.inf else None
        if ordering and ordering.cells > affordable:
            freed = max(freed * 3 // 4, 1)
        else:
            freed = min(freed + freed // 4 + 1, count)
            if ordering:
                bound_by_exact_order(question, part, ordering)
        yield
