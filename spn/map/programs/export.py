"""A task as a program for the user's own solver, and the way back from that solver's values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import milp
from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.constraints import Constraints, for_task
from spn.map.answers import Answer
from spn.map.check import true_log_values
from spn.map.job import Job, Options
from spn.map.programs.formulations import FORMULATIONS, LOG, check_fits, check_options, choose_formulation, formulate
from spn.map.programs.formulations.by_variable import ThesisFactors, factors, least_size, with_binary_sums
from spn.map.programs.formulations.tabulation import tabulate
from spn.map.programs.formulations.translation import Indicators, Translation
from spn.map.programs.posing import indicators_of, log_evidence, pose, well_scaled
from spn.map.solve import network_for_task
from spn.model.evidence import Tasks
from spn.model.graphical import AnyModel

Solution = milp.Result | Mapping[str, Any] | Sequence[float] | Floats

_LOG_MOST_MAGNIFIED = math.log(1e6)
_DEFAULT_TOLERANCES = 100  # A program's floor is for strict tolerances. With a solver's own, it is so much higher.


class ProgramWarning(UserWarning):
    """A solver's optimum of this program may not be the network's best answer. The message says why."""


class Decoder(NamedTuple):
    """Turns a solution of a program into an answer. It also says what the program's objective means."""

    job: Job
    formulation: str
    exact: bool  # Otherwise the objective only bounds the network's value from above.
    log_value: Callable[[float], float]  # From an objective to the log of the network's value.
    warnings: tuple[str, ...]

    def __call__(self, solution: Solution) -> Answer:
        """Check a `milp.Result`, the values of the columns by name or in order, or solved `mip.Var`s by name.

        The value is recomputed on the network. The status is `feasible`, since the program may have gained
        rows, or `infeasible` if the value is 0 or a constraint is broken.
        """
        if isinstance(solution, milp.Result):
            if solution.objective is None:
                status = "infeasible" if solution.status == "infeasible" else "unknown"
                return replace(_no_answer(status), formulation=self.formulation)
            solution = solution.values
        return replace(decode(self.job, solution), formulation=self.formulation)


def job_to_export(model: AnyModel, task: Tasks, constraints: Constraints) -> Job:
    """Check one task, and return it as a job on a network."""
    constraints = for_task(model, task, constraints)
    return Job(network_for_task(model, task), task, constraints, Options())


def export(job: Job, formulation: str, ordering: str) -> tuple[milp.Program, Decoder]:
    """Do the work of `to_milp`."""
    check_options(formulation, ordering)
    indicators, chosen = indicators_of(job), FORMULATIONS.get(formulation, LOG)
    if (plain := pose(job)) is None:
        translation = _impossible(indicators)
        warnings = ["The evidence is impossible, so this program is infeasible."]
    else:
        tabulated = tabulate(plain.problem)
        chosen = FORMULATIONS.get(formulation) or choose_formulation(tabulated)
        check_fits(tabulated, chosen, ordering)
        posed, guess = (plain, plain.problem.guess) if chosen.in_logs else well_scaled(job, plain, is_start=False)
        translation = formulate(posed, tabulated if posed is plain else tabulate(posed.problem), chosen, ordering)
        translation, warnings = _for_any_solver(translation, plain.log_value(guess))
    comment = "\n".join((*_description(translation, chosen.name), *warnings, *_legend(indicators)))
    decoder = Decoder(job, chosen.name, not translation.tighten, translation.log_value, tuple(warnings))
    return replace(translation.program, comment=comment), decoder


def export_factors(job: Job, normal: bool) -> ThesisFactors:
    """Do the work of `to_factors`."""
    if (plain := pose(job)) is None:
        raise InputError("the evidence is impossible, so the network has no factors")
    if excess := least_size(with_binary_sums(plain.problem)).excess:
        raise InputError(f"under any ordering, these factors' program would have {excess}")
    return factors(plain.problem, plain.indicators, normal)


def decode(job: Job, values: Mapping[str, Any] | Sequence[float] | Floats) -> Answer:
    """Return the answer that the values of a program's columns stand for, checked on the network.

    Raises:
        InputError: the values do not choose one state for each variable.
    """
    network, cells, indicators = job.network, job.tasks.cells[0], indicators_of(job)
    named = values if isinstance(values, Mapping) else dict(zip(indicators.names, values, strict=False))
    numbers = {name: getattr(named[name], "x", named[name]) for name in indicators.names if name in named}
    if None in numbers.values():
        raise InputError("the model has no solution to decode")
    given = np.where(np.isfinite(cells) & (network.sizes > 0), cells, -1).astype(np.int64)
    states = indicators.states(numbers, given)
    log_value = float(true_log_values(job, np.array([0]), states[np.newaxis])[0])
    if log_value == -math.inf:
        return _no_answer("infeasible")
    log_bound = max(float(log_evidence(job)[0]), log_value)
    assignment = {network.names[i]: network.variables[i].states[states[i]] for i in indicators.variables.tolist()}
    return Answer(0, 0, "feasible", assignment, log_value, log_bound, log_value - log_bound, "milp", 0.0)


def _no_answer(status: str) -> Answer:
    return Answer(0, 0, status, None, None, None, None, "milp", 0.0)


def _impossible(indicators: Indicators) -> Translation:
    builder = indicators.builder()
    builder.add_row([], [], lower=1.0)
    return Translation(builder.build(), 0.0, in_logs=True)


def _for_any_solver(translation: Translation, log_guess: float) -> tuple[Translation, list[str]]:
    """Scale the objective so that a good answer is worth about 1, and say what the user must know."""
    if translation.tighten:
        return translation, [
            "This program only bounds the optimum from above: its best assignment need not be the network's. "
            "`spn decode` gives the true value of a solution, and `spn map` gives a proven answer."
        ]
    if translation.in_logs:
        return translation, []
    program, warnings = translation.program, []
    if log_guess < translation.log_value(program.floor * _DEFAULT_TOLERANCES):
        no_answer = "A short search found no answer that meets the constraints, so there may be none. If there is, it"
        warnings.append(
            f"{no_answer if log_guess == -math.inf else 'The optimum'} may lie far below this program's scale, where "
            "solvers call wrong answers optimal. Tighten your solver's tolerances, and compare with `spn map`."
        )
    gain = min(max(translation.log_scale - log_guess, 0.0), _LOG_MOST_MAGNIFIED)
    program = replace(program, objective=program.objective * math.exp(gain), floor=program.floor * math.exp(gain))
    return translation._replace(program=program, log_scale=translation.log_scale - gain), warnings


def _description(translation: Translation, formulation: str) -> list[str]:
    is_log = translation.in_logs
    relation = "<=" if translation.tighten else "="
    objective = "objective" if is_log else "log(objective)"
    lines = [
        f"A MAP task on a sum-product network, in the {formulation} formulation.",
        f"log_value {relation} {objective} + ({translation.log_scale!r}), in natural logs.",
    ]
    if not is_log:
        lines.append(f"An objective below {translation.program.floor:.2g} is lost in a solver's tolerances.")
    return lines


def _legend(indicators: Indicators) -> list[str]:
    pairs = zip(indicators.names, indicators.labels, strict=True)
    renamed = [f"The column {name} stands for {label!r}." for name, label in pairs if name != label]
    return ["The binary column NAME_STATE is 1 where that variable has that state. You may add rows.", *renamed]
