"""The extremes of a diagram's leaves, over a box of parameters in which some groups may have to add up to 1."""

import math
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from padd.core import operators, tuning
from padd.core.names import kind_at, listed
from padd.core.nodes import FRACTION, LEAF, LINEAR, ONE, WANTED, ZERO
from padd.core.store import Store
from padd.diagram import Diagram, in_fixed_order, manager_of, walk
from padd.errors import LimitError
from padd.expression import HEAVY_CANCELLATION, NUMBERS, Number
from padd.numerics.polynomials import Polynomials, flattened
from padd.numerics.precision import as_floats, checked_values, rough_values
from padd.numerics.vertices import Array, Groups, Intervals, VertexSearch
from padd.plumbing.records import Longs, Records
from padd.structure.assembly import assemble

Box = Mapping[str, Any]
GROUP_TOLERANCE = 1e-9  # How far a group's intervals may miss a sum of 1, and a leaf may miss being linear in it.


class _Domain(NamedTuple):
    """Parameters by their levels."""

    intervals: dict[int, list[Any]]
    groups: list[list[int]]


class _Part(NamedTuple):
    """Some symbolic leaves: their places among all the leaves, and their rows `roots`."""

    leaves: Longs
    flat: Polynomials
    roots: Longs
    levels: list[int]  # Of the columns of `box`.
    box: Intervals
    groups: Groups


class _Leaves(NamedTuple):
    rows: Records  # Of the decisions and the leaves.
    values: Array  # By leaf. It is 0 for a symbolic one.
    is_number: Array
    parts: list[_Part]


@in_fixed_order
def bounds(f: Diagram, box: Box | None = None, groups: Iterable[Iterable[str]] = ()) -> tuple[Number, Number]:
    """Return the least and the greatest value of `f`, over all assignments and all parameters in `box`.

    `box` gives each parameter `(lowest, highest)` or one number. Probabilities and binary parameters that it leaves
    out range from 0 to 1. The parameters of each of `groups` add up to 1, and no term may have two of them.
    Both values are attained. The problem is NP-hard, so time can be exponential in a leaf's parameters.
    """
    _, values, is_number, parts = _leaves(f, box, groups)
    found = [values[is_number], *(_extremes(part, sign, as_one=True)[0] for part in parts for sign in (-1, 1))]
    coerce, values = f._manager._store.codec.coerce, np.concatenate(found)
    return coerce(values.min()) + 0, coerce(values.max()) + 0


def min_leaves(f: Diagram, box: Box | None = None, groups: Iterable[Iterable[str]] = ()) -> Diagram:
    """Return the numeric diagram of each leaf's least value. `box` and `groups` are as in `bounds`."""
    return _extreme_leaves(f, box, groups, -1)


def max_leaves(f: Diagram, box: Box | None = None, groups: Iterable[Iterable[str]] = ()) -> Diagram:
    """Return the numeric diagram of each leaf's greatest value. `box` and `groups` are as in `bounds`."""
    return _extreme_leaves(f, box, groups, 1)


def argmin_leaves(f: Diagram, box: Box | None = None, groups: Iterable[Iterable[str]] = ()) -> dict[str, Diagram]:
    """Return for each parameter the numeric diagram of its value where each leaf is least, as `substitute` takes it."""
    return _extreme_points(f, box, groups, -1)


def argmax_leaves(f: Diagram, box: Box | None = None, groups: Iterable[Iterable[str]] = ()) -> dict[str, Diagram]:
    """As `argmin_leaves`, for where each leaf is greatest."""
    return _extreme_points(f, box, groups, 1)


@in_fixed_order
def _extreme_leaves(f: Diagram, box: Box | None, groups: Iterable[Iterable[str]], sign: int) -> Diagram:
    rows, values, _, parts = _leaves(f, box, groups)
    for part in parts:
        values[part.leaves] = _extremes(part, sign)[0]
    return assemble(f._manager, rows, rows["level"] >= LEAF, values)


