"""BDDs beside OxiDD, CUDD and relibmss: `python -m tests.benchmarks.diagrams_boolean [WORD]...`.

The words `build`, `importance`, `cuts`, `polynomial` and `reorder` choose tables.
Peers are used if Python can import them.
"""

import functools
import importlib.util
import itertools
import math
import multiprocessing
import operator
import sys
from typing import NamedTuple
from xml.etree import ElementTree

import padd
from padd.core.nodes import FRACTION
from padd.diagram import walk
from tests.benchmarks.diagrams import installed, peak_bytes
from tests.benchmarks.measure import print_table, timed
from tests.shared_data import DATA

TREES = sorted(path.stem for path in (DATA / "diagrams").glob("*.xml"))
LARGE_TREES = ["edf9202", "edf9204", "edfpa14o", "elf9601", "cea9601"]


class FaultTree(NamedTuple):
    chances: dict  # Of the basic events, in the order in which a depth-first walk meets them.
    gates: dict  # Each gate's kind, threshold and inputs, after those of its inputs. The top event is last.


def read_tree(name):
    """Read the part of the Open-PSA format that the Aralia trees use."""
    root = ElementTree.parse(DATA / "diagrams" / f"{name}.xml").getroot()
    formulas = {gate.get("name"): gate[0] for gate in root.iter("define-gate")}
    chances = {event.get("name"): float(event[0].get("value")) for event in root.iter("define-basic-event")}
    tree = FaultTree({}, {})

    def visit(name):
        if name in chances:
            tree.chances[name] = chances[name]
        elif name not in tree.gates:
            formula = formulas[name]
            inputs = [part.get("name") for part in formula] or [formula.get("name")]
            for part in inputs:
                visit(part)
            tree.gates[name] = formula.tag, int(formula.get("min", 1)), inputs

    (top,) = formulas.keys() - {gate.get("name") for gate in root.iter("gate")}
    visit(top)
    return tree


def top_event(tree, variables):
    """Build each gate from left to right, and drop it after its last use."""
    made = dict(zip(tree.chances, variables, strict=True))
    last_use = {part: name for name, (_, _, inputs) in tree.gates.items() for part in inputs}
    for name, (kind, least, inputs) in tree.gates.items():
        parts = [made[part] if last_use[part] != name or inputs.count(part) > 1 else made.pop(part) for part in inputs]
        if kind == "not":
            made[name] = ~parts[0]
        elif kind == "atleast":
            made[name] = at_least(least, parts)
        else:
            made[name] = functools.reduce(operator.and_ if kind == "and" else operator.or_, parts)
    return made[name]


def at_least(least, parts):
    reached = []  # `reached[k]` says that more than k of the parts so far hold.
    for part in parts:
        more = [part, *(f & part for f in reached[: least - 1])]
        reached = [f | g for f, g in zip(reached, more, strict=False)] + more[len(reached) :]
    return reached[least - 1]


def queens(size, variables):
    """Each row has a queen that no other square attacks. The rows are joined from the top."""
    board = dict(zip(itertools.product(range(size), repeat=2), variables, strict=True))

    def alone_at(i, j):
        attacked = [
            ~x for (k, m), x in board.items() if (k, m) != (i, j) and (k == i or m == j or abs(k - i) == abs(m - j))
        ]
        return functools.reduce(operator.and_, attacked, board[i, j])

    rows = (functools.reduce(operator.or_, (alone_at(i, j) for j in range(size))) for i in range(size))
    return functools.reduce(operator.and_, rows)


class Padd:
    def __init__(self, count, **options):
        self.variables = padd.Manager(**options).variables(*(f"x{i}" for i in range(count)))

    def models(self, f):
        return padd.count(f)


class Oxidd:
    """With complemented edges, on one thread, and with room enough that it never collects garbage."""

    def __init__(self, count):
        self.manager = self.kind()(1 << 26, 1 << 20, 1)
        self.variables = [self.manager.var(i) for i in self.manager.add_vars(count)]

    def kind(self):
        from oxidd.bcdd import BCDDManager

        return BCDDManager

    def models(self, f):
        return f.sat_count(len(self.variables))


