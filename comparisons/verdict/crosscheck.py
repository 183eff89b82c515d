"""The main job: fit again in PyMC what EM has fitted, and say whether they agree."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

import bayes
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from comparisons.verdict.by_em.further_searches import CROWD
from comparisons.verdict.by_em.nested import simpler
from comparisons.verdict.judgement import Judgement, judge
from comparisons.verdict.posterior.agreement import Agreement, agreement
from comparisons.verdict.posterior.estimates import BayesianFit, Mode, Posterior
from comparisons.verdict.posterior.sampling import Request
from comparisons.verdict.posterior.table import rows
from comparisons.verdict.report import Report, Verdict
from comparisons.verdict.twin import of_objective, twin
from comparisons.verdict.words import EmVerdict, Status
from em import (
    Array,
    Cause,
    Finding,
    Fit,
    InputError,
    Parameters,
    Problem,
    Settings,
    flattened,
    generator,
    limits,
    reordered,
    solve,
)
from em.phrases import option

FEWEST_DRAWS, MOST_DRAWS = 10, 100_000
one_blas_thread = threadpool_limits.wrap(limits=1, user_api="blas")  # the matrices are small; chains have threads


@dataclass(frozen=True)
class Options:
    """The choices of a cross-check, apart from those of the EM fit."""

    prior: Any = None
    posterior: bool = True
    draws: int | None = None
    within_mode: int | None = None
    strict: bool = False
    truth: Any = None
    order_by: str | None = None
    seed: int = 0
    progress: Progress = silent
    before_sampling: Callable[[Any], object] | None = None
    """Gets the report as it stands without the posterior."""

    def __post_init__(self) -> None:
        if self.draws is not None:
            limits.whole_number("draws", self.draws, FEWEST_DRAWS, MOST_DRAWS)
        if self.within_mode is not None:
            limits.whole_number("the mode's number", self.within_mode, 1)
            if not self.posterior:
                raise InputError(f"{option('within_mode')} needs the posterior; leave out {option('posterior', False)}")
        limits.whole_number("seed", self.seed, 0)

    @property
    def request(self) -> Request:
        return Request(self.draws, within_mode=self.within_mode, progress=self.progress)

    def in_two_steps[R](self, unsampled: Callable[[], R], sampled: Callable[[], R]) -> R:
        """The report that is asked for, after showing the one without the posterior to whoever wants it."""
        if not self.posterior:
            return unsampled()
        if self.before_sampling:
            self.before_sampling(unsampled())
        return sampled()


@one_blas_thread
@np.errstate(under="ignore")
def check(fit: Fit, options: Options) -> Report:
    crosscheck = CrossCheck.of(fit.fitted_problem, options)
    judgement, bayesian = crosscheck.judge(fit)

    def report(comparison: Comparison) -> Report:
        return crosscheck.report(judgement, comparison, [*judgement.findings, *comparison.agreement.findings])

    return crosscheck.compare(fit, judgement, bayesian, report, at_maximum=judgement.verdict() != EmVerdict.REFUTED)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A fit beside the Bayesian estimates and the truth, all with their components in one order."""

    fit: Fit
    map: Mode
    posterior: Posterior | None
    truth: Array | None
    agreement: Agreement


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
        truth = None if options.truth is None else problem.with_mean_weights(problem.model.read(options.truth))
        options.progress("Building the PyMC model (a family's first run compiles it, for up to a minute)", None)
        rng_of_checks, rng_of_posterior = generator(options.seed).spawn(2)
        return cls(twin(problem, options.prior), truth, options, rng_of_checks, rng_of_posterior)

    def judge(
        self, fit: Fit, *, half_units: Array | None = None, float32_noise: float = 0.0
    ) -> tuple[Judgement, BayesianFit]:
        """The posterior's modes are found here too, since one of them may lead to a higher maximum."""
        progress = self.options.progress
        climbed = of_objective(self.twin, fit.fitted_problem)
        judged = partial(
            judge, fit, climbed, self.rng_of_checks, progress, half_units=half_units, float32_noise=float32_noise
        )
        judgement = judged()
        progress("Finding the posterior's modes", None)
        bayesian = BayesianFit.search(fit.fitted_problem, self.twin, self.rng_of_posterior, judgement.others.of_twin)
        if judgement.best_optimum.status == Status.HOLDS:
            to_beat = judgement.nearest.log_likelihood + tolerances.SAME_OPTIMUM
            higher = (judgement.estimate.optimum_above(to_beat, mode.parameters) for mode in bayesian.modes)
            if challengers := [optimum for optimum in higher if optimum]:
                judgement = judged(challengers=challengers)
        return judgement, bayesian

    def compare[R](
        self,
        fit: Fit,
        judgement: Judgement,
        bayesian: BayesianFit,
        report: Callable[[Comparison], R],
        *,
        at_maximum: bool,
    ) -> R:
        """Where the priors tell components apart and the likelihood does not, the fit takes the priors' order."""
        problem, options, rng = fit.fitted_problem, self.options, self.rng_of_posterior
        order_by = options.order_by
        if len(set(self.twin.groups)) > len(set(fit.model.groups)):
            fit = reordered(fit, problem.match(bayesian.map_point, fit.point))
            order_by = None
        truth = None if self.truth is None else self.truth[problem.match(fit.point, self.truth)]
        maximum = None
        if at_maximum and not fit.degenerate and judgement.same_likelihood.status != Status.FAILS:
            maximum = bayes.Solution.reached_from(self.twin, fit.model.unpack(fit.point))

        def beside(posterior: Posterior | None) -> R:
            map = (bayesian.after(posterior) if posterior else bayesian).map(fit.point, order_by)
            table = rows(fit, map, posterior, truth)
            found = agreement(
                table,
                map,
                posterior,
                maximum=maximum,
                em_verdict=judgement.verdict(),
                design_effect=fit.usage.design_effect,
            )
            return report(Comparison(fit=fit, map=map, posterior=posterior, truth=truth, agreement=found))

        return options.in_two_steps(
            lambda: beside(None),
            lambda: beside(bayesian.posterior(fit.point, rng, options.request, order_by, rivals(fit))),
        )

    def report(self, judgement: Judgement, comparison: Comparison, findings: Sequence[Finding]) -> Report:
        by_cause = first_of_each_cause(findings)
        better = judgement.others.better
        return Report(
            fit=comparison.fit,
            verdict=Verdict(judgement.verdict(self.options.strict), comparison.agreement.verdict, list(by_cause)),
            checks=judgement.checks,
            findings=tuple(by_cause.values()),
            gain=judgement.nearest.gain,
            better=None if better is None else refitted(judgement.fit, better.parameters),
            simpler=simpler(comparison.fit, judgement.nested),
            table=comparison.agreement.table,
            other_solution=comparison.agreement.other_solution,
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


def rivals(fit: Fit) -> list[Parameters]:
    """The other maxima of EM's search that are high enough to have a heavy mode."""
    near = [own for own in fit.optima if 0 < fit.log_likelihood - own.log_likelihood - tolerances.SAME_OPTIMUM < CROWD]
    return [flattened(own.parameters) for own in near if not own.degenerate]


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
