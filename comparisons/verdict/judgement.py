"""Is the EM result right? The four checks of a fit of one of EM's own families."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bayes
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from comparisons.verdict.by_em.estimate import EmEstimate
from comparisons.verdict.by_em.further_searches import further_searches
from comparisons.verdict.by_em.nested import as_point, below_nested, nested_fits
from comparisons.verdict.by_em.shortfall import Shortfall, shortfall
from comparisons.verdict.by_em.wrong_step import wrong_step
from comparisons.verdict.checks.best_optimum import best_optimum
from comparisons.verdict.checks.evidence import Evidence
from comparisons.verdict.checks.monotone import monotone
from comparisons.verdict.checks.nearest_optimum import NearestOptimum, nearest_optimum
from comparisons.verdict.checks.other_optima import OtherOptima, other_optima
from comparisons.verdict.checks.same_likelihood import same_likelihood
from comparisons.verdict.checks.same_optimum import OF_DEGENERATE_FIT, same_optimum
from comparisons.verdict.words import Status
from em import Array, Fit, Parameters


@dataclass(frozen=True, kw_only=True)
class Judgement(Evidence):
    fit: Fit
    shortfall: Shortfall
    nested: Sequence[Fit]


def judge(
    fit: Fit,
    twin: bayes.Mixture,
    rng: np.random.Generator,
    progress: Progress = silent,
    *,
    half_units: Array | None = None,
    float32_noise: float = 0.0,
    challengers: Sequence[Parameters] = (),
) -> Judgement:
    """For a fit from elsewhere, `half_units` bound the rounding of its values, and `float32_noise` of its history.

    `challengers` are further starts for a better fit.
    """
    problem, estimate = fit.fitted_problem, EmEstimate(fit)

    progress("Comparing the two likelihoods", None)
    likelihood_check = same_likelihood(fit, twin, rng)
    history_check = monotone(fit.history, tolerances.float64_noise(problem, fit.history[-1]), float32_noise)

    progress("Maximising in PyMC", None)
    if fit.degenerate:
        nearest = NearestOptimum.staying_at(estimate.parameters, fit.objective)
        short = Shortfall(gain=0.0)
        nearest_check = OF_DEGENERATE_FIT
    else:
        nearest = nearest_optimum(estimate, twin, rng)
        short = shortfall(fit, nearest, half_units)
        nearest_check = wrong_step(problem, nearest) or same_optimum(estimate, nearest, short.forgiven)

    progress("Fitting the nested models", None)
    nested = nested_fits(problem, rng)

    progress("Searching in PyMC", None)
    others = _other_optima(estimate, twin, nearest, nested, challengers, rng)
    best_check = best_optimum(estimate, nearest, others, at_nearest=nearest_check.status == Status.HOLDS)
    if not others.better and not fit.degenerate:
        best_check = below_nested(problem, nearest.log_likelihood, nested) or best_check

    return Judgement(
        estimate=estimate,
        fit=fit,
        same_likelihood=likelihood_check,
        monotone=history_check,
        same_optimum=nearest_check,
        best_optimum=best_check,
        nearest=nearest,
        shortfall=short,
        others=others,
        nested=nested,
    )


def _other_optima(
    estimate: EmEstimate,
    twin: bayes.Mixture,
    nearest: NearestOptimum,
    nested: Sequence[Fit],
    challengers: Sequence[Parameters],
    rng: np.random.Generator,
) -> OtherOptima:
    """Beside PyMC's own starts, the fit faces the nested fits and further searches by EM."""
    fit, model = estimate.fit, estimate.fit.model
    level = _level_to_beat(fit, nearest, nested)
    searches = further_searches(fit, level, rng)
    starts = [*challengers, *(optimum.parameters for optimum in nearest.higher)]
    starts += [model.unpack(as_point(model, other)) for other in nested]
    if not fit.optima:
        starts.append(next(searches))
    return other_optima(estimate, twin, level, starts, searches, rng)


def _level_to_beat(fit: Fit, nearest: NearestOptimum, nested: Sequence[Fit]) -> float:
    """Any sound maximum is better than a given spike. Where a search found only spikes, a nested fit is the answer."""
    if not fit.degenerate:
        return nearest.log_likelihood
    if not fit.optima:
        return -np.inf
    return max((other.log_likelihood for other in nested), default=-np.inf)
