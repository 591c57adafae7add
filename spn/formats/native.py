"""Our own JSON: versioned, data only, and lossless. Nodes are stored as columns, which load in bulk."""

import json
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Longs, offsets
from spn.base.errors import InputError
from spn.base.text import quoted
from spn.formats.fields import field, items
from spn.formats.listing import slices
from spn.model.builder import narrow
from spn.model.circuit import LEAF, SUM, Circuit
from spn.model.leaves import FAMILIES
from spn.model.network import Network, Parameters
from spn.model.variables import Variable

FORMAT, VERSION = "padd-spn", 2

_LETTERS = ("+*" + "".join(family.letter for family in FAMILIES)).encode()  # In the order of the kinds.


def write(network: Network) -> Iterator[str]:
    kind, variable, start, child = network.circuit
    weight, table_start, table = network.parameters
    yield f'{{\n"format": "{FORMAT}",\n"version": {VERSION},\n'
    yield '"ordered": false,\n' * (not network.is_ordered) + '"variables": [\n'
    yield ",\n".join(json.dumps(_variable_entry(variable)) for variable in network.variables)
    yield f'\n],\n"kinds": "{np.frombuffer(_LETTERS, dtype=np.uint8)[kind].tobytes().decode()}"'
    columns: dict[str, NDArray[Any]] = {
        "counts": np.diff(start) + np.diff(table_start),
        "children": child,
        "weights": weight[np.repeat(kind == SUM, np.diff(start))],
        "leaf_variables": variable[kind >= LEAF],
        "leaf_values": table,
    }
    for name, column in columns.items():
        yield f',\n"{name}": ['
        for number, values in enumerate(slices(column)):
            yield "," * (number > 0) + json.dumps(values, separators=(",", ":"))[1:-1]
        yield "]"
    yield "\n}\n"


def _variable_entry(variable: Variable) -> dict[str, object]:
    states = variable.states
    return {"name": variable.name, "states": len(states) if isinstance(states, range) else states}


def unpack(document: dict[str, Any]) -> tuple[Circuit, Parameters, list[Variable]]:
    """Return a document's network as arrays, for `assemble` to check."""
    if (version := field(document, "version", int)) not in range(1, VERSION + 1):
        raise InputError(f"this file is of format version {version}; this release reads up to {VERSION}")
    variables = [*map(_variable, items(document, "variables", dict))]
    letters = field(document, "kinds", str).encode(errors="replace")
    if letters.translate(None, _LETTERS):
        raise InputError(f"`kinds` may hold only the letters {_LETTERS.decode()}")
    kind = np.frombuffer(letters.translate(bytes.maketrans(_LETTERS, bytes(range(len(_LETTERS))))), np.uint8)
    is_leaf = kind >= LEAF
    counts: Longs = _array_field(document, "counts", "q", len(kind))
    for node in np.flatnonzero((counts < 0) | (counts >= 2**31))[:1]:
        raise InputError(f"node {node}: a node of its kind cannot have the count {counts[node]}")
    degree, length = np.where(is_leaf, 0, counts), np.where(is_leaf, counts, 0)
    child = narrow(_array_field(document, "children", "q", degree.sum()))
    weighted, weight = np.repeat(kind == SUM, degree), np.ones(len(child))
    weight[weighted] = _array_field(document, "weights", "d", weighted.sum())
    variable = np.full(len(kind), -1, dtype=np.int32)
    variable[is_leaf] = narrow(_array_field(document, "leaf_variables", "q", is_leaf.sum()))
    table = _array_field(document, "leaf_values", "d", length.sum())
    circuit = Circuit(kind.copy(), variable, offsets(degree), child)
    return circuit, Parameters(weight, offsets(length), table), variables


def _variable(entry: dict[str, Any]) -> Variable:
    name, states = field(entry, "name", str), entry.get("states")
    if not isinstance(states, list):
        return Variable(name, range(field(entry, "states", int)))
    if not all(isinstance(state, str | int | float) for state in states):
        raise InputError(f"the states of {quoted(name)} must be text or numbers")
    return Variable(name, states)


def _array_field(document: dict[str, Any], name: str, code: str, length: int) -> NDArray[Any]:
    values = field(document, name, list)
    if len(values) != length:
        raise InputError(f"`{name}` has {len(values):,} entries, but the nodes need {length:,}")
    try:
        return np.asarray(array(code, values))
    except (TypeError, OverflowError):
        raise InputError(f"`{name}` must hold only {'whole ' * (code == 'q')}numbers") from None
