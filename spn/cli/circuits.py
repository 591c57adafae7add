"""`spn sum`."""

import math
import operator
import warnings
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from pathlib import Path
from typing import Any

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
    help="Whether there is a model, their (weighted, projected) count, or the least weight of falsified clauses.",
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
    from spn.semirings.summing.decimals import DECIMALS, LONG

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
    numbers = function.flat.table.tolist()
    if Fraction in map(type, numbers) and min(numbers) >= 0:  # Nothing cancels, and only 17 digits are printed.
        semiring = DECIMALS
    with localcontext(LONG):
        result = semirings.total(function, semiring)
        counts = semirings.by_state(function, semiring).items() if per_variable else ()
    if per_variable:
        print_table(("variable", "models"), ((int(name[1:]) + 1, _digits(count[1])) for name, count in counts))
    if witness and result.witness is not None:
        literals = (number if state else -number for number, state in enumerate(result.witness.values(), 1))
        click.echo(" ".join(map(str, ("v", *literals, 0))))
    click.echo(("false", "true")[result.value] if task == "sat" else _digits(result.value))


def _digits(number: Any) -> str:
    """Write a whole number in full, and a weighted count to 17 digits. `str` refuses more than 4,300."""
    from spn.semirings.summing.decimals import UNROUNDED, as_decimal

    if number == math.inf:
        return "inf"
    if not isinstance(number, Decimal) and number.denominator == 1:
        return str(as_decimal(number, UNROUNDED))
    short = as_decimal(number).normalize(Context(prec=17, Emin=MIN_EMIN, Emax=MAX_EMAX))
    return f"{short:{'f' if 0 <= short.adjusted() < 17 else 'g'}}"
