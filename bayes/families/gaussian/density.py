"""Faster equivalents of `pm.MvNormal`'s log-density, (K, rows), for the compiled graph.

Each takes the rows as `x`, (D, rows), and the factor U of the precision U Uᵀ that the prior provides, so no gradient
passes through a Cholesky decomposition or a triangular solve.
"""

import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from bayes.arrays import Tensor


def _standard_normal(z: Tensor) -> Tensor:
    return pm.logp(pm.Normal.dist(0, 1), z)


def of_cells(x: Tensor, mean: Tensor, factor: Tensor) -> Tensor:
    """Each cell's own. Standardising by hand spares the gradient several divisions for each row."""
    return _standard_normal((x - mean) * factor) + pt.log(factor)


def of_complete_rows(x: Tensor, means: Tensor, factor: Tensor) -> Tensor:
    k, d = means.shape
    white = factor.mT.reshape((k * d, d)) @ x - (factor * means[:, :, None]).sum(1).reshape((k * d, 1))
    return _of_whitened(white.reshape((k, d, x.shape[1])), factor)


def of_observed_cells(
    x: Tensor, means: Tensor, factor: Tensor, seen: Tensor, patterns: Tensor, pattern: Tensor
) -> Tensor:
    """p(observed) = p(observed, blank) / p(blank | observed), taken at the blank cells' conditional mean.

    The joint density is highest there, so no gradient flows through that mean. The conditional precision is the
    blank cells' block of U Uᵀ, padded with the identity so that every pattern has one shape. `seen` is (D, rows),
    `patterns` are its distinct columns, and `pattern` is each row's.
    """
    blank = 1 - patterns
    precision, gaps = factor @ factor.mT, (x - means[:, :, None]) * seen
    conditional = precision[:, None] * blank[:, :, None] * blank[:, None, :] + pt.eye(x.shape[0]) * (1 - blank[:, None])
    pull = ((precision @ gaps) * (1 - seen)).mT
    covariance: Tensor = pt.linalg.inv(conditional)
    filled = gaps - disconnected_grad((covariance[:, pattern] * pull[:, :, None, :]).sum(-1).mT)
    at_mean = pt.log(pt.linalg.det(conditional)) / 2 + blank.sum(1) * _standard_normal(0)
    return _of_whitened(factor.mT @ filled, factor) - at_mean[:, pattern]


def _of_whitened(white: Tensor, factor: Tensor) -> Tensor:
    """Uᵀ(x - mean), (K, D, rows), is standard normal, and the change of variables adds log |U|."""
    log_determinant = pt.log((factor * pt.eye(factor.shape[-1])).sum(-1)).sum(-1)
    return _standard_normal(white).sum(1) + log_determinant[:, None]
