"""Files that other libraries wrote, against the values that those libraries gave."""

import numpy as np
import pandas as pd
import pytest

import spn
from spn.formats.tasks import read_rows, read_usp_tasks
from tests.shared_data import DATA, known_tasks

PEERS = sorted(path.name for path in DATA.glob("models/peers/*") if path.suffix != ".csv") or ["missing"]


def score(path, table):
    return spn.log_probability(spn.load(path), table, raw=True)


@pytest.mark.parametrize("name", [name for name in PEERS if name != "spflow0041_nltcs_clt.txt"])
def test_peers_models_score_as_their_libraries_do(data, name):
    path = data / "models" / "peers" / name
    table = np.genfromtxt(path.with_suffix(".csv"), delimiter=",", skip_header=1)
    rows, expected = table[:, :-1], table[:, -1]
    found = score(path, rows)
    if "hist" not in name and "iso" not in name:
        assert found == pytest.approx(expected, abs=1e-4, rel=1e-6)
        return
    comparable = np.ones(len(rows), dtype=bool)
    comparable[[1, 22]] = name.endswith("json")  # The text's four decimals move these rows into other bins.
    assert found[comparable] == pytest.approx(expected[comparable], abs=1e-4 if name.endswith("json") else 2e-3)


@pytest.mark.parametrize(
    ("model", "rows", "reference"),
    [
        ("NIPS5.spn", "NIPS5.inputdata.txt", "NIPS5.outputdata.txt"),
        ("NIPS5.json", "NIPS5.inputdata.txt", "NIPS5.outputdata.txt"),
        ("NIPS40.spn", "40_testdata.txt", "40_ll.txt"),
        ("40_eqq.txt", "40_testdata.txt", "40_ll.txt"),
    ],
)
def test_spflow_references(data, model, rows, reference):
    folder = data / "models" / "spflow"
    table = np.loadtxt(folder / rows, delimiter=";")
    if model == "40_eqq.txt":
        table = pd.DataFrame(table, columns=(folder / rows).read_text().split("\n")[0][2:].split(";"))
    assert score(folder / model, table) == pytest.approx(np.loadtxt(folder / reference), abs=1e-6)


def test_libra_reference(data):
    folder = data / "models" / "libra"
    expected = np.loadtxt(folder / "nltcs-mt.inf", comments="avg")
    rows = np.loadtxt(folder / "nltcs.test.data", delimiter=",")
    assert score(folder / "nltcs-mt.spn", rows) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("libra/util1.spn", "libra/util1.ac"),
        ("libra/model19.spn", "libra/model22.ac"),
        ("juice/mnist_cats8_181.jpc", "juice/mnist_cats8_181.spn"),
        ("spnjl/nltcs.spn", "spnjl/nltcs.pyspnformat.spn"),
    ],
)
def test_two_files_of_one_distribution_agree(data, first, second):
    these, those = spn.load(data / "models" / first), spn.load(data / "models" / second)
    rows = np.random.default_rng(0).choice([0, 1, np.nan], (20, len(these.names)))
    assert spn.log_probability(these, rows) == pytest.approx(spn.log_probability(those, rows), abs=1e-3)


def test_a_mass_that_overflows_a_double(data):
    network = spn.load(data / "models" / "libra" / "movie.ac")
    nothing = np.full((1, len(network.names)), np.nan)
    assert spn.log_probability(network, nothing, raw=True)[0] == pytest.approx(994, abs=1)


def test_alarm_answers_are_as_good_as_libras(data):
    folder = data / "models" / "libra"
    network = spn.load(folder / "alarm.ac")
    answers = spn.maximize_rows(network, read_rows(network, folder / "alarm50.ev").cells)
    best = np.loadtxt(folder / "alarm50.mpe.log", delimiter=",", max_rows=1000)
    expected = spn.log_probability(network, best, raw=True)
    assert [answer.log_value for answer in answers] == pytest.approx(expected, abs=1e-4)


def test_usp_files_give_the_known_tasks(data):
    known = known_tasks("usp")
    for model in {task.model for task in known}:
        tasks = read_usp_tasks(spn.load(model), model.with_suffix(".query"), model.with_suffix(".evid"))
        np.testing.assert_array_equal(tasks.cells, [task.cells for task in known if task.model == model])
