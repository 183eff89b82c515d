"""Judging code: the user's own EM step, tried from many points."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from comparisons.audits.calling import UserStep
from comparisons.audits.steps import StepReport, of_right_steps, of_wrong_steps
from comparisons.audits.trials import Trial
from comparisons.verdict.checks import rounding
from em import (
    Array,
    Cause,
    Family,
    Finding,
    InputError,
    Problem,
    Settings,
    generator,
    limits,
    prepare,
    solve,
)

_MOST_TRIES = 10_000
_OWN_SHARE = (0.3, 0.9)  # of a point that is a random start's; the pooled fit is the rest, so no density underflows
_ROOT_WEIGHTS = (0.2, 1)  # squared, so that weights differ by up to 25 times
_TO_THE_MAXIMUM = Settings(tol=1e-12)


def check_step(
    function: Callable[[dict[str, Any], Any], Any],
    x: Any,
    family: Family,
    k: int,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    spread: str = "covariances",
    tries: int = 25,
    seed: int = 0,
) -> StepReport:
    """Check that `function(parameters, x)` is a true EM step, never lowers the likelihood and keeps a maximum fixed.

    It gets `x` as given, and parameters in the standard shapes. With `spread="variances"` or `"sds"` it gets those in
    place of `covariances`, and for one column flat arrays. It returns a mapping under any of the accepted names, with
    the components in any order; further keys, or further items of a tuple, are passed over. A function that cannot be
    called or read in this way raises `em.InputError`.
    """
    problem, rng = prepare(x, family, k, fixed=fixed, counts=counts, columns=columns), generator(seed)
    user_step = UserStep(function, x, problem, spread)
    points = _asymmetric(problem, limits.whole_number("tries", tries, 1, _MOST_TRIES), rng)
    trials = [user_step.trial(point) for point in points]
    if wrong := [trial for trial in trials if not trial.is_right]:
        user_step.refuse_misuse(wrong[0])
        report = of_wrong_steps(trials, min(wrong, key=_obscurity), alike=_from_equal_components(user_step, points[0]))
        if "sds" in user_step.values(points[0]):
            report = replace(report, notes=("The step's sds are shown squared, as 'covariances'.",))
    else:
        report = of_right_steps(trials, "float32")
    falls = sum(map(_lowers_likelihood, trials))
    message = f"The likelihood fell, or was undefined, in {falls} of {len(trials)} steps."
    report = _with_check(report, "never_lowers", not falls, Finding(Cause.NOT_MONOTONE, message))
    best = solve(problem, None, _TO_THE_MAXIMUM, rng)
    if best.degenerate or best.boundary.any():
        return report
    message = "A step from the maximum leaves it, so the loop cannot converge to it."
    return _with_check(
        report, "keeps_maximum", user_step.trial(best.point).is_right, Finding(Cause.MOVES_MAXIMUM, message)
    )


def _asymmetric(problem: Problem, n: int, rng: np.random.Generator) -> Array:
    """Broad, unequal components with unequal weights, where every slip shows."""
    model, sample = problem.model, problem.sample
    pooled = problem.m_step(problem.neutral, np.full((model.k, sample.size), 1 / model.k), sample)
    share = rng.uniform(*_OWN_SHARE, (n, 1, 1))
    starts = problem.random_starts(n, rng)
    parameters = model.unpack(share * starts + (1 - share) * pooled)
    return model.normalise(model.pack(parameters | {"weights": rng.uniform(*_ROOT_WEIGHTS, (n, model.k)) ** 2}))


def _from_equal_components(user_step: UserStep, point: Array) -> list[Trial]:
    """Steps from K copies of one of the point's components, and of another. There the E-step has nothing to decide."""
    model = user_step.problem.model
    if model.k == 1 or model.fixed.keys() - {"weights"}:
        return []
    weights = {"weights": model.unpack(point)["weights"]}
    copies = [model.unpack(np.tile(component, (model.k, 1))) for component in point[:2]]
    try:
        return [user_step.trial(model.pack(parameters | weights)) for parameters in copies]
    except InputError:  # a step may refuse equal components, and it is refuted without them
        return []


def _obscurity(trial: Trial) -> tuple[bool, bool]:
    """The clearest example of a wrong step has numbers for results, and its components in their own order."""
    reordered = bool((np.diff(trial.order) < 0).any())
    return not trial.is_finite, reordered


def _lowers_likelihood(trial: Trial) -> bool:
    if trial.is_right:
        return False
    model = trial.problem.model
    points = np.array([trial.before, model.normalise(trial.aligned)])
    before, after = trial.problem.log_likelihood(points)
    return not after >= before - rounding(trial.problem, before)


def _with_check(report: StepReport, name: str, holds: bool, otherwise: Finding) -> StepReport:
    findings = report.findings if holds else (*report.findings, otherwise)
    return replace(report, checks=report.checks | {name: holds}, findings=findings)
