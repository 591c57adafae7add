from .boolean import bdd_arrays, bdd_manager, condition, from_bdd, to_bdd
from .categorical import Categorical
from .diagram import Diagram
from .drawing import draw
from .errors import LimitError, NotMultilinearError
from .evaluation import evaluate, evaluate_many
from .expression import Expression, Leaf, terms
from .layers import Layer, to_layers
from .leafwise import apply, map_leaves, round
from .manager import Manager
from .node_arrays import Arrays, from_arrays, to_arrays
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
    restrict,
    sum,
)
from .queries import argmax, argmin, count, leaves, parameters, paths, size, support
from .ranges import bounds
from .reordering import find_order, rename, transfer
from .storage import load, save
from .substitution import substitute
from .symbols import from_sympy, to_sympy
from .tables import from_entries, from_table, reduce, to_table

__all__ = [
    "Arrays",
    "Categorical",
    "Diagram",
    "Expression",
    "Layer",
    "Leaf",
    "LimitError",
    "Manager",
    "NotMultilinearError",
    "apply",
    "argmax",
    "argmin",
    "bdd_arrays",
    "bdd_manager",
    "bounds",
    "compose",
    "condition",
    "contract",
    "count",
    "derivative",
    "draw",
    "equal",
    "evaluate",
    "evaluate_many",
    "find_order",
    "from_arrays",
    "from_bdd",
    "from_entries",
    "from_sympy",
    "from_table",
    "ite",
    "leaves",
    "load",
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
    "save",
    "size",
    "substitute",
    "sum",
    "support",
    "terms",
    "to_arrays",
    "to_bdd",
    "to_layers",
    "to_sympy",
    "to_table",
    "transfer",
]
