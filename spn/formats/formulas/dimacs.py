"""DIMACS CNF, and WCNF with or without a header."""

import math
import re

import numpy as np

from spn.base.arrays import Floats, Longs, offsets
from spn.base.errors import InputError
from spn.base.text import FileError, line_at
from spn.compilers.cnf.clauses import Clauses
from spn.compilers.cnf.state import HARD
from spn.formats.formulas.literals import COMMENT, count_variables
from spn.formats.records import Records, read_records

_HEADER = re.compile(r"^[ \t]*+p(?!\S)(.*)", re.IGNORECASE | re.MULTILINE)
_FIELDS = re.compile(r"\s+(?:cnf|(wcnf))\s+([0-9]{1,18})\s+([0-9]{1,18})(?(1)(?:\s+([0-9]{1,40}))?)\s*", re.IGNORECASE)
_HARD_MARK = re.compile(r"^[ \t]*+h(?!\S)", re.IGNORECASE | re.MULTILINE)
_OTHER_LINE = re.compile(r"^[ \t]*+(w|x|a|e|r|vp)(?=[ \t]*+-?[0-9])", re.IGNORECASE | re.MULTILINE)
_OTHER_LINES = {
    "w": "weights, on which Cachet and the 2020 competition disagree; write `c p weight LITERAL WEIGHT 0`",
    "vp": "a projection; write `c p show VARIABLE ... 0`",
    "x": "XOR clauses; write them as plain ones",
} | dict.fromkeys("aer", "quantifiers")
_TRAILER = re.compile(r"^[ \t]*+%\s*+0?\s*+\Z", re.MULTILINE)  # SATLIB's files end so.


def read_dimacs(text: str, variables: int | None, has_weights: bool) -> tuple[Clauses, bool]:
    """Return a file's clauses and whether it weighs them. Without a header, `has_weights` must say so."""
    header, declared, promised, top = _HEADER.search(text), None, 0, math.inf
    header_line = line_at(text, header.start()) if header else 0
    if header:
        if not (fields := _FIELDS.fullmatch(header[1])):
            raise FileError(header_line, "expected `p cnf VARIABLES CLAUSES` or `p wcnf VARIABLES CLAUSES TOP`")
        has_weights, declared, promised = bool(fields[1]), int(fields[2]), int(fields[3])
        top = int(fields[4]) if fields[4] else math.inf
        text = text[: header.start()] + text[header.end() :]
    elif not (has_weights or _HARD_MARK.search(text)):
        raise InputError("there is no `p cnf`, `p wcnf` or `nnf` header, and this is not d4's NNF either")
    if other := _OTHER_LINE.search(text):
        cause = f"`{other[1]}` lines are not read, and they give {_OTHER_LINES[other[1].lower()]}"
        raise FileError(line_at(text, other.start()), cause)
    if has_weights := has_weights or not header:
        text = _HARD_MARK.sub("inf", text)
    records = read_records(_TRAILER.sub("", text), (), comment=COMMENT)
    records.refuse(records.line < header_line, "a clause comes before the header")
    numbers, lines = records.numbers, np.repeat(records.line, records.size)

    ends = _clause_ends(numbers, has_weights)
    if len(numbers) and (not len(ends) or ends[-1] != len(numbers) - 1):
        raise FileError(int(lines[-1]), "the last clause does not end with 0; is the file cut short?")
    if len(ends) < promised:
        raise FileError(header_line, f"the header promises {promised:,} clauses, but the file has {len(ends):,}")
    firsts = np.append(0, ends + 1)[:-1]
    for at in ends[ends - firsts == has_weights][-1:] if header and len(ends) > promised else ():
        cause = f"this 0 is an empty clause, which nothing satisfies, but the header promises only {promised:,}"
        raise FileError(int(lines[at]), f"{cause} of these {len(ends):,} clauses; delete it, or count it there")
    is_literal = np.ones(len(numbers), dtype=np.bool_)
    is_literal[ends], is_literal[firsts[: len(ends) * has_weights]] = False, False
    count = count_variables(numbers[is_literal], lines[is_literal], variables, declared, header_line)
    weight = _weights(text, records, firsts, top) if has_weights else np.full(len(ends), HARD)
    return Clauses(
        count, offsets(ends - firsts - has_weights), numbers[is_literal].astype(np.int64), weight
    ), has_weights


def _clause_ends(numbers: Floats, has_weights: bool) -> Longs:
    zeros = np.flatnonzero(numbers == 0)
    if not has_weights:
        return zeros
    # In a run of zeros, every other one is a weight. The start of the file counts as an end.
    run_start = np.maximum.accumulate(np.where(np.diff(zeros, prepend=-1) > 1, zeros, -1))
    return np.compress((zeros - run_start) % 2 == 0, zeros)


def _weights(text: str, records: Records, places: Longs, top: float) -> Longs:
    found, record = records.numbers[places], np.searchsorted(records.first, places, side="right") - 1
    for at in np.flatnonzero(~((found >= 0) & (found == np.floor(found))))[:1]:
        raise FileError(int(records.line[record[at]]), f"the weight {found[at]:g} is not a whole number from 0 up")
    weights: list[float] = [int(weight) if weight < 2**53 else weight for weight in found.tolist()]
    if len(rounded := np.flatnonzero((found >= 2**53) & (found < 1e40))):  # Read these again, exactly.
        lines = text.split("\n")
        for at in rounded:
            word = lines[records.line[record[at]] - 1].split()[places[at] - records.first[record[at]]]
            weights[at] = int(word) if word.isdecimal() and len(word) < 100 else weights[at]
    if sum(weight for weight in weights if weight < top) >= HARD:
        raise InputError("the weights of the soft clauses add up past the limit of 2^61")
    return np.array([int(weight) if weight < top else HARD for weight in weights], dtype=np.int64)
