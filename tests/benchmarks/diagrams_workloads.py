"""The workloads, written once for every library.

Each is a generator: it prepares, yields, does the timed work, and yields its result.
"""

import random


def choose(library, i, low, high):
    x = library.variables[i]
    other = library.add(library.constant(1), library.multiply(library.constant(-1), x))
    return library.add(library.multiply(other, low), library.multiply(x, high))


def _random_table(library, indices, rng):
    if not indices:
        return library.constant(rng.uniform(0.25, 0.75))
    return choose(library, indices[0], *(_random_table(library, indices[1:], rng) for _ in range(2)))


def _grid_sum(library, width, indices, rng):
    add, multiply, constant, x = library.add, library.multiply, library.constant, library.variables
    total = constant(0)
    for i in indices:
        weight = constant(rng.randint(1, 9))
        for neighbour in [i - 1] * bool(i % width) + [i - width] * (i - width in indices):
            weight = add(weight, multiply(constant(rng.randint(1, 9)), x[neighbour]))
        total, old = add(total, multiply(x[i], weight)), total
        library.drop(old)
    return total


def grid_sum(library, width):
    """Add `x * (c0 + c1 * left + c2 * up)` for each cell of a grid, then sum out every variable."""
    cells = range(len(library.variables))
    yield
    yield library.sum_out(_grid_sum(library, width, cells, random.Random(0)), cells)


def eliminate(library, width):
    """Bucket elimination of a grid Markov network with random factors."""
    rng, count = random.Random(0), len(library.variables)
    buckets = []
    for i in range(count):
        bucket = _random_table(library, [i], rng)
        for neighbour in [i + 1] * bool((i + 1) % width) + [i + width] * (i + width < count):
            bucket = library.multiply(bucket, _random_table(library, [i, neighbour], rng))
        buckets.append(bucket)
    message = library.constant(1)
    yield
    for i, bucket in enumerate(buckets):
        message, old = library.contract(message, bucket, [i]), message
        library.drop(old)
    yield message


def shared(library, width):
    """200 additions whose operands differ only above one large subgraph."""
    below = _grid_sum(library, width, range(width, len(library.variables)), random.Random(0))
    operands = [choose(library, i % width, library.constant(i), below) for i in range(400)]
    yield
    results = [library.add(f, g) for f, g in zip(operands[:200], operands[200:], strict=True)]
    yield results[-1]


def short_leaves(library, _):
    """Add `x * (w + v * p + u * previous x)` for each variable, with `p` one of two parameters."""
    add, multiply, x, rng = library.add, library.multiply, library.variables, random.Random(0)
    parameters, total = [library.parameter("p"), library.parameter("q")], library.constant(0)
    yield
    for i in range(len(x)):
        w, v, u = (library.constant(rng.randint(1, 2)) for _ in range(3))
        weight = add(w, multiply(v, rng.choice(parameters)))
        total = add(total, multiply(x[i], add(weight, multiply(u, x[i - 1])) if i else weight))
    yield total


def long_leaves(library, _):
    """One Bellman backup of a random value function, on a ring of machines with two parameters each."""
    now, later = range(0, len(library.variables), 2), range(1, len(library.variables), 2)
    value, one, half = _random_table(library, later, random.Random(0)), *map(library.constant, (1, 0.5))
    transitions = []
    for i in now:
        own = choose(library, i, library.parameter(f"repair{i}"), library.parameter(f"last{i}"))
        works = library.multiply(own, choose(library, now[i // 2 - 1], half, one))
        fails = library.add(one, library.multiply(library.constant(-1), works))
        transitions.append(choose(library, i + 1, fails, works))
    yield
    for i, transition in zip(later, transitions, strict=True):
        value = library.contract(value, transition, [i])
    reward = library.constant(0)
    for i in now:
        reward = library.add(reward, library.variables[i])
    yield library.add(reward, library.multiply(library.constant(0.9), value))


def small_additions(library, repeats):
    """Additions of two 15-node diagrams that no cache has seen, on the manager's last three variables."""
    rng, count = random.Random(0), len(library.variables)
    tables = [_random_table(library, range(count - 3, count), rng) for _ in range(2 * round(repeats**0.5))]
    add = library.add
    yield
    for f in tables[::2]:
        for g in tables[1::2]:
            library.drop(add(f, g))
    yield add(tables[0], tables[1])
