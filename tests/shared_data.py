"""Where the public data lies, and its table of MAP tasks."""

import csv
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

DATA = Path(os.environ.get("PADD_DATA") or Path(__file__).parents[2] / "shared" / "data")


class KnownTask(NamedTuple):
    suite: str
    model: Path
    log_value: float
    log_bound: float
    ones: int | None
    row: list[str]

    @property
    def arguments(self):
        """The task as keywords for `spn.maximize`, for a network whose variables are x0, x1, ..."""
        return self.named([f"x{i}" for i in range(len(self.row))])

    def named(self, names):
        fields = dict(zip(names, self.row, strict=True))
        arguments = {
            "evidence": {name: int(field) for name, field in fields.items() if field not in "?*"},
            "sum_out": [name for name, field in fields.items() if field == "*"],
        }
        if self.ones is not None:
            counted = " + ".join(name for name, field in fields.items() if field == "?")
            arguments["where"] = [f"{counted} == {self.ones}"]
        return arguments

    @property
    def cells(self):
        return np.array([{"?": np.inf, "*": np.nan}.get(field) or float(field) for field in self.row])


def known_tasks(*suites):
    with open(DATA / "tasks.tsv", newline="") as file:
        return [
            KnownTask(
                row["suite"],
                DATA / "models" / row["model"],
                float(row["log_value"]),
                float(row["log_bound"]),
                int(row["ones"]) if row["ones"] else None,
                row["row"].split(","),
            )
            for row in csv.DictReader(file, delimiter="\t")
            if row["suite"] in suites
        ]