class PlainOxidd(Oxidd):
    def kind(self):
        from oxidd.bdd import BDDManager

        return BDDManager


class DdCudd:
    def __init__(self, count):
        from dd import cudd

        self.manager = cudd.BDD()
        self.manager.configure(reordering=False)
        self.manager.declare(*(f"x{i}" for i in range(count)))
        self.variables = [self.manager.var(f"x{i}") for i in range(count)]

    def models(self, f):
        return f.count(len(self.variables))

    def __del__(self):
        self.variables = None  # `dd` complains if its manager goes first.


PEERS = {"OxiDD": Oxidd, "OxiDD, plain edges": PlainOxidd, "CUDD": DdCudd}


def build_time(kind, work, count, expected):
    """Return the best of up to 5 runs, each on a new manager, stopping once they have taken 2 seconds."""
    times = []
    while len(times) < 5 and sum(times) < 2:
        library = kind(count)
        f, seconds = timed(work, library.variables)
        assert times or math.isclose(library.models(f), expected), kind
        times.append(seconds)
        del f, library
    return min(times)


def builds():
    jobs = {name: (functools.partial(top_event, tree := read_tree(name)), len(tree.chances)) for name in TREES}
    jobs["11 queens"] = functools.partial(queens, 11), 121
    kinds, times = [Padd, *(peers := installed(PEERS)).values()], {}

    def row(name, nodes, seconds):
        return (
            name,
            nodes,
            *(f"{1e3 * each:,.1f}" for each in seconds),
            *(f"{each / seconds[0]:.2f}" for each in seconds[1:]),
        )

    def rows():
        for name, (work, count) in jobs.items():
            f = work(Padd(count).variables)
            nodes, expected = padd.size(f), padd.count(f)
            del f
            times[name] = [build_time(kind, work, count, expected) for kind in kinds]
            yield row(name, f"{nodes:,}", times[name])
        yield row("Total", "", list(map(sum, zip(*times.values(), strict=True))))

    print_table(["Build", "Nodes", "padd, ms", *(f"{n}, ms" for n in peers), *(f"Over {n}" for n in peers)], rows())


def padd_importances(tree):
    m = padd.Manager()
    f, built = timed(top_event, tree, m.variables(*tree.chances))
    return *timed(padd.gradient, f, tree.chances), built


def relibmss_variables(tree):
    import relibmss

    bdd = relibmss.BDD()
    variables = [Negatable(bdd, bdd.defvar(name)) for name in reversed(tree.chances)]  # Its last one is the root.
    return variables[::-1]


def relibmss_importances(tree, nodes):
    f, built = timed(top_event, tree, relibmss_variables(tree))
    assert f.node.size()[0] + 2 == nodes
    return *timed(lambda: (f.node.prob(tree.chances), f.node.bmeas(tree.chances))), built


class Negatable(NamedTuple):
    """A BDD of relibmss, whose own have no `~`."""

    bdd: object
    node: object

    def __and__(self, other):
        return Negatable(self.bdd, self.node & other.node)

    def __or__(self, other):
        return Negatable(self.bdd, self.node | other.node)

    def __invert__(self):
        return Negatable(self.bdd, self.bdd.Not(self.node))


def quickest(function, *arguments):
    """Return the run whose second result, a time, is least. Each has a new manager, so no cache helps it."""
    runs = [function(*arguments)]
    while len(runs) < 5 and sum(run[1] + run[2] for run in runs) < 1:
        runs.append(function(*arguments))
    return min(runs, key=lambda run: run[1])


