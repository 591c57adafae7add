"""From a conditioned problem and constraints to a program, in the formulation that is named."""

import milp
from spn.constraints.model import Constraints
from spn.map.problem import Problem
from spn.translate import by_variable, compact, flow
from spn.translate.passes import mixtures
from spn.translate.rules import add_constraints
from spn.translate.tabulation import Tabulated, tabulate
from spn.translate.translation import Indicators, Translation


def translate(
    problem: Problem,
    constraints: Constraints,
    indicators: Indicators,
    formulation: str,
    ordering: str = by_variable.ORDERINGS[0],
) -> Translation:
    if formulation == "by-variable":
        translation = by_variable.translate(problem, indicators, ordering)
    elif formulation == "compact":
        translation = compact.translate(tabulate(problem), indicators)
    else:  # Without mixtures, tables would gain nothing.
        tabulated = tabulate(problem) if mixtures(problem).any() else Tabulated(problem, [])
        translation = flow.translate(tabulated, indicators)
    if not constraints.rows and not constraints.automata:
        return translation
    builder = milp.Builder(translation.program)
    add_constraints(builder, constraints, problem, indicators)
    return translation._replace(program=builder.build())
