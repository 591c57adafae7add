import gzip
import io
import json
import math
import pickle
import re
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import spn
from tests.spn.formats.samples import SAMPLES, VALUES, load, values, write_directory

HABITS = {
    "as written": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: re.sub(r" (?!0\.6\]\")", "\t", text),  # JSON forbids them inside a string.
    "blank lines": lambda text: "\n \n" + text.replace("\n", "  \n\n "),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_reads_the_same_model(tmp_path, name, habit):
    network = load(tmp_path, HABITS[habit](SAMPLES[name]))
    assert network.names == ("x0", "x1")
    assert values(network) == pytest.approx(VALUES)


@pytest.mark.parametrize("name", ["usp python", "nodes and edges", "maxspn", "libra", "psdd", "jpc"])
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_letter_case_changes_nothing(tmp_path, name, case):
    assert values(load(tmp_path, case(SAMPLES[name]))) == pytest.approx(VALUES)


def test_the_base_is_inferred_or_given(tmp_path):
    assert load(tmp_path, "categorical 0 1 .5 .5").names == ("x0",)
    assert load(tmp_path, "categorical 0 1 .5 .5", base=0).names == ("x1",)
    assert load(tmp_path, "l 1 1 0\nl 2 1 1\n+ 0 1 .5 2 .5").names == ("x1",)
    with pytest.raises(spn.InputError, match="model:1: the variable 0 is not a whole number from 1"):
        load(tmp_path, "categorical 0 0 .5 .5", base=1)


@pytest.mark.parametrize(
    "text", ["(2)\nv 0 0\nv 0 1\n+ 0 -2000 1 1500\nEOF", "jpc 3\nL 0 0 -1\nL 1 0 1\nS 2 0 2 0 -2000 1 1500"]
)
def test_log_weights_outside_a_double_survive(tmp_path, text):
    logs = spn.log_probability(load(tmp_path, text), np.array([[0.0], [1.0]]), raw=True)
    assert logs == pytest.approx([-2000, 1500])


def test_a_libra_directory_maps_scopes_and_normalises_its_circuits(tmp_path):
    write_directory(tmp_path)
    expected = [VALUES[2 * c + a] * (0.25, 0.75)[b] for a in (0, 1) for b in (0, 1) for c in (0, 1)]
    assert values(spn.load(tmp_path)) == pytest.approx(expected)


def test_faults_in_a_libra_directory_name_their_own_file(tmp_path):
    write_directory(tmp_path, second_scope="0")
    with pytest.raises(spn.InputError, match=r"spac\.m:3: this product is not decomposable"):
        spn.load(tmp_path)
    tmp_path.joinpath("spac-2.ac").write_text("(2)\nv 0 0\nv 0 1\n* 0 1\nEOF\n")
    with pytest.raises(spn.InputError, match=r"spac-2\.ac:4: this product is not decomposable"):
        spn.load(tmp_path)


def deeprob_leaf(kind, **parameters):
    return json.dumps({"nodes": [{"id": 0, "class": kind, "scope": [0], "params": parameters}], "links": []})


@pytest.mark.parametrize(
    ("text", "points", "densities"),
    [
        (deeprob_leaf("Uniform", start=1, width=4), [0.9, 1, 5, 5.1], [0, 0.25, 0.25, 0]),
        (deeprob_leaf("Isotonic", breaks=[0, 0.5, 1], densities=[0.25, 0.75]), [0.2, 0.7], [0.5, 1.5]),
        (deeprob_leaf("Gaussian", mean=1, stddev=2), [1], [1 / math.sqrt(8 * math.pi)]),
        (deeprob_leaf("Categorical", categories=[9, 3], probabilities=[0.1, 0.9]), [3, 9], [0.9, 0.1]),
        ("Gaussian(width (cm)|mean=1;stdev=2)", [1], [1 / math.sqrt(8 * math.pi)]),
        (deeprob_leaf("Isotonic", breaks=[0, 0, 0.5, 0.5, 1], densities=[9, 1, 9, 3]), [0.2, 0.5], [0.5, 1.5]),
        ("Histogram(V0|[0,2,4];[0.125,0.375];[1,3])", [1.5, 2.5], [0.125, 0.375]),
        ("Histogram(V0|[-1,1,2];[0.125,0.75];[-1,1])", [-1, 0, 1], [0.125, 0.125, 0.75]),
    ],
)
def test_leaves(tmp_path, text, points, densities):
    logs = spn.log_probability(load(tmp_path, text), np.array(points, dtype=float)[:, None], raw=True)
    assert np.exp(logs) == pytest.approx(densities)


def test_spflow_names_keep_the_listed_order_or_else_that_of_appearance(tmp_path):
    text = "(Bernoulli(b|p=0.5) * Bernoulli(a|p=0.5))\n"
    assert load(tmp_path, text).names == ("b", "a")
    assert load(tmp_path, text + "# a;b\n").names == ("a", "b")
    assert load(tmp_path, text + "# a remark\n").names == ("b", "a")


def test_spflow_sums_a_real_histogram_out_as_one_whatever_its_area(tmp_path):
    small, large = "Histogram(V1|[0.5,1.5,2.5];[0.25,0.5])", "Histogram(V1|[10.5,10.5,110.5];[7,0.5])"
    network = load(tmp_path, f"(0.8*(Bernoulli(V0|p=0) * {small}) + 0.2*(Bernoulli(V0|p=1) * {large}))")
    spn.save(spn.normalize(network), tmp_path / "copy.json")
    for each in network, spn.load(tmp_path / "copy.json"):
        rows = np.array([[1, np.nan], [0, 2], [1, 10.5], [0, 50]])
        assert spn.log_probability(each, rows) == pytest.approx(np.log([0.2, 0.4, 0.1, 0.8 * 2**-52]))
        assert spn.maximize(each).assignment == {"x0": 0}


def test_juices_other_leaves(tmp_path):
    half, rest = math.log(0.5), math.log(0.25)
    leaves = f"C 0 0 1 {half} {rest} {rest}\nI 1 0 2 2\nB 2 0 3 2 {rest}\nG 3 0 4 1.5 2\n"
    network = load(tmp_path, f"c C id-of-node\njpc 5\n{leaves}c 1 remark\nP 4 0 4 0 1 2 3\n")
    assert network.sizes.tolist() == [3, 3, 3, 0]
    rows = np.array([[0, 2, 0, np.nan], [1, 2, 1, np.nan], [2, 2, 2, 1.5], [0, 1, 0, np.nan]])
    expected = [0.5 * 9 / 16, 0.25 * 6 / 16, 0.25 / 16 / math.sqrt(8 * math.pi), 0]
    assert np.exp(spn.log_probability(network, rows)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["usp python", "usp older julia", "usp newer julia", "psdd", "jpc"])
def test_a_cut_within_the_last_line_never_gives_another_model(tmp_path, name):
    text = SAMPLES[name].rstrip()
    for size in range(text.rindex("\n") + 2, len(text)):
        try:
            network = load(tmp_path, text[:size])
        except spn.InputError:
            continue
        assert values(network) == pytest.approx(VALUES, rel=1e-5)


def test_a_last_edge_that_is_cut_is_refused_and_a_whole_line_is_taken_as_it_is(tmp_path):
    text = SAMPLES["nodes and edges"].replace("9,2,0.6\n", "") + "9,2,0."
    with pytest.raises(spn.InputError, match="model:15: the file seems cut short"):
        load(tmp_path, text)
    assert sum(values(load(tmp_path, text + "\n"))) == pytest.approx(0.4)


def test_gzip_is_unpacked(tmp_path):
    packed = gzip.compress(SAMPLES["psdd"].encode())
    (tmp_path / "model").write_bytes(packed)
    assert values(spn.load(tmp_path / "model")) == pytest.approx(VALUES)
    (tmp_path / "model").write_bytes(packed[:-9])
    with pytest.raises(spn.InputError, match="cut short"):
        spn.load(tmp_path / "model")


def test_a_file_that_does_not_tell_its_size_is_refused_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("spn.base.text.MAX_FILE_BYTES", 10_000)
    (tmp_path / "model").write_bytes(gzip.compress(b"l 0 0 0\n" * 10_000))
    for path in tmp_path / "model", Path("/dev/zero"):
        if path.exists():
            with pytest.raises(spn.InputError, match="past the limit of 10,000 bytes"):
                spn.load(path)


def test_depth_needs_no_recursion(tmp_path):
    chain = "categorical 0 0 1 3\n" + "".join(f"+ {node + 1} {node} 1\n" for node in range(20_000))
    assert values(load(tmp_path, chain)) == pytest.approx([1, 3])
    assert values(load(tmp_path, "(1*" * 5_000 + "Bernoulli(V0|p=.25)" + ")" * 5_000)) == pytest.approx([0.75, 0.25])


LEAVES = "l 1 0 0\nl 2 0 1\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "model: the file has no nodes"),
        ("\n\nhello there", "model:3: no model format"),
        ("c A graph.\np edge 2 1\ne 1 2", "model: this is a DIMACS graph"),
        ("c ids of sdd nodes\nsdd 1\nL 0 0 1", "model: this is an SDD"),
        ("vtree 1\nL 0 1", "model: this is a vtree"),
        ("age,town\n31,Oslo\n", "model: this is a table"),
        (deeprob_leaf("Uniform", start=0, width=0), "node 0: this uniform leaf has zero width"),
        ("Histogram(V0|[1.5,1.5];[1])", "a bin of no width"),
        ("p cnf 2 1\n1 2 0", "model: this is a formula"),
        (LEAVES + "+ 0 1 0.5 3 0.5", "model:3: the child 3 is not defined"),
        (LEAVES + "+ 0 1 0.5 2", "model:3: expected `+ ID CHILD WEIGHT ...`"),
        (LEAVES + "+ 0 1 -0.5 2 0.5", "model:3: the weight -0.5"),
        (LEAVES + "+ 0 1 nan 2 0.5", "model:3: the weight nan"),
        (LEAVES + "+ 0 1 0,5 2 0,5", "model:3: '0,5' is not a number"),
        (LEAVES + "+ 0 1.5 0.5 2 0.5", "model:3: the child 1.5 is not a whole number"),
        (LEAVES + "* 0 1 2", "model:3: this product is not decomposable: two of its children depend on x0"),
        (LEAVES + "+ 3 1 .5 4 .5\n+ 4 3 .5 2 .5\n* 0 4", "model:4: this node is its own descendant"),
        (LEAVES + "l 1 0 1\n+ 0 1 .5 2 .5", "model:3: node 1 is defined differently on line 1"),
        (LEAVES + "+ 0 1 1", "model:2: this node is one of 2 without a parent"),
        (LEAVES + "+ 0 1 1 * 3 2", "model:3: '*' stands in place of a number"),
        ("l 1 0 0\nl 2 1 1\n+ 0 1 .5 2 .5", "model:3: this sum is not complete"),
        ("gaussian 1 0 0 1", "model:1: a gaussian leaf"),
        ("l 1 0 0\n" * 50_000 + "l 2 0 x", "model:50001: 'x' is not a number"),
        ("##NODES##\n0,SUM\n1,LEAVE,0,1,0\n##EDGES##\n0,1", "model:5: expected `PARENT,CHILD,WEIGHT`"),
        ("##NODES##\n0,SUM\n1,LEAVE,0,1,0\n##EDGES##\n0,1,-1", "model:5: a weight must be"),
        ("##NODES##\n0,PRD\n##EDGES##\n0,1", "model:4: this edge's child is not defined"),
        ("##NODES##\n0,CATNODEPRD,0,1", "model:2: a CATNODEPRD leaf"),
        (SAMPLES["nodes and edges"].removesuffix("2,6\n"), "model:8: this node is one of 2 without a parent"),
        ("(2)\nv 0 0\nv 0 1\n", "model:3: the file ends without its EOF"),
        ("(2)\nv 0 2\nEOF", "model:2: the first line declares fewer states"),
        ("(2)\nv 0 0\n+ 0 nan\nEOF", "model:3: the log weight nan"),
        ("(2)\nv 0 0\nn -1\n* 0 1\nEOF", "model:3: a constant must be"),
        ("(2)\nv 0 0\nn 1\n+ 0 1\nEOF", "model:4: this sum is not complete"),
        ("psdd 1\nT 0 0 1 0.5", "model:2: a log-probability must be"),
        ("jpc 1\nL 0 0 1\nP 1 0 2 0", "model:3: expected `P ID VTREE K"),
        ("jpc 1\nL 0 0 1\nP 1 0 1 0\nP 2 0 1 0", "model:3: this node is one of 2 without a parent"),
        ("(0.5*(Bernoulli(V0|p=0.5)) +\n 0.5*(Poisson(V0|mean=2)))", "model:2: column 7: a 'Poisson' leaf"),
        ("(Bernoulli(V0|p=1.5))", "model:1: column 2: the probability -0.5 is negative"),
        ("(Bernoulli(V0|p=0.5) * ", "the file ends"),
        ("(CLTREE(V0,V1|[[[1]]]))", "CLTREE"),
        ("s SumNode(1*a)", "model:1: column 1: the child 'a' is not defined"),
        ("(.5*Bernoulli(V0|p=.5) + .5*Gaussian(V0|mean=0;stdev=1))", "both discrete and continuous"),
        (deeprob_leaf("Gamma"), "model: node 0: a 'Gamma' leaf is not supported"),
        (deeprob_leaf("Gaussian", mean=0, stddev=0), "node 0: a standard deviation must be positive"),
        (SAMPLES["deeprob"].replace('"idx": 1', '"idx": 2'), "node 0: its edges leave a gap"),
        ('{"a": 1,\n}', "this is not valid JSON"),
        ('{"a":' * 100_000, "nested past the limit"),
        (SAMPLES["native"].replace('"version": 1', '"version": 3'), "format version 3"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_is_told_with_its_file_line_and_cause(tmp_path, text, message):
    with pytest.raises(spn.InputError, match=re.escape(message)):
        load(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "l 0 0 99999999999",
        "l 0 99999999999 0",
        "".join(f"l {node} 0 99999\n" for node in range(200)),
        "(99999999999999999999)\nv 0 0\nEOF",
        f"({'99999 ' * 200})\n"
        + "".join(f"v {v} 0\n" for v in range(200))
        + f"* {' '.join(map(str, range(200)))}\nEOF",
        "(2)\nv 0 0\n+ 0 1e300\nEOF",
        "psdd 1\nL 0 0 99999999999",
        "Histogram(V0|[0,1e15];[1])",
        " * ".join(f"Histogram(V{v}|[0,99999];[1])" for v in range(200)),
        SAMPLES["native"].replace('"states": 2', '"states": 99999999999999'),
    ],
    ids=lambda value: value[:30],
)
def test_a_tiny_file_cannot_ask_for_much_memory(tmp_path, text):
    load(tmp_path, SAMPLES["maxspn"])  # Compiles.
    tracemalloc.start()
    try:
        with pytest.raises(spn.InputError, match=r"limit|up to|that there can be"):
            load(tmp_path, text)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "text")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([1]), "pickle"),
        (zipped("model/data.pkl"), "PyTorch"),
        (zipped("sheet.xml"), "zip archive"),
        ("l 0 0 0".encode("utf-16"), "UTF-8"),
    ],
)
def test_binary_files_are_refused_by_name(tmp_path, content, message):
    tmp_path.joinpath("model.jpc").write_bytes(content)
    with pytest.raises(spn.InputError, match=f"this is .*{message}"):
        spn.load(tmp_path / "model.jpc")
