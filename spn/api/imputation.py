"""Filling in the missing cells of a table."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.api.fitting import learn_columns
from spn.api.frames import as_table, with_changes, with_columns
from spn.base.arrays import Bools, Floats, Longs
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.constraints import Where, parse
from spn.constraints.forms import Constraints
from spn.inference.blending import blended, tilted_cells
from spn.inference.evaluator import AnyEvaluator
from spn.inference.evaluators import evaluator_of
from spn.inference.posterior import leading_states, means, state_probabilities
from spn.inference.tilting import tilted
from spn.map.solve import Interrupted, Options, solve
from spn.model.domain import within_domains
from spn.model.evidence import MAXIMIZE, from_cells
from spn.model.graphical import AnyModel, as_model
from spn.model.naming import Names
from spn.model.network import Model, Network
from spn.tables.columns import Table, TableLike
from spn.tables.decoding import changes
from spn.tables.encoding import encode, warn_of_rows
from spn.tables.kinds import Types
from spn.tables.matching import Sources, match

RULES = ("joint", "each", "max-product")
TIME_LIMIT = 10.0  # Seconds for a row.
STOPPED = "interrupted"  # The status of a row that Ctrl-C left as it was.

_CAUSES = {"infeasible": "the known cells have probability 0", "unknown": "time ran out before any answer"}
_VALUES_AT_ONCE = 2**19  # So many marginals fit in the processor's cache.


class Method(NamedTuple):
    rule: str = "joint"
    constraints: Constraints = Constraints()
    time_limit: float | None = TIME_LIMIT
    jobs: int = 1
    kept: Sequence[int] = ()  # The variables whose gaps stay.


class Fills(NamedTuple):
    cells: Floats  # By row and variable: what to write in, and NaN elsewhere.
    status: NDArray[Any]
    probability: Floats  # Of the states written in, given the row's known cells. NaN if there are none.

    @property
    def were_stopped(self) -> bool:
        return bool((self.status == STOPPED).any())


class Unfinished(KeyboardInterrupt):
    """Ctrl-C during `impute`. In `table`, the finished rows are filled and the others are as they were."""

    def __init__(self, table: Any) -> None:
        super().__init__("the rows that were finished are in this exception's `table`")
        self.table = table


def impute(
    network: AnyModel | TableLike,
    table: TableLike = None,
    *,
    rule: str = "joint",
    where: Where = (),
    keep: str | Iterable[str] = (),
    details: bool = False,
    time_limit: float | None = TIME_LIMIT,
    jobs: int = 1,
    types: Types = None,
    seed: int = 0,
) -> Any:
    """Return a copy of a DataFrame or an array with its missing cells filled in.

    Call it as `impute(network, table)`, or as `impute(table)` to learn from the table itself. A continuous cell takes
    its conditional mean, or the nearest value that its column can hold. A row with nothing known is left empty. A row
    with an unseen state, or of probability 0, is left as it is, and a `TableWarning` names it.

    Args:
        rule: for a row's discrete cells, `joint` takes their most probable combination, with a proof;
            `each` takes each cell's own most probable state; `max-product` is the usual heuristic.
        where: constraints that every filled row must meet, under the rule `joint`.
        keep: the names of columns that inform the others, but keep their gaps.
        details: return a DataFrame with two more columns, each row's `probability` and `status`.
        time_limit: seconds for each row, after which it takes the best answer so far.
        jobs: the number of cores, or -1 for all.
        types, seed: as in `learn`, where no network is given.

    Raises:
        InputError: the columns do not match the variables, or the rule or a constraint is wrong.
        KeyboardInterrupt: on Ctrl-C. Once filling has begun, its `table` holds the result so far.
    """
    if table is None and not isinstance(network, Model):
        table, columns = network, as_table(network)
        network, sources = learn_columns(columns, types, {"seed": seed}, warns_of_rows=False)
    else:
        network = as_model(network)
        if table is None or types is not None:
            raise InputError("a network needs a table to fill, and is used as it is, without `types`")
        columns = as_table(table, network)
        sources = match(network, columns)
    method = Method(rule, parse(network, where), time_limit, jobs, kept_variables(columns, sources, keep))
    fills = fill_table(network, columns, sources, method)
    result = with_changes(table, changes(columns, network, sources, fills.cells))
    if details:
        result = with_columns(result, (column.name for column in columns.columns), detail_columns(columns, fills))
    if fills.were_stopped:
        raise Unfinished(result)
    return result


def kept_variables(table: Table, sources: Sources, keep: str | Iterable[str]) -> list[int]:
    """Return the variables of the named columns. A column that is not modelled keeps its gaps anyway."""
    names, chosen = Names([column.name for column in table.columns]), set()
    for name in [keep] if isinstance(keep, str) else keep:
        if (position := names.find(name)) is None:
            raise InputError(f"{table.source} has no column {name} to keep")
        chosen.add(position)
    return [variable for variable, source in enumerate(sources) if source in chosen]


def detail_columns(table: Table, fills: Fills) -> dict[str, NDArray[Any]]:
    """Return the two extra columns, named so that they hide none of the table's own."""
    names, taken = ["probability", "status"], {column.name.casefold() for column in table.columns}
    while taken.intersection(names):
        names = [f"spn_{name}" for name in names]
    return dict(zip(names, (fills.probability, fills.status), strict=True))


