"""Probabilities, marginals, samples and fills from graphical models, against enumeration."""

import json
import math

import numpy as np
import pytest

import spn
from spn import semirings as sr
from spn.inference import eliminator
from spn.model.builder import assemble
from tests import graphical_models as toys


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9, nan_ok=True)


def marginals_of(joint):
    with np.errstate(invalid="ignore"):
        return [np.exp(toys.log_sum(joint, [v]) - toys.log_sum(joint)) for v in range(joint.ndim)]


@pytest.mark.parametrize(
    ("count", "spread", "few_cells"), [(4, 1, 2**20), (4, 200, 2**20), (4, 1, 0), (40, 1, 2**20), (40, 200, 2**20)]
)
def test_rows_match_enumeration(monkeypatch, count, spread, few_cells):
    monkeypatch.setattr(eliminator, "FEW_CELLS", few_cells)
    rng = np.random.default_rng(count + spread)
    for _ in range(120 // count):
        toy = toys.random_toy(rng, spread=spread)
        table = np.where(
            rng.random((count, 7)) < rng.random((count, 1)) ** 2 * 1.3, rng.integers(toy.sizes, size=(count, 7)), np.nan
        )
        model = toy.model()
        logs, found = spn.log_probability(model, table, raw=True), spn.marginals(model, table)
        means, some = spn.conditional_means(model, table), spn.marginals(model, table, of=["x2", "x5", "x6"])
        assert some == {name: close(found[name]) for name in ("x2", "x5", "x6")}
        for at, row in enumerate(table):
            joint = toys.restricted(toy, {f"x{v}": cell for v, cell in enumerate(row) if cell == cell})
            assert logs[at] == close(toys.log_sum(joint))
            for v, shares in enumerate(marginals_of(joint)):
                assert found[f"x{v}"][at] == close(shares)
                assert means[at, v] == close(shares @ np.arange(len(shares)) if np.isnan(row[v]) else row[v])


def test_marginals_and_samples_under_constraints():
    rng, where = np.random.default_rng(0), ["x0 + x2 + x3 + x5 == 2", "(x1 == 0) ^ (x4 == 0) ^ (x0 > 0)"]
    for _ in range(60):
        toy = toys.random_toy(rng, 6)
        (evidence, _), x = toys.random_task(rng, toy), np.indices(toy.sizes)
        holds = (x[0] + x[2] + x[3] + x[5] == 2) & ((x[1] == 0) ^ (x[4] == 0) ^ (x[0] > 0))
        joint = np.where(holds, toys.restricted(toy, evidence), -math.inf)
        found = spn.marginals(toy.model(), evidence, where=where)
        assert np.concatenate([*found.values()], axis=1)[0] == close(np.concatenate(marginals_of(joint)))
        if joint.max() > -math.inf:
            seen, expected = np.zeros(toy.sizes), np.exp(joint - toys.log_sum(joint))
            np.add.at(seen, tuple(spn.sample(toy.model(), 2000, evidence, where=where, seed=0).to_numpy(int).T), 1)
            assert seen / 2000 == pytest.approx(expected, abs=0.05)
            assert not seen[expected == 0].any()


@pytest.mark.filterwarnings("error")
def test_a_rare_constraint_is_sampled_exactly():
    model = toys.Toy([2] * 30, [[v] for v in range(30)], [np.array([0.99, 0.01])] * 30, True).model()
    rows = spn.sample(model, 3000, where="sum(x*) == 12", seed=0).to_numpy()
    assert (set(rows.sum(axis=1)), rows.mean(axis=0)) == ({12}, pytest.approx([0.4] * 30, abs=0.04))


def test_sets_of_states_and_samples():
    rng = np.random.default_rng(0)
    for _ in range(40):
        toy = toys.random_toy(rng, 5)
        model, (evidence, _) = toy.model(), toys.random_task(rng, toy)
        joint = toys.restricted(toy, evidence)
        if joint.max() == -math.inf:
            with pytest.raises(spn.InputError, match="probability 0"):
                spn.sample(model, 1, evidence)
            continue
        assert spn.log_probability(model, evidence)[0] == close(toys.log_sum(joint) - toys.log_sum(toy.log_joint()))
        assert np.concatenate([*spn.marginals(model, evidence).values()], axis=1)[0] == close(
            np.concatenate(marginals_of(joint))
        )
        seen, expected = np.zeros(toy.sizes), np.exp(joint - toys.log_sum(joint))
        np.add.at(seen, tuple(spn.sample(model, 4000, evidence, seed=0).to_numpy().astype(int).T), 1 / 4000)
        assert not seen[expected == 0].any()
        assert np.abs(seen - expected).max() < 0.035


def test_a_compiled_network_is_sound_and_equal():
    rng = np.random.default_rng(0)
    for _ in range(40):
        toy = toys.random_toy(rng, 5, spread=rng.choice([1, 200]))
        network = spn.compile_network(toy.model())
        assert len(assemble(network.circuit, network.parameters, network.variables).circuit.kind) == len(
            network.circuit.kind
        )
        worlds, joint = np.array([*np.ndindex(*toy.sizes)]), toy.log_joint()
        assert spn.log_probability(network, worlds, raw=True) == close(joint.ravel())
        assert sr.total(toy.model(), sr.MAX_SUM).value == close(joint.max())  # Its sums are exclusive.


def test_thousands_of_findings_leave_the_range_of_a_double():
    tables = [np.array([0.5, 0.5]), *[np.array([[0.9, 0.1], [0.1, 0.9]])] * 2001]
    model = toys.Toy([2] * 2002, [[0], *([0, v] for v in range(1, 2002))], tables, True).model()
    split = {f"x{v}": int(v > 1000) for v in range(1, 2002)}
    assert spn.marginals(model, split)["x0"][0] == close([0.1, 0.9])
    both = spn.best_answers(model, 2, dict.fromkeys(split, 1))
    assert [answer.log_value for answer in both] == close([math.log(0.5) + 2001 * math.log(p) for p in (0.9, 0.1)])


@pytest.mark.parametrize("rule", ["joint", "each", "max-product"])
def test_imputation(rule):
    tables = [np.array([0.7, 0.3]), np.array([[0.9, 0.1], [0.2, 0.8]])]
    model = toys.Toy([2, 2], [[0], [0, 1]], tables, True).model()
    assert spn.impute(model, np.array([[np.nan, 1], [0, np.nan]]), rule=rule).tolist() == [[1, 1], [0, 0]]


def test_commands(run, docs, tmp_path):
    path = docs / "examples/espresso.bif"
    assert json.loads(run("info", path, "--json").stdout)["width"] == 3
    shares = json.loads(run("marginals", path, "--given", "Taste=sour|bitter", "--json").stdout)
    assert shares["Taste"]["good"] == 0
    assert run("convert", path, "-o", tmp_path / "m.json").exit_code == 0
    again = json.loads(run("marginals", tmp_path / "m.json", "--given", "Taste=sour|bitter", "--json").stdout)
    assert again == {name: close(own) for name, own in shares.items()}
    assert run("sample", path, "-n", 5, "--given", "Taste=sour", "-o", tmp_path / "t.csv").exit_code == 0
    assert len(run("score", path, tmp_path / "t.csv").stdout.splitlines()) >= 5
    run("draw", path, "-o", tmp_path / "m.dot")
    assert (tmp_path / "m.dot").read_text().count("->") == 8
    assert "probability 0" in run("marginals", path, "--given", "Pump=worn,Flow=fast").stderr


@pytest.mark.parametrize("name", ["Alchemy_11", "Grids_12", "Pedigree_11", "Promedus_11"])
def test_published_marginals(data, run, name):
    path = data / f"graphical/uai/{name}.uai"
    found = json.loads(run("marginals", path, "--evidence", f"{path}.evid", "--json").stdout)
    published = [float(word) for word in path.with_suffix(".uai.MAR").read_text().split()[2:]]
    assert [number for own in found.values() for number in (len(own), *own.values())] == pytest.approx(
        published, abs=2e-6
    )
    numbers = [*map(int, path.with_suffix(".uai.evid").read_text().split())]
    evidence = {f"x{variable}": state for variable, state in zip(numbers[1::2], numbers[2::2], strict=True)}
    log_total = spn.log_probability(spn.load(path), evidence, raw=True)[0] / math.log(10)
    assert log_total == pytest.approx(float(path.with_suffix(".uai.PR").read_text().split()[1]), rel=1e-5)
