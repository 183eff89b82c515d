"""The main job: fit by EM, fit again in PyMC, and say whether they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import bayes
from comparisons.progress import Progress, silent
from comparisons.verdict import agreement
from comparisons.verdict.estimates import Bayes
from comparisons.verdict.judgement import Judgement, judge
from comparisons.verdict.nested import simpler
from comparisons.verdict.report import Report, Verdict
from comparisons.verdict.twin import twin
from comparisons.verdict.words import EmVerdict
from em import (
    Array,
    Cause,
    Finding,
    Fit,
    Settings,
    generator,
    limits,
    reordered,
    solve,
)

MOST_DRAWS = 100_000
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
        limits.whole_number("draws", self.draws, 10, MOST_DRAWS)
        limits.whole_number("seed", self.seed, 0)

    def generators(self) -> list[np.random.Generator]:
        """For the checks and for the posterior, neither shared with EM."""
        return generator(self.seed).spawn(2)


@one_blas_thread
@np.errstate(under="ignore")
def check(fit: Fit, options: Options) -> Report:
    mixture = build(fit, options)
    judgement = judge(fit, mixture, options.generators()[0], options.progress)
    fit, fields = conclude(judgement, fit, mixture, options, judgement.findings)
    return Report(fit=fit, **fields)


def build(fit: Fit, options: Options) -> bayes.Mixture:
    true_point(fit, options.truth)  # refuses a malformed truth before the long work
    options.progress("Building the PyMC model (a family's first run compiles it, for up to a minute)", None)
    return twin(fit.fitted_problem, options.prior)


def true_point(fit: Fit, truth: Any) -> Array | None:
    """The true parameters, named after the fit's components."""
    if truth is None:
        return None
    point = fit.model.read(truth)
    return point[fit.fitted_problem.match(fit.point, point)]


def polished(fit: Fit, start: Array, order_by: str | None = None) -> Fit:
    """EM's converged fit from a point, with its components named after `fit`'s."""
    problem = fit.fitted_problem
    named = start[problem.match(fit.point, start)]
    return solve(problem, fit.model.written(named), Settings(), generator(0), order_by)


def conclude(
    judgement: Judgement, compared: Fit, mixture: bayes.Mixture, options: Options, findings: Sequence[Finding]
) -> tuple[Fit, dict[str, Any]]:
    """Set `compared` beside the Bayesian estimates, and gather a report's other fields.

    Where the priors tell components apart and the likelihood does not, the fit comes back in the priors' order.
    """
    at_maximum = compared is not judgement.fit or judgement.verdict() != EmVerdict.REFUTED
    rng = options.generators()[1]
    estimates = Bayes(
        compared.fitted_problem, mixture, compared.point, rng, judgement.maxima, options.order_by, options.progress
    )
    if len(set(mixture.groups)) > len(set(compared.model.groups)):
        compared = reordered(compared, compared.fitted_problem.match(estimates.peak, compared.point))
        estimates.reference, estimates.order_by = compared.point, None
    truth = true_point(compared, options.truth)
    peak, posterior = estimates.map(), estimates.posterior(bayes.Effort(options.draws)) if options.posterior else None
    table = agreement.rows(compared, peak, posterior, truth)
    story, more = agreement.verdict(table, posterior, at_maximum)
    estimated = {quantity.name.partition(":")[0] for quantity in compared.model.quantities}
    first_of_each = {finding.cause: finding for finding in reversed([*findings, *more])}
    causes = list(dict.fromkeys(finding.cause for finding in (*findings, *more)))
    return compared, {
        "verdict": Verdict(judgement.verdict(options.strict), story, [Cause(cause) for cause in causes]),
        "checks": judgement.checks,
        "findings": tuple(first_of_each[cause] for cause in causes),
        "gain": judgement.polish.gain,
        "better": judgement.rival and polished(judgement.fit, judgement.rival.point),
        "simpler": [] if compared.degenerate else simpler(compared, judgement.nested),
        "table": table,
        "map": peak,
        "posterior": posterior,
        "priors": {name: str(prior) for name, prior in mixture.priors.items() if name in estimated},
        "truth": truth,
        "seed": options.seed,
    }
