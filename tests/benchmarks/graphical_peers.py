"""Other solvers of Bayesian and Markov networks. Each returns its seconds without loading, or None if it gave up."""

import multiprocessing
import re
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.measure import timed

SECONDS, BYTES = 10, 6 << 30


def limit_process(seconds=SECONDS + 1):
    signal.alarm(seconds)  # A limit on processor time would make its clock coarse.
    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def apart(function, *arguments, seconds=SECONDS + 1):
    """Call in a process of its own, which may run out of time or memory."""

    def run():
        limit_process(seconds)
        sender.send(function(*arguments))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return None
    finally:
        process.join()


def write_task(folder, model, evidence, query):
    """Write UAI files. Of a Bayesian network they keep only the ancestors of the task, in the order of the model."""
    given = {model.index(name): model.variables[model.index(name)].find(state) for name, state in evidence.items()}
    asked, scopes = [*map(model.index, query)], model.scopes
    kept = [*given, *asked] if model.is_bayesian else list(range(len(model.sizes)))
    for variable in kept if model.is_bayesian else ():
        kept += set(scopes[variable]).difference(kept)
    number = {variable: at for at, variable in enumerate(sorted(kept))}
    factors = list(number) if model.is_bayesian else range(len(scopes))
    tables = np.split(model.factors.table, model.factors.table_start[1:])
    files = {
        "uai": [
            ["BAYES" if model.is_bayesian else "MARKOV"],
            [len(number)],
            model.sizes[list(number)],
            [len(factors)],
            *([len(scopes[f]), *map(number.get, scopes[f])] for f in factors),
            *([len(tables[f]), *tables[f].tolist()] for f in factors),
        ],
        "uai.evid": [[len(given)], *([number[variable], state] for variable, state in given.items())],
        "query": [[len(asked), *map(number.get, asked)]],
    }
    for suffix, lines in files.items():
        Path(folder, f"task.{suffix}").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    return [f"{folder}/task.{suffix}" for suffix in files]


def merlin(program, algorithm, model, evidence, query):
    """Return its log value too. RBFAOO's mini-buckets get as many variables as make about 65,000 cells."""
    width = round(16 / np.log2(model.sizes[model.sizes > 1]).mean())
    options = ["-H", "jt"] if algorithm == "yuan" else ["-H", "wmb-mm", "-i", str(width), "-C", "100m"]
    with tempfile.TemporaryDirectory() as folder:
        network, given, asked = write_task(folder, model, evidence, query)
        command = [program, "-a", algorithm, *options, "-f", network, "-x", given, "-M", asked, "-F", "uai", "-s", "1"]
        printed = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_process, check=False).stdout
    found = re.search(r"Status:\s+success.*Time elapsed:\s+(\S+).*Solution:\s+\S+ \((\S+)\)", printed, re.DOTALL)
    if not found or float(found[1]) > SECONDS:
        return None
    is_apart = algorithm == "rbfaoo" and "Search done" in printed  # It then leaves out the tables that are constant.
    constant = float(re.search(r"Global constant:\s+(\S+)", printed)[1]) if is_apart else 1.0
    return float(found[1]), float(found[2]) + np.log(constant)


def toulbar2(model, evidence, query, firsts=None):
    """Return its states too. With `firsts`, exactly so many variables of the query take their first state."""
    import pytoulbar2

    def search(solver):
        try:
            if firsts is not None:
                solver.AddGeneralizedLinearConstraint([(model.index(name), 0, 1) for name in query], "==", firsts)
        except solver.Contradiction:
            return None
        return solver.Solve()

    def solve(path):
        results = []
        while len(results) < 3 and sum(seconds for seconds, _ in results) < 1:
            solver = pytoulbar2.CFN(resolution=7)
            solver.Read(path)  # It finds the evidence beside it.
            found, seconds = timed(search, solver)
            results.append((seconds, found and list(found[0])))
        return min(results) if min(results)[0] <= SECONDS else None

    with tempfile.TemporaryDirectory() as folder:
        return apart(solve, write_task(folder, model, evidence, query)[0], seconds=SECONDS + 2)


def to_pyagrum(model):
    import pyagrum

    network, tables = pyagrum.BayesNet(), np.split(model.factors.table, model.factors.table_start[1:])
    for variable in model.variables:
        network.add(pyagrum.LabelizedVariable(variable.name, "", [*map(str, variable.states)]))
    for child, scope in enumerate(model.scopes):
        for parent in scope[-2::-1]:
            network.addArc(parent, child)
        network.cpt(child).fillWith(tables[child].tolist())
    return network


def pyagrum_marginals(network, rows, seconds):
    """Return the seconds a row, over as many rows as fit in `seconds`, and the last row's number and marginals."""
    import pyagrum

    def answer(row):
        engine.setEvidence(row)
        engine.makeInference()
        return [engine.posterior(node) for node in range(network.size())]

    pyagrum.setNumberOfThreads(1)
    engine, total = timed(pyagrum.LazyPropagation, network)
    for done, row in enumerate(rows, 1):
        found, taken = timed(answer, row)
        if (total := total + taken) > seconds or done == len(rows):
            return total / done, done - 1, np.concatenate([tensor.toarray() for tensor in found])
    return None


def pyagrum_loading(path):
    import pyagrum

    try:
        return timed(pyagrum.loadBN, str(path), repeats=5)[1]
    except pyagrum.GumException:
        return None
