"""What the commands on tables share: reading one, learning from it, and checking the output's name."""

import functools
import os
import shlex
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsInt

import click

from spn.base.errors import InputError
from spn.cli.options import JOBS, PATH, SCHEDULER, Command, with_options
from spn.cli.terminal import notice, progress_bar
from spn.learning.settings import STRUCTURES

if TYPE_CHECKING:
    from spn.cli.table_files import TableFile
    from spn.model.graphical import AnyModel
    from spn.model.network import Model, Network
    from spn.model.variables import Variable
    from spn.tables.columns import Table
    from spn.tables.matching import Sources

Read = Callable[["Model | None"], "TableFile"]

_COLUMNS_LISTED = 60
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

_TABLE_OPTIONS = (
    click.argument("table", type=PATH),
    click.option("--no-header", is_flag=True, help="The first line is a row, not the names of the columns."),
    click.option("--separator", metavar="CHARACTER", help="If it is not , ; | or tab, or is not obvious."),
    click.option("--decimal", type=click.Choice((".", ",")), help="The decimal mark, if it is not obvious."),
    click.option("--missing", multiple=True, metavar="MARK", help="Marks a gap, in place of NA, ?, ... Repeat it."),
    click.option("--encoding", default="utf-8", help="Of a text file, such as cp1252. The default is utf-8."),
    click.option("--sheet", metavar="NAME", help="Of an Excel workbook. The default is the first that is not empty."),
)
_LEARNING_OPTIONS = (
    click.option(
        "--structure", type=click.Choice(STRUCTURES), help="The default, auto, tries several on held-out rows."
    ),
    click.option("--seed", type=int, help="Of the random choices. The default is 0."),
    click.option("--type", "types", multiple=True, metavar="COLUMN=TYPE", help="discrete, continuous or ignore."),
    click.option("--smoothing", type=float, help="The imaginary rows that each leaf sees."),
    click.option("--min-rows", type=int, help="learnspn does not divide fewer rows than this."),
    click.option("--trees", type=int, help="Average this many networks: more accurate, and slower."),
    click.option("--hidden-states", type=int, help="Behind each column of hclt. The default is 16."),
    click.option("--em-steps", type=int, help="The most steps of EM."),
)
_SEARCH_OPTIONS = (
    click.option(
        "--time-limit",
        type=click.FloatRange(min=0),
        default=10,
        metavar="SECONDS",
        help="For each row. The default is 10.",
    ),
    JOBS,
    SCHEDULER,
)
OUTPUT = click.option("-o", "--output", type=PATH, help="Text, .gz, .xlsx or .parquet. The default is standard output.")
BY_POSITION = click.option("--by-position", is_flag=True, help="Take the columns in order, whatever their names.")


def table_options(command: Command) -> Command:
    """Give a command TABLE and its format. It receives the `path`, and `read`, which takes a network or None."""

    @functools.wraps(command)
    def run(
        table: Path,
        no_header: bool,
        separator: str | None,
        decimal: str | None,
        missing: tuple[str, ...],
        encoding: str,
        sheet: str | None,
        **options: Any,
    ) -> None:
        from spn.cli.table_files import read_file
        from spn.tables.columns import MISSING
        from spn.tables.reading import TextFormat

        separator = separator and _SEPARATOR_NAMES.get(separator, separator)
        if separator and (len(separator) > 1 or separator in '"\r\n'):
            raise InputError(f"--separator takes one character, tab or space, not {separator}")
        marks = {"", *map(str.strip, missing)} if missing else MISSING
        given = TextFormat(not no_header, separator, decimal, marks, encoding, sheet)
        command(path=table, read=functools.partial(read_file, table, given), **options)

    return with_options(_TABLE_OPTIONS, run)


def learning_options(command: Command) -> Command:
    return with_options(_LEARNING_OPTIONS, command)


def search_options(command: Command) -> Command:
    return with_options(_SEARCH_OPTIONS, command)


def read_with_model(
    read: Read,
    model: Path | None,
    by_position: bool,
    where: Sequence[str | Path],
    jobs: int,
    scheduler: str | None,
    options: dict[str, Any],
) -> tuple["TableFile", "AnyModel", "Sources"]:
    """Return the table, its model, which is learned if there is none, and the column of each variable."""
    from spn.formats.reading import load

    if model is None:
        source = read(None)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The command names the same rows.
            return source, *learn_table(source.table, where, jobs=jobs, scheduler=scheduler, **options)
    if any(value not in (None, ()) for name, value in options.items() if name != "seed"):
        raise InputError("--model is used as it is, so the options for learning do not go with it")
    source = read(network := load(model))
    return source, network, match_table(network, source.table, by_position)


