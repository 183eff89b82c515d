"""Is the EM result right? The four checks, and the verdict that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bayes
from bayes.optima import Optimum
from comparisons.progress import Progress
from comparisons.verdict import checks, tolerances
from comparisons.verdict.checks import Check
from comparisons.verdict.nested import nested_fits
from comparisons.verdict.polish import Polish, same_optimum
from comparisons.verdict.rivals import Rival, best_optimum
from comparisons.verdict.words import CheckName, EmVerdict, Status
from em import Array, Cause, Finding, Fit

_JUDGED_HERE = (Cause.STOPPED_EARLY, Cause.SADDLE)


@dataclass(frozen=True)
class Judgement:
    checks: tuple[Check, ...]
    fit: Fit
    polish: Polish
    rival: Rival | None
    maxima: Sequence[Optimum]
    """From PyMC's own starts."""
    nested: list[Fit]

    def status(self, name: CheckName) -> Status:
        return next(Status(check.status) for check in self.checks if check.name == name)

    @property
    def findings(self) -> list[Finding]:
        """What the checks found, then what EM itself said and they did not look into."""
        found = [finding for check in self.checks for finding in check.findings]
        if self.status(CheckName.SAME_LIKELIHOOD) == Status.FAILS:
            return [finding for finding in found if finding.cause in (Cause.WRONG_LIKELIHOOD, Cause.NOT_MONOTONE)]
        at_saddle = any(finding.cause == Cause.SADDLE for finding in found)
        return found + [f for f in self.fit.findings if f.cause not in _JUDGED_HERE + (Cause.REDUNDANT,) * at_saddle]

    def verdict(self, strict: bool = False) -> EmVerdict:
        if Status.FAILS in (self.status(CheckName.SAME_LIKELIHOOD), self.status(CheckName.MONOTONE)):
            return EmVerdict.REFUTED
        if self.fit.degenerate:
            return EmVerdict.REFUTED if self._sound_fit_is_better() else EmVerdict.INCONCLUSIVE
        short = self.status(CheckName.SAME_OPTIMUM) == Status.FAILS
        wrong_step = any(finding.cause == Cause.WRONG_STEP for finding in self.findings)
        if short and (strict or wrong_step or self.polish.gain >= tolerances.CLOSE):
            return EmVerdict.REFUTED
        if self.rival:
            return EmVerdict.INCONCLUSIVE if self.rival.rests_on_tiny else EmVerdict.REFUTED
        if Status.NOT_CHECKED in map(
            self.status, (CheckName.SAME_LIKELIHOOD, CheckName.SAME_OPTIMUM, CheckName.BEST_OPTIMUM)
        ):
            return EmVerdict.INCONCLUSIVE
        return EmVerdict.CLOSE if short else EmVerdict.CONFIRMED

    def _sound_fit_is_better(self) -> bool:
        """A spike is certainly no answer, nor is a fit below a sound one. Otherwise a thin group may be real."""
        fit, rival = self.fit, self.rival
        if rival is None:
            return False
        higher = rival.log_likelihood > fit.log_likelihood + tolerances.SAME_OPTIMUM and not rival.rests_on_tiny
        return higher or fit.fitted_problem.has_collapsed(fit.point)


def judge(
    fit: Fit, mixture: bayes.Mixture, rng: np.random.Generator, progress: Progress, slack: Array | None = None
) -> Judgement:
    problem = fit.fitted_problem
    progress("Comparing the two likelihoods", None)
    first = checks.same_likelihood(fit, mixture, rng), checks.monotone(problem, fit.history)
    progress("Maximising in PyMC", None)
    if fit.degenerate:
        skipped = Check(CheckName.SAME_OPTIMUM, Status.NOT_CHECKED, "the fit is degenerate")
        polish = Polish(skipped, fit.point, fit.log_likelihood, 0.0)
    else:
        polish = same_optimum(fit, mixture, rng, slack)
    progress("Fitting the nested models", None)
    nested = nested_fits(fit, rng)
    progress("Searching in PyMC", None)
    best, rival, maxima = best_optimum(fit, mixture, polish, nested, rng)
    return Judgement((*first, polish.check, best), fit, polish, rival, maxima, nested)
