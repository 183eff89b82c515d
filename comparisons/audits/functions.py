"""Judging code: the user's own EM step, tried from many points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from comparisons.audits import generalised, trial_points
from comparisons.audits.calling import StepFunction, UserStep
from comparisons.audits.diagnosis import of_right_steps, of_wrong_steps
from comparisons.audits.spreads import Handover, Spread
from comparisons.audits.steps import StepReport
from comparisons.audits.trials import Trial
from comparisons.audits.words import Excuse, StepCheck
from comparisons.verdict.tolerances import float64_noise
from em import Array, Cause, Covariates, Family, Finding, InputError, Settings, generator, limits, prepare, solve

MOST_TRIES = 10_000  # beyond this a request is taken for a mistake
_TO_THE_MAXIMUM = Settings(tol=1e-12, max_iter=500)
"""Far nearer than a step's own limits, or as near as a log-density with few digits allows."""


def check_step(
    function: StepFunction,
    x: Any,
    family: Family,
    k: int,
    *,
    fixed: Any,
    counts: Any,
    columns: Sequence[str] | None,
    spread: str,
    tries: int,
    seed: int,
    **covariates: Unpack[Covariates],
) -> StepReport:
    """The three checks in turn, each adding to the report of those before it."""
    problem = prepare(x, family, k, fixed=fixed, counts=counts, columns=columns, **covariates)
    rng = generator(seed)
    user_step = UserStep(function, x, problem, Handover(problem.model, Spread.named(spread)))
    points = trial_points.asymmetric(problem, limits.whole_number("tries", tries, 1, MOST_TRIES), rng)
    trials = [user_step.trial(point) for point in points]
    report = _matches_em(user_step, trials)
    n_falls = sum(_lowers_likelihood(trial) for trial in trials if not trial.is_right)
    report = never_lowers(report, n_falls, len(trials))
    return generalised.of_function(_keeps_maximum(report, user_step, rng), trials)


def _matches_em(user_step: UserStep, trials: list[Trial]) -> StepReport:
    wrong = [trial for trial in trials if not trial.is_right]
    if not wrong:
        return of_right_steps(trials, Excuse.FLOAT32)
    user_step.refuse_misuse(wrong[0])
    some_point = trials[0].before
    report = of_wrong_steps(trials, _clearest(wrong), from_equal=_from_equal_components(user_step, some_point))
    if user_step.returns_sds(some_point):
        return replace(report, notes=("The step's sds are shown squared, as 'covariances'.",))
    return report


def _clearest(wrong: list[Trial]) -> Trial:
    """The best example of a wrong step has numbers for results, and its components in their own order."""
    return max(wrong, key=lambda trial: (trial.is_finite, trial.keeps_order))


def _from_equal_components(user_step: UserStep, point: Array) -> list[Trial]:
    try:
        return [user_step.trial(equal) for equal in trial_points.of_equal_components(user_step.problem.model, point)]
    except InputError:  # a step may refuse equal components, and it is refuted without them
        return []


def never_lowers(report: StepReport, n_falls: int, n_steps: int) -> StepReport:
    if not n_falls:
        return report.holding(StepCheck.NEVER_LOWERS)
    message = f"The likelihood fell, or was undefined, in {n_falls} of {n_steps} steps."
    return report.failing(StepCheck.NEVER_LOWERS, Finding(Cause.NOT_MONOTONE, message))


def _lowers_likelihood(trial: Trial) -> bool:
    problem = trial.problem
    before, after = problem.log_likelihood(np.array([trial.before, problem.model.normalise(trial.aligned)]))
    return not after >= before - float64_noise(problem, before)


def _keeps_maximum(report: StepReport, user_step: UserStep, rng: np.random.Generator) -> StepReport:
    """Left out where the maximum is degenerate or on a boundary, since a right step may divide by zero there."""
    best = solve(user_step.problem, None, _TO_THE_MAXIMUM, rng)
    if best.degenerate or best.boundary.any():
        return report
    return keeps_maximum(report, stays=user_step.trial(best.point).is_right)


def keeps_maximum(report: StepReport, *, stays: bool) -> StepReport:
    if stays:
        return report.holding(StepCheck.KEEPS_MAXIMUM)
    message = "A step from the maximum leaves it, so the loop cannot converge to it."
    return report.failing(StepCheck.KEEPS_MAXIMUM, Finding(Cause.MOVES_MAXIMUM, message))
