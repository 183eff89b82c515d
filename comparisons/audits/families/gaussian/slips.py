"""The slips that only an EM step for Gaussians can make."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from comparisons.audits.slips import Slip, TrueStep, in_terms, in_update
from comparisons.audits.trials import Trial
from em import Array, Problem

type _Change = Callable[[Array], Array]
"""From the true covariances to those that a slip puts in their place; both (K, D, D)."""


def in_the_density() -> Iterator[Slip]:
    yield in_terms("leaves out the factor 1/sd (1/√det in several columns)", _times_sd_to_the(1))
    yield in_terms("divides the density by the variance, not by the sd", _times_sd_to_the(-1))
    yield _used_as("leaves out the 1/2 in the exponent", lambda covariances: covariances / 2)
    yield _used_as("uses a variance as an sd", lambda covariances: covariances @ covariances)
    yield _used_as("uses an sd as a variance", lambda covariances: np.sqrt(_uncorrelated(covariances)))
    yield _used_as("leaves out the correlations", _uncorrelated)


def in_the_covariances() -> Iterator[Slip]:
    yield in_update("the variance is taken about the old mean", "covariances", _about_the_old_means)
    yield _returned_as("an sd is returned as a variance", lambda covariances: np.sqrt(np.abs(covariances)))
    yield _returned_as("a variance is returned as an sd", np.square)
    yield _returned_as("the correlations are left out of the covariances", _uncorrelated)


def in_the_denominator(problem: Problem) -> Iterator[Slip]:
    model, n = problem.model, problem.data.n_observations
    if model.covariance and model.covariance.shared:
        yield _returned_as("the variance is divided by n - 1", lambda covariances: covariances * n / (n - 1))
        yield _returned_as("the variance is divided by n - K", lambda covariances: covariances * n / (n - model.k))
    else:
        yield in_update("the variance is divided by n - 1", "covariances", lambda step: _with_rows_lost(step, 1.0))
        yield in_update("np.cov corrects the variance for bias; pass ddof=0", "covariances", _as_np_cov)


def ridge(trials: Sequence[Trial]) -> Iterator[Slip]:
    """Its size is read from the results, so it shows only if the variances that it was added to differ."""
    model = trials[0].problem.model

    def variances(points: list[Array]) -> Array:
        return np.linalg.diagonal(model.unpack(np.array(points))["covariances"])

    exact = variances([trial.exact for trial in trials])
    returned = variances([trial.aligned for trial in trials])
    limits = variances([trial.limits for trial in trials])
    size = float(np.median(returned - exact))
    if size > 0 and np.ptp(exact) > limits.max():
        added = size * np.eye(len(model.family.columns))
        yield _returned_as(f"a ridge of {size:.2g} is added to the variances", lambda covariances: covariances + added)


def _used_as(text: str, change: _Change) -> Slip:
    return in_terms(text, lambda step: step.log_terms({"covariances": change(step.old["covariances"])}))


def _returned_as(text: str, change: _Change) -> Slip:
    return in_update(text, "covariances", lambda step: change(step.new["covariances"]))


def _times_sd_to_the(power: int) -> Callable[[TrueStep], Array]:
    def log_terms(step: TrueStep) -> Array:
        log_sds = np.linalg.slogdet(step.old["covariances"]).logabsdet / 2
        return step.log_terms() + power * log_sds[:, None]

    return log_terms


def _uncorrelated(covariances: Array) -> Array:
    return covariances * np.eye(covariances.shape[-1])


def _about_the_old_means(step: TrueStep) -> Array:
    return step.given({"means": step.old["means"]})["covariances"]


def _with_rows_lost(step: TrueStep, lost: Array | float) -> Array:
    return step.new["covariances"] * (step.sizes / (step.sizes - lost))[:, None, None]


def _as_np_cov(step: TrueStep) -> Array:
    """With the responsibilities r as its `aweights`, it divides by Σr - Σr² / Σr."""
    return _with_rows_lost(step, step.total(step.responsibilities**2) / step.sizes)