def fill_table(
    network: AnyModel, table: Table, sources: Sources, method: Method, report: Report | None = None
) -> Fills:
    """Fill every row that can be filled, and warn of the others. Ctrl-C is as in `fill`."""
    cells, faults = encode(network.variables, table, sources)
    status = np.full(table.rows, "empty", dtype=object)
    chosen = np.zeros(table.rows, dtype=np.bool_)
    for column in table.columns:
        chosen |= column.known[column.codes]
    chosen |= ~np.isnan(cells).all(axis=1)
    chosen[list(faults)], status[list(faults)] = False, "unseen"

    fills = Fills(np.full(cells.shape, np.nan), status, np.full(table.rows, np.nan))
    wanted = np.array([source is not None for source in sources])
    absent = np.flatnonzero(~wanted).tolist()
    wanted[list(set(method.kept) - set(method.constraints.variables))] = False  # A constraint needs some state.
    part = fill(network, cells[chosen], wanted, method, report, absent)
    part.cells[:, list(method.kept)] = np.nan
    fills.cells[chosen], fills.status[chosen], fills.probability[chosen] = part
    causes = dict(_CAUSES)
    if method.constraints.variables:
        causes["infeasible"] = "no row of positive probability has these known cells and meets the constraints"
    for name, cause in causes.items():
        faults |= dict.fromkeys(np.flatnonzero(status == name).tolist(), cause)
    warn_of_rows(table, faults, "left as it is")
    if method.rule == "joint":
        unproven = dict.fromkeys(
            np.flatnonzero(status == "feasible").tolist(), "time ran out, or a number is far out of range"
        )
        warn_of_rows(table, unproven, "filled with the best answer found")
    return fills


def fill(
    network: AnyModel,
    cells: Floats,
    wanted: Bools,
    method: Method,
    report: Report | None = None,
    absent: Sequence[int] = (),
) -> Fills:
    """Fill the unknown cells that are wanted, by variable or by cell. The others are summed out.

    The `absent` variables have no column in the table, so that it means nothing that their cells are missing.
    Ctrl-C ends the work, and does not raise: the rows that were not finished get no cells, and the status `STOPPED`.
    """
    _check(method)
    gaps = np.isnan(cells) & wanted
    state_gaps = gaps & (network.sizes > 0)
    lacks_states, lacks_numbers = state_gaps.any(axis=1), (gaps & ~state_gaps).any(axis=1)
    is_asked = np.asarray(lacks_states | method.constraints.restrict)
    fills = Fills(np.full(cells.shape, np.nan), np.full(len(cells), STOPPED, object), np.full(len(cells), np.nan))
    evaluator, others = evaluator_of(network), np.flatnonzero(~is_asked)
    numbers = np.full(cells.shape, np.nan)  # Those that the blend gives along with the states.
    with suppress(KeyboardInterrupt):
        fills.status[others] = np.where(np.isfinite(evaluator.log_values(cells[others])), "filled", "infeasible")
        if isinstance(network, Network) and network.blend and network.sizes.any():
            for_rows = tilted(network)
            for rows in _blocks(network, is_asked, report):
                asked = (state_gaps if method.constraints.restrict else gaps)[rows]
                chances, numbers[rows] = blended(network, cells[rows], asked, absent)
                extended = tilted_cells(network, cells[rows], chances)
                _take_states(for_rows, extended, state_gaps[rows], rows, method, None, fills)
        else:
            _take_states(
                network, cells[is_asked], state_gaps[is_asked], np.flatnonzero(is_asked), method, report, fills
            )
    is_answered = ~np.isin(fills.status, (STOPPED, *_CAUSES))
    fills.status[is_answered & ~lacks_states] = np.where(lacks_numbers, "filled", "complete")[
        is_answered & ~lacks_states
    ]

    is_waiting = is_answered & lacks_numbers  # These get their means even after Ctrl-C, unless there is another.
    number_gaps = gaps & ~state_gaps
    is_waiting &= (number_gaps & np.isnan(numbers)).any(axis=1)
    with suppress(KeyboardInterrupt):
        for rows in _blocks(network, is_waiting, report):
            # Constraints may force unlikely states, and then the numbers must go with those.
            given = np.fmax(cells[rows], fills.cells[rows]) if method.constraints.restrict else cells[rows]
            numbers[rows], is_waiting[rows] = _expected(network, given, number_gaps[rows], absent), False
    np.copyto(fills.cells, within_domains(network.domains, numbers, number_gaps), where=number_gaps)
    fills.status[is_waiting], is_answered[is_waiting] = STOPPED, False
    fills.cells[~is_answered], fills.probability[~(is_answered & lacks_states)] = np.nan, np.nan
    return fills


