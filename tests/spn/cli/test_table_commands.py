import csv
import io
import json
import math
import random
import re

import numpy as np
import pandas as pd
import pytest

import spn
from spn.tables.numbers import parse_number
from tests.spn.api.test_probabilities import colours

CLEAN = "id,colour,size,x\n007,red,,0.25\n008,,30,4.5\n009,blue,10,\n"
FILLED = "id,colour,size,x\n007,red,10,0.25\n008,blue,30,4.5\n009,blue,10,5\n"

# Each saves the table another way, and must do the same to the result.
SAVED = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "spaces": lambda text: text.replace(",", ", "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "title": lambda text: "Survey, second wave\n\n" + text,
    "padded title": lambda text: "Survey,,,\n,,,\n" + text,
    "excel hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "notes": lambda text: "# made by hand\n" + text + "\nSource: our own data\n",
    "joined": lambda text: text + "id,colour,size,x\n",
    "totals": lambda text: text + "Total,,40,4.75\n",
    "last separator": lambda text: text.replace("\n", ",\n"),
    "quotes": lambda text: text.replace("007", '"0,""7\n"').replace("red", '"red"'),
    "capitals": str.upper,
    "dashes": lambda text: text.replace("x\n", "x\n,,-,---\n", 1),
    "units": lambda text: text.replace("x\n", "x\n,,(cm),kg/m\n", 1),
    "padded note": lambda text: text + "\nSource: our own data,,,\n",
}


@pytest.fixture
def model(tmp_path):
    spn.save(colours(), tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(run, model, write, way):
    scores = run("score", model, write(CLEAN)).stdout
    table = write(SAVED[way](CLEAN))
    assert run("score", model, table).stdout == scores and len(scores.split()) == 3
    assert run("impute", table, "--model", model, "-o", table).exit_code == 0
    assert table.read_bytes().decode() == SAVED[way](FILLED)


@pytest.mark.parametrize("mark", ["NA", "?", "N/A", "NaN", "null", '""', "NA "])
def test_marks_for_missing_cells(run, model, write, mark):
    table = write(CLEAN.replace(",,", f",{mark},").replace(",\n", f",{mark}\n"))
    assert run("impute", table, "--model", model).stdout == FILLED


def test_other_marks_and_encodings(run, model, write):
    table = write(CLEAN.replace(",,", ",-99,").replace("007", "é"), "cp1252")
    assert "table.csv:2: this is not utf-8" in run("impute", table, "--model", model).stderr
    result = run("impute", table, "--model", model, "--encoding", "cp1252", "--missing", "-99")
    assert result.stdout_bytes == FILLED.replace("007", "é").encode("cp1252")


def test_bad_rows_are_reported_by_line_and_kept(run, model, write):
    text = "colour,size,x\n\ngreen,,1\n,,\nred,30,\n,30,1\n"
    result = run("impute", write(text), "--model", model, "--details")
    assert result.exit_code == 0
    assert result.stdout.split() == [
        "colour,size,x,probability,status",
        *("green,,1,,unseen", ",,,,empty", "red,30,,,infeasible", "blue,30,1,1,optimal"),
    ]
    assert "table.csv:3: colour has no state green" in result.stderr
    assert "table.csv:5: the known cells have probability 0" in result.stderr
    assert "table.csv:3: colour has no state green" in run("score", model, write(text)).stderr
    scores = run("score", model, write(text), "--unseen", "impossible").stdout.split()
    assert scores[:3] == ["-inf", "nan", "-inf"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no table"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n1,2,3\n4,5\n", "table.csv:3: this row has 3 cells, but the header on line 1 has 2"),
        ("a,b,c\n1,2,3\n1,2\n", "table.csv:3: this row has 2 cells"),
        ('a,b\n1,2\n1,"2\n3,4\n', "table.csv:3: a quote opens"),
        ("0,1,1\n1,0,1\n", "--no-header"),
        ("yes,1.5\nno,2\nyes,3\n", "--no-header"),
        ("a\tb\n1,234\t1\n2,345\t0\n", "--decimal"),
        ("a,a\n0,1\n1,0\n", "2 columns named a"),
    ],
)
def test_bad_files_get_one_message_and_lose_nothing(run, write, tmp_path, text, message):
    output = tmp_path / "out.csv"
    output.write_text("kept")
    result = run("impute", write(text), "-o", output)
    assert (result.exit_code, output.read_text()) == (2, "kept")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("1.234", ",", 1234),
        ("0.234", ",", 0.234),
        ("1,5", ".", 1.5),
        ("-1 234,5", ",", -1234.5),
        ("1,234,567.5", ",", 1234567.5),
        ("1,5E-3", ",", 0.0015),
        ("\uff0d\uff17\uff0e\uff15", ".", -7.5),
        *((text, ".", math.nan) for text in ("1_0", "inf", "1e999", "1.2.3", "-", ".", "e5")),
    ],
)
def test_numbers(text, decimal, number):
    assert parse_number(text, decimal) == pytest.approx(number, nan_ok=True)


