"""Replacing parameters, in the engine or term by term.

A long sum is a chain of nodes, which the engine copies for each term that moves to another place in it.
Moving many terms is then quadratic, and listing them is not.
"""

from collections.abc import Mapping
from typing import Any

from padd.core.nodes import FRACTION, LEAF, ZERO, unpacked
from padd.core.tuning import LONG_SUM, SPARSE_SUM
from padd.diagram import Diagram, Operand, manager_of
from padd.expression import NUMBERS, Expression, as_bit
from padd.leafwise import map_leaves
from padd.node_arrays import walk
from padd.operations import replace
from padd.queries import parameters


def has_long_sums(f: Diagram) -> bool:
    """Tell whether some leaf has many terms, and all of them together are cheap to list."""
    rows = walk(f, FRACTION)
    terms: list[int] = []
    degrees: list[int] = []
    leaves = set()
    for level, node, low, high in unpacked(rows):
        if level < LEAF:
            leaves |= {low, high}
        is_term = LEAF <= level < FRACTION
        terms.append(terms[low] + terms[high] if is_term else int(level >= FRACTION and node != ZERO))
        degrees.append(max(degrees[low], degrees[high] + 1) if is_term else 0)
        if degrees[-1] > SPARSE_SUM:
            return False
    return max(terms) > LONG_SUM and sum(terms[leaf] for leaf in leaves) + terms[-1] <= SPARSE_SUM * len(rows)


def substitute(f: Diagram, values: Mapping[str, Operand]) -> Diagram:
    """Replace parameters by numbers, expressions or diagrams, all at once."""
    manager = manager_of(f)
    # With every parameter given a number, no term is left to move.
    is_numeric = len(values) > LONG_SUM and all(isinstance(values.get(name), NUMBERS) for name in parameters(f))
    if len(values) > LONG_SUM and not is_numeric and has_long_sums(f):
        made = {
            name: manager.constant(
                as_bit(name, value) if manager.is_binary(name) and isinstance(value, NUMBERS) else value
            )
            for name, value in values.items()
        }
        if all(value.is_constant and len(walk(value, FRACTION)) <= SPARSE_SUM for value in made.values()):
            leaves = {name: value.value for name, value in made.items()}
            return map_leaves(lambda leaf: _in_leaf(leaf, leaves), f)
    return replace(f, manager._store.names.parameter, values)


def _in_leaf(leaf: Any, values: Mapping[str, Any]) -> Any:
    return leaf.substitute(values) if isinstance(leaf, Expression) else leaf
