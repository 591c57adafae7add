"""`spn repair`."""

from pathlib import Path
from typing import Any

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
    learning_options,
    read_with_model,
    search_options,
    table_options,
    tally,
)
from spn.cli.terminal import notice, progress_bar

_CHANGES_SHOWN = 10


@main.command()
@OUTPUT
@click.option("--where", multiple=True, metavar="RULE", help="What every true row meets, such as 'a + b == total'.")
@WHERE_FILE
@click.option("--changes", type=PATH, metavar="FILE", help="List each change: row, column, old, new, rules.")
@click.option(
    "--error",
    multiple=True,
    metavar="[COLUMN=]CHANCE",
    help="The chance that a cell is wrong. The default is 0.01, and 0 protects a column.",
)
@click.option("--model", type=PATH, help="Without one, a network is learned from the sound cells of TABLE.")
@search_options
@BY_POSITION
@learning_options
@table_options
def repair(
    path: Path,
    read: Read,
    output: Path | None,
    where: tuple[str, ...],
    where_file: tuple[Path, ...],
    changes: Path | None,
    error: tuple[str, ...],
    model: Path | None,
    time_limit: float,
    jobs: int,
    scheduler: str | None,
    by_position: bool,
    **options: Any,
) -> None:
    """Replace each row that breaks a rule by its likeliest true row. Everything else in the file stays as it is.

    Gaps stay gaps, and `spn impute` can then fill them. Ctrl-C writes the table with the repairs that are finished.
    """

    from spn.api.repair import error_chances
    from spn.cli.table_files import format_of, write_columns, write_filled
    from spn.constraints import parse
    from spn.editing.filling import Filling
    from spn.editing.searching import STOPPED
    from spn.editing.table_repairs import list_changes, repair_table

    if not where and not where_file:
        raise InputError("a repair needs rules; give them with --where or --where-file")
    errors = dict(map(_named_chance, error))
    for own in output, changes:  # The table holds the only copy of the old cells.
        check_output(own, path, model, *where_file)
        format_of(own)
    if changes and (str(changes) == str(output or "-") or (output and changes.resolve() == output.resolve())):
        raise InputError("the table and its --changes need a file each")
    source, network, sources = read_with_model(
        read, model, by_position, [*where, *where_file], jobs, scheduler, options
    )
    method = Filling("joint", parse(network, where, where_file), time_limit, jobs, scheduler=scheduler)
    with progress_bar("Repairing") as report:
        repairs = repair_table(network, source.table, sources, method, error_chances(source.table, errors), report)
    listing = list_changes(network, source.table, sources, method, repairs)
    count, were_stopped = len(listing["row"]), (repairs.status == STOPPED).any()
    if were_stopped and not count and output and output.is_file():
        raise KeyboardInterrupt  # There is no work to keep, and the old file may hold some.
    with finishing():
        write_filled(output, source, network, sources, repairs.cells, {}, method.constraints.variables)
        if changes:
            write_columns(changes, list(listing.items()), has_header=True)
        else:
            for row, column, old, new, rules in zip(*(own[:_CHANGES_SHOWN] for own in listing.values()), strict=True):
                notice(f"{source.table.place(row)}: {column} was {old}, and is now {new} ({rules})")
            if count > _CHANGES_SHOWN:
                notice(f"and {count - _CHANGES_SHOWN:,} more, which --changes lists")
        notice(tally("Changed", repairs.cells, repairs.status))
    if were_stopped:
        raise KeyboardInterrupt


def _named_chance(item: str) -> tuple[str, float]:
    name, _, chance = item.rpartition("=")
    try:
        return name.strip() or "*", float(chance)
    except ValueError:
        raise InputError(f"--error takes CHANCE or COLUMN=CHANCE, such as age=0.05, not {item}") from None
