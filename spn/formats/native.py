"""Our own JSON: versioned, data only, and lossless. Nodes are stored as columns, which load in bulk."""

import json
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Longs, offsets
from spn.base.errors import InputError
from spn.base.text import quoted
from spn.formats.fields import field, items
from spn.formats.listing import slices
from spn.model.blend import IS_GAP, Blend, Member, Score, View
from spn.model.builder import assemble, narrow
from spn.model.circuit import LEAF, SUM, Circuit
from spn.model.domain import Domain
from spn.model.forest import Forest
from spn.model.leaves import FAMILIES
from spn.model.network import Network, Parameters
from spn.model.variables import Variable, numbered_variables

FORMAT, VERSION = "padd-spn", 2

_LETTERS = ("+*" + "".join(family.letter for family in FAMILIES)).encode()  # In the order of the kinds.


def write(network: Network) -> Iterator[str]:
    yield from _dump(to_document(network))
    yield "\n"


def to_document(network: Network) -> dict[str, Any]:
    """Return all that is saved of a network, as plain data and NumPy arrays."""
    document: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if not network.is_ordered:
        document["ordered"] = False
    document["variables"] = [*map(_variable_entry, network.variables)]
    if network.domains:
        document["domains"] = [_domain_entry(network.names[at], domain) for at, domain in network.domains.items()]
    document |= _node_fields(network)
    if network.blend:
        members, ranges, scores, forests = network.blend
        document["blend"] = {
            "ranges": ranges.ravel(),
            "scores": [{"column": column, **score._asdict()} for column, score in scores.items()],
            "members": [*map(_member_entry, members)],
            "forests": [forest._asdict() for forest in forests],
        }
    return document


def _node_fields(network: Network) -> dict[str, Any]:
    kind, variable, start, child = network.circuit
    weight, table_start, table = network.parameters
    return {
        "kinds": np.frombuffer(_LETTERS, dtype=np.uint8)[kind].tobytes().decode(),
        "counts": np.diff(start) + np.diff(table_start),
        "children": child,
        "weights": weight[np.repeat(kind == SUM, np.diff(start))],
        "leaf_variables": variable[kind >= LEAF],
        "leaf_values": table,
    }


def _variable_entry(variable: Variable) -> dict[str, object]:
    states = variable.states
    return {"name": variable.name, "states": len(states) if isinstance(states, range) else states}


def _domain_entry(name: str, domain: Domain) -> dict[str, object]:
    """Defaults are left out. Those of the ends are infinite, which JSON cannot say."""
    return {"name": name} | {key: own for key, own in domain._asdict().items() if own != Domain._field_defaults[key]}


def _member_entry(member: Member) -> dict[str, Any]:
    own = {"fills": [*member.weights], "trust": [*member.weights.values()], "extrapolates": member.extrapolates}
    return member.view._asdict() | own | _node_fields(member.network)