@in_fixed_order
def _extreme_points(f: Diagram, box: Box | None, groups: Iterable[Iterable[str]], sign: int) -> dict[str, Diagram]:
    rows, numbers, _, parts = _leaves(f, box, groups)
    columns: dict[int, Array] = {}
    for part in parts:
        _, points, point_of = _extremes(part, sign)
        for level, values in zip(part.levels, points[point_of].T, strict=True):
            if level not in columns:
                columns[level] = np.full_like(numbers, values[0])  # For the leaves that lack the parameter.
            columns[level][part.leaves] = values
    by_level, is_leaf = f._manager._store.names.by_level, rows["level"] >= LEAF
    return {by_level[level]: assemble(f._manager, rows, is_leaf, values) for level, values in columns.items()}


def _domain(store: Store, box: Box | None, groups: Iterable[Iterable[str]]) -> _Domain:
    domain = _Domain(
        {store.names.parameter(name): _interval(store, name, ends) for name, ends in (box or {}).items()}, []
    )
    grouped: set[str] = set()
    for group in groups:
        if isinstance(group, str):
            raise TypeError(f"groups must be a list of lists of names, but it holds the name {group!r}")
        levels = list(map(store.names.parameter, names := listed(group)))
        for name, level in zip(names, levels, strict=True):
            if name in grouped:
                raise ValueError(f"the parameter {name!r} stands twice among the groups")
            grouped.add(name)
            domain.intervals.setdefault(level, _interval(store, name, (0, 1)))
        if len({kind_at(level) == "binary" for level in levels}) > 1:
            raise ValueError(f"the group {names} has both binary parameters and others")
        least, most = (sum(domain.intervals[level][end] for level in levels) for end in (0, 1))
        if least > 1 + GROUP_TOLERANCE or most < 1 - GROUP_TOLERANCE:
            raise ValueError(f"the group {names} cannot add up to 1: its sum is from {float(least)} to {float(most)}")
        domain.groups.append(levels)
    return domain


def _interval(store: Store, name: str, ends: Any) -> list[Number]:
    ends = [store.codec.value_of(name, end) for end in ([ends] * 2 if isinstance(ends, NUMBERS) else ends)]
    if len(ends) != 2 or not -math.inf < ends[0] <= ends[1] < math.inf:
        raise ValueError(f"{name!r} needs a finite interval (lowest, highest), not {tuple(ends)}")
    return ends  # type: ignore[no-any-return]


def _leaves(f: Diagram, box: Box | None, groups: Iterable[Iterable[str]]) -> _Leaves:
    store = manager_of(f)._store
    domain = _domain(store, box, groups)
    with store.lock:
        rows = walk(f)
        ends = rows["level"] >= LEAF
        nodes, is_number = rows["node"][ends], rows["level"][ends] >= FRACTION
        values = np.zeros(len(nodes), object if store.codec.exact else float)
        values[is_number] = store.codec.decode_all(nodes[is_number])
        parts = [] if f.is_numeric else list(_symbolic_parts(store, f._node, nodes, np.flatnonzero(~is_number)))
    return _Leaves(rows, values, is_number, [_checked_part(store, domain, *part) for part in parts])


def _checked_part(store: Store, domain: _Domain, leaves: Longs, flat: Polynomials, roots: Longs) -> _Part:
    part = _Part(leaves, flat, roots, *_columns(store, flat.levels, domain))
    if not flat.is_exact and not np.isfinite(flat.numbers).all():
        raise ValueError("a leaf with parameters has an infinite coefficient, so it has no range")
    for group in part.groups:
        if not _is_linear(flat, roots, len(part.levels), group):
            names = [store.names.by_level[part.levels[column]] for column in group.tolist()]
            raise ValueError(f"a leaf multiplies parameters of the group {names}, so no vertex need be extreme")
    return part


def _extremes(part: _Part, sign: int, as_one: bool = False) -> tuple[Array, Array, Longs]:
    """Return each leaf's greatest value or, with a `sign` of -1, its least; some points; and which of them gives it.

    With `as_one`, only the best of the leaves is sure to reach its extreme.
    """
    flat, roots, box = part.flat._replace(numbers=sign * part.flat.numbers), part.roots, part.box
    found = None if part.groups else _at_every_corner(flat, roots, box)
    values, points, point_of = found or _greatest(flat, roots, box, part.groups, as_one)
    return sign * values, points, point_of


