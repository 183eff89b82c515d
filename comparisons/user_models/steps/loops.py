"""Where a step that is not exact comes to rest, when it is taken again and again."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from comparisons.user_models.steps.calling import UserStep
from comparisons.user_models.steps.diagnosis import NUMERICAL
from comparisons.user_models.steps.trials import Trial
from comparisons.verdict import tolerances
from em import InputError, Parameters

MOST_STEPS = 2000
_CHECKED_EVERY = 20  # steps; an exact step costs about as much
_AT_REST = 1e-13  # of the log-likelihood, which is all that float64 can show


class End(Enum):
    RIGHT = auto()
    """At a fixed point of the exact step."""
    ELSEWHERE = auto()
    FELL = auto()
    STILL_MOVING = auto()
    LOST = auto()
    """In a spike, or outside the model's range, where any step may fail."""


@dataclass(frozen=True)
class Loop:
    end: End
    last: Trial
    n_steps: int


def loop_from(step: UserStep, start: Parameters) -> Loop:
    problem = step.problem
    trial = step.trial(start)
    level = problem.model.log_likelihood(start)
    for n_steps in range(1, MOST_STEPS + 1):
        gain = trial.level - level
        at_rest = not gain > _AT_REST * abs(level)
        if (at_rest or n_steps % _CHECKED_EVERY == 0) and (end := _end(trial, at_rest)):
            return Loop(end, trial, n_steps)
        try:
            level, trial = trial.level, step.trial(trial.returned)
        except InputError:
            if _is_lost(trial, trial.returned):
                return Loop(End.LOST, trial, n_steps)
            raise
    return Loop(End.STILL_MOVING, trial, MOST_STEPS)


def _end(trial: Trial, at_rest: bool) -> End | None:
    if _is_lost(trial, trial.before) or not trial.can_be_judged:
        return End.LOST
    if trial.fall > NUMERICAL:
        return End.FELL
    left = trial.problem.gain_of_a_step(trial.start)
    if left < (tolerances.SAME_OPTIMUM if at_rest else NUMERICAL):
        return End.RIGHT
    return End.ELSEWHERE if at_rest else None


def _is_lost(trial: Trial, values: Parameters) -> bool:
    problem = trial.problem
    return not np.isfinite(problem.twin.coordinates(values)).all() or bool(problem.degeneracy.ahead(values))
