"""The exact search, beside MaxSearch and DeeProb-kit.

    python -m tests.benchmarks.search [suites] [baseline] [constraints] [batch] [huge] [commands]
                                      [many] [mixtures] [digits] [cores]
                                      [--peer PROGRAM] [--seconds 10] [--plot FILE]

The peer is run as `PROGRAM MODEL ROW SECONDS`, with a MaxSPN file and a row such as `?,*,1`, and prints
its log value and the seconds that conditioning and search took. Without one, `maxsearch-fc` is the baseline.
"""

import argparse
import collections
import functools
import json
import random
import resource
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import spn
from spn.base.stopwatch import Stopwatch
from tests.benchmarks import circuits, measure
from tests.benchmarks.loading import alone, binary_tree, hidden_chain
from tests.benchmarks.measure import print_table
from tests.shared_data import DATA, known_tasks

load = functools.cache(spn.load)


def timed(function, *arguments, **keywords):
    """Leave out compiling, since a kernel compiles when some task first reaches it."""
    with Stopwatch() as watch:
        return measure.timed(function, *arguments, repeats=3, clock=lambda: watch.seconds, **keywords)


def solve(task, **settings):
    """Return the answer to a known task and the time of the whole call, checking any claim of an optimum."""
    network = load(task.model)
    answer, seconds = timed(spn.maximize, network, **task.named(network.names), **settings)
    if answer.status == "optimal":
        assert task.log_value - 1e-7 <= answer.log_value <= task.log_bound + 1e-7, task
    return answer, seconds


def summary(results):
    seconds = [seconds for _, seconds in results]
    proven = sum(answer.status == "optimal" for answer, _ in results)
    return f"{proven} of {len(results)}", f"{1e3 * np.median(seconds):.3g} ms", f"{1e3 * max(seconds):,.1f} ms"


def suites(_):
    groups = "usp", "usp-all", "zoo independent", "hard", "count"
    rows = [[names, *summary([solve(task, time_limit=60) for task in known_tasks(*names.split())])] for names in groups]
    print_table(["Suite", "Proven", "Median", "Slowest"], rows)
    print(f"Peak memory, with every network loaded: {peak_gigabytes():.2f} GB\n")


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def run_peer(program, task, limit, folder):
    model = Path(folder, f"{task.model.parent.name}-{task.model.name}.maxspn")
    if not model.exists():
        spn.save(load(task.model), model)
        header, nodes = model.read_text().split("\n", 1)
        model.write_text(header.replace("1", "2") + "\n" + nodes)  # The peer crashes on a variable of one state.
    command = [program, model, ",".join(task.row), str(round(limit))]
    value, seconds = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
    assert seconds >= limit or abs(value - task.log_value) < 1e-6, task
    return seconds if seconds < limit else np.inf


def baseline(options):
    tasks = [task for task in known_tasks("zoo") if load(task.model).sizes.max() == 2]
    times, exact = {}, ["search", "maxsearch-fc", "maxsearch-mc"]
    for method in exact if options.plot else exact[:2]:
        limit = options.seconds if method == "search" or not options.peer else min(options.seconds, 1)
        results = [solve(task, method=method, time_limit=limit) for task in tasks]
        times[method] = np.array([seconds if answer.status == "optimal" else np.inf for answer, seconds in results])
    if options.peer:
        with tempfile.TemporaryDirectory() as folder:
            times["peer"] = np.array([run_peer(options.peer, task, options.seconds, folder) for task in tasks])
    name = "peer" if options.peer else "maxsearch-fc"
    finished = np.isfinite(times[name])
    ratios = (times[name] / times["search"])[finished]
    figures = f"{np.exp(np.log(ratios).mean()):.0f}x", f"{ratios.min():.1f}x"
    header = ["Baseline", f"Finishes in {options.seconds:g} s", "Geometric mean", "Least"]
    print_table(header, [[name, f"{finished.sum()} of {len(tasks)}", *figures]])
    rows = []
    for method in "max-product", "argmax-product":
        for local in False, True:
            results = [solve(task, method=method, local_search=local) for task in tasks]
            right = [answer.log_value > task.log_value - 1e-7 for (answer, _), task in zip(results, tasks, strict=True)]
            label = method + " with local search" * local
            times[label] = np.where(right, [seconds for _, seconds in results], np.inf)
            rows.append([label, f"{sum(right)} of {len(tasks)}", *summary(results)])
    print_table(["Heuristic", "Right", "Proven", "Median", "Slowest"], rows)
    if options.plot:
        plot(times, options)


