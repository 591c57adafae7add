"""The decorators that every compiled function in the three packages goes through.

With `NUMBA_DISABLE_JIT=1` each leaves its function as plain Python.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from padd.plumbing.kernel_cache import enable_cache
from padd.plumbing.linking import InnerCompiler, KernelCompiler

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls, on first use. It releases the GIL, and divides as NumPy does."""
    compiled = _compile(function, _nrt=True, nogil=True, pipeline_class=KernelCompiler)
    if compiled is not function:
        enable_cache(compiled)
    return compiled


def allocating(function: F) -> F:
    """Compile a function that only kernels call. It becomes a part of each."""
    return _compile(function, _nrt=True, no_cpython_wrapper=True, pipeline_class=InnerCompiler)


def inner(function: F) -> F:
    """As `allocating`, for a function that neither allocates nor returns arrays. It skips reference counts."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, pipeline_class=InnerCompiler)


def inlined(function: F) -> F:
    """As `inner`, for a small function that is copied into its callers."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, pipeline_class=InnerCompiler, forceinline=True)


def fusing(function: F) -> F:
    """As `inner`, for a function in which a product and a sum may be rounded once, as one instruction."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, pipeline_class=InnerCompiler, fastmath={"contract"})


def _compile(function: F, **options: object) -> F:
    compiled = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    if template := getattr(compiled, "get_call_template", None):  # Absent when compilation is turned off.
        # Numba would otherwise compile the function again for each constant that a caller passes it.
        compiled.get_call_template = lambda args, kws: template(tuple(map(numba.types.unliteral, args)), kws)
    return cast(F, compiled)
