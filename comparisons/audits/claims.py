"""Is the log-likelihood that a fit claims the one that its parameters have?"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from comparisons.audits import lag
from comparisons.audits.given import Given
from comparisons.verdict import tolerances
from comparisons.verdict.checks import Check, rounding
from comparisons.verdict.polish import Polish
from em import Array, Cause, Finding, Problem

_LAG_MARGIN = 2  # the last step's gain is an estimate, which can be this many times too low
_LOOSEST_STOP = 1e-3  # the gain per row at which scikit-learn stops; no usual rule stops at a greater one


@dataclass(frozen=True)
class _Misreading:
    """A well-known way to report something else: claim = factor × (total - dropped)."""

    text: str
    factor: float
    dropped: float = 0.0


@dataclass(frozen=True)
class _Claim:
    """A claimed value, give or take `error`, against the totals from `lowest` to `highest` that the fit can have."""

    value: float
    error: float
    lowest: float
    highest: float

    def fits(self, behind: float = 0.0, factor: float = 1.0, dropped: float = 0.0) -> bool:
        total, error = self.value / factor + dropped, self.error / abs(factor)
        return self.lowest - behind - error <= total <= self.highest + error

    def misreading(self, problem: Problem, behind: float = 0.0) -> _Misreading | None:
        return next((way for way in _misreadings(problem) if self.fits(behind, way.factor, way.dropped)), None)


def with_claim(check: Check, given: Given, level: float, polish: Polish) -> Check:
    """`same_likelihood`, extended to the claim. `level` is the log-likelihood of the values as given."""
    if given.claim is None or check.status != "holds":
        return check
    problem, value = given.problem, given.claim.values.item()
    exact = tolerances.SAME_OPTIMUM + rounding(problem, level)
    if abs(value - level) <= exact:
        return replace(check, detail=f"{check.detail}; the claimed {value:.8g} is right")
    reach = polish.forgiven + exact
    claim = _Claim(value, given.claim.half_units().item(), level - reach, level + reach)
    if claim.fits():
        return _forgiven(check, value, level, "rounding")
    claim = replace(claim, error=claim.error + given.claim_noise)
    if claim.fits():
        return _forgiven(check, value, level, "float32")
    if misreading := claim.misreading(problem):
        return _misread(check, value, level, misreading)
    unrounded = given.point if polish.unrounded is None else polish.unrounded
    if value > level and replace(claim, highest=claim.highest + problem.gain_of_a_step(unrounded)).fits():
        return _forgiven(check, value, level, "a lead of one step")
    last = _LastStep(given, polish, unrounded, level)
    if value < level and last.explains(claim):
        return _forgiven(check, value, level, "a lag of one step")
    if misreading := claim.misreading(problem, last.greatest_gain):
        return _misread(check, value, level, misreading)
    if value < level and last.might_explain(claim):
        return _undecided(check, value, level)
    advice = "Check the density, that sds and variances are not mixed up, and that the data is the same."
    return _wrong(check, value, level, f"Neither rounding nor a lag of one step explains that. {advice}")


@dataclass(frozen=True)
class _LastStep:
    """What can be told of the step that ended at the fit. Many programs report the log-likelihood from before it."""

    given: Given
    polish: Polish
    unrounded: Array
    level: float

    @cached_property
    def _extrapolated(self) -> float:
        return lag.extrapolated_gain(self.given.problem, self.unrounded)

    @cached_property
    def _retraced(self) -> float:
        return lag.retraced_gain(self.given.problem, self.given.point)

    @cached_property
    def greatest_gain(self) -> float:
        gain = min(self._extrapolated, self._retraced) if self._retraced else self._extrapolated
        if self.polish.forgiven > self.polish.gain / 2:
            gain = max(gain, lag.gain_behind_rounding(self.given.problem, self.given.point))
        return _LAG_MARGIN * gain

    def explains(self, claim: _Claim) -> bool:
        if claim.fits(self.greatest_gain) or _is_last_but_one(self.given.log_likelihoods, claim):
            return True
        if self._retraced:  # several points can have the same step, so this one excuses only a lag of about its size
            return 1 / _LAG_MARGIN <= (self.level - claim.value) / self._retraced <= _LAG_MARGIN
        problem, point = self.given.problem, self.given.point
        return lag.is_unfinished_step(problem, point, self.level) and lag.could_leap_from(problem, point, claim.value)

    def might_explain(self, claim: _Claim) -> bool:
        """A loop that had not settled may have taken a single step, from a start that lay any distance below."""
        problem = self.given.problem
        loosest_stop = _LOOSEST_STOP * problem.data.n_observations
        if max(self._extrapolated, self._retraced) > loosest_stop:
            return True
        if self.polish.gain >= tolerances.CLOSE and self._retraced > _LAG_MARGIN * self._extrapolated:
            return True
        may_have_stopped = self.level - claim.value <= loosest_stop
        return may_have_stopped and not self._retraced and lag.could_leap_from(problem, self.unrounded, claim.value)


def _is_last_but_one(history: list[float], claim: _Claim) -> bool:
    """Whether the history ends at the right value, and the claim is the entry before that."""
    if len(history) < 2:
        return False
    return replace(claim, value=history[-1]).fits() and abs(claim.value - history[-2]) <= claim.error


def _misreadings(problem: Problem) -> list[_Misreading]:
    per_row, constant = 1 / problem.data.n_observations, problem.model.family.constant(problem.in_memory)
    return [
        _Misreading("a mean per row, not the total", per_row),
        _Misreading("the total without its constant term", 1, constant),
        _Misreading("a mean per row, without the constant term", per_row, constant),
        _Misreading("the total with its sign reversed", -1),
        _Misreading("-2 times the total", -2),
        _Misreading("a logarithm to base 10", 1 / math.log(10)),
        _Misreading("a logarithm to base 2", 1 / math.log(2)),
    ]


def _forgiven(check: Check, value: float, level: float, excuse: str) -> Check:
    detail = f"the claimed {value:.8g} is off by {abs(value - level):.2g}, which is forgiven: {excuse} explains it"
    return replace(check, detail=f"{check.detail}; {detail}")


def _undecided(check: Check, value: float, level: float) -> Check:
    detail = f"the claimed {value:.8g} is {level - value:.3g} below the log-likelihood of these values"
    message = (
        f"The claimed log-likelihood is {level - value:.3g} too low. It is wrong, unless it is that from before a last "
        "step this large, which the values neither show nor rule out. Report that of the final parameters."
    )
    return Check(check.name, "not checked", detail, (Finding(Cause.LAGGING_CLAIM, message),))


def _misread(check: Check, value: float, level: float, misreading: _Misreading) -> Check:
    return _wrong(check, value, level, f"The claim is {misreading.text}; report the total, with every constant.")


def _wrong(check: Check, value: float, level: float, advice: str) -> Check:
    contrast = f"claimed log-likelihood is {value:.8g}, but EM and PyMC both give {level:.8g}"
    return Check(
        check.name, "fails", f"the {contrast}", (Finding(Cause.WRONG_LIKELIHOOD, f"The {contrast}. {advice}"),)
    )
