"""The thesis's Figures 5.3 to 5.5: a program's size, against its time, the network's variables and its sums.

python -m tests.benchmarks.thesis_sizes [--plot docs/images/sizes.png]
"""

import argparse
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import milp
import spn
from spn.model.circuit import SUM
from tests.benchmarks.measure import print_table
from tests.benchmarks.thesis_methods import program_alone
from tests.benchmarks.translation import load, warm_up
from tests.shared_data import DATA, known_tasks

SECONDS = 10.0
FORMULATIONS = ("by-variable", "compact")
ORDERED = ("usp/hepatitis.spn2l", "usp/vote.spn2l", "usp/ionosphere.spn2l", "usp/sonar.spn2l", "deeprob/plants.json")


class Point(NamedTuple):
    variables: int
    sums: int  # Of two children each, as in the thesis.
    rows: int
    kilobytes: float
    seconds: float  # To translate and prove, or NaN.


def measured(network, formulation):
    program, _ = spn.to_milp(network, formulation=formulation)
    with tempfile.TemporaryDirectory() as folder:
        milp.write(program, path := Path(folder, "program.lp"))
        kilobytes = path.stat().st_size / 1000
    run = program_alone(formulation=formulation)(network, SECONDS)
    sums = int((np.diff(network.circuit.start)[network.circuit.kind == SUM] - 1).sum())
    return Point(len(network.names), sums, program.rows, kilobytes, run.seconds if run.is_proven else np.nan)


def sizes():
    models = dict.fromkeys(task.model for task in known_tasks("usp"))
    points = {name: [measured(load(model), name) for model in models] for name in FORMULATIONS}
    rows = [
        [model.stem, each[0].variables, f"{each[0].sums:,}"]
        + [f"{p.rows:,} / {p.kilobytes:,.0f} / {'open' if np.isnan(p.seconds) else f'{p.seconds:.2f}'}" for p in each]
        for model, *each in zip(models, *points.values(), strict=True)
    ]
    print_table(["Network", "Variables", "Sums", *(f"`{name}`: rows / kB / seconds" for name in FORMULATIONS)], rows)
    for name, each in points.items():
        logs = np.log(each)
        slopes = np.linalg.lstsq(np.column_stack((logs[:, :2], np.ones(len(logs)))), logs[:, 2])[0]
        with_variables, with_sums = np.corrcoef(logs[:, :3].T)[2, :2]
        print(f"{name}: rows grow as variables^{slopes[0]:.2f} * sums^{slopes[1]:.2f};", end=" ")
        print(f"in logs, they correlate {with_variables:.2f} with variables and {with_sums:.2f} with sums\n")
    return points


def orderings():
    rows, names = [], ("degree", "min-degree", "frontier")
    for model in ORDERED:
        network = load(DATA / "models" / model)
        diagrams, choices, _ = spn.to_factors(network)
        paths = [milp.decompose(diagrams, name) for name in names]
        cells = [f"{path.width} / {milp.eliminate(diagrams, path, choices).columns:,}" for path in paths]
        rows.append([model, *cells, f"{spn.to_milp(network, formulation='compact')[0].columns:,}"])
    print_table(["Width / columns", *(f"`{name}`" for name in (*names, "compact"))], rows)


def plot(path, points):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.4), layout="constrained")
    panels = ("5.3", "kilobytes", "seconds"), ("5.4", "variables", "rows"), ("5.5", "sums", "rows")
    for axes, (number, across, up) in zip(figure.subplots(1, 3), panels, strict=True):
        for (name, each), marker in zip(points.items(), "o^", strict=True):
            axes.loglog([getattr(p, across) for p in each], [getattr(p, up) for p in each], marker, label=name)
        axes.set(title=f"As Figure {number}", xlabel=across.capitalize(), ylabel=up.capitalize())
        axes.tick_params(which="minor", labelbottom=False, labelleft=False)
    axes.legend()
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", metavar="PICTURE")
    options = parser.parse_args()
    warnings.simplefilter("ignore", spn.ProgramWarning)
    warm_up()
    points = sizes()
    orderings()
    if options.plot:
        plot(options.plot, points)


if __name__ == "__main__":
    main()
