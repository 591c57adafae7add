"""Reading the values of a program's columns from a solver's solution file."""

import itertools
import math
import os
import re
from collections.abc import Sequence

from milp.spelling import portable_names

MAX_CHARACTERS = 2**30

_XML_VALUE = re.compile(r'\bname="([^"]{0,200}+)"[^<>]{0,200}?\bvalue="([^"]{0,200}+)"')
_WORD = re.compile(r'[^\s,;:="{}]+')
# In GLPK's report, a long name ends its line, and a mark such as `*` for an integer stands before the value.
_BEFORE_VALUE = re.compile(r"^( *+\d++ ++\S++)(?: *+\n {19})? ++(?:(?:\*|[A-Z]{1,2}) )?", re.MULTILINE)
# In HiGHS's table, the value follows a status, if there is one, and two limits. The name comes last.
_TABLE_HEAD = re.compile(r"\s*+Columns\s++Index\s++Status\s++Lower\s++Upper\s++Primal")
_TABLE_ROW = re.compile(r"^ *+\d++ ++(?:[A-Z]{2} ++)?+(?:\S++ ++){2}(\S++)(?: ++(\S++)){1,3}", re.MULTILINE)
# Solvers write a file even when they have found no answer, and some of them list values in it.
_NO_ANSWER = re.compile(
    r"\A(?:(?:Integer i|I)nfeasible|Unbounded|Stopped.*no integer solution)|^Status: .*(?:EMPTY|UNDEFINED|INFEASIBLE)"
    r"|^Model status\n.++(?=\n\n# Primal solution values\nNone)|^Model status: .*(?:nfeasible|nbounded)",
    re.MULTILINE,
)
_UNNAMED = re.compile(r"^s (?:mip|bas|ipt) \d", re.MULTILINE)


def read_solution(path: str | os.PathLike[str], names: Sequence[str]) -> dict[str, float]:
    """Read the values of these columns from a solver's solution file. One that is not listed is 0.

    A line counts if it holds a column's name and then a number, or `name="..."` and `value="..."`, or is a row of
    HiGHS's table. Only a column's first such line is read, because dual values follow the primal ones.

    Raises:
        ValueError: the solver found no answer, or the file gives none of the columns, or lists one without a value.
    """
    text = _read_text(path)
    if verdict := _NO_ANSWER.search(text):
        raise ValueError(f"{path}: the solver found no answer; it wrote `{' '.join(verdict[0].split())}`")
    if _UNNAMED.search(text):
        raise ValueError(f"{path}: this raw GLPK solution does not name its columns; write one with `glpsol -o`")
    text = _TABLE_ROW.sub(r"\2 \1", text) if _TABLE_HEAD.match(text) else _BEFORE_VALUE.sub(r"\1 ", text)
    wanted = dict(zip(portable_names(names), names, strict=True))
    values: dict[str, float] = {}
    listed: set[str] = set()
    for line in text.splitlines():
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


def _read_text(path: str | os.PathLike[str]) -> str:
    pieces, size = list[str](), 0
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        while piece := file.read(2**20):
            if "\0" in piece:
                raise ValueError(f"{path}: this is not UTF-8 text; unpack it, or have the solver write text")
            if (size := size + len(piece)) > MAX_CHARACTERS:
                raise ValueError(f"{path}: the file is past the limit of {MAX_CHARACTERS:,} characters")
            pieces.append(piece)
    return "".join(pieces)


def _words(line: str) -> Sequence[str]:
    if xml := _XML_VALUE.findall(line):
        return [*itertools.chain.from_iterable(xml)]
    line = line.partition("#")[0]
    return _WORD.findall(line.replace(",", ".") if ";" in line else line)  # A spreadsheet's decimal commas.


def _finite_number(word: str) -> float | None:
    try:
        return number if math.isfinite(number := float(word)) else None
    except ValueError:
        return None
