"""How dmline compiles a function: on first use, kept on disk, and run without the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = _OPTIONS | {"forceinline": True, "_nrt": False}


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """For the small functions in other kernels' innermost loops. They allocate nothing, and so count no references."""
    return cast(Function, numba.njit(**_INLINED)(function))
