import json
import random
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import spn
from spn.formats.writing import LossWarning
from tests import naive
from tests.spn.formats import writers
from tests.spn.formats.samples import FIXTURE, SAMPLES, VALUES, load, product_of, values


def mixed_network():
    variables = [spn.Variable("c d", ["a", 'é"', 2.5]), spn.Variable("size", ()), spn.Variable("flag")]
    builder = spn.Builder(variables)
    colour, flag = builder.categorical(0, [1e-12, 1 - 1e-12, 0]), builder.indicator(2, 1)
    first = builder.product([colour, builder.gaussian(1, -1, 0.1), flag])
    second = builder.product([colour, builder.histogram(1, [0, 1, 3], [0.5, 0.25]), builder.categorical(2, [2, 6])])
    builder.sum([first, second], [1 / 3, 2 / 3])
    return builder.build()


def assert_same(this, that):
    assert this.variables == that.variables
    for a, b in zip((*this.circuit, *this.parameters), (*that.circuit, *that.parameters), strict=True):
        assert (a.dtype, a.tobytes()) == (b.dtype, b.tobytes())


def test_json_keeps_every_name_and_bit(tmp_path):
    spn.save(mixed_network(), tmp_path / "model.json")
    assert_same(spn.load(tmp_path / "model.json"), mixed_network())


def test_a_file_of_version_1_always_loads():
    assert_same(spn.load(FIXTURE), mixed_network())


def test_numpy_labels_are_saved_as_plain_ones(tmp_path):
    spn.save(product_of(spn.Variable("a", np.array([3, 7]))), tmp_path / "model.json")
    assert spn.load(tmp_path / "model.json").variables[0].states == (3, 7)


@pytest.mark.parametrize("name", writers.FORMATS)
def test_random_networks_survive_each_format(tmp_path, name):
    for seed in range(25):
        states = 4 if name in ("usp", "maxspn", "json", "npz") else 2
        nodes, sizes = naive.random_model(random.Random(seed), variables=1 + seed % 4, states=states)
        writers.save(naive.to_network(nodes), tmp_path / "model", name)
        expected = [naive.value(nodes, world) for world in np.ndindex(*sizes)]
        assert values(spn.load(tmp_path / "model")) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("suffix", ["json", "npz", "spn", "maxspn"])
def test_convert(run, tmp_path, suffix):
    load(tmp_path, SAMPLES["psdd"])
    result = run("convert", tmp_path / "model", "-o", tmp_path / f"other.{suffix}")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "are lost" not in result.stderr
    assert values(spn.load(tmp_path / f"other.{suffix}")) == pytest.approx(VALUES)


def test_lost_names_are_told(run, tmp_path):
    network = load(tmp_path, "Bernoulli(smoker|p=0.5)")
    assert "are lost" in run("convert", tmp_path / "model", "-o", tmp_path / "a", "--format", "maxspn").stderr
    with pytest.warns(LossWarning):
        spn.save(network, tmp_path / "b.spn")


@pytest.mark.parametrize(("name", "message"), [("old.spn", "continuous variable size"), ("old.xyz", "suffix")])
def test_a_refused_conversion_leaves_the_old_file(run, tmp_path, name, message):
    (tmp_path / name).write_text("old")
    result = run("convert", FIXTURE, "-o", tmp_path / name)
    assert (result.exit_code, (tmp_path / name).read_text()) == (2, "old")
    assert message in result.stderr


@pytest.mark.parametrize("suffix", ["json", "npz", "spn", "maxspn"])
def test_a_file_that_we_wrote_is_refused_wherever_it_is_cut(tmp_path, suffix):
    path = tmp_path / f"model.{suffix}"
    spn.save(naive.to_network(naive.random_model(random.Random(3), variables=2)[0]), path)
    whole = path.read_bytes().rstrip()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(spn.InputError):
            spn.load(path)


def test_an_unknown_order_of_columns_stays_unknown(tmp_path):
    network = load(tmp_path, "(Bernoulli(b|p=0.5) * Bernoulli(a|p=0.5))")
    spn.save(spn.binarize(spn.normalize(network)), tmp_path / "model.json")
    assert not spn.load(tmp_path / "model.json").is_ordered
    with pytest.warns(LossWarning, match="in order: b, a"):
        spn.save(network, tmp_path / "model.spn")


def test_info(run):
    facts = json.loads(run("info", FIXTURE, "--json").stdout)
    keys = "variables", "continuous", "sums", "products", "leaves", "edges", "depth", "shared"
    assert [facts[key] for key in keys] == [3, 1, 1, 2, 5, 8, 2, 1]
    assert facts["log_z"] == pytest.approx(np.log(1 / 3 + 2 / 3 * 8))
    assert facts["states"] == {"c d": ["a", 'é"', 2.5], "size": 0, "flag": 2}
    assert set(facts["milp"]["formulations"]) == {"compact", "by-variable", "log"}
    assert "1 with several parents" in run("info", FIXTURE).stdout


@pytest.mark.skipif(not shutil.which("dot"), reason="the Graphviz program is not installed")
def test_hostile_names_stay_text_in_a_drawing(tmp_path):
    names = ['<b>"x"</b>', "back\\", "\\N\\G", "&lt;", '"]; a -> b; //', "{a|b}", 'a\\"b']
    spn.draw(product_of(*map(spn.Variable, names)), tmp_path / "picture.svg")
    texts = {element.text for element in ElementTree.parse(tmp_path / "picture.svg").findall(".//{*}text")}
    assert texts == {*names, "\u00d7", "0: 1", "1: 1"}


def test_a_large_drawing_shows_its_top_and_says_so(run, tmp_path):
    result = run("draw", FIXTURE, "-o", tmp_path / "picture.dot", "--max-edges", 3)
    assert "top 3 of 8 edges" in result.stderr
    assert (tmp_path / "picture.dot").read_text().count("->") == 3


def test_the_manuals_json_example(tmp_path, docs):
    example = (docs / "formats.md").read_text().split("```json")[1].split("```")[0]
    network = load(tmp_path, example)
    assert network.variables == (spn.Variable("rain", ["no", "yes"]),)
    assert np.exp(spn.log_probability(network, [["no"], ["yes"]])) == pytest.approx([0.25, 0.75])
