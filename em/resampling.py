"""The bootstrap: refit resampled rows, and match each replicate's components to the fit's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.data.rows import Data
from em.engine.loop import Settings, climb
from em.errors import InputError
from em.inference import degeneracy
from em.inference.matching import match
from em.model.mixture import Model
from em.model.written import nested
from em.result import Fit
from em.search.starts import Starts

type Mapper = Callable[[Callable[[int], Any], range], Iterable[Any]]
"""Anything that acts as `map` does, in this process or elsewhere."""

_OTHER_STARTS = 7
_MOST_ROWS_FOR_OTHER_STARTS = 20_000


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
    if not fit.identifiable or fit.degenerate:
        raise InputError("the bootstrap means nothing for a fit that is degenerate or not identifiable")
    task = partial(_replicate, model, data, fit.point, limits.whole_number("seed", seed, 0))
    found = list(mapper(task, range(limits.whole_number("the number of replicates", replicates, 2, 10**6))))
    points = np.array([point for point in found if point is not None])
    if len(points) < 2:
        raise InputError(f"only {len(points)} of {replicates} resamples had a sound fit; try a smaller K")
    errors = np.where(model.free, points.std(0, ddof=1), np.nan)
    parts = [nested(model.unpack(part)) for part in (points, errors, *np.quantile(points, [0.025, 0.975], axis=0))]
    return Bootstrap(parts[0], parts[1], parts[2], parts[3], replicates, replicates - len(points))


def _replicate(model: Model, data: Data, estimate: Array, seed: int, index: int) -> Array | None:
    rng = np.random.default_rng([seed, index])
    counts = rng.multinomial(round(data.n_observations), data.multiplicities / data.n_observations).astype(float)
    resample, starts = data.take(np.flatnonzero(counts), counts[counts > 0]), estimate[None]
    if model.k > 1 and resample.size <= _MOST_ROWS_FOR_OTHER_STARTS:
        starts = np.concatenate([starts, Starts(model, resample, rng).fresh(_OTHER_STARTS)])
    runs = climb(model, resample, starts, Settings(tol=1e-4, max_iter=500))
    sound = runs.converged & [not why for why in degeneracy.reasons(model, resample, runs.points, runs.collapsed)]
    if not sound.any():
        return None
    best = runs.points[np.where(sound, runs.log_likelihood, -np.inf).argmax()]
    return best[match(model, data.sample(10_000, rng), estimate, best)]
