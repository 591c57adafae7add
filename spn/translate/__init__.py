"""MAP tasks as mixed-integer linear programs."""

from spn.translate.export import to_milp
from spn.translate.sizes import estimate_sizes
from spn.translate.solving import Stopped, solve_problem

__all__ = ["Stopped", "estimate_sizes", "solve_problem", "to_milp"]