def plot(times, options):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    labels = {"search": "search (the default)", "peer": "MaxSearch in Go (ExactFCnOnS)"}
    for method, seconds in times.items():
        solved, is_heuristic = np.sort(seconds[np.isfinite(seconds)]), "product" in method
        style = {"linestyle": ":" if is_heuristic else "-", "linewidth": 3 if method == "search" else 1.5}
        axes.step(solved, np.arange(1, len(solved) + 1), where="post", label=labels.get(method, method), **style)
    axes.set(xscale="log", xlabel="seconds for a task", ylabel=f"tasks solved, of {len(times['search'])}")
    figure.legend(loc="outside right upper", title="dotted: right, proven or not", fontsize=8, title_fontsize=8)
    figure.savefig(options.plot, dpi=100)


def light_constraints(rng, names):
    pick = functools.partial(rng.sample, names)
    return [
        f"{' + '.join(names)} >= {rng.randint(len(names) // 6, len(names) // 3)}",
        "{} + 2*{} - {} <= 1".format(*pick(3)),
        "{} + {} + {} == 2".format(*pick(3)),
        "{} -> ~{}".format(*pick(2)),
        "({} & {}) | ({} ^ {})".format(*pick(4)),
    ]


def heavy_constraints(rng, names):
    pick, weights = functools.partial(rng.sample, names), [rng.randint(1, 9) for _ in range(12)]
    real = " ".join(f"{rng.uniform(-3, 5):+.2f}*{name}" for name in pick(len(names) // 2))
    return [
        f"{' + '.join(names)} >= {rng.randint(len(names) // 6, len(names) // 3)}",
        " + ".join(map("{}*{}".format, weights, pick(12))) + f" == {sum(weights[:5])}",
        f"0 {real} <= {rng.uniform(-2, 3):.2f}",
        "({} ^ {}) & ({} -> ~{})".format(*pick(4)),
        "({} & {}) | ({} & ~{} & {})".format(*pick(5)),
    ]


def constraints(_):
    tasks = [task for task in known_tasks("zoo") if 30 <= task.row.count("?") <= 60]
    tasks, rng, rows = [task for task in tasks if load(task.model).sizes.max() == 2], random.Random(2027), []
    for label, draw in (
        ("One count, four short", light_constraints),
        ("Three long rows, two formulas", heavy_constraints),
    ):
        results = []
        for task in [tasks[0], *tasks]:
            network = load(task.model)
            where = draw(rng, [name for name, field in zip(network.names, task.row, strict=True) if field == "?"])
            answer, seconds = timed(spn.maximize, network, **task.named(network.names), where=where, time_limit=10)
            results.append((answer, seconds))
        feasible = [result for result in results[1:] if result[0].status != "infeasible"]
        rows.append([label, *summary(feasible)])
    print_table(["Five constraints", "Proven", "Median", "Slowest"], rows)


def many_constraints(rng, names):
    """Four kinds of constraint that the free optimum breaks in many places."""
    groups = [names[first : first + 4] for first in range(0, len(names) - 3, 4)]
    budget = " + ".join(f"{rng.randint(1, 1000)}*{name}" for name in names)
    return {
        "One of each four variables": [f"{' + '.join(group)} == 1" for group in groups],
        "As many clauses as variables": [
            " | ".join(rng.choice(["", "~"]) + name for name in rng.sample(names, 3)) for _ in names
        ],
        "A formula on each four variables": ["({0} & {1}) | (~{0} & {2} & {3})".format(*group) for group in groups],
        "A weighted total of at least 30%": [f"{budget} >= {150 * len(names)}"],
    }


def many(options):
    networks = [load(path) for path in sorted({task.model for task in known_tasks("zoo")})]
    networks = [network for network in networks if set(network.sizes) == {2} and len(network.sizes) > 30][::3]
    answers, rng = collections.defaultdict(list), random.Random(2027)
    for network in networks:
        for label, where in many_constraints(rng, network.names).items():
            for method in "search", "milp":
                answers[label, method].append(
                    spn.maximize(network, where=where, method=method, time_limit=options.seconds)
                )
    rows = []
    for (label, method), found in answers.items():
        gaps = [np.inf if answer.assignment is None else answer.log_bound - answer.log_value for answer in found]
        proven = sum(answer.status == "optimal" for answer in found)
        rows.append([label, method, f"{proven} of {len(found)}", np.isfinite(gaps).sum(), f"{np.median(gaps):.1f}"])
    print_table(["Constraints", "Method", "Proven", "Answered", "Median gap, nats"], rows)


def batch(_):
    path = DATA / "models" / "deeprob" / "nltcs.json"
    table = np.loadtxt(DATA / "tables" / "nltcs.train.data", delimiter=",")[:10_000]
    table[np.random.default_rng(0).random(table.shape) < 0.5] = np.nan
    network, rows = load(path), []
    for jobs in 1, 2:
        spn.maximize_rows(network, table, jobs=jobs)
        answers, seconds = timed(spn.maximize_rows, network, table, jobs=jobs)
        rows.append([f"search, {jobs} core" + "s" * (jobs > 1), f"{len(table) / seconds:,.0f}"])
        rows[-1].append(f"{(answers.status == 'optimal').mean():.1%}")
    try:
        from deeprob.spn.algorithms.inference import mpe
        from deeprob.spn.structure.io import load_spn_json
    except ImportError:
        print("DeeProb-kit is not installed, and is skipped.")
    else:
        graph = json.loads(path.read_text())
        with tempfile.NamedTemporaryFile("w") as file:  # NetworkX has renamed the key since the file was made.
            json.dump(graph | {"edges": graph["links"]}, file)
            file.flush()
            root = load_spn_json(file.name)
        filled, seconds = min((timed(mpe, root, table.astype(np.float32)) for _ in range(3)), key=lambda run: run[1])
        right = spn.log_probability(network, filled, raw=True) > answers.log_value - 1e-7
        rows.append(["DeeProb-kit `mpe`, 1 core", f"{len(table) / seconds:,.0f}", f"{right.mean():.1%}"])
    print_table(["10,000 rows of nltcs, half hidden", "Rows a second", "Optimal"], rows)


def random_chain(steps, hidden, observed, concentration):
    rng, builder, below = np.random.default_rng(0), spn.Builder(), []
    for step in range(steps):
        leaves = [builder.categorical(step, row) for row in rng.dirichlet([concentration] * observed, hidden)]
        parts = [builder.product(pair) for pair in zip(leaves, below, strict=True)] if below else leaves
        rows = rng.dirichlet([concentration] * hidden, hidden if step < steps - 1 else 1)
        below = [builder.sum(parts, row) for row in rows]
    return builder.build()


def flat_mixture(variables, components):
    """Its components are nearly alike, which is the hard case."""
    rng, builder = np.random.default_rng(0), spn.Builder()
    tables = rng.dirichlet([5, 5], (components, variables))
    parts = [builder.product([builder.categorical(*leaf) for leaf in enumerate(rows)]) for rows in tables]
    return builder.build(builder.sum(parts, np.ones(components) / components))


def mixtures(options):
    networks = {
        "Three hidden trees on dna, 180 variables": load(DATA / "large" / "dna-hclt3.json"),
        "Chain of 50 steps, 16 hidden and 20 observed states": random_chain(50, 16, 20, 1.0),
        "Chain of 100 steps, 32 hidden and 20 observed states": random_chain(100, 32, 20, 0.2),
        "Flat mixture of 100 components, 50 variables": flat_mixture(50, 100),
        "Flat mixture of 200 components, 60 variables": flat_mixture(60, 200),
        "Flat mixture of 500 components, 100 variables": flat_mixture(100, 500),
    }
    spn.maximize(flat_mixture(50, 100))
    rows = []
    for label, network in networks.items():
        answer, seconds = timed(spn.maximize, network, time_limit=options.seconds)
        gap = answer.log_bound - answer.log_value
        rows.append([label, answer.status, f"{answer.log_value:.3f}", f"{gap:.2f}", f"{seconds:.2f}"])
    print_table(["Network", "Status", "Log value", "Gap", "Seconds"], rows)


def digits(options):
    rows = []
    for levels, hidden in (2, slice(392, 784)), (256, slice(392, 420)):
        training, held_out = circuits.digits(levels)
        network, table = circuits.learn(training, levels, 32, 25), held_out[:100].astype(float)
        table[:, hidden] = np.nan
        runs = [timed(spn.maximize_rows, network, row[np.newaxis], time_limit=options.seconds) for row in table]
        rows.append([levels, hidden.stop - hidden.start, *summary([(answers[0], took) for answers, took in runs])])
    print_table(["Grey levels", "Pixels hidden", "Proven", "Median", "Slowest"], rows)


def cores(_):
    edges = np.triu(np.random.default_rng(0).random((300, 300)) < 0.5, 1)
    networks = {
        "Flat mixture of 500 components, 100 variables": flat_mixture(100, 500),
        "Independent set, 300 vertices": spn.graphs.independent_set_network(edges | edges.T),
    }
    spn.maximize(flat_mixture(50, 100), jobs=2)
    rows = []
    for label, network in networks.items():
        (first, one), (second, two) = (timed(spn.maximize, network, jobs=jobs) for jobs in (1, 2))
        assert first.status == second.status == "optimal" and abs(first.log_value - second.log_value) < 1e-9
        rows.append([label, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}"])
    print_table(["Task", "One core", "Two cores", "Ratio"], rows)


def write_huge(build, arguments, path):
    spn.save(build(*arguments), path)


def solve_huge(path):
    start = time.perf_counter()
    network = spn.load(path)
    loaded = time.perf_counter() - start
    answer = spn.maximize(network, time_limit=10)
    gap = f"{answer.status}, gap {answer.log_bound - answer.log_value:.3g}"
    return [repr(network)[10:-1], f"{loaded:.1f} s", f"{answer.seconds:.1f} s", gap, f"{peak_gigabytes():.1f} GB"]


def huge(_):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.spn")
        for shape in (hidden_chain, (100_000, 4)), (hidden_chain, (9_000, 32)), (binary_tree, (10_000_000,)):
            alone(write_huge, *shape, path)
            rows.append(alone(solve_huge, path))
    print_table(["Network", "Loading", "Solving (limit 10 s)", "Result", "Peak"], rows)


def commands(_):
    rows, example = [], Path(__file__).parents[2] / "docs" / "example.spn"
    for command, *extra in ["map"], ["map", "--method", "milp"], ["map", "--where", "x0 + x1 <= 1"], ["info"]:
        first, later = measure.first_and_later(command, example, *extra)
        rows.append(
            [f"`{shlex.join(['spn', command, 'docs/example.spn', *extra])}`", f"{first:.1f} s", f"{later:.2f} s"]
        )
    print_table(["Command", "First run", "Later"], rows)


if __name__ == "__main__":
    everything = suites, baseline, constraints, many, batch, huge, commands, mixtures, digits, cores
    parts = {part.__name__: part for part in everything}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--peer")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--plot")
    options = parser.parse_args()
    solve(known_tasks("count")[0])
    for name in options.parts or parts:
        parts[name](options)
