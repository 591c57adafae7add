"""`spn impute`."""

from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spn.base.errors import InputError
from spn.cli.group import main
from spn.cli.interrupts import finishing
from spn.cli.options import PATH, WHERE_FILE
from spn.cli.table_options import (
    BY_POSITION,
    OUTPUT,
    Read,
    check_output,
    counted,
    learning_options,
    read_with_model,
    search_options,
    table_options,
    tally,
    tell_of_scores,
)
from spn.cli.terminal import notice, progress_bar

if TYPE_CHECKING:
    from spn.cli.table_files import TableFile
    from spn.editing.filling import Filling
    from spn.model.graphical import AnyModel
    from spn.tables.matching import Sources


@main.command()
@OUTPUT
@click.option("--model", type=PATH, help="Without one, a network is learned from TABLE itself.")
@click.option(
    "--rule",
    type=click.Choice(("joint", "each", "max-product")),
    default="joint",
    show_default=True,
    help="joint gets the most rows wholly right, and each the most cells.",
)
@click.option(
    "--where", multiple=True, metavar="RULE", help="What every filled row must keep, such as 'a + b == total'."
)
@WHERE_FILE
@click.option("--keep", multiple=True, metavar="COLUMN", help="Use this column, but leave its gaps.")
@click.option(
    "--multiple",
    type=click.IntRange(1, 10_000),
    metavar="M",
    help="Write M tables of random draws, one under another, for multiple imputation.",
)
@click.option("--details", is_flag=True, help="Add each row's probability and status as two more columns.")
@search_options
@BY_POSITION
@learning_options
@table_options
def impute(
    path: Path,
    read: Read,
    output: Path | None,
    model: Path | None,
    rule: str,
    where: tuple[str, ...],
    where_file: tuple[Path, ...],
    keep: tuple[str, ...],
    multiple: int | None,
    details: bool,
    time_limit: float,
    jobs: int,
    scheduler: str | None,
    by_position: bool,
    **options: Any,
) -> None:
    """Fill in a table's missing cells. Everything else in the file stays as it is.

    Ctrl-C writes the table with the rows that are finished, and the others as they were; with --multiple, it writes
    the tables that are finished.
    """
    from spn.api.imputation import kept_variables
    from spn.cli.table_files import EXCEL, format_of
    from spn.constraints import parse
    from spn.editing.filling import Filling

    if multiple and (details or rule != "joint"):
        raise InputError("--multiple draws its cells at random, so --rule and --details do not go with it")
    # A workbook is written anew from what its library can read, so it must not replace the only copy.
    # Nor must several tables, in which nothing shows where the gaps were.
    check_output(output, model, *where_file, path if multiple or format_of(output) == EXCEL else None)
    source, network, sources = read_with_model(
        read, model, by_position, [*where, *where_file], jobs, scheduler, options
    )
    if model is None:
        tell_of_scores(network)
    kept = kept_variables(source.table, sources, keep)
    method = Filling(rule, parse(network, where, where_file), time_limit, jobs, kept, scheduler)
    if multiple:
        _draw_tables(output, source, network, sources, method, multiple, options["seed"] or 0, refits=model is None)
    else:
        _fill_table(output, source, network, sources, method, details)


def _fill_table(
    output: Path | None, source: "TableFile", network: "AnyModel", sources: "Sources", method: "Filling", details: bool
) -> None:
    import numpy as np

    from spn.api.imputation import detail_columns
    from spn.cli.table_files import write_filled
    from spn.editing.table_fills import fill_table

    with progress_bar("Filling") as report:
        fills = fill_table(network, source.table, sources, method, report)
    if fills.were_stopped and np.isnan(fills.cells).all() and output and output.is_file():
        raise KeyboardInterrupt  # There is no work to keep, and the old file may hold some.
    with finishing():
        extra = detail_columns(source.table, fills) if details else {}
        write_filled(output, source, network, sources, fills.cells, extra, method.constraints.variables)
        notice(tally("Filled", fills.cells, fills.status))
        if method.constraints.restrict and (fills.status == "infeasible").any():
            notice("`spn repair` mends the rows whose known cells break a rule, so that they can be filled.")
    if fills.were_stopped:
        raise KeyboardInterrupt


def _draw_tables(
    output: Path | None,
    source: "TableFile",
    network: "AnyModel",
    sources: "Sources",
    method: "Filling",
    count: int,
    seed: int,
    refits: bool,
) -> None:
    import numpy as np

    from spn.api.imputation import free_names
    from spn.cli.table_files import write_stacked
    from spn.editing.table_fills import draw_tables

    if not refits:
        notice("With --model, the tables show no doubt about the network itself, so intervals will be too narrow.")
    drawn = []  # Only the gaps of each table, since all their cells may not fit in memory.
    with suppress(KeyboardInterrupt), progress_bar("Drawing") as report:
        for fills in draw_tables(network, source.table, sources, method, count, seed, refits, report):
            places = np.flatnonzero(~np.isnan(fills.cells))
            drawn.append((places, fills.cells.flat[places]))

    def spread_out(places: Any, values: Any) -> Any:
        cells = np.full(fills.cells.shape, np.nan)
        cells.flat[places] = values
        return cells

    if drawn:
        with finishing():
            [name] = free_names(source.table, "imputation")
            write_stacked(
                output, source, network, sources, starmap(spread_out, drawn), name, method.constraints.variables
            )
            notice(tally("Filled", fills.cells, fills.status, f" of each of {counted(len(drawn), 'table')}"))
    if len(drawn) < count:
        raise KeyboardInterrupt
