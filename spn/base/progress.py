"""How long work tells its caller of its progress."""

from collections.abc import Callable

Report = Callable[[float, str], None]  # Is told the share of the work that is done, and a remark.


def silent(share: float, remark: str) -> None:
    """The report of a caller who wants none."""


def part_of(report: Report, first: float, size: float) -> Report:
    """Return the report of a part of the work, which starts at the share `first`."""
    return lambda share, remark: report(first + size * share, remark)


def tell_rows(report: Report | None, done: int, rows: int) -> None:
    if report:
        report(done / rows, f"{done:,} of {rows:,} rows")
