"""Timing work without the time that its kernels take to compile or load."""

import time
from typing import Self

from numba.core import event

_LOADING = "numba:compiler_lock"  # Held both to compile and to read the cache.


class Stopwatch(event.Listener):  # type: ignore[misc]
    """Runs within a `with` block. Kernels compile on first use, which must not use up a task's time limit."""

    def __init__(self) -> None:
        self._earlier, self._since, self._pauses = 0.0, time.perf_counter(), 0

    @property
    def seconds(self) -> float:
        return self._earlier + (0.0 if self._pauses else time.perf_counter() - self._since)

    def on_start(self, _: object) -> None:
        self._earlier, self._pauses = self.seconds, self._pauses + 1

    def on_end(self, _: object) -> None:
        if self._pauses:  # Another thread may have been compiling since before this one was made.
            self._since, self._pauses = time.perf_counter(), self._pauses - 1

    def __enter__(self) -> Self:
        event.register(_LOADING, self)
        return self

    def __exit__(self, *_: object) -> None:
        event.unregister(_LOADING, self)
