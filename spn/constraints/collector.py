"""From the user's lines and expressions to constraints, with each fault shown in its place."""

import os
from collections.abc import Iterable

from spn.base.errors import InputError
from spn.base.text import FileError, reading
from spn.constraints.compiler import Compiler
from spn.constraints.conditions import Condition, conjuncts, variables_of
from spn.constraints.forms import Constraints
from spn.constraints.meaning import Reader
from spn.constraints.rules import Rules
from spn.constraints.syntax import Expression, PlacedError
from spn.model.network import Model

_CONTEXT = 60  # Characters shown on each side of a fault.


def collect(network: Model, items: Iterable[object]) -> Constraints:
    reader, compiler, width = Reader(network), Compiler(network.slot_start), len(network.variables)
    written: list[str | Expression] = []
    conditions: list[Condition] = []

    def add(expression: Expression, source: str | Expression) -> None:
        whole = reader.condition(expression)
        compiler.add(*(part for part in conjuncts(whole) if max(variables_of(part), default=0) < width))
        written.append(source)
        conditions.append(whole)

    def add_text(text: str, is_file: bool) -> None:
        from spn.constraints.grammar import read_expression

        for number, line in enumerate(text.split("\n"), 1):
            if line.strip() and not line.lstrip().startswith("#"):
                try:
                    add(read_expression(line), line.strip())
                except InputError as error:
                    cause = _pointed(line, error)
                    if not is_file and os.path.isfile(line):
                        cause = f"{line} is a file; give it by --where-file, or in Python as a pathlib.Path"
                    raise FileError(number, cause) if is_file else InputError(cause) from None

    for item in items:
        if isinstance(item, str):
            add_text(item, is_file=False)
        elif isinstance(item, Expression):
            add(item, item)
        elif isinstance(item, os.PathLike):
            with reading(item) as text:
                add_text(text, is_file=True)
        else:
            raise InputError(f"a constraint is text or is built from spn.var, not a {type(item).__name__}")
    on_states = compiler.result()
    rules = Rules(network.sizes, written, conditions, reader.relations.listed())
    return on_states._replace(variables=tuple(sorted(reader.mentioned)), rules=rules)


def _pointed(line: str, error: InputError) -> str:
    """Return the cause, then the constraint, then a mark under the place of the fault."""
    place = error.place if isinstance(error, PlacedError) else None
    start = max((place or 0) - _CONTEXT, 0)
    shown = "".join(c if c.isprintable() else " " for c in line[start : (place or 0) + _CONTEXT])
    if place is None:
        return f"{error}\n    {shown}"
    return f"column {place + 1}: {error}\n    {shown}\n    {' ' * (place - start)}^"
