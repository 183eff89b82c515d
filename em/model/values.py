"""One parameter's numbers: reading them, and checking them against their kind."""

from typing import Any

import numpy as np

from em.arrays import Array
from em.errors import InputError

_ROUNDING = 0.0051  # an entry printed with two decimals is off by at most this much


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


def checked(name: str, kind: str, value: Array) -> Array:
    """The value, with rounded proportions scaled to add up to one. NaN entries are free, and pass."""
    if kind in ("positive", "probability", "simplex") and (value < 0).any():
        raise InputError(f"{name!r} cannot be negative")
    if kind == "probability" and (value > 1).any():
        raise InputError(f"{name!r} cannot be above 1")
    if kind == "covariance":
        known = value[~np.isnan(value).any((-1, -2))]
        sds = np.sqrt(np.diagonal(known, axis1=-2, axis2=-1))
        if (np.linalg.eigvalsh(known / sds[..., None] / sds[..., None, :]) <= 0).any():
            raise InputError(f"{name!r} must be positive definite")
    if kind == "simplex":
        total = value.sum(-1, keepdims=True)
        if (wrong := np.abs(total - 1) > _ROUNDING * value.shape[-1]).any():
            raise InputError(f"{name!r} must add up to 1, not {total[wrong][0]:.6g}")
        if (np.isnan(total) & (np.nansum(value, -1, keepdims=True) >= 1)).any():
            raise InputError(f"the fixed {name!r} leave nothing for the free ones")
        return value / np.where(np.abs(total - 1) > 1e-14, total, 1)
    return value
