"""PSIS-LOO (Vehtari, Gelman and Gabry 2017) from PyMC's own log-likelihood of each row."""

from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

import bayes
from comparisons.selection.candidates import Loo
from comparisons.verdict.crosscheck import one_blas_thread
from comparisons.verdict.posterior.estimates import BayesianFit
from comparisons.verdict.posterior.sampling import Request
from comparisons.verdict.twin import twin
from em import Array, Fit, generator

_PARETO_LIMIT = 0.7  # above it, the authors find a row's importance sampling unreliable
_DRAWS, _ROWS_AT_ONCE = 1000, 2000  # with four chains, 64 MB


@one_blas_thread
def leave_one_out(fit: Fit, prior: Any, seed: int) -> Loo:
    """A row counted n times is left out once, n times over."""
    problem, rng = fit.fitted_problem, generator(seed)
    bayesian = BayesianFit.search(problem, twin(problem, prior), rng)
    sampled = bayesian.posterior(fit.point, rng, Request(_DRAWS, most_rounds=1)).sampled
    counts = bayesian.twin.counts
    by_row, pareto_shapes = _left_out_log_densities(bayesian.twin, sampled.chains.vectors)
    total = float(by_row @ counts)
    error = float(np.sqrt((by_row - total / counts.sum()) ** 2 @ counts))
    doubts = []
    if influential := int(counts[pareto_shapes > _PARETO_LIMIT].sum()):
        doubts.append(f"{influential} rows with Pareto k over {_PARETO_LIMIT}")
    doubts += sampled.faults
    return Loo(-2 * total, 2 * error, "; ".join(doubts) or None)


def _left_out_log_densities(twin: bayes.Mixture, vectors: Array) -> tuple[Array, Array]:
    """Each row's log predictive density had it been left out, and the Pareto shape of its importance weights."""
    draws, n_rows = vectors.reshape(-1, twin.size), len(twin.counts)
    log_densities, pareto_shapes = np.empty(n_rows), np.empty(n_rows)
    for rows in np.array_split(np.arange(n_rows), 1 + n_rows // _ROWS_AT_ONCE):
        by_draw = twin.on_rows(twin.values[rows], twin.counts[rows]).by_row(draws).T
        log_weights, pareto_shapes[rows] = array_stats.psislw(by_draw.copy(), axis=-1)
        log_densities[rows] = logsumexp(log_weights + by_draw, axis=-1)
    return log_densities, pareto_shapes
