from .assignments import best, sample
from .averages import expectation, gradient
from .boolean import bdd_arrays, bdd_manager, from_bdd, to_bdd
from .categorical import Categorical
from .conditions import condition
from .diagram import Diagram
from .drawing import draw
from .errors import LimitError, NotMultilinearError, PrecisionError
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
from .ranges import argmax_leaves, argmin_leaves, bounds, max_leaves, min_leaves
from .reordering import find_order, rename, transfer
from .storage import load, save
from .substitution import substitute
from .symbols import from_sympy, to_sympy
from .tables import from_entries, from_table, reduce, to_table
from .tying import Univariate, tie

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
    "PrecisionError",
    "Univariate",
    "apply",
    "argmax",
    "argmax_leaves",
    "argmin",
    "argmin_leaves",
    "bdd_arrays",
    "bdd_manager",
    "best",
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
    "expectation",
    "find_order",
    "from_arrays",
    "from_bdd",
    "from_entries",
    "from_sympy",
    "from_table",
    "gradient",
    "ite",
    "leaves",
    "load",
    "map_leaves",
    "marginalize",
    "max_leaves",
    "max_out",
    "maximum",
    "min_leaves",
    "min_out",
    "minimum",
    "parameters",
    "paths",
    "product",
    "reduce",
    "rename",
    "restrict",
    "round",
    "sample",
    "save",
    "size",
    "substitute",
    "sum",
    "support",
    "terms",
    "tie",
    "to_arrays",
    "to_bdd",
    "to_layers",
    "to_sympy",
    "to_table",
    "transfer",
]
