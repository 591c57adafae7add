"""Saved diagrams and drawings."""

import json
import math
import random
import shutil
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import pytest

import padd
from tests.padd import dense

VERSION_1, VERSION_2 = (Path(__file__).with_name(f"version-{number}.json") for number in (1, 2))
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot program")


def test_a_file_of_version_1_always_loads():
    f = padd.load(VERSION_1)
    m = f.manager
    assert (m.exact, m.order, m.is_binary("s"), m.is_binary("a")) == (True, ("x", "unused", "c d"), True, False)
    assert f == padd.ite(m["x"], m["a"] * m["s"] / 3 - 2, m["c d"] * 7)


def test_a_file_of_version_2_always_loads():
    f = padd.load(VERSION_2)
    m = f.manager
    assert (m.order, m.states("c")) == (("x", "c", "unused"), ("r", 2, 0.5, "dark b", -1))
    (p, q), a, s = m.probabilities("p", "q"), m.parameter("a"), m.parameter("s", binary=True)
    assert f == padd.ite(m["x"], m["c"].select([p * a, q * s, 0.25, p * q, 7]), m["c"][2] * (1 - p))


def test_saving_and_loading(trials, tmp_path):
    for rng, m in trials:
        s = dense.random_table(rng, "abcs", m.exact)
        padd.save(dense.diagram(m, s), tmp_path / "f.json")
        dense.check(padd.load(tmp_path / "f.json"), s)
        dense.check(padd.load(tmp_path / "f.json", dense.manager(True, dense.NAMES[::-1])), s)


@pytest.mark.parametrize("values", [[1e-12, 1 - 1e-12], [-math.inf, 5e-324], [Fraction(-(7**9000), 3), Fraction(1)]])
def test_every_bit_is_saved(values, tmp_path):
    m = padd.Manager(exact=isinstance(values[0], Fraction))
    padd.save(padd.from_table(m, ['"\udc80\n'], values), tmp_path / "f.json")
    f = padd.load(tmp_path / "f.json")
    assert (padd.leaves(f), f.variable) == (values, '"\udc80\n')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again(encoding, tmp_path):
    text = json.dumps(json.loads(VERSION_1.read_text()), indent=2, sort_keys=True)
    (tmp_path / "f.json").write_text(text, encoding=encoding, newline="\r\n")
    f = padd.load(VERSION_1)
    assert padd.load(tmp_path / "f.json", f.manager) == f


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version":1', '"version":3', "versions 1 to 2, not 3"),
        ('"padd"', '"spn"', "not a saved diagram"),
        ('"low":', '\n"low"', r":2: not JSON"),
        ('"1/3"', '"1e999999999"', "not a number"),
        ('"1/3"', '"1/0"', "not a number"),
        ('"1/3"', "NaN", "NaN"),
        ('"1/3"', "[" * 100_000, "too deeply"),
        ('"unused"', '"a"', "distinct"),
        ('"low":[0', '"low":[99', "not an earlier node"),
        ('"name":[2', '"name":[0', "not above its children"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_file_is_named_with_the_cause(old, new, words, tmp_path):
    (tmp_path / "bad.json").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"bad.json.*{words}"):
        padd.load(tmp_path / "bad.json")


ODDITIES = [None, True, False, -1, *range(9), 2**31, 2**63, 10**400, 0.5, math.inf, "", *"acpx", "inf", [], {}, [[]]]


@pytest.mark.parametrize("sample", [VERSION_1, VERSION_2], ids=["version 1", "version 2"])
def test_fuzzed_files_give_a_diagram_or_our_error(sample, tmp_path):
    rng, path, outcomes = random.Random(0), tmp_path / "fuzzed.json", set()
    for _ in range(1000):
        document = json.loads(sample.read_text())
        fields = [(part, key) for part in (document, document.get("states", {})) for key in part]
        for part, key in rng.sample(fields, rng.randint(0, 2)):
            if isinstance(part[key], list) and rng.random() < 0.8:
                at = rng.randrange(len(part[key]))
                part[key][at : at + rng.choice([0, 1, 1, 1, 9])] = rng.choices(ODDITIES, k=rng.choice([0, 1, 1, 1]))
            else:
                part[key] = rng.choice(ODDITIES)
        content = bytearray(json.dumps(document).encode())
        if rng.random() < 0.3:
            content[rng.randrange(len(content))] = rng.choice([*b'0123456789-",[]', rng.randrange(256)])
        path.write_bytes(content)
        try:
            f = padd.load(path)
        except ValueError as error:
            assert str(error).startswith(str(path))
            outcomes.add("refused")
        else:
            assert padd.transfer(padd.transfer(f, f.manager.order[::-1]), f.manager) == f
            padd.save(f, path)
            assert padd.load(path, f.manager) == f
            outcomes.add("loaded")
    assert outcomes == {"loaded", "refused"}


@needs_dot
@pytest.mark.parametrize("name", ['"]; a -> b [x="', "<b>x</b>", "<<script>>", r"\N\l", "x\\", "&lt;", "a:b", "é\0\n"])
def test_hostile_names_stay_text_in_drawings(name):
    m = padd.Manager()
    f = padd.ite(m.variable(name), m.parameter(name + "!"), 2)
    texts = [element.text for element in ElementTree.fromstring(f._repr_svg_()).findall(".//{*}text")]
    assert sorted(texts) == sorted([name.replace("\0\n", r"\x00\n"), repr(name + "!"), "2"])


@needs_dot
def test_drawings_are_written_by_suffix(tmp_path):
    x = padd.Manager().variable("x")
    padd.draw(x, tmp_path / "x.PNG")
    padd.draw(x, tmp_path / "x.dot")
    assert (tmp_path / "x.PNG").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "x.dot").read_text().count("->") == 2
    with pytest.raises(ValueError, match="no picture format"):
        padd.draw(x, tmp_path / "x.txt")


def test_large_diagrams_are_not_drawn():
    f = padd.product(padd.Manager().variables(*map(str, range(3000))))
    assert f._repr_svg_() is None
    with pytest.raises(padd.LimitError, match="2,000 nodes"):
        padd.draw(f)
