"""Arrays by name as one vector, and many sets of them as one."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bayes.arrays import Array, Named


def flat(values: Named) -> Array:
    return np.concatenate([np.ravel(value) for value in values.values()])


def shaped(entries: Array, shapes: Mapping[str, tuple[int, ...]]) -> Named:
    """The inverse of `flat`."""
    parts = np.split(entries, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}


def stacked(each: Sequence[Named]) -> Named:
    return {name: np.array([own[name] for own in each]) for name in each[0]}
