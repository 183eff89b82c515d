"""Linear predictors. PyMC's variables have their intercept at the terms' centre, where it is known best."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Tensor
from bayes.priors import Normal

_LONGEST_STEP = 2.0  # of a standardised coefficient; further out, log-odds and rates are far from quadratic
_SETTLED = 0.01


def centred(coefficients: Array, centre: Sequence[float]) -> Array:
    return np.concatenate([coefficients @ np.array([[1, *centre]]).T, coefficients[..., 1:]], axis=-1)


def uncentred(coefficients: Any, centre: Sequence[float]) -> Any:
    """Of an array or a tensor."""
    shift = np.eye(1 + len(centre))
    shift[1:, 0] = np.negative(centre)
    return coefficients @ shift


def design(terms: Array, centre: Sequence[float]) -> Array:
    """From (rows, P) to (1 + P, rows), with the intercept's 1."""
    return np.vstack([np.ones(len(terms)), (terms - centre).T])


def sds_of(terms: Array) -> Array:
    """With 1 for the intercept, and for a term that does not vary in these rows."""
    sds = terms.std(0)
    return np.array([1, *np.where(np.ptp(terms, axis=0) > 0, sds, 1)])


def linear_predictor(coefficients: Tensor, terms: Tensor) -> Tensor:
    """In the data's own units; the two broadcast in all but their last axis."""
    return coefficients[..., 0] + (coefficients[..., 1:] * terms).sum(-1)


def inside(standardised: Array, margin: float) -> Array:
    """Log-odds so steep that no gradient acts on them are shrunk, as probabilities are moved off 0 and 1."""
    if margin < 1e-6:
        return standardised
    steepest = -2 * np.log(margin)
    return standardised * steepest / np.maximum(np.abs(standardised).max(-1, keepdims=True, initial=0), steepest)


@np.errstate(all="ignore")
def damped_newton(derivatives: Callable[[Array], tuple[Array, Array]], start: Array, steps: int) -> Array:
    """Good enough for a start. `derivatives` gives gradients, (..., n), and positive-definite curvatures."""
    point = start
    for _ in range(steps):
        gradient, curvature = derivatives(point)
        if not (np.isfinite(gradient).all() and np.isfinite(curvature).all()):
            break
        move = np.matvec(np.linalg.pinv(curvature, hermitian=True), gradient)
        length = np.abs(move).max(-1, keepdims=True, initial=0)
        point = point + move * _LONGEST_STEP / np.maximum(length, _LONGEST_STEP)
        if length.max() < _SETTLED:
            break
    return point


class CentredNormal(Normal):
    """The first entry's settings are those of the linear predictor at the terms' centre."""

    title = "Normal, with the intercept at the predictors' means "

    def __init__(self, centre: Sequence[float]) -> None:
        super().__init__((1 + len(centre),))
        self.centre = centre

    def at_centre(self, name: str, *, dims: tuple[str, ...] | None = None) -> Tensor:
        return super().variable(name, dims=dims)

    def variable(self, name: str, *, dims: tuple[str, ...] | None = None, shape: Tensor = None) -> Tensor:
        at_centre = self.at_centre(f"{name}_centred", dims=dims)
        return pm.Deterministic(name, uncentred(pt.as_tensor(at_centre), self.centre), dims=dims)
