"""The step in which a column was recorded, such as 0.1 for lengths in millimetres with one decimal."""

from dataclasses import dataclass

import numpy as np

from em.arrays import Array

_FLOAT64_NOISE = 1e-13  # of the largest value: what a few sums and differences leave behind
_NOISE_TO_STEP = 200  # gaps this many times smaller than the next larger one may be float32's noise within ties
_MOSTLY_TIED = 2 / 3  # distinct values a row: noise takes few values, where a tight group has a new one in each row
_FEWEST_LEVELS = 5  # fewer evenly spaced ties could as well be tight groups
_OFF_GRID = 0.02  # of a step


@dataclass(frozen=True)
class Resolution:
    step: float
    """The least gap between levels; 0 where no value repeats, so that nothing shows any rounding."""
    n_levels: int
    """The number of distinct values, counting those that differ by float noise as one."""


def resolution_of(column: Array, counts: Array) -> Resolution:
    seen = np.isfinite(column)
    values = np.unique(column[seen])
    if len(values) < 2 or len(values) == np.ceil(counts[seen]).sum():
        return Resolution(0.0, len(values))
    gaps = np.sort(np.diff(values))
    gaps = gaps[gaps > _FLOAT64_NOISE * np.abs(values).max()]
    if len(values) < _MOSTLY_TIED * counts[seen].sum():
        gaps = _without_noise(gaps)
    return Resolution(float(gaps[0]) if len(gaps) else 0.0, len(gaps) + 1)


def _without_noise(gaps: Array) -> Array:
    """Of sorted gaps, those above a wide jump, provided that they are all multiples of one step."""
    for last_small in np.flatnonzero(gaps[1:] > _NOISE_TO_STEP * gaps[:-1]):
        large = gaps[last_small + 1 :]
        steps = large / large[0]
        on_grid = np.abs(steps - steps.round()) < _OFF_GRID * steps
        if len(large) + 1 >= _FEWEST_LEVELS and on_grid.all():
            return large
    return gaps
