"""One data set's three estimates, each with an interval."""

import threading
from statistics import NormalDist
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import bayes
from bayes.optima import ascent
from comparisons.studies.design import Design, Sampling, Task
from comparisons.studies.outcome import METHODS, Estimate, Outcome
from comparisons.verdict import agreement, tolerances
from comparisons.verdict.estimates import Bayes, Peak
from comparisons.verdict.twin import twin
from em import (
    Array,
    Fit,
    Settings,
    reordered,
    solve,
)
from em.storage import plain

_Z = NormalDist().inv_cdf(tolerances.TAILS[1])
_STEP = 1e-3
_CURVED = 0.5  # along its own axes a proper peak has curvature 1, and a ridge or a boundary about 0
_COMPILING = threading.Lock()  # a Dask worker may run several replicates in threads


def replicate(design: Design, task: Task) -> Outcome:
    """The data and the seeds depend on neither the prior nor the rest of the grid."""
    (n, separation, prior), index = task
    truth, bits = design.truth.separated(separation), int(np.float64(separation).view(np.uint64))
    for_data, for_em, for_bayes = np.random.default_rng([n, index, bits, design.sampling.seed]).spawn(3)
    try:
        with threadpool_limits(1, "blas"):
            fit = solve(truth.simulate(n, for_data), None, Settings(), for_em)
            fit = reordered(fit, fit.fitted_problem.match(truth.point, fit.point))
            return analyse(fit, design.priors[prior], truth.point, design.sampling, for_bayes)
    except (ValueError, ArithmeticError, LookupError, RuntimeError) as error:
        return Outcome(events=("failed",), failure=f"{type(error).__name__}: {error}")


def analyse(fit: Fit, prior: Any, reference: Array, sampling: Sampling, rng: np.random.Generator) -> Outcome:
    """The MAP and the posterior are each named after `reference` by one permutation."""
    with _COMPILING:
        mixture = twin(fit.fitted_problem, prior)
    found = Bayes(fit.fitted_problem, mixture, reference, rng)
    peak, posterior = found.map(), found.posterior(bayes.Effort(sampling.draws), sampling.most_rounds)
    table, errors = agreement.rows(fit, peak, posterior), curvature_errors(mixture, peak)
    story = agreement.verdict(table, posterior)[0]
    events = {
        "switched": any(posterior.label_switching.switches),
        "degenerate": fit.degenerate,
        "inconclusive": story == "inconclusive",
        "confined": posterior.sampled.confined,
        "differs": story == "differs",
    }
    estimates = {row.label: _estimates(row, errors.get(row.label)) for row in table}
    return Outcome.from_dict(plain(Outcome(estimates, tuple(filter(events.get, events)), posterior.min_ess)))


def _estimates(row: agreement.Row, map_error: float | None) -> dict[str, Estimate]:
    posterior = Estimate(row.mean, row.sd, row.lower, row.upper)
    return dict(
        zip(METHODS, (_wald(row.estimate, row.standard_error), _wald(row.map, map_error), posterior), strict=True)
    )


def _wald(value: float | None, error: float | None) -> Estimate:
    return (
        Estimate(value, error, value - _Z * error, value + _Z * error)
        if value is not None and error
        else Estimate(value)
    )


def curvature_errors(mixture: bayes.Mixture, peak: Peak) -> dict[str, float]:
    """Standard errors from the log posterior's curvature at the MAP; none if it is flat in some direction."""
    climber, centre = ascent(mixture, "map"), mixture.coordinates(peak.model.unpack(peak.point))
    top = climber.examine(centre, climber.examine(centre).scale)
    if top.least_curvature < _CURVED:
        return {}
    up, down = (mixture.parameters(centre + step * top.scale.T) for step in (_STEP, -_STEP))
    return {q.label: float(np.linalg.norm(q.of(up) - q.of(down))) / (2 * _STEP) for q in peak.model.quantities}
