"""Diagrams as versioned JSON files."""

import json
import math
import os
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from padd.core.names import Kind
from padd.core.nodes import LEAF
from padd.core.states import BIT, States
from padd.diagram import Diagram, manager_of
from padd.manager import Manager
from padd.plumbing.files import replacing
from padd.structure.arrays import Arrays, Packed, check_arrays, pack, saturated, unpack

FORMAT, VERSION = "padd", 2
LONGEST_NUMBER = 200_000  # Characters. Reducing a fraction takes quadratic time.


def save(f: Diagram, path: str | os.PathLike[str]) -> None:
    """Write `f` and its manager's variable order, with every bit of every number."""
    known = manager_of(f)._store.names
    with f._manager._store.lock:
        (arrays, parameters, _), order = pack(f), f.manager.order
        places = np.array(known.spelled(arrays.names), np.int64)
        places[places >= LEAF] = len(known.variables) + np.arange(len(parameters))
    first = len(arrays.leaves)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "exact": f.manager.exact,
        "variables": order,
        "states": {name: list(known.categoricals[name].values) for name in order if name in known.categoricals},
        "parameters": list(parameters),
        "binary": [name for name, kind in parameters.items() if kind == "binary"],
        "probabilities": [name for name, kind in parameters.items() if kind == "probability"],
        "numbers": list(map(_json_number, arrays.leaves)),
        "name": places[arrays.variable[first:]].tolist(),
        "low": arrays.low[first:].tolist(),
        "high": arrays.high[first:].tolist(),
    }
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="utf-8")


def load(path: str | os.PathLike[str], manager: Manager | None = None) -> Diagram:
    """Read a saved diagram into `manager`, whose order may differ, or into a new manager.

    Raises:
        ValueError: The file is not a saved diagram. The message names it and the cause.
    """
    try:
        return _from_document(json.loads(Path(path).read_bytes()), manager)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}:{error.lineno}: not JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(f"{path}: not a saved diagram: it nests too deeply") from None
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path}: {error}") from None


def _json_number(number: Any) -> float | str:
    if isinstance(number, float):
        return number if math.isfinite(number) else str(number)
    # Python refuses to convert very long integers to decimal, or back.
    text = "/".join(hex(part) if part.bit_length() > 2000 else str(part) for part in number.as_integer_ratio())
    if len(text) > LONGEST_NUMBER:
        raise ValueError(f"a saved number may have {LONGEST_NUMBER:,} characters, not {len(text):,}")
    return text.removesuffix("/1")


def _parsed_number(number: int | float | str) -> float | Fraction:
    if not isinstance(number, str):
        return number
    if number in ("inf", "-inf"):
        return float(number)
    if len(number) > LONGEST_NUMBER:
        raise ValueError(f"a number may have {LONGEST_NUMBER:,} characters, not {len(number):,}")
    try:
        return Fraction(*[int(part, 0) for part in number.split("/", 1)])
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"{number[:40]!r} is not a number") from None


def _list_of(document: dict[str, Any], key: str, description: str, *kinds: type) -> list[Any]:
    values = document.get(key)
    if not isinstance(values, list) or not set(map(type, values)) <= set(kinds):
        raise ValueError(f"{key!r} must be a list of {description}")
    return values


def _states_of(document: dict[str, Any], variables: list[str]) -> dict[str, States]:
    listed = document.get("states")
    if not isinstance(listed, dict) or not listed.keys() <= set(variables):
        raise ValueError("'states' must give a list for each categorical variable")
    description = "strings and numbers"
    found = {name: _list_of(listed, name, description, str, int, float, bool) for name in listed}
    return {name: States(found[name]) if name in found else BIT for name in variables}


def _from_document(document: Any, manager: Manager | None) -> Diagram:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'not a saved diagram: it lacks "format": "{FORMAT}"')
    if document.get("version") not in range(1, VERSION + 1):
        raise ValueError(f"this padd reads format versions 1 to {VERSION}, not {document.get('version')!r:.40}")
    if document["version"] == 1:
        document |= {"states": {}, "probabilities": []}
    if not isinstance(document.get("exact"), bool):
        raise ValueError("'exact' must be true or false")
    variables, parameters = (_list_of(document, key, "names", str) for key in ("variables", "parameters"))
    names, binary = variables + parameters, set(_list_of(document, "binary", "names", str))
    if len(set(names)) < len(names) or not binary <= set(parameters):
        raise ValueError("names must be distinct, and the binary ones must be parameters")
    probabilities = _list_of(document, "probabilities", "names", str)
    if probabilities != parameters[: len(probabilities)] or not binary.isdisjoint(probabilities):
        raise ValueError("the probabilities must be the first of the parameters, and not binary")
    states = _states_of(document, variables)
    names = [name for name in variables for _ in range(states[name].width)] + parameters
    numbers = list(map(_parsed_number, _list_of(document, "numbers", "numbers", int, float, str)))
    name, low, high = (
        np.array([-1] * len(numbers) + _list_of(document, key, "integers", int)) for key in ("name", "low", "high")
    )
    arrays = Arrays(names, numbers, name, low, high, len(name) - 1)
    check_arrays(arrays)
    # Putting nodes in order can take exponential space, so a small file must not ask for it.
    depth, inner = np.where(name < 0, len(names), name), np.arange(len(numbers), len(name))
    if len(wrong := inner[depth[inner] >= np.minimum(depth[low[inner]], depth[high[inner]])]):
        raise ValueError(f"node {wrong[0]} is not above its children in the order of names")
    manager = Manager(exact=document["exact"]) if manager is None else manager
    kinds: dict[str, Kind] = {name: "binary" if name in binary else "ordinary" for name in parameters}
    kinds |= dict.fromkeys(probabilities, "probability")
    return saturated(unpack(manager, Packed(arrays, kinds, states)), variables)
