"""The four checks of an estimate, and the verdict that follows from them."""

from dataclasses import dataclass

from comparisons.verdict import tolerances
from comparisons.verdict.checks.check import Check
from comparisons.verdict.checks.estimate import Estimate
from comparisons.verdict.checks.nearest_optimum import NearestOptimum
from comparisons.verdict.checks.other_optima import OtherOptima
from comparisons.verdict.checks.same_likelihood import FaultOfTwin
from comparisons.verdict.words import EmVerdict, Status
from em import Cause, Finding


@dataclass(frozen=True, kw_only=True)
class Evidence:
    estimate: Estimate
    same_likelihood: Check
    monotone: Check
    same_optimum: Check
    best_optimum: Check
    nearest: NearestOptimum
    others: OtherOptima

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.same_likelihood, self.monotone, self.same_optimum, self.best_optimum

    @property
    def findings(self) -> list[Finding]:
        """What the checks found, then what showed in the values and they did not look into."""
        if self.same_likelihood.status == Status.FAILS:  # the optima of another likelihood say nothing
            return [*self.same_likelihood.findings, *self.monotone.findings]
        found = [finding for check in self.checks for finding in check.findings]
        looked_into = {Cause.STOPPED_EARLY, Cause.SADDLE}
        if any(finding.cause == Cause.SADDLE for finding in found):
            looked_into.add(Cause.REDUNDANT)
        return found + [finding for finding in self.estimate.findings if finding.cause not in looked_into]

    def verdict(self, strict: bool = False) -> EmVerdict:
        """`strict` refutes a fit that is only close."""
        if self.monotone.status == Status.FAILS:
            return EmVerdict.REFUTED
        if self.same_likelihood.status == Status.FAILS:
            return EmVerdict.INCONCLUSIVE if isinstance(self.same_likelihood, FaultOfTwin) else EmVerdict.REFUTED
        if self.estimate.degenerate:
            return EmVerdict.REFUTED if self._sound_fit_is_better() else EmVerdict.INCONCLUSIVE
        falls_short = self.same_optimum.status == Status.FAILS
        step_is_wrong = any(finding.cause == Cause.WRONG_STEP for finding in self.same_optimum.findings)
        if falls_short and (strict or step_is_wrong or self.nearest.gain >= tolerances.CLOSE):
            return EmVerdict.REFUTED
        if better := self.others.better:
            return EmVerdict.INCONCLUSIVE if better.rests_on_few_rows else EmVerdict.REFUTED
        if Status.NOT_CHECKED in (self.same_likelihood.status, self.same_optimum.status, self.best_optimum.status):
            return EmVerdict.INCONCLUSIVE
        return EmVerdict.CLOSE if falls_short else EmVerdict.CONFIRMED

    def _sound_fit_is_better(self) -> bool:
        """A spike is certainly no answer, nor is a fit below a sound one. Otherwise a thin group may be real."""
        estimate, sound = self.estimate, self.others.better
        if sound is None:
            return False
        is_higher = sound.log_likelihood > estimate.log_likelihood + tolerances.SAME_OPTIMUM
        return (is_higher and not sound.rests_on_few_rows) or estimate.has_collapsed
