"""The bootstrap: refit resampled rows, and match each replicate's components to the fit's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.data.case_weights import resampled
from em.data.rows import Data
from em.engine.loop import Settings
from em.engine.mean_weights import with_mean_weights
from em.errors import InputError
from em.inference.matching import match
from em.model.mixture import Model
from em.model.parameters import Shape
from em.result import Fit
from em.search.ends import ends_from
from em.search.starts import Starts

type Mapper = Callable[[Callable[[int], Any], range], Iterable[Any]]
"""Anything that acts as `map` does, in this process or elsewhere."""

_OTHER_STARTS = 7  # beside the estimate, since a resample's highest maximum may be another
_MOST_ROWS_FOR_OTHER_STARTS = 20_000  # with more, a resample hardly differs from the data
_REFIT = Settings(tol=1e-4, max_iter=500)  # to within a seventieth of a standard error
_MATCHING_ROWS = 10_000
_MOST_REPLICATES = 10**6
_TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class Bootstrap:
    """`replicates` leads with the replicate axis; `failed` counts the resamples that had no sound, converged fit."""

    replicates: dict[str, Any]
    standard_errors: dict[str, Any]
    lower: dict[str, Any]
    upper: dict[str, Any]
    """With `lower`, the central 95% percentile interval."""
    n_replicates: int
    failed: int


def bootstrap(fit: Fit, replicates: int = 200, *, seed: int = 0, mapper: Mapper = map) -> Bootstrap:
    """Resample the observations. Each replicate has its own seed, so the result does not depend on `mapper`."""
    model, data = fit.model, fit.fitted_problem.in_memory
    if data.squares is not None:
        data = fit.fitted_problem.informative_rows
    if not fit.identifiable or fit.degenerate:
        raise InputError("the bootstrap means nothing for a fit that is degenerate or not identifiable")
    task = partial(_replicate, model, data, fit.point, limits.whole_number("seed", seed, 0))
    limits.whole_number("the number of replicates", replicates, 2, _MOST_REPLICATES)
    found = list(mapper(task, range(replicates)))
    points = np.array([point for point in found if point is not None])
    if len(points) < 2:
        raise InputError(f"only {len(points)} of {replicates} resamples had a sound fit; try a smaller K")
    lower, upper = np.quantile(points, _TAILS, axis=0)
    is_shape = model.entries(Shape)
    lower, upper = (np.where(is_shape & Shape.is_infinite(end), np.inf, end) for end in (lower, upper))
    has_error = model.free & ~(is_shape & Shape.is_infinite(points).any(0))
    return Bootstrap(
        replicates=model.written(points),
        standard_errors=model.written(np.where(has_error, points.std(0, ddof=1), np.nan)),
        lower=model.written(lower),
        upper=model.written(upper),
        n_replicates=replicates,
        failed=replicates - len(points),
    )


def _replicate(model: Model, data: Data, estimate: Array, seed: int, index: int) -> Array | None:
    rng = np.random.default_rng([seed, index])
    resample = resampled(data, rng)
    starts = estimate[None]
    if model.k > 1 and resample.size <= _MOST_ROWS_FOR_OTHER_STARTS:
        starts = np.concatenate([starts, Starts(model, resample, rng).fresh(_OTHER_STARTS)])
    sound = [end for end in ends_from(model, resample, starts, _REFIT) if end.converged and not end.degenerate]
    if not sound:
        return None
    best = with_mean_weights(model, resample, max(sound, key=lambda end: end.objective).point)
    return best[match(model, data.sample(_MATCHING_ROWS, rng), estimate, best)]
