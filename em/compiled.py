"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Everything in fastmath but the promises that no NaN or infinity occurs: both carry meaning here.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with numba, releasing the GIL, and cache on disk wherever a folder is writable.

    The cache notices edits to the kernel's own file only, so a kernel calls no kernel of another file.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": _REORDER, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(**options)(function)
