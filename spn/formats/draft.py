"""Nodes whose leaves carry data values, so that a variable's states are known only once all are read."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.base.errors import NodeError
from spn.base.text import FileError, quoted
from spn.formats import blocks
from spn.formats.entries import Ragged, refuse
from spn.model.builder import implied_cell_limit
from spn.model.leaves.gaussian import Gaussian
from spn.model.leaves.histogram import Histogram, LibraryHistogram
from spn.model.network import Network
from spn.model.variables import MAX_STATES, Variable

TREE_LAYOUT = "a Chow-Liu tree needs a parent and a 2 by 2 table of log-probabilities for each variable"
_ONE_EACH = "this leaf needs one probability for each of its distinct categories"
_NO_NODES = np.empty(0, dtype=np.int64)


class _Tables(NamedTuple):
    """Discrete leaves. A `node` is the file's, for messages; the parts of a Chow-Liu leaf have ids of their own."""

    id: Longs
    node: Longs
    variable: Longs
    length: Longs
    labels: Longs
    values: Floats


class Draft:
    """Collects the nodes of a file, a kind at a time. They are numbered from 0, and a fault is a `NodeError`."""

    def __init__(self) -> None:
        self._inner: list[blocks.NodeBlock] = []
        self._densities: list[blocks.NodeBlock] = []
        self._tables = [_Tables(_NO_NODES, _NO_NODES, _NO_NODES, _NO_NODES, _NO_NODES, np.empty(0))]
        self._counting: list[tuple[Longs, Longs, Ragged, Ragged]] = []
        self._spare = -1  # The next id for a node that the file does not have.

    def sums(self, node: Longs, children: Ragged, weights: Ragged) -> None:
        refuse(node, children.length != weights.length, "a sum needs one weight for each child")
        self._inner.append(blocks.sums(node, node, *children, weights.values))

    def products(self, node: Longs, children: Ragged) -> None:
        self._inner.append(blocks.products(node, node, *children))

    def categoricals(self, node: Longs, variable: Longs, probabilities: Ragged, labels: Ragged | None = None) -> None:
        refuse(node, probabilities.length != (labels or probabilities).length, _ONE_EACH)
        own = probabilities.place if labels is None else labels.values
        self._tables.append(_Tables(node, node, variable, probabilities.length, own, probabilities.values))

    def bernoullis(self, node: Longs, variable: Longs, p: Floats) -> None:
        self.categoricals(node, variable, Ragged.of(1 - p, p))

    def gaussians(self, node: Longs, variable: Longs, mean: Floats, deviation: Floats) -> None:
        self._add_densities(Gaussian.kind, node, variable, Ragged.of(mean, deviation))

    def uniforms(self, node: Longs, variable: Longs, start: Floats, width: Floats) -> None:
        single = f"it was fitted to the single value {start[(width == 0).argmax()]:g}, and has no density"
        advice = "learn that column with Gaussian or categorical leaves"
        refuse(node, width == 0, f"this uniform leaf has zero width: {single}; {advice}")
        refuse(node, ~(width > 0), "a uniform leaf needs a positive width")
        end = np.nextafter(start + width, np.inf)  # It includes its right end, which a bin does not.
        self._add_densities(Histogram.kind, node, variable, Ragged.of(start, end, 1 / width))

    def histograms(self, node: Longs, variable: Longs, breaks: Ragged, heights: Ragged, may_count: Bools) -> None:
        """One that `may_count` stands for a height at each whole number, if its variable's other leaves agree."""
        refuse(node, breaks.length != heights.length + 1, "a histogram needs one more break than densities")
        left, right = breaks.pairs()
        is_rising = (heights.tally(left < right) == heights.length) & (heights.length > 0)
        counts = may_count & is_rising & (breaks.tally(breaks.values % 1 != 0) == 0)
        self._counting.append((node[counts], variable[counts], breaks.select(counts), heights.select(counts)))
        self._add_histograms(node[~counts], variable[~counts], breaks.select(~counts), heights.select(~counts))

    def trees(self, node: Longs, scope: Ragged, parents: Ragged, logs: Ragged) -> None:
        """Add Chow-Liu trees as plain nodes. A variable has four logs, by its parent's state and then its own."""
        is_uneven = (scope.length != parents.length) | (4 * scope.length != logs.length)
        refuse(node, is_uneven | (logs.tally(logs.values >= 700) > 0), TREE_LAYOUT)
        owner, is_root, above = node[scope.owner], parents.values == -1, _parent_places(node, parents)
        tables, degree = np.exp(logs.values).reshape(-1, 2, 2), np.bincount(above[~is_root], minlength=len(above))
        # By variable and state: the indicator, its product with the subtrees, and the subtree given the parent.
        indicator, branch, subtree = self._spare - np.arange(6 * len(above)).reshape(3, -1, 2)
        subtree[is_root, 0], self._spare = node, self._spare - 6 * len(above)
        by_parent = np.flatnonzero(~is_root)[np.argsort(above[~is_root], kind="stable")]
        forks = degree > 0
        for state in 0, 1:
            self._add_binary(indicator[forks, state], owner[forks], scope.values[forks], np.eye(2)[state])
            factors = Ragged.of(indicator[forks, state]).then(Ragged(degree[forks], subtree[by_parent, state]))
            self._inner.append(blocks.products(branch[forks, state], owner[forks], *factors))
            inner, outer = (own & ~(is_root & (state == 1)) for own in (forks, ~forks))
            terms = Ragged.of(*branch[inner].T)
            self._inner.append(blocks.sums(subtree[inner, state], owner[inner], *terms, tables[inner, state].ravel()))
            self._add_binary(subtree[outer, state], owner[outer], scope.values[outer], tables[outer, state])

    def to_network(self, names: Sequence[str] | None = None) -> Network:
        """Return the network. Its leaves' variables are positions in `names`, or else column numbers."""
        continuous = np.concatenate([_NO_NODES, *(own.variable for own in self._densities)])
        for node, variable, breaks, heights in self._counting:
            real = np.isin(variable, continuous)
            self._add_histograms(node[real], variable[real], breaks.select(real), heights.select(real))
            self._add_counts(node[~real], variable[~real], breaks.select(~real), heights.select(~real))
        tables = _Tables(*map(np.concatenate, zip(*self._tables, strict=True)))
        for own in self._densities:
            is_mixed = np.isin(own.variable, tables.variable)
            refuse(own.line, is_mixed, "this leaf's variable has both discrete and continuous leaves")
        columns = np.union1d(continuous, tables.variable)
        leaves, states = _lay_out(tables._replace(variable=columns.searchsorted(tables.variable)), len(columns))
        densities = [own._replace(variable=columns.searchsorted(own.variable)) for own in self._densities]
        used = [f"x{column}" if names is None else names[column] for column in columns.tolist()]
        try:
            return blocks.network_of_blocks(
                blocks.join_blocks([leaves, *densities, *self._inner]), [*map(Variable, used, states)]
            )
        except FileError as error:  # A block's lines are the nodes here.
            raise NodeError(error.line, error.cause) from None

    def _add_binary(self, ids: Longs, node: Longs, variable: Longs, values: Floats) -> None:
        own = Ragged.of(*np.broadcast_to(values, (len(ids), 2)).T)
        self._tables.append(_Tables(ids, node, variable, own.length, own.place, own.values))

    def _add_densities(self, kind: int, node: Longs, variable: Longs, numbers: Ragged) -> None:
        block = blocks.tables(node, node, variable, *numbers)
        self._densities.append(block._replace(kind=np.full_like(block.kind, kind)))

    def _add_histograms(self, node: Longs, variable: Longs, breaks: Ragged, heights: Ragged) -> None:
        """Leave out the bins that rounding has given no width, since no value falls in them."""
        left, right = breaks.pairs()
        is_kept = (left != right) | (heights.tally(left != right) == 0)[heights.owner]
        edges = Ragged(heights.length, left).keep(is_kept).then(Ragged.of(breaks.ends()[1]))
        self._add_densities(LibraryHistogram.kind, node, variable, edges.then(heights.keep(is_kept)))

    def _add_counts(self, node: Longs, variable: Longs, breaks: Ragged, heights: Ragged) -> None:
        """Each leaf gets all the whole numbers between the outermost of 0 and its variable's breaks."""
        (first, last), group = breaks.ends(), np.unique(variable, return_inverse=True)[1]
        low, high = np.zeros((2, len(node)))
        np.minimum.at(low, group, first)
        np.maximum.at(high, group, last)
        is_far = ((high - low)[group] > MAX_STATES) & ((first == low[group]) | (last == high[group]))
        refuse(node, is_far, f"this histogram is past the limit of {MAX_STATES:,} states")
        lowest, length = low[group].astype(np.int64), (high - low)[group].astype(np.int64)
        _check_room(node, length - heights.length)
        (left, right), values = breaks.pairs(), np.zeros(length.sum())
        widths, starts = (right - left).astype(np.int64), (offsets(length)[:-1] - lowest)[heights.owner]
        values[spans(starts + left.astype(np.int64), widths)] = np.repeat(heights.values, widths)
        self._tables.append(_Tables(node, node, variable, length, spans(lowest, length), values))


