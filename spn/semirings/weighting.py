"""Putting the weights of literals on a compiled formula."""

import math
import operator
from fractions import Fraction
from typing import Any

import numpy as np

from padd.plumbing.folding import balanced_fold
from spn.base.errors import InputError
from spn.formats.formulas.counting_lines import Counting
from spn.model.circuit import PRODUCT, Circuit
from spn.model.flat import CONSTANT, INDICATOR, TABLE, Flat, objects
from spn.semirings.semiring import COUNT, Semiring


def weigh_literals(flat: Flat, counting: Counting, semiring: Semiring) -> Flat:
    """Multiply a formula over the shown variables by the weights of its literals, and by the multiplier.

    The formula has no constants, and each of its models must mention every weighted variable that any does.
    """
    place, scales = np.cumsum(counting.shown) - 1, []
    rows: dict[int, list[Any]] = {}
    for number, pair in counting.weights.items():
        # Whole numbers multiply far faster than fractions, so the denominators wait for the root.
        scale = math.lcm(pair[0].denominator, pair[1].denominator) if semiring == COUNT else 1
        rows[int(place[number])] = [_element(weight * scale, semiring) for weight in pair]
        scales.append(scale)
    multiplier = counting.multiplier / balanced_fold(operator.mul, scales, 1)
    kind, variable, start, child = flat.circuit
    literals = np.flatnonzero((kind == INDICATOR) & np.isin(variable, [*rows]))
    free = sorted(rows.keys() - set(variable[literals].tolist()))
    table = []
    for number, state in zip(variable[literals].tolist(), flat.detail[literals].tolist(), strict=True):
        table += [semiring.zero, rows[number][1]] if state else [rows[number][0], semiring.zero]
    table += [*(weight for number in free for weight in rows[number]), _element(multiplier, semiring)]

    # The new root is the product of the old one, a table for each free variable, and the multiplier.
    added = np.arange(len(kind), len(kind) + len(free) + 1)
    circuit = Circuit(
        np.append(kind, np.array([TABLE] * len(free) + [CONSTANT, PRODUCT], dtype=np.uint8)),
        np.append(variable, np.array([*free, -1, -1], dtype=np.int32)),
        np.append(start, [len(child)] * len(added) + [len(child) + len(added) + 1]),
        np.append(child, np.array([len(kind) - 1, *added], dtype=np.int32)),
    )
    detail = np.pad(flat.detail, (0, len(added) + 1))
    circuit.kind[literals] = TABLE
    detail[np.append(literals, added)] = 2 * np.arange(len(literals) + len(added))
    return flat._replace(circuit=circuit, detail=detail, table=objects(table))


def _element(weight: Fraction, semiring: Semiring) -> Any:
    if semiring.multiply is operator.add:
        if weight < 0:
            raise InputError("a negative weight has no logarithm; use COUNT or SUM_PRODUCT")
        return math.log(weight.numerator) - math.log(weight.denominator) if weight else -math.inf
    if semiring.operators and weight and not 1e-300 < abs(weight) < 1e300:
        raise InputError("a weight is outside the range of a double; use COUNT, or LOG_SUM on logarithms")
    return weight.numerator if weight.denominator == 1 else weight
