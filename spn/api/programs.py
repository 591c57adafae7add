"""A MAP task as a mixed-integer program, for the user's own solver."""

import warnings
from collections.abc import Iterable

import milp
from spn.constraints import Where, parse
from spn.map.job import Job
from spn.map.programs.export import Decoder, ProgramWarning, export, export_factors, job_to_export
from spn.map.programs.formulations.by_variable import ORDERINGS, ThesisFactors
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
    program, decoder = export(_named_task(network, evidence, sum_out, maximize, where), formulation, ordering)
    for message in decoder.warnings:
        warnings.warn(message, ProgramWarning, stacklevel=2)
    return program, decoder


def to_factors(
    network: AnyModel,
    evidence: Evidence | None = None,
    *,
    sum_out: Iterable[str] = (),
    maximize: Iterable[str] | None = None,
    normal: bool = False,
) -> ThesisFactors:
    """Return the diagrams of the `by-variable` formulation, to order and eliminate yourself with `milp`.

    The result is `(diagrams, choices, log_scale)`. Each maximised variable has a diagram over the selectors `y1`,
    `y2`, ... of the sums above it, and then each sum has one for its weights. Each leaf is scaled to a peak of 1.
    With `normal` it has a mass of 1, as in the thesis, which leaves a large network's optimum too small for a solver.

    Raises:
        InputError: the task is wrong, the evidence is impossible, or no ordering could give a program of usable size.
    """
    return export_factors(_named_task(network, evidence, sum_out, maximize, ()), normal)


def _named_task(
    network: AnyModel, evidence: Evidence | None, sum_out: Iterable[str], maximize: Iterable[str] | None, where: Where
) -> Job:
    tasks, constraints = from_names(as_model(network), evidence, sum_out, maximize), parse(network, where)
    return job_to_export(network, tasks, constraints)
