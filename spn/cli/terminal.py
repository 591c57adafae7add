"""What people see: tables on standard output, and progress and notices on standard error."""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import click

from padd.plumbing.display import printable

_QUIET_SECONDS = 0.5
_WIDEST_PADDING = 60  # One very long name should not push every line off the screen.


def notice(text: str) -> None:
    with suppress(OSError):  # A log that cannot be written is no reason to lose the work.
        click.echo(printable(text), err=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. The last one is not padded, so it may be long."""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [min(max(map(cell_len, column)), _WIDEST_PADDING) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        click.echo("  ".join(padded).rstrip())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, str], None]]:
    """Yield `report(share done, remark)`. The bar appears after half a second, and only on a terminal.

    It estimates the time left from the pace since the share last fell, which is when a new pass began.
    """
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda share, remark: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = label, BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("", total=1.0)
    shows_at = time.monotonic() + _QUIET_SECONDS
    since = first = last = math.inf

    def report(share: float, remark: str) -> None:
        nonlocal since, first, last
        now = time.monotonic()
        if share < last:
            since, first = now, share
        last = share
        if first < share < 1 and now - since > _QUIET_SECONDS:
            left = timedelta(seconds=math.ceil(min((now - since) * (1 - share) / (share - first), 1e9)))
            remark = f"about {left} left  {remark}"
        # Rich stops its clock for good at the total, which a first, quick pass may reach.
        bar.update(task, completed=min(share, 0.999), description=printable(remark))
        if now > shows_at:
            bar.start()

    try:
        yield report
    finally:
        bar.stop()


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once, if Numba has to compile a kernel."""
    from numba.core import event

    from padd.plumbing.kernel_cache import can_cache

    class Listener(event.Listener):  # type: ignore[misc]
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                if can_cache():
                    notice("Compiling for this machine; later runs start at once.")
                else:
                    notice("Compiling for this machine. To do so only once, set NUMBA_CACHE_DIR to a writable folder.")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@contextmanager
def warnings_as_notices() -> Iterator[None]:
    """Show every warning about a table, as plain lines."""
    from spn.tables.columns import TableWarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, TableWarning):
            return usual(message, category, *place, **more)
        for line in str(message).split("\n"):
            notice(line)
        return None

    usual = warnings.showwarning
    with warnings.catch_warnings(action="always", category=TableWarning):
        warnings.showwarning = show
        yield
