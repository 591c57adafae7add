"""Writing LP and MPS files at full precision."""

import itertools
import math
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from milp.program import Builder, Program
from milp.spelling import portable_names
from padd.plumbing.files import replacing
from padd.plumbing.records import Floats

_TERMS_PER_LINE = 4  # With the longest names, this stays inside the 560 characters of an LP line.
# CBC 2.10 ignores the OBJSENSE section, and GLPK refuses it.
_NEGATED = "Not every solver can maximise an MPS file, so this one minimises minus the objective."


def write(program: Program, path: str | os.PathLike[str]) -> None:
    """Write an `.lp` or `.mps` file, whole or not at all. Columns are named as `portable_names` spells them.

    Every number is written so that it reads back to the same bits. An MPS file minimises minus the objective,
    so a solver reports its optimum with the other sign.

    Raises:
        ValueError: the path has another suffix.
    """
    lines = {".lp": _lp_lines, ".mps": _mps_lines}.get(Path(path).suffix.lower())
    if lines is None:
        raise ValueError(f"{path}: a program's file must end in .lp or .mps")
    if not program.columns or not program.rows:  # Readers expect both.
        builder = Builder(program)
        builder.add_columns([] if program.columns else ["unused"])
        builder.add_row([], [], upper=0.0)
        program = builder.build()
    with replacing(path) as scratch, open(scratch, "w", encoding="ascii") as file:
        file.writelines(lines(program, portable_names(program.names)))


def _comment(text: str, mark: str) -> Iterator[str]:
    for paragraph in text.splitlines():
        for line in textwrap.wrap(paragraph.encode("unicode_escape").decode(), 100):
            yield f"{mark} {line}\n"


def _spell(numbers: Floats, form: str = "") -> list[str]:
    """Return the shortest text that reads back as each number, formatting each distinct one once."""
    distinct, which = np.unique(numbers + 0.0, return_inverse=True)
    texts = [format(number, form).removesuffix(".0") for number in distinct.tolist()]
    return [texts[index] for index in which.tolist()]


def _senses(program: Program) -> Iterator[tuple[int, str, str, float]]:
    """Yield the position, name, sense and limit of each row. A row with two limits comes twice."""
    for row, (lower, upper) in enumerate(zip(program.row_lower.tolist(), program.row_upper.tolist(), strict=True)):
        if lower == upper:
            yield row, f"r{row}", "=", upper + 0.0
            continue
        if upper < math.inf:
            yield row, f"r{row}", "<=", upper + 0.0
        if lower > -math.inf:
            yield row, f"r{row}.lower" if upper < math.inf else f"r{row}", ">=", lower + 0.0


def _lp_lines(program: Program, names: list[str]) -> Iterator[str]:
    def terms(columns: list[int], values: Floats) -> list[str]:
        return [f"{text} {names[column]}" for column, text in zip(columns, _spell(values, "+"), strict=True)]

    def wrap(words: list[str]) -> str:
        if len(words) <= _TERMS_PER_LINE:
            return " ".join(words) or f"0 {names[0]}"
        starts = range(0, len(words), _TERMS_PER_LINE)
        return "\n  ".join(" ".join(words[at : at + _TERMS_PER_LINE]) for at in starts)

    # A reader knows only the columns that it meets in the objective or a row.
    limited = np.isfinite(program.row_lower) | np.isfinite(program.row_upper)
    unused = np.bincount(program.column[limited[program.row]], minlength=program.columns) == 0
    listed = np.flatnonzero((program.objective != 0) | unused)
    yield from _comment(program.comment, "\\")
    yield f"Maximize\n obj: {wrap(terms(listed.tolist(), program.objective[listed]))}\nSubject To\n"
    entries, start = terms(program.column.tolist(), program.value), program.start.tolist()
    for row, name, sense, limit in _senses(program):
        yield f" {name}: {wrap(entries[start[row] : start[row + 1]])} {sense} {limit}\n"
    yield "Bounds\n"
    binary = program.integer & (program.lower == 0) & (program.upper == 1)
    # GLPK takes an infinity only with its sign.
    bounds = zip(names, _spell(program.lower), _spell(program.upper, "+"), binary.tolist(), strict=True)
    yield from (f" {lower} <= {name} <= {upper}\n" for name, lower, upper, skip in bounds if not skip)
    for section, members in ("Binaries", binary), ("Generals", program.integer & ~binary):
        if members.any():
            yield f"{section}\n {wrap([names[column] for column in np.flatnonzero(members)])}\n"
    yield "End\n"


def _mps_lines(program: Program, names: list[str]) -> Iterator[str]:
    rows = list(_senses(program))
    row_names: list[list[str]] = [[] for _ in range(program.rows)]
    yield from _comment(program.comment, "*")
    yield from _comment(_NEGATED, "*")
    yield "NAME program FREE\nROWS\n N obj\n"
    for row, name, sense, _ in rows:
        row_names[row].append(name)
        yield f" {_MPS_SENSES[sense]} {name}\n"
    yield "COLUMNS\n"
    order = np.argsort(program.column, kind="stable")
    start = np.searchsorted(program.column[order], np.arange(program.columns + 1)).tolist()
    entries = list(zip(program.row[order].tolist(), _spell(program.value[order]), strict=True))
    objective = _spell(-program.objective)
    for integer, columns in itertools.groupby(range(program.columns), program.integer.tolist().__getitem__):
        yield " MARKER 'MARKER' 'INTORG'\n" if integer else ""
        for column in columns:
            name, cells = names[column], entries[start[column] : start[column + 1]]
            lines = [f" {name} {row_name} {text}\n" for row, text in cells for row_name in row_names[row]]
            if objective[column] != "0" or not lines:
                yield f" {name} obj {objective[column]}\n"
            yield "".join(lines)
        yield " MARKER 'MARKER' 'INTEND'\n" if integer else ""
    yield "RHS\n"
    yield from (f" RHS {name} {limit}\n" for _, name, _, limit in rows if limit)
    yield "BOUNDS\n"
    for name, lower, upper in zip(names, _spell(program.lower), _spell(program.upper), strict=True):
        if lower != "0":
            yield f" MI BOUND {name}\n" if lower == "-inf" else f" LO BOUND {name} {lower}\n"
        yield f" PL BOUND {name}\n" if upper == "inf" else f" UP BOUND {name} {upper}\n"
    yield "ENDATA\n"


_MPS_SENSES = {"=": "E", "<=": "L", ">=": "G"}
