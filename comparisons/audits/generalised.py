"""Steps of a model that has no one EM step.

Programs update a t's degrees of freedom in several right ways, and may cut the inner loop of a curved structure or of
a regression short. Such a step is valid if it never lowers the likelihood and has the right fixed points.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from comparisons.audits.steps import StepReport
from comparisons.audits.trials import Trial, disturbed, greatest_effect
from comparisons.audits.words import StepCheck
from comparisons.verdict import tolerances
from em import Array, Cause, Covariance, Finding, Model, Shape

_SEVERAL = "This model has several valid EM steps, and this is not mixcheck's own."


def has_several_steps(model: Model) -> bool:
    free = [parameter for parameter in model.family.parameters if model.is_free(parameter.name).any()]
    by_newton = any(model.is_free(own.name).any() and not own.unit for own in model.coefficients)
    return by_newton or any(isinstance(own, Shape) or (isinstance(own, Covariance) and own.curved) for own in free)


def _may_be_valid(report: StepReport, trials: Sequence[Trial]) -> bool:
    """Unless it is a well-known slip, or leaves a parameter as it is."""
    model = trials[0].problem.model
    moved = model.unpack(np.any([~np.isin(trial.returned, trial.before) for trial in trials], axis=0))
    updates_all = all(moved[own.name].any() for own in model.layout if own.count(model.is_free(own.name)))
    return has_several_steps(model) and updates_all and not report.slip


def of_function(report: StepReport, trials: Sequence[Trial]) -> StepReport:
    """`report` has all its checks."""
    others = dict(report.checks)
    if others.pop(StepCheck.MATCHES_EM) or not all(others.values()) or not _may_be_valid(report, trials):
        return report
    if StepCheck.KEEPS_MAXIMUM in others:
        return StepReport(others, report.n_steps, parameter=report.parameter, notes=(_SEVERAL,))
    message = f"{_SEVERAL} The maximum is degenerate or on a boundary, so the step was not tried there. Use other data."
    return StepReport(others, report.n_steps, (Finding(Cause.BOUNDARY, message),))


def of_history(report: StepReport, trials: Sequence[Trial], half_units: Array) -> StepReport:
    """`report` finds some of the steps inexact. `half_units` bound the rounding of every iteration."""
    problem = trials[0].problem
    points = problem.model.normalise(np.array([trials[0].before, *(trial.returned for trial in trials)]))
    levels = problem.log_likelihood(points)
    rounding = np.array(
        [
            greatest_effect(problem.log_likelihood(disturbed(problem, point, own)), level)
            for point, own, level in zip(points, half_units, levels, strict=False)
        ]
    )
    allowed = rounding[1:] + rounding[:-1] + tolerances.float64_noise(problem, levels[-1])
    if not (np.diff(levels) >= -allowed).all() or not _may_be_valid(report, trials):
        return report
    valid = StepReport({StepCheck.NEVER_LOWERS: True}, report.n_steps, parameter=report.parameter)
    short = problem.climb(points[-1]).objective - levels[-1]
    if short < tolerances.SAME_OPTIMUM:
        return replace(valid.holding(StepCheck.RIGHT_FIXED_POINTS), notes=(_SEVERAL,))
    message = f"{_SEVERAL} The history ends {short:.3g} below a maximum; iterate longer, or use check_step."
    return replace(valid, findings=(Finding(Cause.STOPPED_EARLY, message),))
