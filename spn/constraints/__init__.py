"""The user's constraints: text or Python expressions, read into the rows and automata of `model`."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from padd.plumbing.collecting import no_collecting
from spn.base.errors import InputError
from spn.constraints.forms import Constraints
from spn.constraints.syntax import Expression, var
from spn.model.evidence import Tasks
from spn.model.network import Model

__all__ = ["Constraints", "Expression", "Where", "check_constraints", "for_task", "listed", "parse", "var"]

Source = str | Expression | PathLike[str]  # A path is a file of constraints.
Where = Source | Iterable[Source] | None


def parse(network: Model, where: Where, files: Iterable[str | PathLike[str]] = ()) -> Constraints:
    """Read constraints, all of which must hold. Text and files have one a line.

    Raises:
        InputError: a constraint has a syntax error, names an unknown variable or state, or is past a limit.
    """
    items = [*listed(where), *map(Path, [files] if isinstance(files, str | PathLike) else files)]
    if not items:
        return Constraints()
    from spn.constraints.collector import collect

    with no_collecting():
        return collect(network, items)


def listed(where: Where) -> list[Source]:
    """Return constraints as a list, which can be read more than once."""
    if where is None:
        return []
    return list(where) if isinstance(where, Iterable) and not isinstance(where, str | Expression) else [where]


def check_constraints(network: Model, tasks: Tasks, constraints: Constraints) -> None:
    """Refuse a constraint on a variable that some task sums out.

    Raises:
        InputError: there is one.
    """
    if constraints.variables:
        for _, at in np.argwhere(np.isnan(tasks.cells[:, constraints.variables]))[:1]:
            name = network.names[constraints.variables[at]]
            advice = "maximise it or give its state" if network.sizes[constraints.variables[at]] else "give its number"
            raise InputError(f"a constraint mentions {name}, which is summed out; {advice}")


def for_task(network: Model, tasks: Tasks, constraints: Constraints) -> Constraints:
    """Return what the constraints ask of the states of the only task, given its numbers.

    Raises:
        InputError: as `check_constraints`.
    """
    check_constraints(network, tasks, constraints)
    if not constraints.tests_numbers:
        return constraints
    from spn.constraints.substitution import for_given_numbers

    [(_, on_states)] = for_given_numbers(constraints, tasks.cells)
    return on_states
