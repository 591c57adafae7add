import gzip

import openpyxl
import pandas as pd
import pytest

import spn
from tests.spn.api.test_probabilities import colours

GIVEN = pd.DataFrame({"id": ["007", "008"], "x": [0.25, None], "size": [None, 30], "colour": ["red", None]})
FORMATS = {
    ".csv": (pd.DataFrame.to_csv, lambda path: pd.read_csv(path, dtype={"id": str})),
    ".csv.gz": (pd.DataFrame.to_csv, lambda path: pd.read_csv(path, dtype={"id": str})),
    ".xlsx": (pd.DataFrame.to_excel, lambda path: pd.read_excel(path, dtype={"id": str})),
    ".parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
}


@pytest.fixture
def model(tmp_path):
    spn.save(colours(), tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_any_format_is_filled_into_any(run, model, tmp_path, source, target):
    table, output = tmp_path / f"table{source}", tmp_path / f"filled{target}"
    FORMATS[source][0](GIVEN, table, index=False)
    assert run("impute", table, "--model", model, "--details", "-o", output).exit_code == 0
    assert FORMATS[target][1](output).to_numpy().tolist() == [
        ["007", 0.25, 10, "red", 1, "optimal"],
        ["008", pytest.approx(5), 30, "blue", pytest.approx(1), "optimal"],
    ]


@pytest.mark.parametrize("ending", FORMATS)
def test_sampled_rows_are_scored_and_learned_in_any_format(run, model, tmp_path, ending):
    for name in "plain.csv", f"drawn{ending}":
        run("sample", model, "-n", 40, "--seed", 1, "-o", tmp_path / name)
    plain, drawn = (run("score", model, tmp_path / name).stdout.split() for name in ("plain.csv", f"drawn{ending}"))
    assert list(map(float, drawn)) == pytest.approx(list(map(float, plain))) and len(plain) == 40
    assert "size: discrete (10, 30)" in run("learn", tmp_path / f"drawn{ending}", "-o", tmp_path / "new.json").stderr


def test_a_workbook_keeps_all_else_and_a_fill_stays_text(run, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [["Our survey"], [], ["code", "n"], *[["=1+1", 1], ["b", 2]] * 9, [None, 1], ["b", "=1+1"]]:
        sheet.append([None, *row])
    for cell in sheet["B"]:
        cell.data_type = "s" if cell.value else "n"
    sheet["C4"].number_format = "0.00"
    book.save(table := tmp_path / "table.xlsx")
    assert "reading the sheet Sheet, of Sheet, Data" in run("impute", table).stderr
    assert "would be lost" in run("impute", table, "-o", table).stderr
    assert "such as C23, are formulas" in run("impute", table, "--sheet", "data", "-o", tmp_path / "out.xlsx").stderr
    filled = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [(filled["Data"][at].value, filled["Data"][at].data_type) for at in ("B1", "B22", "C23")] == [
        ("Our survey", "s"),
        ("=1+1", "s"),
        ("=1+1", "f"),
    ]
    assert filled["Sheet"]["A1"].value == "Read me" and filled["Data"]["C4"].number_format == "0.00"
    assert run("impute", table, "--sheet", "Data").stdout.endswith("\n'=1+1,1\nb,2\n")


def test_parquet_keeps_its_types_and_index(run, model, tmp_path):
    frame = GIVEN.astype({"size": "Int16", "x": "float32", "colour": "category"}).set_index("id")
    frame.to_parquet(table := tmp_path / "table.parquet")
    run("impute", table, "--model", model, "-o", table)
    filled = pd.read_parquet(table)
    assert list(map(str, filled.dtypes)) == ["float32", "Int16", "category"]
    assert filled.loc["008"].tolist() == [5, 30, "blue"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.xlsx", b"a,b\n1,2\n", "not a whole Excel workbook"),
        ("t.parquet", b"PAR1", "not a whole Parquet file"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n")[:-5], "not a whole gzip file"),
        ("t.csv.gz", b"a,b\n1,2\n", "not a whole gzip file"),
        ("t.xls", b"", "use .xlsx or .csv"),
        ("t.csv", b"a,b\n1,2\n\0", "t.csv:3: this is not utf-8 text"),
    ],
)
def test_broken_files_are_named(run, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    result = run("impute", tmp_path / name)
    assert result.exit_code == 2 and message in result.stderr


def test_a_missing_library_is_named_before_the_work(run, docs, tmp_path, monkeypatch):
    monkeypatch.setattr("spn.cli.table_files._LIBRARIES", {"parquet": "absent_library"})
    assert run("impute", docs / "survey.csv", "-o", tmp_path / "out.parquet").stderr.startswith("Error:")
