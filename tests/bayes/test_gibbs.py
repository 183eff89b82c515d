"""The sweeps against SciPy, and the check that holds them to PyMC's density in every run."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import bayes
from bayes.gibbs.mixing import allocate, log_gamma
from bayes.sampling import stein
from em import Structure

NAN = np.nan
ROWS = np.array([[-1.2, 0.3], [-0.4, NAN], [0.1, -0.9], [NAN, 1.4], [1.3, 0.8], [2.0, 1.1]])
COUNTS = np.array([1.0, 2, 1, 1, 3, 1])
DF, SCALE = 6.0, 4.0
PRIOR = {
    "weights": {"concentration": [2, 3]},
    "means": {"mean": 0.3, "sd": 1},
    "covariances": {"df": DF, "scale": SCALE},
}


def sweeps(mixture, rng, n=2000):
    start = bayes.find_modes(mixture, rng)[0].laplace.vector
    return np.array([mixture.gibbs().draws(start, n, 3, rng) for _ in range(4)])


def discrepancy(mixture, vectors):
    target = mixture.target("posterior")
    return stein.discrepancy(vectors, np.array([[target(vector)[1] for vector in chain] for chain in vectors]))


def covariances_of_the_prior(structure, n, rng):
    if structure in ("full", "tied"):
        own = stats.invwishart(DF, SCALE * np.eye(2)).rvs((n, 2), rng)
        return own if structure == "full" else own[:, [0, 0]]
    variances = stats.invgamma(DF / 2, scale=SCALE / 2).rvs((n, 2, 2 if structure == "diag" else 1), rng)
    return variances[..., None] * np.eye(2)


def likelihood(weights, means, covariances):
    total = 1.0
    for row, count in zip(ROWS, COUNTS, strict=True):
        seen = np.flatnonzero(np.isfinite(row))
        gaps, own = row[seen] - means[..., seen], covariances[..., seen[:, None], seen]
        squares = (gaps * np.linalg.solve(own, gaps[..., None])[..., 0]).sum(-1)
        total = total * (weights * np.exp(-squares / 2) / np.sqrt(np.linalg.det(2 * np.pi * own))).sum(-1) ** count
    return total


@pytest.mark.parametrize("structure", ["full", "tied", "diag", "spherical"])
def test_gaussian_sweeps_match_importance_sampling_from_the_prior(structure):
    rng, n = np.random.default_rng(0), 100_000
    of_prior = {
        "weights": rng.dirichlet([2, 3], n),
        "means": rng.normal(0.3, 1, (n, 2, 2)),
        "covariances": covariances_of_the_prior(structure, n, rng),
    }
    ratios = likelihood(**of_prior)
    ratios /= ratios.sum()
    family = bayes.built_in("gaussian", {"covariance": Structure(structure).parts.letters})
    mixture = bayes.Mixture(family, ROWS, 2, counts=COUNTS, prior=PRIOR)
    draws = mixture.parameters(sweeps(mixture, rng))
    for name, values in of_prior.items():
        values, own = np.tanh(values.reshape(n, -1)), np.tanh(draws[name].reshape(4, 2000, -1))
        exact = ratios @ values
        error = np.sqrt(ratios**2 @ (values - exact) ** 2 + array_stats.mcse(own, chain_axis=0, draw_axis=1) ** 2)
        assert (np.abs(own.mean((0, 1)) - exact) <= 4 * error).all(), name


CATEGORICAL = bayes.built_in("categorical", {"columns": list("abcd"), "levels": [[0, 1, 2], [0, 1], [0], [0, 1, 2]]})
CELLS = [[0, 1, 0, 2], [2, NAN, 0, 0], [1, 0, 0, 0], [0, 0, 0, NAN], [2, 1, 0, 1]]
WAITS = [0.02, 0.1, 0.3, 4, 9, 30]
CASES = {
    "binomial, counted": ("binomial", [[0, 5], [1, 5], [4, 9], [5, 5]], {"counts": np.array([3e6, 40, 5, 1e4])}),
    "binomial, a p of 1": ("binomial", [[0, 5], [1, 5], [5, 5]], {"fixed": {"p": np.array([NAN, 1, NAN])}}),
    "poisson, a rate of 0": ("poisson", [0, 0, 0, 1, 3, 9], {"fixed": {"rate": np.array([0, NAN, NAN])}}),
    "poisson, a sparse prior": ("poisson", [0, 1, 1, 3, 9], {"prior": {"weights": {"concentration": 0.01}}}),
    "exponential": ("exponential", WAITS, {"prior": {"rate": {"shape": [0.5, 1, 3]}}}),
    "exponential, a rate held": ("exponential", WAITS, {"fixed": {"rate": np.array([NAN, 0.2, NAN])}}),
    "bags, one held": (
        "multinomial",
        [[0, 5, 1], [1, 2, 2], [4, 0, 9]],
        {"fixed": {"probs": np.array([[0, 0.5, 0.5], [NAN] * 3, [NAN] * 3])}},
    ),
    "one diagonal covariance": (bayes.built_in("gaussian", {"covariance": "EEI"}), ROWS, {}),
    "one sphere": (bayes.built_in("gaussian", {"covariance": "EII"}), ROWS, {}),
    "one weight held": ("gaussian", WAITS, {"fixed": {"weights": np.array([NAN, 0.2, NAN])}}),
    "all weights held": ("gaussian", WAITS, {"fixed": {"weights": np.array([0.5, 0.2, 0.3])}}),
    "a mean held": ("gaussian", ROWS, {"fixed": {"means": np.array([[NAN, NAN], [1, 1], [NAN, NAN]])}}),
    "a covariance held": (
        "gaussian",
        ROWS,
        {"fixed": {"covariances": np.array([NAN, 1, NAN])[:, None, None] * (np.eye(2) + 1)}},
    ),
    "categorical": (CATEGORICAL, CELLS, {"counts": np.array([1.0, 20, 3, 9, 2])}),
    "categorical, a column held": (
        CATEGORICAL,
        CELLS,
        {"fixed": {"probs:b": np.array([[1, 0], [NAN] * 2, [NAN] * 2])}},
    ),
}


@pytest.mark.parametrize(("family", "rows", "options"), CASES.values(), ids=CASES)
def test_sweeps_follow_pymcs_density(family, rows, options):
    family = bayes.built_in(family, {}) if isinstance(family, str) else family
    mixture = bayes.Mixture(family, np.array(rows, float), 3, **options)
    assert discrepancy(mixture, sweeps(mixture, np.random.default_rng(0))) < 4.5


@pytest.mark.parametrize(
    "change",
    [
        {"covariances": {"df": DF + 1, "scale": SCALE}},
        {"weights": {"concentration": [2, 4]}},
        {"means": {"mean": 0.3, "sd": 0.8}},
    ],
    ids=["df", "concentration", "sd"],
)
def test_the_check_finds_sweeps_of_a_slightly_different_posterior(change):
    right, wrong = (
        bayes.Mixture(bayes.built_in("gaussian", {}), ROWS, 2, prior=own) for own in (PRIOR, PRIOR | change)
    )
    assert discrepancy(right, sweeps(wrong, np.random.default_rng(0), 1000)) > stein.MOST_ERRORS


def test_sweeps_that_fail_the_check_give_way_to_pymcs_own_kernels(monkeypatch):
    mixture = bayes.Mixture(
        bayes.built_in("poisson", {}), np.array([1, 2, 4, 7]), 1, prior={"rate": {"shape": 2, "rate": 3}}
    )
    gibbs = mixture.gibbs()
    twice_the_rows = replace(gibbs, mixing=gibbs.mixing._replace(counts=2 * gibbs.mixing.counts))
    monkeypatch.setattr(mixture, "gibbs", lambda: twice_the_rows)
    rng = np.random.default_rng(0)
    chains = next(bayes.rounds(mixture, bayes.find_modes(mixture, rng), mixture.labellings, rng, 1000))
    rates = chains.draws["rate"][..., 0]
    assert (chains.gibbs_was_refused, "gibbs" in chains.kernels) == (True, False)
    assert abs(rates.mean() - 16 / 7) < 4 * array_stats.mcse(rates)


@pytest.mark.parametrize("count", [1, 8, 9, 100, 10**14])
def test_allocations_are_multinomial(count):
    chances, n = np.array([0.2, 0.0, 0.7, 0.1]), 20_000
    with np.errstate(divide="ignore"):
        log_terms = np.repeat(np.log(chances)[:, None] - 700, n, axis=1)
    allocated = np.empty(log_terms.shape)
    allocate(log_terms, np.full(n, float(count)), allocated, np.random.default_rng(0))
    variances = count * chances * (1 - chances)
    assert (allocated.sum(0) == count).all()
    assert (np.abs(allocated.mean(1) - count * chances) <= 4 * np.sqrt(variances / n)).all()
    assert allocated.var(1) == pytest.approx(variances, rel=0.07)


@pytest.mark.parametrize("shape", [0.05, 0.9, 1.0, 40.0])
def test_log_gamma_variates(shape):
    rng = np.random.default_rng(0)
    assert stats.kstest([log_gamma(shape, rng) for _ in range(5000)], stats.loggamma(shape).cdf).pvalue > 1e-3
