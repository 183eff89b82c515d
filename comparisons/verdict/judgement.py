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
from em.arrays import Array
from em.inference import degeneracy
from em.result import Finding, Fit

_JUDGED_HERE = ("stopped_early", "saddle")


@dataclass(frozen=True)
class Judgement:
    checks: tuple[Check, ...]
    fit: Fit
    polish: Polish
    rival: Rival | None
    maxima: Sequence[Optimum]
    """From PyMC's own starts."""
    nested: list[Fit]

    def status(self, name: str) -> str:
        return next(check.status for check in self.checks if check.name == name)

    @property
    def findings(self) -> list[Finding]:
        """What the checks found, then what EM itself said and they did not look into."""
        found = [finding for check in self.checks for finding in check.findings]
        if self.status("same_likelihood") == "fails":
            return [finding for finding in found if finding.cause in ("wrong_likelihood", "not_monotone")]
        at_saddle = any(finding.cause == "saddle" for finding in found)
        return found + [f for f in self.fit.findings if f.cause not in _JUDGED_HERE + ("redundant",) * at_saddle]

    def verdict(self, strict: bool = False) -> str:
        if "fails" in (self.status("same_likelihood"), self.status("monotone")):
            return "refuted"
        if self.fit.degenerate:
            return "refuted" if self._sound_fit_is_better() else "inconclusive"
        short = self.status("same_optimum") == "fails"
        wrong_step = any(finding.cause == "wrong_step" for finding in self.findings)
        if short and (strict or wrong_step or self.polish.gain >= tolerances.CLOSE):
            return "refuted"
        if self.rival:
            return "inconclusive" if self.rival.rests_on_tiny else "refuted"
        if "not checked" in map(self.status, ("same_likelihood", "same_optimum", "best_optimum")):
            return "inconclusive"
        return "close" if short else "confirmed"

    def _sound_fit_is_better(self) -> bool:
        """A spike is certainly no answer, nor is a fit below a sound one. Otherwise a thin group may be real."""
        fit, rival = self.fit, self.rival
        if rival is None:
            return False
        higher = rival.log_likelihood > fit.log_likelihood + tolerances.SAME_OPTIMUM and not rival.rests_on_tiny
        return higher or degeneracy.has_collapsed(fit.model, fit.fitted_problem.data, fit.point)


def judge(
    fit: Fit, mixture: bayes.Mixture, rng: np.random.Generator, progress: Progress, slack: Array | None = None
) -> Judgement:
    problem = fit.fitted_problem
    progress("Comparing the two likelihoods", None)
    first = checks.same_likelihood(fit, mixture, rng), checks.monotone(problem, fit.history)
    progress("Maximising in PyMC", None)
    if fit.degenerate:
        skipped = Check("same_optimum", "not checked", "the fit is degenerate")
        polish = Polish(skipped, fit.point, fit.log_likelihood, 0.0)
    else:
        polish = same_optimum(fit, mixture, rng, slack)
    progress("Fitting the nested models", None)
    nested = nested_fits(fit, rng)
    progress("Searching in PyMC", None)
    best, rival, maxima = best_optimum(fit, mixture, polish, nested, rng)
    return Judgement((*first, polish.check, best), fit, polish, rival, maxima, nested)
