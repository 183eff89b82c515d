"""From data to a fit: search or start, leave false stops, and say what kind of answer it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.assessment import assess
from em.engine.loop import Climb, Settings, climb
from em.errors import InputError
from em.inference import anatomy, collapses, degeneracy
from em.model.family import Family
from em.model.ordering import ordering, ordering_keys
from em.model.written import nested, read_parameters
from em.preparing import prepare
from em.problem import Problem
from em.result import Fit, Optimum
from em.search.candidates import SAME_OPTIMUM, Candidate, race
from em.search.stages import MOST_OPTIMA, Search, search
from em.search.starts import Starts, neutral_point

_ESCAPE_STARTS = 24


def fit(
    x: Any,
    family: Family,
    k: int,
    *,
    start: Any = None,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    max_iter: int = Settings.max_iter,
    tol: float = Settings.tol,
    accelerate: bool = True,
    order_by: str | None = None,
    seed: int | np.random.Generator = 0,
) -> Fit:
    """The maximum-likelihood mixture of `k` components. Bad input raises `em.InputError`.

    `x` is a list, array, mapping of columns, data frame or Dask array. A `start` replaces the search, and its
    components keep their order unless `order_by` names a parameter.
    `fixed` holds parameters that stay as given, with None for a free component.
    `tol` bounds the estimated remaining gain in total log-likelihood or, without `accelerate`, the last step's gain.
    """
    problem = prepare(x, family, k, fixed=fixed, counts=counts, columns=columns)
    return solve(problem, start, Settings(tol, max_iter, accelerate), generator(seed), order_by)


def generator(seed: int | np.random.Generator) -> np.random.Generator:
    return (
        seed if isinstance(seed, np.random.Generator) else np.random.default_rng(limits.whole_number("seed", seed, 0))
    )


@np.errstate(under="ignore")
def solve(
    problem: Problem, start: Any, settings: Settings, rng: np.random.Generator, order_by: str | None = None
) -> Fit:
    """`fit`, on a prepared problem."""
    limits.whole_number("max_iter", settings.max_iter, 0)
    if not (isinstance(settings.tol, int | float) and 0 <= settings.tol < np.inf):
        raise InputError(f"tol must be a number, 0 or more, not {settings.tol!r}")
    model = problem.model
    ordering_keys(model, model.held, order_by)
    found = None
    if start is None:
        found = search(model, problem.data, rng, settings)
        run = found.best
    else:
        run = climb(model, problem.data, starting_point(problem, start)[None], settings)
    if not np.isfinite(run.history[0]):
        raise InputError(
            "under these starting or fixed parameters some rows are impossible, or a covariance is singular"
        )
    better = _way_out(problem, run, settings, rng) if run.converged[0] and not (found and found.nested) else None
    if better and settings.accelerate and len(run.history) <= settings.max_iter:
        path, history = [*run.path, better.path[-1]], [*run.history, better.history[-1]]
        run, better = replace(better, path=path, history=history, n_passes=run.n_passes + better.n_passes), None
    if found or order_by:
        order = ordering(model, run.points[0], order_by)
        run = replace(run, points=run.points[:, order], path=[point[order] for point in run.path])
    fit = assess(problem, run, better, found)
    return replace(fit, optima=_optima(problem, found, order_by), n_starts=found.n_starts) if found else fit


def _optima(problem: Problem, found: Search, order_by: str | None) -> tuple[Optimum, ...]:
    """The maxima that runs converged to, then the higher points that were rejected."""
    model, best = problem.model, found.candidates[0]

    def is_maximum(candidate: Candidate) -> bool:
        if candidate.degenerate or not candidate.converged:
            return False
        return candidate is best or anatomy.least_difference(model, problem.sample, candidate.point) >= anatomy.ALIKE

    rejected = [c for c in found.candidates if c.degenerate and c.log_likelihood >= found.best.history[-1]]

    def why_rejected(candidate: Candidate) -> str | None:
        """The highest is traced to its cause, unless the fit's own finding does that."""
        if not candidate.degenerate:
            return None
        traced = candidate is rejected[0] and not found.nested and not best.degenerate
        cause = collapses.cause_in_the_data(problem, candidate.point, candidate.degenerate) if traced else None
        return f"{candidate.degenerate}. {cause.removesuffix('.')}" if cause else str(candidate.degenerate)

    return tuple(
        Optimum(
            c.log_likelihood,
            nested(model.unpack(c.point[ordering(model, c.point, order_by)])),
            c.hits,
            why_rejected(c),
        )
        for c in (*filter(is_maximum, found.candidates[:MOST_OPTIMA]), *rejected[:MOST_OPTIMA])
    )


def starting_point(problem: Problem, start: Any) -> Array:
    """A start as a point. What it leaves out is neutral: equal weights, and the data's own location and spread."""
    model = problem.model
    given = model.pack_partial(read_parameters(model.family, start, model.k, partial=True))
    return model.normalise(np.where(np.isnan(given), neutral_point(model, problem.sample), given))


def _way_out(problem: Problem, run: Climb, settings: Settings, rng: np.random.Generator) -> Climb | None:
    """A higher point, where EM stopped only because it cannot leave a boundary or part two equal components."""
    model, point = problem.model, run.points[0]
    tries = []
    if (boundary := anatomy.on_boundary(model, problem.data, point)).any():
        tries.append(anatomy.moved_inward(model, point, boundary))
    if model.k > 1 and anatomy.least_difference(model, problem.sample, point) < anatomy.ALIKE:
        sample = problem.data.sample(2048, rng)
        tries.append(race(model, sample, Starts(model, sample, rng).moves(point[None], _ESCAPE_STARTS))[0].point)
    for start in tries:
        attempt = climb(model, problem.data, start[None], Settings(min(settings.tol, Settings.tol)))
        rises = attempt.history[-1] > run.history[-1] + max(SAME_OPTIMUM / 100, settings.expected_shortfall)
        if rises and not degeneracy.reasons(model, problem.data, attempt.points, attempt.collapsed)[0]:
            return attempt
    return None
