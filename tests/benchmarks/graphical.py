"""Bayesian and Markov networks, beside Merlin's marginal MAP solvers, toulbar2 and pyAgrum.

    python -m tests.benchmarks.graphical [mmap] [uai] [mpe] [count] [faults] [marginals] [loading] [growth]
                                         [commands] [--merlin PROGRAM] [--alone] [--only PATTERN]

It needs `pytoulbar2` and `pyagrum`, unless it runs `--alone`. PROGRAM is `mmap/` of FirstHandScientist/merlin at
3d7df55, with its timer reading `clock()` and started after the file is read. `--only` chooses networks by name.
"""

import argparse
import contextlib
import csv
import functools
import gzip
import itertools
import math
import re
import resource
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import spn
from tests import graphical_models as toys
from tests.benchmarks import graphical_peers as peers
from tests.benchmarks.measure import first_and_later, print_row, print_table, timed
from tests.shared_data import DATA

FOLDER = DATA / "graphical"
load = functools.cache(spn.load)


class Task(NamedTuple):
    name: str
    model: spn.GraphicalModel
    evidence: dict
    query: list
    optimum: float | None


def tasks(suite, options):
    with (FOLDER / "tasks.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["suite"] == suite and re.search(options.only, name := Path(row["model"]).name.split(".")[0]):
                evidence = dict(item.split("=", 1) for item in row["evidence"].split(";") if item)
                optimum = float(row["log_value"]) if row["proven"] == "yes" else None
                yield Task(name, load(FOLDER / row["model"]), evidence, row["query"].split(";"), optimum)


def solve(task, where=()):
    """Return the answer, and its seconds if it is proven in time."""
    settings = {"maximize": task.query, "where": where, "time_limit": peers.SECONDS}
    try:
        answer, seconds = timed(spn.maximize, task.model, task.evidence, repeats=3, **settings)
    except spn.InputError:
        return None, None
    if task.optimum is not None and not where:
        assert answer.log_value - 1e-4 <= task.optimum <= answer.log_bound + 1e-4, task.name
    return answer, seconds if answer.status in ("optimal", "infeasible") and seconds <= peers.SECONDS else None


def ms(seconds):
    return "-" if seconds is None else f"{float(f'{1e3 * seconds:.3g}'):,g}"


def shown(answer, seconds):
    if seconds or not answer or answer.log_value is None:
        return ms(seconds) if answer else "refused"
    return f"gap {answer.log_bound - answer.log_value:.2f} at {answer.log_value:.4f}"


def summarise(times, least=0.0):
    """Each row holds our seconds and then the peers'. Only tasks on which the best peer takes over `least` compare."""
    solved = [sum(seconds is not None for seconds in column) for column in zip(*times, strict=True)]
    best = [(ours, min(filter(None, others), default=0.0)) for ours, *others in times]
    ratios = [theirs / ours for ours, theirs in best if ours and theirs > least]
    median = statistics.median(ours or math.inf for ours, _ in best)
    print(f"\nSolved, of {len(times)}: {solved}. Our median is {ms(median)} ms.")
    if ratios:
        print(f"Speed over the best peer, on {len(ratios)}: {statistics.geometric_mean(ratios):.2f} in geometric mean,")
        print(f"from {min(ratios):.2f} to {max(ratios):.0f}.")
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB.\n", flush=True)


def marginal_map(suite, algorithms, options):
    times, algorithms = [], algorithms if options.merlin else []
    print_row("Network", "Maximised", "Ours, ms", *algorithms)
    for task in tasks(suite, options):
        answer, seconds = solve(task)
        found = [peers.merlin(options.merlin, algorithm, *task[1:4]) for algorithm in algorithms]
        times.append([seconds, *(own and own[0] for own in found)])
        is_wrong = [own and seconds and abs(own[1] - answer.log_value) > 1e-2 for own in found]
        cells = [ms(own and own[0]) + " (differs)" * bool(wrong) for own, wrong in zip(found, is_wrong, strict=True)]
        print_row(task.name, len(task.query), shown(answer, seconds), *cells)
    summarise(times, least=0.01)


def mmap(options):
    marginal_map("mmap", ["yuan", "rbfaoo"], options)


def uai(options):
    marginal_map("uai", ["rbfaoo"], options)


def mpe(options, is_counted=False):
    """Under a count, a tenth of the variables fewer take their first state than do in the plain optimum."""
    times = []
    print_row("Network", "Ours, ms", "toulbar2")
    for task in tasks("mpe", options):
        (answer, seconds), model, firsts = solve(task), task.model, None
        if is_counted:
            first = {name: model.variables[model.index(name)].states[0] for name in task.query}
            firsts = max(sum(answer.assignment[name] == first[name] for name in first) - math.ceil(len(first) / 10), 1)
            answer, seconds = solve(task, [sum(spn.var(name) == first[name] for name in first) == firsts])
        found = None if options.alone else peers.toulbar2(*task[1:4], firsts)
        if found and found[1] and seconds:
            states = {v.name: v.states[state] for v, state in zip(model.variables, found[1], strict=True)}
            assert abs(spn.log_probability(model, states)[0] - answer.log_value) < 1e-3, task.name
        times.append([seconds, found and found[0]])
        print_row(task.name, shown(answer, seconds), ms(found and found[0]))
    summarise(times)


def count(options):
    mpe(options, is_counted=True)


def faults(_):
    """The five best answers with at most two faults, in noisy-or networks that are too wide to eliminate."""
    print_row("Faults", "Findings", "Ours, ms")
    for size in 50, 100, 300:
        model = toys.two_layers(np.random.default_rng(0), size, 3 * size).model()
        findings = {name: int(at % 25 == 0) for at, name in enumerate(model.names[size:])}
        found, seconds = timed(spn.best_answers, model, 5, findings, where=f"sum(x0..x{size - 1}) <= 2", repeats=3)
        assert found[-1].status == "optimal"
        print_row(size, 3 * size, ms(seconds))


def marginals(options):
    """100 rows are drawn from the network, and keep the columns that its `mpe` task gives."""
    times = []
    print_row("Network", "Ours, ms a row", "pyAgrum")
    for task in tasks("mpe", options):
        table = spn.sample(task.model, 100, seed=0)[list(task.evidence)]
        whole = pd.DataFrame(table, columns=task.model.names)
        fresh = functools.partial(task.model.times, np.ones(task.model.slot_start[-1]))  # Nothing is remembered of it.
        ours, seconds = timed(lambda: spn.marginals(fresh(), whole), repeats=3)  # noqa: B023
        found = None
        if not options.alone:
            network, rows = peers.to_pyagrum(task.model), table.astype(str).to_dict("records")
            found = peers.apart(peers.pyagrum_marginals, network, rows, 5, seconds=40)
        if found:
            assert np.allclose(np.concatenate([own.iloc[found[1]] for own in ours.values()]), found[2], atol=1e-6)
        times.append([seconds / 100, found and found[0]])
        print_row(task.name, *map(ms, times[-1]))
    summarise(times)


def loading(options):
    times = []
    print_row("File", "Ours, ms", "pyAgrum")
    with tempfile.TemporaryDirectory() as folder:
        for packed in sorted(FOLDER.glob("bif/*.gz")):
            Path(folder, packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
        others = [path for path in sorted(FOLDER.glob("other/*")) if path.suffix in (".net", ".xdsl", ".bifxml")]
        for path in (path for path in [*sorted(Path(folder).iterdir()), *others] if re.search(options.only, path.name)):
            try:
                ours = timed(spn.load, path, repeats=5)[1]
            except spn.InputError:
                continue
            times.append([ours, None if options.alone else peers.pyagrum_loading(path)])
            print_row(path.name, *map(ms, times[-1]))
    summarise(times)


def growth(_):
    """Networks in which each variable has two parents among the five before it; and grids, which are too wide."""
    rng, rows = np.random.default_rng(0), {}
    for size in 2_000, 20_000:
        scopes = [[*(v - 1 - rng.permutation(min(v, 5))[:2]).tolist(), v] for v in range(size)]
        tables = [rng.dirichlet(np.ones(3), [3] * (len(scope) - 1)) for scope in scopes]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "m").write_text(toys.to_bif(toys.Toy([3] * size, scopes, tables, True), rng))
            model, seconds = timed(spn.load, Path(folder, "m"))
        rows.setdefault("load", []).append(seconds)
        given = dict.fromkeys(model.names[::10], toys.STATES[0])
        calls = {
            "maximize": functools.partial(spn.maximize, model, given),
            "maximize, every 50th": functools.partial(spn.maximize, model, given, maximize=model.names[1::50]),
            "best_answers, 2": functools.partial(spn.best_answers, model, 2, given),
            "marginals": functools.partial(spn.marginals, model, given),
            "sample, 100": functools.partial(spn.sample, model, 100, given),
            "compile_network": functools.partial(spn.compile_network, model),
        }
        for name, call in calls.items():
            settings = {"time_limit": peers.SECONDS} if call.func in (spn.maximize, spn.best_answers) else {}
            rows.setdefault(name, []).append(timed(call, repeats=2, **settings)[1])
    print_table(["Call", "2,000 variables, ms", "20,000"], [[name, *map(ms, own)] for name, own in rows.items()])

    def refusal(call, *arguments, **settings):
        with contextlib.suppress(spn.InputError):
            call(*arguments, **settings)
            raise AssertionError

    for side, table in itertools.product((40, 150), (None, [[2, 1], [1, 1]])):
        model = toys.grid(rng, side, table).model()
        times = timed(refusal, spn.marginals, model), timed(refusal, spn.maximize, model, maximize=["x0"])
        print_row(f"Refusing a grid of side {side}", "with repeats" * bool(table), *(ms(own[1]) for own in times))


def commands(_):
    path, rows = Path(__file__).parents[2] / "docs/examples/espresso.bif", []
    rare = ["--where", "count(Grind != right, Scale, Pump == worn) == 3 & Taste == good"]
    for command, *extra in (
        ["info"],
        ["marginals"],
        ["map"],
        ["map", "--top", "5", *rare],
        ["map", "--top", "200", *rare],
    ):
        times = first_and_later(command, path, *extra)
        rows.append([f"`{' '.join(['spn', command, path.name, *extra])}`", *(f"{seconds:.1f} s" for seconds in times)])
    print_table(["Command", "First run", "Later"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mmap, uai, mpe, count, faults, marginals, loading, growth, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--merlin")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    example = spn.load(Path(__file__).parents[2] / "docs/examples/espresso.bif")
    for top, where in itertools.product((2, 200), ((), "Scale")):  # These load the kernels.
        spn.best_answers(example, top, where=where)
    for name in options.parts or parts:
        parts[name](options)
