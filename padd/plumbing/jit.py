"""The decorators that every compiled function in the three packages goes through."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and divides as NumPy does."""
    return _cached(function, _nrt=True, nogil=True)


def allocating(function: F) -> F:
    """Compile a function that only kernels call. Calling it from Python crashes the interpreter."""
    return _cached(function, _nrt=True, no_cpython_wrapper=True)


def inner(function: F) -> F:
    """As `allocating`, for a function that neither allocates nor returns arrays. It skips reference counts."""
    return _cached(function, _nrt=False, no_cpython_wrapper=True)


def inlined(function: F) -> F:
    """As `inner`, for a small function that is copied into its callers."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def pasted(function: F) -> F:
    """Paste a function into its one caller. A layer of calls makes Numba compile all below it once more."""
    return _compile(function, no_cpython_wrapper=True, inline="always")


def _cached(function: F, **options: object) -> F:
    try:
        compiled = _compile(function, cache=True, **options)
    except RuntimeError:  # No directory is writable, so every process compiles for itself.
        return _compile(function, **options)
    if index := getattr(getattr(compiled, "_cache", None), "_cache_file", None):
        # Numba watches only the function's own file, and would run stale code after an upgrade of a callee's.
        index._source_stamp = index._source_stamp, _digest_sources(function.__module__)
        index.save = functools.partial(_save_if_possible, index.save)
    return compiled


def _save_if_possible(save: Callable[..., None], *arguments: object) -> None:
    with suppress(OSError):  # A full disk only costs the next run a compilation.
        save(*arguments)


def _compile(function: F, **options: object) -> F:
    compiled = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    if template := getattr(compiled, "get_call_template", None):  # Absent when compilation is turned off.
        # Numba would otherwise compile the function again for each constant that a caller passes it.
        compiled.get_call_template = lambda args, kws: template(tuple(map(numba.types.unliteral, args)), kws)
    return cast(F, compiled)


@functools.cache
def _digest_sources(module: str) -> bytes:
    """Hash a module's source with that of every module whose compiled functions it imports, however indirectly."""
    compiled = filter(numba.extending.is_jitted, vars(sys.modules[module]).values())
    callees = sorted({function.py_func.__module__ for function in compiled} - {module})
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    return hashlib.sha256(b"".join([source, *map(_digest_sources, callees)])).digest()
