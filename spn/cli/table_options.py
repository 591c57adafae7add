"""What the commands on tables share: reading one, learning from it, and writing text."""

import codecs
import functools
import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from padd.plumbing.display import printable
from spn.base.errors import InputError
from spn.cli.options import PATH, Command, with_options
from spn.cli.terminal import notice, progress_bar
from spn.learning.settings import STRUCTURES, Settings

if TYPE_CHECKING:
    from spn.model.network import Network
    from spn.tables.columns import Table


_COLUMNS_LISTED = 60
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

_TABLE_OPTIONS = (
    click.argument("table", type=PATH),
    click.option("--no-header", is_flag=True, help="The first line is a row, not the names of the columns."),
    click.option("--separator", metavar="CHARACTER", help="If it is not , ; | or tab, or is not obvious."),
    click.option("--decimal", type=click.Choice((".", ",")), help="The decimal mark, if it is not obvious."),
    click.option("--missing", multiple=True, metavar="MARK", help="Marks a missing cell, in place of NA, ?, ..."),
    click.option("--encoding", default="utf-8", show_default=True),
)
_LEARNING_OPTIONS = (
    click.option("--structure", type=click.Choice(STRUCTURES), help="hclt is a hidden Chow-Liu tree."),
    click.option("--seed", type=int, help="The default is 0."),
    click.option("--type", "types", multiple=True, metavar="COLUMN=TYPE", help="discrete, continuous or ignore."),
    click.option("--smoothing", type=float, help="The imaginary rows that each leaf sees."),
    click.option("--min-rows", type=int, help="learnspn does not divide fewer rows than this."),
    click.option("--trees", type=int, help="Average this many networks: more accurate, and slower."),
    click.option("--hidden-states", type=int, help="Behind each column of hclt. The default is 16."),
    click.option("--em-steps", type=int, help="The most steps of EM."),
)
OUTPUT = click.option("-o", "--output", type=PATH, help="The default is standard output.")


def table_options(command: Command) -> Command:
    """Give a command TABLE and its format. It receives a `sheet`, and its warnings become notices."""

    @functools.wraps(command)
    def run(
        table: Path,
        no_header: bool,
        separator: str | None,
        decimal: str | None,
        missing: tuple[str, ...],
        encoding: str,
        **options: Any,
    ) -> None:
        from spn.tables.columns import MISSING, TableWarning
        from spn.tables.reading import Format, read_sheet

        separator = separator and _SEPARATOR_NAMES.get(separator, separator)
        if separator and (len(separator) > 1 or separator in '"\r\n'):
            raise InputError(f"--separator takes one character, tab or space, not {separator}")
        marks = {"", *map(str.strip, missing)} if missing else MISSING
        with warnings.catch_warnings(action="always", category=TableWarning):
            warnings.showwarning = _show_warning
            sheet = read_sheet(table, Format(not no_header, separator, decimal, marks, encoding))
            command(sheet=sheet, **options)

    return with_options(_TABLE_OPTIONS, run)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    for line in str(message).split("\n"):
        notice(line)


def learning_options(command: Command) -> Command:
    return with_options(_LEARNING_OPTIONS, command)


def learn_table(table: "Table", types: tuple[str, ...], **options: Any) -> tuple["Network", list[int], dict[int, str]]:
    """Say what type each column has, and learn. Also return the modelled columns, and any faults."""
    from spn.api.fitting import modelled
    from spn.learning.training import train
    from spn.tables.kinds import classify

    settings = Settings(**{name: value for name, value in options.items() if value is not None})
    for item in types:
        if "=" not in item:
            raise InputError(f"--type takes COLUMN=TYPE, not {item}")
    wanted = {name: kind.strip().lower() for name, _, kind in (item.rpartition("=") for item in types)}
    everywhere = dict.fromkeys((column.name for column in table.columns), wanted.pop("*")) if "*" in wanted else {}
    kinds = classify(table, everywhere | wanted)
    variables, sources, (cells, faults) = modelled(table, kinds)
    notice("Columns (change one with --type COLUMN=discrete, continuous or ignore):")
    if len(kinds) > _COLUMNS_LISTED:  # The commonest type is summed up in one line.
        usual, count = Counter(kind.description for kind in kinds if kind.variable).most_common(1)[0]
        kinds = [kind for kind in kinds if kind.description != usual]
        notice(f"  {count:,} columns{', all but those below' * bool(kinds)}: {usual}")
    for kind in kinds:
        notice(f"  {kind}")
    with progress_bar("Learning") as report:
        return train(variables, cells, settings, report), sources, faults


def write(output: Path | None, pieces: Iterable[str], encoding: str = "utf-8") -> None:
    from padd.plumbing.files import replacing

    try:
        if output and str(output) != "-":
            with replacing(output) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
                file.writelines(pieces)
        elif sys.stdout.isatty():
            for line in "".join(pieces).lstrip("\ufeff").splitlines():
                click.echo("\t".join(map(printable, line.split("\t"))))
        else:
            sys.stdout.buffer.writelines(codecs.iterencode(pieces, encoding))
            sys.stdout.buffer.flush()
    except UnicodeEncodeError as error:
        raise InputError(f"{encoding} has no way to write {error.object[error.start : error.end]!a}") from None


def check_output(output: Path | None, *sources: Path | str | None) -> None:
    """Refuse, before the work, an output that cannot be written or that would replace one of `sources`."""
    if output is None or str(output) == "-":
        return
    folder = output.resolve().parent
    if output.is_dir():
        raise InputError(f"{output}: this is a folder")
    if output.is_file() or not output.exists():  # A pipe or a device is written in place.
        if not folder.is_dir():
            raise InputError(f"{output}: its folder does not exist")
        if not os.access(folder, os.W_OK):
            raise InputError(f"{output}: its folder cannot be written to")
    for source in sources:
        if source and output.is_file() and os.path.exists(source) and output.samefile(source):
            raise InputError(f"{output} is an input, and would be lost; give the output another name")