def test_fills_are_spelled_as_the_column_is(run, write):
    text = "code;flag;level\n" + "007;TRUE;1,50\n012;FALSE;2,00\n" * 20
    result = run("impute", write(text + ";TRUE;\n012;;\n"), "--type", "level=discrete")
    assert result.stdout == text + "007;TRUE;1,50\n012;FALSE;2,00\n"


def test_spellings_of_one_word_are_one_state(run, write):
    result = run("impute", write("a,b\n" + "Café,1\nCafé,1\ncafé ,1\nCafe\u0301,1\ntea,0\n" * 5 + ",1\n"))
    assert "a: discrete (Café, tea)" in result.stderr and result.stdout.endswith("\nCafé,1\n")


def test_only_the_plain_cases_of_a_word_merge(run, write):
    text = "unit,ok\n" + "mW,yes\nMW,no\nkW,yes\n" * 9 + "mW,YES\n"
    notices = run("impute", write(text)).stderr
    assert "unit: discrete (MW, kW, mW)\n" in notices and "ok: discrete (no, yes); YES taken as yes" in notices
    with pytest.warns(spn.TableWarning, match="YES taken as yes"):
        assert len(spn.learn(pd.read_csv(write(text))).variables[0].states) == 3


def test_marks_that_were_taken_for_gaps_are_told_by_column(run, write, tmp_path):
    table, model = write("country,n\n" + "NA,1\nZA,2\nBW,?\nZA,\n" * 3), tmp_path / "m.json"
    for words in ("impute", table), ("learn", table, "-o", model), ("score", model, table):
        assert "  country: NA in 3 rows\n  n: ? in 3 rows\n" in run(*words).stderr
    assert "discrete (BW, NA, ZA)" in run("learn", table, "--missing", "?", "-o", model).stderr
    result = run("impute", table, "--model", model)
    assert result.stdout.count("NA,1") == 3 and "country:" not in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "red,10,0.25\nblue,30,4.5\n",
        "My rows,,\nred,10,0.25,\nblue,30,4.5,\n",
        "red 10  0.25\nblue 30 4.5 \n",
        "x size colour\n0.25 10 red\n4.5 30 blue\n",
        "# x,size,colour\n0.25,10,red\n4.5,30,blue\n",
        "colour;size;x\n;cm;kg\nred;10;0,250\nblue;30;4,500\n",
    ],
)
def test_tables_and_tasks_are_read_alike(run, model, write, text):
    expected = spn.log_probability(colours(), [["red", 10, 0.25], ["blue", 30, 4.5]])
    assert np.loadtxt(io.StringIO(run("score", model, write(text)).stdout)) == pytest.approx(expected)
    answers = run("map", model, "--rows", write(text), "--json").stdout.splitlines()
    assert [json.loads(answer)["log_value"] for answer in answers] == pytest.approx(expected)
    assert run("impute", write(text.replace("blue", "?")), "--model", model).stdout == text


