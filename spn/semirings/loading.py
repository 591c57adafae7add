"""Reading a formula file as a decomposable function."""

import operator
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spn.base.errors import InputError, NodeError
from spn.base.text import AnyPath, FileError, line_at, reading
from spn.compilers.cnf.clauses import Clauses, compile_clauses
from spn.compilers.cnf.determinism import first_undecided_sum, to_clauses
from spn.compilers.cnf.state import HARD
from spn.formats.formulas.counting_lines import Counting, plain_counting, read_counting
from spn.formats.formulas.dimacs import read_dimacs
from spn.formats.formulas.nnf import C2D_HEADER, Nnf, read_c2d, read_d4
from spn.model.circuit import SUM, check_decomposable
from spn.model.flat import DEFAULT_LIMIT, Flat, LimitError
from spn.semirings.function import Function
from spn.semirings.semiring import Semiring
from spn.semirings.weighting import weigh_literals

_LARGEST_LIMIT = 2_000_000_000  # Nodes are numbered in 32 bits.
_PREAMBLE = re.compile(r"(?:\s++|c.*+)*+", re.IGNORECASE)
_D4_NODE = re.compile(r"^[ \t]*+[oatf][ \t]++[0-9]", re.IGNORECASE | re.MULTILINE)


class Request(NamedTuple):
    semiring: Semiring
    limit: int
    best_only: bool
    counting: Counting


def load(
    path: AnyPath,
    semiring: Semiring,
    *,
    variables: int | None = None,
    limit: int = DEFAULT_LIMIT,
    best_only: bool = False,
    compile: bool = False,
) -> Function:
    """Read c2d or d4 NNF, or compile DIMACS CNF or WCNF. The file's variable 1 is `x0`.

    Under `c p show` it is a function of the shown variables, and under `c p weight` each model has the product
    of its literals' weights: as a log if the semiring multiplies by adding. `BOOLEAN` needs neither.

    Args:
        semiring: if it adds by `min` and multiplies by adding, the function is the weight of the falsified
            soft clauses, and a CNF's all weigh 1. Otherwise it is one where the hard clauses hold.
        variables: their number, which d4's format does not state.
        limit: the most edges that compiling may make. It bounds the steps of the search too.
        best_only: keep just enough to give the total and a witness under `BOOLEAN` or `MIN_SUM`, with nothing
            given. That is far quicker.
        compile: compile an NNF that is not decomposable, instead of refusing it.

    Raises:
        InputError: the file is broken. The message names the file, the line and the cause.
        LimitError: the formula is too hard for `limit`.
    """
    if best_only and not semiring.is_idempotent:
        raise InputError("best_only needs a semiring that chooses among terms, such as BOOLEAN or MIN_SUM")
    if not 0 < limit <= _LARGEST_LIMIT:
        raise InputError(f"the limit must be a number of edges from 1 to {_LARGEST_LIMIT:,}, not {limit}")
    with reading(path) as text:
        formula = _read(text, variables, Path(path).name.lower().endswith((".wcnf", ".wcnf.gz")))
        is_sound = isinstance(formula, Nnf) and _is_decomposable(formula, must=not compile)
        count = len(formula.flat.sizes) if isinstance(formula, Nnf) else formula[0].variables
        request = Request(semiring, limit, best_only, _applicable(read_counting(text, count), semiring))
    if isinstance(formula, Nnf) and formula.guessed and not semiring.is_idempotent:
        assumed = f"counting over {len(formula.flat.sizes):,} variables, up to the largest literal"
        warnings.warn(f"{path}: {assumed}; if there are more, pass --variables (variables=)", stacklevel=2)
    try:
        if isinstance(formula, Nnf):
            return Function.of(_from_nnf(formula, is_sound, request))
        return Function.of(_from_clauses(*formula, request))
    except LimitError as error:
        raise LimitError(f"{path}: {error}; a higher limit (--limit) allows more time and memory") from None


