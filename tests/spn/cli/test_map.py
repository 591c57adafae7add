"""`spn map`, and stopping it early."""

import json
import math
import signal
import threading

import numpy as np
import pytest

import spn
from spn.graphs import independent_set_network

FIELDS = [
    "task",
    "rank",
    "status",
    "assignment",
    "log_value",
    "log_bound",
    "log_conditional",
    "method",
    "seconds",
    "formulation",
]


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_has_the_promised_fields(run, docs):
    first, second = lines(run("map", docs / "example.spn", "--top", 2, "--json"))
    assert list(first) == FIELDS
    assert [first[field] for field in FIELDS[:4]] == [0, 0, "optimal", {"x0": 1, "x1": 0}]
    assert [second[field] for field in FIELDS[:4]] == [0, 1, "optimal", {"x0": 0, "x1": 0}]
    assert first["log_value"] == pytest.approx(first["log_bound"]) == pytest.approx(math.log(0.4))
    assert first["method"] == "search" and 0 < first["seconds"] < 10


def test_the_table(run, docs):
    header, row = run("map", docs / "example.spn", "--given", "X1=1").stdout.splitlines()
    assert header.split()[:2] == ["task", "status"]
    assert row.split() == ["0", "optimal", "(proven)", "0.5", row.split()[-1]]


@pytest.mark.parametrize("method", ["search", "milp"])
def test_every_form_of_task_agrees(run, docs, tmp_path, method):
    for name, text in {"rows": "?,*\n", "query": "1 0\n", "evidence": "0\n"}.items():
        (tmp_path / name).write_text(text)
    forms = [
        ["--sum-out", "x1"],
        ["--maximize", "x0"],
        ["--maximize", "x0", "--given", "x1=0|1"],
        ["--rows", tmp_path / "rows"],
        ["--query", tmp_path / "query", "--evidence", tmp_path / "evidence"],
    ]
    for form in forms:
        [answer] = lines(run("map", docs / "example.spn", *form, "--method", method, "--json"))
        assert (answer["assignment"], answer["method"], answer["status"]) == ({"x0": 1}, method, "optimal")
        assert answer["log_conditional"] == pytest.approx(math.log(0.55))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--given", "x7=1"], "unknown variable x7"),
        (["--given", "x0=2"], "x0 has no state 2"),
        (["--given", "x0"], "NAME=STATE"),
        (["--given", "x0=1,x0=0"], "x0 twice"),
        (["--given", "x0=1", "--rows", "rows"], "one form"),
        (["--evidence", "x0=1"], "use --given"),
        (["--rows", "no-such-file"], "no-such-file"),
        (["--top", 0], "top must be"),
        (["--where", "x0 +"], "x0 +"),
    ],
)
def test_bad_input_gets_one_message(run, docs, words, cause):
    result = run("map", docs / "example.spn", *words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr and result.stderr.count("Error") == 1


def test_a_folder_is_not_a_model(run, docs):
    assert "this is a folder" in run("map", docs).stderr


@pytest.mark.parametrize("method", ["search", "milp"])
def test_the_mushrooms_job(run, data, method):
    model, query, evidence = (data / "models" / "usp" / f"mushrooms.{end}" for end in ("spn2l", "query", "evid"))
    answers = lines(run("map", model, "--query", query, "--evidence", evidence, "--method", method, "--json"))
    assert [answer["status"] for answer in answers] == ["optimal"] * 3


@pytest.fixture(scope="module")
def hopeless():
    """A sparse graph of 600 vertices with a planted independent set of 150, far beyond the search."""
    edges = np.triu(np.random.default_rng(0).random((600, 600)) < 0.02, 1)
    edges[:150, :150] = False
    return independent_set_network(edges)


def check_stopped(answer):
    assert answer.status == "feasible"
    assert answer.log_bound >= max(answer.log_value, math.log(150))


@pytest.mark.parametrize("method", ["search", "maxsearch-mc"])
@pytest.mark.parametrize("seconds", [0, 0.3])
def test_a_time_limit_gives_an_answer_and_a_valid_bound(hopeless, method, seconds):
    check_stopped(spn.maximize(hopeless, method=method, time_limit=seconds))


@pytest.fixture
def ctrl_c_soon(hopeless):
    spn.maximize(hopeless, time_limit=0)  # Compiles.
    timer = threading.Timer(1.0, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, handler)


def test_ctrl_c_gives_the_best_so_far(hopeless, ctrl_c_soon):
    ctrl_c_soon()
    check_stopped(spn.maximize(hopeless))


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_ends_a_batch(hopeless, ctrl_c_soon, jobs):
    ctrl_c_soon()
    answers = spn.maximize_rows(hopeless, np.full((6, 600), np.nan), jobs=jobs)
    check_stopped(answers[0])
    assert (answers[5].status, answers[5].log_bound) == ("unknown", math.inf)
