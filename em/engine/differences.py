"""A function's first and second derivatives along given moves, by central differences.

The slopes use five points, so the moves can be long, and a formula that has lost some digits still serves.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from em.arrays import Array

_KINKED = 0.1  # of the curvature; across a kink, twice the move shows half of it


class Differences(NamedTuple):
    """In units of the P moves."""

    level: Array
    slopes: Array
    """(..., P)"""
    falls: Array
    """The negative Hessian, (..., P, P)."""
    changes: Array
    """The greater change of the function over one move, forward or back, (..., P)."""
    kinked: Array
    """Whether a move and its double disagree on the curvature, (..., P)."""


def along(moves: Array, centre: Array, function: Callable[[list[Array]], Array]) -> Differences:
    """Each row of `moves`, (..., P, P), is a move. `function` takes T points, each (..., P), and gives (..., T)."""
    n = centre.shape[-1]
    pairs = list(combinations(range(n), 2))
    single = [moves[..., i, :] for i in range(n)]
    steps = [*single, *(2 * move for move in single), *(single[i] + single[j] for i, j in pairs)]
    levels = function([centre, *(centre + step for step in steps), *(centre - step for step in steps)])
    level = levels[..., 0]
    up, down = np.split(levels[..., 1:] - level[..., None], 2, axis=-1)
    rises, drops = up - down, -(up + down)
    falls = drops[..., :n, None] * np.eye(n)
    for place, (i, j) in enumerate(pairs, 2 * n):
        falls[..., i, j] = falls[..., j, i] = (drops[..., place] - drops[..., i] - drops[..., j]) / 2
    slopes = (8 * rises[..., :n] - rises[..., n : 2 * n]) / 12
    kinked = np.abs(drops[..., n : 2 * n] / 4 - drops[..., :n]) >= _KINKED * np.abs(drops[..., :n])
    return Differences(level, slopes, falls, np.maximum(np.abs(up), np.abs(down))[..., :n], kinked)
