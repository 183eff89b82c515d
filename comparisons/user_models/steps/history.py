"""Judging code in any language, from its estimates of a user's model by iteration."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

import bayes
from comparisons.audits import precision
from comparisons.audits.diagnosis import with_forgiven
from comparisons.audits.functions import never_lowers
from comparisons.audits.history_tables import read_history
from comparisons.audits.precision import Written
from comparisons.audits.steps import StepReport
from comparisons.audits.trials import greatest_effect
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
from comparisons.user_models.steps.trials import AGREEMENT, Trial, shortfall
from comparisons.verdict import tolerances
from comparisons.verdict.crosscheck import one_blas_thread
from em import Array, Cause, Finding, InputError, Parameters, generator

_ROUNDINGS = 8  # random ones, each of which costs an exact step
_AT_REST = 5e-3  # of the exact step; no valid step that is in use is this much slower
_LITTLE_OF_THE_WAY = 0.05  # the same for all the steps still to come, at the rate at which they shrink
_KEEPS_PACE = 20  # a valid step's miss shrinks with its own length, and is at most so many times that


@dataclass(frozen=True)
class _Row:
    estimates: Parameters
    half_units: Parameters


@dataclass(frozen=True)
class _Step:
    """From one row to the next, with what their rounding can explain."""

    problem: ModelProblem
    estimated: bayes.Estimated
    before: _Row
    after: _Row

    @cached_property
    def trial(self) -> Trial:
        """A row that is out of range is taken as it stands, as the result of a wrong step."""
        before = self._values(self.before)
        try:
            return Trial(self.problem, before, self._values(self.after))
        except bayes.ModelError:
            if self.after.estimates.keys() - before.keys():
                raise
            return Trial(self.problem, before, before | self.after.estimates)

    @cached_property
    def rounding(self) -> float:
        """The gap that the rounding of the result can make."""
        trial = self.trial
        gaps = [trial.gap_between(trial.aligned, own) for own in self._rerounded(self.after)]
        return AGREEMENT + float(greatest_effect(np.array(gaps), np.zeros(())))

    @cached_property
    def allowed(self) -> float:
        """The same, with what the rounding of the start carries into the exact step."""
        trial, twin = self.trial, self.problem.twin
        steps = [self.problem.exact_step(twin.coordinates(own)) for own in self._rerounded(self.before)]
        gaps = [trial.gap_between(trial.exact, twin.parameters(own.vector)) for own in steps]
        return self.rounding + float(greatest_effect(np.array(gaps), np.zeros(())))

    @property
    def is_exact(self) -> bool:
        gap = self.trial.gap
        return gap <= AGREEMENT or (self.trial.is_in_range and (gap <= self.rounding or gap <= self.allowed))

    @property
    def falls(self) -> bool:
        if self.trial.fall <= NUMERICAL:
            return False
        model, noise = self.problem.model, NUMERICAL
        for row, values in ((self.before, self.trial.before), (self.after, self.trial.returned)):
            levels = np.array([model.log_likelihood(own) for own in self._rerounded(row)])
            noise += float(greatest_effect(levels[np.isfinite(levels)], np.array(model.log_likelihood(values))))
        return not np.isfinite(self.trial.level) or self.trial.fall > noise

    def _values(self, row: _Row) -> Parameters:
        return self.estimated.values(row.estimates, row.half_units)

    def _rerounded(self, row: _Row) -> list[Parameters]:
        """Values in the model's range that round to the row, with every entry moved up or down at random."""
        rng, ranges, found = np.random.default_rng(0), self.estimated.ranges, []
        for _ in range(_ROUNDINGS):
            moved = {}
            for name, value in row.estimates.items():
                value = value + rng.choice([-1, 1], value.shape) * row.half_units[name]
                moved[name] = np.clip(value, ranges.lower.get(name, -np.inf), ranges.upper.get(name, np.inf))
            with suppress(bayes.ModelError):
                found.append(self._values(_Row(moved, {name: 2 * own for name, own in row.half_units.items()})))
        return found


@one_blas_thread
@np.errstate(all="ignore")
def check_history(model: bayes.UserModel, history: Any, digits: int | None) -> StepReport:
    """Steps that are not exact can be judged only by where they end."""
    estimated, rows, excuse = _read(model, history, digits)
    problem = ModelProblem.of(model, generator(0), silent)
    steps = _steps(problem, estimated, rows)
    if not problem.has_mixture:
        return _not_exact(steps, 0)
    first = next((t for t, step in enumerate(steps) if not step.is_exact), None)
    if first is not None and not is_numerical_error([step.trial for step in steps]):
        return _not_exact(steps, first)
    gaps = [step.trial.gap for step in steps if step.trial.gap > AGREEMENT]
    return with_forgiven(
        len(steps), [shortfall(problem, gap) for gap in gaps], excuse if first is None else Excuse.OPTIMISER
    )


