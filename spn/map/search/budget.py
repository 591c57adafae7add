"""How much work the search has done, and when it must stop."""

from padd.plumbing.jit import inlined
from padd.plumbing.records import Record, record_type

# Kernels have no clock. Another thread keeps it: that one reads `row`, and writes `limit` and `stop_through`.
BUDGET = record_type(
    spent="f8",  # Edges and cells visited so far.
    spent_before_row="f8",
    limit="f8",  # Past this much, the whole batch ends with what it has.
    row="i8",  # The one being solved.
    stop_through="i8",  # Rows up to this one end with what they have.
)


def is_spent(budget: Record) -> bool:
    return bool(budget.spent > budget.limit)


def is_stopped(budget: Record) -> bool:
    return bool(budget.spent > budget.limit or budget.row <= budget.stop_through)


must_stop = inlined(is_stopped)  # The same, for kernels.
