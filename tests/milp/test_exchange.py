import math

import pytest

import milp
from tests.readers import READERS, solve_file

TABLE = "Columns\n    Index Status        Lower        Upper       Primal         Dual  Type        Name\n"
HOSTILE = ["a b", "a_b", "1x", "info", "NaN", "e1", "end", "St", "free", "x<=1\n+ y", "é", "", "z" * 300, "MARKER"]


def every_kind():
    builder = milp.Builder()
    builder.add_columns(HOSTILE, integer=True, objective=range(1, len(HOSTILE) + 1))
    free = builder.add_column("x", -math.inf, math.inf, objective=-1)
    count = builder.add_column("n", -3, math.inf, integer=True, objective=0.5)
    builder.add_column("negative", -math.inf, -2, objective=1)
    builder.add_column("fixed", 2, 2, objective=1)
    builder.add_column("unused")
    builder.add_row(range(len(HOSTILE)), [1] * len(HOSTILE), 2, 2)
    builder.add_row([free], [1], -1.5, 7)
    builder.add_row([count], [2], 1, 9)
    builder.add_row([], [], upper=1)
    builder.add_row([count], [1])
    return builder.build()


@pytest.mark.parametrize("solver", READERS)
@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_every_solver_reads_the_same_program(solver, suffix, tmp_path):
    program, path = every_kind(), tmp_path / f"program{suffix}"
    milp.write(program, path)
    optimum, solution = solve_file(path, solver)
    assert optimum == milp.solve(program).objective == 13 + 14 + 1.5 + 2
    values = milp.read_solution(solution, program.names)
    assert [name for name in HOSTILE if values[name]] == HOSTILE[-2:]
    assert (values["x"], values["n"]) == (-1.5, 4)


@pytest.mark.parametrize("suffix", [".lp", ".MPS"])
def test_numbers_keep_every_bit_and_comments_stay_comments(suffix, tmp_path):
    from dataclasses import replace

    builder = milp.Builder()
    builder.add_row([builder.add_column("x", objective=1 / 3)], [1.2345678901234567e-12], upper=0.1 + 0.2)
    milp.write(replace(builder.build(), comment="one\rEnd\x1b é"), tmp_path / f"p{suffix}")
    text = (tmp_path / f"p{suffix}").read_text()
    assert all(repr(number) in text for number in (1 / 3, 1.2345678901234567e-12, 0.1 + 0.2))
    assert [line[1:] for line in text.splitlines()[:2]] == [" one", r" End\x1b \xe9"]


def test_safe_names_keep_their_spelling():
    assert milp.portable_names(["a b", "a_b", "a-b", "a_b_2", "x3_1"]) == ["a_b_3", "a_b", "a_b_4", "a_b_2", "x3_1"]


@pytest.mark.parametrize(
    "text",
    [
        "# Objective value = 1\nx0_1 1\nx0_0 0\n",
        "solution status: optimal\nobjective value: 1\nx0_1      1 \t(obj:0.5)\n",
        "Optimal - objective value 1\r\n**    1 x0_1   1   0\r\n",
        '<variables>\n<variable name="x0_1" index="1" value="1"/>\n</variables>',
        '\ufeffname,value\n"x0_1",1.0\n',
        '{"x0_0": 0, "x0_1": 1}',
        "x0_0;0,0\nx0_1;1,0\n",
        "     1 x0_0         NL   0   0   1\n     2 x0_1\n                    B   1   0   1\n",
        '<v name="x0_0" value="0"/><v name="x0_1" value="1"/>',
        f"{TABLE}  0  0  1  -0  Integer  x0_0\n  1 BS 0 1 1 0 Integer x0_1 \nRows\n  0 1 1 1 r0\n",
        "x0_1 = 1\n# Dual solution values\nx0_1 0.25\n",
    ],
)
def test_solution_files_of_other_solvers(text, tmp_path):
    (tmp_path / "s").write_text(text, encoding="utf-8")
    assert milp.read_solution(tmp_path / "s", ["x0_0", "x0_1"]) == {"x0_0": 0, "x0_1": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Model status\nInfeasible\n\n# Primal solution values\nNone\n", "it wrote `Model status Infeasible`"),
        (f"{TABLE} 0 0 1 Integer x0_0\n\nModel status: Infeasible\n", "found no answer"),
        ("c Rows: 1\ns mip 1 1 o 1\nj 1 1\n", "glpsol -o"),
        ("\x1f\x8b\x08\0", "not UTF-8 text"),
        ("x0_0 1\n" * 200, "past the limit of 1,000"),
    ],
)
def test_a_file_without_a_usable_answer_says_why(text, message, tmp_path, monkeypatch):
    monkeypatch.setattr("milp.solutions.MAX_CHARACTERS", 1000)
    (tmp_path / "s").write_text(text)
    with pytest.raises(ValueError, match=message):
        milp.read_solution(tmp_path / "s", ["x0_0"])


def test_wrong_files_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.lp or \.mps"):
        milp.write(every_kind(), tmp_path / "program.txt")
    assert not list(tmp_path.iterdir())
    (tmp_path / "s").write_text("Model status\nInfeasible\n")
    with pytest.raises(ValueError, match="no line gives the value"):
        milp.read_solution(tmp_path / "s", ["x0_0"])


@pytest.mark.parametrize("text", ["x0_0,x0_1\n0,1\n", "x0_0 0\nx0_1 nan\n", "0 BS 0 1 1 0 Integer x0_1\n1 BS"])
def test_a_listed_column_without_a_value_is_not_taken_for_zero(text, tmp_path):
    (tmp_path / "s").write_text(text)
    with pytest.raises(ValueError, match="no value follows the column x0_"):
        milp.read_solution(tmp_path / "s", ["x0_0", "x0_1"])


@pytest.mark.parametrize("solver", READERS)
def test_columns_named_as_the_words_of_a_solution_file(solver, tmp_path):
    builder = milp.Builder()
    builder.add_columns(["r0", "value", "Objective", "B"], upper=[1, 2, 3, 4], objective=1)
    builder.add_row(range(4), [1] * 4, upper=20)
    milp.write(program := builder.build(), tmp_path / "p.lp")
    values = milp.read_solution(solve_file(tmp_path / "p.lp", solver)[1], program.names)
    assert values == {"r0": 1, "value": 2, "Objective": 3, "B": 4}


@pytest.mark.parametrize("solver", READERS)
def test_the_values_of_an_infeasible_program_are_refused(solver, tmp_path):
    builder = milp.Builder()
    builder.add_row(builder.add_columns(["x", "y"], integer=True, objective=1), [2, 2], 1, 1)
    milp.write(builder.build(), tmp_path / "p.lp")
    with pytest.raises(ValueError, match=r"found no answer|no line gives"):
        milp.read_solution(solve_file(tmp_path / "p.lp", solver)[1], ["x", "y"])
