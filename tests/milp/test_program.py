import math
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import milp

solvers = pytest.mark.parametrize("solver", milp.SOLVERS)


def knapsack(scale=1.0):
    builder = milp.Builder()
    builder.add_columns(["a", "b", "c", "d"], integer=True, objective=np.array([8, 11, 6, 4]) * scale)
    builder.add_row(range(4), [5, 7, 4, 3], upper=14)
    return builder.build()


def market_split():
    """Small, and far too hard to finish."""
    rng, builder = np.random.default_rng(0), milp.Builder()
    columns = builder.add_columns([f"x{i}" for i in range(60)], integer=True).tolist()
    for row, weights in enumerate(rng.integers(100, size=(7, 60)).tolist()):
        slack = builder.add_column(f"s{row}", upper=math.inf, objective=-1)
        builder.add_row([*columns, slack], [*weights, 1], sum(weights) // 2, sum(weights) // 2)
    return builder.build()


@solvers
@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e7])
def test_the_scale_of_the_objective_does_not_matter(solver, scale, capfd):
    result = milp.solve(knapsack(scale), solver)
    assert (result.status, result.values) == ("optimal", {"a": 0, "b": 1, "c": 1, "d": 1})
    assert [result.objective, result.bound] == pytest.approx([21 * scale] * 2, rel=1e-9, abs=0)
    assert capfd.readouterr() == ("", "")


@solvers
def test_added_rows_leave_the_original_alone(solver):
    program = knapsack()
    assert milp.solve(program.with_row({"a": 1}, lower=1), solver).objective == 19
    assert milp.solve(program.with_row({"a": 1e-11, "b": 1e-11}, lower=2e-11), solver).objective == 19
    assert milp.solve(program.with_row({"a": 1, "b": 1, "c": 1}, lower=3), solver).status == "infeasible"
    assert milp.solve(program.with_row({}, lower=1), solver) == ("infeasible", {}, None, -math.inf)
    assert program.rows == 1


@solvers
def test_programs_without_integers(solver):
    builder = milp.Builder()
    assert milp.solve(builder.build(), solver) == ("optimal", {}, 0, 0)
    x = builder.add_column("x", upper=math.inf, objective=3)
    builder.add_row([x], [1], lower=1)
    assert milp.solve(builder.build(), solver).status == "unbounded"
    builder.add_row([x, x], [1, 1], lower=1, upper=5)
    assert milp.solve(builder.build(), solver) == ("optimal", {"x": 2.5}, 7.5, 7.5)


@solvers
def test_a_time_limit_gives_a_bound(solver):
    started = time.monotonic()
    result = milp.solve(market_split(), solver, time_limit=0.3)
    assert result.status in ("feasible", "unknown")
    assert result.bound == pytest.approx(0, abs=1e-6)
    assert time.monotonic() - started < 20
    assert milp.solve(knapsack(), solver, time_limit=0) == ("unknown", {}, None, 29)


@solvers
def test_ctrl_c_stops_the_solver(solver):
    milp.solve(knapsack(), solver)
    threads, started = threading.active_count(), time.monotonic()
    timer = threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        milp.solve(market_split(), solver, time_limit=60)
    timer.join()
    assert time.monotonic() - started < 30
    assert threading.active_count() == threads


@solvers
def test_a_program_inside_a_users_model(solver):
    import mip

    model = mip.Model(solver_name=solver)
    model.verbose = 0
    bonus = model.add_var(ub=1, obj=0)
    columns = milp.add_to_model(knapsack(), model)
    model += bonus <= columns["a"]
    model.objective += 5 * bonus
    model.optimize()
    assert model.objective_value == pytest.approx(24)
    model.sense = mip.MINIMIZE
    with pytest.raises(ValueError, match="minimises"):
        milp.add_to_model(knapsack(), model)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: milp.solve(knapsack(), "hihgs"), "choose from highs, cbc"),
        (lambda: knapsack(math.nan), "finite"),
        (lambda: knapsack().with_row({"a": math.inf}), "finite"),
        (lambda: knapsack().with_row({"e": 1}), "no column e"),
        (lambda: knapsack().with_row({"a": 1}, 2, 1), "lower limit"),
        (lambda: milp.Builder().add_row([0], []), "one coefficient"),
    ],
)
def test_bad_input(action, message):
    with pytest.raises(ValueError, match=message):
        action()


def test_importing_loads_no_solver():
    subprocess.run([sys.executable, "-c", "import milp, sys; assert 'mip' not in sys.modules"], check=True)


@solvers
@pytest.mark.parametrize("size", [1e9, 1e16, 1e25, 1e300])
def test_huge_numbers(solver, size):
    builder = milp.Builder()
    builder.add_row(builder.add_columns(["x", "y"], integer=True, objective=[1, 2]), [size, size], upper=size)
    assert milp.solve(builder.build(), solver, time_limit=size)[:3] == ("optimal", {"x": 0, "y": 1}, 2)
    result = milp.solve(knapsack(size), solver)
    assert (result.status, result.objective) == ("optimal", pytest.approx(21 * size))


@solvers
def test_a_small_term_beside_a_huge_one_is_not_overlooked(solver):
    builder = milp.Builder()
    builder.add_row(builder.add_columns(["x", "y"], integer=True, objective=[2, 1]), [1e13, 1], upper=1e13)
    assert milp.solve(builder.build(), solver)[:3] == ("optimal", {"x": 1, "y": 0}, 2)


@solvers
@pytest.mark.parametrize(("total", "limit", "true"), [(1, 1e400, "infeasible"), (2, 1e400, "unbounded"), (2, 1e35, "")])
def test_a_column_without_a_limit(solver, total, limit, true):
    builder = milp.Builder()
    builder.add_row([builder.add_column("x", integer=True)], [2], total, total)
    builder.add_row([builder.add_column("y", upper=math.inf, objective=1)], [1], upper=limit)
    result = milp.solve(builder.build(), solver)
    assert result.status == true if true else result.status == "unknown" or result.objective == limit


def test_highs_answers_where_cbc_cannot_be_loaded():
    code = """
import milp
from tests.milp.test_program import knapsack
print(milp.solve(knapsack()).objective)
try:
    milp.solve(knapsack(), "cbc")
except ValueError as error:
    print(error)
"""
    environment = os.environ | {"PMIP_CBC_LIBRARY": str(Path(__file__).with_name("missing.so"))}
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], env=environment, cwd=root, capture_output=True, text=True)
    assert (done.stdout.split(";")[0], done.stderr) == ("21.0\nthe solver cbc cannot be loaded", "")


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="needs Linux's list of threads")
def test_cbc_starts_no_worker_for_which_it_could_wait():
    milp.solve(knapsack(), "cbc")
    before, seen = set(os.listdir("/proc/self/task")), set()
    caller = threading.Thread(target=milp.solve, args=(market_split(), "cbc", 0.5))
    caller.start()
    while caller.is_alive():
        seen.update(os.listdir("/proc/self/task"))
        caller.join(0.005)
    assert len(seen - before) == 2  # The caller, and the thread that it gives the solver.


@solvers
@pytest.mark.parametrize(
    "start", [{"a": 0, "b": 1, "c": 1, "d": 1}, {"a": 1, "b": 1}, {"a": 1, "b": 1, "c": 1}, {"a": 7}]
)
def test_the_best_a_partial_and_a_wrong_start(solver, start):
    result = milp.solve(knapsack(), solver, start=start)
    assert result == ("optimal", {"a": 0, "b": 1, "c": 1, "d": 1}, 21, pytest.approx(21))