def _read(text: str, variables: int | None, has_weights: bool) -> Nnf | tuple[Clauses, bool]:
    preamble = _PREAMBLE.match(text)
    start = preamble.end() if preamble else 0
    if (start == len(text) and not has_weights) or not text.strip():
        raise InputError("the file holds no formula")
    if header := C2D_HEADER.search(text, start, text.find("\n", start) % (len(text) + 1)):
        return read_c2d(text, header, variables)
    if text[start : start + 3].lower() == "nnf":
        raise FileError(line_at(text, start), "expected `nnf NODES EDGES VARIABLES`")
    if text[start : start + 1].lower() != "p" and _D4_NODE.search(text):
        return read_d4(text, variables)
    return read_dimacs(text, variables, has_weights)


def _is_decomposable(nnf: Nnf, must: bool) -> bool:
    try:
        check_decomposable(nnf.flat.circuit, lambda variable: f"variable {variable + 1}")
    except NodeError as error:
        if not must:
            return False
        cause = f"this conjunction {error.cause}; pass --compile (compile=True) to make an equal one that is"
        raise FileError(int(nnf.line[error.node]), cause) from None
    return True


def _applicable(counting: Counting, semiring: Semiring) -> Counting:
    """Keep what changes the total. Whether there is a model depends on no weight and no projection."""
    if counting.is_weighted and _minimises_costs(semiring):
        raise InputError(
            "the file weighs literals, which are no costs; count it, or use MAX_SUM for the heaviest model"
        )
    is_logical = semiring.multiply in (min, operator.and_) and not isinstance(semiring.one, float)
    if is_logical or (semiring.is_idempotent and not counting.is_weighted):
        return plain_counting(len(counting.shown))
    return counting


def _minimises_costs(semiring: Semiring) -> bool:
    return semiring.add is min and semiring.multiply is operator.add


def _compile_hard(clauses: Clauses, request: Request) -> Flat:
    """Compile just the hard clauses, projected and weighted as the file says."""
    counting, hidden = request.counting, np.flatnonzero(~request.counting.shown)
    gates = np.arange(len(counting.shown), clauses.variables)  # They stand for an NNF's nodes.
    if len(hidden):
        hidden, gates = np.append(hidden, gates), gates[:0]
    clauses = clauses._replace(weight=HARD * (clauses.weight == HARD), hidden=hidden, smooth=[*counting.weights])
    flat = compile_clauses(clauses, request.limit, request.best_only and not counting.is_weighted)
    flat = flat.without(gates)  # All the file's variables together decide them, so they could be branched on early.
    return weigh_literals(flat, counting, request.semiring) if counting.is_weighted else flat


def _from_nnf(nnf: Nnf, is_decomposable: bool, request: Request) -> Flat:
    is_plain = request.counting.shown.all() and not request.counting.is_weighted
    must_exclude = is_decomposable and not request.semiring.is_idempotent
    undecided = first_undecided_sum(nnf.flat) if must_exclude else None
    if is_plain and is_decomposable and undecided is None:
        return nnf.flat._replace(decomposable=True, deterministic=must_exclude)
    clauses = to_clauses(nnf.flat)
    try:
        return _compile_hard(clauses, request)
    except LimitError as error:
        if undecided is None:
            raise
        raise LimitError(
            f"the terms of the disjunction on line {nnf.line[undecided]} may overlap, and {error}"
        ) from None


def _from_clauses(clauses: Clauses, has_weights: bool, request: Request) -> Flat:
    limit, best_only = request.limit, request.best_only
    if not _minimises_costs(request.semiring):
        return _compile_hard(clauses, request)
    if has_weights:
        return compile_clauses(clauses, limit, best_only)
    # Only hard clauses propagate, so a model is much quicker to find than a least cost.
    if best_only and (model := compile_clauses(clauses, limit, True)).circuit.kind[-1] != SUM:
        return model  # One model is a product. The only sum is the empty one, which says that there is none.
    return compile_clauses(clauses._replace(weight=np.ones_like(clauses.weight)), limit, best_only)
