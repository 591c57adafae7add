"""A model together with rules: how probable each case of a row is, and where its numbers lie."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets
from spn.constraints.relations import ABOVE, ANY_SIGN, ZERO
from spn.constraints.rules import Rules
from spn.constraints.truth import Totals
from spn.editing.cases import Cases, intervals, joined, split
from spn.editing.filling import Filling
from spn.editing.projection import Columns
from spn.inference.tilting import tilted
from spn.inference.truncating import Truncator
from spn.map.solve import Options
from spn.model.circuit import PRODUCT, Circuit
from spn.model.domain import Domain
from spn.model.graphical import AnyModel
from spn.model.leaves import TABLE
from spn.model.network import Network, Parameters, as_network
from spn.model.variables import Variable

_BEAMS = (32, 2_048)  # The open cases that a row follows. The second is for rows in which the first finds nothing.
_POINT = 0.01  # In standard deviations, how near to a point a number counts as being there.
_OUTSIDE_DOMAIN = -30.0  # The log of the weight of a case whose numbers their column never holds.


class Weighed(NamedTuple):
    """By case."""

    cells: Floats  # For the truncated network.
    log_value: Floats  # Of the known cells and the intervals, with the other gaps summed out.
    log_rest: Floats  # An estimate of what the relations among several gaps leave of that.
    log_width: Floats  # The same for how far the totals of its equations among several gaps spread.
    is_exact: Bools
    mean: Floats  # These two are by variable.
    deviation: Floats


class Editor:
    def __init__(self, model: AnyModel, method: Filling) -> None:
        assert method.constraints.rules
        self.model, self.rules, self.width = model, method.constraints.rules, len(model.sizes)
        self.options = Options("auto", method.time_limit, jobs=method.jobs)
        self.is_ruled = np.asarray(self.rules.mentions[:, : self.width].any(axis=0))
        self.has_blend = isinstance(model, Network) and model.blend is not None
        # A learned model has seen rows that keep the rules, and so it has allowed for them already.
        self.is_learned = bool(model.domains) or self.has_blend
        self._places = method.places
        self._truncators: dict[bool, Truncator] = {}
        self._searched: dict[bool, AnyModel] = {}

    @cached_property
    def tilted(self) -> Network:
        return tilted(as_network(self.model))

    def truncator(self, is_tilted: bool) -> Truncator:
        if is_tilted not in self._truncators:
            self._truncators[is_tilted] = Truncator(self.tilted if is_tilted else as_network(self.model), self.width)
        return self._truncators[is_tilted]

    def searched(self, is_tilted: bool) -> AnyModel:
        """Return what the search maximises. Its cells are the model's, any factors, any masses, and any flags."""
        if not self.rules.relations:
            return self.tilted if is_tilted else self.model
        if is_tilted not in self._searched:
            self._searched[is_tilted] = with_flat_variables(
                self.truncator(is_tilted).network, [2] * len(self.rules.relations)
            )
        return self._searched[is_tilted]

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """By variable, the mean and the standard deviation of a number, if some rule tests one."""
        if not self.rules.relations:
            return np.zeros(self.width), np.ones(self.width)
        nothing = np.full((1, self.width), np.nan)
        within = self.truncator(False).within(nothing, np.full_like(nothing, -np.inf), np.full_like(nothing, np.inf))
        spread = np.sqrt(within.variance[0])
        return np.nan_to_num(within.mean[0]), np.where((spread > 0) & (spread < np.inf), spread, 1.0)

    @cached_property
    def columns(self) -> Columns:
        return columns_of(self.model.domains, self.moments[1], self._places)

    def cases(self, cells: Floats, factors: Floats | None = None) -> tuple[Cases, Bools]:
        def score(cases: Cases) -> Floats:
            weighed = self.weigh(cases, factors)
            return weighed.log_value + weighed.log_rest

        return find_cases(self.rules, cells, self.columns, score)

    def bounds(self, cases: Cases, totals: Totals) -> tuple[Floats, Floats, Bools]:
        """Return the intervals that the model's own numbers must lie in, and whether one misses its domain.

        Draws are moved into their domains. So an interval that holds a domain's end has no end on that side, and a
        whole number stands for all that round to it.
        """
        columns = self.columns
        low, high = intervals(self.rules, cases, totals, columns)
        is_outside = (high < columns.low) | (low > columns.high)
        half = 0.5 * (columns.places == 0)
        low, high = (
            np.where((low <= columns.low) & ~is_outside, -np.inf, low - half),
            np.where((high >= columns.high) & ~is_outside, np.inf, high + half),
        )
        return low, np.maximum(low, high), np.asarray(is_outside.any(axis=1))

    @np.errstate(over="ignore", invalid="ignore")  # A cell may be as large as a double.
    def weigh(self, cases: Cases, factors: Floats | None = None) -> Weighed:
        """`factors` are the further cells of the tilted network, by the cases' origin."""
        totals = cases.totals(self.rules)
        low, high, is_outside = self.bounds(cases, totals)
        spread = self.columns.spread
        is_point = (high - low < 1e-9 * spread) & (self.columns.places != 0)  # Its mass would be 0, but for a spike.
        is_point &= (cases.signs == ZERO).any(axis=1, keepdims=True)
        low, high = low - _POINT * spread * is_point, high + _POINT * spread * is_point
        cells = cases.cells if factors is None else np.hstack((cases.cells, factors[cases.origin]))
        within = self.truncator(factors is not None).within(cells, low, high)
        deviation = np.nan_to_num(np.sqrt(within.variance), posinf=0.0).clip(1e-9 * spread, 1e6 * spread)
        mean = np.where(np.isfinite(within.mean), within.mean, self.moments[0])
        is_tied = (cases.signs != ANY_SIGN) & (totals.gaps > 1) & ~np.isnan(totals.size)
        log_rest: Floats = np.where(is_outside, _OUTSIDE_DOMAIN, 0.0)
        log_width = np.zeros(len(log_rest))
        for relation in np.flatnonzero(is_tied.any(axis=0)).tolist():
            from scipy.special import log_ndtr

            rows, (variables, coefficients) = np.flatnonzero(is_tied[:, relation]), self.rules.lines.of(relation)
            own, signs = np.ix_(rows, variables), cases.signs[rows, relation]
            slopes = np.isnan(cases.cells[own]) * coefficients
            width = np.linalg.norm(slopes * deviation[own], axis=1)
            z = np.nan_to_num((totals.value[rows, relation] + (slopes * mean[own]).sum(axis=1)) / width).clip(-1e3, 1e3)
            log_width[rows] += (signs == ZERO) * np.log(width * np.sqrt(2 * np.pi))
            log_rest[rows] += np.where(signs == ZERO, -z * z / 2, log_ndtr(np.where(signs & ABOVE, z, -z)))
        is_exact = within.is_exact & ~is_tied.any(axis=1) & ~is_point.any(axis=1)
        return Weighed(within.cells, within.log_value, log_rest, log_width, is_exact, mean, deviation)


