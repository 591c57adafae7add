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
        'flag,colour,size\n,,(cm)\n1,"sky, blue",1.5\nflag,colour,size\n?,*,*\n\nSource: our own\n',
        "flag;colour;size;note\n1;sky, blue;1,500\n?;*;*;none\n",
    ],
)
@pytest.mark.filterwarnings("ignore:.*line of units")
def test_rows_as_people_save_them(network, tmp_path, text):
    np.testing.assert_array_equal(read_rows(network, saved(tmp_path, text)).cells, [[1, 1, 1.5], [inf, nan, nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "tasks holds no tasks"),
        ("1,red,1\n\n1,red", "tasks:3: this row has 2 cells, but line 1 has 3"),
        ("1,green,1", "tasks:1: colour has no state 'green'"),
        ("1,red,1\n1.7,red,1", "tasks:2: flag has no state '1.7'"),
        ("1,,1", "tasks:1: colour has no state ''"),
        ("1,red,?", "tasks:1: size is continuous"),
        ("1,red,nan", "tasks:1: size is continuous"),
        ("1\tred\t1,234", "tasks:1: the comma in 1,234 may mark"),
        ("flag,colour\n1,red", "tasks:1: the header has no column for size"),
        ("flag,colour,size,flag\n1,red,1,1", "tasks has 2 columns named flag"),
        ("flag,colour,size\n1,red,1,5", "tasks:2: this row has 4 cells, but the header on line 1 has 3"),
        ("2,green,x\n1,red,1", "tasks:1: flag has no state '2'"),
    ],
)
def test_faults_in_rows(network, tmp_path, text, message):
    with pytest.raises(spn.InputError, match=re.escape(message)):
        read_rows(network, saved(tmp_path, text))


def test_rows_that_were_sampled_read_back_under_names_like_formulas(run, tmp_path):
    spn.save(product_of(spn.Variable("=name", ["@a", "-b"]), spn.Variable("+n")), model := tmp_path / "model.json")
    drawn = run("sample", model, "-n", 5).stdout
    assert drawn.startswith("'=name,'+n\n'")
    assert read_rows(spn.load(model), saved(tmp_path, drawn)).cells.shape == (5, 2)


def test_a_state_called_total_is_a_task(tmp_path):
    network = product_of(spn.Variable("loss", ["partial", "total"]), spn.Variable("paid"))
    assert read_rows(network, saved(tmp_path, "partial,1\ntotal,?\n")).cells.tolist() == [[0, 1], [1, inf]]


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