def _read(model: bayes.UserModel, history: Any, digits: int | None) -> tuple[bayes.Estimated, list[_Row], Excuse]:
    names = [*model.variables, *model.deterministics]
    written, other_names = read_history(history, {name: len(model.labels(name)) for name in names})
    try:
        estimated = bayes.Estimated(model, [*written, *other_names])
        written = {name: written[name] for name in estimated.names}
        by_name = {name: (own.values, _half_units(own, written.values(), digits)) for name, own in written.items()}
        rows = [
            _Row(*(estimated.shaped({name: own[part][t] for name, own in by_name.items()}) for part in range(2)))
            for t in range(min(len(own.values) for own in written.values()))
        ]
    except bayes.ModelError as error:
        raise InputError(f"in the history, {error}") from None
    if len(rows) < 2:
        raise InputError("the history needs at least two rows")
    return estimated, rows, Excuse.FLOAT32 if precision.in_float32(written) else Excuse.ROUNDING


def _half_units(variable: Written, every: Collection[Written], digits: int | None) -> Array:
    """A variable that stays at a round start shows few digits, but was printed with as many as the others."""
    if digits is None and (variable.values == variable.values[0]).all():
        digits = min(max(own.digits for own in every), precision.FLOAT64_DIGITS)
    return np.nan_to_num(variable.half_units(digits))


def _steps(problem: ModelProblem, estimated: bayes.Estimated, rows: list[_Row]) -> list[_Step]:
    """Up to the first whose result has no likelihood, which is wrong."""
    steps = []
    for t, (before, after) in enumerate(pairwise(rows)):
        for iteration, row in enumerate((before, after), t):
            if blank := [name for name, value in row.estimates.items() if np.isnan(value).any()]:
                raise InputError(f"iteration {iteration} of the history lacks values of {blank[0]!r}")
        step = _Step(problem, estimated, before, after)
        try:
            bayes.refuse_out_of_range(problem.model, step.trial.before)
        except bayes.ModelError as error:
            raise InputError(f"in the step from iteration {t} of the history, {error}") from None
        if not np.isfinite(problem.level(step.trial.start)) or (problem.has_mixture and not step.trial.can_be_judged):
            raise InputError(
                f"there is no exact step from iteration {t}: a row is impossible there, a component collapses, or the "
                "prior's range holds a variable back. Cut the history there, or widen that range"
            )
        steps.append(step)
        if not np.isfinite(step.trial.level):
            break
    return steps


def _not_exact(steps: list[_Step], first: int) -> StepReport:
    """`first` is the first step that is not exact."""
    last, trials = steps[-1], [step.trial for step in steps[first:]]
    problem = last.problem
    falls = [t for t, step in enumerate(steps) if step.falls]
    at_rest_elsewhere = not falls and (_rests_elsewhere(steps) or _leaves_a_variable(steps))
    if falls or at_rest_elsewhere:
        if not problem.has_mixture:
            first = falls[0] if falls else len(steps) - 1
        # Near its end a loop has settled in all but the wrong variable, which only there shows without a mixture.
        example = steps[first] if problem.has_mixture else last
        opening = (
            f"The first wrong step is from iteration {first} to {first + 1}: "
            if problem.has_mixture
            else "At the end, "
        )
        report = Diagnosis(last.estimated, example.trial, trials, example.allowed).of_wrong_steps(len(steps), opening)
        report = never_lowers(replace(report, iteration=first + 1), len(falls), len(steps))
        return report.failing(StepCheck.RIGHT_FIXED_POINTS, RESTS_ELSEWHERE) if at_rest_elsewhere else report
    report = of_valid_steps(Diagnosis(last.estimated, trials[0], trials, steps[first].allowed), len(steps))
    report = replace(report, iteration=first + 1 if problem.has_mixture else None).holding(StepCheck.NEVER_LOWERS)
    if _has_arrived(last):
        return report.holding(StepCheck.RIGHT_FIXED_POINTS)
    text = (
        "The steps never lower the likelihood, but the history ends before it shows where they come to rest, so they "
        "may be valid or wrong. Give it up to convergence, with all digits."
    )
    return replace(report, findings=(Finding(Cause.STOPPED_EARLY, text),))


def _rests_elsewhere(steps: list[_Step]) -> bool:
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


def _leaves_a_variable(steps: list[_Step]) -> bool:
    """Whether one never changes, while exact steps would have taken it far beyond its rounding."""
    first, last = steps[0], steps[-1]
    for name in first.estimated.names:
        if len(steps) > 1 and all(
            np.array_equal(step.after.estimates[name], first.before.estimates[name]) for step in steps
        ):
            behind = first.estimated.behind(name)
            gains = [
                step.problem.twin.gain_of(behind, step.trial.responsibilities, step.trial.start)
                for step in (first, last)
            ]
            if min(gains) > max(tolerances.SAME_OPTIMUM, shortfall(last.problem, last.allowed / _LITTLE_OF_THE_WAY)):
                return True
    return False


def _has_arrived(last: _Step) -> bool:
    trial = last.trial
    if shortfall(last.problem, trial.gap) <= NUMERICAL:
        return last.problem.gain_of_a_step(trial.start) < tolerances.SAME_OPTIMUM
    is_near = shortfall(last.problem, trial.gap) < tolerances.SAME_OPTIMUM
    return is_near and trial.gap <= _KEEPS_PACE * trial.move + last.allowed