def _dump(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield JSON with a line for each field of the document, and for each object in a list."""
    if isinstance(value, np.ndarray):
        yield "["
        for number, values in enumerate(slices(value)):
            yield "," * (number > 0) + json.dumps(values, separators=(",", ":"))[1:-1]
        yield "]"
    elif isinstance(value, dict) and "name" not in value:
        for number, (name, own) in enumerate(value.items()):
            yield ("," if number else "{") + ("\n" if depth == 0 else " " * (number > 0)) + f'"{name}": '
            yield from _dump(own, depth + 1)
        yield "\n}" if depth == 0 else "}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for number, own in enumerate(value):
            yield ",\n" if number else "[\n"
            yield from _dump(own, depth + 1)
        yield "\n]"
    else:
        yield json.dumps(value)


def read(document: dict[str, Any]) -> Network:
    """Check a document and return its network. The document is emptied, as its lists take much memory."""
    if (version := field(document, "version", int)) not in range(1, VERSION + 1):
        raise InputError(f"this file is of format version {version}; this release reads up to {VERSION}")
    variables, is_ordered = [*map(_variable, items(document, "variables", dict))], document.get("ordered") is not False
    entries = items(document, "domains", dict) if "domains" in document else []
    domains = {field(entry, "name", str): _domain(entry) for entry in entries}
    blend = field(document, "blend", dict) if "blend" in document else None
    network = _read_nodes(document, variables)
    if blend is not None and len(network.variables) < len(variables):
        raise InputError("a network with a blend needs a leaf for each of its variables")
    return replace(
        network,
        is_ordered=is_ordered,
        domains={
            at: domains[own.name] for at, own in enumerate(network.variables) if own.name in domains and not own.states
        },
        blend=None if blend is None else _blend(blend, network.sizes),
    )


def _read_nodes(document: dict[str, Any], variables: Sequence[Variable]) -> Network:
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
    document.clear()
    circuit = Circuit(kind.copy(), variable, offsets(degree), child)
    return assemble(circuit, Parameters(weight, offsets(length), table), variables)


def _domain(entry: dict[str, Any]) -> Domain:
    entry = Domain()._asdict() | {"values": []} | entry
    low, high, values = field(entry, "low", float), field(entry, "high", float), items(entry, "values", float)
    if not (low <= high and low < np.inf and high > -np.inf and np.isfinite(values).all() and values == sorted(values)):
        raise InputError("a domain needs its low end up to its high end, and rising, finite values")
    return Domain(low, high, entry["is_whole"] is True, tuple(values))


def _blend(entry: dict[str, Any], sizes: Longs) -> Blend:
    scores = {
        field(own, "column", int): Score(
            field(own, "cells", int), field(own, "error", float), field(own, "baseline", float)
        )
        for own in items(entry, "scores", dict)
    }
    members = []
    for number, own in enumerate(items(entry, "members", dict)):
        try:
            members.append(_member(own, sizes))
        except InputError as error:
            raise InputError(f"member {number} of the blend: {error}") from None
    forests = [_forest(own, sizes) for own in items(entry, "forests", dict)]
    if (np.bincount([own.column for own in forests], [own.trust for own in forests]) > 1 + 1e-9).any():
        raise InputError("the forests of one column cannot have a trust of more than 1 in all")
    return Blend(members, _array_field(entry, "ranges", "d", 2 * len(sizes)).reshape(-1, 2), scores, forests)


def _forest(entry: dict[str, Any], sizes: Longs) -> Forest:
    count = len(own) if isinstance(own := entry.get("tests"), list | np.ndarray) else 0
    tests, values = narrow(_array_field(entry, "tests", "q", count)), _array_field(entry, "values", "d", count)
    forest = Forest(field(entry, "column", int), field(entry, "trust", float), tests, values)
    forest.check(sizes)
    return forest


def _member(entry: dict[str, Any], sizes: Longs) -> Member:
    columns = np.array(items(entry, "columns", int), dtype=np.int64)
    view = View(columns, _array_field(entry, "states", "q", len(columns)))
    if ((columns < 0) | (columns >= len(sizes))).any() or (
        (view.states < IS_GAP) | (view.states >= sizes[columns])
    ).any():
        raise InputError("it sees a column or a state that the network lacks")
    filled = items(entry, "fills", int)
    trust = _array_field(entry, "trust", "d", len(filled))
    if not set(filled) <= set(columns[view.states != IS_GAP].tolist()) or not ((trust > 0) & (trust <= 1)).all():
        raise InputError("it can fill only columns that it sees, each with a trust above 0 and up to 1")
    extrapolates = entry.get("extrapolates") is True
    network = _read_nodes(entry, numbered_variables(range(len(columns)), view.sizes(sizes).tolist()))
    if len(network.variables) < len(columns):
        raise InputError("it needs a leaf for each column that it sees")
    return Member(network, view, dict(zip(filled, trust.tolist(), strict=True)), extrapolates)


def _variable(entry: dict[str, Any]) -> Variable:
    name, states = field(entry, "name", str), entry.get("states")
    if not isinstance(states, list):
        return Variable(name, range(field(entry, "states", int)))
    if not all(isinstance(state, str | int | float) for state in states):
        raise InputError(f"the states of {quoted(name)} must be text or numbers")
    return Variable(name, states)


def _array_field(document: dict[str, Any], name: str, code: str, length: int) -> NDArray[Any]:
    """Return a list of the document, or an array of an archive, as whole numbers (`q`) or as floats (`d`)."""
    values: Any = document[name] if isinstance(document.get(name), np.ndarray) else field(document, name, list)
    if len(values) != length:
        raise InputError(f"`{name}` has {len(values):,} entries, but the nodes need {length:,}")
    try:
        if isinstance(values, np.ndarray):
            return values.astype(code, casting="same_kind", copy=False)
        return np.asarray(array(code, values))
    except (TypeError, OverflowError):
        raise InputError(f"`{name}` must hold only {'whole ' * (code == 'q')}numbers") from None
