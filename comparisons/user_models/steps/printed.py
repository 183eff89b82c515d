"""A history as it was printed: its rows, and the steps between them with what rounding can explain."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

import bayes
from comparisons.audits import precision
from comparisons.audits.history_tables import read_history
from comparisons.audits.precision import Written
from comparisons.audits.trials import greatest_effect
from comparisons.audits.words import Excuse
from comparisons.user_models.problem import ModelProblem
from comparisons.user_models.steps.diagnosis import (
    NUMERICAL,
)
from comparisons.user_models.steps.trials import AGREEMENT, Trial
from em import Array, InputError, Parameters

_ROUNDINGS = 8  # random ones, each of which costs an exact step


@dataclass(frozen=True)
class Row:
    estimates: Parameters
    half_units: Parameters


@dataclass(frozen=True)
class Step:
    """From one row to the next, with what their rounding can explain."""

    problem: ModelProblem
    estimated: bayes.Estimated
    before: Row
    after: Row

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

    def leaves(self, name: str) -> bool:
        return np.array_equal(self.after.estimates[name], self.before.estimates[name])

    @property
    def repeats_a_row(self) -> bool:
        return all(map(self.leaves, self.estimated.names))

    @property
    def falls(self) -> bool:
        if self.trial.fall <= NUMERICAL:
            return False
        model, noise = self.problem.model, NUMERICAL
        for row, values in ((self.before, self.trial.before), (self.after, self.trial.returned)):
            levels = np.array([model.log_likelihood(own) for own in self._rerounded(row)])
            noise += float(greatest_effect(levels[np.isfinite(levels)], np.array(model.log_likelihood(values))))
        return not np.isfinite(self.trial.level) or self.trial.fall > noise

    def _values(self, row: Row) -> Parameters:
        return self.estimated.values(row.estimates, row.half_units)

    def _rerounded(self, row: Row) -> list[Parameters]:
        """Values in the model's range that round to the row, with every entry moved up or down at random."""
        rng, ranges, found = np.random.default_rng(0), self.estimated.ranges, []
        for _ in range(_ROUNDINGS):
            moved = {}
            for name, value in row.estimates.items():
                value = value + rng.choice([-1, 1], value.shape) * row.half_units[name]
                moved[name] = np.clip(value, ranges.lower.get(name, -np.inf), ranges.upper.get(name, np.inf))
            with suppress(bayes.ModelError):
                found.append(self._values(Row(moved, {name: 2 * own for name, own in row.half_units.items()})))
        return found


def read_rows(model: bayes.UserModel, history: Any, digits: int | None) -> tuple[bayes.Estimated, list[Row], Excuse]:
    names = [*model.variables, *model.deterministics]
    written, other_names = read_history(history, {name: len(model.labels(name)) for name in names})
    try:
        estimated = bayes.Estimated(model, [*written, *other_names])
        written = {name: written[name] for name in estimated.names}
        by_name = {name: (own.values, _half_units(own, written.values(), digits)) for name, own in written.items()}
        rows = [
            Row(*(estimated.shaped({name: own[part][t] for name, own in by_name.items()}) for part in range(2)))
            for t in range(min(len(own.values) for own in written.values()))
        ]
    except bayes.ModelError as error:
        raise InputError(f"in the history, {error}") from None
    while rows and np.isnan(bayes.flat(rows[-1].estimates)).all():  # what is left of a table that was made in advance
        rows.pop()
    if len(rows) < 2:
        raise InputError("the history needs at least two rows")
    return estimated, rows, Excuse.FLOAT32 if precision.in_float32(written) else Excuse.ROUNDING


def _half_units(variable: Written, every: Collection[Written], digits: int | None) -> Array:
    """A variable that stays at a round start shows few digits, but was printed with as many as the others."""
    if digits is None and (variable.values == variable.values[0]).all():
        digits = min(max(own.digits for own in every), precision.FLOAT64_DIGITS)
    return np.nan_to_num(variable.half_units(digits))


def steps_between(problem: ModelProblem, estimated: bayes.Estimated, rows: list[Row]) -> list[Step]:
    """Up to the first whose result has no likelihood, which is wrong."""
    steps = []
    for t, (before, after) in enumerate(pairwise(rows)):
        for iteration, row in enumerate((before, after), t):
            if blank := [name for name, value in row.estimates.items() if np.isnan(value).any()]:
                raise InputError(f"iteration {iteration} of the history lacks values of {blank[0]!r}")
        step = Step(problem, estimated, before, after)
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
