"""One parameter's numbers, from lists as users write them."""

from typing import Any

import numpy as np

from em.arrays import Array
from em.errors import InputError


def numeric(name: str, value: Any) -> Array:
    """Finite numbers as an array, with NaN for each component that is given as None."""
    array = floats(name, value)
    if np.isinf(array).any():
        raise InputError(f"{name!r} must be finite")
    return array


def floats(name: str, value: Any) -> Array:
    """The same, with infinities left in."""
    try:
        if isinstance(value, list | tuple):
            example = next((item for item in value if item is not None), np.nan)
            value = [_blank_like(example) if item is None else item for item in value]
        return np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise InputError(f"{name!r} must be numbers, in lists of equal length") from None


def with_component_axis(value: Array, lead: tuple[int, ...]) -> Array:
    """`lead` is (..., K). A lone component may come without its axis, as R's jsonlite writes it."""
    batch = lead[:-1]
    if lead[-1] == 1 and value.shape[: len(lead)] != lead and value.shape[: len(batch)] == batch:
        return np.expand_dims(value, len(batch))
    return value


def _blank_like(value: Any) -> Any:
    return [_blank_like(item) for item in value] if isinstance(value, list | tuple | np.ndarray) else np.nan
