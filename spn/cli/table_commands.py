"""`spn learn`, `spn score` and `spn sample`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spn.base.errors import InputError
from spn.cli.group import main
from spn.cli.interrupts import finishing
from spn.cli.options import JOBS, PATH, SCHEDULER, WHERE_FILE, parse_given
from spn.cli.table_options import (
    BY_POSITION,
    OUTPUT,
    Read,
    check_output,
    counted,
    learn_table,
    learning_options,
    match_table,
    table_options,
    tell_of_scores,
)
from spn.cli.terminal import notice, progress_bar

if TYPE_CHECKING:
    from spn.base.arrays import Floats

_CELLS_AT_ONCE = 2**20


@main.command()
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL.json", help="JSON, unless it is named .npz.")
@click.option("--where", multiple=True, metavar="RULE", help="Learn nothing from the cells that break this.")
@WHERE_FILE
@JOBS
@SCHEDULER
@learning_options
@table_options
def learn(path: Path, read: Read, output: Path, where: list[str], where_file: list[Path], **options: Any) -> None:
    """Learn a network from a table, whose cells may be missing."""
    from spn.formats.writing import save

    check_output(output, path, *where_file)
    network, _ = learn_table(read(None).table, [*where, *where_file], **options)
    tell_of_scores(network)
    with finishing():
        # No other format keeps names and continuous columns.
        save(network, output, "npz" if output.suffix.lower() == ".npz" else "json")
    counts = counted(len(network.variables), "variable"), counted(len(network.circuit.kind), "node")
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
@JOBS
@SCHEDULER
@BY_POSITION
@table_options
def score(
    model: Path, path: Path, read: Read, raw: bool, unseen: str, jobs: int, scheduler: str | None, by_position: bool
) -> None:
    """Print the log-probability of each row of a table. Unknown cells are summed out, and a row of them gets nan."""
    import numpy as np

    from spn.api.known import encoded
    from spn.api.probabilities import score_known
    from spn.cli.table_files import write_text
    from spn.formats.reading import load
    from spn.tables.encoding import warn_of_rows

    network = load(model)
    table = read(network).table
    known = encoded(network, table, match_table(network, table, by_position), unseen)
    with progress_bar("Scoring") as report:
        logs = score_known(network, known, raw, unseen, jobs, scheduler, report)
    empty = np.flatnonzero(np.isnan(known.cells).all(axis=1) & (logs > -np.inf))
    logs[empty] = np.nan  # Its true log-probability is 0, which would rank it above every real row.
    warn_of_rows(table, dict.fromkeys(empty.tolist(), "nothing is known"), "no score")
    write_text(None, ["".join(f"{value!r}\n" for value in logs.tolist())])


@main.command()
@click.argument("model", type=PATH)
@click.option("-n", "count", type=click.IntRange(min=0), default=1, help="The number of rows.")
@click.option("--given", multiple=True, metavar="x0=1,x4=0|2", help="Evidence. `|` allows a set of states.")
@click.option("--where", multiple=True, metavar="CONSTRAINT", help="What every row must meet.")
@WHERE_FILE
@click.option("--seed", type=click.IntRange(min=0), help="Makes the rows repeatable.")
@click.option("--no-header", is_flag=True, help="Leave out the names of the columns.")
@OUTPUT
def sample(
    model: Path,
    count: int,
    given: list[str],
    where: list[str],
    where_file: list[Path],
    seed: int | None,
    no_header: bool,
    output: Path | None,
) -> None:
    """Draw rows from a network, as comma-separated text or in the format of the output's ending."""
    import numpy as np

    from spn.api.known import read_known
    from spn.api.probabilities import MAX_SAMPLED_CELLS, sampler
    from spn.cli.table_files import TEXT, format_of, write_columns, write_text
    from spn.formats.reading import load
    from spn.tables.decoding import all_labels
    from spn.tables.writing import new_rows

    check_output(output, model, *where_file)
    network = load(model)
    known = read_known(network, parse_given(network, given), "error")
    network, evidence, draw = (
        known.network,
        known.cells,
        sampler(known, [*where, *where_file], np.random.default_rng(seed)),
    )
    step = max(1, _CELLS_AT_ONCE // len(network.variables))
    first = draw(min(step, count))  # Impossible evidence is refused before the header is written.
    with progress_bar("Sampling") as report:

        def blocks() -> Iterable["Floats"]:
            yield from [first] * bool(count)
            for done in range(step, count, step):
                if output or not sys.stdout.isatty():
                    report(done / count, "")
                yield draw(min(step, count - done))

        if format_of(output) == TEXT:
            write_text(output, new_rows(network, blocks(), header=not no_header))
        elif count * evidence.size > MAX_SAMPLED_CELLS // 10:  # These libraries hold it all in memory, more than once.
            raise InputError(f"{output}: past {MAX_SAMPLED_CELLS // 10:,} cells, write the rows as text")
        else:
            columns = all_labels(network, np.concatenate([evidence[:0], *blocks()]))
            write_columns(output, list(zip(network.names, columns, strict=True)), not no_header)
