"""The decorators that every compiled function in the three packages goes through."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and divides as NumPy does."""
    try:
        return cast(F, numba.njit(function, **_OPTIONS, cache=True))
    except RuntimeError:  # No directory is writable, so every process compiles for itself.
        return cast(F, numba.njit(function, **_OPTIONS))


def inner(function: F) -> F:
    """Compile a function that only kernels call, and that allocates no array.

    Without wrappers and reference counts it compiles sooner and is cheaper to call.
    Calling it from Python crashes the interpreter.
    """
    return cast(F, numba.njit(function, **_OPTIONS, _nrt=False, no_cpython_wrapper=True))
