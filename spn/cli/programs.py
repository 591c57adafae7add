"""`spn export` and `spn decode`: to the user's own MILP solver, and back."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spn.base.errors import InputError
from spn.cli.group import main
from spn.cli.map import describe
from spn.cli.options import FORMULATIONS, PATH, ParsedTask, job_options
from spn.cli.terminal import notice, print_table

if TYPE_CHECKING:
    from spn.map.job import Job

_task_option = click.option(
    "--task", "number", type=click.IntRange(0), metavar="N", help="Which task of a file of several, from 0."
)


@main.command("export")
@job_options
@_task_option
@click.option(
    "--formulation",
    type=click.Choice(FORMULATIONS, case_sensitive=False),
    default="auto",
    help="auto is exact; log may only bound the optimum.",
)
@click.option(
    "--ordering",
    type=click.Choice(["frontier", "degree", "min-degree"], case_sensitive=False),
    default="frontier",
    help="For by-variable. degree is the thesis's.",
)
@click.option("-o", "--output", type=PATH, required=True, metavar="PROGRAM.lp|.mps")
def export_command(job: ParsedTask, number: int | None, formulation: str, ordering: str, output: Path) -> None:
    """Write a task on MODEL as a mixed-integer linear program, for any solver.

    The binary column NAME_STATE is 1 where a variable has that state, so you can add rows of your own.
    """
    import milp
    from spn.map.programs.export import export

    if output.suffix.lower() not in (".lp", ".mps"):
        raise InputError(f"{output}: the program's file must end in .lp or .mps")
    program, decoder = export(_one_task(job, number), formulation, ordering)
    milp.write(program, output)
    kind = "exact" if decoder.exact else "an upper bound"
    notice(f"Wrote {output}: {decoder.formulation}, {kind}, {program.columns:,} columns, {program.rows:,} rows.")
    if output.suffix.lower() == ".mps":
        notice("As MPS, it minimises minus the objective.")
    for warning in decoder.warnings:
        notice(warning)


@main.command("decode")
@job_options
@click.argument("solution", type=PATH)
@_task_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def decode_command(job: ParsedTask, solution: Path, number: int | None, as_json: bool) -> None:
    """Read a solver's SOLUTION to an exported program, and check it on MODEL.

    Give the same task and constraints as to `spn export`. The value is recomputed on the network.
    """
    import milp
    from spn.map.programs.export import decode
    from spn.map.programs.posing import indicators_of

    task = _one_task(job, number)
    try:
        values = milp.read_solution(solution, indicators_of(task).names)
        answer = decode(task, values)
    except ValueError as error:
        raise InputError(f"{solution}: {str(error).removeprefix(f'{solution}: ')}") from None
    if as_json:
        click.echo(json.dumps(vars(answer) | {"task": number or 0}))
    else:
        _, probability, states = describe(answer)
        if answer.assignment is None:
            states = "this solution breaks a constraint, or has probability 0"
        print_table(["status", "P(answer | evidence)", "answer"], [[answer.status, probability, states]])


def _one_task(job: ParsedTask, number: int | None) -> "Job":
    from spn.map.programs.export import job_to_export

    count = len(job.tasks.cells)
    if not count:
        raise InputError("the file holds no task")
    if (count > 1) if number is None else (number >= count):
        raise InputError(f"a program is for one task; choose it with --task, from 0 to {count - 1}")
    return job_to_export(job.network, job.tasks._replace(cells=job.tasks.cells[[number or 0]]), job.constraints)
