"""LearnSPF in the Boolean semiring: a knowledge base whose queries all take linear time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from spn.base.arrays import Bools, Longs, offsets, spans
from spn.base.errors import InputError
from spn.learning.recursive import by_label, grow
from spn.model.variables import Variable
from spn.semirings.function import Function, leaf
from spn.semirings.learners.examples import read_examples
from spn.semirings.semiring import BOOLEAN
from spn.semirings.summing.leaf_sums import Given, leaf_domain
from spn.semirings.summing.summation import total
from spn.tables.columns import Column, TableLike

MAX_STATES_IN_ALL = 10_000
_FALSE_RULES = 0.05  # The chance that a test takes any accident of the sample for a rule.


def learn_knowledge_base(table: TableLike, *, exact: bool = False) -> Function:
    """Learn a decomposable, deterministic formula of which every row of a table is a model.

    Columns count as independent, and so admit combinations that no row shows, unless chance cannot explain
    why one is missing. With `exact` every absence is a rule, and the models are just the rows.

    Raises:
        InputError: the table is empty, a cell is missing, or the columns have over 10,000 states in all.
    """
    from scipy.sparse.csgraph import connected_components

    variables, coded = zip(*map(_encode, read_examples(table)), strict=True)
    sizes = np.array([len(variable.states) for variable in variables])
    if sizes.sum() > MAX_STATES_IN_ALL:
        widest = variables[sizes.argmax()].name
        raise InputError(f"the columns pass the limit of {MAX_STATES_IN_ALL:,} states; {widest} has the most")
    cells, first_slot = np.stack(coded, axis=1), offsets(sizes)
    # A combination that is expected this many times is not missing by chance.
    enough = 0.0 if exact else math.log(int(sizes.sum()) ** 2 / 2 / _FALSE_RULES)
    known_rules = _clashes(cells, sizes, enough)[0]

    def ties(rows: Longs, columns: Longs) -> Bools:
        clash, seen = _clashes(cells[np.ix_(rows, columns)], sizes[columns], enough)
        slots, starts = spans(first_slot[columns], sizes[columns]), offsets(sizes[columns])[:-1]
        clash |= known_rules[np.ix_(slots, slots)] & np.outer(seen, seen)  # Few rows must not undo a rule.
        return np.logical_or.reduceat(np.logical_or.reduceat(clash, starts), starts, axis=1) & ~np.eye(
            len(columns), dtype=bool
        )

    def split(rows: Longs, columns: Longs) -> list[Longs]:
        groups = by_label(columns, connected_components(ties(rows, columns), directed=False)[1])
        kinds = [_distinct(cells[np.ix_(rows, group)]) for group in groups]
        combinations = math.prod(kinds)
        # Pairs do not show a rule such as parity, but a count of whole rows can.
        if (
            combinations * int(100 * enough) <= 100 * len(rows)
            and _distinct(cells[np.ix_(rows, columns)]) < combinations
        ):
            fixed = [group for group, count in zip(groups, kinds, strict=True) if count == 1]
            return [*fixed, np.concatenate([g for g, count in zip(groups, kinds, strict=True) if count > 1])]
        return groups

    def cluster(rows: Longs, columns: Longs) -> list[Longs]:
        """Split on the states of the most tied column, so that the branches exclude each other."""
        if len(columns) == 1:
            return [rows]
        varies = np.ptp(cells[np.ix_(rows, columns)], axis=0) > 0
        return by_label(rows, cells[rows, columns[(ties(rows, columns).sum(axis=1) + varies).argmax()]])

    made: dict[tuple[int, frozenset[int]], Function] = {}

    def allowed(number: int, positions: frozenset[int]) -> Function:
        if (number, positions) not in made:
            made[number, positions] = leaf(variables[number], {variables[number].states[p] for p in positions})
        return made[number, positions]

    learned = grow(
        cells.shape,
        split=split,
        cluster=cluster,
        leaf=lambda rows, columns: Function.product(allowed(c, frozenset(cells[rows, c].tolist())) for c in columns),
        product=Function.product,
        mixture=lambda children, _: Function.sum(children),
    )
    return Function.of(learned.flat.over(variables)._replace(decomposable=True))


def _encode(column: Column) -> tuple[Variable, Longs]:
    """A column of zeros and ones is Boolean even if it shows only one of them."""
    numbers = column.numbers[column.codes]
    if np.isin(numbers, (0, 1)).all():
        return Variable(column.name), numbers.astype(np.int64)
    labels = column.entries[column.codes].astype(str) if np.isnan(numbers).any() else numbers
    states, positions = np.unique(labels, return_inverse=True)
    tidy = [int(state) if isinstance(state, float) and state.is_integer() else state for state in states.tolist()]
    return Variable(column.name, tidy), positions


def _clashes(part: Longs, sizes: Longs, enough: float) -> tuple[Bools, Bools]:
    """Return the pairs of states that never meet though expected to `enough` times, and the states seen."""
    has = np.zeros((len(part), sizes.sum()), dtype=np.float32)
    np.put_along_axis(has, part + offsets(sizes)[:-1], 1, axis=1)
    counts = has.sum(axis=0)
    return (has.T @ has == 0) & (np.outer(counts, counts) > enough * len(part)), counts > 0


def _distinct(part: Longs) -> int:
    return len({row.tobytes() for row in part})


def entails(function: Function, clause: Mapping[str, Any], given: Given = None) -> bool:
    """Say whether, in every model that agrees with `given`, a variable of `clause` has the state named."""
    flat = function.decomposable
    wanted, assumed = leaf_domain(flat, clause), leaf_domain(flat, given)
    counterexample: dict[str, object] = {flat.variables[number].name: at for number, at in assumed.points.items()}
    for number in {*wanted.named, *assumed.named}:
        variable, is_in_clause = flat.variables[number], number in wanted.named
        if isinstance(variable, Variable):
            others = np.flatnonzero(assumed.allows(number) & ~(wanted.allows(number) & is_in_clause))
            if not len(others):
                return True
            counterexample[variable.name] = [variable.states[position] for position in others.tolist()]
        elif is_in_clause:
            raise InputError(f"a clause cannot name the continuous variable {variable.name}")
    return not total(function, BOOLEAN, counterexample).value
