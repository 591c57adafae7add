"""Answering each task of a job on a graphical model, in the cheapest way that fits it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from spn.base.progress import Report, tell_rows
from spn.base.stopwatch import Stopwatch
from spn.compilers.elimination.compiling import compile_if_small, compile_question, network_of, through_diagrams
from spn.compilers.elimination.orders import MAX_CELLS, TooWideError, exact_order
from spn.compilers.elimination.reduction import reduce_model
from spn.inference.eliminator import Eliminator
from spn.inference.evaluator import Evaluator
from spn.map.graphical.exact import by_exact_order
from spn.map.graphical.listing import by_listing
from spn.map.graphical.mini_buckets import by_conditioning
from spn.map.graphical.question import Question
from spn.map.graphical.waiting import by_waiting
from spn.map.job import Fill, Job
from spn.map.results import Results
from spn.model.evidence import MAXIMIZE, Tasks
from spn.model.flat import LimitError
from spn.model.graphical import GraphicalModel
from spn.model.network import Network

_BATCH_ROWS = 200  # Fewer take a tenth of a second by elimination, and spare a first run from compiling the search.
_BATCH_CELLS = 12_000  # The search takes a row on such a model sooner than elimination does.
_BRANCHES_BEFORE_DIAGRAMS = 200  # These take about as long as diagrams do to fail.


def batch_network(model: GraphicalModel, tasks: Tasks) -> Network | None:
    """Return one network for all the tasks, if there are many and it is small."""
    if len(tasks.cells) < _BATCH_ROWS:
        return None
    is_kept, is_given = np.array([~np.isnan(tasks.cells).all(axis=0), np.isfinite(tasks.cells).all(axis=0)])
    waits = is_kept if is_kept.all() else is_kept & ~is_given
    return compile_if_small(model, tasks.allowed, is_kept, waits, _BATCH_CELLS)


def task_network(model: GraphicalModel, tasks: Tasks) -> Network:
    """Return the network of the first task, on which it has the same answers and values."""
    return compile_question(model, tasks.allowed & model.slots_of(tasks.cells[0]), tasks.cells[0] == MAXIMIZE)


def by_compiling(fill: Fill, job: Job, report: Report | None, results: Results) -> None:
    """Give any method the network of each task."""
    assert isinstance(job.network, GraphicalModel)
    for row in range(len(job.tasks.cells)):
        part = job.part(rows := slice(row, row + 1))
        with Stopwatch() as clock:
            network, seconds = task_network(job.network, part.tasks), clock.seconds
        limit = job.options.time_limit and max(job.options.time_limit - seconds, 0.0)
        part = part._replace(network=network, options=job.options._replace(time_limit=limit))
        fill(part, _for_row(report, row, len(job.tasks.cells)), results.view(rows))
        results.seconds[row] += seconds
        tell_rows(report, row + 1, len(job.tasks.cells))


def by_elimination(search: Fill, job: Job, report: Report | None, results: Results) -> None:
    """Eliminate, and give the `search` whatever that leaves open."""
    model, rows = job.network, len(job.tasks.cells)
    assert isinstance(model, GraphicalModel)
    with Stopwatch() as clock:
        for row in range(rows):
            question = Question(model, job.part(slice(row, row + 1)), search, clock, _for_row(report, row, rows))
            try:
                with suppress(TooWideError):  # The answers may then lack their conditional probability.
                    question.log_evidence = question.log_rest = Eliminator(model).log_total(question.allowed, False)
                for bound in _bounds(question) if question.log_rest > -math.inf else ():
                    question.log_rest = min(question.log_rest, bound)
                    if question.log_rest <= question.to_beat or question.is_late():
                        break
            finally:
                question.record(results, row)
            tell_rows(report, row + 1, rows)


def _bounds(question: Question) -> Iterator[float]:
    """Offer answers to the question, and yield bounds on the rest, until one meets them."""
    problem = reduce_model(question.model, question.allowed, question.is_kept)
    if problem.log_scale == -math.inf:
        yield -math.inf
        return
    ordering, question.is_kept, is_exact = exact_order(problem, question.is_kept, may_keep_more=True)
    if (yield from by_listing(question, problem, ordering.cells)):
        yield -math.inf
        return
    if ordering.cells <= MAX_CELLS:
        with suppress(LimitError):  # The circuit is too large.
            yield from (by_exact_order if is_exact else by_waiting)(question, problem, ordering)
            return
    branches, refusal = by_conditioning(question), None
    try:
        yield from islice(branches, _BRANCHES_BEFORE_DIAGRAMS)
    except TooWideError as error:
        refusal = error
    with suppress(TooWideError):
        trace = through_diagrams(problem, ordering, question.is_kept)
        network = network_of(question.model, problem, trace)
        question.log_evidence = Evaluator(network).log_mass()
        yield question.search(network)
        return
    if refusal:
        raise refusal
    yield from branches


def _for_row(report: Report | None, row: int, rows: int) -> Report | None:
    def tell(share: float, remark: str) -> None:
        if report:
            report((row + share) / rows, f"task {row + 1:,} of {rows:,}, {remark.rpartition(', ')[2]}")

    return report and tell
