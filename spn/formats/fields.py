"""Parsing JSON, and taking the fields of a document with their checks."""

import json
import re
import sys
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from spn.base.errors import InputError
from spn.base.text import FileError, quoted, to_text

T = TypeVar("T")

_WORDS = {dict: "an object", list: "a list", str: "text", int: "a whole number", float: "a number"}


def parse_json(content: bytes, layout: type[T]) -> T:
    """Return a document as `layout`, which may be any type that msgspec decodes.

    What msgspec refuses is read again by Python's slower parser. That tells a fault's line, and takes the
    `-Infinity` that Python's libraries write for a log of 0.
    """
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(content, type=layout)
    text = to_text(content)
    try:
        return msgspec.convert(document := json.loads(text), layout)
    except msgspec.ValidationError as error:
        raise InputError(_misfit(document, str(error))) from None
    except json.JSONDecodeError as error:
        cause = f"column {error.colno}: this is not valid JSON: {error.msg.removesuffix(' at')}"
        raise FileError(error.lineno, cause) from None
    except RecursionError:
        raise InputError(f"the JSON is nested past the limit of about {sys.getrecursionlimit():,} levels") from None
    except ValueError as error:  # A whole number of thousands of digits.
        raise InputError(str(error).split(";")[0]) from None


def check_json(content: bytes) -> None:
    """Refuse what `parse_json` would, without making the document."""
    try:
        msgspec.json.decode(content, type=msgspec.Raw)
    except (ValueError, msgspec.DecodeError, RecursionError):
        parse_json(content, dict)


def _misfit(value: Any, message: str) -> str:
    """Follow the path in msgspec's message, such as `$.nodes[3].params.p`, to name the node and the field."""
    cause, _, path = message.partition(" - at `$")
    node = place = ""
    for name, index in [*re.findall(r"\.(\w+)|\[(\d+)\]", path), ("", "")]:
        if isinstance(value, dict) and "id" in value:
            node = f"node {quoted(value['id'])[1:-1]}: "
        place = f"`{name}`: " if name else place
        value = value[name or int(index)] if name or index else value
    return f"{node}{place}{cause[0].lower()}{cause[1:]}"


def expect(value: Any, kind: type[T], what: str) -> T:
    """Return `value` if it is of this kind. Whole numbers are of 64 bits, and pass as floats too."""
    if type(value) is int and abs(value) >= 2**63:
        raise InputError(f"{what} is past the limit of 2^63")
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind:
        raise InputError(f"{what} must be {_WORDS[kind]}, not {quoted(value)}")
    return value


def field(owner: Any, name: str, kind: type[T]) -> T:
    if not isinstance(owner, dict) or name not in owner:
        raise InputError(f"the field `{name}` is missing")
    return expect(owner[name], kind, f"`{name}`")


def items(owner: Any, name: str, kind: type[T]) -> list[T]:
    return [expect(item, kind, f"each of `{name}`") for item in field(owner, name, list)]
