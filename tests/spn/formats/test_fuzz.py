"""Mutated files give a result or our own error. PADD_FUZZ multiplies the rounds."""

import gzip
import os
import random
import re
import warnings
from contextlib import suppress

import numpy as np
import pytest

import milp
import spn
from spn.constraints import parse
from spn.constraints.forms import hold
from spn.formats.tasks import read_rows, read_usp_tasks
from tests.spn.editing.mixtures import random_mixture
from tests.spn.formats.samples import FIXTURE, SAMPLES, product_of, saved, write_directory

ROUNDS = 100 * int(os.environ.get("PADD_FUZZ", "1"))
ODD = [
    *map(str, [0, 1, -1, 2, 7, 0.5, -0.0, 1e308, -1e308, 1e-320, 2**31, 9e18, np.nan, np.inf, -np.inf]),
    *["1e999", "NaN", "Infinity", "null", "true", "[]", "{}", "[[]]", '""', "9" * 30, "9" * 5000],
    *"+*()[]{},;|#\"'\\\n\0=?~xé²",
]

pytestmark = pytest.mark.filterwarnings("error")


def mutations(text):
    rng = random.Random(text)
    for _ in range(ROUNDS):
        pattern = rng.choice([r'"[^"\n]*"|[-\w.]+|\S|\s+'] * 4 + [r"[^\n]*\n?", r"[\s\S]"])
        pieces = re.findall(pattern, text)
        for _ in range(rng.choice([1, 1, 2, 4])):
            at = rng.choice([i for i, piece in enumerate(pieces) if not piece.isspace()] or [0])
            other, odd = rng.choice(pieces), rng.choice(ODD)
            pieces[at] = rng.choice(["", odd, odd, odd, other, other, pieces[at] * 2, f"{pieces[at]} {other}"])
        yield "".join(pieces[: rng.randrange(len(pieces))] if rng.random() < 0.05 else pieces)


def check(path):
    try:
        network = spn.load(path)
    except spn.InputError as error:
        assert str(error).startswith(str(path))
        return
    assert not np.isnan(spn.log_probability(network, np.full((1, len(network.names)), np.nan), raw=True)[0])


@pytest.mark.parametrize("name", [*SAMPLES, "fixture"])
def test_models(tmp_path, name):
    for mutated in mutations(SAMPLES.get(name) or FIXTURE.read_text()):
        check(saved(tmp_path, mutated))


@pytest.mark.parametrize("name", ["spac.m", "spac-1.ac"])
def test_libra_directories(tmp_path, name):
    write_directory(tmp_path)
    for mutated in mutations((tmp_path / name).read_text()):
        saved(tmp_path, mutated, name)
        check(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "Optimal - objective value 0.4\n 0 x0_1 1 0\n 3 x1_0 1 0\n",
        "Status: INTEGER OPTIMAL\n 1 x0_1 * 1 0 1\n 2 x1_0\n                    * 1 0 1\n",
        "Columns\nIndex Status Lower Upper Primal Dual Type Name\n0 0 1 1 Integer x0_1\n1 BS 0 1 1 0 Integer x1_0\n",
        '<variable name="x0_1" value="1"/>\n<variable name="x1_0" index="3" value="1"/>',
    ],
)
def test_solutions(tmp_path, text):
    program, decode = spn.to_milp(spn.load(saved(tmp_path, SAMPLES["usp python"])))
    assert decode(milp.read_solution(saved(tmp_path, text), program.names)).assignment == {"x0": 1, "x1": 0}
    for mutated in mutations(text):
        try:
            assert decode(milp.read_solution(saved(tmp_path, mutated), program.names)).status == "feasible"
        except ValueError as error:
            assert str(error).startswith((str(tmp_path), "exactly one"))


def test_graphs(tmp_path):
    for mutated in mutations("c A path.\np edge 3 2\nn 1 7\ne 1 2\ne 3 2\n"):
        with suppress(spn.InputError):
            graph = spn.graphs.read_graph(saved(tmp_path, mutated))
            assert (graph == graph.T).all()


def test_gzip(tmp_path):
    rng, packed = random.Random(0), gzip.compress(SAMPLES["jpc"].encode(), mtime=0)
    for _ in range(ROUNDS):
        at = rng.randrange(len(packed))
        (tmp_path / "model").write_bytes(packed[:at] + rng.randbytes(rng.randrange(3)) + packed[at + 1 :])
        check(tmp_path / "model")


@pytest.fixture(scope="module")
def network():
    return product_of(*map(spn.Variable, ["x0", "x1", "x2"]), spn.Variable("c", ["red", "a b"]), spn.Variable("s", ()))


@pytest.mark.filterwarnings("ignore::spn.TableWarning")
def test_tasks(network, tmp_path):
    for mutated in mutations('Title\nx0,x1,x2,c,s\n0,?,*,"a b",1.5\ntrue,1,?,red,*\n'):
        with suppress(spn.InputError):
            assert read_rows(network, saved(tmp_path, mutated)).cells.shape[1] == 5
    for mutated in mutations("2 0 1\n2 2 1 4 0.5\n1 3\n0\n"):
        with suppress(spn.InputError):
            assert read_usp_tasks(network, saved(tmp_path, mutated, "tasks.map")).cells.shape[1] == 5


@pytest.mark.parametrize(
    "text",
    [
        "1 <= 0.5*x0 + 2*(x1 - x2)/3 < 2 & x0 + x1 != 1",
        'not (c == red) | x0 -> ~x1 ^ `x2` <-> c in {"a b", red}',
        "sum(x0..x2) + count(x* == 1, c != red, x0 & x1) >= 2 or any(x?) and all(x0..x1 not in {0})",
    ],
)
def test_constraints(network, text):
    parse(network, text)
    for mutated in mutations(text):
        with suppress(spn.InputError):
            hold(parse(network, mutated), network.slot_start, np.array([[0, 1, 0, 1, 0]]))


@pytest.mark.parametrize(
    "text",
    ["-1e3 < x - 0.5*y + b/3 <= 2 & x != y", "a -> x in {1, 2.5} | 3*(y > 0 & c) + sum(x..y) == count(a, y < 1)"],
)
def test_rules_on_numbers(text):
    network, rows = random_mixture(random.Random(0))[1], np.array([[1, np.nan, 0, np.nan, np.nan], [1, 2, 0, 9, 9]])
    parse(network, text)
    for mutated in mutations(text):
        with suppress(spn.InputError), warnings.catch_warnings(action="ignore", category=spn.TableWarning):
            spn.impute(network, spn.repair(rows, mutated, network=network)[0], where=mutated)
