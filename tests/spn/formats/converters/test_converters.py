"""The converters on stand-ins for each library's objects, against arithmetic on their arrays. None needs torch.

`with_libraries.py` tests the real objects.
"""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom, norm

import spn
from spn.formats.converters import layering

rng = np.random.default_rng(0)
ROWS = np.array([*np.ndindex(3, 2)])
A, B = rng.dirichlet(np.ones(3), 4), rng.random(4)  # Four leaves for each variable.
LEFT, RIGHT = A[:, ROWS[:, 0]].T, np.where(ROWS[:, 1:], B, 1 - B)  # Their values, by row.
LOGITS = np.log(B / (1 - B))


class Tensor(np.ndarray):
    def __getattr__(self, name):
        if name not in ("detach", "cpu", "double", "numpy"):
            raise AttributeError(name)
        return lambda: self

    def is_complex(self):
        return np.iscomplexobj(self)


def tensor(values):
    return np.array(values).view(Tensor)


def stand_in(name, **attributes):
    return type(name, (SimpleNamespace,), {})(**attributes)


def values(network, rows=ROWS):
    return np.exp(spn.log_probability(network, rows, raw=True))


def juice_nodes(kind, numbers=None, source=None, chs=(), blocks=2, size=2, **rest):
    own = stand_in(kind, chs=chs, num_node_blocks=blocks, block_size=size, num_nodes=blocks * size, **rest)
    own.get_params, own.get_source_ns = lambda: None if numbers is None else tensor(numbers), lambda: source or own
    return own


def juice_inputs(variable, kind, numbers, **rest):
    return juice_nodes("InputNodes", numbers, scope=[variable], dist=stand_in(kind), **rest)


def test_pyjuice_blocks_ties_and_trained_numbers():
    tied = juice_inputs(1, "Bernoulli", None, source=juice_inputs(5, "Bernoulli", B))
    inputs = juice_inputs(0, "Categorical", A.ravel()), tied
    crossed = juice_nodes("ProdNodes", chs=inputs, edge_ids=tensor([[0, 1], [1, 0]]), is_block_sparse=lambda: True)
    picked = juice_nodes("ProdNodes", chs=inputs, edge_ids=tensor([[3, 0], [1, 1]]), is_block_sparse=lambda: False)
    weights, edges = np.zeros((3, 2, 2)), tensor([[1, 0, 1], [2, 1, 0]])
    root = juice_nodes("SumNodes", weights, chs=[crossed, picked], edge_ids=edges, ch_block_size=2)
    circuit = stand_in("TensorCircuit", root_ns=root, update_parameters=lambda: rng.random(out=weights))
    found = [values(spn.from_pyjuice(circuit if at == 0 else root, output=at)) for at in range(4)]
    first, second = np.split(LEFT * RIGHT[:, [2, 3, 0, 1]], 2, axis=1)
    third = LEFT[:, [3, 1]] * RIGHT[:, [0, 1]]
    assert found == pytest.approx(np.vstack((weights[1] @ second.T, weights[0] @ third.T + weights[2] @ first.T)))


def test_a_chain_may_be_deeper_than_pythons_stack():
    top = juice_inputs(0, "Gaussian", [1.0, 2.0], blocks=1, size=1)
    for _ in range(1500):
        top = juice_nodes("ProdNodes", chs=[top], size=1, edge_ids=tensor([[0]]), is_block_sparse=lambda: True)
    assert values(spn.from_pyjuice(top), [[0.5]]) == pytest.approx(norm.pdf(0.5, 1, 2))


def cirkit_layer(kind, *inputs, scope=(), total_count=None, **numbers):
    graphs = {name: SimpleNamespace(ref=lambda own=own: own) for name, own in numbers.items()}
    return stand_in(kind, inputs=inputs, scope=scope, total_count=total_count, params=graphs)


def from_cirkit(*outputs, **keywords):
    compiler = SimpleNamespace(compile_parameter=lambda numbers: lambda: tensor([numbers]))
    answers = {"has_symbolic": lambda _: False, "is_compiled": lambda _: True, "get_symbolic_circuit": None}
    circuit = SimpleNamespace(outputs=outputs, layer_inputs=lambda layer: layer.inputs)
    return spn.from_cirkit(circuit, SimpleNamespace(_compiler=compiler, **answers), **keywords)


CIRKIT_INPUTS = (
    cirkit_layer("CategoricalLayer", scope=[0], logits=np.log(A)),
    cirkit_layer("BinomialLayer", scope=[1], total_count=1, probs=B),
)


@pytest.mark.parametrize("zeros", [0, 0.3, 0.9, 1])
def test_cirkit_products_and_sums(zeros):
    weight = rng.random((2, 20)) * (rng.random((2, 20)) >= zeros)
    products = (cirkit_layer(kind, *CIRKIT_INPUTS) for kind in ("KroneckerLayer", "HadamardLayer"))
    network = from_cirkit(cirkit_layer("SumLayer", *products, weight=weight), output=1)
    terms = np.hstack(([*map(np.kron, LEFT, RIGHT)], LEFT * RIGHT))
    assert values(network) == pytest.approx(terms @ weight[1])


