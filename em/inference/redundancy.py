"""Components that are empty, or that hold the same rows as another."""

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.passes import responsibilities
from em.model.mixture import Model

# Total-variation distances between two components.
ALIKE = 0.2  # that of two normals half an sd apart, which EM parts only slowly
_SAME = 0.005  # about a hundredth of an sd
_EMPTY = 1e-4  # rows


def least_difference(model: Model, data: Data, point: Array) -> float:
    """The least total-variation distance between two components' shares of the rows; 0 if a component is empty."""
    held = responsibilities(model, point, data) * data.multiplicities
    sizes = held.sum(-1, keepdims=True)
    if sizes.min() < _EMPTY:
        return 0.0
    profiles = held / sizes
    return min((float(np.abs(profiles[:c] - profiles[c]).sum(-1).min()) / 2 for c in range(1, model.k)), default=1.0)


def is_redundant(model: Model, data: Data, point: Array) -> bool:
    return least_difference(model, data, point) < _SAME
