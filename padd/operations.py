"""Operations that make diagrams from diagrams, in the engine."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from padd.categorical import Categorical
from padd.core import operators
from padd.core.engine import Entry
from padd.core.names import listed
from padd.core.nodes import LEAF, LINEAR, ONE, ZERO
from padd.core.states import State
from padd.core.store import Store
from padd.diagram import BOOL_OPERAND, Diagram, Operand, manager_of
from padd.expression import NUMBERS, as_bit
from padd.manager import Manager
from padd.plumbing.folding import balanced_fold


def _pointwise(op: int, *operands: Operand) -> Diagram:
    manager = manager_of(*operands)
    return manager._diagram(manager._call, op, *operands)


def ite(condition: Operand, then: Operand, otherwise: Operand) -> Diagram:
    """Return `then` where the 0/1 diagram `condition` is 1, and `otherwise` elsewhere."""
    return _pointwise(operators.ITE, condition, then, otherwise)


def minimum(f: Operand, g: Operand) -> Diagram:
    """Return the smaller of two numeric diagrams at each assignment."""
    return _pointwise(operators.MINIMUM, f, g)


def maximum(f: Operand, g: Operand) -> Diagram:
    """Return the larger of two numeric diagrams at each assignment."""
    return _pointwise(operators.MAXIMUM, f, g)


def equal(f: Operand | Categorical, g: Operand | Categorical | State) -> Diagram:
    """Return the 0/1 diagram of where `f` and `g` have the same leaf, numeric or symbolic."""
    if isinstance(f, Categorical) or isinstance(g, Categorical):
        return f == g  # type: ignore[return-value]
    return _pointwise(operators.EQUAL, f, g)


def sum(operands: Iterable[Operand]) -> Diagram:
    """Add up diagrams, numbers and expressions, of which at least one is a diagram."""
    return _combine_all(operator.add, operands)


def product(operands: Iterable[Operand]) -> Diagram:
    """Multiply diagrams, numbers and expressions, of which at least one is a diagram."""
    return _combine_all(operator.mul, operands)


def _combine_all(combine: Callable[[Diagram, Diagram], Diagram], operands: Iterable[Operand]) -> Diagram:
    operands = list(operands)
    manager = manager_of(*operands)
    layer = [
        operand if isinstance(operand, Diagram) else manager._diagram(manager._node, operand) for operand in operands
    ]
    return balanced_fold(combine, layer, layer[0])


def at_least(count: int, conditions: Iterable[Operand]) -> Diagram:
    """Return the 0/1 diagram of where `count` or more of the 0/1 `conditions` hold: a k-out-of-n gate.

    It equals `sum(conditions) >= count`, but never tells larger sums apart, and so takes time in proportion to k * n.
    """
    count, conditions = operator.index(count), list(conditions)
    manager = manager_of(*conditions)
    never, always = manager.constant(0), manager.constant(1)
    parts = sorted((always & part for part in conditions), key=lambda part: part._field("level"))
    reached = [always] + [never] * min(max(count, 0), len(parts) + 1)  # By how many of the parts so far hold.
    for done in range(1, len(parts) + 1):  # From the lowest up, so that each step adds nodes only at the top.
        for held in range(min(done, len(reached) - 1), max(count - (len(parts) - done), 1) - 1, -1):
            reached[held] |= parts[-done] & reached[held - 1]
    return reached[-1]


def without_spare_codes(store: Store, node: int, names: Iterable[str]) -> int:
    """Return `node` with 0 at those codes of the variables `names` that only repeat their last state."""
    mask = ONE
    for name in sorted(store.names.categoricals.keys() & names, key=store.names.variable, reverse=True):
        states, rest = store.names.categoricals[name], mask
        for level, bit in zip(store.names.bits(name)[::-1], states.code(states.count - 1)[::-1], strict=True):
            mask = store.table.make(level, rest, mask) if bit else store.table.make(level, mask, ZERO)
    return node if mask == ONE else store.engine.run(operators.DOT, node, mask)


def _eliminate(op: int, f: Operand, g: Operand, names: str | Iterable[str]) -> Diagram:
    manager, eliminated = manager_of(f, g), listed(names)
    store = manager._store

    def work() -> int:
        levels: Iterable[int] = sorted(set(map(store.names.variable, eliminated)))
        first, second = manager._node(f), manager._node(g)
        if op != operators.SUM_OUT:
            manager._need_numeric(first, "eliminating by maximum or minimum")
        if store.names.categoricals:
            levels = store.names.whole(levels)
            second = without_spare_codes(store, second, eliminated) if op == operators.SUM_OUT else second
        return store.engine.run(op, first, second, ZERO, ZERO, tuple([(level, ZERO, ZERO) for level in levels]))

    return manager._diagram(work)


def marginalize(f: Diagram, names: str | Iterable[str]) -> Diagram:
    """Sum the variables `names` out of `f`. One that `f` does not test multiplies it by its number of states."""
    return _eliminate(operators.SUM_OUT, f, 1, names)


def contract(f: Operand, g: Operand, names: str | Iterable[str]) -> Diagram:
    """Return `marginalize(f * g, names)` without building the product."""
    return _eliminate(operators.SUM_OUT, f, g, names)


def max_out(f: Diagram, names: str | Iterable[str]) -> Diagram:
    """Eliminate the variables `names` from a numeric diagram by taking the maximum over them."""
    return _eliminate(operators.MAX_OUT, f, 0, names)


def min_out(f: Diagram, names: str | Iterable[str]) -> Diagram:
    """Eliminate the variables `names` from a numeric diagram by taking the minimum over them."""
    return _eliminate(operators.MIN_OUT, f, 0, names)


def replace(f: Diagram, level_of: Callable[[str], int], replacements: Mapping[str, Any]) -> Diagram:
    """Replace variables and parameters at once. `level_of` refuses names of the wrong kind."""
    manager = f._manager

    def work() -> int:
        entries: list[Entry] = []
        for name, value in replacements.items():
            level = level_of(name)
            if level >= LINEAR:
                number_or_more = manager._store.codec.value_of(name, value) if isinstance(value, NUMBERS) else value
                entries.append((level, manager._node(number_or_more), ONE))
            elif level >= LEAF:
                entries.append(chance_entry(manager, name, value))
            elif name in manager._store.names.categoricals:
                bits = enumerate(_code_nodes(manager[name], value), level)
                entries += [(bit, node, operators.NO_COMPLEMENT) for bit, node in bits]
            else:
                node = as_bit(name, value) if isinstance(value, NUMBERS) else manager._node(value)
                manager._need_boolean(node)
                entries.append((level, node, operators.NO_COMPLEMENT))
        return manager._store.engine.run(operators.COMPOSE, f._node, ZERO, ZERO, ZERO, tuple(sorted(entries)))

    return manager._diagram(work)


def chance_entry(manager: Manager, name: str, chance: Operand) -> Entry:
    """Return the row of a mapping that weighs the high child of the nodes of `name` by `chance`."""
    store = manager._store
    node = manager._node(store.codec.value_of(name, chance) if isinstance(chance, NUMBERS) else chance)
    return store.names.level(name), node, store.engine.run(operators.DOT, ONE, ONE, node, store.codec.encode(-1))


def _code_nodes(variable: Categorical, value: Any) -> list[int]:
    """Return the node for each bit of `variable` when it is in a state, or follows another variable."""
    store, states = variable.manager._store, variable._states
    if not isinstance(value, Categorical):
        return states.code(states.position(variable.name, value))
    if value.manager is not variable.manager or value._states != states:
        raise ValueError(f"only a variable of the same manager with {states} can replace {variable.name!r}")
    return [store.table.make(level, ZERO, ONE) for level in store.names.bits(value.name)]


def restrict(f: Diagram, assignment: Mapping[str, State]) -> Diagram:
    """Fix variables at 0 or 1, and categorical ones at a state."""
    return replace(f, manager_of(f)._store.names.variable, assignment)


def compose(f: Diagram, conditions: Mapping[str, Operand | Categorical | State]) -> Diagram:
    """Replace variables by 0/1 diagrams, and categorical ones by others with the same states, all at once."""
    names = manager_of(f)._store.names
    if any(type(value) is bool and name not in names.categoricals for name, value in conditions.items()):
        raise TypeError(BOOL_OPERAND)
    return replace(f, names.variable, conditions)


def derivative(f: Diagram, name: str) -> Diagram:
    """Return the partial derivative of every leaf by the parameter `name`."""
    store = manager_of(f)._store

    def work() -> int:
        entries = ((store.names.parameter(name), store.codec.encode(-1), ZERO),)
        return store.engine.run(operators.DERIVE, f._node, entries=entries)

    return f._manager._diagram(work)
