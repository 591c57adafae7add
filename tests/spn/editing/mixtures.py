"""Small mixtures over the states a, b and c and the numbers x and y, random rules on them, and plain arithmetic."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
from scipy.stats import norm

import spn

NAMES, SIZES = "abcxy", (2, 3, 2)
STATES = list(itertools.product(*map(range, SIZES)))
CUTS = (-1, 0, 1.5)
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}
CONNECTIVES = {"|": operator.or_, "&": operator.and_, "^": operator.xor, "->": lambda p, q: q or not p}


def random_mixture(rng):
    """Return the components, each as its weight, its tables and its Gaussians, and their network."""
    random = np.random.default_rng(rng.getrandbits(32))
    components = [
        (weight, [random.dirichlet([1] * size) for size in SIZES], random.uniform((-2, 0.5), (2, 1.5), (2, 2)))
        for weight in random.dirichlet([2] * 3)
    ]
    b = spn.Builder([*map(spn.Variable, NAMES, SIZES), spn.Variable("x", ()), spn.Variable("y", ())])
    products = [
        b.product([*map(b.categorical, range(3), tables), *(b.gaussian(3 + at, *own) for at, own in enumerate(bells))])
        for _, tables, bells in components
    ]
    b.sum(products, [weight for weight, _, _ in components])
    return components, b.build()


def mass(components, states, numbers, moment=None):
    """A number is a value or an interval. With `moment`, multiply by the mean of the number at that position."""
    total = 0.0
    for weight, tables, bells in components:
        weight *= math.prod(table[state] for table, state in zip(tables, states, strict=True))
        for at, (number, (mean, deviation)) in enumerate(zip(numbers, bells, strict=True)):
            if not isinstance(number, tuple):
                weight *= _density((number - mean) / deviation) / deviation
                continue
            low, high = ((end - mean) / deviation for end in number)
            inside = (math.erfc(low / 2**0.5) - math.erfc(high / 2**0.5)) / 2
            weight *= mean * inside + deviation * (_density(low) - _density(high)) if at == moment else inside
        total += weight
    return total


def _density(z):
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def pieces(number):
    """Return a known number, or the intervals between the cuts, each with a point inside it."""
    if number == number:
        return [(number, number)]
    ends = (-math.inf, *CUTS, math.inf)
    return [((low, high), max(low, -2) + 0.25) for low, high in itertools.pairwise(ends)]


def random_rule(rng, depth=2, linear=False):
    """Return a rule's text and its truth as a function of a row. Only `linear` ones add variables up."""
    if depth and rng.random() < 0.8:
        (left, first), (right, second) = (random_rule(rng, depth - 1, linear) for _ in "12")
        if rng.random() < 0.15:
            return f"count({left}, {right}, a) >= 2", lambda row: row[0] + first(row) + second(row) >= 2
        sign = rng.choice(["|", "|", "->", "->", "&", "^"])
        return f"({left} {sign} {right})", lambda row: CONNECTIVES[sign](bool(first(row)), bool(second(row)))
    at = rng.randrange(5)
    if at < 3:
        state = rng.randrange(SIZES[at])
        return f"({NAMES[at]} == {state})", lambda row: row[at] == state
    sign, cut = rng.choice(list(RELATIONS)[: 4 + linear]), rng.choice(CUTS)
    factors = [rng.choice([0, 0, 1, -2, 0.5]) * linear for _ in NAMES]
    factors[at] = 1
    total = " + ".join(f"{factor} * {name}" for factor, name in zip(factors, NAMES, strict=True) if factor)

    def holds(row):
        terms = (Fraction(str(factor)) * Fraction(str(cell)) for factor, cell in zip(factors, row, strict=True))
        return RELATIONS[sign](sum(terms), cut)

    return f"({total} {sign} {cut})", holds


def random_rows(rng, count, gaps):
    rows = [[*rng.choice(STATES), rng.randint(-20, 20) / 10, rng.randint(-20, 20) / 10] for _ in range(count)]
    return np.array([[math.nan if rng.random() < gaps else cell for cell in row] for row in rows])


def completions(row):
    return [own for own in STATES if all(cell != cell or cell == state for cell, state in zip(row, own, strict=False))]


def standard_normal(*names):
    b = spn.Builder([spn.Variable(name, ()) for name in names])
    b.product([b.gaussian(at, 0, 1) for at in range(len(names))])
    return b.build()


def tail_mean(low):
    return math.exp(norm.logpdf(low) - norm.logsf(low))
