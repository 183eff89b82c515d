"""Wide rows with any share of blank cells, against the textbook's formulas on the observed block."""

import numpy as np
import pytest
from scipy import special, stats

import em


@pytest.mark.parametrize("share", [0.02, 0.3, 0.8])
def test_the_density_and_the_step_are_the_textbooks(share):
    rng, (n, d, k) = np.random.default_rng(0), (600, 11, 3)
    units = 10.0 ** rng.integers(-6, 7, d)
    roots, means = np.eye(d) + rng.normal(0, 0.2, (k, d, d)), rng.normal(0, 0.5, (k, d))
    covariances, x = roots @ roots.mT, np.where(rng.random((n, d)) < share, np.nan, rng.normal(size=(n, d)))
    x = x[np.isfinite(x).any(1)]

    logs, filled, spreads = np.empty((k, len(x))), np.empty((k, len(x), d)), np.empty((k, len(x), d, d))
    for c, i in np.ndindex(k, len(x)):
        seen, covariance = np.isfinite(x[i]), covariances[c]
        slopes = np.linalg.solve(covariance[seen][:, seen], covariance[seen]).T
        logs[c, i] = stats.multivariate_normal(means[c, seen], covariance[seen][:, seen]).logpdf(x[i, seen])
        filled[c, i], spreads[c, i] = (
            means[c] + slopes @ (x[i] - means[c])[seen],
            covariance - slopes @ covariance[seen],
        )
    shares = special.softmax(logs, 0)
    shares /= shares.sum(1, keepdims=True)
    gaps = filled - (new_means := np.vecmat(shares, filled))[:, None]
    new_covariances = np.einsum("ci,cijl->cjl", shares, spreads + gaps[..., None] * gaps[..., None, :])

    squares = np.outer(units, units)
    start = {"weights": np.full(k, 1 / k), "means": means * units, "covariances": covariances * squares}
    fit = em.fit(x * units, em.Gaussian(), k, start=start, accelerate=False, max_iter=1)
    level = special.logsumexp(logs, 0, 1 / k).sum() - np.isfinite(x).sum(0) @ np.log(units)
    assert fit.history[0] == pytest.approx(level, rel=1e-12)
    np.testing.assert_allclose(fit.parameters["means"] / units, new_means, atol=1e-10)
    np.testing.assert_allclose(fit.parameters["covariances"] / squares, new_covariances, atol=1e-10)
