"""Random ways to share the rows out, for n starts at once.

`positions` are (n, rows, features), `counts` (rows,), and responsibilities (n, K, rows).
"""

import numpy as np

from em.arrays import Array

_DISTANCE_POWERS = (0, 1, 1, 2)  # of the squared distance in a centre's chance: 0 is uniform, and 1 is k-means++
_K_MEANS_STEPS = 4  # for half the starts; more would make them all alike
_PURE_CHANCE_SHARE = 10  # one start in so many ignores the positions, which finds groups that lie inside each other
_PATCH_CHANCE = 0.5  # the other moves split a component
_TINY = 1e-300  # gives a row of no chance, or an empty group, something to divide by


def around_random_rows(positions: Array, counts: Array, k: int, rng: np.random.Generator) -> Array:
    """Each row goes wholly to the nearest of K random rows."""
    n, n_rows = positions.shape[:2]
    power = rng.choice(_DISTANCE_POWERS, (n, 1))
    labels, nearest = np.zeros((n, n_rows), int), np.ones((n, n_rows))
    for c in range(k):
        distance = _squared_distances(positions, _random_rows(counts * nearest**power * (nearest > 0), rng))
        closer = (distance < nearest) | (c == 0)
        labels = np.where(closer, c, labels)
        nearest = np.where(closer, distance, nearest)
    refined = slice(0, n // 2)
    for _ in range(_K_MEANS_STEPS):
        labels[refined] = _k_means_step(positions[refined], counts, _one_hot(labels[refined], k))
    n_by_chance = n // _PURE_CHANCE_SHARE
    labels[n - n_by_chance :] = rng.integers(k, size=(n_by_chance, n_rows))
    names = rng.permuted(np.tile(np.arange(k), (n, 1)), axis=1)  # fixed values can tell components apart
    return _one_hot(np.take_along_axis(names, labels, 1), k)


def patches_or_halves(positions: Array, counts: Array, responsibilities: Array, rng: np.random.Generator) -> Array:
    """How much of each row a moved component claims, (n, rows), near a random row.

    That is a patch of the nearest rows, from very few to a component's worth, or one half of the component there.
    """
    n, k, n_rows = responsibilities.shape
    starts = np.arange(n)
    centres = _random_rows(counts ** rng.integers(2, size=(n, 1)), rng)  # half the time, rare values count as much
    distance = _squared_distances(positions, centres)

    largest = max(n_rows / k, 2)
    smallest = min(positions.shape[-1] + 2, largest)
    sizes = np.exp(rng.uniform(np.log(smallest), np.log(largest), n)).astype(int)
    patch = distance <= np.sort(distance)[starts, np.minimum(sizes, n_rows) - 1, None]

    host = responsibilities[starts, responsibilities[starts, :, centres].argmax(-1)]
    opposite = _random_rows(host * counts * distance, rng)
    half = host * (distance <= _squared_distances(positions, opposite))
    return np.where(rng.random((n, 1)) < _PATCH_CHANCE, patch, half)


def _random_rows(chances: Array, rng: np.random.Generator) -> Array:
    """One for each start."""
    cumulative = (chances + _TINY).cumsum(-1)
    return (cumulative < rng.random((len(chances), 1)) * cumulative[:, -1:]).sum(-1)


def _squared_distances(positions: Array, centres: Array) -> Array:
    """From each row to the start's own central row."""
    gaps = positions - positions[np.arange(len(positions)), centres, None]
    return np.einsum("snf,snf->sn", gaps, gaps)


def _k_means_step(positions: Array, counts: Array, members: Array) -> Array:
    counted = members * counts
    centres = counted @ positions / np.maximum(counted.sum(-1, keepdims=True), _TINY)
    return ((centres**2).sum(-1)[:, None] - 2 * positions @ centres.mT).argmin(-1)


def _one_hot(labels: Array, k: int) -> Array:
    return (labels[:, None] == np.arange(k)[:, None]).astype(float)