def importances():
    """The probability of the top event and every Birnbaum importance, apart from the build and with it."""
    padd_importances(read_tree(TREES[0]))  # Loads the kernels.
    has_peer, times = importlib.util.find_spec("relibmss") is not None, []

    def cells(ours, our_build, *peer):
        found = [f"{1e3 * ours:,.2f}"]
        if peer:
            found += [f"{1e3 * peer[0]:,.2f}", f"{peer[0] / ours:.1f}", f"{sum(peer) / (ours + our_build):.1f}"]
        return found

    def rows():
        for name in TREES:
            tree = read_tree(name)
            (chance, slopes), *seconds = quickest(padd_importances, tree)
            if has_peer:
                nodes = padd.size(top_event(tree, padd.Manager().variables(*tree.chances)))
                (their_chance, their_slopes), *theirs = quickest(relibmss_importances, tree, nodes)
                assert math.isclose(chance, their_chance, rel_tol=1e-9), name
                assert all(math.isclose(slopes[event], x, abs_tol=1e-12) for event, x in their_slopes.items()), name
                seconds += theirs
            times.append(seconds)
            yield name, f"{chance:.6e}", *cells(*seconds)
        yield "Total", "", *cells(*map(sum, zip(*times, strict=True)))

    print_table(["Tree", "Probability", "padd, ms", *["relibmss, ms", "Speed-up", "With the build"] * has_peer], rows())


def cut_sets():
    """Finding the minimal cut sets and counting them, apart from the build. relibmss takes no negations."""

    def ours(tree):
        f = top_event(tree, padd.Manager().variables(*tree.chances))
        return *timed(lambda: padd.cut_sets(f).count), 0

    def theirs(tree):
        f = top_event(tree, relibmss_variables(tree)).node
        return *timed(lambda: (cuts := f.minpath()) is not None and cuts.count()), 0

    def row(name):
        count, seconds, _ = quickest(ours, tree := read_tree(name))
        their_count, their_seconds, _ = quickest(theirs, tree) if has_peer else (False, 0, 0)
        assert their_count in (False, count), name
        peer = [f"{1e3 * their_seconds:,.2f}", f"{their_seconds / seconds:.1f}"] if their_count else ["", ""]
        return name, f"{count:,}", f"{1e3 * seconds:,.2f}", *peer

    has_peer = importlib.util.find_spec("relibmss") is not None
    ours(read_tree(TREES[0]))  # Loads the kernels.
    print_table(["Tree", "Minimal cut sets", "padd, ms", "relibmss, ms", "Speed-up"], map(row, TREES))


def polynomials():
    def row(name):
        tree, m = read_tree(name), padd.Manager()
        f = top_event(tree, m.variables(*tree.chances))
        chances = {event: m.probability(f"p_{event}") for event in sorted(tree.chances)}
        polynomial, seconds = timed(padd.expectation, f, chances)
        point = {f"p_{event}": chance for event, chance in tree.chances.items()}
        assert math.isclose(padd.evaluate(polynomial, point), padd.gradient(f, tree.chances)[0]), name
        return name, f"{padd.size(f):,}", f"{len(walk(polynomial, FRACTION)):,}", f"{1e3 * seconds:,.1f}"

    row(TREES[0])  # Loads the kernels.
    print_table(["Tree", "Nodes of the BDD", "Nodes of the polynomial", "ms"], map(row, TREES))


def build_alone(name, reorder):
    tree = read_tree(name)
    top_event(small := read_tree(TREES[0]), Padd(len(small.chances), reorder=reorder).variables)  # Loads the kernels.
    f, seconds = timed(top_event, tree, Padd(len(tree.chances), reorder=reorder).variables)
    return f"{padd.size(f):,}", f"{seconds:.2f}", f"{peak_bytes() / 1e6:.0f}"


def reordering():
    def row(name):
        with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:  # One peak a process.
            return name, *pool.apply(build_alone, (name, False)), *pool.apply(build_alone, (name, True))

    columns = "Nodes", "s", "Peak MB"
    print_table(["Tree", *columns, *(f"{column}, reordering" for column in columns)], map(row, LARGE_TREES))


def main(words):
    for word, table in [
        ("build", builds),
        ("importance", importances),
        ("cuts", cut_sets),
        ("polynomial", polynomials),
        ("reorder", reordering),
    ]:
        if not words or word in words:
            table()


if __name__ == "__main__":
    main(sys.argv[1:])