def _expected(network: AnyModel, cells: Floats, gaps: Bools, absent: Sequence[int]) -> Floats:
    """Return the means of the gaps: the blend's where there are any, and else the network's own."""
    numbers = np.full(cells.shape, np.nan)
    if isinstance(network, Network) and network.blend:
        numbers = blended(network, cells, gaps, absent)[1]
    is_lacking = gaps & ~np.isfinite(numbers)
    rows = is_lacking.any(axis=1)
    numbers[is_lacking] = means(evaluator_of(network), cells[rows], np.zeros(network.slot_start[-1]))[is_lacking[rows]]
    return numbers


def _check(method: Method) -> None:
    rule, constraints, time_limit, jobs, _ = method
    if rule not in RULES:
        raise InputError(f"the rule is one of {', '.join(RULES)}, not {rule}")
    if constraints.restrict and rule != "joint":
        raise InputError(f"constraints tie a row's cells together, so they need the rule joint, not {rule}")
    if not isinstance(time_limit, Real | None) or not isinstance(jobs, Integral):
        raise InputError(f"time_limit is a number of seconds and jobs one of cores, not {time_limit!r} and {jobs!r}")


def _blocks(network: AnyModel, is_chosen: Bools, report: Report | None) -> Iterator[Longs]:
    rows = np.flatnonzero(is_chosen)
    step = max(1, _VALUES_AT_ONCE // int(network.slot_start[-1] + len(network.sizes)))
    for first in range(0, len(rows), step):
        yield rows[first : first + step]
        if report:
            report(min(first + step, len(rows)) / len(rows), "")


def _take_states(
    network: AnyModel, cells: Floats, gaps: Bools, rows: Longs, method: Method, report: Report | None, fills: Fills
) -> None:
    """Write the states of these gaps into these `rows` of `fills`. A tilted network has more cells than those."""
    gaps = np.pad(gaps, ((0, 0), (0, cells.shape[1] - gaps.shape[1])))
    if method.rule == "each":
        for some in _blocks(network, np.ones(len(rows), dtype=np.bool_), report):
            _take_modes(evaluator_of(network), cells[some], gaps[some], rows[some], fills)
    elif len(rows):
        _take_best(network, cells, gaps, rows, method, report, fills)


def _take_modes(evaluator: AnyEvaluator, cells: Floats, gaps: Bools, rows: Longs, fills: Fills) -> None:
    probabilities, evidence = state_probabilities(evaluator, cells)
    is_possible = np.isfinite(evidence)
    modes, _, _ = leading_states(evaluator.network, probabilities)
    states = np.where(gaps & is_possible[:, np.newaxis], modes, np.nan)
    ratio = evaluator.log_values(np.fmax(cells, states)) - np.where(is_possible, evidence, np.nan)
    fills.cells[rows], fills.probability[rows] = states[:, : fills.cells.shape[1]], np.exp(np.minimum(ratio, 0.0))
    fills.status[rows] = np.where(is_possible, "filled", "infeasible")


def _take_best(
    network: AnyModel, cells: Floats, gaps: Bools, rows: Longs, method: Method, report: Report | None, fills: Fills
) -> None:
    options = Options("auto" if method.rule == "joint" else method.rule, method.time_limit, jobs=method.jobs)
    tasks = from_cells(network, np.where(gaps, MAXIMIZE, cells))
    is_cut, was_interrupted = np.zeros(len(rows), dtype=np.bool_), False
    try:
        answers = solve(network, tasks, method.constraints, options, report)
    except Interrupted as interruption:
        answers, was_interrupted = interruption.answers, True
        is_cut = np.isposinf(answers.log_bound) & np.isnan(answers.log_value)
        # Of the rows without a proof, the one in hand is that before a row that had not started, or the last.
        unproven = np.flatnonzero(np.isin(answers.status, ("feasible", "unknown")))
        is_cut[unproven] |= np.append(is_cut[unproven], True)[1:]
    fills.cells[rows] = np.where(gaps, answers.states, np.nan)[:, : fills.cells.shape[1]]
    fills.probability[rows] = np.exp(answers.log_conditional)
    fills.status[rows] = np.where(is_cut, STOPPED, answers.status)
    if was_interrupted:
        raise KeyboardInterrupt
