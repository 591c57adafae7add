from .categorical import Categorical
from .choosing.cuts import CutSets, cut_sets
from .choosing.ranking import argmax, argmin, best
from .choosing.sampling import sample
from .diagram import Diagram
from .errors import LimitError, NotMultilinearError, PrecisionError
from .expression import Expression, Leaf, terms
from .formats.bdds import bdd_arrays, bdd_manager, from_bdd, to_bdd
from .formats.conditions import condition
from .formats.drawing import draw
from .formats.storage import load, save
from .formats.symbols import from_sympy, to_sympy
from .formats.tables import from_entries, from_table, reduce, to_table
from .manager import Manager
from .numerics.averages import expectation
from .numerics.evaluation import evaluate, evaluate_many
from .numerics.gradients import gradient
from .numerics.ranges import argmax_leaves, argmin_leaves, bounds, max_leaves, min_leaves
from .numerics.tying import Univariate, tie
from .operations import (
    at_least,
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
from .rewriting.leafwise import apply, map_leaves, round
from .rewriting.reordering import find_order, rename, transfer
from .rewriting.substitution import substitute
from .structure.arrays import Arrays, from_arrays, to_arrays
from .structure.layers import Layer, to_layers
from .structure.queries import count, leaves, parameters, paths, size, support

__all__ = [
    "Arrays",
    "Categorical",
    "CutSets",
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
    "at_least",
    "bdd_arrays",
    "bdd_manager",
    "best",
    "bounds",
    "compose",
    "condition",
    "contract",
    "count",
    "cut_sets",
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