@pytest.mark.parametrize("p", [0, 1e-3, 0.5, 1])
def test_binomials_keep_rare_outcomes_possible(p):
    network = from_cirkit(cirkit_layer("BinomialLayer", scope=[0], total_count=255, probs=[p]))
    expected = binom.logpmf(np.arange(256), 255, p)
    found = spn.log_probability(network, np.arange(256)[:, np.newaxis], raw=True)
    assert found == pytest.approx(np.where(np.isinf(expected), expected, expected.clip(-708)))


def module(kind, inputs=None, **rest):
    inputs = type("ModuleList", (list,), {})(inputs) if isinstance(inputs, list) else inputs
    return stand_in(kind, inputs=inputs, out_shape=None, **rest)


def spflow_leaves():
    """Two features, with two channels and two repetitions."""
    plain, table = {"is_conditional": False}, SimpleNamespace(logits=tensor(np.log(A).reshape(1, 2, 2, 3)))
    left = module("Categorical", scope=SimpleNamespace(query=[0]), distribution=lambda: table, **plain)
    right = module("Bernoulli", scope=SimpleNamespace(query=[1]), logits=tensor(LOGITS.reshape(1, 2, 2)), **plain)
    return module("Cat", [left, right], dim=1)


@pytest.mark.parametrize(
    ("kind", "shape", "formula"),
    [
        ("EinsumLayer", (1, 3, 2, 2, 2), "nir,njr,forij->nor"),
        ("LinsumLayer", (1, 3, 2, 2), "nir,nir,fori->nor"),
        ("Sum", (1, 2, 3, 2), "nir,nir,fior->nor"),
    ],
)
def test_spflow_channels_and_repetitions(kind, shape, formula):
    weights, mixing = rng.random(shape), rng.random((1, 3, 2))
    below = module("Product" if kind == "Sum" else "SplitInterleaved", spflow_leaves(), num_splits=2)
    layer = module(kind, below, log_weights=tensor(np.log(weights)))
    model = module("Einet", root_node=module("RepetitionMixingLayer", layer, log_weights=tensor(np.log(mixing))))
    expected = (np.einsum(formula, LEFT.reshape(-1, 2, 2), RIGHT.reshape(-1, 2, 2), weights) * mixing).sum(axis=2)
    assert values(spn.from_spflow(model, output=2)) == pytest.approx(expected[:, 2])
    assert values(spn.from_spflow(spflow_leaves(), output=1)) == pytest.approx((LEFT * RIGHT)[:, 1])


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda: spn.from_pyjuice("model.jpc"), "not a str"),
        (lambda: spn.from_cirkit([]), "not a list"),
        (lambda: spn.from_spflow(None), "not a NoneType"),
        (lambda: spn.from_pyjuice(juice_inputs(0, "MaskedCategorical", A)), "InputNodes: a MaskedCategorical cannot"),
        (lambda: spn.from_pyjuice(juice_inputs(0, "Categorical", None)), "no parameters yet"),
        (lambda: spn.from_spflow(module("Product", module("SignedSum"))), "SignedSum: this kind"),
        (lambda: spn.from_spflow(module("Normal", is_conditional=True)), "Normal: .* function of other variables"),
        (lambda: from_cirkit(cirkit_layer("PolynomialLayer")), "PolynomialLayer: this kind"),
        (lambda: from_cirkit(CIRKIT_INPUTS[0]), "4 outputs"),
        (lambda: from_cirkit(CIRKIT_INPUTS[0], output=4), "from 0 to 3, not 4"),
        (lambda: from_cirkit(cirkit_layer("EmbeddingLayer", scope=[0], weight=[[1j, 1]])), "complex"),
        (lambda: from_cirkit(cirkit_layer("SumLayer", CIRKIT_INPUTS[0], weight=[-B])), "SumLayer: the weight -"),
        (lambda: from_cirkit(cirkit_layer("SumLayer", *CIRKIT_INPUTS, weight=[[1] * 8])), "SumLayer: .* not complete"),
        (lambda: from_cirkit(cirkit_layer("KroneckerLayer", *CIRKIT_INPUTS * 20)), f"{layering.MAX_EDGES:,} edges"),
    ],
)
def test_refusals_name_their_cause(convert, message):
    with pytest.raises(spn.InputError, match=message):
        convert()


@pytest.mark.parametrize(
    ("content", "advice"),
    [([{"num_node_blocks": 1}], r"from_pyjuice\(pyjuice\.load"), ("spflow.modules", r"from_spflow\(pickle\.load")],
)
def test_a_librarys_file_is_told_its_converter(tmp_path, content, advice):
    (tmp_path / "model").write_bytes(pickle.dumps(content))
    with pytest.raises(spn.InputError, match=advice):
        spn.load(tmp_path / "model")
