"""A table of cases, through `spn map` and `spn marginals`, against one call for each case."""

import csv
import json

import pandas as pd
import pytest

import spn

CASES = "id,Taste,crema,Pump,Flow\n1,sour,thin,,slow\n2,bitter,,sound,NA\n3,good,?,worn,fast\n"
KNOWN = [{"Taste": "sour", "Crema": "thin", "Flow": "slow"}, {"Taste": "bitter", "Pump": "sound"}]


@pytest.fixture
def path(docs):
    return docs / "examples/espresso.bif"


@pytest.fixture(params=["csv", "xlsx"])
def cases(tmp_path, request):
    (tmp_path / "cases.csv").write_text(CASES)
    pd.read_csv(tmp_path / "cases.csv").to_excel(tmp_path / "cases.xlsx", index=False)
    return tmp_path / f"cases.{request.param}"


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_map(run, path, cases):
    rule = "count(Grind != right, Scale, Pump == worn) <= 1"
    found = objects(run("map", path, "--cases", cases, "--maximize", "Gr*,Scale,Pump", "--where", rule, "--json"))
    assert found.pop()["status"] == "infeasible"
    for answer, known in zip(found, KNOWN, strict=True):
        alone = spn.maximize(spn.load(path), known, maximize={"Grind", "Scale", "Pump"} - known.keys(), where=rule)
        assert (answer["assignment"], answer["log_value"]) == (alone.assignment, pytest.approx(alone.log_value))
    assert len(objects(run("map", path, "--cases", cases, "--json"))[0]["assignment"]) == 5


def test_marginals(run, path, cases):
    words = "marginals", path, "--cases", cases, "--of", "Scale,pump"
    result = run(*words)
    header, *rows, impossible = csv.reader(result.stdout.splitlines())
    assert (header, impossible) == (["Scale=no", "Scale=yes", "Pump=sound", "Pump=worn"], [""] * 4)
    assert "this case has probability 0" in result.stderr
    for row, as_json, known in zip(rows, objects(run(*words, "--json"))[:2], KNOWN, strict=True):
        alone = spn.marginals(spn.load(path), known)
        assert [*map(float, row)] == pytest.approx([*alone["Scale"][0], *alone["Pump"][0]])
        assert [*map(float, row)] == [share for own in as_json.values() for share in own.values()]
    assert objects(run(*words, "--json"))[2] is None


def test_a_state_can_be_ruled_out(run, path):
    either, ruled_out = (run("marginals", path, "--given", own).stdout for own in ("Taste=sour|bitter", "Taste!=good"))
    assert either == ruled_out != ""


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("map --rows cases.csv", "use --cases"),
        ("map --rows cases.csv --maximize Grind", "a table of --cases"),
        ("map --cases cases.csv --given Taste=sour", "in one form"),
        ("map --evidence Taste=sour", "use --given"),
        ("map --maximize Z*", "unknown variable Z*"),
        ("marginals --cases cases.csv -o cases.csv", "would be lost"),
    ],
)
def test_a_newcomers_mistakes(run, path, tmp_path, monkeypatch, words, advice):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text(CASES.replace(",,", ",?,"))
    result = run(words.split()[0], path, *words.split()[1:])
    assert result.exit_code == 2
    assert advice in result.stderr
