"""From trials to a report: which variable is not what the exact step gives, and by what slip."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import bayes
from comparisons.audits.common_slips import WRONG_RESPONSIBILITIES
from comparisons.audits.diagnosis import MOST_ENTRIES, sentence
from comparisons.audits.steps import Entry, StepReport
from comparisons.audits.words import Stage, StepCheck
from comparisons.user_models.faults import gains_by_part
from comparisons.user_models.quantities import place
from comparisons.user_models.steps.trials import AGREEMENT, Trial, shortfall
from em import Cause, Finding, Parameters

NUMERICAL = 1e-4
"""An optimiser at its usual tolerances leaves less than this of Q: a seventieth of a standard error."""
RESTS_ELSEWHERE = Finding(Cause.WRONG_FIXED_POINT, "The loop comes to rest where the likelihood has no maximum.")
_TO_SHOW_A_BIAS = 8  # trials; errors of either sign all lean one way once in 128 times
_SAME_ENTRY = 1e-7  # relative; such entries are not worth listing
_TRIALS_OF_A_SLIP = 3  # a wrong slip would not reproduce even one
_CLEAR = 30  # times the gap that rounding or an optimiser explains; within it, no slip can be told from another


def is_numerical_error(trials: Sequence[Trial]) -> bool:
    """Whether the gaps are as small as an optimiser leaves, and do not all lean one way as a wrong formula's do."""
    if any(shortfall(trial.problem, trial.gap) > NUMERICAL or not trial.is_in_range for trial in trials):
        return False
    if len(trials) < _TO_SHOW_A_BIAS:
        return True
    twin = trials[0].problem.twin
    errors = np.array([twin.model.coordinates(own.aligned) - twin.model.coordinates(own.exact) for own in trials])
    errors /= twin.frame.units
    leans = (errors.min(0) > AGREEMENT) | (errors.max(0) < -AGREEMENT)
    determined = np.abs(errors).max(0) < _CLEAR * max(trial.gap for trial in trials)  # or the gaps would show it
    return not (leans & determined).any()


@dataclass(frozen=True)
class Diagnosis:
    """`example` is the step that shows the fault best. A slip must reproduce all `trials`, to within `allowed`."""

    estimated: bayes.Estimated
    example: Trial
    trials: Sequence[Trial]
    allowed: float = AGREEMENT

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        trial, model = self.example, self.estimated.model
        aligned, true = self.estimated(trial.aligned), self.estimated(trial.exact)
        entries = []
        for name in self._culprits_first:
            for index, exact in np.ndenumerate(true[name]):
                returned = float(aligned[name][index])
                if not np.isclose(returned, exact, _SAME_ENTRY, 0):
                    entries.append(Entry(name, place(model, name, index), returned, float(exact), fixed=False))
        return tuple(entries[:MOST_ENTRIES])

    @property
    def parameter(self) -> str:
        return self._culprits_first[0]

    def of_wrong_steps(self, n_steps: int, opening: str = "") -> StepReport:
        problem = self.example.problem
        stage, slip = self._slip() if problem.has_mixture else (None, None)
        blame = f"The {stage} is wrong. That is what results when {slip}." if slip else ""
        if stage is None and (right := self._right_variable()):
            stage = Stage.M_STEP
            blame = f"The M-step is wrong: {right!r} comes out right, so the responsibilities are right."
        target = "a true EM step gives" if problem.has_mixture else "the maximum has"
        found = sentence(self.entries[0], target) if self.entries else f"{self.parameter!r} is wrong."
        return StepReport(
            checks={StepCheck.MATCHES_EM: False} if problem.has_mixture else {},
            n_steps=n_steps,
            findings=(Finding(Cause.WRONG_STEP, f"{opening}{found} {blame}".rstrip()),),
            parameter=self.parameter,
            stage=stage,
            slip=slip,
            entries=self.entries,
        )

    @cached_property
    def _culprits_first(self) -> list[str]:
        """A variable that only makes the best of the others' wrong values has nothing to gain by itself."""
        trial, names = self.example, self.estimated.names
        problem = trial.problem
        if trial.is_in_range:
            gains = gains_by_part(
                problem, self.estimated, trial.responsibilities, problem.twin.coordinates(trial.aligned)
            )
            ranked = [name for part in sorted(gains, key=gains.__getitem__, reverse=True) for name in part]
            return sorted(dict.fromkeys(ranked), key=lambda name: self._is_right(trial, name))
        return sorted(
            names, key=lambda name: not problem.model.out_of_range(self._exact_but(trial, name, trial.aligned))
        )

    def _exact_but(self, trial: Trial, name: str, values: Parameters) -> Parameters:
        return trial.exact | {variable: values[variable] for variable in self.estimated.behind(name)}

    def _is_right(self, trial: Trial, name: str) -> bool:
        return trial.gap_between(trial.exact, self._exact_but(trial, name, trial.aligned)) <= self.allowed

    def _right_variable(self) -> str | None:
        """One that is always right although it moves, in steps that are clearly wrong."""
        if not self.example.problem.has_mixture or max(trial.gap for trial in self.trials) < _CLEAR * self.allowed:
            return None
        for name in self.estimated.names:
            moves = any(
                trial.gap_between(trial.exact, self._exact_but(trial, name, trial.before)) > _CLEAR * self.allowed
                for trial in self.trials
            )
            if moves and all(self._is_right(trial, name) for trial in self.trials):
                return name
        return None

    def _slip(self) -> tuple[Stage | None, str | None]:
        behind = self.estimated.behind(self.parameter)
        if all(np.array_equal(trial.returned[name], trial.before[name]) for trial in self.trials for name in behind):
            return Stage.M_STEP, f"{self.parameter!r} is never updated"
        trials = self.trials[:_TRIALS_OF_A_SLIP]
        for text, responsibilities in WRONG_RESPONSIBILITIES.items():
            if all(
                _gap_under(responsibilities(*own.problem.model.log_factors(own.before)), own) < own.gap / _CLEAR
                for own in trials
            ):
                return Stage.E_STEP, text
        return None, None


def of_valid_steps(diagnosis: Diagnosis, n_steps: int) -> StepReport:
    problem = diagnosis.example.problem
    if not problem.has_mixture:
        return StepReport(
            {}, n_steps, notes=(f"There is no exact step to compare with: {problem.model.why_no_mixture}.",)
        )
    note = f"{diagnosis.parameter!r} is not what the exact step gives."
    return StepReport({}, n_steps, parameter=diagnosis.parameter, entries=diagnosis.entries, notes=(note,))


def _gap_under(responsibilities: np.ndarray, trial: Trial) -> float:
    """From the returned point to a right M-step on these responsibilities."""
    twin = trial.problem.twin
    after = twin.parameters(twin.m_step(responsibilities * twin.possible, trial.start).vector)
    return trial.gap_between(after, trial.returned)
