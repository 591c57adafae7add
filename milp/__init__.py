"""From factors that are decision diagrams to a mixed-integer linear program, its files and its solution."""

from milp.backends import Result, add_to_model
from milp.decomposition import ORDERINGS, Cluster, Path, decompose, domain_graph
from milp.elimination import RELATIVE_FLOOR, eliminate, messages
from milp.exchange import write
from milp.linearization import MOST_LEVELS, Table
from milp.program import Builder, Program
from milp.solutions import read_solution
from milp.solver import SOLVERS, solve
from milp.spelling import portable_names

__all__ = [
    "MOST_LEVELS",
    "ORDERINGS",
    "RELATIVE_FLOOR",
    "SOLVERS",
    "Builder",
    "Cluster",
    "Path",
    "Program",
    "Result",
    "Table",
    "add_to_model",
    "decompose",
    "domain_graph",
    "eliminate",
    "messages",
    "portable_names",
    "read_solution",
    "solve",
    "write",
]
