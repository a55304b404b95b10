"""The one way that kernels are compiled."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from platformdirs import user_cache_path

# numba reads this on import, and would otherwise write beside the source, which may be read-only.
os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache_path("timecourse") / "kernels"))

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# These let sums vectorise, and unlike fastmath=True they keep the meaning of NaN and infinity.
_REORDER_ARITHMETIC = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": _REORDER_ARITHMETIC}


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. The GIL is released, so threads can share out a batch."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile into each calling kernel. Keep it in its callers' file: the cache only notices edits there."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))
