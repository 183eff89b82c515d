"""The components' overall proportions, where each row has weights of its own."""

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Source
from em.engine.passes import over_rows
from em.model.mixture import Model


def with_mean_weights(model: Model, data: Source, points: Array) -> Array:
    """Points, (..., K, width), with the `weights` that their class coefficients give on these rows."""
    if not model.mixing.predictors:
        return points
    batch = points.reshape(-1, *points.shape[-2:])

    def of_block(some: slice, block: Block) -> Parameters:
        return {"total": block.total(np.exp(model.mixing.log_weights(model.unpack(batch[some]), block)))}

    weights = over_rows(model, data, len(batch), of_block)["total"] / data.n_observations
    return model.pack(model.unpack(batch) | {"weights": weights}).reshape(points.shape)
