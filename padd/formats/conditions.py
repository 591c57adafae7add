"""Conditions from text, in the syntax of `dd`. The reader keeps its own stacks, so brackets may nest to any depth."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from padd.diagram import Diagram
from padd.manager import Manager
from padd.operations import ite, max_out, min_out
from padd.structure.queries import size

_NAME = r"[A-Za-z_][A-Za-z0-9_']*+"
_TOKEN = re.compile(
    rf"""(?P<blank> \s+ | \\\*.* | \(\*[\s\S]*?(?:\*\)|(?P<unclosed>\Z)) )
    | (?P<prefix> [~!(] | ite\s*\( | \\[EA]\s*{_NAME}(?:\s*,\s*{_NAME})*+\s*: )
    | (?P<operand> (?P<name>{_NAME}) (?:\s*(?P<test>==?|!=)\s*(?P<state>"[^"]*"|-?[\w.]+))? )
    | (?P<infix> <=> | <-> | => | -> | &&? | \|\|? | /\\ | \\/ | [-^\#] )
    | (?P<closing> [,)] )
    | (?P<stray> . )""",
    re.VERBOSE,
)
_CONSTANTS = {"TRUE": 1, "True": 1, "FALSE": 0, "False": 0}
_SPELLINGS = {"!": "~", "&&": "&", "/\\": "&", "||": "|", "\\/": "|", "#": "^", "->": "=>", "<->": "<=>"}
# Infix operators group from the left. A quantifier reaches as far right as it can, and a bracket has strength 0.
_STRENGTHS = {"\\E": 1, "\\A": 1, "<=>": 2, "=>": 3, "-": 4, "^": 5, "|": 6, "&": 7, "~": 8}
_TOO_SOON = "cannot read the condition: it ends too soon"
Connective = Callable[[Diagram, Diagram], Diagram]


class _Run(NamedTuple):
    """Operands of one connective, each with its size, that are not yet combined.

    Combining them from left to right copies the result for each one, which is quadratic. Pairing them off can build
    huge parts that earlier operands would have cut down. So a part joins the one before it once it is half as large.
    """

    connective: Connective
    parts: list[tuple[int, Diagram]]


def _whole(operand: Diagram | _Run) -> Diagram:
    if isinstance(operand, Diagram):
        return operand
    f = operand.parts[-1][1]
    for _, part in operand.parts[-2::-1]:
        f = operand.connective(part, f)
    return f


def _joined(connective: Connective, first: Diagram | _Run, second: Diagram | _Run) -> _Run:
    left, right = (
        each.parts if isinstance(each, _Run) and each.connective is connective else [(size(f := _whole(each)), f)]
        for each in (first, second)
    )
    parts, more = (left, right) if left[0][0] >= right[0][0] else (right, left)
    for count, f in more:
        while parts and 2 * count >= parts[-1][0]:
            count = size(f := connective(parts.pop()[1], f))
        parts.append((count, f))
    return _Run(connective, parts)


def _applied(token: str, operands: list[Diagram | _Run]) -> Diagram | _Run:
    """Take the operands of an operator off the stack, and return its result."""
    last = operands.pop()
    if token == "~":
        return ~_whole(last)
    if token[0] == "\\":
        return (max_out if token[1] == "E" else min_out)(_whole(last), re.findall(_NAME, token[2:]))
    first = ~_whole(operands.pop()) if token == "=>" else operands.pop()
    connective = operator.and_ if token in ("&", "-") else operator.or_ if token in ("|", "=>") else operator.xor
    return _joined(connective, first, ~_whole(last) if token in ("-", "<=>") else last)


def _operand(manager: Manager, name: str, test: str | None, text: str | None) -> Diagram:
    if name in _CONSTANTS and text is None:
        return manager.constant(_CONSTANTS[name])
    states = manager._store.names.states(name)
    is_categorical = name in manager._store.names.categoricals
    if text is None:
        if is_categorical:
            raise ValueError(f'{name!r} is categorical; compare it with a state, as in {name} = "{states.values[0]}"')
        return manager.variable(name)
    state: object = text.strip('"')
    for kind in () if text[0] == '"' else (float, int):
        with suppress(ValueError):
            state = states.values[states.position(name, kind(text))]
    position = states.position(name, state)
    f = manager[name][state] if is_categorical else manager[name] if position else ~manager[name]
    return ~f if test == "!=" else f  # type: ignore[no-any-return]


def _tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield the tokens, having checked that operands and operators take turns."""
    wants_operand = True
    for token in _TOKEN.finditer(text):
        if (kind := token.lastgroup) == "blank":
            if token["unclosed"] is not None:
                raise ValueError(_TOO_SOON)
        elif kind == "stray" or wants_operand != (kind in ("prefix", "operand")):
            raise _unexpected(token)
        else:
            wants_operand = kind != "operand" and token[0] != ")"
            yield token
    if wants_operand:
        raise ValueError(_TOO_SOON)


def _unexpected(token: re.Match[str]) -> ValueError:
    hint = "; write &, | and ~" * (token[0].lower() in ("and", "or", "not"))
    return ValueError(f"cannot read the condition: unexpected '{token[0][:40]}' at character {token.start() + 1}{hint}")


def condition(manager: Manager, text: str) -> Diagram:
    """Return the 0/1 diagram of a formula on declared variables, such as `"x & ~y => (z <=> colour = red)"`.

    The syntax is that of `dd`'s `add_expr`, without renaming or references to nodes, and with `=` and `!=` for states.
    """
    operands: list[Diagram | _Run] = []
    waiting: list[str] = []  # Operators and open brackets. That of an `ite` has the commas that it has had.

    def settle(strength: int) -> None:
        while waiting and (_STRENGTHS.get(waiting[-1]) or _STRENGTHS.get(waiting[-1][:2], 0)) >= strength:
            operands.append(_applied(waiting.pop(), operands))

    for token in _tokens(text):
        word = _SPELLINGS.get(token[0], token[0])
        if token.lastgroup == "operand":
            operands.append(_operand(manager, *token.group("name", "test", "state")))
        elif token.lastgroup == "prefix":
            waiting.append("ite(" if word.startswith("ite") else word)
        elif token.lastgroup == "infix":
            settle(_STRENGTHS[word])
            waiting.append(word)
        else:
            settle(1)
            bracket = (waiting.pop() if waiting else "") + word
            if bracket in ("ite(,", "ite(,,"):
                waiting.append(bracket)
            elif bracket == "ite(,,)":
                operands[-3:] = [ite(*map(_whole, operands[-3:]))]
            elif bracket != "()":
                raise _unexpected(token)
    settle(1)
    if waiting:
        raise ValueError(_TOO_SOON)
    return _whole(operands[0])
