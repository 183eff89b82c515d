"""Faster equivalents of `pm.MvNormal`'s log-density, (K, rows), for the compiled graph.

Each takes the rows as `x`, (D, rows), and the factor U of the precision U Uᵀ that the prior provides, so no gradient
passes through a Cholesky decomposition or a triangular solve.
"""

from dataclasses import dataclass

import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from bayes.arrays import Tensor
from bayes.families.gaussian.covariances import Precision


@dataclass(frozen=True)
class Whitened:
    """The rows as each component sees them."""

    squares: Tensor
    """The squared distance from the mean in the observed cells, (K, rows)."""
    log_determinant: Tensor
    """That of the map which whitens those cells."""
    cells: Tensor

    @property
    def normal_log_density(self) -> Tensor:
        return self.log_determinant + self.cells * pm.logp(pm.Normal.dist(0, 1), 0) - self.squares / 2


def of_one_column(x: Tensor, means: Tensor, precision: Precision) -> Whitened:
    white = (x[0] - means[:, 0, None]) * precision.factor[:, 0, None]
    return Whitened(pt.sqr(white), precision.log_determinant[:, None], 1)


def of_cells(x: Tensor, means: Tensor, precision: Precision, seen: Tensor | None) -> Whitened:
    """Without correlations."""
    squares = pt.sqr((x - means[:, :, None]) * precision.factor[:, :, None])
    if seen is None:
        return Whitened(squares.sum(1), precision.log_determinant[:, None], x.shape[0])
    return Whitened((squares * seen).sum(1), pt.log(precision.factor) @ seen, seen.sum(0))


def of_complete_rows(x: Tensor, means: Tensor, precision: Precision) -> Whitened:
    (k, d), factor = means.shape, precision.factor
    white = factor.mT.reshape((k * d, d)) @ x - (factor * means[:, :, None]).sum(1).reshape((k * d, 1))
    return Whitened(pt.sqr(white.reshape((k, d, x.shape[1]))).sum(1), precision.log_determinant[:, None], d)


def of_observed_cells(
    x: Tensor, means: Tensor, precision: Precision, seen: Tensor, patterns: Tensor, pattern: Tensor
) -> Whitened:
    """p(observed) = p(observed, blank) / p(blank | observed), taken at the blank cells' conditional mean.

    The joint density is highest there, so no gradient flows through that mean. The conditional precision is the
    blank cells' block of U Uᵀ, padded with the identity so that every pattern has one shape. `seen` is (D, rows),
    `patterns` are its distinct columns, and `pattern` is each row's.
    """
    blank, factor = 1 - patterns, precision.factor
    matrix, gaps = factor @ factor.mT, (x - means[:, :, None]) * seen
    conditional = matrix[:, None] * blank[:, :, None] * blank[:, None, :] + pt.eye(x.shape[0]) * (1 - blank[:, None])
    pull = ((matrix @ gaps) * (1 - seen)).mT
    covariance: Tensor = pt.linalg.inv(conditional)
    filled = gaps - disconnected_grad((covariance[:, pattern] * pull[:, :, None, :]).sum(-1).mT)
    log_determinant = precision.log_determinant[:, None] - pt.log(pt.linalg.det(conditional)) / 2
    return Whitened(pt.sqr(factor.mT @ filled).sum(1), log_determinant[:, pattern], seen.sum(0))
