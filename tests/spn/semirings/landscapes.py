"""A family of nonconvex test functions whose global minimiser is known, for the poster's experiment."""

import numpy as np

BLOCK = 4
BOUND = 5.12


class Family:
    """F_x(y) is a sum of Rastrigin functions, each over a rotated block of four coordinates of y - m(x).

    The input x is a regime (0 or 1) and a knob in [-1, 1] for each block. The regime decides which
    coordinates form blocks. Each of m(x) is a sine of its block's knob, about a centre set by the regime.
    F_x is 0 at m(x), and has about 10 ** dimensions other local minima.
    """

    def __init__(self, dimensions, rng):
        self.rng, self.blocks = rng, dimensions // BLOCK
        shape = (2, self.blocks, BLOCK)
        self.members = np.stack([rng.permutation(dimensions) for _ in range(2)]).reshape(shape)
        self.rotation = np.linalg.qr(rng.normal(size=(*shape, BLOCK)))[0]
        self.centre, self.phase = rng.uniform(-3, 3, shape), rng.uniform(-0.5, 0.5, shape)
        self.swing = rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)

    def draw(self, count):
        """Return inputs, and their minimisers."""
        inputs = np.column_stack((self.rng.integers(2, size=count), self.rng.uniform(-1, 1, (count, self.blocks))))
        return inputs, np.array([self.minimiser(x) for x in inputs])

    def minimiser(self, x):
        regime, best = int(x[0]), np.empty(self.blocks * BLOCK)
        wave = np.sin(1.5 * x[1:, None] + self.phase[regime])
        best[self.members[regime]] = self.centre[regime] + self.swing[regime] * wave
        return best

    def objective(self, x):
        """Return F_x, which gives its value and its gradient."""
        members, rotation, best = self.members[int(x[0])], self.rotation[int(x[0])], self.minimiser(x)

        def function(y):
            z, gradient = np.einsum("bij,bj->bi", rotation, (y - best)[members]), np.empty(len(y))
            gradient[members] = np.einsum("bij,bi->bj", rotation, 2 * z + 20 * np.pi * np.sin(2 * np.pi * z))
            return (z * z + 10 - 10 * np.cos(2 * np.pi * z)).sum(), gradient

        return function
