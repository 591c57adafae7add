"""`spn learn`, `spn score`, `spn sample` and `spn impute`."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsInt

import click

from spn.base.errors import InputError
from spn.cli.group import main
from spn.cli.options import PATH, WHERE_FILE, parse_given
from spn.cli.table_options import OUTPUT, check_output, learn_table, learning_options, table_options, write
from spn.cli.terminal import notice, progress_bar

if TYPE_CHECKING:
    from spn.base.arrays import Floats
    from spn.tables.reading import Sheet

_CELLS_AT_ONCE = 2**20


@main.command()
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL.json", help="Always JSON; see spn convert.")
@learning_options
@table_options
def learn(sheet: "Sheet", output: Path, **options: Any) -> None:
    """Learn a network from a table, whose cells may be missing."""
    from spn.formats import save
    from spn.tables.encoding import warn_of_rows

    check_output(output, sheet.table.source)
    network, _, faults = learn_table(sheet.table, **options)
    warn_of_rows(sheet.table, faults, "taken as missing")
    save(network, output, "json")  # No other format keeps names and continuous columns.
    counts = _counted(len(network.variables), "variable"), _counted(len(network.circuit.kind), "node")
    notice(f"Wrote {output}: {', '.join(counts)}.")


@main.command()
@click.argument("model", type=PATH)
@click.option("--raw", is_flag=True, help="Do not divide by Z.")
@click.option(
    "--unseen",
    type=click.Choice(("error", "missing", "impossible")),
    default="error",
    show_default=True,
    help="What a cell is that is not a state of its variable.",
)
@table_options
def score(model: Path, sheet: "Sheet", raw: bool, unseen: str) -> None:
    """Print the log-probability of each row of a table. Unknown cells are summed out."""
    from spn.api.probabilities import log_probability
    from spn.formats import load

    network = load(model)
    with progress_bar("Scoring") as report:
        logs = log_probability(network, sheet.table, raw=raw, unseen=unseen, report=report)
    write(None, ["".join(f"{value!r}\n" for value in logs.tolist())])


@main.command()
@click.argument("model", type=PATH)
@click.option("-n", "count", type=click.IntRange(min=0), default=1, help="The number of rows.")
@click.option("--given", multiple=True, metavar="x0=1,x4=0", help="Evidence.")
@click.option("--seed", type=click.IntRange(min=0), help="Makes the rows repeatable.")
@click.option("--no-header", is_flag=True, help="Leave out the names of the columns.")
@OUTPUT
def sample(model: Path, count: int, given: list[str], seed: int | None, no_header: bool, output: Path | None) -> None:
    """Draw rows from a network, as comma-separated text."""
    import numpy as np

    from spn.api.probabilities import given_cells
    from spn.formats import load
    from spn.inference.evaluator import Evaluator
    from spn.inference.sampling import draw
    from spn.tables.writing import new_rows

    check_output(output, model)
    network = load(model)
    evidence = given_cells(network, parse_given(network, given))
    evaluator, random = Evaluator(network), np.random.default_rng(seed)
    draw(evaluator, evidence, 0, random)  # Impossible evidence is refused before the header is written.
    step = max(1, _CELLS_AT_ONCE // len(network.variables))
    with progress_bar("Sampling") as report:

        def blocks() -> Iterable["Floats"]:
            for done in range(0, count, step):
                if done and (output or not sys.stdout.isatty()):
                    report(done / count, "")
                yield draw(evaluator, evidence, min(step, count - done), random)

        write(output, new_rows(network, blocks(), header=not no_header))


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
@click.option("--where", multiple=True, metavar="CONSTRAINT", help="What every filled row must meet.")
@WHERE_FILE
@click.option("--details", is_flag=True, help="Add each row's probability and status as two more columns.")
@click.option("--time-limit", type=click.FloatRange(min=0), default=10, show_default=True, help="Seconds a row.")
@click.option("--jobs", type=int, default=1, help="The number of cores, or -1 for all.")
@learning_options
@table_options
def impute(
    sheet: "Sheet",
    output: Path | None,
    model: Path | None,
    rule: str,
    where: tuple[str, ...],
    where_file: tuple[Path, ...],
    details: bool,
    time_limit: float,
    jobs: int,
    **options: Any,
) -> None:
    """Fill in a table's missing cells. Everything else in the file stays as it is."""
    import numpy as np

    from spn.api.imputation import Method, detail_names, fill_table
    from spn.constraints import parse
    from spn.formats import load
    from spn.tables.encoding import Sources, match
    from spn.tables.writing import filled_lines

    check_output(output, model, *where_file)
    sources: Sources
    if model is None:
        network, sources, _ = learn_table(sheet.table, **options)
    elif any(value not in (None, ()) for name, value in options.items() if name != "seed"):
        raise InputError("--model is used as it is, so the options for learning do not go with it")
    else:
        network = load(model)
        sources = match(network, sheet.table)
    method = Method(rule, parse(network, where, where_file), time_limit, jobs)
    with progress_bar("Filling") as report:
        cells, status, probability = fill_table(network, sheet.table, sources, method, report)
    extra = {}
    if details:
        shares = ["" if np.isnan(p) else f"{p:.6g}".replace(".", sheet.decimal) for p in probability.tolist()]
        extra = dict(zip(detail_names(sheet.table), (shares, status.tolist()), strict=True))
    write(output, filled_lines(sheet, network, sources, cells, extra), sheet.encoding)
    filled = ~np.isnan(cells)
    tally = ", ".join(f"{count:,} {name}" for name, count in Counter(status.tolist()).most_common())
    counts = _counted(filled.sum(), "cell"), _counted(filled.any(axis=1).sum(), "row")
    notice(f"Filled {' in '.join(counts)}. Rows: {tally or 'none'}.")


def _counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'s' * (int(count) != 1)}"
