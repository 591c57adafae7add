"""The options that describe a task, which `spn map` and `spn export` share."""

import functools
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from spn.base.errors import InputError

if TYPE_CHECKING:
    from spn.constraints.forms import Constraints
    from spn.model.evidence import Tasks
    from spn.model.graphical import AnyModel
    from spn.tables.columns import Table

PATH = click.Path(path_type=Path)
FORMULATIONS = ("auto", "compact", "by-variable", "log")
BASE = click.option("--base", type=click.IntRange(0, 1), help="What a USP model file counts from, if not obvious.")
GIVEN = click.option(
    "--given", multiple=True, metavar="x0=1,x4=0|2", help="Evidence. `|` allows a set of states, and != rules one out."
)
CASES = click.option("--cases", type=PATH, metavar="TABLE", help="Evidence, a case a row. Its gaps are unknown.")
JOBS = click.option("--jobs", type=int, default=1, metavar="N", help="Share the work among N cores; -1 is all.")
SCHEDULER = click.option("--scheduler", metavar="ADDRESS", help="Share the work among the workers of a Dask cluster.")
WHERE_FILE = click.option("--where-file", multiple=True, type=PATH, help="A file of constraints, one a line.")

Command = Callable[..., None]


def _evidence_file(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and "=" in str(path) and not path.exists():
        raise InputError(f"--evidence takes a file; for evidence such as {path}, use --given")
    return path


EVIDENCE = click.option("--evidence", type=PATH, callback=_evidence_file, help="A UAI or USP evidence file.")


class ParsedTask(NamedTuple):
    network: "AnyModel"
    tasks: "Tasks"
    constraints: "Constraints"


_TASK_OPTIONS = ("given", "cases", "sum_out", "maximize", "rows", "query", "evidence")
_JOB_OPTIONS = (
    click.argument("model", type=PATH),
    GIVEN,
    CASES,
    click.option("--sum-out", multiple=True, metavar="x2,x3", help="Variables to sum out."),
    click.option(
        "--maximize", multiple=True, metavar="x5,x6", help="Maximise these, and sum out the rest. `*` is any text."
    ),
    click.option("--rows", type=PATH, help="One task a line: a state, ? (maximise) or * (sum out) a variable."),
    click.option("--query", type=PATH, help="A UAI query file, or a USP one with a task a line."),
    EVIDENCE,
    click.option("--where", multiple=True, metavar="CONSTRAINT", help="Such as 'x0 + x1 <= 1' or 'x1 -> ~x2'."),
    WHERE_FILE,
    BASE,
)


def with_options(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


def job_options(command: Command) -> Command:
    """Give a command MODEL, every form of task, and constraints. It receives them, read, as a first `ParsedTask`."""

    @functools.wraps(command)
    def run(model: Path, base: int | None, where: list[str], where_file: list[Path], **options: Any) -> None:
        from spn.constraints import parse
        from spn.formats.reading import load

        forms = {name: options.pop(name) for name in _TASK_OPTIONS}
        network = load(model, base=base)
        tasks = _read_tasks(network, **forms)
        command(ParsedTask(network, tasks, parse(network, where, files=where_file)), **options)

    return with_options(_JOB_OPTIONS, run)


def _read_tasks(
    network: "AnyModel",
    given: list[str],
    cases: Path | None,
    sum_out: list[str],
    maximize: list[str],
    rows: Path | None,
    query: Path | None,
    evidence: Path | None,
) -> "Tasks":
    from spn.formats.tasks import read_rows, read_usp_tasks
    from spn.model.evidence import from_names
    from spn.model.graphical import GraphicalModel

    if (rows or query or evidence) and (sum_out or maximize):
        raise InputError("give the task in one form: --maximize and --sum-out go with --given, or a table of --cases")
    if sum(map(bool, (given, cases, rows, query or evidence))) > 1:
        raise InputError("give the task in one form: --given, --cases, --rows or --query")
    if rows:
        return read_rows(network, rows)
    if query:
        return read_usp_tasks(network, query, evidence)
    if evidence and isinstance(network, GraphicalModel):  # As in the UAI competitions, all else is maximised.
        return read_usp_tasks(network, None, evidence)
    if evidence:
        raise InputError("--evidence is the file that goes with --query; for evidence such as x0=1, use --given")
    roles = parse_names(network, sum_out), parse_names(network, maximize) if maximize else None
    if cases:
        from spn.api.maximizing import tasks_of_cases

        return tasks_of_cases(network, read_cases(network, cases), *roles)
    return from_names(network, parse_given(network, given), *roles)


def read_cases(network: "AnyModel", path: Path) -> "Table":
    from spn.cli.table_files import read_file
    from spn.tables.reading import TextFormat

    if not (table := read_file(path, TextFormat(), network).table).rows:
        raise InputError(f"{path} holds no cases")
    return table


def parse_names(network: "AnyModel", values: list[str]) -> list[str]:
    """Read lists of variables, in which a pattern stands for the names that fit it."""
    names: list[str] = []
    for item in _items(values):
        is_pattern = ("*" in item or "?" in item) and network.by_name.find(item) is None
        names += (is_pattern and network.by_name.matching(item)) or [item]
    return names


def parse_given(network: "AnyModel", given: list[str]) -> dict[str, object]:
    """Read the values of `--given` as evidence."""
    evidence: dict[str, object] = {}
    names = set(network.names)
    for item in _items(given):
        # A name or a state may itself hold `=`, so prefer the split that gives a known name.
        splits = [(item[:at].strip(), item[at + 1 :].strip()) for at, sign in enumerate(item) if sign == "="]
        if not splits:
            raise InputError(f"--given takes NAME=STATE, not {item}")
        name, state = next((split for split in splits if split[0] in names), splits[0])
        is_ruled_out = name.endswith("!") and name not in names
        variable = network.variables[network.index(name[:-1].strip() if is_ruled_out else name)]
        states = state.split("|") if "|" in state and variable.find(state) is None else [state]
        value: object = states if len(states) > 1 else state
        if is_ruled_out:
            excluded = set(map(variable.index, states))
            value = [own for position, own in enumerate(variable.states) if position not in excluded]
        if evidence.setdefault(variable.name, value) != value:
            raise InputError(f"--given names {variable.name} twice")
    return evidence


def _items(values: list[str]) -> list[str]:
    """Split at commas. Double quotes keep an item that holds one together."""
    import csv

    lines = [line for value in values for line in io.StringIO(value, newline="")]
    try:
        rows = list(csv.reader(lines, skipinitialspace=True))
    except csv.Error:
        raise InputError(f"a name or a state is past {csv.field_size_limit():,} characters") from None
    return [item.strip() for row in rows for item in row if item.strip()]