def learn_table(
    table: "Table", where: Sequence[str | Path], types: tuple[str, ...], **options: Any
) -> tuple["Network", "Sources"]:
    """Say what type each column has, and learn. Also return the column of each variable."""
    from spn.api.fitting import learn
    from spn.tables.kinds import ASKED, classify, modelled

    for item in types:
        if "=" not in item:
            raise InputError(f"--type takes COLUMN=TYPE, not {item}")
    wanted = {name: kind.strip().lower() for name, _, kind in (item.rpartition("=") for item in types)}
    everywhere = dict.fromkeys((column.name for column in table.columns), wanted.pop("*")) if "*" in wanted else {}
    if where:
        from spn.editing.preparing import kinds_under_rules

        listed = kinds = kinds_under_rules(table, everywhere | wanted, where)
    else:
        listed = kinds = classify(table, everywhere | wanted)
    if sources := modelled(kinds):
        notice("Columns (change one with --type COLUMN=discrete, continuous or ignore):")
        if len(kinds) > _COLUMNS_LISTED:  # The commonest type is summed up in one line.
            usual, count = Counter(kind.description for kind in kinds if kind.variable).most_common(1)[0]
            listed = [kind for kind in kinds if kind.description != usual]
            notice(f"  {count:,} columns{', all but those below' * bool(listed)}: {usual}")
        for kind in listed:
            notice(f"  {kind}")
        tell_of_marks([kind.variable for kind in kinds if kind.variable], table, sources)
        kinds = [kind._replace(remark=ASKED, merged="") for kind in kinds]  # `learn` need not say it all again.
    settings = {name: value for name, value in options.items() if value is not None}
    with progress_bar("Learning") as report:
        network = learn(table, types=kinds, where=where, report=report, **settings)
    return network, sources


def tell_of_scores(network: "AnyModel") -> None:
    """Say how well the blend filled cells that it had not seen, beside each column's mean or mode."""
    from spn.model.network import Network

    scores = network.blend.scores if isinstance(network, Network) and network.blend else {}
    if not scores:
        return
    hidden = counted(sum(score.cells for score in scores.values()), "held-out cell")
    notice(f"Errors in filling {hidden} (for numbers, the root mean square):")
    for column, (_, error, baseline) in list(scores.items())[:_COLUMNS_LISTED]:
        words = f"{error:.1%} wrong; the mode gets {baseline:.1%} wrong"
        numbers = f"off by {_rounded(error)}; the mean is off by {_rounded(baseline)}"
        notice(f"  {network.names[column]}: {words if network.sizes[column] else numbers}")
    if len(scores) > _COLUMNS_LISTED:
        notice(f"  and {counted(len(scores) - _COLUMNS_LISTED, 'more column')}, which `network.blend.scores` lists")


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if 100 <= number < 1e12 else f"{number:.3g}"


def match_table(network: "Model", table: "Table", by_position: bool) -> "Sources":
    """Return the column of each variable, and say which marks there are gaps."""
    from spn.tables.matching import match

    sources = match(network, table._replace(has_names=False) if by_position else table)
    tell_of_marks(network.variables, table, sources)
    return sources


def tell_of_marks(variables: Sequence["Variable"], table: "Table", sources: "Sources") -> None:
    """`NA` may be Namibia, and only the user can know."""
    from spn.tables.encoding import doubtful_marks, gap_marks

    if found := list(gap_marks(variables, table, sources)):
        notice("Taken for gaps (list the marks yourself with --missing; --missing '' leaves only empty cells):")
    for name, marks in found[:_COLUMNS_LISTED]:
        notice(f"  {name}: " + ", ".join(f"{mark} in {counted(count, 'row')}" for mark, count in marks.items()))
    if rest := found[_COLUMNS_LISTED:]:
        notice(f"  {counted(len(rest), 'more column')}: {', '.join(sorted({mark for _, own in rest for mark in own}))}")
    if doubtful := doubtful_marks(variables, table, sources):
        listed = dict.fromkeys([*doubtful, *(mark for _, own in found for mark in own)])
        options = " ".join(f"--missing={shlex.quote(mark)}" for mark in listed)
        notice(f"Not taken for gaps: {', '.join(doubtful)}. To fill such cells too, give {options}")


def tally(verb: str, cells: Any, status: Any, tables: str = "") -> str:
    """Count the cells that are not NaN, and the rows of each status."""
    is_new = cells == cells
    rows = ", ".join(f"{count:,} {name}" for name, count in Counter(status.tolist()).most_common())
    counts = counted(is_new.sum(), "cell"), counted(is_new.any(axis=1).sum(), "row")
    return f"{verb} {' in '.join(counts)}{tables}. Rows: {rows or 'none'}."


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'s' * (int(count) != 1)}"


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
