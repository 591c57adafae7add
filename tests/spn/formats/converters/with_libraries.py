"""Converted circuits give the log-likelihoods of the libraries that trained them. This needs torch, so it runs apart:

pip install libcirkit pyjuice spflow
pytest tests/spn/formats/converters/with_libraries.py
"""

import pickle
import re

import cirkit.symbolic.functional as operators
import numpy as np
import pyjuice
import pytest
import torch
from cirkit import pipeline
from cirkit.templates import data_modalities, pgms, utils
from pyjuice import distributions, structures
from spflow import learn
from spflow.meta import Scope
from spflow.modules import einsum, leaves, ops, products, sums
from spflow.modules.wrapper import ImageWrapper
from spflow.utils.model_manager import save_model
from spflow.zoo import NaiveBayes, hclt
from spflow.zoo.conv import ConvPc
from spflow.zoo.einet import Einet
from spflow.zoo.rat import RatSPN

import spn

SIDE = 4
WIDTH = SIDE * SIDE


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def draw(states, width=WIDTH, rows=40):
    return torch.randint(states, (rows, width)) if states else torch.randn(rows, width)


def check(network, rows, expected):
    found = spn.log_probability(network, rows.double().numpy(), raw=True)
    assert found == pytest.approx(expected.detach().flatten().numpy(), rel=1e-5, abs=1e-4)


def train(module, log_likelihoods):
    """One step, so that the numbers are no longer those of the start."""
    optimizer = torch.optim.Adam(module.parameters(), lr=0.1)
    (-log_likelihoods.mean()).backward()
    optimizer.step()


def follow_advice(path):
    """Run the Python in the message that refuses a file."""
    with pytest.raises(spn.InputError) as refusal:
        spn.load(path)
    [code] = re.findall(r"spn\.save\(.*", str(refusal.value))
    names = {"spn": spn, "pyjuice": pyjuice, "pickle": pickle, "FILE": str(path)}
    exec(code.replace('"model.npz"', repr(str(path.with_suffix(".npz")))), names)
    return spn.load(path.with_suffix(".npz"))


def image_circuit(graph="quad-graph", inputs="categorical", layers="cp", **keywords):
    sizes = {"num_input_units": 3, "num_sum_units": 3}
    data = {"data": draw(256)} if graph == "chow-liu-tree" else {}
    return data_modalities.image_data(
        (1, SIDE, SIDE), graph, input_layer=inputs, sum_product_layer=layers, **sizes, **data, **keywords
    )


def compiled(circuit, fold=True, optimize=True):
    context = pipeline.PipelineContext(backend="torch", semiring="lse-sum", fold=fold, optimize=optimize)
    return context, context.compile(circuit)


@pytest.mark.parametrize("layers", ["cp", "cp-t", "tucker"])
@pytest.mark.parametrize(
    "graph", ["quad-graph", "quad-tree-2", "quad-tree-4", "random-binary-tree", "poon-domingos", "chow-liu-tree"]
)
def test_cirkit_region_graphs(graph, layers):
    context, module = compiled(circuit := image_circuit(graph, layers=layers))
    train(module, module(rows := draw(256)))
    check(spn.from_cirkit(circuit, context), rows, module(rows))


