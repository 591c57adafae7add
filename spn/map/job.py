"""Everything that a method is given."""

from collections.abc import Callable
from typing import Any, NamedTuple

from spn.base.arrays import Longs
from spn.base.progress import Report
from spn.constraints.forms import Constraints
from spn.map.results import Results
from spn.model.evidence import Tasks


class Options(NamedTuple):
    method: str = "auto"
    time_limit: float | None = None  # For each task.
    top: int = 1
    local_search: bool = False
    formulation: str = "auto"
    solver: str = "highs"
    jobs: int = 1
    scheduler: str | None = None


class Job(NamedTuple):
    network: Any  # A `Network`. Only the driver, the check and `spn.map.graphical` may meet a `GraphicalModel`.
    tasks: Tasks
    constraints: Constraints
    options: Options

    def part(self, rows: slice | Longs) -> "Job":
        return self._replace(tasks=self.tasks._replace(cells=self.tasks.cells[rows]))


Fill = Callable[[Job, Report | None, Results], None]  # A method. On Ctrl-C, the results hold what it had found.
