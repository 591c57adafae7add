"""`spn sum`."""

import math
import operator
import warnings
from decimal import Decimal
from pathlib import Path

import click

from spn.cli.group import main
from spn.cli.options import PATH
from spn.cli.terminal import notice, print_table


@main.command("sum")
@click.argument("file", type=PATH)
@click.option(
    "--semiring",
    "task",
    type=click.Choice(["sat", "count", "min-cost"], case_sensitive=False),
    required=True,
    help="Whether there is a model, how many, or the least weight of falsified clauses.",
)
@click.option("--variables", type=click.IntRange(0), help="Their number, which d4's format does not state.")
@click.option("--per-variable", is_flag=True, help="With count: also the models in which each variable is true.")
@click.option("--witness", is_flag=True, help="With sat or min-cost: also an assignment, as DIMACS literals.")
@click.option("--limit", type=click.IntRange(1), help="The most edges to compile.  [default: 20000000]")
@click.option("--compile", is_flag=True, help="Compile an NNF that is not decomposable.")
def sum_(
    file: Path, task: str, variables: int | None, per_variable: bool, witness: bool, limit: int | None, compile: bool
) -> None:
    """Sum an NNF, CNF or WCNF formula. The answer is the last line."""
    from spn import semirings
    from spn.model.flat import DEFAULT_LIMIT

    if witness if task == "count" else per_variable:
        raise click.UsageError("--per-variable goes with count, and --witness with sat or min-cost")
    # On Python's integers, so that every answer is exact.
    semiring = {
        "sat": semirings.Semiring(operator.or_, operator.and_, 0, 1),
        "count": semirings.COUNT,
        "min-cost": semirings.Semiring(min, operator.add, math.inf, 0),
    }[task]
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as remarks:
        function = semirings.load(
            file,
            semiring,
            variables=variables,
            limit=limit or DEFAULT_LIMIT,
            best_only=task != "count",
            compile=compile,
        )
    for remark in remarks:
        notice(str(remark.message))
    result = semirings.total(function, semiring)
    if per_variable:
        counts = semirings.by_state(function, semiring).values()
        print_table(("variable", "models"), ((n, _digits(count[1])) for n, count in enumerate(counts, 1)))
    if witness and result.witness is not None:
        literals = (number if state else -number for number, state in enumerate(result.witness.values(), 1))
        click.echo(" ".join(map(str, ("v", *literals, 0))))
    click.echo(("false", "true")[result.value] if task == "sat" else _digits(result.value))


def _digits(number: float) -> str:
    return "inf" if number == math.inf else str(Decimal(number))  # `str` refuses more than 4,300 digits.
