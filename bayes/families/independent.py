"""A row of independent cells as one draw, for which PyMC has no distribution of its own.

Given a batch of scalar distributions, `pm.Mixture` would mix each cell apart from the others.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Tensor


def independent(distribution: Any, *parameters: Tensor, signature: str, blank: int | None = None) -> Tensor:
    """`distribution.dist(*parameters)` with its last axis as the row's cells. One that equals `blank` is left out."""

    def dist(*given: Tensor) -> Tensor:
        *own, size = given
        cells = distribution.dist(*own)
        if not isinstance(size, pt.TensorVariable):
            return cells
        return distribution.dist(*own, shape=(*size, cells.shape[-1]))

    def logp(row: Tensor, *own: Tensor) -> Tensor:
        by_cell = pm.logp(distribution.dist(*own), row)
        if blank is not None:
            by_cell = pt.where(pt.eq(row, blank), 0.0, by_cell)
        return by_cell.sum(-1)

    name = f"Independent{distribution.__name__}"
    return pm.CustomDist.dist(*parameters, dist=dist, logp=logp, signature=signature, class_name=name)
