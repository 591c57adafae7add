"""The missing numbers of rows whose states are chosen: their means within what the rules allow."""

import numpy as np

from spn.base.arrays import Floats, ranks
from spn.constraints.relations import ANY_SIGN
from spn.constraints.truth import keeps
from spn.editing.cases import intervals
from spn.editing.editor import Editor
from spn.editing.projection import project, rounded
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import means
from spn.model.domain import within_domains
from spn.model.network import as_network


def settle(editor: Editor, cells: Floats, plain: Floats) -> Floats:
    """Return the rows with their numbers. `plain` has them as without rules, and stays where none are found."""
    rules, result = editor.rules, written(editor, cells, plain)
    is_kept = keeps(rules, result)
    # A learned model's means have allowed for the relations among numbers, and a second cut would bias them.
    may_cut = (np.diff(rules.lines.start) == 1) | (not editor.is_learned)
    is_cut_by = np.isnan(cells)[:, rules.lines.variable[np.repeat(may_cut, np.diff(rules.lines.start))]]
    rows = np.flatnonzero(~is_kept | is_cut_by.any(axis=1))
    cases, _ = editor.cases(cells[rows])
    cutting = cases._replace(signs=np.where(may_cut, cases.signs, np.uint8(ANY_SIGN)))
    low, high, _ = editor.bounds(cutting, cases.totals(rules))
    cases = cases._replace(origin=rows[cases.origin])
    is_cut = np.bincount(cases.origin, (np.isfinite(low) | np.isfinite(high)).any(axis=1), len(cells)) > 0
    cases = cases.take((is_cut | ~is_kept)[cases.origin])
    if not len(cases.origin):
        return result

    weighed, row = editor.weigh(cases), cases.origin
    target, log_weight = weighed.mean, (weighed.log_value + weighed.log_rest).clip(-1e300)
    totals = cases.totals(rules)
    low, high = intervals(rules, cases, totals, editor.columns)
    if (network := as_network(editor.model)).blend:
        # The blend's means are better than the network's own. In a bounded number, less so the more is cut away.
        rows, position = np.unique(row, return_inverse=True)
        own = means(Evaluator(network), cells[rows], np.zeros(1))[position]
        log_share = weighed.log_value - Evaluator(network).log_values(cells[rows])[position]
        is_bounded = (low > editor.columns.low) | (high < editor.columns.high)
        trust = np.where(is_bounded, np.exp(log_share.clip(None, 0.0))[:, np.newaxis], 1.0)
        target = target + np.nan_to_num(trust * (plain[row] - own))

    target = _within(editor, target, low, high)
    moved, is_found = project(rules, totals, cases.signs, cases.cells, editor.columns, target, weighed.deviation)
    moved = written(editor, moved, target)
    is_found &= keeps(rules, moved)
    row, moved, log_weight = row[is_found], moved[is_found], log_weight[is_found]
    is_best = ranks(row, log_weight) == 0
    result[row[is_best]] = moved[is_best]

    # The mean over all of a row's cases is the true one, unless it falls between them.
    rows, firsts, counts = np.unique(row, return_index=True, return_counts=True)
    shares = np.exp(log_weight - np.repeat(np.logaddexp.reduceat(log_weight, firsts), counts))
    rows, overall = rows[counts > 1], np.add.reduceat(shares[:, np.newaxis] * moved, firsts)[counts > 1]
    overall = written(editor, cells[rows], within_domains(network.domains, overall, np.isnan(cells[rows])))
    is_better = keeps(rules, overall)
    result[rows[is_better]] = overall[is_better]
    return result


def written(editor: Editor, cells: Floats, numbers: Floats) -> Floats:
    """Put the numbers into the gaps. Those that a rule mentions are rounded as they will be written."""
    result = np.where(np.isnan(cells) & (editor.rules.sizes == 0), numbers, cells)
    columns = editor.columns
    for variable in np.flatnonzero(editor.is_ruled & (editor.rules.sizes == 0)).tolist():
        rows, places = np.flatnonzero(np.isnan(cells[:, variable])), columns.places[variable]
        own, domain = result[rows, variable], editor.model.domains.get(variable)
        short = np.round(own, places) + 0.0 if places >= 0 else rounded(own, columns.spread[[variable]])
        is_own = np.isin(own, (domain.low, domain.high, *domain.values)) if domain and places < 0 else False
        result[rows, variable] = np.where(is_own, own, short)
    return result


def _within(editor: Editor, target: Floats, low: Floats, high: Floats) -> Floats:
    """Move numbers into their intervals, and there to a value of their domain if it has one."""
    target = target.clip(low, high)
    for variable, domain in editor.model.domains.items():
        first, last, nearest = low[:, variable], high[:, variable], domain.nearest(target[:, variable])
        if domain.values:
            values = np.array(domain.values)
            least = values[np.searchsorted(values, first).clip(None, len(values) - 1)]
            nearest = np.minimum(np.maximum(nearest, least), values[np.searchsorted(values, last, "right") - 1])
        target[:, variable] = np.where((first <= nearest) & (nearest <= last), nearest, target[:, variable])
    return target