def test_each_column_settles_its_own_commas(run, write):
    text = "a;b\n1.5;1,5\n2.5;2,500\n3.5;2\n;\n2.5;\n"
    assert run("impute", write(text), "--smoothing", 0).stdout.endswith("\n2.5;2\n")


def test_named_columns_go_by_position_only_on_request(run, model, write):
    table = write("a,b,c\nblue,30,\n")
    assert "--by-position" in run("score", model, table).stderr
    assert run("impute", table, "--model", model, "--by-position").stdout == "a,b,c\nblue,30,5\n"


def test_an_index_without_a_name_is_no_variable(run, docs, write):
    example = docs / "example.spn"
    assert run("score", example, write(",x1\n0,1\n1,1\n")).stdout == run("score", example, write("x1\n1\n1\n")).stdout
    assert run("map", example, "--rows", write(",x1,x0\n7,0,?\n")).stdout.endswith("x0=1\n")


def test_a_remark_as_wide_as_the_header_is_not_the_header(run, write):
    assert "  p: continuous" in run("impute", write("# Ours, in May\np,q\n1.5,2.5\n2.5,\n")).stderr


def test_a_set_of_states_may_be_given_to_sample(run, model):
    drawn = run("sample", model, "-n", 99, "--given", "colour=red|RED", "--no-header").stdout
    assert drawn.count("red,10,") == 99


def test_the_survey_from_table_to_answers(run, docs, tmp_path):
    survey, model, filled = docs / "survey.csv", tmp_path / "survey.json", tmp_path / "filled.csv"
    learned = run("learn", survey, "-o", model)
    assert "id: not modelled" in learned.stderr and "area: discrete (city, suburb, village)" in learned.stderr
    run("impute", survey, "-o", filled)
    assert run("impute", survey, "--model", model).stdout == filled.read_text()
    before, after = (np.array(list(csv.reader(path.read_text().splitlines()))) for path in (survey, filled))
    assert (after != "").all() and (after == before)[before != ""].all()
    run("sample", model, "-n", 300, "--given", "area=village", "--seed", 1, "-o", filled)
    drawn = list(csv.DictReader(filled.read_text().splitlines()))
    assert {row["area"] for row in drawn} == {"village"}
    assert np.mean([row["owns_car"] == "yes" for row in drawn]) > 0.75
    assert np.isfinite(np.loadtxt(io.StringIO(run("score", model, filled).stdout))).sum() == 300


def test_a_table_without_a_header_keeps_its_identifiers(run, write, tmp_path):
    table = write("".join(f"u{i},{i % 2},{i % 2},note {i}\n" for i in range(40)) + "u40,1,,last\n")
    run("learn", table, "--no-header", "-o", tmp_path / "m.json")
    assert run("impute", table, "--no-header", "--model", tmp_path / "m.json").stdout.endswith("u40,1,1,last\n")


def test_formulas_stay_text_and_read_back(run, write, tmp_path):
    builder = spn.Builder([spn.Variable("a", ("=1+1", "b")), spn.Variable("n", (-1, 2))])
    builder.product([builder.indicator(0, 0), builder.indicator(1, 0)])
    spn.save(builder.build(), tmp_path / "m.json")
    text = run("sample", tmp_path / "m.json", "-n", 1).stdout
    assert text == "a,n\n'=1+1,-1\n" == run("impute", write("a,n\n,-1\n"), "--model", tmp_path / "m.json").stdout
    assert float(run("score", tmp_path / "m.json", write(text)).stdout) == 0


def test_mutated_tables_give_a_result_or_our_own_error(run, model, write):
    rng = random.Random(0)
    pieces = [*',;"\n\r\t #.-', "", "NA", "1e999", "\0", "\ufeff", "9" * 400, "1e308", "red", "\x1c", "٣"]
    for _ in range(300):
        text = rng.choice(list(SAVED.values()))(CLEAN)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice((0, 1, 5)) :]
        options = rng.choice([(), ("--model", model)]) + rng.choice([(), ("--no-header",), ("--details",)])
        result = run("impute", write(text), *options)
        assert result.exit_code in (0, 2), text
        if result.exit_code == 0:
            assert result.stdout_bytes.count(b"\n") >= text.count("\n") - text.count('"'), text


