"""How long work tells its caller of its progress."""

from collections.abc import Callable, Iterator

from spn.base.arrays import Longs

Report = Callable[[float, str], None]  # Is told the share of the work that is done, and a remark.


def silent(share: float, remark: str) -> None:
    """The report of a caller who wants none."""


def part_of(report: Report, first: float, size: float) -> Report:
    """Return the report of a part of the work, which starts at the share `first`."""
    return lambda share, remark: report(first + size * share, remark)


def in_blocks(rows: Longs, step: int, report: Report | None) -> Iterator[tuple[Longs, Report | None]]:
    """Yield so many rows at a time, with the report for their part of the work. Several passes may each tell it."""
    done = 0

    def within_block(share: float, remark: str) -> None:
        nonlocal done
        done = max(done, first + int(share * min(step, len(rows) - first)))
        tell_rows(report, done, len(rows))

    for first in range(0, len(rows), step):
        yield rows[first : first + step], report and within_block
        within_block(1.0, "")


def tell_rows(report: Report | None, done: int, rows: int) -> None:
    if report:
        report(done / rows, f"{done:,} of {rows:,} rows")
