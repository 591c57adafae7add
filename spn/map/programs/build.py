"""From a conditioned problem and constraints to a program, in the formulation that is named."""

import milp
from spn.constraints.forms import Constraints
from spn.map.programs import by_variable, compact, flow
from spn.map.programs.constraint_rows import add_constraints
from spn.map.programs.tabulation import Tabulated
from spn.map.programs.translation import Indicators, Translation


def translate(
    tabulated: Tabulated,
    constraints: Constraints,
    indicators: Indicators,
    formulation: str,
    ordering: str = by_variable.ORDERINGS[0],
) -> Translation:
    if formulation == "by-variable":
        translation = by_variable.translate(tabulated.source, indicators, ordering)
    else:
        translation = (compact if formulation == "compact" else flow).translate(tabulated, indicators)
    if not constraints.restrict:
        return translation
    builder = milp.Builder(translation.program)
    add_constraints(builder, constraints, tabulated.source, indicators)
    return translation._replace(program=builder.build())
