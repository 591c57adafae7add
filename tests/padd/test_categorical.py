"""Categorical variables, against NumPy arrays with an axis for each variable."""

import itertools
import pickle
from collections import Counter

import numpy as np
import pytest

import padd

STATES = {"colour": ["red", "green", "blue"], "x": [0, 1], "die": [1, 2, 3, 4, 5, 6], "one": ["only"], "n": range(4)}
NAMES, SHAPE = list(STATES), tuple(map(len, STATES.values()))
WORLDS = [dict(zip(NAMES, world, strict=True)) for world in itertools.product(*STATES.values())]


def manager(order=NAMES, **options):
    m = padd.Manager(**options)
    for name in order:
        m.variable(name) if name == "x" else m.categorical(name, STATES[name])
    return m


@pytest.fixture
def cases(trials):
    """Managers in random orders, each with a diagram and its table, which ignores some of the variables."""

    def generate():
        for rng, plain in itertools.islice(trials, 12):
            m = manager(rng.sample(NAMES, len(NAMES)), exact=plain.exact)
            shape = [size if rng.random() < 0.75 else 1 for size in SHAPE]
            table = np.broadcast_to(np.reshape(rng.choices([0, 0, 1, 2, 7], k=np.prod(shape)), shape), SHAPE)
            yield rng, m, padd.from_table(m, NAMES, table), table

    return generate()


def check(f, table):
    table = np.broadcast_to(table, SHAPE)
    assert [padd.evaluate(f, world) for world in WORLDS] == table.ravel().tolist()
    assert f == padd.from_table(f.manager, NAMES, table)


def test_tables_and_points(cases):
    for _, m, f, table in cases:
        check(f, table)
        assert np.array_equal(padd.to_table(f, NAMES), table)
        columns = {name: [world[name] for world in WORLDS] for name in NAMES}
        assert np.array_equal(padd.evaluate_many(f, columns), table.ravel())
        assert padd.from_entries(m, NAMES, np.argwhere(table)[::-1], table[table != 0][::-1]) == f
        varying = [name for axis, name in enumerate(NAMES) if np.ptp(table, axis=axis).any()]
        assert padd.support(f) == tuple(name for name in m.order if name in varying)


def test_eliminating_counts_each_state_once(cases):
    for rng, _, f, table in cases:
        axes = tuple(rng.sample(range(len(NAMES)), rng.randint(1, 4)))
        names = [NAMES[axis] for axis in axes]
        check(padd.marginalize(f, names), table.sum(axes, keepdims=True))
        check(padd.contract(f, f + 1, names), (table * (table + 1)).sum(axes, keepdims=True))
        check(padd.min_out(f + 1, names), table.min(axes, keepdims=True) + 1)
        assert padd.count(f) == np.count_nonzero(table)


def test_restrict_select_and_branches(cases):
    for _, m, f, table in cases:
        parts = [padd.restrict(f, {"die": state}) for state in STATES["die"]]
        check(parts[-1], table[:, :, -1:])
        die = m["die"]
        assert die.select(parts) == f == padd.sum(die[state] * part for state, part in enumerate(parts, 1))
        assert padd.reduce(m, ("die", *parts)) == f == die.select(dict(reversed(list(enumerate(parts, 1)))))
        if not f.is_constant:
            assert f.branches == [padd.restrict(f, {f.variable: state}) for state in m.states(f.variable)]


def test_paths_and_extremes_name_states(cases):
    for _, _, f, table in cases:
        paths = list(padd.paths(f))
        for world, value in zip(WORLDS, table.ravel(), strict=True):
            assert [leaf for tests, leaf in paths if tests.items() <= world.items()] == [value]
        for choose, extreme in (padd.argmax, table.max()), (padd.argmin, table.min()):
            assignment, value = choose(f)
            assert padd.evaluate(f, assignment) == value == extreme


def test_every_way_out_leads_back(cases, tmp_path):
    for _, m, f, table in cases:
        padd.save(f, tmp_path / "f.json")
        check(padd.load(tmp_path / "f.json"), table)
        check(padd.load(tmp_path / "f.json", manager()), table)
        check(pickle.loads(pickle.dumps(f)), table)
        assert padd.from_arrays(m, padd.to_arrays(f)) == f
        assert padd.from_bdd(m, padd.to_bdd(f)) == (f > 0)
        sifted = padd.transfer(f, padd.find_order(f))
        check(sifted, table)
        assert padd.size(sifted) <= padd.size(f)
        renamed = padd.rename(f, {"colour": "shade"})
        assert padd.contract(renamed, m["shade"] == m["colour"], "shade") == f


