from .boolean import bdd_arrays, bdd_manager, from_bdd, to_bdd
from .diagram import Diagram
from .errors import LimitError, NotMultilinearError
from .evaluation import evaluate, evaluate_many
from .expression import Expression, Leaf, terms
from .graph import Arrays, from_arrays, to_arrays
from .leafwise import apply, map_leaves, round
from .manager import Manager
from .operations import (
    compose,
    contract,
    derivative,
    equal,
    ite,
    marginalize,
    max_out,
    maximum,
    min_out,
    minimum,
    product,
    rename,
    restrict,
    substitute,
    sum,
)
from .queries import argmax, argmin, count, leaves, parameters, paths, size, support
from .tables import from_table, reduce, to_table

__all__ = [
    "Arrays",
    "Diagram",
    "Expression",
    "Leaf",
    "LimitError",
    "Manager",
    "NotMultilinearError",
    "apply",
    "argmax",
    "argmin",
    "bdd_arrays",
    "bdd_manager",
    "compose",
    "contract",
    "count",
    "derivative",
    "equal",
    "evaluate",
    "evaluate_many",
    "from_arrays",
    "from_bdd",
    "from_table",
    "ite",
    "leaves",
    "map_leaves",
    "marginalize",
    "max_out",
    "maximum",
    "min_out",
    "minimum",
    "parameters",
    "paths",
    "product",
    "reduce",
    "rename",
    "restrict",
    "round",
    "size",
    "substitute",
    "sum",
    "support",
    "terms",
    "to_arrays",
    "to_bdd",
    "to_table",
]
