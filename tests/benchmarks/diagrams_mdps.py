"""Value iteration on factored MDPs: `python -m tests.benchmarks.diagrams_mdps [precise] [imprecise]`."""

import functools
import math
import re
import sys
from typing import NamedTuple

import padd
from tests.benchmarks.diagrams import CUDDS, best_time, installed, run
from tests.benchmarks.diagrams_libraries import FusedPadd
from tests.benchmarks.diagrams_workloads import choose
from tests.benchmarks.measure import print_table, timed
from tests.shared_data import DATA

BACKUPS = {"navigation": 40, "elevators": 10, "sysadmin": 10, "recon": 4}
DOUBT = 0.04


class Mdp(NamedTuple):
    """A tree is a number or `(variable, low, high)`. The reward is the negative of an action's costs."""

    variables: list
    actions: list  # For each, the tree of every variable's chance of being true next, and a list of cost trees.


def read_mdp(name):
    """Read the part of the SPUDD format that these files use: 0/1 variables, no discount, rewards as costs."""
    text = re.sub("//.*", "", (DATA / "diagrams" / f"{name}.spudd").read_text())
    variables = re.findall(r"\((\w+) true false\)", text)

    def tree(words):
        """Read what follows an opening bracket."""
        head, branches = next(words), {}
        while next(words) == "(":
            state, _ = next(words), next(words)
            branches[state], _ = tree(words), next(words)
        if not branches:
            return float(head)
        return branches["true"] if head.endswith("'") else (head, branches["false"], branches["true"])

    def trees(text):
        words = iter(re.findall(r"[()]|[^\s()]+", text))
        return [tree(words) for word in words if word == "("]

    bodies = [body.partition("cost") for body in re.findall(r"(?s)\baction \S+(.*?)endaction", text)]
    return Mdp(variables, [(trees(chances), trees(costs)) for chances, _, costs in bodies])


def value_iteration(library, job):
    """Each variable lies just above its twin of tomorrow. A backup multiplies by one chance at a time, and sums."""
    mdp, backups = job
    add, multiply, constant = library.add, library.multiply, library.constant
    index = {name: 2 * i for i, name in enumerate(mdp.variables)}

    def diagram(tree, leaf):
        if not isinstance(tree, tuple):
            return leaf(tree)
        return choose(library, index[tree[0]], diagram(tree[1], leaf), diagram(tree[2], leaf))

    def transition(i, tree):
        return diagram(tree, lambda chance: choose(library, 2 * i + 1, constant(1 - chance), constant(chance)))

    actions = [
        (
            [transition(i, tree) for i, tree in enumerate(chances)],
            functools.reduce(add, [diagram(tree, lambda cost: constant(-cost)) for tree in costs], constant(0)),
        )
        for chances, costs in mdp.actions
    ]
    value = constant(0)
    yield
    for _ in range(backups):
        tomorrow, best = library.swap_pairs(value), None
        for transitions, reward in actions:
            worth = multiply(tomorrow, constant(1))
            for i, chance in enumerate(transitions):
                worth, old = library.contract(worth, chance, [2 * i + 1]), worth
                library.drop(old)
            worth, old = add(reward, worth), worth
            library.drop(old)
            if best is not None:
                worth, old = library.maximum(best, worth), worth
                library.drop(old), library.drop(best)
            best = worth
        library.drop(value), library.drop(tomorrow)
        value = best
    yield value


def precise():
    peers = installed(CUDDS)

    def row(name):
        job = value_iteration, 2 * len((mdp := read_mdp(name)).variables), (mdp, BACKUPS[name])
        expected = run(FusedPadd(job[1]), value_iteration, job[2])[1]
        ours, *theirs = (best_time(kind, *job, expected) for kind in [FusedPadd, *peers.values()])
        times = (f"{1e3 * seconds:,.0f}" for seconds in [ours, *theirs])
        return name, BACKUPS[name], *times, f"{min(theirs) / ours:.2f}" if theirs else ""

    print_table(["MDP", "Backups", "padd, ms", *(f"{name}, ms" for name in peers), "Speed-up"], map(row, BACKUPS))


def imprecise_backups(mdp, declare, backups=3):
    """Every chance may be off by `DOUBT`, and nature picks the worst for each state and action."""
    m, box = padd.Manager(), {}
    m.declare(*(name + mark for name in mdp.variables for mark in ("", "'")))

    def imprecise(tree, path):
        if isinstance(tree, tuple):
            return tree[0], imprecise(tree[1], path + "0"), imprecise(tree[2], path + "1")
        box[name := f"{path}={tree}"] = max(tree - DOUBT, 0), min(tree + DOUBT, 1)
        return declare(m, name)

    actions = [
        (
            {
                f"{name}'": padd.reduce(m, imprecise(tree, f"{name}:"))
                for name, tree in zip(mdp.variables, chances, strict=True)
            },
            -padd.sum(padd.reduce(m, tree) for tree in costs),
        )
        for chances, costs in mdp.actions
    ]
    value = m.constant(0)
    for _ in range(backups):
        tomorrow = padd.rename(value, {name: f"{name}'" for name in mdp.variables})
        worths = [reward + padd.min_leaves(padd.expectation(tomorrow, chances), box) for chances, reward in actions]
        value = functools.reduce(padd.maximum, worths)
    return padd.evaluate(value, dict.fromkeys(mdp.variables, 1))


def imprecise():
    mdp, kinds = read_mdp("sysadmin"), {"probabilities": padd.Manager.probability, "parameters": padd.Manager.parameter}
    found = {}
    for kind, declare in kinds.items():
        imprecise_backups(mdp, declare)  # Loads the kernels.
        found[kind] = timed(imprecise_backups, mdp, declare, repeats=3)
    assert math.isclose(*(value for value, _ in found.values()))
    rows = [(f"`m.{kind}`", f"{value:.6f}", f"{seconds:.2f}") for kind, (value, seconds) in found.items()]
    print_table(["sysadmin, three backups", "Value with all running", "s"], rows)


if __name__ == "__main__":
    for table in precise, imprecise:
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
