"""`spn marginals`."""

import json
import math
from pathlib import Path
from typing import Any

import click

from spn.base.errors import InputError
from spn.cli.group import main
from spn.cli.options import (
    BASE,
    CASES,
    EVIDENCE,
    GIVEN,
    JOBS,
    PATH,
    SCHEDULER,
    WHERE_FILE,
    parse_given,
    parse_names,
    read_cases,
)
from spn.cli.table_options import OUTPUT, check_output
from spn.cli.terminal import print_table, progress_bar


@main.command("marginals")
@click.argument("model", type=PATH)
@GIVEN
@CASES
@EVIDENCE
@click.option("--of", multiple=True, metavar="x5,x6", help="Only these variables. `*` is any text.")
@click.option("--where", multiple=True, metavar="CONSTRAINT", help="More evidence, on a Bayesian or Markov network.")
@WHERE_FILE
@BASE
@JOBS
@SCHEDULER
@OUTPUT
@click.option("--json", "as_json", is_flag=True, help="Print {name: {state: probability}}, an object a case.")
def marginals_command(
    model: Path,
    given: list[str],
    cases: Path | None,
    evidence: Path | None,
    of: list[str],
    where: list[str],
    where_file: list[Path],
    base: int | None,
    output: Path | None,
    as_json: bool,
    **sharing: Any,
) -> None:
    """Give the probability of each state of each discrete variable of MODEL, given the evidence.

    With --cases or --output they form a table, with a row for each case and a column NAME=STATE for each state.
    """
    import numpy as np

    from spn.api.probabilities import marginals
    from spn.cli.table_files import write_columns, write_text
    from spn.formats.reading import load
    from spn.formats.tasks import read_one_evidence
    from spn.tables.encoding import warn_of_rows

    if sum(map(bool, (given, cases, evidence))) > 1:
        raise InputError("give the evidence in one form: --given, --cases or --evidence")
    check_output(output, model, cases, evidence, *where_file)
    network = load(model, base=base)
    names = parse_names(network, of) if of else None
    rules: list[str | Path] = [*where, *where_file]
    if cases:
        with progress_bar("Summing") as report:
            table = read_cases(network, cases)
            found = marginals(network, table, of=names, where=rules, unseen="error", report=report, **sharing)
        impossible = np.flatnonzero(np.isnan(next(iter(found.values()), np.zeros((1, 1)))[:, 0])).tolist()
        warn_of_rows(table, dict.fromkeys(impossible, "this case has probability 0"), "no marginals")
    else:
        known = read_one_evidence(network, evidence) if evidence else parse_given(network, given)
        found = marginals(network, known, of=names, where=rules)
        if any(math.isnan(shares[0, 0]) for shares in found.values()):
            raise InputError("the evidence has probability 0, so it gives no marginals")
    states = {name: network.variables[network.index(name)].states for name in found}
    columns = [(name, state, found[name][:, at]) for name, own in states.items() for at, state in enumerate(own)]
    if as_json:
        rows = range(table.rows if cases else 1)
        write_text(output, (json.dumps(_of_case(found, states, row)) + "\n" for row in rows))
    elif cases or output:
        write_columns(output, [(f"{name}={state}", shares) for name, state, shares in columns], has_header=True)
    else:
        print_table(("variable", "state", "probability"), [(*head, f"{shares[0]:.6g}") for *head, shares in columns])


def _of_case(found: dict[str, Any], states: dict[str, Any], row: int) -> dict[str, Any] | None:
    """Return None for an impossible case, since JSON has no NaN."""
    if any(math.isnan(shares[row, 0]) for shares in found.values()):
        return None
    return {name: dict(zip(states[name], shares[row].tolist(), strict=True)) for name, shares in found.items()}
