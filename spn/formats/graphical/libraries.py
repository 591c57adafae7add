"""The networks of pgmpy and pyAgrum, read through their public methods. Neither library is imported."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from spn.base.errors import InputError, NodeError
from spn.model.graphical import GraphicalModel, bayesian_network, markov_network
from spn.model.variables import Variable


def from_pgmpy(model: Any) -> GraphicalModel:
    """Return a discrete Bayesian network, Markov network or factor graph of pgmpy. Names become text.

    Raises:
        InputError: it is something else, or a node has no table or one that is not discrete.
    """
    is_bayesian = hasattr(model, "get_cpds")
    if not (is_bayesian or hasattr(model, "get_factors")) or hasattr(model, "get_intra_edges"):
        raise InputError(f"expected a Bayesian or Markov network of pgmpy, not a {type(model).__name__}")
    states: dict[Any, Sequence[Any]] = {}
    tables = []
    for factor in model.get_cpds() if is_bayesian else model.get_factors():
        if not hasattr(factor, "state_names"):
            raise InputError(f"a {type(factor).__name__} is not a table, and only discrete nodes can be read")
        scope, values = list(factor.variables), np.array(factor.values.tolist(), dtype=np.float64)
        for axis, node in enumerate(scope):  # Two tables may list a variable's states in different orders.
            own = list(factor.state_names[node])
            if len(states.setdefault(node, own)) != len(own) or set(states[node]) != set(own):
                raise InputError(f"two tables give {node} different states")
            values = values.take([own.index(state) for state in states[node]], axis)
        if is_bayesian and set(scope[1:]) != set(model.get_parents(scope[0])):
            raise InputError(f"the table of {scope[0]} does not have the parents that its arcs give")
        tables.append(([*scope[1:], scope[0]], np.moveaxis(values, 0, -1)) if is_bayesian else (scope, values))
    nodes = [node for node in model.nodes() if not hasattr(node, "state_names")]  # A factor graph lists its factors.
    for node in (node for node in nodes if node not in states):
        raise InputError(f"{node} has no table")
    labels = {node: [s if isinstance(s, int | float | np.number) else str(s) for s in states[node]] for node in nodes}
    return _assemble(labels, tables, is_bayesian)


def from_pyagrum(network: Any) -> GraphicalModel:
    """Return a `BayesNet` or a `MarkovRandomField` of pyAgrum.

    Raises:
        InputError: it is something else, such as an influence diagram.
    """
    is_bayesian = hasattr(network, "cpt") and not hasattr(network, "isDecisionNode")
    if not (is_bayesian or hasattr(network, "factors")) or not hasattr(network, "idFromName"):
        raise InputError(f"expected a BayesNet or a MarkovRandomField of pyAgrum, not a {type(network).__name__}")
    nodes = sorted(network.nodes())
    tensors = map(network.cpt if is_bayesian else network.factor, nodes if is_bayesian else network.factors())
    tables = [(tensor.names[::-1], np.asarray(tensor.toarray(), dtype=np.float64)) for tensor in tensors]
    return _assemble({v.name(): v.labels() for v in map(network.variable, nodes)}, tables, is_bayesian)


def _assemble(
    states: Mapping[Any, Sequence[Any]], tables: Iterable[tuple[Sequence[Any], np.ndarray]], is_bayesian: bool
) -> GraphicalModel:
    variables = [Variable(str(node), own) for node, own in states.items()]
    if len({variable.name for variable in variables}) < len(variables):
        raise InputError("two variables have the same name, once it is written as text")
    numbers = {node: number for number, node in enumerate(states)}
    numbered = [([numbers[node] for node in scope], values) for scope, values in tables]
    try:
        if not is_bayesian:
            return markov_network(variables, [scope for scope, _ in numbered], [values for _, values in numbered])
        own = {scope[-1]: (scope[:-1], values) for scope, values in numbered}
        for number in sorted(set(range(len(variables))) - own.keys())[:1]:
            raise InputError(f"{variables[number].name} has no table")
        return bayesian_network(variables, *zip(*(own[n] for n in range(len(own))), strict=True) if own else ((), ()))
    except NodeError as error:
        raise InputError(error.cause) from None
