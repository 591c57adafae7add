import json
import random
import struct

import numpy as np
import pytest

import spn
from spn.formats.toolkits import pieces
from spn.formats.toolkits.pieces import Pieces
from tests.benchmarks.loading import any_leaf, binary_tree
from tests.spn.formats import writers
from tests.spn.formats.samples import SAMPLES, saved
from tests.spn.formats.test_fuzz import ROUNDS, mutations


@pytest.fixture(params=["plain", "compiled"])
def _either_way(request, monkeypatch):
    monkeypatch.setattr(pieces, "_SHORT_TEXT", 10**9 if request.param == "plain" else -1)


@pytest.mark.usefixtures("_either_way")
def test_numbers_are_read_to_the_bit_as_python_reads_them():
    rng = random.Random(0)
    words = [
        "9007199254740993",
        "1e+23",
        "8.5e-01",
        "-0.0",
        "1.",
        ".5",
        "+2",
        "1e5",
        "inf",
        "5e-324",
        "9" * 40,
        "0e+999",
    ]
    for _ in range(20 * ROUNDS):
        halfway = (2 * rng.getrandbits(52) + 2**53 + 1) << rng.randrange(6)
        decimal = f"{rng.randrange(10 ** rng.randrange(1, 20))}e{rng.randrange(-280, 280):+}"
        words += [repr(struct.unpack("d", rng.randbytes(8))[0]), repr(rng.random()), str(halfway), decimal]
    found = Pieces.of(words).numbers(np.arange(len(words))).values
    assert [*map(repr, found.tolist())] == [repr(float(word)) for word in words]


@pytest.mark.parametrize("word", ["-", ".", "1.2.3", "1e+", "1e+2x", "0x1", "...", "None"])
def test_other_words_are_no_numbers(word):
    with pytest.raises(spn.InputError, match="node 7: expected numbers"):
        Pieces.of(["[np.float64(1), 2]", f"[1 {word}]"]).numbers(np.array([6, 7]))


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("name", writers.WITH_ANY_LEAVES)
def test_leaves_of_every_kind_keep_their_numbers(tmp_path, name):
    def leaf(builder, variable, rng):  # The libraries' histograms have an area of 1, and their text has 4 decimals.
        return (
            any_leaf(builder, variable, rng)
            if variable % 4 < 3
            else builder.histogram(variable, [0.5, 1, 3], [1, 0.25])
        )

    writers.save(network := binary_tree(256, leaf), tmp_path / "model", name)
    rows = np.tile([[1, 0.3, 2, 0.75], [0, -1, 3, 2.5]], 16)
    assert spn.log_probability(spn.load(tmp_path / "model"), rows) == pytest.approx(spn.log_probability(network, rows))


def outcome(path):
    try:
        return [np.asarray(part).tolist() for part in spn.load(path).parameters]
    except spn.InputError as error:
        return str(error)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name.startswith("spflow")])
def test_kernels_read_broken_files_as_plain_python_does(tmp_path, monkeypatch, name):
    for mutated in mutations(SAMPLES[name]):
        plain = outcome(path := saved(tmp_path, mutated))
        with monkeypatch.context() as patch:
            patch.setattr(pieces, "_SHORT_TEXT", -1)
            assert outcome(path) == plain


def test_spflow_json_shares_a_subtree_that_it_repeats(tmp_path):
    leaves = [{"Bernoulli": {"id": 2, "p": p, "scope": [0]}} for p in (0.25, 0.5)]
    inner = {"Sum": {"children": leaves, "id": 1, "weights": [0.5, 0.5]}}
    text = json.dumps({"Sum": {"children": [inner, inner], "id": 0, "weights": "[0.5\n 0.5]"}}, indent=1)
    network = spn.load(saved(tmp_path, text))
    assert len(network.circuit.kind) == 4
    assert np.exp(spn.log_probability(network, np.ones((1, 1)))) == pytest.approx([0.375])


def test_a_log_of_zero_may_be_minus_infinity(tmp_path):
    text = """{"nodes": [{"id": 0, "scope": 0, "weight": [[0, -Infinity], [0, -Infinity]]}], "links": []}"""
    assert spn.maximize(spn.load(saved(tmp_path, text))).log_value == 0
