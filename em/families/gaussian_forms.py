"""The names and short forms under which people write a Gaussian's spread."""

from typing import Any

import numpy as np

from em.arrays import Array
from em.errors import InputError
from em.inputs.values import numeric

SPREADS = ("covariances", "variances", "sds", "precisions", "cholesky")


def translate(given: dict[str, Any], lead: tuple[int, ...], d: int, structure: str) -> dict[str, Any]:
    """`means` as (..., K, D) and the spread as `covariances`, (..., K, D, D)."""
    for name in {"sigma", "sigmas"} & set(given):
        raise InputError(f"programs disagree on what {name!r} holds; call it 'sds', 'variances' or 'covariances'")
    named = [name for name in SPREADS if name in given]
    if len(named) > 1:
        raise InputError(f"give only one of {' and '.join(map(repr, named))}")
    out = {name: value for name, value in given.items() if name not in named}
    if "means" in given and (means := numeric("means", given["means"])).shape == lead and d == 1:
        out["means"] = means[..., None]
    for name in named:
        matrices = _matrices(name, numeric(name, given[name]), lead, d, structure)
        out["covariances"] = _covariances(name, matrices)
    return out


def _matrices(name: str, value: Array, lead: tuple[int, ...], d: int, structure: str) -> Array:
    """Any accepted shape as (..., K, D, D). The structure, never a length, says what a short form means."""
    batch, by_column = lead[:-1], name in ("variances", "sds")
    if structure == "tied":
        own = (d,) if by_column else (d, d)
        if value.shape == (*batch, *own) or (d == 1 and value.shape == batch):
            value = np.broadcast_to(value.reshape(*batch, 1, *own), (*lead, *own))
    if value.shape == (*lead, d, d) and not by_column:
        return value
    if value.shape == lead and (d == 1 or structure == "spherical" or np.isnan(value).all()):
        return value[..., None, None] * np.eye(d)
    if value.shape == (*lead, d) and (d == 1 or structure in ("diag", "spherical")):
        return value[..., None] * np.eye(d)
    if by_column and d > 1 and structure in ("full", "tied"):
        raise InputError(f"{name!r} leaves out the correlations of a {structure} covariance; give 'covariances'")
    raise InputError(
        f"{name!r} has the shape {value.shape}; {lead[-1]} components need {(*lead, d, d)[: len(lead) + 2 - by_column]}"
    )


def _covariances(name: str, matrices: Array) -> Array:
    if (np.diagonal(matrices, axis1=-2, axis2=-1) <= 0).any():
        raise InputError(f"{name!r} must be positive")
    if name in ("sds", "cholesky"):
        if np.nan_to_num(np.triu(matrices, 1)).any():
            raise InputError("'cholesky' must be lower triangular")
        return matrices @ matrices.swapaxes(-1, -2)
    if name == "precisions":
        try:
            return np.linalg.inv(matrices)
        except np.linalg.LinAlgError:
            raise InputError("'precisions' is singular") from None
    return matrices