@pytest.mark.parametrize("flags", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize(("inputs", "states"), [("categorical", 256), ("binomial", 256), ("gaussian", 0)])
def test_cirkit_inputs(inputs, states, flags):
    context, module = compiled(image_circuit(inputs=inputs), *flags)
    rows = draw(states) // 2 + 64 if inputs == "binomial" else draw(states)
    check(spn.from_cirkit(module, context), rows, module(rows))


def test_cirkit_tables_chains_and_the_default_context():
    kinds = [{"name": "categorical", "args": {"num_categories": 3}}, {"name": "gaussian", "args": {}}] * 2
    table = data_modalities.tabular_data(
        num_features=4, input_layers=kinds, num_input_units=3, sum_product_layer="cp", num_sum_units=4
    )
    chain = pgms.hmm([2, 0, 1, 3], num_latent_states=3, input_layer_kwargs={"num_categories": 3})
    for circuit in table, chain:
        module = pipeline.compile(circuit)
        check(spn.from_cirkit(circuit), rows := draw(3, 4), module(rows.float()))


@pytest.mark.parametrize(("inputs", "states"), [("categorical", 256), ("gaussian", 0)])
def test_cirkit_products_of_circuits(inputs, states):
    first, second = (image_circuit("quad-tree-2", inputs) for _ in range(2))
    context, module = compiled(product := operators.multiply(first, second))
    check(spn.from_cirkit(product, context), rows := draw(states) / (1 if states else 4), module(rows))


def test_cirkit_classes_and_checkpoints(tmp_path):
    _, trained = compiled(image_circuit(num_classes=3))
    torch.save(trained.state_dict(), tmp_path / "model.pt")
    with pytest.raises(spn.InputError, match=r"load it into its model in Python, pass that to spn\.from_cirkit"):
        spn.load(tmp_path / "model.pt")
    context, module = compiled(image_circuit(num_classes=3))
    module.load_state_dict(torch.load(tmp_path / "model.pt"))
    check(spn.from_cirkit(module, context, output=2), rows := draw(256), trained(rows)[..., 2])
    with pytest.raises(spn.InputError, match="3 outputs"):
        spn.from_cirkit(module, context)


def test_cirkit_refusals():
    signed = image_circuit(sum_weight_param=utils.Parameterization(activation="none", initialization="normal"))
    summed = operators.integrate(image_circuit())
    for circuit, message in (signed, "SumLayer: the weight -"), (summed, "ConstantValueLayer: this kind"):
        with pytest.raises(spn.InputError, match=message):
            spn.from_cirkit(circuit, compiled(circuit)[0])
    with pytest.raises(spn.InputError, match="did not compile"):
        spn.from_cirkit(image_circuit())


def test_the_guides_example(docs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec((docs / "circuits.md").read_text().split("```py\n")[1].split("```")[0], names := {})
    assert (names["answer"].status, [*names["answer"].assignment]) == ("optimal", ["x12", "x13", "x14", "x15"])


def spflow_leaf(kind="Categorical", scope=range(WIDTH), channels=3, repetitions=2):
    extra = {"Categorical": {"K": 4}, "CLTree": {"K": 4}, "Binomial": {"total_count": torch.tensor(3)}}.get(kind, {})
    return getattr(leaves, kind)(Scope(list(scope)), out_channels=channels, num_repetitions=repetitions, **extra)


def spflow_by_hand():
    halves = [spflow_leaf(scope=range(first, WIDTH, 2), repetitions=1) for first in (1, 0)]
    joined = [einsum.EinsumLayer(halves, 2), einsum.LinsumLayer(halves, 2)]
    split = ops.SplitByIndex(sums.ElementwiseSum(joined, out_channels=2), [[0, 5, 2, 7], [6, 1, 4, 3]])
    return sums.Sum(products.Product(products.OuterProduct(split)), out_channels=1)


SPFLOW_MODELS = {
    "rat": lambda: RatSPN([spflow_leaf()], 2, 3, 2, depth=1),
    "rat, outer": lambda: RatSPN([spflow_leaf()], 1, 3, 2, depth=3, outer_product=True),
    "einsum": lambda: Einet([spflow_leaf()], 1, 4, 3, depth=3, num_repetitions=2, layer_type="einsum"),
    "linsum": lambda: Einet([spflow_leaf()], 3, 4, 3, depth=2, num_repetitions=2, structure="bottom-up"),
    "convolutions": lambda: ConvPc(spflow_leaf(repetitions=1), SIDE, SIDE, 3, depth=2, use_sum_conv=True),
    "padded": lambda: ConvPc(spflow_leaf(scope=range(36), repetitions=1), 6, 6, 3, depth=3),
    "naive bayes": lambda: NaiveBayes(spflow_leaf(repetitions=1), num_classes=3),
    "hidden trees": lambda: hclt.learn_hclt_categorical(draw(4), num_hidden_cats=3, num_trees=2, init="random"),
    "cutset": lambda: learn.learn_cnet(draw(4, rows=200).float(), cardinalities=4, min_instances_slice=60),
    "learned": lambda: learn.learn_spn(draw(0, 4, 150).cumsum(1), spflow_leaf("Normal", range(4), 1, 1)),
    "by hand": spflow_by_hand,
}


@pytest.mark.parametrize("name", SPFLOW_MODELS)
def test_spflow_structures(name):
    model = SPFLOW_MODELS[name]()
    rows = draw(4, len(model.scope.query)).float()
    if name != "cutset":  # A step would leave its trees' tables unnormalised.
        train(model, model.log_likelihood(rows))
    rows[20:][torch.rand(rows[20:].shape) < 0.3] = torch.nan
    check(network := spn.from_spflow(model), rows, model.log_likelihood(rows).sum(1))
    if name != "learned":  # Its variables are continuous.
        worlds = rows[:1].repeat(16, 1)
        worlds[:, :2] = torch.cartesian_prod(torch.arange(4), torch.arange(4))
        answer = spn.maximize(network, evidence={f"x{at}": int(rows[0, at]) for at in range(2, rows.shape[1])})
        assert answer.log_value == pytest.approx(model.log_likelihood(worlds).sum(1).max().item(), rel=1e-5)


@pytest.mark.parametrize(("kind", "states"), [("Bernoulli", 2), ("Binomial", 4), ("Normal", 0)])
def test_spflow_leaves_and_pickles(kind, states, tmp_path):
    save_model(model := Einet([spflow_leaf(kind)], 1, 3, 3, 2, 2), tmp_path / "model.pkl")
    check(follow_advice(tmp_path / "model.pkl"), rows := draw(states).float(), model.log_likelihood(rows))
    check(spn.from_spflow(ImageWrapper(model, 1, SIDE, SIDE)), rows, model.log_likelihood(rows))


def test_spflow_outputs_and_refusals():
    leaf, rows = spflow_leaf(), draw(4).float()
    check(spn.from_spflow(leaf, output=3), rows, leaf.log_likelihood(rows).sum(1).flatten(1)[:, 3])
    with pytest.raises(spn.InputError, match="Poisson: this kind"):
        spn.from_spflow(products.Product(spflow_leaf("Poisson")))


def pyjuice_log_likelihoods(root, rows):
    """PyJuice evaluates only on CUDA. Without it, follow its own dense matrices and torch's distributions."""
    if torch.cuda.is_available():
        return pyjuice.compile(root).to("cuda")(rows.cuda()).cpu()
    logs = {}
    for nodes in root:
        source, below = nodes.get_source_ns(), [logs[own] for own in nodes.chs]
        if nodes.is_input():
            numbers = source.get_params().reshape(nodes.num_nodes, -1)
            arguments = {"Categorical": [numbers]}.get(nodes.dist.get_signature(), numbers.T)
            kind = getattr(torch.distributions, nodes.dist.get_signature().replace("Gaussian", "Normal"))
            logs[nodes] = kind(*arguments).log_prob(rows[:, nodes.scope.to_list()].float())
        elif nodes.is_sum():
            logs[nodes] = (torch.cat(below, 1)[:, None] + source.get_params(as_matrix=True).log()).logsumexp(2)
        else:
            size = nodes.block_size if nodes.is_block_sparse() else 1
            picked = nodes.edge_ids.repeat_interleave(size, 0) * size + (torch.arange(nodes.num_nodes) % size)[:, None]
            logs[nodes] = sum(own[:, picked[:, at]] for at, own in enumerate(below))
    return logs[root]


def pyjuice_by_hand():
    with pyjuice.set_block_size(2):
        a, b = (pyjuice.inputs(at, num_node_blocks=3, dist=distributions.Categorical(4)) for at in range(2))
        blocks = pyjuice.multiply(a, b, edge_ids=torch.tensor([[0, 2], [1, 1], [1, 0]]))
        single = pyjuice.multiply(a, b, edge_ids=torch.randint(6, (6, 2)), sparse_edges=True)
        edges = torch.tensor([[1, 0, 1, 2, 1, 0], [5, 1, 0, 2, 4, 3]])
        middle = pyjuice.summate(blocks, single, num_node_blocks=3, edge_ids=edges)
    return pyjuice.summate(pyjuice.multiply(middle), num_node_blocks=1, block_size=1)


FOUR = {"input_dist": distributions.Categorical(4)}
PYJUICE_MODELS = {
    "hidden tree": (4, lambda: structures.HCLT(draw(4).float(), 12, **FOUR)),
    "tied": (4, lambda: structures.HCLT(draw(4).float(), 4, tie_input_params=True, **FOUR)),
    "chain": (4, lambda: structures.HMM(WIDTH, 6, 4)),
    "gaussian": (0, lambda: structures.GeneralizedHMM(WIDTH, 4, False, input_dist=distributions.Gaussian(0.0, 1.0))),
    "bernoulli": (2, lambda: structures.RAT_SPN(WIDTH, 4, 2, 3, input_dist=distributions.Bernoulli())),
    "poon-domingos": (4, lambda: structures.PD((SIDE, SIDE), 4, split_intervals=2, **FOUR)),
    "with trees": (256, lambda: structures.PDHCLT(draw(256).float(), (SIDE, SIDE), 4, split_intervals=2)),
    "by hand": (4, pyjuice_by_hand),
}


@pytest.mark.parametrize("name", PYJUICE_MODELS)
def test_pyjuice_structures_and_files(name, tmp_path):
    states, make = PYJUICE_MODELS[name]
    (root := make()).init_parameters()
    rows = draw(states, len(root.scope))
    check(network := spn.from_pyjuice(root), rows, expected := pyjuice_log_likelihoods(root, rows))
    assert spn.log_probability(network, np.full(rows.shape, np.nan), raw=True) == pytest.approx(0, abs=1e-4)
    pyjuice.save(str(tmp_path / "model.jpc"), root)
    check(follow_advice(tmp_path / "model.jpc"), rows, expected)


def test_pyjuice_literals():
    literals = [pyjuice.inputs(0, num_node_blocks=1, dist=distributions.Literal(lit)) for lit in (True, False)]
    root = pyjuice.summate(*literals, num_node_blocks=1, params=torch.tensor([0.25, 0.75]))
    check(spn.from_pyjuice(root), torch.tensor([[1], [0]]), torch.tensor([0.25, 0.75]).log())


def test_pyjuice_refusals():
    logistic = structures.RAT_SPN(4, 2, 1, 1, input_dist=distributions.DiscreteLogistic((-1, 1), 4))
    for root, message in (logistic, "a DiscreteLogistic cannot"), (structures.HMM(3, 2, 2), "no parameters yet"):
        with pytest.raises(spn.InputError, match=message):
            spn.from_pyjuice(root)