def _at_every_corner(flat: Polynomials, roots: Longs, box: Intervals) -> tuple[Array, Array, Longs] | None:
    """Do what `_greatest` does without a search, if there are few corners."""
    columns = len(box.least)
    if flat.is_exact or len(flat.rows) << columns > tuning.FEW_CORNER_VISITS:
        return None
    corners = np.arange(1 << columns)
    points = np.where(corners[:, np.newaxis] >> np.arange(columns) & 1, box.most, box.least)
    try:
        values = checked_values(flat, np.tile(roots, len(corners)), points, corners.repeat(len(roots)))
    except ValueError:  # A corner without digits may be one that the search never needs.
        return None
    values = values.reshape(len(corners), -1)
    return values.max(axis=0), points, values.argmax(axis=0)


def _symbolic_parts(
    store: Store, root: int, nodes: Records, leaves: Longs
) -> Iterator[tuple[Longs, Polynomials, Longs]]:
    """Yield the leaves all together or, if they have too many parameters for that, one by one. With each, its rows."""
    rows = store.table.walk(root, FRACTION)
    by_node = np.argsort(rows["node"])
    roots = by_node[np.searchsorted(rows["node"][by_node], nodes[leaves])]
    flat = flattened(store.codec, rows, LEAF)
    if len(flat.levels) * len(leaves) <= tuning.INPUTS_PER_ROW * len(rows):
        yield leaves, flat, roots
        return
    for leaf in leaves.tolist():
        flat = flattened(store.codec, store.table.walk(nodes[leaf].item(), FRACTION))
        yield np.array([leaf]), flat, np.array([len(flat.rows) - 1])


def _columns(store: Store, own: list[int], domain: _Domain) -> tuple[list[int], Intervals, Groups]:
    """Return the levels `own` and then the other members of their groups, with their box and groups."""
    column = {level: place for place, level in enumerate(own)}
    touched = [group for group in domain.groups if not column.keys().isdisjoint(group)]
    groups = [np.array([column.setdefault(level, len(column)) for level in group]) for group in touched]
    for level in column:
        if level not in domain.intervals and kind_at(level) == "ordinary":
            raise ValueError(f"the box has no interval for the parameter {store.names.by_level[level]!r}")
    ends = np.array([domain.intervals.get(level, (0, 1)) for level in column], object if store.codec.exact else float)
    return list(column), Intervals(*ends.T.copy()), groups


def _is_linear(flat: Polynomials, roots: Longs, columns: int, group: Longs) -> bool:
    """Test at random points whether the leaves are linear in a group. Rounding hides any exact sign of it."""
    points = np.tile(np.random.default_rng(0).uniform(0.25, 0.75, columns), (3, 1))
    points[:, group] *= np.array([[0], [0.5], [1]])
    values, magnitudes = rough_values(flat, np.tile(roots, 3), points, np.repeat(np.arange(3), len(roots)))
    start, middle, end = values.reshape(3, -1)
    return bool((abs(start - 2 * middle + end) <= GROUP_TOLERANCE * magnitudes.reshape(3, -1).max(axis=0)).all())


def _greatest(
    flat: Polynomials, roots: Longs, box: Intervals, groups: Groups, as_one: bool
) -> tuple[Array, Array, Longs]:
    """Return each root's greatest value, some points, and which of them gives it."""
    search = _searched(flat, roots, box, groups, as_one)
    points, point_of = search.points()
    if flat.is_exact:
        return search.values, points, point_of
    # Where floats cancel, they may have picked the wrong vertex.
    corner = np.where(abs(box.least) > abs(box.most), box.least, box.most)[np.newaxis]
    magnitudes = rough_values(flat, roots.copy(), corner, np.zeros_like(roots))[1]
    rival = search.values.max() if as_one else search.values
    unsure = np.flatnonzero(~(magnitudes / HEAVY_CANCELLATION <= np.maximum(abs(rival), rival - search.values)))
    if len(unsure) and _may_cancel(flat, box, magnitudes.max()):
        checked_values(flat, roots[unsure], points, point_of[unsure])  # Raises now, if it would after a long search.
        again = _searched_exactly(flat, roots[unsure], box, groups, as_one)
        more, more_of = again.points()
        points, point_of[unsure] = np.vstack([points, as_floats(more)]), len(points) + more_of
    order, values = np.argsort(point_of, kind="stable"), np.empty(len(roots))
    values[order] = checked_values(flat, roots[order], points, point_of[order])
    return values, points, point_of


