"""How large each formulation's program would be for a whole network, as `spn info` shows it."""

import math
from typing import Any

import numpy as np

from spn.base.arrays import offsets, owners, spans
from spn.map.programs.formulations import FORMULATIONS, LOG, choose_formulation
from spn.map.programs.formulations.by_variable import ORDERINGS
from spn.map.programs.formulations.tabulation import Tabulated, tabulate
from spn.map.programs.formulations.translation import Size
from spn.map.programs.problem import Problem, log_values, mixtures
from spn.model.circuit import LEAF, PRODUCT
from spn.model.evidence import from_names
from spn.model.network import Network

# Up to here, Python sizes a network in much less time than the kernels of conditioning take to compile.
_FEW_NODES = 50_000
_ONE_VARIABLE = 3  # No two variables have so few joint states. Conditioning makes leaves of such parts too.


def estimate_sizes(network: Network) -> dict[str, Any]:
    """Describe each formulation with every discrete variable maximised, and name the pick of `auto`."""
    sizes, choice = dict.fromkeys(FORMULATIONS, Size(0)), LOG
    if tabulated := _without_kernels(network) or _with_kernels(network):
        sizes = {
            name: formulation.size(tabulated, ORDERINGS[0], math.inf) for name, formulation in FORMULATIONS.items()
        }
        choice = choose_formulation(tabulated)
    described = {name: {"columns": s.columns, "fits": s.fits, "exact": s.exact} for name, s in sizes.items()}
    return {"auto": choice.name, "formulations": described}


def _with_kernels(network: Network) -> Tabulated | None:
    from spn.map.programs.prepare import prepare

    tasks = from_names(network)
    problem = prepare(network, tasks.cells[0], tasks.allowed)
    return None if problem is None else tabulate(problem)


def _without_kernels(network: Network) -> Tabulated | None:
    """Take a small network as it stands. None means that it may be deterministic, which only a kernel can tell."""
    if len(network.circuit.kind) > _FEW_NODES:
        return None
    tabulated = tabulate(tabulate(_unconditioned(network), _ONE_VARIABLE).problem)
    problem, is_mixture = tabulated.problem, mixtures(tabulated.problem)
    for states in np.zeros_like(network.sizes), network.sizes - 1:
        terms = problem.log_weight + log_values(problem, tabulated.extend(states))[problem.circuit.child]
        positive_terms = np.bincount(owners(problem.circuit.start), terms > -math.inf, len(is_mixture))
        if not is_mixture.any() or (positive_terms[is_mixture] > 1).any():
            return tabulated
    return None


def _unconditioned(network: Network) -> Problem:
    """Return a problem of the network's shape, without bounds. A continuous leaf becomes the constant 1."""
    circuit, (weight, table_start, table) = network.circuit, network.parameters
    is_table = (circuit.kind >= LEAF) & (network.sizes[circuit.variable] > 0)
    kind = np.where(is_table, LEAF, np.minimum(circuit.kind, PRODUCT)).astype(np.uint8)
    lengths = np.diff(table_start) * is_table
    with np.errstate(divide="ignore"):
        log_weight, log_table = np.log(weight), np.log(table[spans(table_start[:-1], lengths)])
    return Problem(
        circuit=circuit._replace(kind=kind, variable=np.where(is_table, circuit.variable, -1)),
        log_weight=log_weight,
        table_start=offsets(lengths),
        log_table=log_table,
        log_upper=np.full(len(kind), math.inf),
        exclusive=np.zeros(len(kind), dtype=np.bool_),
        slot_start=network.slot_start,
        maximized=network.sizes > 0,
        guess=np.zeros_like(network.sizes),
    )
