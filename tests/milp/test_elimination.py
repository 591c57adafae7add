import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

import milp
import padd


def random_factors(rng, smallest):
    """Return scopes, and for each assignment of a scope a leaf, given as (group, a value for each choice)."""
    sizes = [rng.choice([1, 2, 2, 3, 12]) for _ in range(3)]
    factors = []
    for _ in range(rng.randint(1, 6)):
        scope = sorted(rng.sample(range(4), rng.randint(0, 3)))
        leaves = {}
        for states in itertools.product((0, 1), repeat=len(scope)):
            group = rng.randrange(3)
            values = [rng.choice([0, 1, 1, rng.random(), smallest ** rng.random()]) for _ in range(sizes[group])]
            leaves[states] = group, values if rng.random() < 0.7 else values[:1] * len(values)
        factors.append((scope, leaves))
    return sizes, factors


def as_diagram(manager, scope, leaves):
    def nested(states):
        if len(states) < len(scope):
            return f"y{scope[len(states)]}", nested((*states, 0)), nested((*states, 1))
        group, values = leaves[states]
        if len(set(values)) == 1:
            return values[0]
        return padd.Expression({(f"x{group}_{state}",): value for state, value in enumerate(values)})

    return padd.reduce(manager, nested(()))


def brute_force(factors, latent, chosen):
    total = 0.0
    for states in itertools.product((0, 1), repeat=len(latent)):
        world = dict(zip(latent, states, strict=True))
        leaves = [table[tuple(world.get(f"y{i}", 0) for i in scope)] for scope, table in factors]
        total += math.prod(values[chosen[group]] for group, values in leaves)
    return total


@pytest.mark.parametrize("solver", milp.SOLVERS)
def test_random_factors_against_enumeration(solver):
    proven = 0
    for seed in range(80):
        rng, manager = random.Random(seed), padd.Manager()
        manager.declare("y0", "y1", "y2", "y3")
        sizes, factors = random_factors(rng, rng.choice([1e-2, 1e-12]))
        diagrams = [as_diagram(manager, *factor) for factor in factors]
        latent = list(milp.domain_graph(diagrams))
        choices = [[f"x{group}_{state}" for state in range(size)] for group, size in enumerate(sizes)]
        path = milp.decompose(diagrams, milp.ORDERINGS[seed % 4])
        result = milp.solve(milp.eliminate(diagrams, path, choices), solver)
        best = max(brute_force(factors, latent, chosen) for chosen in itertools.product(*map(range, sizes)))
        assert result.bound >= best * (1 - 1e-6), seed
        if result.status == "optimal":
            chosen = [[result.values[name] for name in group].index(1) for group in choices]
            found = [result.objective, brute_force(factors, latent, chosen)]
            assert found == pytest.approx([best, best], rel=1e-6, abs=0), seed
            proven += 1
    assert proven >= 60


def test_leaves_over_several_groups():
    manager = padd.Manager()
    y = manager.variable("y")
    a, not_a, b, not_b = manager.parameters("a", "m4", "b", "not_b", binary=True)
    factors = [padd.ite(y, 2 * a * b + 1, 3 * (1 - a) * (1 - b)), padd.ite(y, a + b, 1.5)]
    program = milp.eliminate(factors, milp.decompose(factors), [(a, not_a), (b, not_b)])
    assert milp.solve(program).objective == pytest.approx(6)
    assert milp.solve(program.with_row({"a": 1}, upper=0)).objective == pytest.approx(4.5)


def test_named_products_and_a_ceiling():
    factors = [padd.Manager().parameter("p") * 2]
    choices = [[f"x{i}_0", f"x{i}_1"] for i in range(100)]
    tables = [milp.Table(i, (0.5, 1.01)) for i in range(100)]
    program = milp.eliminate(factors, milp.decompose(factors), choices, products={"p": tables}, ceiling=6)
    assert program.columns == 300
    assert milp.solve(program).objective == pytest.approx(2 * 1.01**100)


def test_an_optimum_far_below_the_scale_is_not_called_optimal():
    manager = padd.Manager()
    a, b = manager.parameters("a", "b")
    factors = [a + 1e-9 * b, 2e-9 * a + b]
    result = milp.solve(milp.eliminate(factors, milp.decompose(factors), [["a", "b"]]))
    assert result.status == "feasible"
    assert 2e-9 <= result.bound <= 1e-3


def test_the_domain_graph_and_path_of_the_thesis():
    scopes = [("X1", "X2"), ("X1", "X2", "X3"), ("X3", "X4", "X5")]
    assert milp.domain_graph(scopes)["X1"] == {"X2", "X3"}
    path = milp.decompose(scopes[1:], "given")
    assert path.clusters == ((scopes[1], (0,)), (scopes[2], (1,)))
    assert path.width == 3


@pytest.mark.parametrize("ordering", ["min-degree", "frontier"])
def test_a_shuffled_chain_is_put_back_in_order(ordering):
    scopes = [(f"v{i}", f"v{i + 1}") for i in range(3000)]
    random.Random(0).shuffle(scopes)
    assert milp.decompose(scopes, ordering).width <= 3


