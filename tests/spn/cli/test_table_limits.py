"""A tiny table file that declares something huge is refused at once, and a damaged one gets one message."""

import gzip
import io
import random
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spn.base.errors import InputError
from spn.cli.table_files import read_file
from spn.tables.reading import TextFormat

SHEET = "xl/worksheets/sheet1.xml"
CAPPED = """
import resource, sys
from spn.cli import main
import numba, pyarrow.parquet, pyarrow.compute, openpyxl, spn.api.imputation
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**31,) * 2)
for path in sys.argv[2:]:
    try:
        main(["impute", path, "--model", sys.argv[1], "-o", path + ".xlsx"])
    except SystemExit:
        pass
"""


def workbook(change=lambda xml: xml):
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in ["x0", "x1"], [0, 1], [1, 0]:
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == SHEET else old.read(name))
    return changed.getvalue()


def with_xml(rows=b"", after=b""):
    return workbook(lambda xml: xml.replace(b"</sheetData>", rows + b"</sheetData>" + after))


def parquet(column, **options):
    pq.write_table(pa.table({"x0": column}), file := io.BytesIO(), store_schema=False, **options)
    return file.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the cap needs Linux")
def test_bombs_are_refused_under_a_memory_cap(docs, tmp_path):
    entities = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(10))
    laughs = b'<!DOCTYPE w [<!ENTITY e0 "ha">' + entities + b"]>"
    far = b"".join(b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (n, n) for n in range(4, 20_000))
    repeated = pa.DictionaryArray.from_arrays(np.zeros(10**5, dtype=np.int32), ["a" * 10**6])
    bombs = {
        "lines.csv.gz": (gzip.compress(b"0,1\n" * 2**20) * 1000, "expands over"),
        "line.csv.gz": (gzip.compress(b"0" * 2**22) * 1000, "past the limits"),
        "spaces.xlsx": (with_xml(b" " * 2**25), "unpacks to"),
        "row.xlsx": (with_xml(b'<row r="999999999999"><c r="A9"><v>1</v></c></row>'), "past the limits"),
        "far.xlsx": (with_xml(far), "past the limits"),
        "merged.xlsx": (with_xml(after=b'<mergeCells><mergeCell ref="D9:XFD999999"/></mergeCells>'), "merged"),
        "laughs.xlsx": (workbook(lambda xml: laughs + xml.replace(b"<v>0", b"<v>&e10;")), "not a whole"),
        "run.parquet": (parquet(pa.nulls(2**25)), "declares 33,554,432 cells"),
        "text.parquet": (parquet(repeated, compression="zstd"), "unpacks to"),
    }
    for name, (content, _) in bombs.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", CAPPED, docs / "example.spn", *bombs]
    errors = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300).stderr.split("Error: ")
    for (name, (_, cause)), error in zip(bombs.items(), errors[1:], strict=True):
        assert error.startswith(name) and cause in error


@pytest.mark.filterwarnings("ignore::spn.TableWarning")
@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx", "sheet.xlsx", "t.parquet"])
def test_damaged_files_are_read_or_refused(tmp_path, name):
    generator, refused = random.Random(0), 0

    def damaged(content):
        content = bytearray(content)
        for _ in range(generator.randint(1, 3)):
            content[generator.randrange(len(content))] = generator.choice([generator.randrange(256), *b"9A"])
        return bytes(content)

    whole = {"t.csv.gz": gzip.compress(b"a,b\n1,2\n"), "t.xlsx": workbook(), "t.parquet": parquet(["a", None, "b"])}
    for _ in range(60):
        (tmp_path / name).write_bytes(damaged(whole[name]) if name in whole else workbook(damaged))
        try:
            assert read_file(tmp_path / name, TextFormat(), None).table.rows < 10**4
        except InputError:
            refused += 1
    assert refused
