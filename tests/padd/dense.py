"""Dense tables of polynomials, which share no code with the product.

A polynomial is `{frozenset of parameters: Fraction}`, and a table has one for each assignment in `WORLDS`.
"""

import itertools
from fractions import Fraction

import padd

NAMES = ["v", "w", "x", "y", "z"]
PARAMETERS = ["a", "b", "c", "s", "t"]
BINARY = {"s", "t"}
WORLDS = list(itertools.product((0, 1), repeat=len(NAMES)))


class SquaredError(Exception):
    pass


def number(value):
    return {frozenset(): Fraction(value)} if value else {}


def scalar(p):
    assert set(p) <= {frozenset()}
    return p.get(frozenset(), 0)


def add(*polynomials):
    total = {}
    for monomial, value in itertools.chain.from_iterable(p.items() for p in polynomials):
        total[monomial] = total.get(monomial, 0) + value
    return {monomial: value for monomial, value in total.items() if value}


def multiply(p, q):
    if any((left & right) - BINARY for left in p for right in q):
        raise SquaredError
    return add(*({left | right: p[left] * q[right]} for left in p for right in q))


def substitute(p, values):
    total = {}
    for monomial, value in p.items():
        term = number(value)
        for name in monomial:
            term = multiply(term, values.get(name, {frozenset([name]): 1}))
        total = add(total, term)
    return total


def at(table, world, changes):
    return table[WORLDS.index(tuple(changes.get(name, bit) for name, bit in zip(NAMES, world, strict=True)))]


def eliminate(table, names, combine):
    settings = [dict(zip(names, bits, strict=True)) for bits in itertools.product((0, 1), repeat=len(names))]
    return [combine([at(table, world, setting) for setting in settings]) for world in WORLDS]


def size(table):
    """Count the distinct subtables whose halves differ, and the distinct cells."""
    cells = tuple(frozenset(p.items()) for p in table)
    found = set(cells)
    for width in [2**depth for depth in range(1, len(NAMES) + 1)]:
        parts = {cells[start : start + width] for start in range(0, len(cells), width)}
        found |= {part for part in parts if part[: width // 2] != part[width // 2 :]}
    return len(found)


def random_polynomial(rng, parameters, exact):
    values = [0, 0, 1, 1, -1, 2, 3, Fraction(1, 2)] + [Fraction(1, 3), 2**40 + 1] * exact
    monomials = [rng.sample(parameters, rng.randint(0, len(parameters))) for _ in range(rng.randint(1, 3))]
    return add(*({frozenset(monomial): Fraction(rng.choice(values))} for monomial in monomials))


def random_table(rng, parameters=(), exact=False, pool=None):
    pool = pool or [random_polynomial(rng, list(parameters), exact) for _ in range(rng.randint(1, 6))]
    tested = rng.sample(range(len(NAMES)), rng.randint(0, len(NAMES)))
    cells = {}
    return [cells.setdefault(tuple(world[i] for i in tested), rng.choice(pool)) for world in WORLDS]


def random_condition(rng):
    return random_table(rng, pool=[number(0), number(1)])


def manager(exact=False, order=NAMES, parameters=PARAMETERS, probabilities="", **options):
    m = padd.Manager(exact=exact, **options)
    m.declare(*order)
    for name in parameters:
        m.probability(name) if name in probabilities else m.parameter(name, binary=name in BINARY)
    return m


def expression(p):
    return padd.Expression(p.items(), binary=BINARY)


def polynomial(leaf):
    return {frozenset(monomial): Fraction(value) for monomial, value in padd.terms(leaf)}


def diagram(m, table):
    cells = [expression(p) for p in table]
    for _ in NAMES:
        cells = [cells[i : i + 2] for i in range(0, len(cells), 2)]
    return padd.from_table(m, NAMES, cells[0])


def table_of(f):
    """Read a diagram by following its edges."""
    table = []
    for world in WORLDS:
        node = f
        while not node.is_constant:
            node = node.high if world[NAMES.index(node.variable)] else node.low
        table.append(polynomial(node.value))
    return table


def check(f, table):
    """The diagram has these values, is as small as can be, and is the one diagram that does."""
    assert table_of(f) == table
    assert list(f.manager.order) != NAMES or padd.size(f) == size(table)
    assert f == diagram(f.manager, table)
