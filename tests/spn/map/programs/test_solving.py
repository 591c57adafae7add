import itertools
import math
import random

import dd.autoref
import pytest

import milp
import padd
import spn
from spn.map.programs.formulations import compact, tabulation
from spn.map.programs.sizes import estimate_sizes
from tests.shared_data import known_tasks
from tests.spn.map.programs import trust
from tests.spn.map.programs.networks import hidden_chain, mixture, thesis_example

solvers = pytest.mark.parametrize("solver", milp.SOLVERS)
formulations = pytest.mark.parametrize("formulation", ["auto", *trust.FORMULATIONS])


@solvers
@formulations
def test_random_networks_against_enumeration(solver, formulation, monkeypatch):
    statuses = {trust.check(seed, solver, formulation) for seed in range(24)}
    monkeypatch.setattr(tabulation, "MAX_JOINT_STATES", 1)  # Or most of these would be a table or two.
    statuses |= {trust.check(seed, solver, formulation) for seed in range(24, 36)}
    assert statuses >= {"optimal", "infeasible"}


@pytest.mark.parametrize("seed", [132, 746, 1002, 1117, 1306, 1796])
def test_networks_on_which_one_solver_alone_gives_a_false_proof(seed):
    assert trust.check(seed, "highs", trust.FORMULATIONS[seed % 3]) in ("optimal", "feasible")


@solvers
@formulations
def test_small_cases(solver, formulation):
    def best(network, **task):
        answer = spn.maximize(network, **task, method="milp", solver=solver, formulation=formulation)
        return (answer.status, answer.assignment, answer.log_value and pytest.approx(math.exp(answer.log_value)))

    assert best(thesis_example()) == ("optimal", {"x0": 1, "x1": 0}, 0.4)
    assert best(thesis_example(), evidence={"x0": 0, "x1": 1}) == ("optimal", {}, 0.15)
    assert best(thesis_example(), evidence={"x0": {0}}) == ("optimal", {"x0": 0, "x1": 0}, 0.3)
    independent = mixture((1, 0.9, 0.8, 0.6))
    assert best(independent, where="x0 + x1 + x2 <= 1") == ("optimal", {"x0": 1, "x1": 0, "x2": 0}, 0.072)
    assert best(independent, where="x0 + x1 >= 3") == ("infeasible", None, None)


@pytest.mark.parametrize(
    ("solver", "formulation"), [("highs", "auto"), ("highs", "compact"), ("highs", "by-variable"), ("cbc", "log")]
)
def test_values_below_the_range_of_a_double(solver, formulation):
    options = {"method": "milp", "solver": solver, "formulation": formulation}
    answer = spn.maximize(mixture((1, *[0.6] * 2000)), **options)
    assert (answer.status, answer.log_value) == ("optimal", pytest.approx(-1021.6512, abs=1e-4))

    builder = spn.Builder()

    def pair(first, p):
        return builder.product([builder.categorical(i, [1 - p, p]) for i in (first, first + 1)])

    builder.product([builder.sum([pair(i, 0.1), pair(i, 0.9)], [0.5, 0.5]) for i in range(0, 2600, 2)])
    answer = spn.maximize(builder.build(), **options)
    assert answer.log_value == pytest.approx(-1159.0776, abs=1e-4)
    assert answer.status == "optimal" or formulation == "by-variable"  # It is scaled by its leaves alone.


@formulations
def test_constraints_that_force_the_answer_far_below_the_scale(formulation):
    network = mixture((0.5, *[1e-9] * 40), (0.5, *[2e-9] * 40))
    answer = spn.maximize(network, where=[f"x{i} == 1" for i in range(39)], method="milp", formulation=formulation)
    assert answer.log_value == pytest.approx(math.log(0.5) + 39 * math.log(2e-9))
    assert answer.status == "optimal" or formulation in ("compact", "by-variable")


def test_a_formulation_past_its_limit_is_refused_and_only_solving_avoids_it(monkeypatch):
    network = hidden_chain(24)
    with pytest.raises(spn.InputError, match=r"past the limit of [\d,]+; the compact formulation fits"):
        spn.maximize(network, method="milp", formulation="by-variable")
    sizes = estimate_sizes(network)
    assert sizes["auto"] == "compact"
    assert sizes["formulations"]["compact"]["columns"] == pytest.approx(spn.to_milp(network)[0].columns, rel=0.2)
    monkeypatch.setattr(compact, "COMPACT_COLUMNS", 100)
    with pytest.raises(spn.InputError, match=r"about \d+ columns, past the limit of 100; .* only bounds the optimum"):
        spn.to_milp(network)
    answer = spn.maximize(network, method="milp")
    assert (answer.formulation, answer.log_value) == ("log", pytest.approx(spn.maximize(network).log_value))


