"""What kind of point a run ended on: on a boundary, or with components that are empty or the same."""

import numpy as np

from em.arrays import Array
from em.data.rows import Data, Source
from em.engine.step import memberships, step
from em.model.mixture import Model

ALIKE, _SAME = 0.2, 0.005  # total-variation distances between two components
_NEAR_BOUND = 1e-3
_NO_LOSS = 1e-7
_INWARD = 0.02


def on_boundary(model: Model, data: Source, point: Array) -> Array:
    """Which free entries, (K, width), can be set to 0 or 1 at no cost in likelihood."""
    at_zero, at_one = model.bounds
    bound = np.where(at_one & (point > 0.5), 1.0, 0.0)
    near = model.free & at_zero & (np.abs(point - bound) < _NEAR_BOUND)
    if len(places := np.argwhere(near & (point != bound))):
        trials = np.repeat(point[None], len(places) + 1, axis=0)
        trials[np.arange(len(places)), *places.T] = bound[*places.T]
        levels = step(model, data, model.normalise(trials)).log_likelihood
        near[*places.T] = levels[:-1] >= levels[-1] - _NO_LOSS - 1e-14 * abs(levels[-1])
    for parameter in model.layout:
        if parameter.kind == "simplex":
            entries = near[:, model.slices[parameter.name]]
            entries = entries if parameter.shape else entries.T
            entries |= entries.any(-1, keepdims=True) & ((~entries).sum(-1, keepdims=True) == 1)
    return near & model.free


def moved_inward(model: Model, point: Array, boundary: Array) -> Array:
    """The point with its boundary entries just inside, where the gradient can act on them."""
    return model.normalise(np.where(boundary, np.where(point > 0.5, 1 - _INWARD, _INWARD), point))


def least_difference(model: Model, data: Data, point: Array) -> float:
    """The least total-variation distance between two components' shares of the rows; 0 if a component is empty."""
    shares = np.nan_to_num(memberships(model.family, model.unpack(point), data.block())[0]) * data.multiplicities
    sizes = shares.sum(-1, keepdims=True)
    if sizes.min() < 1e-4:
        return 0.0
    profiles = shares / sizes
    return min((float(np.abs(profiles[:c] - profiles[c]).sum(-1).min()) / 2 for c in range(1, model.k)), default=1.0)


def is_redundant(model: Model, data: Data, point: Array) -> bool:
    return least_difference(model, data, point) < _SAME
