"""Small networks with known answers."""

import numpy as np

import spn


def mixture(*components):
    """A weighted sum of products of Bernoulli leaves, each given as (weight, P(x0 = 1), P(x1 = 1), ...)."""
    builder = spn.Builder()
    products = [
        builder.product([builder.categorical(i, [1 - p, p]) for i, p in enumerate(chances)])
        for _, *chances in components
    ]
    builder.sum(products, [weight for weight, *_ in components])
    return builder.build()


def thesis_example():
    return mixture((0.2, 0.4, 0.7), (0.5, 0.4, 0.2), (0.3, 0.9, 0.2))


def hidden_chain(length):
    """A DAG whose tree has 2^length paths."""
    builder, below = spn.Builder(), [[], []]
    for i in range(length):
        states = [
            builder.product([builder.categorical(i, [1 - p, p]), *rest])
            for p, rest in zip((0.3, 0.9), below, strict=True)
        ]
        below = [[builder.sum(states, weights)] for weights in ([0.8, 0.2], [0.1, 0.9])]
    return builder.build(root=below[0][0])


def hidden_markov_chain(steps, hidden, shown=3, seed=0):
    """A random hidden Markov model, with `hidden` hidden states and `shown` states for each variable."""
    rng, builder, rests = np.random.default_rng(seed), spn.Builder(), [[]] * hidden
    for step in reversed(range(steps)):
        states = [builder.product([builder.categorical(step, rng.dirichlet([1] * shown)), *rest]) for rest in rests]
        rests = [[builder.sum(states, rng.dirichlet([1] * hidden))] for _ in range(hidden)]
    return builder.build(root=rests[0][0])
