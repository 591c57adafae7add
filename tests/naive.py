"""Random networks as plain lists, and brute force on them. No evaluation code is shared with the product.

A model is a list of nodes, children first: ("+", children, weights), ("*", children) or ("leaf", variable, values).
"""

import itertools
import math

import spn


def random_model(rng, variables=5, states=3, zeros=0.15, smallest=1e-3, sharing=0.4):
    """Draw a DAG with zero weights, ties, indicators and repeated children. `rng` is a `random.Random`.

    Returns the nodes and the number of states of each variable.
    """
    sizes = [rng.randint(2, states) for _ in range(variables)]
    nodes, by_scope = [], {}

    def number():
        if rng.random() < zeros:
            return 0.0
        return rng.choice([0.5, 1.0]) if rng.random() < 0.2 else smallest ** rng.random()

    def leaf(variable):
        if rng.random() < 2 * zeros:
            state = rng.randrange(sizes[variable])
            return ("leaf", variable, [float(s == state) for s in range(sizes[variable])])
        return ("leaf", variable, [number() for _ in range(sizes[variable])])

    def grow(scope, sums_left):
        if scope in by_scope and rng.random() < sharing:
            return rng.choice(by_scope[scope])
        if sums_left and rng.random() < (0.65 if len(scope) > 1 else 0.15):
            children = [grow(scope, sums_left - 1) for _ in range(rng.randint(1, 3))]
            node = ("+", children, [number() for _ in children])
        elif len(scope) == 1:
            node = leaf(scope[0])
        else:
            order = list(scope) if rng.random() < 0.5 else rng.sample(scope, len(scope))
            cuts = [0, *sorted(rng.sample(range(1, len(scope)), rng.randint(1, min(2, len(scope) - 1)))), None]
            parts = [tuple(sorted(order[a:b])) for a, b in itertools.pairwise(cuts)]
            node = ("*", [grow(part, sums_left) for part in parts])
        nodes.append(node)
        by_scope.setdefault(scope, []).append(len(nodes) - 1)
        return len(nodes) - 1

    tops = [grow(tuple(range(variables)), 3) for _ in range(rng.randint(2, 4))]
    nodes.append(("+", tops, [smallest ** rng.random() for _ in tops]))
    return nodes, sizes


def to_network(nodes):
    builder = spn.Builder()
    for kind, *arguments in nodes:
        {"+": builder.sum, "*": builder.product, "leaf": builder.categorical}[kind](*arguments)
    return builder.build(root=len(nodes) - 1)


def value(nodes, world):
    """The model's value where variable i takes the state world[i]."""
    values = []
    for kind, first, *rest in nodes:
        if kind == "leaf":
            values.append(rest[0][world[first]])
        elif kind == "*":
            values.append(math.prod(values[child] for child in first))
        else:
            values.append(sum(values[child] * weight for child, weight in zip(first, rest[0], strict=True)))
    return values[-1]


def random_row(rng, sizes):
    """Draw a task: for each variable a state, "?" (maximise) or "*" (sum out)."""
    return [rng.choice(["?", "?", "?", "*", rng.randrange(size)]) for size in sizes]


def arguments(row):
    """A task as keywords for `spn.maximize`."""
    return {
        "evidence": {f"x{i}": field for i, field in enumerate(row) if field not in ("?", "*")},
        "sum_out": [f"x{i}" for i, field in enumerate(row) if field == "*"],
    }


def answers(nodes, sizes, row, holds=lambda world: True):
    """Return {states of the maximised variables: value} for all of positive value, over the worlds that hold."""
    totals = {}
    domains = [range(size) if field in ("?", "*") else [field] for size, field in zip(sizes, row, strict=True)]
    for world in filter(holds, itertools.product(*domains)):
        key = tuple(state for state, field in zip(world, row, strict=True) if field == "?")
        totals[key] = totals.get(key, 0.0) + value(nodes, world)
    return {key: total for key, total in totals.items() if total > 0}
