"""The comment lines that change what is counted: weights, a projection and a multiplier.

The Model Counting Competition writes `c t pwmc`, `c p weight LITERAL WEIGHT 0` and `c p show VARIABLE ... 0`.
Older tools write `c weights` and `c ind`, and preprocessors add `c MUST MULTIPLY BY`.
"""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools
from spn.base.text import FileError, quoted

_LINE = re.compile(
    r"""^[ \t]*+c(?:
        [ \t]++(?: (?P<task>t)[ \t]++(?=p?w?mc\s*$)
                 | p[ \t]++(?P<keyword>(?!w?cnf\b)[a-z-]++)(?=[ \t]++[-+.0-9]|(?<=show)\s*$)
                 | (?P<older>ind|weights|max|must[ \t]++multiply[ \t]++by)(?=[ \t]++[-+.0-9][^a-df-z\n]*+$) )
        | (?P<relevant>r)(?=[ \t0-9]++$)
    )(?P<rest>.*)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_NUMBER = re.compile(
    r"[-+]?(?:[0-9]{1,4000}/0*[1-9][0-9]{0,3999}|(?=\.?[0-9])[0-9]{0,2000}(?:\.[0-9]{0,2000})?(?:e[-+]?0*[0-9]{1,4})?)"
)
_POWER_OF_TWO = re.compile(r"2(?:\*\*|\^)([0-9]{1,6})")
# An exponent lets a short line stand for a long number, and exact sums have the bits of all the weights together.
_ANY_BITS, _BITS_PER_CHARACTER = 1 << 21, 64
_HINTS = {"optshow", "no-touch"}  # Arjun's advice to a counter, which changes no count.


class Counting(NamedTuple):
    """What a file asks beyond its plain models. Variables are numbered from 0."""

    weights: dict[int, tuple[Fraction, Fraction]]  # When false, and when true. Only for shown variables.
    shown: Bools  # Models that differ only in the other variables count as one.
    multiplier: Fraction

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights) or self.multiplier != 1


def plain_counting(variables: int) -> Counting:
    return Counting({}, np.ones(variables, dtype=np.bool_), Fraction(1))


def read_counting(text: str, variables: int) -> Counting:
    """Read these lines of a formula file.

    Raises:
        FileError: one is broken or contradicts another, or asks what we do not answer.
    """
    weights: dict[int, tuple[Fraction, int]] = {}  # By literal, with its line.
    shown: set[int] | None = None
    multiplier, task, task_line, line, position = Fraction(1), "", 0, 1, 0
    room = most = _ANY_BITS + _BITS_PER_CHARACTER * len(text)

    def counted(number: Fraction) -> Fraction:
        nonlocal room
        if (room := room - number.numerator.bit_length() - number.denominator.bit_length()) < 0:
            raise FileError(line, f"the weights and factors pass {most:,} bits, the limit for a file of this length")
        return number

    for found in _LINE.finditer(text):
        line, position = line + text.count("\n", position, found.start()), found.start()
        keyword = (found["task"] or found["keyword"] or found["older"] or found["relevant"]).lower().split()[0]
        words = found["rest"].lower().split()
        if keyword == "t":
            task, task_line = words[0], line
        elif keyword in ("show", "ind"):
            shown = set() if shown is None else shown
            shown.update(_literal(word, variables, line, 1) for word in words[: -1 if words[-1:] == ["0"] else None])
        elif keyword in ("weight", "weights"):
            for literal, weight in _weights_of_line(keyword, words, variables, line):
                if weights.setdefault(literal, (counted(weight), line))[0] != weight:
                    raise FileError(line, f"the literal {literal} has another weight on line {weights[literal][1]}")
        elif keyword == "must" and words[1:] in ([], ["0"]):
            power = _POWER_OF_TWO.fullmatch(words[0])
            multiplier *= counted(Fraction(2 ** int(power[1])) if power else _number(words[0], line))
        elif keyword not in _HINTS:
            known = "`c p weight` and `c p show`"
            raise FileError(line, f"{quoted(found[0].strip())} may change the question, but only {known} are read")
    is_shown = np.ones(variables, np.bool_) if shown is None else np.isin(np.arange(1, variables + 1), [*shown])
    pairs = {abs(literal) - 1: _pair(abs(literal), weights) for literal in weights if is_shown[abs(literal) - 1]}
    pairs = {variable: pair for variable, pair in sorted(pairs.items()) if not pair[0] == pair[1] == 1}
    for letter, is_present, what in ("w", bool(pairs), "weights"), ("p", not is_shown.all(), "a projection"):
        if task and is_present and letter not in task:
            raise FileError(task_line, f"`c t {task}` asks for a count without {what}, but the file has {what}")
    return Counting(pairs, is_shown, multiplier)


def _weights_of_line(keyword: str, words: list[str], variables: int, line: int) -> Iterable[tuple[int, Fraction]]:
    if keyword == "weights":
        if len(words) != 2 * variables:
            raise FileError(line, f"`c weights` needs two numbers for each of the {variables:,} variables")
        return (((at // 2 + 1) * (-1) ** at, _number(word, line)) for at, word in enumerate(words))
    if len(words) < 2 or words[2:] not in ([], ["0"]):
        raise FileError(line, "expected `c p weight LITERAL WEIGHT 0`, with one real weight")
    return [(_literal(words[0], variables, line, -variables), _number(words[1], line))]


def _pair(variable: int, weights: dict[int, tuple[Fraction, int]]) -> tuple[Fraction, Fraction]:
    """A lone weight is a probability, as the competition has it."""
    for literal in variable, -variable:
        if -literal not in weights:
            weight, line = weights[literal]
            if not 0 < weight < 1:
                raise FileError(line, f"{-literal} needs a weight too, since that of {literal} is not between 0 and 1")
            return (1 - weight, weight) if literal > 0 else (weight, 1 - weight)
    return weights[-variable][0], weights[variable][0]


def _literal(word: str, variables: int, line: int, least: int) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,18}", word) or not least <= int(word) <= variables or not int(word):
        raise FileError(line, f"{quoted(word)} is not one of the formula's {variables:,} variables")
    return int(word)


def _number(word: str, line: int) -> Fraction:
    if not _NUMBER.fullmatch(word):
        raise FileError(line, f"{quoted(word)} is not a decimal number or a fraction")
    return Fraction(word)
