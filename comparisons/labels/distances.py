"""Methods that need the parameters alone: pivotal reordering, and ordering by one of them."""

from collections.abc import Mapping

import numpy as np

from comparisons.labels.matching import MAX_SWEEPS, Matching, cheapest, forbid
from comparisons.labels.permutations import reorder

_LEAST_VARIANCE = 1e-8  # of a coordinate's total: known values that differ between components then decide


def coordinates(draws: Mapping[str, np.ndarray]) -> np.ndarray:
    """Standardised scalars (T, K, F) of draws (T, K, ...), less the non-finite and those that components share."""
    points = np.concatenate([v.reshape(*v.shape[:2], -1) for v in draws.values()], axis=2, dtype=float)
    points = points[:, :, np.isfinite(points).all(axis=(0, 1)) & (points != points[:, :1]).any(axis=(0, 1))]
    points -= points.mean(axis=(0, 1))
    return points / points.std(axis=(0, 1))


def central_draw(points: np.ndarray) -> int:
    """The draw nearest the median, with each coordinate sorted over components so that labels do not matter."""
    ranked = np.sort(points, axis=1)
    return int((np.abs(ranked - np.median(ranked, axis=0)) / _spread(ranked)).sum(axis=(1, 2)).argmin())


def pivotal(points: np.ndarray, pivot: int, groups: np.ndarray) -> Matching:
    """Match each draw to the pivot, and then to the mean of the matched draws until nothing moves.

    The distance is Euclidean in units of each coordinate's sd within a component, so a coordinate counts as far as
    it separates components. Before there are labels, the sd of the sorted values stands in for it.
    """
    matching = cheapest(_distances(points, points[pivot], _spread(np.sort(points, axis=1))), groups)
    for _ in range(MAX_SWEEPS):
        previous = matching.permutations
        matched = reorder(points, previous)
        matching = cheapest(_distances(points, matched.mean(axis=0), _spread(matched)), groups)
        if np.array_equal(matching.permutations, previous):
            break
    return matching


def ordering(values: np.ndarray, groups: np.ndarray) -> Matching:
    """Sort values (T, K) within each group, which also minimises the squared distance to their sorted means."""
    permutations = np.empty(values.shape, dtype=np.intp)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        permutations[:, members] = members[np.argsort(values[:, members], axis=1, kind="stable")]
    centre = reorder(values, permutations).mean(axis=0)
    return Matching(forbid((values[:, None, :] - centre[:, None]) ** 2, groups), permutations)


def _spread(points: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(points.var(axis=0).mean(axis=0), _LEAST_VARIANCE))


def _distances(points: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Squared distances [t, k, j] from component j of draw t to centre k."""
    points, centre = points / scale, centre / scale
    squares = np.einsum("tjf,kf->tkj", points, -2 * centre, optimize=True)
    squares += np.einsum("tjf,tjf->tj", points, points)[:, None, :]
    squares += (centre**2).sum(axis=1)[:, None]
    return squares
