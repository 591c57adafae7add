"""Everything that a manager owns, and the one door through which nodes become diagrams."""

import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any

from padd.core import tuning
from padd.core.codec import Codec
from padd.core.connectives import Connectives
from padd.core.engine import Engine
from padd.core.names import Names
from padd.core.nodes import USED
from padd.core.table import Table
from padd.errors import LimitError


class Store:
    """Collection renumbers nodes, so an index is good only while `lock` is held and `attempt` is not called.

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

    def attempt(self, work: Callable[..., int], *arguments: Any) -> int:
        """Return the node that `work` makes. It runs again if garbage took the room that it needed."""
        if self.table.block.fill[USED] > self.collect_at:
            self.collect()
        before = self.table.block.fill[USED]
        try:
            return work(*arguments)
        except LimitError:
            self.collect()
            if len(self.table) == before:
                raise
        return work(*arguments)

    def collect(self) -> None:
        """Move the nodes that handles reach to a new block, and drop the rest."""
        live = [handle for reference in self.handles.values() if (handle := reference()) is not None]
        roots = [handle._node for handle in live]
        self.engine.cache.clear()
        self.connectives.clear()
        self.codec.decoded, self.codec.encoded = {}, {}
        block, moved = self.table.compacted(roots)
        nodes, count = moved[roots].tolist(), block.fill[USED]
        handles = dict(zip(nodes, map(weakref.ref, live), strict=True))
        # The work until the next collection pays for this one.
        pause = max(count // 2, min(2 * count + tuning.NODES_PER_HANDLE * len(live), tuning.MODEST_CAPACITY))
        self.collect_at = max(tuning.LEAST_COLLECTED, count + pause)
        owners = [self, self.table, *live]
        fields = itertools.chain(["handles", "block"], itertools.repeat("_node"))
        # One call into C, which Ctrl-C cannot cut in two.
        list(map(setattr, owners, fields, [handles, block, *nodes]))
        if self.codec.fractions:
            self.codec.forget_fractions()
