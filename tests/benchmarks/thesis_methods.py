"""The methods that the thesis's experiments compare, and a timed run of each."""

import math
import time
import warnings
from typing import NamedTuple

import milp
import spn
from tests.benchmarks.measure import timed


class Run(NamedTuple):
    log_value: float
    is_proven: bool
    seconds: float


def by_method(**settings):
    def run(network, seconds, **task):
        answer, spent = timed(spn.maximize, network, **task, **settings, time_limit=seconds)
        return Run(answer.log_value, answer.status == "optimal" and spent <= seconds, spent)

    return run


def program_alone(**settings):
    """As in the thesis, the solver gets no answer to start from, and only its own bound proves one."""

    def run(network, seconds, **task):
        start = time.process_time()
        with warnings.catch_warnings(action="ignore", category=spn.ProgramWarning):
            program, decode = spn.to_milp(network, **task, **settings)
        result = milp.solve(program, time_limit=seconds - (time.process_time() - start))
        found, spent = decode(result).log_value, time.process_time() - start
        return Run(-math.inf if found is None else found, result.status == "optimal" and spent <= seconds, spent)

    return run


METHODS = {
    "search": by_method(),
    **{name: by_method(method="milp", formulation=name) for name in ("compact", "by-variable", "log")},
    "compact alone": program_alone(formulation="compact"),
    "by-variable alone": program_alone(formulation="by-variable", ordering="min-degree"),
    **{name: by_method(method=name) for name in ("maxsearch-fc", "maxsearch-mc", "argmax-product", "max-product")},
}


def compare(network, seconds, methods=METHODS, **task):
    """Return each method's run, or None where a formulation is past its size limit. All proofs must agree."""
    runs = dict.fromkeys(methods)
    for name, method in methods.items():
        try:
            runs[name] = method(network, seconds, **task)
        except spn.InputError as error:
            if "past the limit" not in str(error):
                raise
    best = max(run.log_value for run in runs.values() if run)
    assert all(run.log_value > best - 1e-6 for run in runs.values() if run and run.is_proven), runs
    return runs


def cells(runs):
    """Milliseconds to a proof, or in brackets the share of the best value."""
    best = max(run.log_value for run in runs.values() if run)

    def cell(run):
        return f"{1000 * run.seconds:,.1f}" if run.is_proven else f"({math.exp(run.log_value - best):.2f})"

    return [cell(run) if run else "too large" for run in runs.values()]
