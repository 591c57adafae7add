"""What SPFlow's text and JSON share: its parametric leaves, and numbers as NumPy prints them."""

import re
from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.base.errors import NodeError
from spn.base.text import FileError, quoted
from spn.formats.draft import Draft, unsupported
from spn.formats.entries import Ragged, refuse
from spn.formats.records import read_records

_NUMPY_TYPE = re.compile(r"np\.\w+")


def add_parametric(draft: Draft, kind: str, node: Longs, variable: Longs, field: Callable[[str], Ragged]) -> None:
    """Add leaves of one kind. `field` returns the numbers that they have under a name."""

    def number(name: str) -> Floats:
        return _single(node, field(name), f"`{name}`")

    match kind:
        case "Bernoulli":
            draft.bernoullis(node, variable, number("p"))
        case "Categorical":
            draft.categoricals(node, variable, field("p"))
        case "Gaussian":
            draft.gaussians(node, variable, number("mean"), number("stdev"))
        case "Uniform":
            draft.uniforms(node, variable, start := number("start"), number("end") - start)
        case _:
            raise unsupported(node, kind)


def read_numbers(node: Longs, texts: Sequence[str]) -> Ragged:
    """Return the numbers in each text, such as `[np.float64(0.25), 0.75]`."""
    lines = "\n".join(map(str.replace, texts, repeat("\n"), repeat(" ")))
    try:
        records = read_records(lines, (), comment=_NUMPY_TYPE, separators="[](),\0", first_line=0)
    except FileError as error:
        raise NodeError(int(node[error.line]), f"expected numbers, not {quoted(texts[error.line].strip())}") from None
    length = np.zeros(len(texts), dtype=np.int64)
    length[records.line] = records.size
    return Ragged(length, records.numbers)


def single_numbers(node: Longs, texts: Sequence[str], what: str) -> Floats:
    return _single(node, read_numbers(node, texts), what)


def _single(node: Longs, numbers: Ragged, what: str) -> Floats:
    refuse(node, numbers.length != 1, f"{what} must be one number")
    return numbers.values
