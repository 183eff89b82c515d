"""Judging code: the user's own step, tried from many points of their own model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import bayes
from comparisons.audits.diagnosis import with_forgiven
from comparisons.audits.functions import MOST_TRIES, keeps_maximum, never_lowers
from comparisons.audits.steps import StepReport
from comparisons.audits.words import Excuse, StepCheck, StepKind
from comparisons.progress import silent
from comparisons.user_models.estimate import ModelEstimate
from comparisons.user_models.problem import ModelProblem
from comparisons.user_models.steps.calling import UserStep
from comparisons.user_models.steps.diagnosis import (
    NUMERICAL,
    RESTS_ELSEWHERE,
    Diagnosis,
    is_numerical_error,
    of_valid_steps,
)
from comparisons.user_models.steps.loops import MOST_STEPS, End, Loop, loop_from
from comparisons.user_models.steps.trials import AGREEMENT, Trial, shortfall
from comparisons.verdict.crosscheck import one_blas_thread
from em import Cause, Finding, InputError, Parameters, generator, limits

_ROUNDS = 2  # of the search; any sound maximum will do
_NEARBY_LOOPS, _NEARBY = 2, 3.0  # loops start so many standard errors from the maximum, and one far from it
_ROW_SHARE, _MOST_MOVE = 0.1, 1e-3  # a step at rest may move a tenth of what a row more or less would, and this at most


@one_blas_thread
@np.errstate(all="ignore")
def check_step(function: Callable[[dict[str, Any]], Any], model: bayes.UserModel, tries: int, seed: int) -> StepReport:
    """A step that is not the exact one is run in loops, to see where it comes to rest."""
    limits.whole_number("tries", tries, 1, MOST_TRIES)
    problem = ModelProblem.of(model, generator(seed), silent)
    step = UserStep(function, problem, bayes.Estimated(problem.model))
    tried, failures = [], []
    for point in problem.trial_points(tries):
        try:
            tried.append(step.trial(point))
        except InputError as error:
            failures.append(error)
    report = _report(step, tried) if tried else None
    # A wrong step may fail for its own mistake, as hard assignment does on an empty group.
    if report is None or (failures and report.kind != StepKind.WRONG):
        raise failures[0]
    return report


def _report(step: UserStep, tried: Sequence[Trial]) -> StepReport:
    problem = step.problem
    trials = [trial for trial in tried if trial.can_be_judged] if problem.has_mixture else tried
    if not trials:
        text = "There is no exact step to compare with: the M-step has no smooth maximum inside the model's range."
        return StepReport({}, 0, (Finding(Cause.OPTIMISER_FAILED, text),))
    maximum = _maximum(problem)
    at_maximum = None if maximum is None else _from_maximum(step, maximum)
    report = _exact(trials, at_maximum) if problem.has_mixture else None
    if report is None:
        step.refuse_misspelling(trials[0])
        report = _not_exact(step, trials, at_maximum, _starts(problem, maximum, trials[0].before))
    if left_out := len(tried) - len(trials):
        note = f"{left_out} steps are left out, where the exact one collapses or ends on a bound that the prior sets."
        return replace(report, notes=(*report.notes, note))
    return report


def _maximum(problem: ModelProblem) -> bayes.Quadratic | None:
    """None if there is no sound one."""
    search = bayes.Search(problem.twin, problem.rng, lambda values: not problem.degeneracy.of(values))
    for _ in range(_ROUNDS):
        search.run_round()
    for optimum in search.maxima:
        end = problem.maximum_from(optimum.parameters)
        estimate = ModelEstimate(problem, problem.twin.parameters(end.vector))
        if end.converged and not estimate.degenerate:
            return None if estimate.is_redundant else end
    return None


def _from_maximum(step: UserStep, maximum: bayes.Quadratic) -> Trial | None:
    """On a boundary a right step may divide by zero, or stop at a limit of its own. Those entries are not judged."""
    problem, estimated = step.problem, step.estimated
    values = problem.twin.parameters(maximum.vector)
    found = bayes.uncertainty(
        problem.twin, maximum.vector, lambda own: bayes.flat(estimated(problem.twin.parameters(own)))
    )
    if not found.on_boundary.any():
        return step.trial(values)
    try:
        trial = step.trial(values)
    except InputError:
        return None
    on_boundary = bayes.shaped(found.on_boundary, estimated.shapes)
    kept = {name: np.where(own, values[name], trial.returned[name]) for name, own in on_boundary.items()}
    trial_inside = Trial(problem, values, trial.returned | kept)
    keeps_labels = trial_inside.move <= trial.move + AGREEMENT
    return trial_inside if trial.is_in_range and trial_inside.is_in_range and keeps_labels else None


def _exact(trials: Sequence[Trial], at_maximum: Trial | None) -> StepReport | None:
    """The report, if every step is the exact one."""
    every = [*trials, at_maximum] if at_maximum else list(trials)
    off = [trial for trial in every if trial.gap > AGREEMENT]
    if off and not is_numerical_error(every):
        return None
    report = with_forgiven(len(trials), [shortfall(trial.problem, trial.gap) for trial in off], Excuse.OPTIMISER)
    report = report.holding(StepCheck.NEVER_LOWERS)
    return report.holding(StepCheck.KEEPS_MAXIMUM) if at_maximum else report


def _starts(problem: ModelProblem, maximum: bayes.Quadratic | None, far: Parameters) -> list[Parameters]:
    if maximum is None:
        return [far, *problem.trial_points(_NEARBY_LOOPS)]
    directions = problem.rng.standard_normal((_NEARBY_LOOPS, problem.twin.size))
    nearby = [maximum.vector + maximum.scale @ own * _NEARBY / np.linalg.norm(own) for own in directions]
    return [far, *(problem.twin.parameters(vector) for vector in nearby if np.isfinite(problem.level(vector)))]


def _not_exact(
    step: UserStep, trials: Sequence[Trial], at_maximum: Trial | None, starts: Sequence[Parameters]
) -> StepReport:
    falls = [trial for trial in trials if trial.fall > NUMERICAL]
    moved = [at_maximum] if at_maximum and not _stays(at_maximum, trials) else []
    loops = [] if falls or moved else [loop_from(step, start) for start in starts]
    falls += [loop.last for loop in loops if loop.end is End.FELL]
    stuck = [loop.last for loop in loops if loop.end is End.ELSEWHERE]
    n_steps = len(trials) + sum(loop.n_steps for loop in loops)

    if wrong := [*moved, *stuck, *falls]:
        report = Diagnosis(step.estimated, wrong[0], trials).of_wrong_steps(n_steps)
    else:
        report = of_valid_steps(Diagnosis(step.estimated, max(trials, key=lambda trial: trial.gap), trials), n_steps)
    report = never_lowers(report, len(falls), n_steps)
    if at_maximum:
        report = keeps_maximum(report, stays=not moved)
    return _with_fixed_points(report, loops) if loops and not falls else report


def _stays(at_maximum: Trial, trials: Sequence[Trial]) -> bool:
    """A step that is always within a hair of the exact one, and yet biased, has a wrong formula."""
    problem = at_maximum.problem
    if problem.has_mixture and all(shortfall(problem, trial.gap) <= NUMERICAL for trial in trials):
        return at_maximum.move <= AGREEMENT
    return at_maximum.move <= np.clip(_ROW_SHARE / problem.n_observations, AGREEMENT, _MOST_MOVE)


def _with_fixed_points(report: StepReport, loops: Sequence[Loop]) -> StepReport:
    ends = {loop.end for loop in loops}
    if End.ELSEWHERE in ends:
        return report.failing(StepCheck.RIGHT_FIXED_POINTS, RESTS_ELSEWHERE)
    if End.RIGHT in ends:
        return report.holding(StepCheck.RIGHT_FIXED_POINTS)
    if End.STILL_MOVING in ends:
        text = f"After {MOST_STEPS:,} steps the loop is still climbing, so its fixed points are not known."
        return replace(report, findings=(Finding(Cause.STOPPED_EARLY, f"{text} Take longer steps."),))
    text = "Every loop ended in a collapse or outside the model's range, so the step's fixed points are not known."
    return replace(report, findings=(Finding(Cause.DEGENERATE, text),))
