"""Inputs of any size for the scaling benchmark. Files go in the current folder."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

import milp
import padd
import spn
from spn import semirings
from spn.model.network import Network


def remade(make):
    """Build a network once for each size, but hand out a new object, on which nothing is cached yet."""
    build = functools.cache(make)

    def copy(*arguments):
        network = build(*arguments)
        return Network(network.variables, network.circuit, network.parameters)

    return copy


@remade
def mixture(variables, components, states):
    builder = spn.Builder()
    tables = np.random.default_rng(1).dirichlet(np.ones(states), (components, variables)).tolist()
    parts = [builder.product([builder.categorical(*leaf) for leaf in enumerate(rows)]) for rows in tables]
    return builder.build(builder.sum(parts, [1 / components] * components))


@remade
def chain(variables):
    """A Markov chain with nothing hidden, so that MAP is easy however long it is."""
    rng, builder, below = np.random.default_rng(2), spn.Builder(), []
    for variable in range(variables):
        leaves = [builder.indicator(variable, state) for state in (0, 1)]
        steps = [builder.product(pair) for pair in zip(leaves, below, strict=True)] if below else leaves
        below = [builder.sum(steps, row) for row in rng.dirichlet([1, 1], 2).tolist()]
    return builder.build(below[0])


def gaps(network, rows):
    cells = np.random.default_rng(3).integers(0, 4, (rows, len(network.variables)))
    return np.where(cells < 2, cells, np.nan)


def network_and_rows(rows):
    return mixture(16, 12, 2), gaps(mixture(16, 12, 2), rows)


def frame(rows, columns=8, states=4):
    """Words and numbers that follow one hidden class, with a tenth missing."""
    rng = np.random.default_rng(4)
    hidden = rng.integers(0, states, (rows, 1))
    codes = np.where(rng.random((rows, columns)) < 0.7, hidden, rng.integers(0, states, (rows, columns)))
    table = pd.DataFrame(np.char.add("s", codes.astype(str))).add_prefix("c")
    table["c0"] = codes[:, 0] + rng.normal(size=rows)
    return table.mask((rng.random(table.shape) < 0.1) & (np.arange(rows) > 1)[:, None])


def with_model(table, rules=()):
    return spn.learn(table, where=rules), table, rules


def ledger(rows, accounts=2, limits=0):
    """Four columns and three rules for each account, and further limits. One row in twenty has a wrong total."""
    rng, columns, rules = np.random.default_rng(5), {}, []
    for i in range(accounts):
        net, tax = np.rint(rng.lognormal([[5], [3]], 0.5, (2, rows)))
        total = (net + tax) * np.where(rng.random(rows) < 0.05 / accounts, 10, 1)
        columns |= {f"net{i}": net, f"tax{i}": tax, f"total{i}": total, f"size{i}": np.where(net < 150, "S", "L")}
        rules += [f"net{i} + tax{i} == total{i}", f"tax{i} >= 0", f"size{i} == S <-> net{i} < 150"]
    rules += [f"net0 > {150 + 5 * i} -> total0 > {100 + 5 * i}" for i in range(limits)]
    table = pd.DataFrame(columns)
    return with_model(table.mask(rng.random(table.shape) < 0.1), rules)


def ledger_files(rows):
    network, table, rules = ledger(rows)
    spn.save(network, "model.json")
    Path("rules.txt").write_text("\n".join(rules))
    table.to_csv("table.csv.gz", index=False)
    table.to_parquet("table.parquet")
    table.to_excel("table.xlsx", index=False)


def model_files(variables):
    spn.save(chain(variables), "model.json")
    spn.save(chain(variables), "model.spn")
    Path("solution.sol").write_text("".join(f"x{i}_0 1\n" for i in range(variables)))


def table_files(rows):
    network, cells = network_and_rows(rows)
    spn.save(network, "model.json")
    np.savetxt("tasks.txt", np.where(cells == 0, "0", np.where(cells == 1, "1", "?")), "%s", ",")
    pd.DataFrame(cells, columns=network.names).astype("Int64").to_csv("table.csv", index=False)


def formula_file(variables):
    clauses = "".join(f"{i} -{i + 1} {i + 2} 0\n" for i in range(1, variables - 1))
    Path("formula.cnf").write_text(f"p cnf {variables} {variables - 2}\n{clauses}")


def clause_file(literals):
    Path("formula.cnf").write_text(f"p cnf {literals} 1\n{' '.join(map(str, range(1, literals + 1)))} 0\n")


def ring(vertices):
    edges = np.roll(np.eye(vertices, dtype=bool), 1, axis=0)
    return edges | edges.T


def clauses(variables):
    literals = semirings.booleans(*names(variables))
    return semirings.Function.product(x + ~y for x, y in itertools.pairwise(literals))


def names(count, prefix="x"):
    return [f"{prefix}{i}" for i in range(count)]


def parity(variables):
    """A deep diagram, two nodes wide."""
    nested = 1.0, 2.0
    for name in reversed(names(variables)):
        nested = (name, *nested), (name, *nested[::-1])
    return padd.reduce(padd.Manager(), nested[0])


def dense(cells, exact=False):
    """A shallow diagram with this many distinct leaves."""
    axes = (cells - 1).bit_length()
    table = np.zeros(1 << axes, int)
    table[:cells] = np.random.default_rng(5).permutation(cells)
    return padd.from_table(padd.Manager(exact=exact), names(axes), table.reshape((2,) * axes))


def long_leaf(terms):
    manager = padd.Manager()
    weighted = [p * (i + 1) for i, p in enumerate(manager.parameters(*names(terms, "p")))]
    return padd.ite(manager.variable("x0"), padd.sum(weighted), 1)


def many_leaves(count):
    """A shallow diagram with this many symbolic leaves."""
    f = dense(count)
    p, q = f.manager.parameters("p0", "p1")
    return f * p + q


def line_of_pumps(count, **options):
    """The failure of two neighbours in a line, which takes about two nodes a variable."""
    manager = padd.Manager(**options)
    manager.declare(*names(count))
    return padd.condition(manager, " | ".join(f"{a} & {b}" for a, b in itertools.pairwise(names(count))))


def chances(f):
    return {name: f.manager.probability(f"p_{name}") for name in f.manager.order}


def pump_polynomial(count):
    return padd.expectation(f := line_of_pumps(count), chances(f))


def many_states(count):
    """A categorical variable with this many states, and a leaf for each."""
    return padd.Manager().categorical("c", count).select(range(1, count + 1))


def colouring(count):
    """A line of variables with three states, in which neighbours differ."""
    manager = padd.Manager()
    return padd.product(a != b for a, b in itertools.pairwise([manager.categorical(x, 3) for x in names(count)]))


def factors(count):
    """A chain of factors, each with a choice of its own. Returns them, their path and the choices."""
    manager = padd.Manager()
    hidden = manager.variables(*names(count + 1))
    choices = [manager.parameters(f"a{i}", f"b{i}") for i in range(count)]
    links = zip(itertools.pairwise(hidden), choices, strict=True)
    made = [padd.ite(x ^ y, 0.2 * a + 0.3 * b, 0.8 * a + 0.7 * b) for (x, y), (a, b) in links]
    return made, milp.decompose(made, "given"), choices


def program(columns):
    builder = milp.Builder()
    for i, name in enumerate(names(columns)):
        builder.add_column(name, integer=True, objective=1 + i % 7)
    for i in range(0, columns - 1, 2):
        builder.add_row([i, i + 1], [1, 1], upper=1)
    return builder.build()
