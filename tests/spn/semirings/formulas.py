"""Families of formulas, as lists of clauses in DIMACS numbers, and brute force on them."""

import itertools
import math


def write_cnf(path, variables, clauses):
    lines = [f"p cnf {variables} {len(clauses)}", *(" ".join(map(str, (*c, 0))) for c in clauses)]
    path.write_text("\n".join(lines) + "\n")
    return path


def write_wcnf(path, variables, clauses, weights):
    """A weight of None makes a clause hard."""
    top = sum(filter(None, weights)) + 1
    rows = [(top if w is None else w, *c, 0) for c, w in zip(clauses, weights, strict=True)]
    lines = [f"p wcnf {variables} {len(rows)} {top}", *(" ".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n")
    return path


def write_counting(path, variables, clauses, shown, weights):
    """Variables count from 0. Each weighted one has its weights when false and when true."""
    lines = [" ".join(map(str, ("c p show", *(v + 1 for v in shown), 0)))]
    lines += [f"c p weight {sign}{v + 1} {w} 0" for v in weights for sign, w in zip(("-", ""), weights[v], strict=True)]
    path.write_text(write_cnf(path, variables, clauses).read_text() + "\n".join(lines) + "\n")
    return path


def holds(clause, world):
    return any(world[abs(literal) - 1] == (literal > 0) for literal in clause)


def models(variables, clauses):
    return [w for w in itertools.product((0, 1), repeat=variables) if all(holds(c, w) for c in clauses)]


def cost(clauses, weights, world):
    broken = (w for c, w in zip(clauses, weights, strict=True) if not holds(c, world))
    return sum(math.inf if weight is None else weight for weight in broken)


def signed(rng, variables):
    return [rng.choice((v, -v)) for v in variables]


def uniform(rng, variables, clauses, length=3):
    return variables, [signed(rng, rng.sample(range(1, variables + 1), length)) for _ in range(clauses)]


def banded(rng, variables, clauses, band, length=3):
    """Each clause lies within `band` consecutive variables."""
    firsts = (rng.randint(1, variables - band + 1) for _ in range(clauses))
    return variables, [signed(rng, rng.sample(range(first, first + band), length)) for first in firsts]


def grid(width, height):
    """The independent sets of a grid."""
    cells = width * height
    across = [[-v, -v - 1] for v in range(1, cells) if v % width]
    return cells, across + [[-v, -v - width] for v in range(1, cells - width + 1)]


def exactly_one(variables):
    return [list(variables), *([-a, -b] for a, b in itertools.combinations(variables, 2))]


def pigeons(count, holes):
    nests = [range(1 + p * holes, 1 + (p + 1) * holes) for p in range(count)]
    apart = [[-a, -b] for hole in zip(*nests, strict=True) for a, b in itertools.combinations(hole, 2)]
    return count * holes, [*map(list, nests), *apart]


def queens(size):
    cells = list(enumerate(itertools.product(range(size), repeat=2), 1))
    clauses = [c for row in range(size) for c in exactly_one(range(1 + row * size, 1 + (row + 1) * size))]
    for (a, (i, j)), (b, (k, m)) in itertools.combinations(cells, 2):
        if j == m or abs(i - k) == abs(j - m):
            clauses.append([-a, -b])
    return size * size, clauses


def gates(rng, inputs, count, reach):
    """A random logic circuit whose gates read recent wires. It has 2 ** inputs models."""
    wires, clauses, left = [1, 2], [], inputs - 2
    for out in range(3, inputs + count + 1):
        if rng.random() < left / (inputs + count + 1 - out):
            left -= 1
        else:
            a, b = signed(rng, rng.sample(wires[-reach:], 2))
            is_xor = rng.random() < 0.15
            xor = [[a, b, -out], [-a, -b, -out], [a, -b, out], [-a, b, out]]
            clauses += xor if is_xor else [[a, -out], [b, -out], [-a, -b, out]]
        wires.append(out)
    return inputs + count, clauses


def features(rng, count, ties):
    """A product line: a tree of options and alternatives, with some rules across it."""
    clauses, made = [[1]], 1
    while made < count:
        parent, group = rng.randint(1, made), range(made + 1, min(made + rng.randint(1, 8), count) + 1)
        clauses += [[-child, parent] for child in group]
        if rng.random() < 0.5:
            some, *apart = exactly_one(group)
            clauses += [[-parent, *some], *apart]
        made = group[-1]
    for _ in range(ties):
        a, b = rng.sample(range(count // 10, count + 1), 2)
        clauses.append([-a, rng.choice((b, -b))])
    return count, clauses


def shuffled(rng, variables, clauses):
    """Rename the variables, so that the file's order is no help."""
    names = [0, *rng.sample(range(1, variables + 1), variables)]
    return variables, [[names[v] if v > 0 else -names[-v] for v in clause] for clause in clauses]


def clique(path):
    """The least cost is the number of vertices outside a largest clique of this DIMACS graph."""
    lines = [line.split() for line in path.read_text().splitlines()]
    edges = {frozenset(map(int, words[1:3])) for words in lines if words[:1] == ["e"]}
    vertices = range(1, max(map(max, edges)) + 1)
    apart = [[-a, -b] for a, b in itertools.combinations(vertices, 2) if {a, b} not in edges]
    return len(vertices), [[v] for v in vertices] + apart, [1] * len(vertices) + [None] * len(apart)
