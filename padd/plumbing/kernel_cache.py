"""Numba's cache of compiled kernels, made safe against stale and damaged entries."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching


def enable_cache(dispatcher: Any) -> bool:
    """Keep a kernel's machine code between runs, and tell whether that is possible.

    Numba watches only the kernel's own file, so it would run stale code after a callee's file changed. The cure
    needs a private part of Numba. Without it, or without a writable directory, every process compiles for itself.
    """
    try:
        cache = caching.FunctionCache(dispatcher.py_func)
        index = cache._cache_file
        index._source_stamp = index._source_stamp, _digest_sources(dispatcher.py_func.__module__)
        index._load_index = functools.partial(_or_else, dict, index._load_index)
        cache.load_overload = functools.partial(_or_else, lambda: None, cache.load_overload)
        cache.save_overload = functools.partial(_or_else, lambda: None, cache.save_overload)
    except (AttributeError, OSError, RuntimeError):
        return False
    dispatcher._cache = cache
    return True


@functools.cache
def can_cache() -> bool:
    """Tell whether what is compiled now will be kept for later runs."""
    return enable_cache(numba.njit(_or_else))


def _or_else(fallback: Callable[[], Any], action: Callable[..., Any], *arguments: object) -> Any:
    with suppress(Exception):  # A damaged entry or a full disk only costs a compilation.
        return action(*arguments)
    return fallback()


@functools.cache
def _digest_sources(module: str) -> bytes:
    """Hash a module's source and constants with those of every module whose compiled functions it imports."""
    names = vars(sys.modules[module])
    callees = sorted({each.py_func.__module__ for each in filter(numba.extending.is_jitted, names.values())} - {module})
    constants = [(name, each) for name, each in names.items() if isinstance(each, int | float | complex | np.dtype)]
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    return hashlib.sha256(b"".join([source, repr(constants).encode(), *map(_digest_sources, callees)])).digest()
