"""The decorators that every compiled function in the three packages goes through."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and divides as NumPy does."""
    try:
        return _compile(function, _nrt=True, nogil=True, cache=True)
    except RuntimeError:  # No directory is writable, so every process compiles for itself.
        return _compile(function, _nrt=True, nogil=True)


def allocating(function: F) -> F:
    """Compile a function that only kernels call. Calling it from Python crashes the interpreter."""
    return _compile(function, _nrt=True, no_cpython_wrapper=True)


def inner(function: F) -> F:
    """As `allocating`, for a function that neither allocates nor returns arrays. It skips reference counts."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def inlined(function: F) -> F:
    """As `inner`, for a small function that is copied into its callers."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def _compile(function: F, **options: bool) -> F:
    compiled = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    if template := getattr(compiled, "get_call_template", None):  # Absent when compilation is turned off.
        # Numba would otherwise compile the function again for each constant that a caller passes it.
        compiled.get_call_template = lambda args, kws: template(tuple(map(numba.types.unliteral, args)), kws)
    return cast(F, compiled)
