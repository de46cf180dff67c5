"""The decorator for compiled loops."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., Any])


def kernel(signatures: list[Any] | None = None, **options: Any) -> Callable[[_F], _F]:
    """Compile a function that releases the GIL, and cache its machine code on disk.

    With `signatures` it is ready on import, and never compiles during a call.
    """

    def compile_function(function: _F) -> _F:
        jit = partial(numba.njit, signatures, nogil=True, **options)
        try:
            return cast(_F, jit(cache=True)(function))
        except (RuntimeError, OSError):  # the cache has no folder that can be written to
            return cast(_F, jit()(function))

    return compile_function


def read_only(dtype: str, ndim: int) -> Any:
    """The type of a C-contiguous input, which writable and memory-mapped arrays both match."""
    return numba.types.Array(getattr(numba, dtype), ndim, "C", readonly=True)


def writable(dtype: str, ndim: int) -> Any:
    """The type of a C-contiguous output."""
    return numba.types.Array(getattr(numba, dtype), ndim, "C")