def test_what_cannot_be_linearised_is_refused():
    manager = padd.Manager()
    y, (a, b, c) = manager.variable("y"), manager.parameters("a", "b", "c")
    for factor, message in [(y - 2, "negative"), (a - b, "negative"), (a * c, "c is in no group")]:
        with pytest.raises(ValueError, match=message):
            milp.eliminate([factor], milp.decompose([factor]), [[a, b]])
    factors = [y * a, y * b]
    for clusters, message in [
        ([(("y",), (0,))], "exactly once"),
        ([(("y",), (0,)), ((), (1,))], "does not sum out y"),
        ([(("y",), (0,)), ((), ()), (("y",), (1,))], "not adjacent"),
    ]:
        with pytest.raises(ValueError, match=message):
            milp.eliminate(factors, milp.Path(tuple(milp.Cluster(*each) for each in clusters)), [[a, b]])
    for choices, message in [([[a, b], [a]], "listed 2 times"), ([[a + b]], "must be a parameter"), ([[]], "empty")]:
        with pytest.raises(ValueError, match=message):
            milp.eliminate(factors, milp.decompose(factors), choices)


def badly_scaled_chain(seed):
    """Return the factors of a chain that reuses its binaries, the choices, and the best value."""
    rng, manager = random.Random(seed), padd.Manager()
    count, depth, smallest = rng.randint(6, 12), rng.randint(4, 14), rng.choice([1e-9, 1e-12])
    worlds = np.indices([2] * count).reshape(count, -1).T
    factors, message = [], np.ones((len(worlds), 2))
    for layer in range(depth):
        reads = np.reshape([rng.randrange(count) for _ in range(4)], (2, 2))
        pairs = [
            rng.sample([rng.choice([1, rng.random(), smallest ** rng.random()]), smallest ** rng.random()], 2)
            for _ in range(4)
        ]
        table = np.reshape(pairs, (2, 2, 2))
        message = np.einsum("wi,wij->wj", message, np.where(worlds[:, reads], table[..., 1], table[..., 0]))
        table, message = table / message.max(), message / message.max()
        leaves = [
            [padd.Expression({(f"x{reads[i, j]}_{k}",): table[i, j, k] for k in (0, 1)}) for j in (0, 1)]
            for i in (0, 1)
        ]
        manager.declare(f"y{layer}", f"y{layer + 1}")
        factors.append(padd.from_table(manager, [f"y{layer}", f"y{layer + 1}"], leaves))
    return factors, [[f"x{i}_0", f"x{i}_1"] for i in range(count)], message.sum(axis=1).max()


@pytest.mark.parametrize("seed", [573, 659, 718, 879, 999, 1223, 1409, 2589, 3208, 3290, 3339])
def test_chains_on_which_tiny_terms_mislead_highs(seed):
    factors, choices, best = badly_scaled_chain(seed)
    result = milp.solve(milp.eliminate(factors, milp.decompose(factors, "given"), choices))
    assert result.bound >= best * (1 - 1e-6)
    assert result.status == "feasible" or result.objective == pytest.approx(best, rel=1e-6)


def test_exact_coefficients():
    manager = padd.Manager(exact=True)
    y, (a, b) = manager.variable("y"), manager.parameters("a", "b")
    factors = [padd.ite(y, a / 3, b), padd.ite(y, 2, Fraction(1, 7)), padd.ite(y, a + 2 * b, 1)]
    program = milp.eliminate(factors, milp.decompose(factors), [[a, b]])
    assert milp.solve(program).objective == pytest.approx(2 / 3)


@pytest.mark.parametrize("binary", [False, True])
def test_choices_may_be_declared_binary(binary):
    manager = padd.Manager()
    x, (a, b) = manager.variable("x"), manager.parameters("a", "b", binary=binary)
    factors = [padd.ite(x, 0.3 * a, 0.5 * b)]
    result = milp.solve(milp.eliminate(factors, milp.decompose(factors), [["a", "b"]]))
    assert (result.status, result.values["b"], result.objective) == ("optimal", 1, pytest.approx(0.5))


@pytest.mark.parametrize("ordering", milp.ORDERINGS)
def test_categorical_variables_are_summed_out(ordering):
    rng, manager = np.random.default_rng(0), padd.Manager()
    for name, states in {"a": 3, "b": 5, "c": 6}.items():
        manager.categorical(name, states)
    pairs, first, second = rng.random((3, 5)), rng.random((5, 6, 2)), rng.random((3, 2))
    x, z = (np.array([padd.Expression.parameter(f"{name}{i}") for i in (0, 1)]) for name in "xz")
    tables = {"ab": pairs, "bc": first @ x, "a": second @ z}
    factors = [padd.from_table(manager, list(scope), table) for scope, table in tables.items()]
    program = milp.eliminate(factors, milp.decompose(factors, ordering), [["x0", "x1"], ["z0", "z1"]])
    for (i, j), value in np.ndenumerate(np.einsum("ab,bci,aj->ij", pairs, first, second)):
        assert milp.solve(program.with_row({f"x{i}": 1, f"z{j}": 1}, lower=2)).objective == pytest.approx(value)
