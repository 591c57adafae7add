"""What people see: tables on standard output, and progress and notices on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import click

from padd.plumbing.display import printable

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
    """Yield `report(share done, remark)`. The bar appears after half a second, and only on a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda share, remark: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = label, BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("", total=1.0)
    shows_at = time.monotonic() + 0.5

    def report(share: float, remark: str) -> None:
        # Rich stops its clock for good at the total, which a first, quick pass may reach.
        bar.update(task, completed=min(share, 0.999), description=printable(remark))
        if time.monotonic() > shows_at:
            bar.start()

    try:
        yield report
    finally:
        bar.stop()


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once, if Numba has to compile a kernel."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                notice("Compiling for this machine; later runs start at once.")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
