"""`spn map`."""

import json
import math
from typing import TYPE_CHECKING, Any

import click

from spn.cli.group import main
from spn.cli.interrupts import INTERRUPTED
from spn.cli.options import FORMULATIONS, JOBS, SCHEDULER, ParsedTask, job_options
from spn.cli.terminal import notice, print_table, progress_bar

if TYPE_CHECKING:
    from spn.map.answers import Answer

_METHODS = ("auto", "search", "milp", "max-product", "argmax-product", "maxsearch-mc", "maxsearch-fc")


@main.command("map")
@job_options
@click.option("--method", type=click.Choice(_METHODS, case_sensitive=False), default="auto", help="auto is exact.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="For each task: then give the best so far.")
@click.option("--top", type=int, default=1, metavar="K", help="Give the K best distinct answers.")
@click.option("--local-search", is_flag=True, help="Improve a heuristic's answer, one variable at a time.")
@click.option("--formulation", type=click.Choice(FORMULATIONS, case_sensitive=False), default="auto", help="For milp.")
@click.option("--solver", type=click.Choice(["highs", "cbc"], case_sensitive=False), default="highs", help="For milp.")
@JOBS
@SCHEDULER
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def map_command(job: ParsedTask, as_json: bool, **options: Any) -> None:
    """Find the most likely states of MODEL's variables, and prove it.

    Without a task, every discrete variable is maximised. Ctrl-C gives the best answer so far.
    """
    from spn.map.solve import Interrupted, Options, solve

    try:
        with progress_bar("Solving") as report:
            answers = solve(*job, Options(**options), report)
    except Interrupted as interruption:
        answers = interruption.answers
    started = [answer for answer in answers if answer.log_bound != math.inf]
    if as_json:
        click.echo("".join(json.dumps(vars(answer)) + "\n" for answer in started), nl=False)
    elif started:
        rank = ["rank"] * (options["top"] > 1)
        fields = ["task", *rank, *["formulation"] * (options["method"] == "milp")]
        rows = [[*(vars(answer)[field] for field in fields), *describe(answer)] for answer in started]
        cells = [["-" if cell is None else cell for cell in row] for row in rows]
        print_table([*fields, "status", "P(answer | evidence)", "answer"], cells)
    if len(started) < len(answers):
        notice(f"Interrupted before {len(answers) - len(started):,} of the tasks.")
        raise click.exceptions.Exit(INTERRUPTED)


def describe(answer: "Answer") -> tuple[str, str, str]:
    if answer.assignment is None:
        cause = "no assignment is possible" if answer.status == "infeasible" else "stopped before any answer"
        return answer.status, "-", cause
    status = "optimal (proven)"
    if answer.status != "optimal" and answer.log_bound is not None and answer.log_value is not None:
        status = f"feasible (best may be {_from_log(answer.log_bound - answer.log_value)}x)"
    states = " ".join(f"{name}={state}" for name, state in answer.assignment.items())
    probability = "too wide to tell" if answer.log_conditional is None else _from_log(answer.log_conditional)
    return status, probability, states or "nothing to maximise"


def _from_log(log: float) -> str:
    """Print `exp(log)`, even outside the range of a double."""
    if abs(log) < 700:
        return f"{math.exp(log):.6g}"
    exponent, fraction = divmod(log / math.log(10), 1)
    return f"{10**fraction:.6g}e{exponent:+.0f}"
