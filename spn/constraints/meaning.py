"""From an expression over names to a condition on a network's states."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

from spn.base.errors import InputError
from spn.constraints.conditions import FALSE, TRUE, Condition, LinearTotal, Test, gate, opposite
from spn.constraints.relations import Relations
from spn.constraints.syntax import MAX_DEPTH, Expression, Number, PlacedError, bounded, chained
from spn.model.network import Model
from spn.model.variables import State

_NAMES = ("variable", "word", "quoted")
_RELATIONS = ("<", "<=", "==", "!=", ">=", ">")
_TESTS = (*_RELATIONS, "in", "not in")
_TRUTH = {"false": 0, "true": 1, "no": 0, "yes": 1}
_DECIMAL = re.compile(r"[-+]?([0-9]{1,99}\.?[0-9]{0,99}|\.[0-9]{1,99})(e[-+]?[0-9]{1,3})?")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})")


class Reader:
    """Gives expressions their meaning on one network, and notes each variable that they mention."""

    def __init__(self, network: Model) -> None:
        self._network = network
        self.mentioned: set[int] = set()
        self.relations = Relations(len(network.variables))

    def condition(self, expression: Expression, depth: int = 0) -> Condition:
        operator, operands = expression.operator, expression.operands
        if depth > MAX_DEPTH:
            raise PlacedError(f"this is nested past the limit of {MAX_DEPTH} levels", expression.place)
        if operator in ("&", "|", "^"):
            return gate(operator, [self.condition(part, depth + 1) for part in chained(expression)])
        if operator in ("all", "any"):
            parts = [self.condition(part, depth + 1) for part in self._arguments(expression)]
            return gate("&" if operator == "all" else "|", parts)
        if operator == "~":
            return opposite(self.condition(operands[0], depth + 1))
        if operator in ("in", "not in"):
            test = self._membership(operands[0], operands[1:])
            return test if operator == "in" else opposite(test)
        if operator in ("==", "!=") and (same := self._equality(*operands)):
            return same if operator == "==" else opposite(same)
        if operator in _RELATIONS:
            return self.relations.compare(self._total(operands[0], operands[1], depth), operator, expression.place)
        if operator in _NAMES:
            return self._flag(expression)
        if operator == "number" and operands[0] in (0, 1):
            return TRUE if operands[0] else FALSE
        raise PlacedError("this is a number, not a condition; compare it, as in `... <= 1`", expression.place)

    def _total(self, left: Expression, right: Expression, depth: int) -> LinearTotal:
        """Add up `left - right`."""
        total = LinearTotal()
        stack: list[tuple[Expression, Number]] = [(right, -1), (left, 1)]
        while stack:
            part, factor = stack.pop()
            if part.operator == "number":
                total.constant += factor * part.operands[0]
            elif part.operator == "*":
                stack.append((part.operands[1], bounded(factor * part.operands[0].operands[0], part.place)))
            elif part.operator in ("+", "sum"):
                stack += [(term, factor) for term in reversed(self._arguments(part))]
            elif part.operator == "count":
                for counted in self._arguments(part):
                    total.add_condition(self.condition(counted, depth + 1), factor)
            elif part.operator in _NAMES and self._constant(part) is None:
                variable = self._variable(part)
                if self._network.sizes[variable]:
                    total.add_values(variable, self._values(variable, part), factor)
                else:
                    total.numbers[variable] = total.numbers.get(variable, 0) + factor
            else:
                total.add_condition(self.condition(part, depth + 1), factor)
        return total

    def _flag(self, name: Expression) -> Condition:
        """A variable that stands alone means that it is 1, true or yes."""
        if constant := self._constant(name):
            return constant
        variable = self._variable(name)
        values = self._numbers(variable)
        if not self._network.sizes[variable]:
            raise PlacedError(f"{name.operands[0]} is a number; compare it, as in `... > 0`", name.place)
        if values is None or not set(values) <= {0, 1}:
            found = self._network.variables[variable]
            cause = f"{found.name} is not true or false; test it for one of its states ({found.listed()})"
            raise PlacedError(cause, name.place)
        return Test(variable, tuple(map(bool, values)))

    def _equality(self, left: Expression, right: Expression) -> Condition | None:
        """Return `left == right` if it is about states, and None if it is arithmetic."""
        if not {left.operator, right.operator} <= {*_NAMES, "number"}:
            return None
        if self._find(left) is None:
            left, right = right, left
        if self._find(left) is None:
            return None
        variable, other = self._variable(left), self._find(right)
        if not self._network.sizes[variable] or (
            other is not None and not self._network.sizes[other] and self._find_state(variable, right) is None
        ):
            return None
        is_state = right.operator != "variable" and self._find_state(variable, right) is not None
        if is_state and other not in (None, variable) and right.operator == "word":
            word = right.operands[0]
            raise PlacedError(f'{word} is both a state and a variable; write "{word}" or `{word}`', right.place)
        if other is not None and not self._network.sizes[other] and right.operator == "variable":
            return None
        if other is not None and not is_state:
            return self._same_label(variable, self._variable(right))
        if right.operator == "number" and not is_state and self._numbers(variable) is not None:
            return None
        if right.operator == "variable":
            self._variable(right)
        return self._membership(left, [right])

    def _same_label(self, first: int, second: int) -> Condition | None:
        if self._numbers(first) is not None and self._numbers(second) is not None:
            return None
        these, those = self._network.variables[first], self._network.variables[second]
        # As numbers, the labels that the two share agree, and the others differ.
        matches = [these.find(label) for label in those.states]
        total = LinearTotal()
        total.add_values(first, range(len(these.states)), 1)
        total.add_values(second, [-1 if match is None else match for match in matches], -1)
        return total.compared("==")

    def _membership(self, subject: Expression, labels: Sequence[Expression]) -> Condition:
        if subject.operator not in _NAMES:
            raise PlacedError("only a variable can be tested for its states", subject.place)
        variable = self._variable(subject)
        found = self._network.variables[variable]
        if not found.states:
            for label in (label for label in labels if label.operator != "number"):
                raise PlacedError(found.lacks(label.operands[0]), label.place)
            return gate("|", [self.condition(Expression("==", subject, label, place=label.place)) for label in labels])
        marks = [False] * len(found.states)
        for label in labels:
            state = self._find_state(variable, label)
            if state is None:
                raise PlacedError(found.lacks(label.operands[0]), label.place)
            marks[state] = True
        return Test(variable, tuple(marks))

    def _find_state(self, variable: int, label: Expression) -> int | None:
        if label.operator != "number":
            return self._network.variables[variable].find(label.operands[0]) if label.operator in _NAMES else None
        found, (value, written) = self._network.variables[variable], label.operands
        state = found.find(written) if written else None  # As it was typed, which tells 007 from 7.
        if state is not None:
            return state
        if isinstance(found.states, range):
            return found.find(int(value)) if value.denominator == 1 else None
        return next((state for state, known in enumerate(found.states) if _as_number(known) == value), None)

    def _constant(self, name: Expression) -> Condition | None:
        constant = {"true": TRUE, "false": FALSE}.get(name.operands[0].lower()) if name.operator == "word" else None
        return constant if constant and self._find(name) is None else None

    def _find(self, name: Expression) -> int | None:
        return self._network.by_name.find(name.operands[0]) if name.operator in _NAMES else None

    def _variable(self, name: Expression) -> int:
        try:
            variable = self._network.index(name.operands[0])
        except InputError as error:
            raise PlacedError(str(error), name.place) from None
        self.mentioned.add(variable)
        return variable

    def _numbers(self, variable: int) -> Sequence[Number] | None:
        states = self._network.variables[variable].states
        if isinstance(states, range):
            return states
        numbers = [number for number in map(_as_number, states) if number is not None]
        return numbers if len(numbers) == len(states) else None

    def _values(self, variable: int, name: Expression) -> Sequence[Number]:
        values = self._numbers(variable)
        if values is None:
            found = self._network.variables[variable]
            cause = f"the states of {found.name} are not numbers ({found.listed()}); test them with == or in"
            raise PlacedError(cause, name.place)
        return values

    def _arguments(self, call: Expression) -> list[Expression]:
        return [member for argument in call.operands for member in self._members(argument)]

    def _members(self, argument: Expression) -> Iterator[Expression]:
        """Yield an argument or, if it is a group of variables or a test on one, a copy for each variable."""
        group = argument.operands[0] if argument.operator in _TESTS else argument
        if group.operator not in ("glob", ".."):
            yield argument
            return
        names = (self._network.by_name.matching if group.operator == "glob" else self._span)(*group.operands)
        if not names:
            raise PlacedError("no variable fits this pattern or range", group.place)
        for name in names:
            member = Expression("variable", name, place=group.place)
            if group is not argument:
                member = Expression(argument.operator, member, *argument.operands[1:], place=argument.place)
            yield member

    def _span(self, first: Expression, last: Expression) -> Sequence[str]:
        """`q2..q9` runs by number, and any other range by the network's order."""
        names, start, end = self._network.names, self._variable(first), self._variable(last)
        low, high = _NUMBERED.fullmatch(names[start]), _NUMBERED.fullmatch(names[end])
        if not (low and high and low[1] == high[1]):
            self._network.check_order("list the variables, in place of this range")
            return names[start : end + 1]
        numbered = self._numbered_names
        since, until = (low[1], int(low[2])), (high[1], int(high[2]) + 1)
        return [name for _, _, name in numbered[bisect(numbered, since) : bisect(numbered, until)]]

    @cached_property
    def _numbered_names(self) -> list[tuple[str, int, str]]:
        matches = filter(None, map(_NUMBERED.fullmatch, self._network.names))
        return sorted((match[1], int(match[2]), match[0]) for match in matches)


def _as_number(label: State) -> Number | None:
    text = str(label).strip().casefold()
    return bounded(Fraction(text), None) if _DECIMAL.fullmatch(text) else _TRUTH.get(text)
