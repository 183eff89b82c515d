"""A distribution whose shape may be infinite. PyMC's own formulas lose their digits long before."""

from collections.abc import Callable

import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Tensor

_INFINITE = 1e10


def up_to_a_limit(
    usual: Callable[..., Tensor], limit: Callable[..., Tensor], shape: Tensor, *others: Tensor, signature: str
) -> Tensor:
    """`usual(shape, *others, size)`, with the log-density of `limit(*others)` where the shape is infinite."""

    def logp(x: Tensor, shape: Tensor, *others: Tensor) -> Tensor:
        return pt.where(shape > _INFINITE, pm.logp(limit(*others), x), pm.logp(usual(shape, *others, None), x))

    return pm.CustomDist.dist(shape, *others, dist=usual, logp=logp, signature=signature, class_name="UpToALimit")