@pytest.mark.parametrize(
    ("cells", "fill"),
    [
        (["$1,000.50", "$3,000.50"], "$2000.50"),
        (["-$ 1.5", "-$ 3.5"], "-$ 2.5"),
        (["1.000,25 €", "3.000,75 €"], "2000,50 €"),
        (["1.5%", "3.5 %"], "2.5%"),
        (["(1.50)", "3.50-"], "-2.5"),
    ],
)
def test_numbers_may_be_written_as_in_accounts(run, write, cells, fill):
    result = run("impute", write("kind;fee\n" + "".join(f"a;{cell}\n" for cell in cells) + "a;\n"))
    assert result.stdout.splitlines()[-1] == f"a;{fill}"


def test_units_in_a_frame_and_in_a_few_levels():
    table = pd.DataFrame({"fee": ["$1.5", "$3.5", None], "rate": ["5%", "5%", "10%"]})
    network = spn.learn(table)
    assert list(network.variables[1].states) == ["10%", "5%"]
    assert spn.impute(network, table)["fee"][2].startswith("$2.")


@pytest.mark.parametrize(
    "form", ["2026-03-{:02}", "{}.03.2026", "3/{}/26", "2026/3/{} 9:30", "{} Mar 2026", "{}-Mar-26"]
)
def test_dates_that_recur_are_not_made_up(run, write, form):
    text = "day,kind\n" + "".join(f"{form.format(1 + row % 3)},a\n" for row in range(30)) + ",a\n"
    result = run("impute", write(text))
    assert result.stdout == text and "day: not modelled, as it holds dates" in result.stderr


def test_doubtful_marks_are_pointed_out_with_the_options_that_take_them(run, write):
    assert "--missing" not in run("impute", write("size,strand\nS,+\nS,-\nS,+\nM,-\n")).stderr
    table = write("size,x\n" + "S,1.5\n" * 20 + "-,1.5\nS,none\nS,none\nNA,1.5\n")
    first = run("impute", table)
    options = first.stderr.partition("too, give ")[2].splitlines()[0].split()
    assert "S,none" in first.stdout and options == ["--missing=-", "--missing=none", "--missing=NA"]
    assert run("impute", table, *options).stdout == "size,x\n" + "S,1.5\n" * 24


def test_a_word_for_missing_is_a_gap_only_in_a_file_that_has_it_among_numbers(run, write):
    text = "state,x\n" + "found,1.5\n" * 5 + "missing,1.5\n"
    assert run("impute", write(text)).stdout == text
    assert run("impute", write(text + "found,missing\nfound,n.a.\n")).stdout == "state,x\n" + "found,1.5\n" * 8


def test_rules_on_percentages_and_cents(run, write):
    rows = "".join(f"1.1.2026;{7 * (n % 2)}%;{n},10 €;{n % 2},25 €;{n + n % 2},35 €\n" for n in range(30))
    table = write("day;rate;net;tax;total\n" + rows + "1.1.2026;;;1,25 €;\n1.1.2026;0%;2,75 €;0,25 €;\n")
    *_, guessed, deduced = run(
        "impute", table, "--where", "net + tax == total", "--where", "tax > 1 -> rate > 5"
    ).stdout.splitlines()
    assert re.fullmatch(r"1.1.2026;7%;\d+,\d\d €;1,25 €;\d+,\d\d €", guessed) and deduced.endswith(";3,00 €")
    assert "day, which is not modelled, as it holds dates" in run("impute", table, "--where", "day > 0").stderr


def test_a_gap_made_of_spaces_does_not_indent_its_fill(run, write):
    result = run("impute", write("kind,size\na,S\na,S\na, \n"))
    assert result.stdout.endswith("\na,S\na,S\n") and "Filled 1 cell in 1 row." in result.stderr
