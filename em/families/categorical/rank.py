"""How many parameters of a latent-class model its table of outcomes determines: the rank of ∂P(outcome)/∂parameters.

P is linear in each column's probabilities, so random weightings of each column's levels can stand in for the outcomes,
of which there may be far too many. A blank cell weights all its levels alike.
"""

from collections.abc import Sequence

import numpy as np

from em.arrays import Array, Parameters
from em.model.parameters import Simplex

_TRIES = 3  # a random point has the full rank almost surely, but can be too near one that has not
_SPARE_OUTCOMES = 50  # beyond twice the parameters, which keeps the least singular value clear of rounding
_MOST_PATTERNS = 20  # of blanks that each get as many outcomes; further ones share them
_NO_RANK = 1e-11  # of the greatest singular value


def determined_parameters(columns: Sequence[Simplex], k: int, n_free: int, fixed: Parameters, blank: Array) -> int:
    """`blank` marks the data's blank cells, (columns, rows)."""
    if not n_free:
        return 0
    rng, patterns = np.random.default_rng(0), _telling_patterns(blank)
    n_outcomes = (2 * n_free + _SPARE_OUTCOMES) * min(patterns.shape[1], _MOST_PATTERNS)
    by_outcome = patterns[:, np.arange(n_outcomes) % patterns.shape[1]]
    jacobians = (_jacobian(columns, k, fixed, by_outcome, rng) for _ in range(_TRIES))
    return max(int(np.linalg.matrix_rank(jacobian, rtol=_NO_RANK)) for jacobian in jacobians)


def _telling_patterns(blank: Array) -> Array:
    """The patterns of blanks, the fullest first. A complete row determines all that any other does."""
    patterns = np.unique(blank, axis=1)
    patterns = patterns[:, np.argsort(patterns.sum(0))]
    return patterns if patterns[:, 0].any() else patterns[:, :1]


def _jacobian(columns: Sequence[Simplex], k: int, fixed: Parameters, blank: Array, rng: np.random.Generator) -> Array:
    """At a random interior point, (outcomes, free parameters)."""
    outcomes = [
        np.where(unseen[:, None], 1, rng.normal(size=(len(unseen), column.size)))
        for unseen, column in zip(blank, columns, strict=True)
    ]
    weights, free_weights = _random_value(fixed.get("weights"), (k,), rng)
    probabilities = [_random_value(fixed.get(column.name), (k, column.size), rng) for column in columns]
    factors = np.array([outcome @ value.T for outcome, (value, _) in zip(outcomes, probabilities, strict=True)])
    by_class = factors.prod(0)
    slopes = [np.diff(by_class[:, free_weights])]
    for outcome, factor, (_, free) in zip(outcomes, factors, probabilities, strict=True):
        others = weights * by_class / factor
        slopes += [others[:, [c]] * np.diff(outcome) for c in np.flatnonzero(free.all(-1))]
    return np.hstack(slopes)


def _random_value(held: Array | None, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
    """Proportions along the last axis with the held ones in place, and which are free."""
    held = np.full(shape, np.nan) if held is None else held
    free = np.isnan(held)
    return np.where(free, rng.dirichlet(np.ones(shape[-1]), shape[:-1]), held), free
