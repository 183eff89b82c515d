"""means ~ Normal; covariances ~ inverse-Wishart; x ~ Normal or multivariate Normal over its observed cells.

PyMC has no inverse-Wishart, so the precision is built by Bartlett's decomposition: with scale matrix diag(ψ), it is
U Uᵀ for U = diag(ψ)^(-1/2) A, where A is lower triangular, A[i, i]² ~ χ²(df - i) and A[i, j] ~ Normal(0, 1).
Diagonal and spherical variances are the one-column case. The graph sees standardised columns.
"""

from typing import Any, NamedTuple

import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from bayes.families.base import Components, Symbol


class Variant(NamedTuple):
    one_column: bool
    correlated: bool
    blanks: bool


def build(variant: Variant, symbol: Symbol) -> Components:
    means = pm.Normal("means", symbol("centre", 2), symbol("width", 2))
    squares = pm.ChiSquared("squares", symbol("df", 2))
    x, root_scale = symbol("x", 2), symbol("root_scale", 2)
    diagonal = pt.sqrt(squares).ravel()[symbol("variable_of", 1, "int64")].reshape(means.shape)
    if variant.correlated:
        factor = _triangle(diagonal, symbol) / root_scale[:, :, None]
        log_density = (_over_observed if variant.blanks else _over_all)(x, means, factor, symbol)
    else:
        factor = diagonal / root_scale
        if variant.one_column:
            log_density = _scalar(x[0], means[:, 0, None], factor[:, 0, None])
        else:
            cells = _scalar(x, means[:, :, None], factor[:, :, None])
            log_density = (cells * symbol("seen", 2) if variant.blanks else cells).sum(1)
    # |∂(A[i, i]², A[i, j]) / ∂covariance| is proportional to the product of A[i, i] ** (D + i + 3).
    to_natural = (symbol("jacobian_power", 2) * pt.log(squares)).sum()
    return Components(log_density - symbol("log_unit", 1), {"means": means, "factor": factor}, to_natural)


def _scalar(x: Any, mean: Any, factor: Any) -> Any:
    """Standardising by hand spares the gradient several divisions for each row."""
    return pm.logp(pm.Normal.dist(0, 1), (x - mean) * factor) + pt.log(factor)


def _triangle(diagonal: Any, symbol: Symbol) -> Any:
    """A, (K, D, D)."""
    k, d = diagonal.shape
    below = pm.Normal("below", symbol("below_zero", 2), 1)[symbol("owner", 1, "int64")]
    flat = pt.zeros((k, d * d))[:, symbol("below_places", 1, "int64")].set(below)
    return flat[:, :: d + 1].set(diagonal).reshape((k, d, d))


def _over_all(x: Any, means: Any, factor: Any, symbol: Symbol) -> Any:
    k, d = means.shape
    white = factor.mT.reshape((k * d, d)) @ x - (factor * means[:, :, None]).sum(1).reshape((k * d, 1))
    return _whitened(white.reshape((k, d, x.shape[1])), factor)


def _over_observed(x: Any, means: Any, factor: Any, symbol: Symbol) -> Any:
    """p(observed) = p(observed, blank) / p(blank | observed), taken at the blank cells' conditional mean.

    The joint density is highest there, so no gradient flows through that mean. The conditional precision is the
    blank cells' block of U Uᵀ, padded with the identity so that every pattern has one shape.
    """
    seen, blank, pattern = symbol("seen", 2), 1 - symbol("patterns", 2), symbol("pattern", 1, "int64")
    precision, gaps = factor @ factor.mT, (x - means[:, :, None]) * seen
    conditional = precision[:, None] * blank[:, :, None] * blank[:, None, :] + pt.eye(x.shape[0]) * (1 - blank[:, None])
    pull = ((precision @ gaps) * (1 - seen)).mT
    covariance: Any = pt.linalg.inv(conditional)
    filled = gaps - disconnected_grad((covariance[:, pattern] * pull[:, :, None, :]).sum(-1).mT)
    at_mean = pt.log(pt.linalg.det(conditional)) / 2 + blank.sum(1) * pm.logp(pm.Normal.dist(0, 1), 0)
    return _whitened(factor.mT @ filled, factor) - at_mean[:, pattern]


def _whitened(white: Any, factor: Any) -> Any:
    """Uᵀ(x - mean), (K, D, rows), is standard normal, and the change of variables adds log |U|."""
    log_determinant = pt.log((factor * pt.eye(factor.shape[-1])).sum(-1)).sum(-1)
    return pm.logp(pm.Normal.dist(0, 1), white).sum(1) + log_determinant[:, None]
