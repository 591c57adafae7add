import json
import math
import random
import re

import pytest

import milp
import spn
from spn.cli import options
from spn.map.programs.formulations import FORMULATIONS
from tests import naive
from tests.readers import READERS, solve_file
from tests.spn.map.programs.networks import hidden_chain, mixture, thesis_example


def saved(network, tmp_path):
    spn.save(network, tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("solver", READERS)
@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("formulation", ["compact", "by-variable"])
def test_export_solve_and_decode(run, tmp_path, solver, suffix, formulation):
    nodes, sizes = naive.random_model(random.Random(5), variables=7, zeros=0, smallest=0.1)
    truth = naive.answers(nodes, sizes, [1, *"??????"], lambda world: world[1] + world[2] == world[0])
    model, path = saved(naive.to_network(nodes), tmp_path), tmp_path / f"program{suffix}"
    task = "--given", "x0=1", "--where", "x1 + x2 == x0"
    assert "exact" in run("export", model, *task, "--formulation", formulation, "-o", path).stderr
    optimum, solution = solve_file(path, solver)
    offset = float(re.search(r"log_value = log\(objective\) \+ \((\S+)\)", path.read_text())[1])
    assert optimum * math.exp(offset) == pytest.approx(max(truth.values()), rel=1e-5)
    answer = json.loads(run("decode", model, solution, *task, "--json").stdout)
    assert tuple(answer["assignment"].values()) == max(truth, key=truth.get)
    assert (answer["status"], answer["log_value"]) == ("feasible", pytest.approx(math.log(max(truth.values()))))
    assert "breaks a constraint" in run("decode", model, solution, "--given", "x0=1", "--where", "x1 + x2 == 0").stdout


@pytest.mark.parametrize("solver", milp.SOLVERS)
@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_python_mip_reads_the_files(tmp_path, solver, suffix):
    import mip

    program, decode = spn.to_milp(thesis_example())
    milp.write(program, tmp_path / f"p{suffix}")
    milp.solve(program, solver)  # This also guards python-mip against its deadlock.
    model = mip.Model(solver_name=solver)
    model.verbose = 0
    model.read(str(tmp_path / f"p{suffix}"))
    model.optimize()
    objective = -model.objective_value if suffix == ".mps" else model.objective_value
    assert decode.log_value(objective) == pytest.approx(math.log(0.4))


def test_a_file_that_only_bounds_says_so(run, tmp_path):
    network, path = hidden_chain(22), tmp_path / "program.lp"
    with pytest.warns(spn.ProgramWarning, match="only bounds the optimum"):
        assert not spn.to_milp(network, formulation="log")[1].exact
    result = run("export", saved(network, tmp_path), "--formulation", "log", "-o", path)
    assert "only bounds the optimum" in result.stderr
    assert "only bounds the optimum" in path.read_text()[:500]
    offset = float(re.search(r"log_value <= objective \+ \((\S+)\)", path.read_text())[1])
    assert solve_file(path, "highs")[0] + offset >= spn.maximize(network).log_value - 1e-6


@pytest.mark.parametrize("formulation", ["compact", "by-variable"])
def test_a_program_stays_exact_under_a_users_rows(formulation):
    nodes, sizes = naive.random_model(random.Random(3), variables=4, states=2, zeros=0, smallest=0.2)
    program, decode = spn.to_milp(naive.to_network(nodes), formulation=formulation)
    for states, value in naive.answers(nodes, sizes, "????").items():
        result = milp.solve(program.with_row({f"x{i}_{state}": 1 for i, state in enumerate(states)}, lower=4))
        assert [decode.log_value(result.objective), decode(result).log_value] == pytest.approx([math.log(value)] * 2)
        assert decode(list(result.values.values())).assignment == decode(result.values).assignment


def test_hostile_names_stay_text(run, tmp_path):
    builder = spn.Builder([spn.Variable("a b", ["<=1\nEnd", "no"]), spn.Variable("a_b", ["no", "yes"])])
    builder.product([builder.categorical(0, [0.3, 0.7]), builder.categorical(1, [0.1, 0.9])])
    model, path = saved(builder.build(), tmp_path), tmp_path / "program.lp"
    run("export", model, "-o", path)
    assert "The column a_b_no_2 stands for 'a b_no'" in path.read_text()
    answer = json.loads(run("decode", model, solve_file(path, "cbc")[1], "--json").stdout)
    assert answer["assignment"] == {"a b": "no", "a_b": "yes"}


@pytest.mark.parametrize("solver", READERS)
@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_impossible_and_empty_tasks(run, tmp_path, solver, suffix):
    builder = spn.Builder()
    builder.product([builder.categorical(0, [1, 0]), builder.categorical(1, [0.25, 0.75])])
    model, path = saved(builder.build(), tmp_path), tmp_path / f"program{suffix}"
    assert "impossible" in run("export", model, "--given", "x0=1", "-o", path).stderr
    assert solve_file(path, solver)[0] is None
    run("export", model, "--given", "x0=0,x1=1", "-o", path)
    assert solve_file(path, solver)[0] == 0
    assert f"({math.log(0.75):.8f}"[:-1] in path.read_text()


def test_bad_input_gets_one_message(run, tmp_path):
    model, out = saved(thesis_example(), tmp_path), tmp_path / "program.lp"
    (tmp_path / "rows").write_text("?,?\n0,?\n")
    (tmp_path / "both.sol").write_text("x0_0 0.5\nx0_1 0.5\n")
    for words, message in [
        (("export", model, "-o", tmp_path / "program.txt"), ".lp or .mps"),
        (("export", model, "--rows", tmp_path / "rows", "-o", out), "--task, from 0 to 1"),
        (("export", model, "--sum-out", "x1", "--where", "x1 == 1", "-o", out), "x1, which is summed out"),
        (("decode", model, tmp_path / "both.sol"), "both.sol: exactly one of the columns from x0_0 to x0_1"),
        (("decode", model, tmp_path / "rows"), "rows: no line gives the value"),
    ]:
        result = run(*words)
        assert (result.exit_code, message in result.stderr, out.exists()) == (2, True, False), result.stderr
    assert run("export", model, "--rows", tmp_path / "rows", "--task", 1, "-o", out).exit_code == 0
    assert "x0_0" not in out.read_text()


def test_the_commands_offer_every_formulation():
    assert ("auto", *FORMULATIONS) == options.FORMULATIONS


def test_constraints_without_an_answer_are_named():
    with pytest.warns(spn.ProgramWarning, match="there may be none"):
        spn.to_milp(thesis_example(), where="x0 + x1 >= 3", formulation="compact")


def test_a_program_that_cannot_be_scaled_warns(run, tmp_path):
    network, rules = (
        mixture((0.5, *[0.01] * 9), (0.5, *[0.02] * 9)),
        [f"(x{i} == 1) ^ (x{i + 1} == 1)" for i in range(8)],
    )
    with pytest.warns(spn.ProgramWarning, match="far below this program's scale"):
        spn.to_milp(network, where=rules)
    words = [word for rule in rules for word in ("--where", rule)]
    assert "far below" in run("export", saved(network, tmp_path), *words, "-o", tmp_path / "program.lp").stderr