def unsupported(node: Longs, kind: object) -> NodeError:
    known = "Bernoulli, categorical, Gaussian, histogram, uniform and Chow-Liu"
    return NodeError(int(node[0]), f"a {quoted(kind)} leaf is not supported; the kinds that are: {known}")


def _parent_places(node: Longs, parents: Ragged) -> Longs:
    """Return where each variable's parent stands among all the trees' variables. A root is its own parent."""
    cause, is_root = "the parents in this Chow-Liu leaf do not form one tree", parents.values == -1
    is_outside = (parents.values < -1) | (parents.values >= parents.length[parents.owner])
    refuse(node, (parents.tally(is_root) != 1) | (parents.tally(is_outside) > 0), cause)
    top = above = np.arange(len(is_root)) + np.where(is_root, 0, parents.values - parents.place)
    for _ in range(int(parents.length.max()).bit_length()):  # Each round doubles the steps upward.
        top = top[top]
    refuse(node, parents.tally(~is_root[top]) > 0, cause)
    return above


def _check_room(node: Longs, implied: Longs) -> None:
    limit = implied_cell_limit(len(node))
    refuse(node, np.cumsum(implied) > limit, f"the leaves' tables pass the limit of {limit:,} numbers")


def _lay_out(tables: _Tables, variables: int) -> tuple[blocks.NodeBlock, list[Sequence[int]]]:
    """Give each variable the labels that its leaves mention, and each leaf a number for all of them."""
    owner, labels = Ragged(tables.length, tables.values).owner, np.unique(tables.labels)
    keys = tables.variable[owner] * len(labels) + labels.searchsorted(tables.labels)
    slots = np.unique(keys)
    slot_start = slots.searchsorted(np.arange(variables + 1) * len(labels))
    length = np.diff(slot_start)[tables.variable]
    _check_room(tables.node, length - tables.length)
    start = offsets(length)
    places = (start[:-1] - slot_start[tables.variable])[owner] + slots.searchsorted(keys)
    refuse(tables.node[owner], np.bincount(places)[places] > 1, _ONE_EACH)
    values = np.zeros(start[-1])
    values[places] = tables.values
    listed = labels[slots % max(len(labels), 1)].tolist()
    states = [_as_states(listed[first:end]) for first, end in pairwise(slot_start.tolist())]
    return blocks.tables(tables.id, tables.node, tables.variable, length, values), states


def _as_states(labels: list[int]) -> Sequence[int]:
    """A variable is made much faster from a range."""
    return range(len(labels)) if labels and (labels[0], labels[-1]) == (0, len(labels) - 1) else labels
