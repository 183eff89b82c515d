"""Directions in which rows fall into two groups, though no column and no principal axis shows it."""

import numpy as np

from em.arrays import Array

_TRIES_A_FEATURE, _MOST_TRIES = 4, 64  # most tries end on a direction of chance; all run as one matrix product
_ITERATIONS = 15  # the iteration converges quadratically once it is near a direction
_SAME_DIRECTION = 0.7  # the cosine of 45 degrees


@np.errstate(all="ignore")
def splitting_directions(z: Array, counts: Array, most: int, rng: np.random.Generator) -> Array:
    """Up to `most` unit vectors, (features, found), for whitened rows `z`, the clearest split first.

    Random directions are turned by FastICA's iteration (Hyvärinen 1999): half of them toward the least normal tails,
    which two equal groups give, and half toward the greatest skewness, which unequal ones give.
    """
    tries, weighted = min(_TRIES_A_FEATURE * z.shape[1], _MOST_TRIES), z.T * (counts / counts.sum())
    directions, half = rng.standard_normal((z.shape[1], tries)), tries // 2
    for _ in range(_ITERATIONS):
        directions /= np.linalg.norm(directions, axis=0)
        along = z @ directions
        bounded = np.tanh(along[:, :half])
        slope = 1 - counts @ bounded**2 / counts.sum()
        directions = np.hstack([weighted @ bounded - slope * directions[:, :half], weighted @ along[:, half:] ** 2])
    directions = np.nan_to_num(directions / np.linalg.norm(directions, axis=0))
    chosen: list[Array] = []
    for direction in directions.T[np.argsort(-_gain_of_best_cut(z @ directions, counts))]:
        if len(chosen) < most and all(abs(direction @ other) < _SAME_DIRECTION for other in chosen):
            chosen.append(direction)
    return np.transpose(chosen)


def _gain_of_best_cut(along: Array, counts: Array) -> Array:
    """For each column, the log-likelihood a row that two groups of equal variance gain, cut at the best place."""
    order = np.argsort(along, axis=0)
    shares = (counts / counts.sum())[order]
    left, left_sum = shares.cumsum(0)[:-1], (shares * np.take_along_axis(along, order, 0)).cumsum(0)[:-1]
    between = left_sum**2 / (left * (1 - left))
    gains = -np.log(np.maximum(1 - between, 1e-12)) / 2 + left * np.log(left) + (1 - left) * np.log1p(-left)
    inner = np.minimum(left, 1 - left) * counts.sum() > along.shape[1] / 4  # cutting off an outlier gains nothing
    return np.where(inner & np.isfinite(gains), gains, -np.inf).max(0, initial=-np.inf)
