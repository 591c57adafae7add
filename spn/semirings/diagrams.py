"""A decision diagram as a sum-product function: each test is a sum, with a product for each state."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import padd
from spn.model.variables import Variable
from spn.semirings.function import Function, constant, leaf

T = TypeVar("T")


def from_diagram(diagram: Any) -> Function:
    """Return a `padd` diagram, or a `dd` BDD, as a decomposable function of the variables that it tests.

    A diagram's leaves become constants. A BDD's false and true become the semiring's zero and one.
    """
    at_leaf = _constant
    if not isinstance(diagram, padd.Diagram):
        diagram, at_leaf = padd.from_bdd(padd.Manager(), diagram), _identity
    variables = [Variable(name, diagram.manager.states(name)) for name in padd.support(diagram)]
    literals = {own.name: [leaf(own, {state}) for state in own.states] for own in variables}
    return fold_diagram(diagram, at_leaf, lambda name, below: Function.sum(map(operator.mul, literals[name], below)))


def _constant(value: Any) -> Function:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return constant(int(value) if is_whole else value)  # So that `COUNT` is exact.


def _identity(value: Any) -> Function:
    return Function.product(()) if value else Function.sum(())


def fold_diagram(diagram: padd.Diagram, at_leaf: Callable[[Any], T], at_test: Callable[[str, list[T]], T]) -> T:
    """Give each node a value: a leaf from its own, and a test from its variable and the values of its branches."""
    made: dict[padd.Diagram, T] = {}
    stack: list[tuple[padd.Diagram, list[padd.Diagram]]] = [(diagram, [])]
    while stack:
        f, branches = stack.pop()
        if branches:
            made[f] = at_test(f.variable, [made[branch] for branch in branches])
        elif f in made:
            continue
        elif f.is_constant:
            made[f] = at_leaf(f.value)
        else:
            branches = f.branches
            stack += [(f, branches), *((branch, []) for branch in branches)]
    return made[diagram]
