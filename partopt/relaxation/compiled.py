"""Compiling inner loops with Numba.

Compiled functions may not allocate: without reference counts, and inlined, a call that passes a
tuple of arrays costs nothing.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_jit: Any = numba.njit
_OPTIONS = {"error_model": "numpy", "_nrt": False, "forceinline": True, "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile a function on first use, and keep the machine code on disk."""
    return cast(_Function, _jit(cache=True, nogil=True, **_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """Compile a function that only compiled code calls, which is much quicker to do."""
    return cast(_Function, _jit(no_cpython_wrapper=True, **_OPTIONS)(function))
