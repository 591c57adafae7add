"""The text of a constraint, parsed into an expression."""

import re
from fractions import Fraction
from functools import cache
from itertools import pairwise

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from spn.constraints.syntax import Expression, PlacedError, multiply, number, reciprocal

_GRAMMAR = r"""
?start: iff
?iff: implication (_IFF implication)*
?implication: either (_IMPLIES either)*
?either: parity (_OR parity)*
?parity: both (_XOR both)*
?both: negation (_AND negation)*
?negation: comparison | NOT negation -> negate
?comparison: total (RELATION total)* | total membership -> member
membership: IN "{" (state ("," state)*)? "}"
?state: name | number | SIGN number -> signed
?total: product (SIGN product)*
?product: factor | product TIMES factor -> multiply
?factor: name | number | "(" iff ")" | SIGN factor -> signed | TILDE factor -> negate
    | WORD "(" argument ("," argument)* ")" -> call
?argument: iff | group | group RELATION total -> comparison | group membership -> member
group: name ".." name | GLOB
name: WORD | QUOTED
number: NUMBER

_IFF.3: /<->|<=>|iff\b/i
_IMPLIES.3: /->|=>|implies\b/i
_OR: /\|\|?|or\b/i
_XOR: /\^|xor\b/i
_AND: /&&?|and\b/i
NOT.2: /not\b/i
IN: /(not\s+)?in\b/i
RELATION.2: /[<>=!]=|[<>=\u2264\u2265\u2260]/
SIGN: /[-+\u2212]/
TIMES: /[*\/]/
TILDE: /[~!]/
NUMBER: /([0-9]+(\.(?!\.)[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?(?!\w)/
WORD: /(?!\d)\w+(\.\w+)*/
QUOTED: /"([^"]|"")*"|'([^']|'')*'|`([^`]|``)*`/
// A star before a digit multiplies, as in sum(x0*2).
GLOB.3: /(?!\d)[\w.]*(\?|\*(?!\d))([\w?]|\*(?!\d))*(?=\s*([,)<>=!\u2264\u2265\u2260]|(not\s+)?in\b))/i

%ignore /\s+|#.*/
"""

_RELATIONS = {"=": "==", "\u2264": "<=", "\u2265": ">=", "\u2260": "!="}
_FUNCTIONS = ("sum", "count", "any", "all")


@v_args(inline=True)
class _Tree(Transformer[Token, Expression]):
    """Runs as the parser reduces, so that nothing recurses."""

    def iff(self, *parts: Expression) -> Expression:
        parity = self.parity(*parts)
        return parity if len(parts) % 2 else ~parity

    def implication(self, *parts: Expression) -> Expression:
        return self.either(*(~part for part in parts[:-1]), parts[-1])

    def either(self, *parts: Expression) -> Expression:
        return Expression("|", *parts, place=parts[0].place)

    def parity(self, *parts: Expression) -> Expression:
        return Expression("^", *parts, place=parts[0].place)

    def both(self, *parts: Expression) -> Expression:
        return Expression("&", *parts, place=parts[0].place)

    def negate(self, sign: Token, part: Expression) -> Expression:
        return Expression("~", part, place=sign.start_pos)

    def comparison(self, *parts: Token) -> Expression:
        links = [
            Expression(_RELATIONS.get(sign, str(sign)), left, right, place=sign.start_pos)
            for sign, (left, right) in zip(parts[1::2], pairwise(parts[::2]), strict=True)
        ]
        return links[0] if len(links) == 1 else self.both(*links)

    def membership(self, word: Token, *states: Expression) -> Expression:
        return Expression("in" if word.lower() == "in" else "not in", *states, place=word.start_pos)

    def member(self, subject: Expression, test: Expression) -> Expression:
        return Expression(test.operator, subject, *test.operands, place=test.place)

    def total(self, first: Expression, *rest: Token) -> Expression:
        terms = [first, *map(self.signed, rest[::2], rest[1::2])]  # type: ignore[arg-type]
        if all(term.operator == "number" for term in terms):
            return number(sum(term.operands[0] for term in terms), first.place)
        return Expression("+", *terms, place=first.place)

    def signed(self, sign: Token, part: Expression) -> Expression:
        return part if sign == "+" else multiply(number(-1, sign.start_pos), part, sign.start_pos)

    def multiply(self, left: Expression, sign: Token, right: Expression) -> Expression:
        return multiply(left, right if sign == "*" else reciprocal(right, sign.start_pos), sign.start_pos)

    def call(self, function: Token, *arguments: Expression) -> Expression:
        if function.lower() not in _FUNCTIONS:
            cause = f"unknown function {function}; the functions are {', '.join(_FUNCTIONS)}"
            raise PlacedError(cause, function.start_pos)
        return Expression(function.lower(), *arguments, place=function.start_pos)

    def group(self, first: Expression | Token, last: Expression | None = None) -> Expression:
        if isinstance(first, Token):
            return Expression("glob", str(first), place=first.start_pos)
        return Expression("..", first, last, place=first.place)

    def name(self, token: Token) -> Expression:
        if token.type == "WORD":
            return Expression("word", str(token), place=token.start_pos)
        mark = token[0]
        text = token[1:-1].replace(2 * mark, mark)
        return Expression("variable" if mark == "`" else "quoted", text, place=token.start_pos)

    def number(self, token: Token) -> Expression:
        if len(token) > 1000 or abs(int(token.lower().partition("e")[2] or 0)) > 1000:
            raise PlacedError("this number is past the limit of about 1,000 digits", token.start_pos)
        return number(int(token) if token.isdigit() else Fraction(token), token.start_pos, str(token))


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Tree(), maybe_placeholders=False)


def read_expression(text: str) -> Expression:
    """Parse one line.

    Raises:
        PlacedError: it is not a constraint.
    """
    try:
        expression = _parser().parse(text)
    except UnexpectedInput as error:
        raise _explain(text, error) from None
    assert isinstance(expression, Expression)
    return expression


def _explain(text: str, error: UnexpectedInput) -> PlacedError:
    acceptable = error.accepts if isinstance(error, UnexpectedToken) else getattr(error, "allowed", set())
    is_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    place = len(text.rstrip()) if is_end else error.pos_in_stream or 0
    if "WORD" in acceptable or "NUMBER" in acceptable:
        wanted = "a name or a number"
    elif "RBRACE" in acceptable and text.rfind("{", 0, place) > text.rfind("}", 0, place):
        wanted = "a comma or }"
    elif "LBRACE" in acceptable:
        wanted = "states in braces, such as {a, b}"
    else:
        wanted = "an operator or )" if "RPAR" in acceptable and text.count("(") > text.count(")") else "an operator"
    if is_end:
        return PlacedError(f"expected {wanted}, but the constraint ends", place)
    if text[place] in "\"'`" and text.count(text[place], place) % 2:
        return PlacedError("this quote is not closed", place)
    if text[place].isdigit() and wanted == "a name or a number":
        return PlacedError("put * between a number and a name, or quote a name that starts with a digit", place)
    if re.search(r"(?<![\w.])[\d.]+\s*\Z", text[max(place - 50, 0) : place]):
        return PlacedError(f"expected {wanted}; write a number without its unit, or quote a state that has one", place)
    return PlacedError(f"expected {wanted}; quote a name that holds spaces or signs", place)
