"""What the t and the negative binomial add to their limits, with its digits kept however large the shape is."""

import pytensor.tensor as pt

from bayes.arrays import Tensor

_LARGE = 1e3  # beyond this, the first two terms of Stirling's series are exact to 1e-18


def log_gamma_excess(shape: Tensor, step: Tensor) -> Tensor:
    """log Γ(shape + step) - log Γ(shape) - step × log(shape)."""
    small, large = pt.minimum(shape, 2 * _LARGE), pt.maximum(shape, _LARGE / 2)
    exact = pt.gammaln(small + step) - pt.gammaln(small) - step * pt.log(small)
    after = large + step
    series = (
        (after - 0.5) * pt.log1p(step / large) - step + (1 / after - 1 / large) / 12 - (after**-3 - large**-3) / 360
    )
    return pt.where(shape < _LARGE, exact, series)