def find_cases(rules: Rules, cells: Floats, columns: Columns, score: Callable[[Cases], Floats]) -> tuple[Cases, Bools]:
    """Return the rows' cases in the order of the rows and the branches, and tell by row whether those are all."""
    cases, is_complete = split(rules, cells, columns, _BEAMS[0], score)
    for row in np.flatnonzero(~is_complete & (np.bincount(cases.origin, minlength=len(cells)) == 0)).tolist():

        def own_score(own: Cases, row: int = row) -> Floats:
            return score(own._replace(origin=own.origin + row))

        more, [is_complete[row]] = split(rules, cells[[row]], columns, _BEAMS[1], own_score)
        cases = joined([cases, more._replace(origin=more.origin + row)])
    return cases.take(np.lexsort((cases.branch, cases.origin))), is_complete


def columns_of(domains: Mapping[int, Domain], spread: Floats, places: Mapping[int, int]) -> Columns:
    """`places` are those of the table's own columns of decimals."""
    own = [domains.get(variable, Domain()) for variable in range(len(spread))]
    return Columns(
        np.array([0 if domain.is_whole else places.get(at, -1) for at, domain in enumerate(own)]),
        np.array([domain.low for domain in own]),
        np.array([domain.high for domain in own]),
        spread,
    )


def with_flat_variables(network: Network | None, sizes: Longs | list[int]) -> Network:
    """Return a network times 1, as a function of further discrete variables. With no network, that 1 alone."""
    none = np.empty(0, dtype=np.int64)
    variables, (kind, variable, start, child), (weight, table_start, table) = (
        (network.variables, network.circuit, network.parameters)
        if network
        else ((), (none, none, offsets(none), none), (none, offsets(none), none))
    )
    count, tops = len(sizes), np.arange(max(len(kind) - 1, 0), len(kind) + len(sizes))
    circuit = Circuit(
        np.concatenate((kind, [TABLE] * count, [PRODUCT])).astype(np.uint8),
        np.concatenate((variable, len(variables) + np.arange(count), [-1])).astype(np.int32),
        offsets(np.concatenate((np.diff(start), np.zeros(count, dtype=np.int64), [len(tops)]))),
        np.append(child, tops).astype(np.int32),
    )
    parameters = Parameters(
        np.append(weight, np.ones(len(tops))),
        offsets(np.concatenate((np.diff(table_start), sizes, [0]))),
        np.append(table, np.ones(sum(sizes))),
    )
    return Network(
        (*variables, *(Variable(f"flag {at}", int(size)) for at, size in enumerate(sizes))), circuit, parameters
    )
