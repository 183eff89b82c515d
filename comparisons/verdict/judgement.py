"""Is the EM result right? The four checks of a fit, and the verdict that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bayes
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from comparisons.verdict.by_em.estimate import EmEstimate
from comparisons.verdict.by_em.further_searches import further_searches
from comparisons.verdict.by_em.nested import as_point, below_nested, nested_fits
from comparisons.verdict.by_em.shortfall import Shortfall, shortfall
from comparisons.verdict.by_em.wrong_step import wrong_step
from comparisons.verdict.checks.best_optimum import best_optimum
from comparisons.verdict.checks.check import Check
from comparisons.verdict.checks.monotone import monotone
from comparisons.verdict.checks.nearest_optimum import NearestOptimum, nearest_optimum
from comparisons.verdict.checks.other_optima import OtherOptima, other_optima
from comparisons.verdict.checks.same_likelihood import FaultOfTwin, same_likelihood
from comparisons.verdict.checks.same_optimum import same_optimum
from comparisons.verdict.words import CheckName, EmVerdict, Status
from em import Array, Cause, Finding, Fit


@dataclass(frozen=True, kw_only=True)
class Judgement:
    fit: Fit
    same_likelihood: Check
    monotone: Check
    same_optimum: Check
    best_optimum: Check
    nearest: NearestOptimum
    shortfall: Shortfall
    others: OtherOptima
    nested: Sequence[Fit]

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.same_likelihood, self.monotone, self.same_optimum, self.best_optimum

    @property
    def findings(self) -> list[Finding]:
        """What the checks found, then what EM itself said and they did not look into."""
        if self.same_likelihood.status == Status.FAILS:  # the optima of another likelihood say nothing
            return [*self.same_likelihood.findings, *self.monotone.findings]
        found = [finding for check in self.checks for finding in check.findings]
        looked_into = {Cause.STOPPED_EARLY, Cause.SADDLE}
        if any(finding.cause == Cause.SADDLE for finding in found):
            looked_into.add(Cause.REDUNDANT)
        return found + [finding for finding in self.fit.findings if finding.cause not in looked_into]

    def verdict(self, strict: bool = False) -> EmVerdict:
        """`strict` refutes a fit that is only close."""
        if self.monotone.status == Status.FAILS:
            return EmVerdict.REFUTED
        if self.same_likelihood.status == Status.FAILS:
            return EmVerdict.INCONCLUSIVE if isinstance(self.same_likelihood, FaultOfTwin) else EmVerdict.REFUTED
        if self.fit.degenerate:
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
        fit, sound = self.fit, self.others.better
        if sound is None:
            return False
        is_higher = sound.log_likelihood > fit.log_likelihood + tolerances.SAME_OPTIMUM
        return (is_higher and not sound.rests_on_few_rows) or fit.fitted_problem.has_collapsed(fit.point)


def judge(
    fit: Fit,
    twin: bayes.Twin,
    rng: np.random.Generator,
    progress: Progress = silent,
    *,
    half_units: Array | None = None,
    float32_noise: float = 0.0,
) -> Judgement:
    """For a fit from elsewhere, `half_units` bound the rounding of its values, and `float32_noise` of its history."""
    problem, estimate = fit.fitted_problem, EmEstimate(fit)

    progress("Comparing the two likelihoods", None)
    likelihood_check = same_likelihood(fit, twin, rng)
    history_check = monotone(fit.history, tolerances.float64_noise(problem, fit.history[-1]), float32_noise)

    progress("Maximising in PyMC", None)
    if fit.degenerate:
        nearest = NearestOptimum.staying_at(estimate.parameters, fit.log_likelihood)
        short = Shortfall(gain=0.0)
        nearest_check = Check(CheckName.SAME_OPTIMUM, Status.NOT_CHECKED, "the fit is degenerate")
    else:
        nearest = nearest_optimum(estimate, twin, rng)
        short = shortfall(fit, nearest, half_units)
        nearest_check = wrong_step(problem, nearest) or same_optimum(estimate, nearest, short.forgiven)

    progress("Fitting the nested models", None)
    nested = nested_fits(problem, rng)

    progress("Searching in PyMC", None)
    others = _other_optima(estimate, twin, nearest, nested, rng)
    best_check = best_optimum(estimate, nearest, others, at_nearest=nearest_check.status == Status.HOLDS)
    if not others.better and not fit.degenerate:
        best_check = below_nested(problem, nearest.log_likelihood, nested) or best_check

    return Judgement(
        fit=fit,
        same_likelihood=likelihood_check,
        monotone=history_check,
        same_optimum=nearest_check,
        best_optimum=best_check,
        nearest=nearest,
        shortfall=short,
        others=others,
        nested=nested,
    )


def _other_optima(
    estimate: EmEstimate, twin: bayes.Twin, nearest: NearestOptimum, nested: Sequence[Fit], rng: np.random.Generator
) -> OtherOptima:
    """Beside PyMC's own starts, the fit faces the nested fits and further searches by EM."""
    fit, model = estimate.fit, estimate.fit.model
    level = _level_to_beat(fit, nearest, nested)
    searches = further_searches(fit, level, rng)
    starts = [optimum.parameters for optimum in nearest.higher]
    starts += [model.unpack(as_point(model, other)) for other in nested]
    if not fit.optima:
        starts.append(next(searches))
    return other_optima(estimate, twin, level, starts, searches, rng)


def _level_to_beat(fit: Fit, nearest: NearestOptimum, nested: Sequence[Fit]) -> float:
    """Any sound maximum is better than a given spike. Where a search found only spikes, a nested fit is the answer."""
    if not fit.degenerate:
        return nearest.log_likelihood
    if not fit.optima:
        return -np.inf
    return max((other.log_likelihood for other in nested), default=-np.inf)
