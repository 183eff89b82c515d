"""PSIS-LOO (Vehtari, Gelman and Gabry 2017) from PyMC's own log-likelihood of each row."""

from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

import bayes
from comparisons.verdict.estimates import Bayes
from comparisons.verdict.twin import twin
from em import Fit

_PARETO_LIMIT = 0.7
_ROWS_AT_ONCE = 2000


def leave_one_out(fit: Fit, prior: Any, seed: int) -> tuple[float, float, str | None]:
    """-2 elpd, its standard error, and any reason for doubt. A row counted n times is left out once, n times over."""
    problem = fit.fitted_problem
    mixture = twin(problem, prior)
    sampled = (
        Bayes(problem, mixture, fit.point, np.random.default_rng(seed)).posterior(bayes.Effort(), most_rounds=1).sampled
    )
    vectors, values, counts = sampled.vectors.reshape(-1, mixture.size), mixture.family.values, mixture.family.counts
    parts = []
    for rows in np.array_split(np.arange(len(counts)), 1 + len(counts) // _ROWS_AT_ONCE):
        by_row = mixture.on_rows(values[rows], counts[rows]).by_row(vectors).T
        log_weights, shapes = array_stats.psislw(by_row.copy(), axis=-1)
        parts.append([logsumexp(log_weights + by_row, axis=-1), shapes])
    pointwise, shapes = np.hstack(parts)
    total = float(pointwise @ counts)
    error = float(np.sqrt((pointwise - total / counts.sum()) ** 2 @ counts))
    influential = int(counts[shapes > _PARETO_LIMIT].sum())
    doubts = [f"{influential} rows with Pareto k over {_PARETO_LIMIT}"] * bool(influential) + sampled.faults
    doubts += ["one mode of several"] * sampled.confined
    return -2 * total, 2 * error, "; ".join(doubts) or None