def test_arrays_cannot_give_a_spare_code_its_own_value():
    m = manager()
    arrays = padd.Arrays(
        ["colour"] * 2, [5, 6, 7, 8], *np.array([[-1] * 3] * 4 + [[1, 0, 1], [1, 2, 3], [0, 4, 5]]).T, 6
    )
    assert padd.from_arrays(m, arrays) == m["colour"].select([5, 6, 7])


def test_a_sparse_matrix_is_never_dense():
    m, rows = padd.Manager(), np.arange(20_001)
    m.categorical("from", len(rows)), m.categorical("to", len(rows))
    f = padd.from_entries(m, ["to", "from"], np.column_stack([rows * 7 % 20_000, rows]), rows + 1.0)
    assert padd.marginalize(f, "to") == padd.from_table(m, "from", rows + 1)


def test_people_see_states():
    colour = manager()["colour"]
    assert repr(colour != "green") == "<Diagram select('colour'; red, blue: 1; green: 0)>"
    assert 'label="red, blue"' in padd.draw(padd.equal(colour, "green")).source


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda m: padd.restrict(m["colour"]["red"], {"colour": "pink"}), "'red', 'green', 'blue', and not 'pink'"),
        (lambda m: padd.evaluate(m["die"][1], {"die": 0}), "and not 0"),
        (lambda m: m.categorical("colour", 3), "was declared with the states 'red'"),
        (lambda m: m.variable("colour"), "was declared with"),
        (lambda m: m.categorical("x", 2), "was declared with the values 0 and 1"),
        (lambda m: m.categorical("new", ["a", "b", "a"]), "'a' is listed twice"),
        (lambda m: m.categorical("new", []), "from 1 to"),
        (lambda m: m["colour"].select({"red": 1}), "one value for each"),
        (lambda m: m["colour"]["red"].low, "branches"),
        (lambda m: padd.rename(m["colour"]["red"], {"colour": "die"}), "was declared with"),
        (lambda m: padd.from_table(m, "colour", [1, 2]), r"shape \(3,\)"),
        (lambda m: padd.from_entries(m, "colour", [[3]], [1]), "position 3"),
        (lambda m: padd.from_entries(m, "colour", [[1], [1]], [1, 2]), "are the same"),
    ],
)
def test_a_wrong_state_is_named(action, words):
    with pytest.raises(ValueError, match=words):
        action(manager())


def test_the_best_assignments(cases):
    for _, _, f, table in cases:
        ranked = padd.best(f, 1000, names=NAMES)
        assert [value for _, value in ranked] == sorted(table.ravel(), reverse=True)
        assert all(table.flat[WORLDS.index(world)] == value for world, value in ranked)
        assert len({tuple(world.values()) for world, _ in ranked}) == len(WORLDS)
        assert [(tuple(world), value) for world, value in padd.best(f, 1)] == [(padd.support(f), table.max())]


def test_samples_are_in_proportion(cases):
    for _, _, f, table in itertools.islice(cases, 4):
        drawn = Counter(tuple(map(world.get, NAMES)) for world in padd.sample(f, 10_000, seed=0))
        counts, expected = (
            np.array([drawn[tuple(world.values())] for world in WORLDS]),
            10_000 * table.ravel() / table.sum(),
        )
        assert counts.sum() == 10_000
        assert (abs(counts - expected) <= 5 * np.sqrt(expected)).all()
        assert padd.sample(f, 5, seed=1) == padd.sample(f, 5, seed=1)


def test_sampling_survives_tiny_chances_and_refuses_bad_weights():
    m = padd.Manager()
    chain = padd.product(m.variables(*map(str, range(2000))))
    assert padd.sample(chain * 1e-300, 2) == [dict.fromkeys(m.order, 1)] * 2
    for weights, words in (
        (chain * 0, "0 everywhere"),
        (chain - 1, "not negative"),
        (chain * m.parameter("a"), "numeric"),
    ):
        with pytest.raises(ValueError, match=words):
            padd.sample(weights, 1)