def _may_cancel(flat: Polynomials, box: Intervals, magnitude: float) -> bool:
    """Tell whether rounding can mislead the search: not if slopes are plain coefficients, or nothing is rounded."""
    level, numbers = flat.rows["level"], flat.numbers
    slopes = flat.rows["high"][(level >= LINEAR) & (level < FRACTION)]
    is_linear = not len(slopes) or (flat.levels[0] >= LINEAR and (level[slopes] >= FRACTION).all())
    has_one_sign = numbers.min() * numbers.max() >= 0 and box.least.min() >= 0
    is_whole = magnitude < 2**operators.EXACT_BITS and all((array % 1 == 0).all() for array in (numbers, *box))
    return not (is_linear or has_one_sign or is_whole)


def _searched(flat: Polynomials, roots: Longs, box: Intervals, groups: Groups, as_one: bool) -> VertexSearch:
    search = VertexSearch(flat, roots, box, groups, as_one)
    if len(search.unsettled) and (stable := _as_probabilities(flat, roots, box)):
        search = VertexSearch(*stable, box, groups, as_one)
    return search.finished()


def _searched_exactly(flat: Polynomials, roots: Longs, box: Intervals, groups: Groups, as_one: bool) -> VertexSearch:
    """Search floats as fractions. That is slow, and needless if their terms have one sign once rewritten exactly."""
    exact = np.vectorize(Fraction, [object])
    flat = flat._replace(numbers=exact(flat.numbers))
    if stable := _as_probabilities(flat, roots, box):
        flat, roots = stable
        if flat.numbers.min() * flat.numbers.max() >= 0:
            return VertexSearch(flat._replace(numbers=as_floats(flat.numbers)), roots, box, groups, as_one).finished()
    return VertexSearch(flat, roots, Intervals(*map(exact, box)), groups, as_one).finished()


def _as_probabilities(flat: Polynomials, roots: Longs, box: Intervals) -> tuple[Polynomials, Longs] | None:
    """Return the same leaves with every parameter a probability, whose intervals are far tighter, unless they grow."""
    if flat.levels[-1] < LINEAR or (box.least < 0).any() or (box.most > 1).any():
        return None
    rows, is_number = flat.rows.copy(), flat.rows["level"] >= FRACTION
    store = Store(flat.is_exact, tuning.CONVERSION_GROWTH * (len(rows) + len(flat.levels)))
    is_linear = np.array(flat.levels) >= LINEAR
    levels = np.where(is_linear, LINEAR, LEAF) + 2 * np.arange(len(flat.levels))
    made, is_term = np.where(rows["level"] < LEAF, ZERO, WANTED).astype(np.int32), ~is_number & (rows["level"] >= LEAF)
    rows["level"][is_term] = levels[rows["node"][is_term]]
    made[is_number] = list(map(store.codec.encode_number, flat.numbers[is_number].tolist()))
    store.table.build(rows, made)
    entries = tuple(
        [(level, store.table.make(level - LINEAR + LEAF, ZERO, ONE), ONE) for level in levels[is_linear].tolist()]
    )
    try:
        nodes = [store.engine.run(operators.COMPOSE, node, entries=entries) for node in made[roots].tolist()]
    except LimitError:
        return None
    store.table.block, moved = store.table.compacted(nodes)
    rows = store.table.rows()
    converted = flattened(store.codec, rows)
    rows["node"] = (rows["level"] - LEAF) // 2
    return converted._replace(levels=(LEAF + 2 * np.arange(len(flat.levels))).tolist()), moved[nodes].astype(np.int64)
