"""Nodes whose leaves carry data values, so that a variable's states are known only once all are read."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.base.errors import NodeError
from spn.base.text import FileError, quoted
from spn.formats import blocks
from spn.formats.toolkits.ragged import Ragged, refuse
from spn.model.builder import implied_cell_limit
from spn.model.circuit import LEAF, PRODUCT, SUM
from spn.model.leaves.gaussian import Gaussian
from spn.model.leaves.histogram import Histogram, LibraryHistogram
from spn.model.network import Network
from spn.model.trees import tree_circuit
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
        self._densities = [blocks.tables(_NO_NODES, _NO_NODES, _NO_NODES, _NO_NODES, np.empty(0))]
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
        """Add Chow-Liu trees as plain nodes. A variable has a table of logs, by its parent's state and then its own."""
        refuse(node, (scope.length != parents.length) | (scope.length != logs.length), TREE_LAYOUT)
        refuse(node, logs.tally(logs.values.max(axis=(1, 2)) >= 700) > 0, TREE_LAYOUT)
        above = _parent_places(node, parents)
        kind, vertex, start, child = tree_circuit(above, np.full(len(above), 2))
        is_row = np.column_stack((np.ones(len(above), dtype=np.bool_), above >= 0))  # A root has only the first.
        summed, children = np.nonzero(is_row)[0], Ragged(np.diff(start), child)
        leaves, products, sums = kind == LEAF, kind == PRODUCT, kind == SUM
        vertex[products], vertex[sums] = vertex[child[start[:-1][products]]], summed
        ids, owner = self._spare - np.arange(len(kind)), node[scope.owner[vertex]]
        ids[sums & (above[vertex] < 0)], self._spare = node, self._spare - len(kind)
        children, marks = children._replace(values=ids[child]), Ragged.of(*np.tile(np.eye(2), len(above)))
        variable, weights = scope.values[vertex[leaves]], np.exp(logs.values[is_row]).ravel()
        self._tables.append(_Tables(ids[leaves], owner[leaves], variable, marks.length, marks.place, marks.values))
        self._inner.append(blocks.products(ids[products], owner[products], *children.select(products)))
        self._inner.append(blocks.sums(ids[sums], owner[sums], *children.select(sums), weights))

    def to_network(self, names: Sequence[str] | None = None, ids: Longs | None = None) -> Network:
        """Return the network. Its leaves' variables are positions in `names`, or else column numbers.

        With `ids`, children are named by these and not by their numbers, and equal nodes of one id are merged.
        """
        continuous = np.unique(np.concatenate([own.variable for own in self._densities]))
        if self._counting:
            self._settle_counting(continuous)
        tables = _Tables(*map(np.concatenate, zip(*self._tables, strict=True)))
        densities = blocks.join_blocks(self._densities)
        is_mixed = np.isin(densities.variable, tables.variable)
        refuse(densities.line, is_mixed, "this leaf's variable has both discrete and continuous leaves")
        columns = np.union1d(continuous, tables.variable)
        leaves, states = _lay_out(tables._replace(variable=columns.searchsorted(tables.variable)), len(columns))
        densities = densities._replace(variable=columns.searchsorted(densities.variable))
        nodes = blocks.join_blocks([leaves, densities, *self._inner])
        used = [f"x{column}" if names is None else names[column] for column in columns.tolist()]
        variables = [*map(Variable, used, states)]
        try:
            return blocks.network_of_blocks(nodes if ids is None else nodes._replace(id=ids[nodes.id]), variables)
        except blocks.RepeatError as error:  # A block's lines are the nodes here.
            raise NodeError(error.line, "this node is defined differently above") from None
        except FileError as error:
            raise NodeError(error.line, error.cause) from None

    def _settle_counting(self, continuous: Longs) -> None:
        nodes, variables, all_breaks, all_heights = zip(*self._counting, strict=True)
        node, variable = np.concatenate(nodes), np.concatenate(variables)
        breaks, heights, is_real = (
            Ragged.stacked(all_breaks),
            Ragged.stacked(all_heights),
            np.isin(variable, continuous),
        )
        for add, chosen in (self._add_histograms, is_real), (self._add_counts, ~is_real):
            add(node[chosen], variable[chosen], breaks.select(chosen), heights.select(chosen))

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
    """Return where each variable's parent stands among all the trees' variables. A root has -1."""
    cause, is_root = "the parents in this Chow-Liu leaf do not form one tree", parents.values == -1
    is_outside = (parents.values < -1) | (parents.values >= parents.length[parents.owner])
    refuse(node, (parents.tally(is_root) != 1) | (parents.tally(is_outside) > 0), cause)
    top = above = np.arange(len(is_root)) + np.where(is_root, 0, parents.values - parents.place)
    for _ in range(int(parents.length.max()).bit_length()):  # Each round doubles the steps upward.
        top = top[top]
    refuse(node, parents.tally(~is_root[top]) > 0, cause)
    return np.where(is_root, -1, above)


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