@pytest.mark.parametrize("formulation", trust.FORMULATIONS)
def test_a_named_formulation_is_the_only_one_solved(formulation, monkeypatch):
    def solve(program, *arguments, real=milp.solve):
        in_logs.add(program.floor < 0)
        return real(program, *arguments)

    in_logs = set()
    monkeypatch.setattr(milp, "solve", solve)
    network, rules = mixture((0.5, *[1e-3] * 8), (0.5, *[2e-3] * 8)), [f"(x{i} == 1) ^ (x7 == 0)" for i in range(7)]
    task = {"where": [*rules, "(x0 == 1) ^ (x1 == 0) ^ (x2 == 1) ^ (x3 == 0) ^ (x4 == 1)"], "method": "milp"}
    answer = spn.maximize(network, **task, formulation=formulation)
    assert (answer.formulation, in_logs) == (formulation, {formulation == "log"})
    assert answer.status == ("optimal" if formulation == "log" else "feasible")
    assert spn.maximize(network, **task).formulation == "log"
    assert spn.maximize(network).formulation is None


def test_no_time_leaves_the_guess_and_a_valid_bound():
    network = mixture((0.5, 0.9, 0.1, 0.8, 0.3, 0.6), (0.5, 0.2, 0.9, 0.1, 0.8, 0.3))
    answer = spn.maximize(network, method="milp", time_limit=1e-9)
    assert answer.status == "feasible"
    assert answer.log_value <= spn.maximize(network).log_value < answer.log_bound


def test_ctrl_c_keeps_the_best_so_far(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(milp, "solve", interrupt)
    answer = spn.maximize(thesis_example(), method="milp")
    assert (answer.status, answer.assignment) == ("feasible", {"x0": 1, "x1": 0})


def test_the_usp_tasks(data):
    for task in known_tasks("usp")[1::3]:
        answer = spn.maximize(spn.load(task.model), **task.arguments, method="milp")
        assert (answer.status, answer.log_value) == ("optimal", pytest.approx(task.log_value, abs=1e-6))


def test_the_size_of_hepatitis(data):
    network = spn.load(data / "models/usp/hepatitis.spn2l")
    assert spn.to_milp(network)[0].columns <= 1000
    columns = {
        ordering: spn.to_milp(network, formulation="by-variable", ordering=ordering)[0].columns
        for ordering in ("frontier", "degree", "min-degree")
    }
    assert min(columns, key=columns.get) == "frontier"
    assert estimate_sizes(network)["formulations"]["by-variable"]["columns"] == pytest.approx(
        columns["frontier"], rel=0.25
    )


@pytest.mark.parametrize("formulation", ["compact", "by-variable"])
def test_a_wide_sum_with_the_bdds_of_pure_python(formulation, monkeypatch):
    monkeypatch.setattr(padd, "bdd_manager", lambda names: dd.autoref.BDD({n: i for i, n in enumerate(names)}))
    monkeypatch.setattr(tabulation, "MAX_JOINT_STATES", 1)
    rng = random.Random(0)
    components = [[rng.random() for _ in range(4)] for _ in range(300)]
    best = max(
        sum(
            weight * math.prod(p if on else 1 - p for p, on in zip(chances, world, strict=True))
            for weight, *chances in components
        )
        for world in itertools.product((0, 1), repeat=3)
    )
    program, decode = spn.to_milp(mixture(*components), formulation=formulation)
    assert decode.log_value(milp.solve(program).objective) == pytest.approx(math.log(best))


def test_an_optimum_that_misses_the_tolerances_of_highs_by_a_rounding_error(data):
    task = [task for task in known_tasks("zoo") if task.model.name == "nltcs-idspn.spn"][3]
    answer = spn.maximize(spn.load(task.model), **task.arguments, method="milp")
    assert (answer.status, answer.log_value) == ("optimal", pytest.approx(task.log_value, abs=1e-6))
