"""Random sum-product expressions as nested tuples, and brute force on them.

An expression is ("+", terms), ("*", factors), ("leaf", name, values), ("is", name, state) or ("constant", c).
"""

import functools
import itertools

import spn
from spn import semirings as sr


def random_sizes(rng, most=5):
    return {f"v{i}": rng.randint(1, 3) for i in range(rng.randint(1, most))}


def random_expression(rng, sizes, value, decomposable=True, depth=4):
    """Branches mention different variables, and parts are shared. `value(rng)` draws an element."""
    made = {}

    def grow(names, depth):
        if names in made and rng.random() < 0.25:
            return made[names]
        if not names or rng.random() < 0.05:
            return ("constant", value(rng))
        if not depth or rng.random() < 0.1:
            name = rng.choice(names)
            if rng.random() < 0.4:
                return ("is", name, rng.randrange(sizes[name]))
            return ("leaf", name, [value(rng) for _ in range(sizes[name])])
        count, operator = rng.randint(1, 3), rng.choice("+*")
        if operator == "*" and decomposable:
            owners = [rng.randrange(count) for _ in names]
            parts = [tuple(n for n, owner in zip(names, owners, strict=True) if owner == i) for i in range(count)]
        else:
            parts = [names] * count
        made[names] = (operator, [grow(part, depth - 1) for part in parts])
        return made[names]

    return grow(tuple(sizes), depth)


def to_function(expression, sizes):
    made = {}

    def build(node):
        if id(node) not in made:
            match node:
                case ("constant", value):
                    made[id(node)] = sr.constant(value)
                case ("is", name, state):
                    made[id(node)] = sr.leaf(spn.Variable(name, range(sizes[name])), {state})
                case ("leaf", name, values):
                    made[id(node)] = sr.leaf(spn.Variable(name, range(sizes[name])), values)
                case (operator, parts):
                    join = (lambda f, g: f + g) if operator == "+" else (lambda f, g: f * g)
                    made[id(node)] = functools.reduce(join, map(build, parts))
        return made[id(node)]

    return build(expression)


def scope(node):
    return set().union(*map(scope, node[1])) if node[0] in "+*" else set() if node[0] == "constant" else {node[1]}


def is_decomposable(node):
    if node[0] not in "+*":
        return True
    apart = node[0] == "+" or sum(len(scope(part)) for part in node[1]) == len(scope(node))
    return apart and all(map(is_decomposable, node[1]))


def value(node, semiring, world):
    match node:
        case ("constant", element):
            return element
        case ("is", name, state):
            return semiring.one if world[name] == state else semiring.zero
        case ("leaf", name, values):
            return values[world[name]]
    operation = semiring.add if node[0] == "+" else semiring.multiply
    return functools.reduce(operation, (value(part, semiring, world) for part in node[1]))


def worlds(expression, sizes, given=None):
    names = sorted(scope(expression))
    domains = [(given or {}).get(name, range(sizes[name])) for name in names]
    return [dict(zip(names, states, strict=True)) for states in itertools.product(*domains)]


def total(expression, semiring, sizes, given=None):
    terms = (value(expression, semiring, world) for world in worlds(expression, sizes, given))
    return functools.reduce(semiring.add, terms)


def random_given(rng, expression, sizes):
    chosen = [name for name in sorted(scope(expression)) if rng.random() < 0.3]
    return {name: rng.sample(range(sizes[name]), rng.randint(1, sizes[name])) for name in chosen}
