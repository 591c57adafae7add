"""The user's constraints: text or Python expressions, read into the rows and automata of `model`."""

from collections.abc import Iterable
from os import PathLike
from typing import TypeGuard

import numpy as np

from spn.base.errors import InputError
from spn.constraints.forms import Constraints
from spn.constraints.syntax import Expression, var
from spn.model.evidence import Tasks
from spn.model.network import Model

__all__ = ["Constraints", "Expression", "Where", "check_constraints", "parse", "var"]

Where = str | Expression | Iterable[str | Expression] | None


def parse(network: Model, where: Where, files: Iterable[str | PathLike[str]] = ()) -> Constraints:
    """Read constraints, all of which must hold. Text and files have one a line.

    Raises:
        InputError: a constraint has a syntax error, names an unknown variable or state, or is past a limit.
    """
    items = [] if where is None else list(where) if _is_many(where) else [where]
    paths = [files] if isinstance(files, str | PathLike) else list(files)
    if not items and not paths:
        return Constraints()
    from spn.base.text import reading
    from spn.constraints.compiler import Compiler

    compiler = Compiler(network)
    for item in items:
        if isinstance(item, str):
            compiler.add_text(item)
        elif isinstance(item, Expression):
            compiler.add(item)
        else:
            raise InputError(f"a constraint is text or is built from spn.var, not a {type(item).__name__}")
    for path in paths:
        with reading(path) as text:
            compiler.add_text(text, is_file=True)
    return compiler.result()


def _is_many(where: object) -> TypeGuard[Iterable[str | Expression]]:
    return isinstance(where, Iterable) and not isinstance(where, str | Expression)


def check_constraints(network: Model, tasks: Tasks, constraints: Constraints) -> None:
    """Refuse a constraint on a variable that some task sums out.

    Raises:
        InputError: there is one.
    """
    if constraints.variables:
        for _, at in np.argwhere(np.isnan(tasks.cells[:, constraints.variables]))[:1]:
            name = network.names[constraints.variables[at]]
            raise InputError(f"a constraint mentions {name}, which is summed out; maximise it or give its state")
