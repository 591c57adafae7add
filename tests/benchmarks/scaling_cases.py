"""What the scaling benchmark times. A group is (input, large size, its maker, calls by name)."""

import functools
import math
import pickle
from contextlib import redirect_stderr, redirect_stdout

import numpy as np

import milp
import padd
import spn
from spn import semirings as sr
from spn.cli import main
from tests.benchmarks import scaling_graphical
from tests.benchmarks import scaling_inputs as inputs


def commands(*lines):
    def run(line, _):
        with open("output.txt", "w") as out, redirect_stdout(out), redirect_stderr(out):
            main.main(line.split(), standalone_mode=False)

    return {f"spn {line}": functools.partial(run, line) for line in lines}


def under(rules):
    """Maximise a product of leaves under the constraints that `rules` writes for its names."""
    return lambda network: spn.maximize(network, where=rules(network.names), time_limit=5)


def round_trip(module, path):
    def call(subject):
        module.save(subject, path)
        module.load(path)

    return call


def each(f, value):
    return dict.fromkeys(padd.parameters(f), value)


def halves(f):
    return f.manager.order[1::2]


def uniform(f):
    return {name: [1 / (count := len(f.manager.states(name)))] * count for name in f.manager.order}


NETWORK = {
    "maximize": spn.maximize,
    "best_answers 10": lambda network: spn.best_answers(network, 10, time_limit=5),
    "log_probability, marginals, conditional_means": lambda network: [
        query(network, inputs.gaps(network, 8)) for query in (spn.log_probability, spn.marginals, spn.conditional_means)
    ],
    "sample": lambda network: spn.sample(network, 8, seed=0),
    "normalize, binarize": lambda network: (spn.normalize(network), spn.binarize(network)),
    "save, load": round_trip(spn, "model.json"),
    "to_milp": spn.to_milp,
    "total, by_state": lambda network: (sr.total(network, sr.LOG_SUM), sr.by_state(network, sr.SUM_PRODUCT)),
}
ROWS = {
    "maximize_rows": lambda pair: spn.maximize_rows(*pair),
    "log_probability, marginals": lambda pair: (spn.log_probability(*pair), spn.marginals(*pair)),
    "sample": lambda pair: spn.sample(pair[0], len(pair[1]), seed=0),
    "impute": lambda pair: spn.impute(*pair),
    "refit": lambda pair: spn.refit(*pair, em_steps=3),
}
TABLE = {
    "impute, by a blend": lambda given: spn.impute(*given[:2]),
    "impute_many": lambda given: spn.impute_many(given[1], 2),
    "surprise": lambda given: spn.surprise(*given[:2]),
}
RULES = {
    "impute under rules": lambda given: spn.impute(*given[:2], where=given[2]),
    "impute_many under rules": lambda given: spn.impute_many(given[1], 2, network=given[0], where=given[2]),
    "repair": lambda given: spn.repair(given[1], given[2], network=given[0]),
}
CONSTRAINED = {
    "maximize, one count": under(lambda x: f"sum({x[0]}..{x[-1]}) <= {len(x) // 4}"),
    "maximize, n / 2 clauses": under(lambda x: [f"{a} | {b}" for a, b in zip(x[::2], x[1::2], strict=True)]),
    "maximize, n / 2 rows": under(lambda x: [f"{a} + {b} <= 1" for a, b in zip(x[::2], x[1::2], strict=True)]),
}
DIAGRAM = {
    "padd + * < ite": lambda f: padd.ite(f < 2, f * f, f + 1),
    "padd apply, map_leaves, round": lambda f: padd.round(padd.map_leaves(abs, padd.apply(math.hypot, f, f))),
    "padd restrict, compose": lambda f: (
        padd.restrict(f, dict.fromkeys(halves(f), 1)),
        padd.compose(f, {name: ~f.manager[name] for name in halves(f)}),
    ),
    "padd max_out, contract": lambda f: (padd.max_out(f, halves(f)), padd.contract(f, f, halves(f)[:500])),
    "padd rename": lambda f: padd.rename(f, {name: f"new_{name}" for name in f.manager.order}),
    "padd transfer, reversed": lambda f: padd.transfer(f, f.manager.order[::-1]),
    "padd size, leaves, argmax, bounds": lambda f: [
        query(f) for query in (padd.size, padd.leaves, padd.argmax, padd.bounds)
    ],
    "padd count": padd.count,
    "padd expectation": lambda f: padd.expectation(f, dict.fromkeys(halves(f), 0.3)),
    "padd gradient": lambda f: padd.gradient(f, dict.fromkeys(f.manager.order, 0.25)),
    "padd sample, best": lambda f: (padd.sample(f, 10, seed=0), padd.best(f, 10)),
    "padd to_layers": lambda f: list(padd.to_layers(f)),
    "padd evaluate_many": lambda f: padd.evaluate_many(f, dict.fromkeys(f.manager.order, np.arange(100) % 2)),
    "padd arrays, pickle": lambda f: (padd.from_arrays(f.manager, padd.to_arrays(f)), pickle.dumps(f)),
    "padd to_bdd, from_bdd": lambda f: padd.from_bdd(f.manager, padd.to_bdd(f > 1)),
    "padd save, load": round_trip(padd, "diagram.json"),
}
SYMBOLIC = {
    "padd substitute, derivative": lambda f: (
        padd.substitute(f, dict.fromkeys(sorted(padd.parameters(f))[::2], 0.5)),
        padd.derivative(f, "p0"),
    ),
    "padd leaves": padd.leaves,
    "padd evaluate": lambda f: padd.evaluate(f, each(f, 0.5) | dict.fromkeys(f.manager.order, 1)),
    "padd round": padd.round,
    "padd bounds": lambda f: padd.bounds(f, each(f, (0, 1))),
    "padd min_leaves, argmax_leaves": lambda f: [g(f, each(f, (0, 1))) for g in (padd.min_leaves, padd.argmax_leaves)],
    "padd gradient": lambda f: padd.gradient(f, each(f, 0.5) | dict.fromkeys(f.manager.order, 0.25)),
    "padd tie": padd.tie,
    "padd rename": lambda f: padd.rename(f, {name: f"new_{name}" for name in sorted(padd.parameters(f))}),
    "padd save, load": round_trip(padd, "diagram.json"),
    "padd to_sympy, from_sympy": lambda f: padd.from_sympy(padd.to_sympy(padd.leaves(f)[-1]), f.manager),
}
EVENT = {
    "padd expectation, numbers": lambda f: padd.expectation(f, dict.fromkeys(f.manager.order, 0.01)),
    "padd expectation, probabilities": lambda f: padd.expectation(f, inputs.chances(f)),
    "padd gradient": lambda f: padd.gradient(f, dict.fromkeys(f.manager.order, 0.01)),
    "padd cut_sets": lambda f: padd.cut_sets(f).likeliest(10, dict.fromkeys(f.manager.order, 0.01)),
    "padd best, chances": lambda f: padd.best(f, 10, chances=dict.fromkeys(f.manager.order, 0.01)),
    "padd at_least": lambda f: padd.at_least(3, f.manager.variables(*f.manager.order)),
    "padd sample, best": lambda f: (padd.sample(f, 10, seed=0), padd.best(f, 10)),
}
POLYNOMIAL = {
    "padd evaluate_many": lambda f: padd.evaluate_many(f, each(f, np.linspace(0, 0.01, 100))),
    "padd substitute": lambda f: padd.substitute(f, dict.fromkeys(sorted(padd.parameters(f))[3:], 0.01)),
    "padd bounds, argmin_leaves": lambda f: [g(f, each(f, (0.001, 0.002))) for g in (padd.bounds, padd.argmin_leaves)],
    "padd save, load": round_trip(padd, "diagram.json"),
}
CATEGORICAL = {
    "padd restrict, marginalize": lambda f: (
        padd.restrict(f, dict.fromkeys(f.manager.order[::2], 1)),
        padd.marginalize(f, f.manager.order[-300:]),
    ),
    "padd count, argmax, to_layers": lambda f: (padd.count(f), padd.argmax(f), list(padd.to_layers(f))),
    "padd expectation": lambda f: padd.expectation(f, uniform(f)),
    "padd gradient": lambda f: padd.gradient(f, uniform(f)),
    "padd sample, best": lambda f: (padd.sample(f, 10, seed=0), padd.best(f, 10)),
    "padd save, load": round_trip(padd, "diagram.json"),
}
GROUPS = [
    *scaling_graphical.GROUPS,
    (
        "Bayesian network, n cases",
        1000,
        scaling_graphical.case_files,
        commands(
            "map model.bif --cases cases.csv --maximize x0,x2,x4 --top 2 --where x0+x2+x4<=1",
            "marginals model.bif --cases cases.csv",
        ),
    ),
    (
        "Bayesian network, n variables",
        1000,
        scaling_graphical.model_file,
        commands("info model.bif", "map model.bif", "marginals model.bif", "convert model.bif -o model.uai"),
    ),
    ("chain, n variables", 1000, inputs.chain, NETWORK),
    ("product of n leaves", 3000, lambda n: inputs.mixture(n, 1, 2), NETWORK),
    ("sum of n products", 1000, lambda n: inputs.mixture(4, n, 2), NETWORK),
    ("3 variables, n states", 1000, lambda n: inputs.mixture(3, 2, n), NETWORK),
    ("n rows", 10_000, inputs.network_and_rows, ROWS),
    ("product of n leaves", 1000, lambda n: inputs.mixture(n, 1, 2), CONSTRAINED),
    (
        "product of n leaves",
        1000,
        lambda n: inputs.mixture(n, 1, 2),
        {
            "maximize, names in capitals": lambda network: spn.maximize(
                network, {name.upper(): 1 for name in network.names}
            )
        },
    ),
    (
        "sum of n products",
        300,
        lambda n: inputs.mixture(4, n, 2),
        {"symbolic": lambda network: sr.total(sr.symbolic(network)[0], sr.COUNT)},
    ),
    ("ring of n vertices", 100, inputs.ring, {"independent_set_network": spn.graphs.independent_set_network}),
    ("n answers", 2000, int, {"best_answers": lambda n: spn.best_answers(inputs.mixture(30, 3, 2), n)}),
    ("n rows", 3000, inputs.frame, {"learn": spn.learn, "column_types": spn.column_types}),
    ("n columns", 20, lambda n: inputs.frame(300, n), {"learn": spn.learn}),
    ("n states", 10, lambda n: inputs.frame(3000, 4, n), {"learn": spn.learn}),
    ("n rows", 2000, functools.cache(lambda n: inputs.with_model(inputs.frame(n))), TABLE),
    ("n columns", 20, functools.cache(lambda n: inputs.with_model(inputs.frame(300, n))), TABLE),
    ("n states", 20, functools.cache(lambda n: inputs.with_model(inputs.frame(2000, 4, n))), TABLE),
    ("n rows, 6 rules", 2000, functools.cache(inputs.ledger), RULES),
    ("n columns, 3 n / 4 rules", 12, functools.cache(lambda n: inputs.ledger(300, n // 4)), RULES),
    ("n rules on two columns", 10, functools.cache(lambda n: inputs.ledger(1000, 1, n)), RULES),
    (
        "n rows, 6 rules",
        1000,
        inputs.ledger_files,
        commands(
            "repair table.csv.gz --model model.json --where-file rules.txt -o repaired.csv.gz",
            "impute table.xlsx --model model.json -o filled.xlsx",
            "impute table.parquet --model model.json --multiple 3 -o filled.parquet",
        ),
    ),
    ("n rows", 1000, inputs.frame, {"SPNImputer": lambda table: spn.SPNImputer().fit_transform(table)}),
    (
        "chain, n variables",
        1000,
        inputs.model_files,
        commands(
            "info model.spn",
            "map model.json",
            "convert model.spn -o other.json",
            "sample model.json -n 10",
            "export model.json -o program.lp",
            "decode model.json solution.sol",
        ),
    ),
    (
        "n rows",
        3000,
        inputs.table_files,
        commands(
            "map model.json --rows tasks.txt --json",
            "score model.json table.csv",
            "learn table.csv -o other.json",
            "impute table.csv --model model.json -o filled.csv",
        ),
    ),
    ("chain, n variables", 10, inputs.model_files, commands("draw model.json -o model.dot")),
    ("chain of n clauses", 1000, inputs.formula_file, commands("sum formula.cnf --semiring count")),
    ("clause of n literals", 1000, inputs.clause_file, commands("sum formula.cnf --semiring count")),
    ("chain of n clauses", 200, inputs.clauses, {"compile": lambda f: sr.compile(f, sr.BOOLEAN)}),
    (
        "n rows",
        1000,
        lambda n: np.random.default_rng(0).integers(0, 2, (n, 16)),
        {"learn_knowledge_base": sr.learn_knowledge_base, "learn_min_sum": sr.learn_min_sum},
    ),
    (
        "chain of n factors",
        100,
        inputs.factors,
        {
            "milp decompose, each ordering": lambda task: [milp.decompose(task[0], o) for o in milp.ORDERINGS],
            "milp eliminate, messages": lambda task: (milp.eliminate(*task), milp.messages(*task)),
        },
    ),
    (
        "n columns",
        3000,
        inputs.program,
        {
            "milp write": lambda program: (milp.write(program, "p.lp"), milp.write(program, "p.mps")),
            "milp solve": milp.solve,
        },
    ),
    ("parity of n variables", 2000, inputs.parity, DIAGRAM),
    ("n numeric leaves", 20_000, inputs.dense, DIAGRAM),
    ("n fractions", 2000, lambda n: inputs.dense(n, exact=True), DIAGRAM),
    ("a leaf of n terms", 1000, inputs.long_leaf, SYMBOLIC),
    ("n symbolic leaves", 2000, inputs.many_leaves, SYMBOLIC),
    ("line of n pumps", 2000, inputs.line_of_pumps, EVENT),
    ("line of n pumps", 100, inputs.line_of_pumps, {"padd tie": padd.tie}),
    ("line of n pumps", 1000, int, {"padd Manager(reorder=True)": lambda n: inputs.line_of_pumps(n, reorder=True)}),
    ("polynomial of n pumps", 2000, inputs.pump_polynomial, POLYNOMIAL),
    ("1 variable, n states", 5000, inputs.many_states, CATEGORICAL),
    ("1 variable, n states", 5000, int, {"padd categorical, select": inputs.many_states}),
    ("line of n colours", 300, inputs.colouring, CATEGORICAL),
    ("n samples", 10_000, int, {"padd sample": lambda n: padd.sample(inputs.colouring(20), n, seed=0)}),
    ("n answers", 1000, int, {"padd best": lambda n: padd.best(inputs.parity(30), n)}),
    (
        "n entries",
        10_000,
        lambda n: np.random.default_rng(0).integers(2, size=(n, 60)),
        {"padd from_entries": lambda rows: padd.from_entries(padd.Manager(), inputs.names(60), rows, rows[:, 0] + 1)},
    ),
    ("n numeric leaves", 5000, inputs.dense, {"padd find_order": padd.find_order}),
    ("n numeric leaves", 5000, inputs.dense, {"padd to_table, paths": lambda f: (padd.to_table(f), [*padd.paths(f)])}),
    ("n variables", 2000, inputs.names, {"padd product": lambda x: padd.product(padd.Manager().variables(*x))}),
    (
        "parity of n variables",
        2000,
        inputs.parity,
        {
            "padd condition": lambda f: padd.condition(f.manager, " ^ ".join(f.manager.order)),
            "from_diagram": sr.from_diagram,
        },
    ),
]
