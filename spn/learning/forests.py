"""Extremely randomised trees (Geurts, Ernst and Wehenkel): each node takes the best of a few random tests."""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inlined, kernel
from spn.base.arrays import Bools, Floats, Ints, Longs, offsets
from spn.model.forest import NO_TEST, Forest, passes
from spn.model.leaves.prior import LEAST_ROWS

_TRIES_A_COLUMN, _MOST_TRIES = 2, 24  # Tests at a node.
_PATIENCE = 3  # Times the tries, after which a node that nothing divides is a leaf.
_STEPS_A_SPREAD = 1e3  # Cuts and leaves are rounded to so fine a grid, which keeps them short in a file.
_MODULUS, _MULTIPLIER = 2**31 - 1, 48_271  # Of Park and Miller's generator, which costs next to nothing.


class Predictors(NamedTuple):
    """Complete rows, with what the trees need to know of their columns."""

    cells: Floats  # By column and row.
    is_named: Bools
    grid: Floats  # The steps in one unit.


class _Nodes(NamedTuple):
    tests: Ints
    values: Floats
    first: Longs  # A node has the rows from here to its `end`.
    end: Longs


def as_predictors(cells: Floats, sizes: Longs, is_named: Bools, spread: Floats) -> Predictors:
    grid = np.where(sizes > 0, 1.0, 10 ** np.ceil(np.log10(_STEPS_A_SPREAD / spread)).clip(0.0))
    return Predictors(np.ascontiguousarray(cells.T), is_named, grid)


def grow_forest(
    predictors: Predictors, column: int, size: int, samples: list[Longs], random: np.random.Generator
) -> Forest:
    """Grow a tree on each sample of rows, until a leaf's rows are few or agree in `column`, of `size` states."""
    rows, start = np.concatenate(samples), offsets([*map(len, samples)])
    room = 2 * len(rows)
    nodes = _Nodes(np.empty(room, dtype=np.int32), np.empty(room), *np.empty((2, room), dtype=np.int64))
    nodes.first[: len(samples)], nodes.end[: len(samples)] = start[:-1], start[1:]
    tries = min(_TRIES_A_COLUMN * len(predictors.cells), _MOST_TRIES)
    seed, counts, states = int(random.integers(1, _MODULUS)), np.zeros((2, size)), np.empty(size, dtype=np.uint32)
    rows, targets = rows.astype(np.uint32), predictors.cells[column, rows]
    count = _grow(predictors, column, rows, targets, len(samples), tries, seed, counts, states, nodes)
    tests, values, grid = nodes.tests[:count].copy(), nodes.values[:count], predictors.grid[column]
    return Forest(column, 1.0, tests, np.where(tests == NO_TEST, np.rint(values * grid) / grid, values))


@inlined
def _next(seed: int) -> int:
    return seed * _MULTIPLIER % _MODULUS


@inlined
def _below(seed: int, count: int) -> int:
    return seed * count >> 31


@kernel
def _grow(
    predictors: Predictors,
    column: int,
    rows: np.ndarray,
    targets: Floats,
    count: int,
    tries: int,
    seed: int,
    counts: Floats,
    states: np.ndarray,
    nodes: _Nodes,
) -> int:
    """Split the first `count` nodes, and then their children in turn. Return the number of nodes.

    A test is judged by how much it lowers the squared error: of the number, or of a flag for each state.
    """
    cells, is_named, grid = predictors
    whole, passed, node = counts[0], counts[1], 0
    while node < count:
        first, end = nodes.first[node], nodes.end[node]
        own_rows, own, size = rows[first:end], targets[first:end], end - first
        total, kinds, origin, is_pure = 0.0, 0, own[0], True
        for at in range(size):
            total += own[at] - origin
            is_pure &= own[at] == origin
            if len(whole):
                state = np.uint32(own[at])
                if whole[state] == 0.0:
                    states[kinds] = state
                    kinds += 1
                whole[state] += 1.0
        best, test, value, tried = -1.0, NO_TEST, 0.0, 0
        while not is_pure and size >= 2 * LEAST_ROWS and tried < (_PATIENCE * tries if test == NO_TEST else tries):
            tried += 1
            seed = _next(seed)
            other = _below(seed, len(cells) - 1)
            other += other >= column
            x, named, seed = cells[other], is_named[other], _next(seed)
            one = _below(seed, size)
            cut = x[own_rows[one]]
            if not named:  # Between two rows' cells, or just to one side of them if they are equal.
                seed = _next(seed)
                another = _below(seed, size - 1)
                apart, seed = (x[own_rows[another + (another >= one)]] - cut) * grid[other], _next(seed)
                share = seed / _MODULUS
                cut = np.floor(cut * grid[other] + (apart * share if apart != 0.0 else 0.5 - share)) / grid[other]
            taken, part = 0, 0.0
            if len(whole):
                for at in range(size):
                    is_taken = passes(x[own_rows[at]], cut, named)
                    taken += is_taken
                    passed[np.uint32(own[at])] += is_taken
                for at in range(kinds):
                    part += (passed[states[at]] * size - whole[states[at]] * taken) ** 2
                    passed[states[at]] = 0.0
            else:
                for at in range(size):
                    is_taken = passes(x[own_rows[at]], cut, named)
                    taken += is_taken
                    part += (own[at] - origin) * is_taken
                part = (part * size - total * taken) ** 2
            if LEAST_ROWS <= taken <= size - LEAST_ROWS and part > best * taken * (size - taken):
                best, test, value = part / (taken * (size - taken)), other, cut
        answer, most = origin + total / size, 0.0
        for at in range(kinds):
            seed = _next(seed)
            votes = whole[states[at]] + seed / _MODULUS  # The fraction breaks ties.
            if votes > most:
                answer, most = float(states[at]), votes
            whole[states[at]] = 0.0
        if test == NO_TEST:
            value = answer
        else:
            middle, x, named = 0, cells[test], is_named[test]
            for at in range(size):
                row, target = own_rows[at], own[at]
                own_rows[at], own[at] = own_rows[middle], own[middle]
                own_rows[middle], own[middle] = row, target
                middle += passes(x[row], value, named)
            nodes.first[count], nodes.end[count] = first, first + middle
            nodes.first[count + 1], nodes.end[count + 1] = first + middle, end
            count += 2
        nodes.tests[node], nodes.values[node] = test, value
        node += 1
    return count
