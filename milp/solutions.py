"""Reading the values of a program's columns from a solver's solution file."""

import itertools
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

from milp.spelling import portable_names

_XML_VALUE = re.compile(r'\bname="([^"]*)".*\bvalue="([^"]*)"')
_WORD = re.compile(r'[^\s,;:="{}]+')
# In GLPK's report, a long name ends its line, and a mark such as `*` for an integer stands before the value.
_BEFORE_VALUE = re.compile(r"^( *\d+ +\S+)(?:\n {19})? +(?:(?:\*|[A-Z]{1,2}) )?", re.MULTILINE)
# CBC and GLPK list values even when they have found no answer.
_NO_ANSWER = re.compile(
    r"\A(?:(?:Integer i|I)nfeasible|Unbounded|Stopped.*no integer solution)|^Status: +.*(?:EMPTY|UNDEFINED|INFEASIBLE)",
    re.MULTILINE,
)


def read_solution(path: str | os.PathLike[str], names: Sequence[str]) -> dict[str, float]:
    """Read the values of these columns from a solver's solution file. One that is not listed is 0.

    A line counts if it holds a column's name and then a number, or `name="..."` and `value="..."`.
    Only a column's first such line is read, because dual values follow the primal ones.

    Raises:
        ValueError: the solver found no answer, or the file gives none of the columns, or lists one without a value.
    """
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if verdict := _NO_ANSWER.search(text):
        raise ValueError(f"{path}: the solver found no answer; it wrote `{' '.join(verdict[0].split())}`")
    wanted = dict(zip(portable_names(names), names, strict=True))
    values: dict[str, float] = {}
    listed: set[str] = set()
    for line in _BEFORE_VALUE.sub(r"\1 ", text).splitlines():
        for word, following in itertools.pairwise([*_words(line), ""]):
            if word in wanted:
                listed.add(word)
                if (value := _finite_number(following)) is not None:
                    values.setdefault(word, value)
    if names and not listed:
        raise ValueError(f"{path}: no line gives the value of a column, such as `{next(iter(wanted))} 1`")
    if unread := listed - values.keys():
        raise ValueError(f"{path}: no value follows the column {min(unread)}, as in `{min(unread)} 1`")
    return {name: values.get(spelled, 0.0) for spelled, name in wanted.items()}


def _words(line: str) -> Sequence[str]:
    if xml := _XML_VALUE.search(line):
        return xml.groups()
    line = line.partition("#")[0]
    return _WORD.findall(line.replace(",", ".") if ";" in line else line)  # A spreadsheet's decimal commas.


def _finite_number(word: str) -> float | None:
    try:
        return number if math.isfinite(number := float(word)) else None
    except ValueError:
        return None
