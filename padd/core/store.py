"""Everything that a manager owns, and the one door through which nodes become diagrams."""

import itertools
import math
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from padd.core import tuning
from padd.core.codec import Codec
from padd.core.connectives import Connectives
from padd.core.engine import Engine
from padd.core.names import Names
from padd.core.nodes import LEAF, LINEAR, USED
from padd.core.sifting import rows_of, sifted
from padd.core.table import Block, Table
from padd.errors import LimitError


class Store:
    """Collection renumbers nodes, so an index is good only while `lock` is held and `attempt` is not called.
    The same goes for a level, unless the order is pinned.

    `handles` are the roots: the one live object, with a `_node` attribute, for each node that users hold.
    """

    def __init__(self, exact: bool, limit: int) -> None:
        self.names = Names()
        self.table = Table(limit)
        self.codec = Codec(self.table, self.names, exact)
        self.engine = Engine(self.table, self.codec)
        self.connectives = Connectives(self.table)
        self.handles: dict[int, weakref.ref[Any]] = {}
        self.lock = threading.RLock()
        self.collect_at = tuning.LEAST_COLLECTED
        self.reorder_at = math.inf  # Live nodes.
        self.pins: set[object] = set()  # While there is any, no level moves.
        self._misaligned: set[int] = set()  # The hashes of orders of probabilities that live leaves have ruled out.

    def attempt(self, work: Callable[..., int], *arguments: Any) -> int:
        """Return the node that `work` makes. It runs again if garbage took the room that it needed."""
        if self.table.block.fill[USED] > self.collect_at:
            self._tidy()
        before = self.table.block.fill[USED]
        try:
            return work(*arguments)
        except LimitError:
            self.reorder_at = 0 if self.reorder_at < math.inf else math.inf
            self._tidy()
            if len(self.table) == before:
                raise
        return work(*arguments)

    def _tidy(self) -> None:
        live = self._collect()
        self._misaligned = set()
        if len(self.table) > self.reorder_at and not self.pins:
            self._sift(live)
            self.reorder_at = max(tuning.FIRST_REORDERING, tuning.REORDERING_GROWTH * len(self.table))
        # The work until the next collection pays for this one.
        count = len(self.table)
        pause = max(count // 2, min(2 * count + tuning.NODES_PER_HANDLE * len(live), tuning.MODEST_CAPACITY))
        due = max(tuning.LEAST_COLLECTED, count + pause)
        self.collect_at = int(min(due, max(self.reorder_at, count + count // 2)))

    def _collect(self) -> list[Any]:
        """Move the nodes that handles reach to a new block, and drop the rest. Returns those handles."""
        live = [handle for reference in self.handles.values() if (handle := reference()) is not None]
        roots = [handle._node for handle in live]
        block, moved = self.table.compacted(roots)
        self._switch(block, live, moved[roots].tolist(), self.names)
        if self.codec.fractions:
            self.codec.forget_fractions()
        return live

    def _switch(self, block: Block, live: list[Any], nodes: list[int], names: Names) -> None:
        """Go over to another block, in which the handles `live` have `nodes`, and to the levels of `names`."""
        self.engine.cache.clear()
        self.connectives.clear()
        self.codec.decoded, self.codec.encoded = {}, {}
        handles = dict(zip(nodes, map(weakref.ref, live), strict=True))
        changes = [(self, "handles", handles), (self.table, "block", block)]
        changes += [
            (self.names, field, getattr(names, field)) for field in ("levels", "by_level", "variables", "places")
        ]
        moves = zip(live, itertools.repeat("_node"), nodes, strict=False)
        list(itertools.starmap(setattr, itertools.chain(changes, moves)))  # One call into C, which Ctrl-C cannot cut.

    def _sift(self, live: list[Any]) -> None:
        """Reorder the variables of a table without garbage."""
        rows, roots, names = self.table.rows(), np.array([handle._node for handle in live], np.int64), self.names
        levels = names.whole(np.unique(rows["level"][rows["level"] < LEAF]).tolist())
        order, nodes = sifted(rows, roots, levels, names.variables, rounds=1)
        moved = names.rearranged(order, {})
        rows, place = rows_of(nodes, rows, moved.spelled([names.variables[level] for level in levels]))
        self._switch(self.table.rebuilt(rows), live, place[roots].tolist(), moved)

    def align_probabilities(self, order: list[str]) -> None:
        """Let some probabilities trade levels so as to lie in `order`, unless that would change a live leaf's nodes."""
        present = [self.names.levels[name] for name in dict.fromkeys(order)]
        if present == sorted(present) or self.pins or hash(tuple(order)) in self._misaligned:
            return
        live, rows = self._collect(), self.table.rows()
        old, level = np.array(present), rows["level"]
        moving, by_level = np.flatnonzero(np.isin(level, old)), np.argsort(old)
        level[moving] = old[by_level][by_level[np.searchsorted(old[by_level], level[moving])]]
        parents = rows[(level >= LEAF) & (level < LINEAR)]
        if (parents["level"] < np.minimum(level[parents["low"]], level[parents["high"]])).all():
            moved = self.names.rearranged(
                self.names.places, dict(zip(dict.fromkeys(order), sorted(present), strict=True))
            )
            self._switch(self.table.rebuilt(rows), live, [handle._node for handle in live], moved)
        else:
            self._misaligned.add(hash(tuple(order)))
