"""From data to a fit: search or start, leave false stops, and say what kind of answer it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.assessment import assess, listed_optima
from em.engine.loop import Settings
from em.errors import InputError
from em.model.family import Family
from em.model.mixture import Model
from em.model.ordering import ordering, ordering_keys
from em.preparing import Names, prepare
from em.problem import Problem
from em.result import Fit
from em.search.brief import brief_search
from em.search.escapes import higher_run


def fit(
    x: Any,
    family: Family,
    k: int,
    *,
    start: Any = None,
    fixed: Any = None,
    prior: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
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
    `predictors` and `offset` name columns, and make each component a regression. The weights depend on the columns
    `class_predictors`. `case_weights` are sampling weights: a column's name, or one number for each row.
    With a `prior` the result is the MAP: `{}` is the default prior, and `{"weights": {"concentration": 4}}` changes it.
    `tol` bounds the estimated remaining gain in total log-likelihood or, without `accelerate`, the last step's gain.
    """
    problem = prepare(
        x,
        family,
        k,
        fixed=fixed,
        counts=counts,
        columns=columns,
        predictors=predictors,
        offset=offset,
        class_predictors=class_predictors,
        case_weights=case_weights,
    )
    if prior is not None:
        problem = problem.for_map(prior)
    return solve(problem, start, Settings(tol, max_iter, accelerate), generator(seed), order_by)


def generator(seed: int | np.random.Generator) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(limits.whole_number("seed", seed, 0))


@np.errstate(under="ignore")
def solve(
    problem: Problem,
    start: Any,
    settings: Settings,
    rng: np.random.Generator,
    order_by: str | None = None,
    others: Sequence[Fit] = (),
) -> Fit:
    """`fit`, on a prepared problem. `others` are fits of the same rows; those of tighter structures lend starts."""
    model = problem.model
    ordering_keys(model, model.held, order_by)  # refuses a mistyped name before the long work
    search = problem.search(rng, settings, _tighter_maxima(model, others)) if start is None else None
    run = search.best if search else problem.climb(_starting_point(problem, start), settings)
    if not np.isfinite(run.history[0]):
        singular = ", or a covariance is singular" if model.covariance else ""
        raise InputError(f"under these starting or fixed parameters some rows are impossible{singular}")

    higher = None
    if run.converged and not (search and search.nested):
        higher = higher_run(model, problem.data, problem.sample, run, settings, rng)
    if higher and settings.accelerate and len(run.history) <= settings.max_iter:  # textbook EM only reports it
        run, higher = run.followed_by(higher), None

    if search or order_by:
        run = run.permuted(ordering(model, run.point, order_by))
    fit = assess(problem, run, higher, search)
    return replace(fit, optima=listed_optima(problem, search, order_by), n_starts=search.n_starts) if search else fit


@np.errstate(under="ignore")
def solve_briefly(problem: Problem, rng: np.random.Generator, neighbours: Sequence[Fit]) -> Fit | None:
    """A sound fit that need not be a maximum, if one is soon found from fits of K or K - 1 components."""
    model, rows = problem.model, problem.sample.values
    alike = [fit for fit in neighbours if np.array_equal(fit.fitted_problem.sample.values, rows, equal_nan=True)]
    run = brief_search(model, problem.data, rng, [(fit.model, fit.point) for fit in alike])
    return assess(problem, run.permuted(ordering(model, run.point, None))) if run else None


def _tighter_maxima(model: Model, fits: Sequence[Fit]) -> list[tuple[Model, Array]]:
    alike = [fit for fit in fits if (fit.model.k, fit.model.mixing) == (model.k, model.mixing)]
    nested = [fit for fit in alike if fit.model.family.is_special_case_of(model.family)]
    nested += [fit for fit in alike if fit.model.family is model.family]  # from a brief search
    return [(fit.model, fit.point) for fit in nested if not fit.degenerate]


def _starting_point(problem: Problem, start: Any) -> Array:
    """What a start leaves out is neutral: equal weights, and the data's own location and spread."""
    given = problem.model.read(start, partial=True)
    return problem.with_mean_weights(problem.model.normalise(np.where(np.isnan(given), problem.neutral, given)))
