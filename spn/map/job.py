"""Everything that a method is given."""

from typing import NamedTuple

from spn.base.arrays import Longs
from spn.constraints.forms import Constraints
from spn.model.evidence import Tasks
from spn.model.network import Network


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
    network: Network
    tasks: Tasks
    constraints: Constraints
    options: Options

    def part(self, rows: slice | Longs) -> "Job":
        return self._replace(tasks=self.tasks._replace(cells=self.tasks.cells[rows]))
