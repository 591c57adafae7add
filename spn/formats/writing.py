"""Writing a model in one of six formats."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from padd.plumbing.files import replacing
from spn.base.errors import InputError
from spn.base.text import AnyPath
from spn.formats import archive, maxspn, native, usp
from spn.formats.graphical import bif, uai
from spn.model.graphical import AnyModel, GraphicalModel, as_model
from spn.model.network import Network


class Writer(NamedTuple):
    """A row of `WRITERS`."""

    write: Callable[[Any, Path], None]
    suffixes: tuple[str, ...]
    is_lossless: bool = False  # Otherwise it holds only discrete variables, without their names.
    model: type[AnyModel] = Network  # What it holds.


class LossWarning(UserWarning):
    """A format cannot hold the names of a network's variables or states."""


def _as_text(lines: Callable[[Any], Iterator[str]]) -> Callable[[Any, Path], None]:
    def write(network: AnyModel, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(lines(network))

    return write


WRITERS = {
    "json": Writer(_as_text(native.write), (".json",), is_lossless=True),
    "npz": Writer(archive.write, (".npz",), is_lossless=True),
    "usp": Writer(_as_text(usp.write), (".spn", ".spn2l", ".usp")),
    "maxspn": Writer(_as_text(maxspn.write), (".maxspn",)),
    "bif": Writer(_as_text(bif.write_bif), (".bif",), is_lossless=True, model=GraphicalModel),
    "uai": Writer(_as_text(uai.write_uai), (".uai",), model=GraphicalModel),
}


def save(network: AnyModel, path: AnyPath, format: str | None = None) -> None:
    """Write a network, whole or not at all, as `json`, `npz`, `usp`, `maxspn`, `bif` or `uai`, or by its suffix.

    `usp`, `maxspn` and `uai` number the variables and states, with a `LossWarning` if they had names. `bif` and
    `uai` hold a graphical model's tables. For the other formats, it is compiled to a sum-product network first.

    Raises:
        InputError: the format is unknown, or cannot hold this network.
    """
    suffixes = {suffix: name for name, row in WRITERS.items() for suffix in row.suffixes}
    format = suffixes.get(Path(path).suffix.lower()) if format is None else format
    if format not in WRITERS:
        known = f"name a format ({', '.join(WRITERS)}) or use a suffix ({', '.join(suffixes)})"
        raise InputError(f"{path}: cannot tell what to write; {known}")
    if not isinstance(as_model(network), WRITERS[format].model):
        if isinstance(network, Network):
            raise InputError(f"{path}: {format} holds a graphical model's tables, not a sum-product network; use json")
        from spn.compilers.elimination.compiling import compile_network

        network = compile_network(network)
    if not WRITERS[format].is_lossless:
        _check_fit(network, path, format)
    with replacing(path) as scratch:
        WRITERS[format].write(network, scratch)


def _check_fit(network: AnyModel, path: AnyPath, format: str) -> None:
    for variable in (variable for variable in network.variables if not variable.states):
        raise InputError(f"{path}: {format} cannot hold the continuous variable {variable.name}; use json")
    if any(v.name != f"x{i}" or not isinstance(v.states, range) for i, v in enumerate(network.variables)):
        lost = "the names of variables and states are lost: they become x0, x1, ... and 0, 1, ..., in order"
        if not network.is_ordered:  # Nothing else tells the user which is which.
            lost += f": {', '.join(network.names)}"
        warnings.warn(f"{path}: in {format}, {lost}", LossWarning, stacklevel=3)
