"""The recursion behind LearnSPN and LearnSPF: products of independent columns, sums of similar rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from spn.base.arrays import Longs

Node = TypeVar("Node")
Partition = Callable[[Longs, Longs], Sequence[Longs]]


class _Slice(NamedTuple):
    rows: Longs
    columns: Longs
    under_sum: bool | None  # None at the root.


class _Join(NamedTuple):
    is_sum: bool
    first: int  # Its children are the finished nodes from this position on.
    rows: int


def grow(
    shape: tuple[int, int],
    *,
    split: Partition,
    cluster: Partition,
    leaf: Callable[[Longs, Longs], Node],
    product: Callable[[list[Node]], Node],
    mixture: Callable[[list[Node], list[int]], Node],
    report: Callable[[float], None] | None = None,
) -> Node:
    """Learn a tree over a table of this shape and return its root. Only the arguments see the data.

    The first three take a slice of the table, as an array of row numbers and one of column numbers.

    Args:
        split: partitions two or more columns into independent groups. One group means that there are none,
            and no group means to fit the slice as a leaf at once.
        cluster: partitions the rows of a slice that did not split. One group means to stop there.
        leaf: fits a slice that was divided neither way, which may have several columns.
        product: joins children over disjoint columns.
        mixture: joins children over the same columns, given the number of rows of each.
            A sum directly below a sum is merged into it.
        report: is told the share of the table's cells that is finished.
    """
    todo: list[_Slice | _Join] = [_Slice(np.arange(shape[0]), np.arange(shape[1]), None)]
    nodes: list[Node] = []
    sizes: list[int] = []
    finished_cells = 0
    while todo:
        step = todo.pop()
        if isinstance(step, _Join):
            children, counts = nodes[step.first :], sizes[step.first :]
            nodes[step.first :] = [mixture(children, counts) if step.is_sum else product(children)]
            sizes[step.first :] = [step.rows]
            continue
        rows, columns, under_sum = step
        may_split = len(columns) > 1 and under_sum is not False  # A product's children are split already.
        groups = _filled(split(rows, columns)) if may_split else [columns]
        if len(groups) > 1:
            todo.append(_Join(False, len(nodes), len(rows)))
            todo += [_Slice(rows, group, False) for group in reversed(groups)]
        elif groups and len(groups := _filled(cluster(rows, columns))) > 1:
            if not under_sum:
                todo.append(_Join(True, len(nodes), len(rows)))
            todo += [_Slice(group, columns, True) for group in reversed(groups)]
        else:
            nodes.append(leaf(rows, columns))
            sizes.append(len(rows))
            finished_cells += len(rows) * len(columns)
            if report:
                report(finished_cells / max(shape[0] * shape[1], 1))
    return nodes[0]


def _filled(groups: Sequence[Longs]) -> list[Longs]:
    return [group for group in groups if len(group)]


def by_label(items: Longs, labels: Longs) -> list[Longs]:
    """Group rows or columns by their labels, such as those of a clustering or of connected components."""
    order = np.argsort(labels, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(labels[order])) + 1)
