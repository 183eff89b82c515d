"""What tells a real group from a clump of rows, in plain numbers that the components of any mixture have.

`m` is a component's rows, `d` the number of rows that it can sit on exactly, and `thinness` its variance over the
pooled one.
"""

import numpy as np

from em.arrays import Array
from em.model.covariance import log_peak

FEW_ROWS = 10
"""Fewer rows than this, or than this many a column, can lie close together or in a line by chance."""
THIN = 1e-3
"""A small group under this must stand apart without being so thin."""
NOISE = 1e-6
"""Below this thinness, a few distinct values are taken for one with float32's noise."""
RESOLVED = 0.6
"""In steps of the resolution: from this sd up, a normal density summed over the grid is within 0.2% of one."""
_NARROW = 0.5  # a wider component of few rows gains too little by chance to mislead
_FLAT = 0.05  # the same with up to FEW_ROWS rows a column
_FALSE_GROUPS = 0.02  # how often chance may give a clump that passes for a group
_NEGLIGIBLE = 1e-6  # of a component's greatest responsibility; such rows are not worth sorting


def twice_the_fewest(d: int) -> int:
    """A covariance needs one row more than it has columns."""
    return 2 * (d + 1)


def is_small(m: Array, d: int) -> Array:
    """Whether there are so few rows that chance could have made the component."""
    return m < max(FEW_ROWS, twice_the_fewest(d))


def may_be_chance(m: Array, d: int, thinness: Array) -> Array:
    huddled = is_small(m, d) & (thinness < _NARROW)
    lined_up = (m < FEW_ROWS * d) & (thinness < _FLAT)
    return huddled | lined_up


def is_chance(gain: Array, m: Array, d: int, n: float, n_parameters: int) -> Array:
    """Whether a component with so many parameters of its own gains no more than the tightest clump among n rows would.

    There are about nᵈ ways to choose the rows that it sits on, and the others lie close enough to gain g with a chance
    of about exp(-g (m - d) / m). That counts a weight, one location and one scale; each further parameter gains
    another half by chance.
    """
    beyond_chance = gain - max(n_parameters - 2, 0) / 2
    return beyond_chance * np.maximum(m - d, 0) / m < d * np.log(n) - np.log(_FALSE_GROUPS)


def highest_log_density(steps: Array) -> float:
    """The peak of the narrowest normal that columns recorded in these steps can show."""
    return log_peak(RESOLVED * steps)


def n_values(column: Array, held: Array) -> float:
    """So many equally common values would tie as often as the rows that a component holds."""
    own = np.isfinite(column) & (held > _NEGLIGIBLE * held.max())
    by_value = np.bincount(np.unique(column[own], return_inverse=True)[1], held[own])
    return float(by_value.sum() ** 2 / (by_value @ by_value))


def has_few_values(column: Array, held: Array) -> bool:
    return bool(n_values(column, held) < min(FEW_ROWS, held[np.isfinite(column)].sum() / 2))
