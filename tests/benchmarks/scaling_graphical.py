"""The scaling benchmark's Bayesian and Markov networks. Every second variable is given."""

import numpy as np

import spn
from spn.constraints import parse
from tests import graphical_models as toys


def bayesian(sizes, scopes):
    rng = np.random.default_rng(0)
    tables = [rng.dirichlet(np.ones(sizes[child]), [sizes[v] for v in parents]) for *parents, child in scopes]
    return toys.Toy(sizes, scopes, tables, True).model()


def dynamic(n):
    """Slices of five variables."""
    return bayesian([2] * n, [[v] if v < 5 else [v - 5, v - 4 if v % 5 < 4 else v - 1, v] for v in range(n)])


def naive_bayes(n):
    return bayesian([5] + [2] * (n - 1), [[0]] + [[0, v] for v in range(1, n)])


def strip(n):
    """A grid that is six wide."""
    scopes = [[v, v + 1] for v in range(n - 1) if v % 6 < 5] + [[v, v + 6] for v in range(n - 6)]
    return toys.Toy([2] * n, scopes, list(np.random.default_rng(0).uniform(0.5, 2, (len(scopes), 2, 2))), False).model()


def many_states(n):
    return bayesian([n, 8] * 3, [[0]] + [[v - 1, v] for v in range(1, 6)])


def noisy_or(n):
    """`n` faults and twice as many findings, which is too wide to eliminate from about 40 on."""
    return toys.two_layers(np.random.default_rng(0), n, 2 * n, causes=4).model()


def model_file(n):
    spn.save(dynamic(n), "model.bif")


def case_files(n):
    spn.save(model := dynamic(60), "model.bif")
    spn.sample(model, n, seed=0).iloc[:, 1::2].to_csv("cases.csv", index=False)


def given(model):
    return dict.fromkeys(model.names[1::2], 0)


def at_most_two(model):
    return f"count({', '.join(f'{name} == 0' for name in model.names[::2])}) <= 2"


def clauses(model):
    return [f"{a} == 0 | {b} == 1" for a, b in zip(model.names[::4], model.names[2::4], strict=False)]


def proven(top=1, where=lambda model: (), step=2):
    def call(model):
        found = spn.best_answers(model, top, given(model), maximize=model.names[::step], where=where(model))
        assert found[-1].status == "optimal"

    return call


def one_fault(model):
    faults = len(model.names) // 3
    findings = {name: int(at < 5) for at, name in enumerate(model.names[faults:])}
    assert spn.maximize(model, findings, where=f"sum(x0..x{faults - 1}) <= 1").status == "optimal"


QUERIES = {
    "maximize": proven(),
    "best_answers 10": proven(top=10),
    "best_answers 100": proven(top=100),
    "maximize, every 20th": proven(step=20),
    "maximize, at most two": proven(where=at_most_two),
    "maximize, n / 4 clauses": proven(where=clauses),
    "log_probability, marginals": lambda model: [g(model, given(model)) for g in (spn.log_probability, spn.marginals)],
    "marginals, at most two": lambda model: spn.marginals(model, given(model), where=at_most_two(model)),
    "sample": lambda model: spn.sample(model, 20, given(model), seed=0),
}
PARSING = {
    "constraints, a chain of ^": lambda model: parse(model, " ^ ".join(model.names)),
    "constraints, n / 10 of <->": lambda model: parse(model, [f"{name} <-> x0" for name in model.names[1::10]]),
    "constraints, n / 10 patterns": lambda model: parse(
        model, [f"sum({name}?) <= 2" for name in model.names[1 : len(model.names) // 10]]
    ),
}
GROUPS = [
    ("dynamic Bayesian network, n variables", 600, dynamic, QUERIES | PARSING),
    ("naive Bayes, n variables", 600, naive_bayes, QUERIES),
    ("Markov grid, n variables", 600, strip, QUERIES | {"compile_network": spn.compile_network}),
    ("Bayesian chain, n states", 400, many_states, QUERIES),
    ("noisy-or, n faults", 100, noisy_or, {"maximize, at most one": one_fault}),
]
