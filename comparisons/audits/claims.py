"""Is the log-likelihood that a fit claims the one that its parameters have?"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from comparisons.audits import lag
from comparisons.audits.given import Given
from comparisons.audits.words import Excuse
from comparisons.verdict import tolerances
from comparisons.verdict.by_em.shortfall import Shortfall
from comparisons.verdict.checks.check import Check
from comparisons.verdict.words import Status
from em import Array, Cause, Finding, Problem

_LAG_MARGIN = 2  # the last step's gain is an estimate, which can be this many times too low
_LOOSEST_STOP = 1e-3  # the gain per row at which scikit-learn stops; no usual rule stops at a greater one


@dataclass(frozen=True)
class _Misreading:
    """A well-known way to report something else: claim = factor × (total - dropped)."""

    text: str
    factor: float = 1.0
    dropped: float = 0.0


@dataclass(frozen=True)
class _Claim:
    """A claimed value, give or take `error`, against the totals from `lowest` to `highest` that the fit can have."""

    value: float
    error: float
    lowest: float
    highest: float

    @property
    def fits(self) -> bool:
        return self.lowest - self.error <= self.value <= self.highest + self.error

    def lagging_by(self, gain: float) -> "_Claim":
        return replace(self, lowest=self.lowest - gain)

    def leading_by(self, gain: float) -> "_Claim":
        return replace(self, highest=self.highest + gain)

    def corrected_for(self, way: _Misreading) -> "_Claim":
        return replace(self, value=self.value / way.factor + way.dropped, error=self.error / abs(way.factor))

    def misreading(self, problem: Problem) -> _Misreading | None:
        return next((way for way in _misreadings(problem) if self.corrected_for(way).fits), None)


@dataclass(frozen=True)
class _Answers:
    """What the check of the likelihood can become, with a claimed `value` beside the true `level`."""

    check: Check
    value: float
    level: float

    def right(self) -> Check:
        return self._holds("is right")

    def forgiven(self, excuse: Excuse) -> Check:
        return self._holds(f"is off by {abs(self.value - self.level):.2g}, which is forgiven: {excuse} explains it")

    def undecided(self) -> Check:
        gap = self.level - self.value
        detail = f"the claimed {self.value:.8g} is {gap:.3g} below the log-likelihood of these values"
        message = (
            f"The claimed log-likelihood is {gap:.3g} too low. It is wrong, unless it is that from before a last "
            "step this large, which the values neither show nor rule out. Report that of the final parameters."
        )
        return Check(self.check.name, Status.NOT_CHECKED, detail, (Finding(Cause.LAGGING_CLAIM, message),))

    def misread(self, misreading: _Misreading) -> Check:
        return self._fails(f"The claim is {misreading.text}; report the total, with every constant.")

    def wrong(self) -> Check:
        return self._fails(
            "Neither rounding nor a lag of one step explains that. "
            "Check the density, that sds and variances are not mixed up, and that the data is the same."
        )

    def _holds(self, remark: str) -> Check:
        return replace(self.check, detail=f"{self.check.detail}; the claimed {self.value:.8g} {remark}")

    def _fails(self, advice: str) -> Check:
        contrast = f"claimed log-likelihood is {self.value:.8g}, but EM and PyMC both give {self.level:.8g}"
        finding = Finding(Cause.WRONG_LIKELIHOOD, f"The {contrast}. {advice}")
        return Check(self.check.name, Status.FAILS, f"the {contrast}", (finding,))


def with_claim(check: Check, given: Given, level: float, shortfall: Shortfall) -> Check:
    """`same_likelihood`, extended to the claim. `level` is the log-likelihood of the values as given.

    The explanations are tried from the plainest on, since a looser one would also cover it.
    """
    if given.claim is None or check.status != Status.HOLDS:
        return check
    problem, value = given.problem, given.claim.values.item()
    answers = _Answers(check, value, level)
    exact = tolerances.SAME_OPTIMUM + tolerances.float64_noise(problem, level)
    if abs(value - level) <= exact:
        return answers.right()

    reach = shortfall.forgiven + exact
    claim = _Claim(value, given.claim.half_units().item(), level - reach, level + reach)
    if claim.fits:
        return answers.forgiven(Excuse.ROUNDING)
    claim = replace(claim, error=claim.error + given.claim_noise)
    if claim.fits:
        return answers.forgiven(Excuse.FLOAT32)
    if misreading := claim.misreading(problem):
        return answers.misread(misreading)

    last_step = _LastStep(given, shortfall, level)
    if value > level and claim.leading_by(problem.gain_of_a_step(last_step.end)).fits:
        return answers.forgiven(Excuse.LEAD)
    if value < level and last_step.explains(claim):
        return answers.forgiven(Excuse.LAG)
    if misreading := claim.lagging_by(last_step.greatest_gain).misreading(problem):
        return answers.misread(misreading)
    if value < level and last_step.might_explain(claim):
        return answers.undecided()
    return answers.wrong()


@dataclass(frozen=True)
class _LastStep:
    """What can be told of the step that ended at the fit. Many programs report the log-likelihood from before it."""

    given: Given
    shortfall: Shortfall
    level: float

    @property
    def end(self) -> Array:
        """The best point that rounds to the given values."""
        return self.given.point if self.shortfall.unrounded is None else self.shortfall.unrounded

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
        return _LAG_MARGIN * gain

    def explains(self, claim: _Claim) -> bool:
        if claim.lagging_by(self.greatest_gain).fits or _is_last_but_one(self.given.log_likelihoods, claim):
            return True
        if self._retraced:  # several points can have the same step, so this one excuses only a lag of about its size
            return 1 / _LAG_MARGIN <= (self.level - claim.value) / self._retraced <= _LAG_MARGIN
        return bool(self._is_own_result) and self._may_be_unfinished_leap(self.given.point, claim)

    def might_explain(self, claim: _Claim) -> bool:
        """A loop that had not settled may have taken a single step, from a start that lay any distance below."""
        problem = self.given.problem
        loosest_stop = _LOOSEST_STOP * problem.data.n_observations
        if max(self._extrapolated, self._retraced) > loosest_stop:
            return True
        if self._retraced:
            return self.shortfall.gain >= tolerances.CLOSE and self._retraced > _LAG_MARGIN * self._extrapolated
        if self._is_own_result is None and self._may_be_unfinished_leap(self.end, claim):
            return True
        may_have_stopped = self.level - claim.value <= loosest_stop
        return may_have_stopped and lag.could_leap_from(problem, self.end, claim.value)

    def _may_be_unfinished_leap(self, point: Array, claim: _Claim) -> bool:
        problem = self.given.problem
        return lag.has_more_to_gain(problem, point, self.level) and lag.could_leap_from(problem, point, claim.value)


def _is_last_but_one(history: list[float], claim: _Claim) -> bool:
    """Whether the history ends at the right value, and the claim is the entry before that."""
    if len(history) < 2:
        return False
    return replace(claim, value=history[-1]).fits and abs(claim.value - history[-2]) <= claim.error


def _misreadings(problem: Problem) -> list[_Misreading]:
    per_row = 1 / problem.data.n_observations
    ways = [_Misreading("a mean per row, not the total", per_row)]
    if constant := problem.model.family.constant(problem.in_memory):
        ways.append(_Misreading("the total without its constant term", dropped=constant))
        ways.append(_Misreading("a mean per row, without the constant term", per_row, constant))
    return [
        *ways,
        _Misreading("the total with its sign reversed", -1),
        _Misreading("-2 times the total", -2),
        _Misreading("a logarithm to base 10", 1 / math.log(10)),
        _Misreading("a logarithm to base 2", 1 / math.log(2)),
    ]
