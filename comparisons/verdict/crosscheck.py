"""The main job: fit again in PyMC what EM has fitted, and say whether they agree."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

import bayes
from comparisons.progress import Progress, silent
from comparisons.verdict.by_em.nested import simpler
from comparisons.verdict.judgement import Judgement, judge
from comparisons.verdict.posterior.agreement import agreement
from comparisons.verdict.posterior.estimates import BayesianFit, Mode, Posterior
from comparisons.verdict.posterior.table import Row, rows
from comparisons.verdict.report import Report, Verdict
from comparisons.verdict.twin import twin
from comparisons.verdict.words import EmVerdict, PosteriorVerdict
from em import Array, Cause, Finding, Fit, Parameters, Problem, Settings, generator, limits, reordered, solve

FEWEST_DRAWS, MOST_DRAWS = 10, 100_000
one_blas_thread = threadpool_limits.wrap(limits=1, user_api="blas")  # the matrices are small; chains have threads


@dataclass(frozen=True)
class Options:
    """The choices of a cross-check, apart from those of the EM fit."""

    prior: Any = None
    posterior: bool = True
    draws: int = 1000
    strict: bool = False
    truth: Any = None
    order_by: str | None = None
    seed: int = 0
    progress: Progress = silent

    def __post_init__(self) -> None:
        limits.whole_number("draws", self.draws, FEWEST_DRAWS, MOST_DRAWS)
        limits.whole_number("seed", self.seed, 0)


@one_blas_thread
@np.errstate(under="ignore")
def check(fit: Fit, options: Options) -> Report:
    crosscheck = CrossCheck.of(fit.fitted_problem, options)
    judgement = crosscheck.judge(fit)
    comparison = crosscheck.compare(fit, judgement, at_maximum=judgement.verdict() != EmVerdict.REFUTED)
    return crosscheck.report(judgement, comparison, [*judgement.findings, *comparison.findings])


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A fit beside the Bayesian estimates and the truth, all with their components in one order."""

    fit: Fit
    map: Mode
    posterior: Posterior | None
    truth: Array | None
    table: list[Row]
    verdict: PosteriorVerdict
    findings: list[Finding]


@dataclass(frozen=True)
class CrossCheck:
    """The stages that `check` and an audit share. Each has its own random numbers, and none shares them with EM."""

    twin: bayes.Mixture
    truth: Array | None
    options: Options
    rng_of_checks: np.random.Generator
    rng_of_posterior: np.random.Generator

    @classmethod
    def of(cls, problem: Problem, options: Options) -> Self:
        """A malformed truth or prior is refused here, before the long work."""
        truth = None if options.truth is None else problem.model.read(options.truth)
        options.progress("Building the PyMC model (a family's first run compiles it, for up to a minute)", None)
        rng_of_checks, rng_of_posterior = generator(options.seed).spawn(2)
        return cls(twin(problem, options.prior), truth, options, rng_of_checks, rng_of_posterior)

    def judge(self, fit: Fit, *, half_units: Array | None = None, float32_noise: float = 0.0) -> Judgement:
        rng, progress = self.rng_of_checks, self.options.progress
        return judge(fit, self.twin, rng, progress, half_units=half_units, float32_noise=float32_noise)

    def compare(self, fit: Fit, judgement: Judgement, *, at_maximum: bool) -> Comparison:
        """Where the priors tell components apart and the likelihood does not, the fit takes the priors' order."""
        problem, options, rng = fit.fitted_problem, self.options, self.rng_of_posterior
        options.progress("Finding the posterior's modes", None)
        bayesian = BayesianFit.search(problem, self.twin, rng, judgement.others.of_twin)
        order_by = options.order_by
        if len(set(self.twin.groups)) > len(set(fit.model.groups)):
            fit = reordered(fit, problem.match(bayesian.map_point, fit.point))
            order_by = None
        map = bayesian.map(fit.point, order_by)
        posterior = None
        if options.posterior:
            effort = bayes.Effort(options.draws)
            posterior = bayesian.posterior(fit.point, rng, effort, order_by=order_by, progress=options.progress)
        truth = None if self.truth is None else self.truth[problem.match(fit.point, self.truth)]
        table = rows(fit, map, posterior, truth)
        verdict, findings = agreement(table, posterior, at_maximum=at_maximum)
        return Comparison(
            fit=fit, map=map, posterior=posterior, truth=truth, table=table, verdict=verdict, findings=findings
        )

    def report(self, judgement: Judgement, comparison: Comparison, findings: Sequence[Finding]) -> Report:
        by_cause = first_of_each_cause(findings)
        better = judgement.others.better
        return Report(
            fit=comparison.fit,
            verdict=Verdict(judgement.verdict(self.options.strict), comparison.verdict, list(by_cause)),
            checks=judgement.checks,
            findings=tuple(by_cause.values()),
            gain=judgement.nearest.gain,
            better=None if better is None else refitted(judgement.fit, better.parameters),
            simpler=simpler(comparison.fit, judgement.nested),
            table=comparison.table,
            map=comparison.map,
            posterior=comparison.posterior,
            priors=self._priors_of_estimates(comparison.fit),
            given_prior=deepcopy(self.options.prior),
            truth=comparison.truth,
            seed=self.options.seed,
        )

    def _priors_of_estimates(self, fit: Fit) -> dict[str, str]:
        """The prior of `probs` is that of `probs:colour` too."""
        estimated = {quantity.name.partition(":")[0] for quantity in fit.model.quantities}
        return {name: str(prior) for name, prior in self.twin.priors.items() if name in estimated}


def first_of_each_cause(findings: Sequence[Finding]) -> dict[Cause, Finding]:
    by_cause: dict[Cause, Finding] = {}
    for finding in findings:
        by_cause.setdefault(finding.cause, finding)
    return by_cause


def refitted(fit: Fit, start: Parameters, order_by: str | None = None) -> Fit:
    """EM's converged fit from a start, with its components named after `fit`'s."""
    problem, point = fit.fitted_problem, fit.model.pack(start)
    named = point[problem.match(fit.point, point)]
    return solve(problem, fit.model.written(named), Settings(), generator(0), order_by)
