"""Networks of one named structure: hold rows out, find the structure, and run EM."""

from collections.abc import Sequence

import numpy as np

from spn.base.arrays import Floats, offsets
from spn.base.progress import Report, part_of
from spn.learning.chow_liu import chow_liu
from spn.learning.em import Rows, Schedule, distinct_rows, improve
from spn.learning.learnspn import learn_tree
from spn.learning.settings import CHOW_LIU, HCLT, LEARNSPN, Settings
from spn.model.circuit import SUM, Circuit
from spn.model.leaves.prior import Prior
from spn.model.network import Network, Parameters
from spn.model.variables import Variable

SMOOTHING = {LEARNSPN: 1.0, HCLT: 0.1, CHOW_LIU: 1.0}
_SCHEDULES = {LEARNSPN: Schedule(20, 2e-4, 2), HCLT: Schedule(100, 3e-4, 4), CHOW_LIU: Schedule(30, 1e-4, 1)}
_LEAST_HELD_OUT, _MOST_HELD_OUT = 10, 2000
_WARM_UP_ROWS = 2000


def learn_structure(
    variables: Sequence[Variable],
    cells: Floats,
    prior: Prior,
    settings: Settings,
    random: np.random.Generator,
    report: Report,
) -> Network:
    """Return a network of mass 1 over all the variables."""
    trees = settings.trees or (count_trees(*cells.shape) if settings.structure == LEARNSPN else 1)
    networks = [
        _train_one(variables, cells, prior, settings, random, part_of(report, tree / trees, 1 / trees))
        for tree in range(trees)
    ]
    return average(networks)


def count_trees(rows: int, columns: int) -> int:
    """The fewer rows there are for each column, the more one tree is a matter of chance."""
    if not 10 * _LEAST_HELD_OUT <= rows < 200 * columns:  # With no rows held out, the trees would be alike.
        return 1
    return 5 if rows * columns <= 20_000 else 2


def hold_out(cells: Floats, prior: Prior, random: np.random.Generator) -> tuple[Floats, Rows]:
    """Shuffle the rows and set a tenth aside, unless those would be too few to judge by.

    Without smoothing, too, all are kept: a state seen only in the others would stay impossible.
    """
    count = min(len(cells) // 10, _MOST_HELD_OUT)
    count = count if count >= _LEAST_HELD_OUT and prior.smoothing else 0
    order = random.permutation(len(cells))
    return cells[order[count:]], distinct_rows(cells[order[:count]])


def _train_one(
    variables: Sequence[Variable],
    cells: Floats,
    prior: Prior,
    settings: Settings,
    random: np.random.Generator,
    report: Report,
) -> Network:
    schedule = _SCHEDULES[settings.structure]
    schedule = schedule if settings.em_steps is None else schedule._replace(steps=settings.em_steps)
    training, held_out = hold_out(cells, prior, random) if schedule.steps else (cells, distinct_rows(cells[:0]))
    if settings.structure == LEARNSPN:
        min_rows = settings.min_rows or max(8, len(cells) // 400)
        network = learn_tree(variables, training, prior, min_rows, random, lambda share: report(share / 2, "structure"))
    else:
        is_hidden = settings.structure == HCLT
        network = chow_liu(variables, cells, prior, settings.hidden_states, is_hidden, random)
        if is_hidden and len(training) > 2 * _WARM_UP_ROWS:  # The first steps need few rows to find their way.
            some = distinct_rows(training[:_WARM_UP_ROWS])
            network = improve(network, some, held_out, prior, schedule, part_of(report, 0.0, 0.5))
            schedule = schedule._replace(steps=min(schedule.steps, max(3, 400_000 // len(training))))
    return improve(network, distinct_rows(training), held_out, prior, schedule, part_of(report, 0.5, 0.5))


def average(networks: Sequence[Network]) -> Network:
    """Join networks over the same variables under a sum with equal weights."""
    if len(networks) == 1:
        return networks[0]
    firsts = offsets([len(network.circuit.kind) for network in networks])
    parts = [
        (kind, variable, np.diff(start), child + first, weight, np.diff(table_start), table)
        for first, (kind, variable, start, child), (weight, table_start, table) in zip(
            firsts, (n.circuit for n in networks), (n.parameters for n in networks), strict=False
        )
    ]
    root = [SUM], [-1], [len(networks)], firsts[1:] - 1, [1 / len(networks)] * len(networks), [0], np.empty(0)
    kind, variable, degree, child, weight, lengths, table = map(np.concatenate, zip(*parts, root, strict=True))
    circuit = Circuit(kind.astype(np.uint8), variable.astype(np.int32), offsets(degree), child.astype(np.int32))
    return Network(networks[0].variables, circuit, Parameters(weight, offsets(lengths), table))
