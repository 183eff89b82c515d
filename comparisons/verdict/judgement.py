"""Is the EM result right? The four checks, and the verdict that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bayes
from bayes.optima import Optimum
from comparisons.progress import Progress
from comparisons.verdict import checks, tolerances
from comparisons.verdict.checks import Check
from comparisons.verdict.polish import Polish, same_optimum
from comparisons.verdict.rivals import Rival, best_optimum
from em import degeneracy
from em.arrays import Array
from em.climbing import Settings
from em.result import Finding, Fit
from em.search import search

_JUDGED_HERE = ("stopped_early", "saddle")


@dataclass(frozen=True)
class Judgement:
    checks: tuple[Check, ...]
    fit: Fit
    polish: Polish
    rival: Rival | None
    maxima: Sequence[Optimum]
    """From PyMC's own starts."""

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
        if self.fit.degenerate:  # a spike is certainly no answer; whether a small thin group is real is a judgement
            collapsed = any(degeneracy.COLLAPSED in finding.message for finding in self.fit.findings)
            return "refuted" if collapsed and self.rival else "inconclusive"
        short = self.status("same_optimum") == "fails"
        wrong_step = any(finding.cause == "wrong_step" for finding in self.findings)
        if short and (strict or wrong_step or self.polish.gain >= tolerances.CLOSE):
            return "refuted"
        if self.rival:
            return "inconclusive" if self.rival.rests_on_tiny else "refuted"
        if "not checked" in map(self.status, ("same_likelihood", "same_optimum", "best_optimum")):
            return "inconclusive"
        return "close" if short else "confirmed"


def judge(
    fit: Fit, mixture: bayes.Mixture, rng: np.random.Generator, progress: Progress, slack: Array | None = None
) -> Judgement:
    """A fit that came from a given start is also set against EM's own search, whose best PyMC must then verify."""
    problem = fit.fitted_problem
    progress("Comparing the two likelihoods", None)
    first = checks.same_likelihood(fit, mixture, rng), checks.monotone(problem, fit.history)
    progress("Maximising in PyMC", None)
    if fit.degenerate:
        skipped = Check("same_optimum", "not checked", "the fit is degenerate")
        polish = Polish(skipped, fit.point, fit.log_likelihood, 0.0)
    else:
        polish = same_optimum(fit, mixture, rng, slack)
    maxima = bayes.maxima(mixture, rng)
    searched = [] if fit.optima else [search(fit.model, problem.data, rng, Settings()).best.points[0]]
    best, rival = best_optimum(fit, mixture, polish, maxima, searched)
    return Judgement((*first, polish.check, best), fit, polish, rival, maxima)
