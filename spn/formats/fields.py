"""The fields of a parsed JSON document, checked as they are taken."""

import json
import sys
from typing import Any, TypeVar

from spn.base.errors import InputError
from spn.base.text import FileError, quoted

T = TypeVar("T")

_WORDS = {dict: "an object", list: "a list", str: "text", int: "a whole number", float: "a number"}


def parse_json(text: str) -> dict[str, Any]:
    try:
        return expect(json.loads(text), dict, "the document")
    except json.JSONDecodeError as error:
        raise FileError(
            error.lineno, f"column {error.colno}: this is not valid JSON: {error.msg.removesuffix(' at')}"
        ) from None
    except RecursionError:
        raise InputError(f"the JSON is nested past the limit of about {sys.getrecursionlimit():,} levels") from None
    except ValueError as error:  # A whole number of thousands of digits.
        raise InputError(str(error).split(";")[0]) from None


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
