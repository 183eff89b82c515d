"""Judging code in any language, from its estimates of a user's model by iteration."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

import bayes
from comparisons.audits.diagnosis import with_forgiven
from comparisons.audits.functions import never_lowers
from comparisons.audits.steps import StepReport
from comparisons.audits.words import Excuse, StepCheck
from comparisons.progress import silent
from comparisons.user_models.problem import ModelProblem
from comparisons.user_models.steps.diagnosis import (
    NUMERICAL,
    RESTS_ELSEWHERE,
    Diagnosis,
    is_numerical_error,
    of_valid_steps,
)
from comparisons.user_models.steps.printed import Step, read_rows, steps_between
from comparisons.user_models.steps.trials import AGREEMENT, shortfall
from comparisons.verdict import tolerances
from comparisons.verdict.crosscheck import one_blas_thread
from em import Cause, Finding, generator
from em.phrases import counted

_AT_REST = 5e-3  # of the exact step; no valid step that is in use is this much slower
_LITTLE_OF_THE_WAY = 0.05  # the same for all the steps still to come, at the rate at which they shrink


@one_blas_thread
@np.errstate(all="ignore")
def check_history(model: bayes.UserModel, history: Any, digits: int | None) -> StepReport:
    """Steps that are not exact can be judged only by where they end."""
    estimated, rows, excuse = read_rows(model, history, digits)
    problem = ModelProblem.of(model, generator(0), silent)
    steps = steps_between(problem, estimated, rows)
    if not problem.has_mixture:
        return _not_exact(steps, first=0)
    moving = [step for step in steps if not step.repeats_a_row] or steps
    first = next((step for step in moving if not step.is_exact), None)
    if first and not is_numerical_error([step.trial for step in moving]):
        return _not_exact(steps, next(t for t, step in enumerate(steps) if step is first))
    shortfalls = [shortfall(problem, step.trial.gap) for step in moving if step.trial.gap > AGREEMENT]
    report = with_forgiven(len(moving), shortfalls, Excuse.OPTIMISER if first else excuse)
    if repeats := len(steps) - len(moving):
        return replace(report, notes=(*report.notes, f"Passed over: {counted(repeats, 'repeated row')}."))
    return report


def _not_exact(steps: list[Step], first: int) -> StepReport:
    """`first` is the first step that is not exact."""
    last = steps[-1]
    falls = [t for t, step in enumerate(steps) if step.falls]
    if falls:
        return never_lowers(_of_wrong_steps(steps, first, falls[0]), len(falls), len(steps))
    if _rests_elsewhere(steps) or _leaves_a_variable(steps):
        report = _of_wrong_steps(steps, first, len(steps) - 1).holding(StepCheck.NEVER_LOWERS)
        return report.failing(StepCheck.RIGHT_FIXED_POINTS, RESTS_ELSEWHERE)
    report = of_valid_steps(_diagnosis(steps, first, first), len(steps)).holding(StepCheck.NEVER_LOWERS)
    report = replace(report, iteration=first + 1 if last.problem.has_mixture else None)
    if _has_arrived(last):
        return report.holding(StepCheck.RIGHT_FIXED_POINTS)
    text = (
        "The steps never lower the likelihood, but the history ends before it shows where they come to rest, so they "
        "may be valid or wrong. Give it up to convergence, with all digits."
    )
    return replace(report, findings=(Finding(Cause.STOPPED_EARLY, text),))


def _diagnosis(steps: list[Step], first: int, example: int) -> Diagnosis:
    step = steps[example]
    return Diagnosis(step.estimated, step.trial, [own.trial for own in steps[first:]], step.allowed)


def _of_wrong_steps(steps: list[Step], first: int, proof: int) -> StepReport:
    """`proof` is the step that shows them to be wrong.

    A variable may be inexact and yet valid. Where a loop has come to rest, only the wrong one is still off.
    """
    last, end = steps[-1], len(steps) - 1
    has_mixture = last.problem.has_mixture
    shown = first if has_mixture else proof
    settled = last.trial.move < _LITTLE_OF_THE_WAY * last.trial.gap and not last.is_exact
    diagnosis, at_end = _diagnosis(steps, first, shown), _diagnosis(steps, first, end)
    if settled and (not has_mixture or at_end.parameter != diagnosis.parameter):
        report = at_end.of_wrong_steps(len(steps), "Where the loop comes to rest, ")
    else:
        report = diagnosis.of_wrong_steps(
            len(steps), f"The first wrong step is from iteration {shown} to {shown + 1}: "
        )
    return replace(report, iteration=shown + 1)


def _rests_elsewhere(steps: list[Step]) -> bool:
    """Whether the last steps go next to none of the way that an exact one would, however long they go on."""
    last = steps[-1]
    missed, move = last.trial.gap, last.trial.move
    if missed <= last.allowed or shortfall(last.problem, missed) <= NUMERICAL:
        return False
    if move > last.rounding:
        rate = move / steps[-2].trial.move if len(steps) > 1 else 1.0
        return move + last.rounding < _AT_REST * missed and move < _LITTLE_OF_THE_WAY * (1 - rate) * missed
    still = list(takewhile(lambda step: step.trial.move <= last.rounding, reversed(steps)))
    travelled = last.trial.gap_between(still[-1].trial.before, last.trial.returned) + last.rounding
    return travelled < _AT_REST * len(still) * missed


def _leaves_a_variable(steps: list[Step]) -> bool:
    """Whether one never changes, while exact steps would have taken it far beyond its rounding."""
    first, last = steps[0], steps[-1]
    twin, estimated = last.problem.twin, last.estimated
    least = max(tolerances.SAME_OPTIMUM, shortfall(last.problem, last.allowed / _LITTLE_OF_THE_WAY))
    left = [name for name in estimated.names if len(steps) > 1 and all(step.leaves(name) for step in steps)]
    return any(
        all(
            twin.gain_of(estimated.behind(name), end.trial.responsibilities, end.trial.start) > least
            for end in (first, last)
        )
        for name in left
    )


def _has_arrived(last: Step) -> bool:
    """Whether the last step is the exact one from a point where that has nothing left to gain."""
    problem, trial = last.problem, last.trial
    rounded = shortfall(problem, last.allowed)
    is_exact = shortfall(problem, trial.gap) <= NUMERICAL or (last.is_exact and rounded < tolerances.CLOSE)
    return is_exact and problem.gain_of_a_step(trial.start) < tolerances.SAME_OPTIMUM + rounded
