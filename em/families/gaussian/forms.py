"""The names and short forms under which people write a Gaussian's spread."""

from typing import Any

import numpy as np

from em.arrays import Array
from em.errors import InputError
from em.model.values import numeric, with_component_axis
from em.structures import Part, Structure

SPREADS = ("covariances", "variances", "sds", "precisions", "cholesky")
_ASYMMETRY = 0.01  # as a correlation: float32 sums of raw moments can leave this much, and a wrong triangle leaves more


def translate(given: dict[str, Any], lead: tuple[int, ...], d: int, structure: str) -> dict[str, Any]:
    """`means` as (..., K, D) and the spread as `covariances`, (..., K, D, D)."""
    if vague := sorted({"sigma", "sigmas"} & set(given)):
        raise InputError(f"programs disagree on what {vague[0]!r} holds; call it 'sds', 'variances' or 'covariances'")
    named = [name for name in SPREADS if name in given]
    if len(named) > 1:
        raise InputError(f"give only one of {' and '.join(map(repr, named))}")
    out = {name: value for name, value in given.items() if name not in named}
    if "means" in given:
        out["means"] = as_means(numeric("means", given["means"]), lead, d)
    for name in named:
        matrices = as_matrices(name, numeric(name, given[name]), lead, d, structure)
        _check(name, matrices)
        out["covariances"] = _symmetrised(as_covariances(name, matrices))
    return out


def as_means(value: Array, lead: tuple[int, ...], d: int) -> Array:
    """One column's means may be flat."""
    value = with_component_axis(value, lead)
    return value[..., None] if d == 1 and value.shape == lead else value


def as_matrices(name: str, value: Array, lead: tuple[int, ...], d: int, structure: str) -> Array:
    """Any accepted shape as (..., K, D, D). The structure, never a length, says what a short form means."""
    batch, by_column = lead[:-1], name in ("variances", "sds")
    value, parts = with_component_axis(value, lead), Structure(structure).parts.reduced(d)
    diagonal = d == 1 or parts.orientation == Part.IDENTITY
    if parts.shared:
        own = (d,) if by_column else (d, d)
        if value.shape == (*batch, *own) or (d == 1 and value.shape == batch):
            value = np.broadcast_to(value.reshape(*batch, 1, *own), (*lead, *own))
        elif parts.shape == Part.IDENTITY and value.shape == batch:
            value = np.broadcast_to(value[..., None], lead)
    if value.shape == (*lead, d, d) and not by_column:
        return value
    if value.shape == lead and (d == 1 or parts.shape == Part.IDENTITY or np.isnan(value).all()):
        return value[..., None, None] * np.eye(d)
    if value.shape == (*lead, d) and diagonal:
        return value[..., None] * np.eye(d)
    if by_column and not diagonal:
        raise InputError(f"{name!r} leaves out the correlations of a {structure} covariance; give 'covariances'")
    needed = (*lead, d) if by_column else (*lead, d, d)
    raise InputError(f"{name!r} has the shape {value.shape}; {lead[-1]} components need {needed}")


def _check(name: str, matrices: Array) -> None:
    """A tiny sd is positive, but its square may not be."""
    if (np.diagonal([matrices, as_covariances(name, matrices)], axis1=-2, axis2=-1) <= 0).any():
        raise InputError(f"{name!r} must be positive")
    if name == "cholesky" and np.nan_to_num(np.triu(matrices, 1)).any():
        raise InputError("'cholesky' must be lower triangular")
    if name == "precisions" and _is_singular(matrices).any():
        raise InputError("'precisions' is singular")


@np.errstate(all="ignore")
def _is_singular(matrices: Array) -> Array:
    return np.linalg.slogdet(matrices).sign == 0


@np.errstate(all="ignore")
def as_covariances(name: str, matrices: Array) -> Array:
    """Nothing is checked or mended: a negative sd gives a negative variance, and a singular precision gives NaN."""
    if name == "sds":
        return matrices * np.abs(matrices)
    if name == "cholesky":
        return matrices @ matrices.mT
    if name == "precisions":
        return np.linalg.inv(np.where(_is_singular(matrices)[..., None, None], np.nan, matrices))
    return matrices


def covariance_errors(name: str, matrices: Array, errors: Array) -> Array:
    """How far each covariance can be off, if each entry of the spread as written is off by `errors`."""
    if name in ("sds", "cholesky"):
        factor, errors = np.abs(matrices), np.tril(errors)
        return (factor + errors) @ (factor + errors).mT - factor @ factor.mT
    if name == "precisions":
        covariances = np.abs(as_covariances(name, matrices))
        return covariances @ errors @ covariances
    return errors


@np.errstate(all="ignore")
def _symmetrised(covariances: Array) -> Array:
    """The two triangles averaged, where arithmetic can explain their difference."""
    sds = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    slight = np.abs(covariances - covariances.mT) <= _ASYMMETRY * sds[..., None] * sds[..., None, :]
    return np.where(slight, (covariances + covariances.mT) / 2, covariances)
