"""The outline that BIF and Hugin files share: `WORDS (HEAD) { BODY }`, again and again.

A body can hold a million numbers, so it is one token here, and its format reads it in bulk.
"""

import functools
from typing import Any, NamedTuple

from spn.base.text import FileError, quoted

STRING = r'"(?:[^"\\]++|\\.)*+"'

_GRAMMAR = rf"""
start: declaration*
declaration: WORDS [HEAD] BODY
WORDS: /(?:[^\s(){{}}";]|{STRING})(?:[^\n(){{}}";]++|{STRING})*+/s
HEAD: /\((?:[^(){{}}"]++|{STRING})*+\)/s
BODY: /\{{(?:[^{{}}"]++|{STRING}|\{{(?:[^{{}}"]++|{STRING})*+\}})*+\}}/s
%ignore /[\s;]+/
"""


class Declaration(NamedTuple):
    words: str
    head: str  # Without its brackets, as the body is.
    body: str
    line: int
    body_line: int

    def line_of(self, position: int) -> int:
        """Return the line of a position in the body."""
        return self.body_line + self.body.count("\n", 0, position)


def read_declarations(text: str) -> list[Declaration]:
    """Split a text without comments."""
    import lark

    try:
        declarations: list[Declaration] = _parser().parse(text)
    except lark.UnexpectedInput as error:
        rest = text[error.pos_in_stream or 0 :][:100].partition("\n")[0]
        is_cut = rest.startswith("{") or getattr(getattr(error, "token", None), "type", "") == "$END"
        cause = "this declaration never ends; is a `}` missing, or the file cut short?"
        raise FileError(
            error.line, cause if is_cut else f"expected `KIND NAME {{ ... }}`, not {quoted(rest)}"
        ) from None
    return declarations


def blank_out(found: Any) -> str:
    """Replace a match by its line breaks, unless it is a string."""
    return str(found[0]) if found[0].startswith('"') else " " + "\n" * found[0].count("\n")


@functools.cache
def _parser() -> Any:
    import lark

    class ToDeclarations(lark.Transformer[Any, Any]):
        start = list

        def declaration(self, tokens: list[Any]) -> Declaration:
            words, head, body = tokens
            return Declaration(words.strip(), head[1:-1] if head else "", body[1:-1].rstrip(), words.line, body.line)

    return lark.Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=ToDeclarations())
