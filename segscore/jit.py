"""How kernels are compiled.

Kernels release the GIL and never use numba's own threads, which do not survive a fork. numba's
cache misses an edit to a callee in another file, so a kernel and its helpers share one file.
"""

import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from segscore.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache that is damaged or cannot be written only costs the time to compile afresh."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # saving reads the index again, which may still be damaged
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on the first call. Always call the result with the same argument types."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    with contextlib.suppress(RuntimeError):  # no folder for the cache is writable
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Make a function callable from the kernels of its file."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def inner_helper(function: Function) -> Function:
    """A helper for an inner loop. It allocates nothing, so it need not count references to its arrays."""
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))


def kernel_per_type(function: Function) -> Callable[..., Function]:
    """Give a function from the names of array types to a kernel for those types.

    numba numbers a function's cache files as they come, so processes that compile two signatures
    at once can swap them. A copy of the function per signature has files of its own.
    """

    @functools.cache
    def specialised(*type_names: str) -> Function:
        copy = types.FunctionType(function.__code__, function.__globals__)
        copy.__qualname__ = "_".join([function.__qualname__, *type_names])
        return kernel(cast(Function, copy))

    return specialised


def raw_bits(array: Array) -> Array:
    """A contiguous, read-only, unsigned view, so that only the item size makes a new signature."""
    bits = np.ascontiguousarray(array).view(f"u{array.itemsize}")
    bits.setflags(write=False)
    return bits
