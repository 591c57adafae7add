"""Symbolic variable elimination: Algorithm 1 of Katague's thesis, for any non-negative factors."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import padd
from milp.decomposition import Path
from milp.linearization import Linearizer, Table
from milp.program import Program

Choices = Iterable[Iterable[str | padd.Diagram]]

# Solvers respect a column to about 1e-9 of its bound, so an objective this far below its own is in doubt.
RELATIVE_FLOOR = 1e-4
_UNDERFLOW = 1e-290


def eliminate(
    factors: Sequence[padd.Diagram],
    path: Path,
    choices: Choices,
    *,
    products: Mapping[str, Sequence[Table]] | None = None,
    ceiling: float = math.inf,
) -> Program:
    """Return a program whose optimum is the largest sum, over all variables, of the factors' product.

    The maximum is over `choices`: groups of parameters, or of their names, of which exactly one each is 1.
    They become the program's first columns, as binaries under their own names.

    Args:
        factors: Diagrams whose leaves are not negative at any choice. A leaf that is linear in one
            group costs one column for each leaf of the message that it meets.
        path: The order of the work, from `decompose`.
        products: Parameters that each stand for a product of tables, which as a leaf would be exponential.
        ceiling: A number that no leaf of any message exceeds at any choice. It tightens the columns.

    Raises:
        ValueError: a factor can be negative or has an unknown parameter, or the path does not fit.
    """
    linearizer = _linearizer(factors, choices, products or {}, ceiling)
    last = deque(_pass_messages(factors, path, linearizer), maxlen=1)
    if last and not last[0].is_constant:
        raise ValueError(f"the path does not sum out {last[0].variable} after its last factor")
    largest = linearizer.set_objective(last[0].value if last else 1.0)
    return replace(linearizer.builder.build(), floor=max(RELATIVE_FLOOR * largest, _UNDERFLOW))


def messages(factors: Sequence[padd.Diagram], path: Path, choices: Choices) -> list[padd.Diagram]:
    """Return the message that leaves each cluster in `eliminate`. Its parameters name columns."""
    return list(_pass_messages(factors, path, _linearizer(factors, choices, {}, math.inf)))


def _linearizer(
    factors: Sequence[padd.Diagram], choices: Choices, products: Mapping[str, Sequence[Table]], ceiling: float
) -> Linearizer:
    groups, m = _named(choices), factors[0].manager if factors else padd.Manager()
    binary = frozenset(name for group in groups for name in group if name in m and m.is_binary(name))
    return Linearizer(groups, binary, products, ceiling)


def _pass_messages(factors: Sequence[padd.Diagram], path: Path, linearizer: Linearizer) -> Iterator[padd.Diagram]:
    if sorted(index for cluster in path.clusters for index in cluster.factors) != list(range(len(factors))):
        raise ValueError("the path must hold each factor exactly once")
    if not factors:
        return
    message = factors[0].manager.constant(1)
    summed: set[str] = set()
    later = [cluster.variables for cluster in path.clusters[1:]]
    for cluster, following in zip(path.clusters, [*later, ()], strict=True):
        if not summed.isdisjoint(cluster.variables):
            raise ValueError(f"the clusters that hold {min(summed & set(cluster.variables))} are not adjacent")
        finished = set(cluster.variables).difference(following)
        # A last factor of plain numbers needs no column, nor any Python.
        weight = message.manager.constant(1)
        for index in cluster.factors:
            if index == cluster.factors[-1] and _is_numeric(factors[index]):
                weight = factors[index]
            else:
                message = padd.apply(linearizer.multiply, message, factors[index])
        message = padd.contract(message, weight, finished)
        summed |= finished
        yield message


def _is_numeric(factor: padd.Diagram) -> bool:
    return all(not isinstance(leaf, padd.Expression) and leaf >= 0 for leaf in padd.leaves(factor))


def _named(choices: Choices) -> list[list[str]]:
    groups = [[_name(member) for member in group] for group in choices]
    if not all(groups):
        raise ValueError("a group of choices is empty, so none of it can be 1")
    for name, count in Counter(name for group in groups for name in group).most_common(1):
        if count > 1:
            raise ValueError(f"the parameter {name} is listed {count} times among the choices")
    return groups


def _name(member: str | padd.Diagram) -> str:
    if isinstance(member, str):
        return member
    match padd.terms(member.value) if member.is_constant else ():
        case [((name,), 1)]:
            return str(name)
    raise ValueError(f"a choice must be a parameter or its name, not {member}")
