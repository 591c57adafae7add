"""Eliminating a reduced problem on numbers, in which the kept variables are maximised and the others summed."""

import math

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.compilers.elimination.buckets import plan_buckets
from spn.compilers.elimination.messages import Messages, eliminate
from spn.compilers.elimination.reduction import Reduced
from spn.model.graphical import Factors, with_unary_tables


def eliminate_kept(problem: Reduced, order: Longs, is_kept: Bools, most_cells: float = math.inf) -> Messages:
    """Maximise the kept variables and sum the others. The total is at least the best value of the kept ones."""
    return eliminate(plan_buckets(problem.sizes, problem.factors, order, most_cells), problem.factors.table, is_kept)


def eliminate_weighted(problem: Reduced, order: Longs, is_kept: Bools, weights: Floats) -> Messages:
    """As `eliminate_kept`, times a weight for each state of each kept variable that has several, back to back."""
    variables = np.flatnonzero(is_kept & (problem.sizes > 1))
    factors = with_unary_tables(problem.factors, variables, problem.sizes[variables], weights)
    return eliminate_kept(problem._replace(factors=factors), order, is_kept)


def without_summed(problem: Reduced, messages: Messages, is_kept: Bools) -> Reduced:
    """Return the problem that is left once the summed variables, which must come first, have gone."""
    tables, scope = messages.buckets.tables, messages.buckets.scope
    is_early = np.arange(len(tables)) < messages.buckets.factors
    is_early[messages.buckets.factors :] = ~is_kept[tables["variable"][messages.buckets.factors :]]
    left = tables[is_early & (tables["parent"] >= 0) & ~is_early[tables["parent"]]]
    lengths = left["end"] - left["first"]
    numbers = messages.values[spans(left["start"], left["cells"])]
    return problem._replace(
        sizes=np.where(is_kept, problem.sizes, 1),
        factors=Factors(offsets(lengths), scope[spans(left["first"], lengths)], offsets(left["cells"]), numbers),
        log_scale=problem.log_scale + float(messages.log_shifts[is_early].sum()),
    )
