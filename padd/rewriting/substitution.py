"""Replacing parameters, in the engine or term by term.

A long sum is a chain of nodes, which the engine copies for each term that moves to another place in it.
Moving many terms is then quadratic, and listing them is not.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from padd.core.nodes import FRACTION, LEAF, LINEAR, ONE, ZERO, unpacked
from padd.core.tuning import LONG_SUM, SPARSE_SUM
from padd.diagram import BOOL_OPERAND, Diagram, Operand, in_fixed_order, manager_of, walk
from padd.errors import NotMultilinearError
from padd.expression import HEAVY_CANCELLATION, NUMBERS, Expression, add_up
from padd.manager import Manager
from padd.numerics.polynomials import flattened
from padd.numerics.precision import checked_values, harmless_value, rough_values
from padd.operations import ite, replace
from padd.rewriting.leafwise import map_leaves
from padd.structure.arrays import pack, unpack
from padd.structure.assembly import assemble
from padd.structure.queries import leaves, parameters

TYPICAL_VALUE = 0.75  # Of a parameter, where no number hints at one. Probabilities cancel most near 1.
FEW_PROBABILITIES = 12  # A leaf with this many has at most 4,096 terms, which are quick to list.


def has_long_sums(f: Diagram) -> bool:
    """Tell whether some leaf has many terms, and all of them together are cheap to list."""
    rows = walk(f, FRACTION)
    if ((rows["level"] >= LEAF) & (rows["level"] < LINEAR)).any():
        return False
    terms: list[int] = []
    degrees: list[int] = []
    ends = set()
    for level, node, low, high in unpacked(rows):
        if level < LEAF:
            ends |= {low, high}
        is_term = LEAF <= level < FRACTION
        terms.append(terms[low] + terms[high] if is_term else int(level >= FRACTION and node != ZERO))
        degrees.append(max(degrees[low], degrees[high] + 1) if is_term else 0)
        if degrees[-1] > SPARSE_SUM:
            return False
    return max(terms) > LONG_SUM and sum(terms[leaf] for leaf in ends) + terms[-1] <= SPARSE_SUM * len(rows)


@in_fixed_order
def substitute(f: Diagram, values: Mapping[str, Operand]) -> Diagram:
    """Replace parameters by numbers, expressions or diagrams, all at once.

    Raises:
        PrecisionError: The terms of a leaf cancel near these values, and rounding would destroy what is left.
    """
    manager = manager_of(f)
    store = manager._store
    if any(type(value) is bool and not manager.is_binary(name) for name, value in values.items()):
        raise TypeError(BOOL_OPERAND)
    if manager.exact or f.is_numeric or all(map(_is_bare_parameter, values.values())):
        return _replaced(f, values)
    numbers = {
        store.names.parameter(name): store.codec.value_of(name, value) if isinstance(value, NUMBERS) else None
        for name, value in values.items()
    }
    # Whether digits matter depends on the values that the other parameters will get. Those are guessed.
    guess, rows = _guesser(numbers, values), walk(f, FRACTION)
    if harmless_value(rows, guess) is not None:
        return _replaced(f, values)
    flat = flattened(store.codec, rows, LEAF)
    roots, point = flat.leaf_rows(), np.array([list(map(guess, flat.levels))])

    def at_leaves(found: Any) -> Diagram:
        return assemble(manager, decisions := flat.decisions(), decisions["level"] >= LEAF, found)

    if None not in map(numbers.get, flat.levels):
        return at_leaves(checked_values(flat, roots, point, 0 * roots))
    found, magnitudes = rough_values(flat, roots, point, 0 * roots)
    cancels = (magnitudes / HEAVY_CANCELLATION > np.abs(found)) & np.isfinite(magnitudes)
    if not cancels.any():
        return _replaced(f, values)
    checked_values(flat, roots[cancels], point, 0 * roots[cancels])  # Raises if the harm is done.
    where = at_leaves(cancels)
    careful = _replaced_exactly(ite(where, f, 0), values)
    result = flattened(store.codec, walk(careful, FRACTION), LEAF)
    roots, point = result.leaf_rows(), np.array([list(map(guess, result.levels))])
    checked_values(result, roots, point, 0 * roots)  # Raises if rounding the result has done harm.
    return ite(where, careful, _replaced(ite(where, 0, f), values))


def _is_bare_parameter(value: Operand) -> bool:
    """Putting an ordinary parameter in the place of another takes no arithmetic."""
    if isinstance(value, Diagram):
        rows = walk(value, FRACTION)
        return bool(rows["level"][-1] >= LINEAR) and rows["node"][:-1].tolist() == [ZERO, ONE]
    return isinstance(value, Expression) and [(len(names), factor) for names, factor in value.terms] == [(1, 1)]


def _guesser(numbers: dict[int, Any], values: Mapping[str, Operand]) -> Callable[[int], float]:
    """Return a function that gives each level its number, or else something a little below the mean of `numbers`."""
    given = [abs(number) for number in numbers.values() if number is not None and abs(number) < math.inf]
    given += [max(map(abs, leaves(g))) for g in values.values() if isinstance(g, Diagram) and g.is_numeric]  # type: ignore[arg-type, type-var]
    typical = sum(given) / len(given) if given else TYPICAL_VALUE

    def guess(level: int) -> float:
        if (number := numbers.get(level)) is not None:
            return number  # type: ignore[no-any-return]
        return (min(typical, 1) if level < LINEAR else typical) * (0.95 + 0.05 * math.sin(level))

    return guess


def _replaced_exactly(f: Diagram, values: Mapping[str, Operand]) -> Diagram:
    """Work in fractions, and round only the result."""
    manager, present = f._manager, parameters(f)
    packed = {name: pack(manager.constant(value)) for name, value in values.items() if name in present}
    twin = Manager(exact=True, node_limit=manager.node_limit)
    twin._store.names.declare_all(manager._store.names)
    return unpack(
        manager, pack(_replaced(unpack(twin, pack(f)), {name: unpack(twin, g) for name, g in packed.items()}))
    )


def _replaced(f: Diagram, values: Mapping[str, Operand]) -> Diagram:
    manager = f._manager
    store = manager._store

    # With every parameter given a number, no term is left to move.
    if len(values) > LONG_SUM and not all(isinstance(values.get(name), NUMBERS) for name in parameters(f)):
        made = _as_diagrams(manager, values) if has_long_sums(f) else None
        if made and all(value.is_constant and len(walk(value, FRACTION)) <= SPARSE_SUM for value in made.values()):
            return _term_by_term(f, made)
    try:
        return replace(f, store.names.parameter, values)
    except NotMultilinearError as error:
        # The nodes of p + q multiply p by q, although its terms do not. So only terms can tell whether p may be q.
        made = _as_diagrams(manager, values)
        if (
            store.names.has_probabilities
            and all(value.is_constant for value in made.values())
            and len(parameters(f)) <= FEW_PROBABILITIES
        ):
            with suppress(NotMultilinearError):
                return _term_by_term(f, made)
        raise error


def _as_diagrams(manager: Manager, values: Mapping[str, Operand]) -> dict[str, Diagram]:
    store = manager._store
    checked = {name: store.codec.value_of(name, x) if isinstance(x, NUMBERS) else x for name, x in values.items()}
    return {name: manager.constant(value) for name, value in checked.items() if store.names.parameter(name)}


def _term_by_term(f: Diagram, constants: dict[str, Diagram]) -> Diagram:
    known = {name: value.value for name, value in constants.items()}
    return map_leaves(lambda leaf: add_up(leaf._substituted_terms(known)) if isinstance(leaf, Expression) else leaf, f)
