"""One data set's three estimates, each with an interval."""

import threading
from statistics import NormalDist
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bayes import Twin, map_deviations
from comparisons.studies.design import Design, Sampling, Task
from comparisons.studies.outcome import Estimate, Event, Method, Outcome
from comparisons.verdict import tolerances
from comparisons.verdict.posterior.agreement import agreement
from comparisons.verdict.posterior.estimates import BayesianFit, Posterior
from comparisons.verdict.posterior.sampling import Request
from comparisons.verdict.posterior.table import Row, rows
from comparisons.verdict.twin import twin
from comparisons.verdict.words import PosteriorVerdict
from em import Array, Fit, Model, Settings, reordered, solve
from em.storage import plain

_Z = NormalDist().inv_cdf(tolerances.TAILS[1])  # a Wald interval then has the level of the posterior's
_COMPILING = threading.Lock()  # a Dask worker may run several replicates in threads


def replicate(design: Design, task: Task) -> Outcome:
    """The data and the seeds depend on neither the prior nor the rest of the grid."""
    cell, index = task
    truth = design.truth.separated(cell.separation)
    separation_bits = int(np.float64(cell.separation).view(np.uint64))
    for_data, for_em, for_bayes = np.random.default_rng([cell.n, index, separation_bits, design.sampling.seed]).spawn(3)
    try:
        with threadpool_limits(1, "blas"):
            problem = truth.simulate(cell.n, for_data)
            fit = solve(problem, None, Settings(), for_em)
            fit = reordered(fit, problem.match(truth.point, fit.point))
            return analyse(fit, design.priors[cell.prior], truth.point, design.sampling, for_bayes)
    except (ValueError, ArithmeticError, LookupError, RuntimeError) as error:
        return Outcome(events=(Event.FAILED,), failure=f"{type(error).__name__}: {error}")


def analyse(fit: Fit, prior: Any, reference: Array, sampling: Sampling, rng: np.random.Generator) -> Outcome:
    """The MAP and the posterior are each named after `reference` by one permutation."""
    with _COMPILING:
        mixture = twin(fit.fitted_problem, prior)
    bayesian = BayesianFit.search(fit.fitted_problem, mixture, rng)
    posterior = bayesian.posterior(reference, rng, Request(sampling.draws, sampling.most_rounds))
    mode = bayesian.after(posterior).map(reference)
    table = rows(fit, mode, posterior)
    map_errors = _map_errors(mixture, fit.model, mode.point)
    found = agreement(table, mode, posterior, maximum=None, em_verdict=None, design_effect=fit.usage.design_effect)
    outcome = Outcome(
        estimates={row.label: _estimates(row, map_errors.get(row.label)) for row in table},
        events=_events(fit, posterior, found.verdict),
        min_ess=posterior.min_ess,
    )
    return Outcome.from_dict(plain(outcome))  # as a folder gives it back, so that a resumed study is the same


def _map_errors(mixture: Twin, model: Model, point: Array) -> dict[str, float]:
    """Standard errors from the log posterior's curvature at the MAP; none if it is flat in some direction."""
    deviations = map_deviations(mixture, model.unpack(point))
    if deviations is None:
        return {}
    return {quantity.label: float(np.linalg.norm(quantity.of(deviations))) for quantity in model.quantities}


def _estimates(row: Row, map_error: float | None) -> dict[Method, Estimate]:
    return {
        Method.EM: _wald(None if row.limit else row.estimate, row.standard_error),
        Method.MAP: _wald(row.map, map_error),
        Method.POSTERIOR: Estimate(row.mean, row.sd, row.lower, row.upper),
    }


def _wald(value: float | None, error: float | None) -> Estimate:
    if value is None or not error:
        return Estimate(value)
    return Estimate(value, error, value - _Z * error, value + _Z * error)


def _events(fit: Fit, posterior: Posterior, verdict: PosteriorVerdict) -> tuple[Event, ...]:
    happened = {
        Event.SWITCHED: any(posterior.label_switching.switches),
        Event.DEGENERATE: fit.degenerate,
        Event.INCONCLUSIVE: verdict == PosteriorVerdict.INCONCLUSIVE,
        Event.DIFFERS: verdict == PosteriorVerdict.DIFFERS,
    }
    return tuple(event for event in happened if happened[event])
