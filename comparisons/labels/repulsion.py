"""Overlapping components that trade labels too often for any stretch of draws to show it.

Under the sampler's labels they look identical. Unlike identical components they repel: when one is high, the other
is low, so their sum varies less than they do.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from comparisons.labels.coordinates import Coordinates
from comparisons.labels.permutations import inverse, reorder

_LEAST_DISPUTED = 0.05  # of the draws; fewer hardly move a summary
_ALIKE = 0.8  # of the variance lies within components, or more: two normals are then under one sd apart
_REPELLING = 0.7  # the sum's variance over that of independent terms: two normals 1.3 sds apart, swapped at random
_STANDARD_ERRORS = 4  # below independence, since every pair and coordinate is tried


def hides_switches(coordinates: Coordinates, steady: np.ndarray, proposed: np.ndarray) -> bool:
    """Whether components that the permutations `proposed` (T, K) would sort look alike under `steady`, and repel.

    They are tried in pairs, and in the clusters that those pairs form.
    """
    labels = np.arange(steady.shape[1])
    shares = (reorder(inverse(steady), proposed)[:, :, None] == labels).mean(axis=0) > _LEAST_DISPUTED
    disputed = np.triu(shares.T @ shares, 1)
    cluster = connected_components(disputed, directed=False)[1]
    suspects = [*np.argwhere(disputed), *(labels[cluster == c] for c in np.flatnonzero(np.bincount(cluster) > 2))]
    points = reorder(coordinates.points, steady)
    return any(_alike_and_repelling(points[:, members], ~coordinates.constrained) for members in suspects)


def _alike_and_repelling(points: np.ndarray, free: np.ndarray) -> bool:
    """Whether components (T, members, F) look alike in every coordinate and repel in a free one, going by ranks."""
    n, members, width = points.shape
    ranks = rankdata(points.reshape(n * members, width), axis=0).reshape(points.shape)
    within = ranks.var(axis=0).mean(axis=0)
    sums = ranks.sum(axis=1)
    if (within < _ALIKE * ranks.var(axis=(0, 1))).any():
        return False
    # Between independent draws the mean square step is twice the variance. It falls as they mix more slowly.
    steps = np.square(np.diff(sums, axis=0)).mean(axis=0)
    effective_size = np.clip(n * steps / np.maximum(2 * sums.var(axis=0), 1), 1, n)
    limit = np.minimum(_REPELLING, np.exp(-_STANDARD_ERRORS * np.sqrt(2 / effective_size)))
    return bool((free & (sums.var(axis=0) < limit * members * within)).any())
