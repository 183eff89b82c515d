"""How the sweeps are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

_SOURCE = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("[!.]*.py"))))).hexdigest()


def kernel(function: Callable[..., Any]) -> Any:
    """Without the GIL, and cached under a name that changes with any file of this folder, since numba watches one."""
    function.__qualname__ += f"_{_SOURCE[:16]}"
    dispatcher: Any = numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    return dispatcher
