"""A MAP task as a mixed-integer program, for the user's own solver."""

import warnings
from collections.abc import Iterable

import milp
from spn.constraints import Where, check_constraints, parse
from spn.map.job import Job, Options
from spn.map.programs.by_variable import ORDERINGS
from spn.map.programs.export import Decoder, ProgramWarning, export
from spn.map.solve import network_for_task
from spn.model.evidence import Evidence, from_names
from spn.model.graphical import AnyModel, as_model


def to_milp(
    network: AnyModel,
    evidence: Evidence | None = None,
    *,
    sum_out: Iterable[str] = (),
    maximize: Iterable[str] | None = None,
    where: Where = (),
    formulation: str = "auto",
    ordering: str = ORDERINGS[0],
) -> tuple[milp.Program, Decoder]:
    """Return a MAP task, given as to `spn.maximize`, as a program, with the function that decodes a solution.

    The program has a binary column `NAME_STATE` for every state of a maximised variable, and stays
    valid under any rows that are added. `auto` gives an exact program, or refuses. `ordering` is that of
    `by-variable`. A `ProgramWarning` says if the program only bounds the optimum, is badly scaled or is infeasible.

    Raises:
        InputError: the task is wrong, or the formulation would pass its size limit.
    """
    tasks, constraints = from_names(as_model(network), evidence, sum_out, maximize), parse(network, where)
    check_constraints(network, tasks, constraints)
    job = Job(network_for_task(network, tasks), tasks, constraints, Options())
    program, decoder = export(job, formulation, ordering)
    for message in decoder.warnings:
        warnings.warn(message, ProgramWarning, stacklevel=2)
    return program, decoder
