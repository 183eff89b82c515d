"""Newton's method by differences, for several small problems side by side.

An objective takes points, (any, problems, coordinates), and returns their values, (any, problems). It should be on the
scale of one row's log-density.
"""

from collections.abc import Callable

import numpy as np

from bayes.arrays import Array

type Objective = Callable[[Array], Array]

_DIFFERENCE = 1e-4  # in units: the fourth root of the rounding error, which is best for second differences
_FLATTEST = 1e-6  # a curvature below this is the differences' noise
_LENGTHS = np.array([0, 0.003, 0.03, 0.2, 0.5, 1, 2.5, 8])  # of a step, tried all at once; 0 keeps a value from falling
_TRIAL_UNITS = 100.0 ** np.arange(-60, 61)
_HAIR = 1e-8  # a step over which second differences are rounding alone
_BENT = 1e-6  # a second difference this large is clear of rounding, and one trial earlier it was still quadratic


@np.errstate(all="ignore")
def step(objective: Objective, points: Array, units: Array) -> tuple[Array, Array]:
    """Points that are no lower, and what each gained. Where the objective is convex, its curvature's size is used."""
    level, gradient, hessian = _derivatives(objective, points, units)
    curvatures, axes = np.linalg.eigh(hessian)
    move = np.matvec(axes, np.vecmat(gradient, axes) / np.maximum(np.abs(curvatures), _FLATTEST))
    move /= np.maximum(np.abs(move).max(-1, keepdims=True), 1)
    trials = points + np.multiply.outer(_LENGTHS, move * units)
    values = np.nan_to_num(objective(trials), nan=-np.inf, posinf=-np.inf)
    return trials[values.argmax(0), np.arange(len(points))], values.max(0) - level


def _derivatives(objective: Objective, points: Array, units: Array) -> tuple[Array, Array, Array]:
    """The value, gradient and Hessian, in these units, with 0 for what is not finite."""
    n = points.shape[-1]
    identity, (i, j) = np.eye(n), np.triu_indices(n, 1)
    moves = np.vstack([np.zeros(n), identity, -identity, identity[i] + identity[j]])
    values = objective(points + _DIFFERENCE * moves[:, None] * units).T
    level, up, down, both = np.split(values, [1, 1 + n, 1 + 2 * n], axis=1)
    hessian = (up - 2 * level + down)[:, None] * identity
    hessian[:, i, j] = hessian[:, j, i] = both - up[:, i] - up[:, j] + level
    return level.ravel(), _finite((up - down) / (2 * _DIFFERENCE)), _finite(hessian / _DIFFERENCE**2)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


@np.errstate(all="ignore")
def unit(objective: Objective, points: Array, coordinate: int) -> Array:
    """For each problem, the length along a coordinate in which the curvature is 1, whatever its order of magnitude."""
    moves = np.multiply.outer(_TRIAL_UNITS, np.eye(points.shape[-1])[coordinate])[:, None]
    level = objective(points[None])
    bends = np.abs(objective(points + moves) - 2 * level + objective(points - moves))
    first = (bends > _BENT * np.maximum(1, _BENT * np.abs(level))).argmax(0)
    found = _TRIAL_UNITS[first] / np.sqrt(bends[first, np.arange(len(points))])
    return np.where(np.isfinite(found) & (found > 0), found, 1.0)


@np.errstate(all="ignore")
def rounding(objective: Objective, points: Array, direction: Array) -> Array:
    """The objective's rounding error at points, (any, problems, coordinates), relative to its size if over 1."""
    values = np.array([objective(points + i * _HAIR * direction) for i in range(4)])
    return _finite(np.abs(np.diff(values, 2, axis=0)).max(0) / np.maximum(np.abs(values).max(0), 1))
