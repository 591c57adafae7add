import re
from math import inf, nan

import numpy as np
import pytest

import spn
from spn.formats.tasks import read_rows, read_usp_tasks
from tests.spn.formats.samples import product_of, saved


@pytest.fixture(scope="module")
def network():
    return product_of(spn.Variable("flag"), spn.Variable("colour", ["red", "sky, blue"]), spn.Variable("size", ()))


@pytest.mark.parametrize(
    "text",
    [
        '1,"sky, blue",1.5\n?,*,*',
        '\ufeff TRUE , "Sky, Blue", 1.5 \r\n\r\n,,\r\n?,*,*,\r\n',
        "1;sky, blue;1,5\n?;*;*\n",
        "1.0\tsky, blue\t1.5\n?\t*\t*\n",
        '1  "sky, blue" 1.5\n? * *\n',
        'size,Flag,colour\n1.5,1,"sky, blue"\n*,?,*\n',
        ',flag,colour,size,note\n0,1,"sky, blue",1.5,"two\nlines"\n1,?,*,*,\n',
        '# flag,colour,size\n1,"sky, blue",1.5\n?,*,*\n',
        "sep=;\nTasks for May; second draft\n\nflag;colour;size\n1;sky, blue;1.5\n?;*;*\n",
        'My tasks,,\n# A remark, with a comma\n1,"sky, blue",1.5\n?,*,*\n',
    ],
)
def test_rows_as_people_save_them(network, tmp_path, text):
    np.testing.assert_array_equal(read_rows(network, saved(tmp_path, text)).cells, [[1, 1, 1.5], [inf, nan, nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "tasks: the file has no tasks"),
        ("1,red,1\n\n1,red", "tasks:3: expected 3 fields"),
        ("1,green,1", "tasks:1: colour has no state 'green'"),
        ("1,red,1\n1.7,red,1", "tasks:2: flag has no state '1.7'"),
        ("1,,1", "tasks:1: colour has no state ''"),
        ("1,red,?", "tasks:1: size is continuous"),
        ("1,red,nan", "tasks:1: size is continuous"),
        ("1\tred\t1,234", "tasks:1: size is continuous"),
        ("flag,colour\n1,red", "tasks:1: the header has no columns for size"),
        ("flag,colour,size,flag\n1,red,1,1", "tasks:1: the header has 2 columns for flag"),
        ("flag,colour,size\n1,red,1,5", "tasks:2: expected 3 fields, as in the header"),
        ("2,green,x\n1,red,1", "tasks:1: flag has no state '2'"),
    ],
)
def test_faults_in_rows(network, tmp_path, text, message):
    with pytest.raises(spn.InputError, match=re.escape(message)):
        read_rows(network, saved(tmp_path, text))


def test_usp_numbers_follow_names_and_else_positions(network, tmp_path):
    gapped = product_of(*map(spn.Variable, ["x0", "x2", "x5"]))
    tasks = read_usp_tasks(gapped, saved(tmp_path, "1 5\n2 2 0\n"), saved(tmp_path, "1 2 1\n\n0", "given"))
    np.testing.assert_array_equal(tasks.cells, [[nan, 1, inf], [inf, inf, nan]])
    tasks = read_usp_tasks(network, saved(tmp_path, "1 0\n2 1 1 2 -0.5\n", "both.map"))
    np.testing.assert_array_equal(tasks.cells, [[inf, 1, -0.5]])


@pytest.mark.parametrize(
    ("query", "evidence", "message"),
    [
        ("2 0", "0", "tasks:1: the count does not match"),
        ("1 0\n1 7", "0\n0", "tasks:2: unknown variable 7"),
        ("1 2", "0", "tasks:1: size is continuous"),
        ("1 0", "1 1 2", "given:1: colour has no state 2"),
        ("1 0", "1 0 1", "given:1: flag cannot be both"),
        ("1 0", "2 1 0 1 1", "given:1: colour is given twice"),
        ("1 0\n1 1", "0", "given: there are 1 lines of evidence for 2 queries"),
    ],
)
def test_faults_in_usp_tasks(network, tmp_path, query, evidence, message):
    with pytest.raises(spn.InputError, match=re.escape(message)):
        read_usp_tasks(network, saved(tmp_path, query), saved(tmp_path, evidence, "given"))
