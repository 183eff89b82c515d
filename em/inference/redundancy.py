"""Components that are empty, or that hold the same rows as another.

`held` is (K, rows): the responsibilities times the counts.
"""

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.passes import responsibilities
from em.model.mixture import Model

# Total-variation distances between two components.
ALIKE = 0.2  # that of two normals half an sd apart, which EM parts only slowly
_SAME = 0.005  # about a hundredth of an sd
_EMPTY = 1e-4  # rows

REDUNDANT = (
    "A component is empty or equal to another, and under EM equal components never separate. A smaller K fits as well."
)


def held_at(model: Model, data: Data, point: Array) -> Array:
    return responsibilities(model, point, data) * data.multiplicities


def least_difference(held: Array) -> float:
    """The least total-variation distance between two components' shares of the rows; 0 if a component is empty."""
    sizes = held.sum(-1, keepdims=True)
    if sizes.min() < _EMPTY:
        return 0.0
    profiles = held / sizes
    return min((float(np.abs(profiles[:c] - profiles[c]).sum(-1).min()) / 2 for c in range(1, len(held))), default=1.0)


def has_alike_components(held: Array) -> bool:
    """Whether two are so nearly the same that EM parts them only slowly."""
    return least_difference(held) < ALIKE / 2


def is_redundant(held: Array) -> bool:
    return least_difference(held) < _SAME
