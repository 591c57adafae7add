"""Filling or drawing the gaps of a whole table, and warning of the rows that are left."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Floats
from spn.base.progress import Report
from spn.base.workers import Workers
from spn.editing.completing import fill_within_rules
from spn.editing.conflicts import smallest_conflicts
from spn.editing.editor import Editor
from spn.editing.filling import CAUSES, Filling, Fills, check_method, no_fills
from spn.editing.redrawing import CHAINED, Redrawer
from spn.learning.settings import Settings
from spn.model.graphical import AnyModel
from spn.tables.columns import Table
from spn.tables.encoding import ROWS_LISTED, decimal_places, encode, encode_exactly, warn_of_rows
from spn.tables.matching import Sources


class _Gaps(NamedTuple):
    """What there is to fill in a table."""

    cells: Floats
    faults: dict[int, str]  # For each row with a cell that could not be read, why.
    is_chosen: Bools  # By row.
    wanted: Bools  # By variable.


def fill_table(
    network: AnyModel, table: Table, sources: Sources, method: Filling, report: Report | None = None
) -> Fills:
    """Fill every row that can be filled, and warn of the others. Ctrl-C is as in `fill`."""
    gaps = _find_gaps(network, table, sources, method, takes_empty_rows=False)
    absent = [variable for variable, source in enumerate(sources) if source is None]
    method = method._replace(places=decimal_places(table, sources))
    chosen = fill_within_rules(network, gaps.cells[gaps.is_chosen], gaps.wanted, method, report, absent)
    fills = _for_all_rows(gaps, chosen, method)
    _warn(network, table, gaps, fills, method)
    return fills


def draw_tables(
    network: AnyModel,
    table: Table,
    sources: Sources,
    method: Filling,
    count: int,
    seed: int,
    refits: bool,
    report: Report,
) -> Iterator[Fills]:
    """Yield `count` draws of a table's gaps. If the network was learned from this table, each `refits` to it."""
    from spn.learning.completions import completer  # SciPy's search trees are slow to import.

    check_method(method)
    gaps = _find_gaps(network, table, sources, method, takes_empty_rows=True)
    cells, random = gaps.cells[gaps.is_chosen], np.random.default_rng(Settings(seed=seed).seed)
    method, is_gap = method._replace(places=decimal_places(table, sources)), np.isnan(cells) & gaps.wanted
    redrawer = Redrawer(network, cells, method._replace(jobs=1, scheduler=None), random)
    draw = partial(_draw_gaps, completer(network, redrawer.known, random, refits), redrawer, is_gap)
    for turn, (drawn, status) in enumerate(Workers(method.jobs, method.scheduler).map(draw, random.spawn(count))):
        chosen = no_fills(cells, "")._replace(status=status)
        chosen.cells[is_gap], status[(status == "filled") & ~is_gap.any(axis=1)] = drawn, "complete"
        fills = _for_all_rows(gaps, chosen, method)
        if not turn:
            _warn(network, table, gaps, fills, method)
        yield fills
        report((turn + 1) / count, f"table {turn + 1} of {count}")


def _draw_gaps(
    complete: Callable[[np.random.Generator], Floats], redrawer: Redrawer, is_gap: Bools, random: np.random.Generator
) -> tuple[Floats, NDArray[Any]]:
    drawn = complete(random)
    status = redrawer.using(random).mend(np.arange(len(drawn)), drawn)
    return drawn[is_gap], status


def _find_gaps(network: AnyModel, table: Table, sources: Sources, method: Filling, takes_empty_rows: bool) -> _Gaps:
    cells, faults = (encode_exactly if method.constraints.tests_numbers else encode)(network.variables, table, sources)
    is_chosen = np.asarray(~np.isnan(cells).all(axis=1) | takes_empty_rows)
    for column in table.columns:
        is_chosen |= column.known[column.codes]
    is_chosen[list(faults)] = False
    wanted = np.array([source is not None for source in sources])
    wanted[list(method.kept)] = False
    return _Gaps(cells, faults, is_chosen, wanted)


def _for_all_rows(gaps: _Gaps, chosen: Fills, method: Filling) -> Fills:
    fills = no_fills(gaps.cells, "empty")
    fills.cells[gaps.is_chosen], fills.status[gaps.is_chosen], fills.probability[gaps.is_chosen] = chosen
    fills.status[list(gaps.faults)] = "unseen"
    for variable in method.places.keys() - set(method.constraints.variables):  # Rules have rounded their own.
        fills.cells[:, variable] = fills.cells[:, variable].round(method.places[variable]) + 0.0
    return fills


def _warn(network: AnyModel, table: Table, gaps: _Gaps, fills: Fills, method: Filling) -> None:
    faults, causes = dict(gaps.faults), dict(CAUSES)
    if method.constraints.restrict:
        causes["infeasible"] = "no row of positive probability has these known cells and meets the constraints"
    for name, cause in causes.items():
        faults |= dict.fromkeys(np.flatnonzero(fills.status == name).tolist(), cause)
    rows = np.flatnonzero(fills.status == "infeasible")[:ROWS_LISTED]
    if method.constraints.restrict and len(rows) and not fills.were_stopped:
        editor = Editor(network, method)
        for row, own in zip(
            rows.tolist(), smallest_conflicts(editor.rules, gaps.cells[rows], editor.columns), strict=True
        ):
            if own:
                faults[row] = f"no row with these known cells meets the constraints: {editor.rules.listed(own)}"
    warn_of_rows(table, faults, "left as it is")
    chained = np.flatnonzero(fills.status == CHAINED).tolist()
    warn_of_rows(table, dict.fromkeys(chained, "hardly any draw keeps the rules"), "drawn by a Markov chain")
    if method.rule == "joint":
        unproven = np.flatnonzero(fills.status == "feasible").tolist()
        cause = "time ran out, or a number is far out of range"
        warn_of_rows(table, dict.fromkeys(unproven, cause), "filled with the best answer found")
