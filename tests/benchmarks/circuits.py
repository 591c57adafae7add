"""Time dense layers beside cirkit, and the conversion of hidden trees. All but `learning` need the libraries.

python -m tests.benchmarks.circuits {learning,epochs,conversion}
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np

import spn
from spn.learning.em import iterate
from spn.model.leaves.prior import make_prior
from tests.benchmarks.loading import alone, hidden_chain, load
from tests.benchmarks.measure import print_table, timed
from tests.shared_data import DATA

PIXELS = 784


def digits(levels):
    """Return 4,500 digits to learn from, and 500 others."""
    table = np.loadtxt(DATA / "large" / "mnist_5k.csv.gz", delimiter=",", usecols=range(PIXELS), dtype=np.int64)
    return np.split(table[np.random.default_rng(0).permutation(len(table))] * levels // 256, [4500])


def learn(table, levels, states, steps):
    return spn.learn(table, types=range(levels), structure="hclt", hidden_states=states, em_steps=steps)


def warm_up():
    table = digits(2)[0][:200, 300:320]
    spn.log_probability(learn(table, 2, 32, 2), table)


def learning(_):
    warm_up()
    for levels in 2, 256:
        training, held_out = digits(levels)
        network, seconds = timed(learn, training, levels, 32, 25)
        yield levels, f"{seconds:.1f}", f"{spn.log_probability(network, held_out).mean():.2f}"


def cirkit_tree(table, levels, states, layers):
    """A hidden Chow-Liu tree. With `cp-t` each product is followed by sums, and with `cp` each of its factors is."""
    import torch
    from cirkit.pipeline import PipelineContext
    from cirkit.templates import utils
    from cirkit.templates.region_graph import ChowLiuTree

    torch.set_num_threads(1)
    torch.manual_seed(0)
    binary = torch.from_numpy(table[:1000] * 2 // levels)
    graph = ChowLiuTree(binary, "categorical", num_categories=2, chunk_size=10)  # All rows at once take gigabytes.
    circuit = graph.build_circuit(
        input_factory=utils.name_to_input_layer_factory("categorical", num_categories=levels),
        sum_weight_factory=utils.parameterization_to_factory(utils.Parameterization(activation="softmax")),
        sum_product=layers,
        num_input_units=states,
        num_sum_units=states,
    )
    context = PipelineContext(backend="torch", semiring="lse-sum", fold=True, optimize=True)
    return context.compile(circuit), context


def epochs(options):
    """Both sides run the very same circuit: cirkit's, and its conversion."""
    import torch

    warm_up()
    table = digits(2)[0]
    rows, cells = torch.from_numpy(table), table.astype(np.float64)
    module, context = cirkit_tree(table, 2, options.states, "cp-t")
    network, optimizer = spn.from_cirkit(module, context), torch.optim.Adam(module.parameters(), lr=0.01)
    prior = make_prior(network.variables, cells, 0.1)

    def train(batch):
        for part in rows.split(batch):
            optimizer.zero_grad()
            (-module(part).mean()).backward()
            optimizer.step()

    def score(batch):
        with torch.no_grad():
            return torch.cat([module(part) for part in rows.split(batch)])

    assert np.allclose(score(512).flatten(), spn.log_probability(network, table), rtol=1e-5)
    for work, ours, theirs in (
        ("An epoch", lambda: iterate(network, cells, prior, 1), train),
        ("Log-likelihoods", lambda: spn.log_probability(network, table), score),
    ):
        own = min(timed(ours)[1] for _ in range(3))
        seconds, batch = min((timed(theirs, batch)[1], batch) for batch in options.batches)
        yield work, options.states, f"{own:.2f}", f"{seconds:.2f}", batch, f"{seconds / own:.1f}"


def convert(library, states, path):
    table = digits(256)[0]
    spn.save(hidden_chain(3, 2), path.with_name("small.npz"))
    if library == "cirkit":
        converter, arguments = spn.from_cirkit, cirkit_tree(table, 256, states, "cp")
    else:
        import pyjuice
        import torch

        torch.set_num_threads(1)
        root = pyjuice.structures.HCLT(torch.from_numpy(table[:500]).float(), states, num_bins=4)
        root.init_parameters()
        converter, arguments = spn.from_pyjuice, [root]
    network, seconds = timed(converter, *arguments)
    spn.save(network, path)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def conversion(options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        for library in "cirkit", "PyJuice":
            seconds, peak = alone(convert, library, options.states, path)
            edges, *loading = alone(load, path, path.with_name("small.npz"))
            figures = (f"{figure:.1f}" for figure in (seconds, peak, *loading))
            yield library, f"{edges:,}", f"{path.stat().st_size / 1e6:.0f}", *figures


HEADERS = {
    learning: ["Grey levels", "Seconds", "Held-out log-likelihood"],
    epochs: ["Work", "States", "spn, s", "cirkit, s", "Its best batch", "Ratio"],
    conversion: ["From", "Edges", "File, MB", "Converting, s", "Peak GB", "Loading, s", "Peak GB"],
}


def main():
    parts = {part.__name__: part for part in HEADERS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--states", type=int, default=32)
    parser.add_argument("--batches", type=int, nargs="+", default=[16, 64, 256], help="cirkit's sizes to try")
    options = parser.parse_args()
    print_table(HEADERS[parts[options.part]], parts[options.part](options))


if __name__ == "__main__":
    main()
