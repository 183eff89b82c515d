"""How hot loops are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

# Everything in fastmath but the promises that no NaN or infinity occurs: both carry meaning here.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
_SOURCE_FILES = sorted(Path(__file__).parent.glob("[!.]*.py"))
_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCE_FILES))).hexdigest()[:16]


class _PackageCache(FunctionCache):
    """A cache whose files are named for the source of this folder, the only one that kernels may borrow from.

    numba watches a kernel's own file only, but the machine code also holds functions and constants from other files.
    A new stamp would not do: numba writes the new index first, and for a moment it points to the old code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name, stamp = f"{self._impl.filename_base}-{_SOURCE_DIGEST}", self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(self.cache_path, name, stamp)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with numba, releasing the GIL, and cache on disk wherever a folder is writable."""
    dispatcher: Any = numba.njit(nogil=True, fastmath=_REORDER, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _PackageCache(function)
    return dispatcher


def has_empty_cache(dispatcher: Any) -> bool:
    """Whether a kernel has somewhere to keep its machine code, and has none there yet."""
    return isinstance(dispatcher._cache, _PackageCache) and not dispatcher._cache._cache_file._load_index()
