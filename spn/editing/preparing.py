"""What rules change in learning from a table: the types of some columns, and the cells that are learned from."""

from collections.abc import Mapping, Sequence

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.constraints import Where, parse
from spn.constraints.relations import ZERO
from spn.constraints.truth import BROKEN, judge
from spn.editing.cases import deduced
from spn.editing.conflicts import mentioned, troubled
from spn.editing.editor import columns_of
from spn.editing.projection import Columns
from spn.model.network import Model
from spn.model.variables import Variable
from spn.tables.columns import Column, Table
from spn.tables.encoding import Encoded, encode_exactly
from spn.tables.kinds import DISCRETE, Kind, Types, classify, kind_of, modelled
from spn.tables.matching import Sources

_STRAY_FRACTIONS = 0.02  # So few among whole numbers are slips, and must not cost the column its whole numbers.


class _Untrained(Model):
    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables


def kinds_under_rules(table: Table, types: Types, where: Where) -> list[Kind]:
    """As `classify`, but a guess gives way to the rules, which make two more kinds of column continuous.

    One is a column of numbers that they mention, and that looks like an identifier or is empty. The other has few
    different numbers, but stands in an equation that calls for more.
    """
    kinds = classify(table, types)
    if not isinstance(types, Mapping | None) or not table.rows:
        return kinds
    asked = table.find(types or ())
    guessed = [
        at for at, column in enumerate(table.columns)
        if at not in asked and not column.is_categorical and not np.isnan(column.numbers[column.known]).any()
    ]  # fmt: skip
    left_out = [at for at in guessed if kinds[at].variable is None]
    few = [at for at in guessed if (own := kinds[at].variable) and own.states and not _is_flag(table.columns[at])]

    def with_numbers(chosen: Sequence[int]) -> list[Kind]:
        return [Kind(own.name, Variable(own.name, ())) if at in chosen else own for at, own in enumerate(kinds)]

    def read(tried: list[Kind]) -> tuple[list[Variable], list[int]]:
        return [kind.variable for kind in tried if kind.variable], modelled(tried)

    try:
        parse(_Untrained(read(kinds)[0]), where)
    except InputError:
        kinds = _for_rules(table, kinds, with_numbers(left_out), where)

    variables, sources = read(with_numbers(few))
    try:
        rules = parse(_Untrained(variables), where).rules
    except InputError:  # A rule takes such a column's numbers for words.
        return kinds
    if not rules or not (rules.demanded == ZERO).any():
        return kinds
    cells = encode_exactly(variables, table, sources).cells
    known = deduced(rules, cells, _any_numbers(len(variables)))
    is_new = np.isnan(cells) & ~np.isnan(known) & (judge(rules, known).truth != BROKEN).all(axis=1, keepdims=True)
    wider = []
    for relation in np.flatnonzero(rules.demanded == ZERO).tolist():
        own_variables = rules.lines.of(relation)[0].tolist()
        has_measurement = any(sources[at] not in few for at in own_variables)
        wider += [
            sources[at]
            for at in own_variables
            if has_measurement or not _is_closed(cells[:, at], known[is_new[:, at], at])
        ]
    return with_numbers([at for at in wider if at in few])


def _for_rules(table: Table, kinds: list[Kind], wider: list[Kind], where: Where) -> list[Kind]:
    """Give each column that the rules mention its `wider` kind. If need be, states such as `19%` become numbers."""
    plain = [
        kind_of(column._replace(unit=None), DISCRETE)
        if column.unit and kind.variable and kind.variable.states
        else kind
        for column, kind in zip(table.columns, wider, strict=True)
    ]
    for tried in wider, plain:
        try:
            used = parse(_Untrained([kind.variable for kind in tried if kind.variable]), where).variables
            break
        except InputError as error:
            for kind in tried:
                if kind.variable is None and f"unknown variable {kind.name};" in str(error):
                    raise InputError(f"a rule mentions {kind.name}, which is {kind.description}") from None
            if tried is plain:
                raise
    chosen = {modelled(tried)[at] for at in used}
    return [tried[at] if at in chosen else kind for at, kind in enumerate(kinds)]


def encode_trusted(variables: Sequence[Variable], table: Table, sources: Sources, where: Where) -> Encoded:
    """As `encode`, without the cells of the rules that their row breaks, and with the numbers that rules determine."""
    cells, faults = encode_exactly(variables, table, sources)
    rules, columns = parse(_Untrained(variables), where).rules, _any_numbers(len(variables))
    assert rules
    is_suspect = mentioned(rules, troubled(rules, cells, columns))
    is_suspect &= (~np.isnan(cells) & ~is_suspect).any(axis=0)  # Doubtful cells are better than none.
    known = np.where(is_suspect, np.nan, deduced(rules, np.where(is_suspect, np.nan, cells), columns))
    is_fraction = (known % 1 > 0) & rules.mentions[:, : len(variables)].any(axis=0)
    is_slip = is_fraction.sum(axis=0) <= _STRAY_FRACTIONS * (~np.isnan(known)).sum(axis=0)
    return Encoded(np.where(is_fraction & is_slip, np.nan, known), faults)


def _is_closed(cells: Floats, needed: Floats) -> bool:
    """Whether a column's own numbers, which repeat, seem to be all that it needs."""
    seen = cells[~np.isnan(cells)]
    return 2 * len(np.unique(seen)) <= len(seen) and bool(np.isin(needed, seen).all())


def _is_flag(column: Column) -> bool:
    return set(column.numbers[column.counts() > 0].tolist()) == {0, 1}


def _any_numbers(width: int) -> Columns:
    return columns_of({}, np.ones(width), {})
