"""What the formula formats share: comments, and literals that count variables from 1."""

import re

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.base.text import FileError

MAX_VARIABLES = 1_000_000

COMMENT = re.compile(r"^[ \t]*+c.*", re.IGNORECASE | re.MULTILINE)


def count_variables(
    literals: Floats, lines: Longs, asked: int | None, declared: int | None = None, header_line: int = 0
) -> int:
    """Check literals, and return the number of variables: as `asked`, else as `declared`, else as used."""
    count = declared if asked is None else asked
    if count is not None and not 0 <= count <= MAX_VARIABLES:
        line = header_line if asked is None else 0
        raise FileError(line, f"{count:,} variables are outside the limit of {MAX_VARIABLES:,}")
    sizes = np.abs(literals)
    for at in np.flatnonzero(~((sizes >= 1) & (sizes == np.floor(sizes))))[:1]:
        raise FileError(int(lines[at]), f"{literals[at]:g} is not a literal: a whole number other than 0")
    for at in np.flatnonzero(sizes > (MAX_VARIABLES if count is None else count))[:1]:
        most = f"limit of {MAX_VARIABLES:,}" if count is None else f"{count:,} declared"
        raise FileError(int(lines[at]), f"the literal {literals[at]:.16g} is past the {most} variables")
    return int(sizes.max(initial=0)) if count is None else count
