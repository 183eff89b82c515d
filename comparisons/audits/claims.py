"""Is the log-likelihood that a fit claims the one that its parameters have?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from comparisons.audits.precision import Written
from comparisons.audits.words import Excuse
from comparisons.verdict import tolerances
from comparisons.verdict.checks.check import Check
from comparisons.verdict.words import Status
from em import Cause, Finding

LAG_MARGIN = 2  # the last step's gain is an estimate, which can be this many times too low
LOOSEST_STOP = 1e-3  # the gain per row at which scikit-learn stops; no usual rule stops at a greater one


@dataclass(frozen=True)
class Misreading:
    """A well-known way to report something else: claim = factor × (total - dropped)."""

    text: str
    factor: float = 1.0
    dropped: float = 0.0


@dataclass(frozen=True)
class Claim:
    """A claimed value, give or take `error`, against the totals from `lowest` to `highest` that the fit can have."""

    value: float
    error: float
    lowest: float
    highest: float

    @property
    def fits(self) -> bool:
        return self.lowest - self.error <= self.value <= self.highest + self.error

    def lagging_by(self, gain: float) -> "Claim":
        return replace(self, lowest=self.lowest - gain)

    def leading_by(self, gain: float) -> "Claim":
        return replace(self, highest=self.highest + gain)

    def corrected_for(self, way: Misreading) -> "Claim":
        return replace(self, value=self.value / way.factor + way.dropped, error=self.error / abs(way.factor))

    def misreading(self, ways: Sequence[Misreading]) -> Misreading | None:
        return next((way for way in ways if self.corrected_for(way).fits), None)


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

    def misread(self, misreading: Misreading) -> Check:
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


class LastStep(Protocol):
    """What can be told of the step that ended at a fit. Many programs report the log-likelihood from before it."""

    @property
    def next_gain(self) -> float:
        """That of one more step, since some programs report the log-likelihood after it."""

    @property
    def greatest_gain(self) -> float: ...

    def explains(self, claim: Claim) -> bool: ...

    def might_explain(self, claim: Claim) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Claimed:
    """A claim, and what may excuse a gap between it and `level`, the log-likelihood of the values as given."""

    claim: Written
    level: float
    float64_noise: float
    float32_noise: float
    forgiven: float
    """How far the rounding of the values can have moved the log-likelihood."""
    misreadings: Sequence[Misreading]
    last_step: LastStep

    def added_to(self, check: Check) -> Check:
        """`same_likelihood`, extended to the claim.

        The explanations are tried from the plainest on, since a looser one would also cover it.
        """
        if check.status != Status.HOLDS:
            return check
        value, level, last_step = self.claim.values.item(), self.level, self.last_step
        answers = _Answers(check, value, level)
        exact = tolerances.SAME_OPTIMUM + self.float64_noise
        if abs(value - level) <= exact:
            return answers.right()

        reach = self.forgiven + exact
        claim = Claim(value, self.claim.half_units().item(), level - reach, level + reach)
        if claim.fits:
            return answers.forgiven(Excuse.ROUNDING)
        claim = replace(claim, error=claim.error + self.float32_noise)
        if claim.fits:
            return answers.forgiven(Excuse.FLOAT32)
        if misreading := claim.misreading(self.misreadings):
            return answers.misread(misreading)

        if value > level and claim.leading_by(last_step.next_gain).fits:
            return answers.forgiven(Excuse.LEAD)
        if value < level and last_step.explains(claim):
            return answers.forgiven(Excuse.LAG)
        if misreading := claim.lagging_by(last_step.greatest_gain).misreading(self.misreadings):
            return answers.misread(misreading)
        if value < level and last_step.might_explain(claim):
            return answers.undecided()
        return answers.wrong()


def is_last_but_one(history: list[float], claim: Claim) -> bool:
    """Whether the history ends at the right value, and the claim is the entry before that."""
    if len(history) < 2:
        return False
    return replace(claim, value=history[-1]).fits and abs(claim.value - history[-2]) <= claim.error


def misreadings(n_observations: float, constant: float, n_parameters: int) -> list[Misreading]:
    """`constant` is the term of the log-likelihood that no parameter changes."""
    per_row, penalty = 1 / n_observations, n_parameters * math.log(n_observations) / 2
    ways = [Misreading("a mean per row, not the total", per_row)]
    if constant:
        ways.append(Misreading("the total without its constant term", dropped=constant))
        ways.append(Misreading("a mean per row, without the constant term", per_row, constant))
    return [
        *ways,
        Misreading("the total with its sign reversed", -1),
        Misreading("-2 times the total", -2),
        Misreading("the BIC", -2, penalty),
        Misreading("the BIC with mclust's sign", 2, penalty),
        Misreading("a logarithm to base 10", 1 / math.log(10)),
        Misreading("a logarithm to base 2", 1 / math.log(2)),
    ]
