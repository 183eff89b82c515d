"""A fit's claimed log-likelihood, beside what EM's own steps tell of the step that ended at the fit."""

from dataclasses import dataclass
from functools import cached_property

from comparisons.audits import lag
from comparisons.audits.claims import LAG_MARGIN, LOOSEST_STOP, Claim, Claimed, is_last_but_one, misreadings
from comparisons.audits.given import Given
from comparisons.verdict import tolerances
from comparisons.verdict.by_em.shortfall import Shortfall
from comparisons.verdict.checks.check import Check
from em import Array


def with_claim(check: Check, given: Given, level: float, shortfall: Shortfall) -> Check:
    """`same_likelihood`, extended to any claim. `level` is the log-likelihood of the values as given."""
    if given.claim is None:
        return check
    problem = given.problem
    claimed = Claimed(
        claim=given.claim,
        level=level,
        float64_noise=tolerances.float64_noise(problem, level),
        float32_noise=given.claim_noise,
        forgiven=shortfall.forgiven,
        misreadings=misreadings(
            problem.data.n_observations, problem.model.family.constant(problem.in_memory), problem.model.n_parameters
        ),
        last_step=_LastStep(given, shortfall, level),
    )
    return claimed.added_to(check)


@dataclass(frozen=True)
class _LastStep:
    given: Given
    shortfall: Shortfall
    level: float

    @property
    def end(self) -> Array:
        """The best point that rounds to the given values."""
        return self.given.point if self.shortfall.unrounded is None else self.shortfall.unrounded

    @property
    def next_gain(self) -> float:
        return self.given.problem.gain_of_a_step(self.end)

    @cached_property
    def _extrapolated(self) -> float:
        return lag.extrapolated_gain(self.given.problem, self.end)

    @cached_property
    def _retraced(self) -> float:
        return lag.retraced_gain(self.given.problem, self.given.point)

    @cached_property
    def _is_own_result(self) -> bool | None:
        return lag.is_result_of_an_m_step(self.given.problem, self.given.point)

    @cached_property
    def greatest_gain(self) -> float:
        gain = min(self._extrapolated, self._retraced) if self._retraced else self._extrapolated
        gap_is_mostly_rounding = self.shortfall.forgiven > self.shortfall.gain / 2
        if gap_is_mostly_rounding:
            gain = max(gain, lag.gain_behind_rounding(self.given.problem, self.given.point))
        return LAG_MARGIN * gain

    def explains(self, claim: Claim) -> bool:
        if claim.lagging_by(self.greatest_gain).fits or is_last_but_one(self.given.log_likelihoods, claim):
            return True
        if self._retraced:  # several points can have the same step, so this one excuses only a lag of about its size
            return 1 / LAG_MARGIN <= (self.level - claim.value) / self._retraced <= LAG_MARGIN
        return bool(self._is_own_result) and self._may_be_unfinished_leap(self.given.point, claim)

    def might_explain(self, claim: Claim) -> bool:
        """A loop that had not settled may have taken a single step, from a start that lay any distance below."""
        problem = self.given.problem
        loosest_stop = LOOSEST_STOP * problem.data.n_observations
        if max(self._extrapolated, self._retraced) > loosest_stop:
            return True
        if self._retraced:
            return self.shortfall.gain >= tolerances.CLOSE and self._retraced > LAG_MARGIN * self._extrapolated
        if self._is_own_result is None and self._may_be_unfinished_leap(self.end, claim):
            return True
        may_have_stopped = self.level - claim.value <= loosest_stop
        return may_have_stopped and lag.could_leap_from(problem, self.end, claim.value)

    def _may_be_unfinished_leap(self, point: Array, claim: Claim) -> bool:
        problem = self.given.problem
        return lag.has_more_to_gain(problem, point, self.level) and lag.could_leap_from(problem, point, claim.value)
