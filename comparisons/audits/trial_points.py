"""The points from which a user's step is tried."""

import numpy as np

from em import Array, Model, Problem

# A point lies between a random start and the pooled fit. Near the start the components differ enough for every slip
# to show; some of the pooled fit keeps them broad.
SHARES_OF_A_START = (0.3, 0.9)
_LEAST_ROOT_WEIGHT = 0.2  # against 1, so that weights differ by up to 25 times
_UNDERFLOW = -600.0  # a log-density; float64 loses digits under -708, and a formula's own factors need some room
_STARVED = -7.0  # the log of a component's density over the best one's, at the row that suits it most
MOST_RETREATS = 10  # each halves the way from the pooled fit


def asymmetric(problem: Problem, n: int, rng: np.random.Generator) -> Array:
    """Broad, unequal components with unequal weights, (n, K, width)."""
    model, sample = problem.model, problem.sample
    pooled = problem.m_step(problem.neutral, np.full((model.k, sample.size), 1 / model.k), sample)
    shares = rng.uniform(*SHARES_OF_A_START, n)
    starts = problem.random_starts(n, rng)
    weights = rng.uniform(_LEAST_ROOT_WEIGHT, 1, (n, model.k)) ** 2
    points = [
        _with_weights(model, share * start + (1 - share) * pooled, own_weights)
        for start, share, own_weights in zip(starts, shares, weights, strict=True)
    ]
    if not _is_extreme(problem, pooled):
        points = [_moderate(problem, point, pooled) for point in points]
    return problem.with_mean_weights(np.array(points))


def _moderate(problem: Problem, point: Array, pooled: Array) -> Array:
    weights = problem.model.unpack(point)["weights"]
    for _ in range(MOST_RETREATS):
        if not _is_extreme(problem, point):
            break
        point = _with_weights(problem.model, (point + pooled) / 2, weights)
    return point


def _is_extreme(problem: Problem, point: Array) -> bool:
    return is_extreme(problem.log_density(point, problem.sample))


def is_extreme(log_density: Array) -> bool:
    """Whether a right step could fail at these densities, (K, rows), as it can under tails that fall fast.

    Without logarithms it would find some row impossible, and a component that has no rows collapses on the nearest.
    """
    best = log_density.max(0)
    return not (best.min() > _UNDERFLOW and (log_density - best).max(1).min() > _STARVED)


def _with_weights(model: Model, point: Array, weights: Array) -> Array:
    return model.normalise(model.pack(model.unpack(point) | {"weights": weights}))


def of_equal_components(model: Model, point: Array) -> list[Array]:
    """K copies of the point's first component, and K of its second. There the E-step has nothing to decide."""
    if model.k == 1 or model.mixing.predictors or model.fixed.keys() - {"weights"}:
        return []
    weights = {"weights": model.unpack(point)["weights"]}
    return [model.pack(model.unpack(np.tile(component, (model.k, 1))) | weights) for component in point[:2]]
