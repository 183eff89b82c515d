import numpy as np
import pytest
from scipy import stats

import em

# Inverse observed information, by Richardson differences and by R's symbolic derivatives.
PUBLISHED = [
    ("london_deaths", em.Poisson(), "days", {"weights": [0.194684] * 2, "rate": [0.35003, 0.250478]}),
    ("saxony", em.Binomial(12), "families", {"weights": [0.107176] * 2, "p": [0.0108903, 0.0252957]}),
    ("faithful", em.Gaussian(), None, {
        "means": [[0.0271084, 0.591874], [0.0314031, 0.456186]],
        "covariances": [[[0.010575, 0.166002], [0.166002, 4.85472]], [[0.0188719, 0.210418], [0.210418, 3.92514]]],
    }),
]  # fmt: skip


@pytest.mark.parametrize(("name", "family", "counts", "errors"), PUBLISHED)
def test_observed_information_errors(dataset, name, family, counts, errors):
    fit = em.fit(dataset(name), family, 2, counts=counts)
    for parameter, expected in errors.items():
        np.testing.assert_allclose(fit.standard_errors[parameter], expected, rtol=1e-4)


def test_sandwich_errors_are_the_robust_ones_and_flag_overdispersion():
    x = np.random.default_rng(0).negative_binomial(2, 0.2, 500)
    found = em.fit(x, em.Poisson(), 1).uncertainty
    assert found.observed["rate"] == pytest.approx(np.sqrt(x.mean() / 500))
    assert found.sandwich["rate"] == pytest.approx(stats.sem(x, ddof=0), rel=1e-4)
    assert found.disagreeing == ("rate[1]",)
    assert em.fit(np.random.default_rng(0).poisson(8, 500), em.Poisson(), 1).uncertainty.disagreeing == ()


def test_no_errors_on_a_boundary_but_for_the_rest(dataset):
    fit = em.fit(dataset("carcinoma"), em.Categorical(), 3)
    assert (fit.log_likelihood, fit.causes) == (pytest.approx(-293.704978781, abs=1e-6), ["boundary"])
    for column, probs in fit.parameters["probs"].items():
        np.testing.assert_array_equal(
            np.isnan(fit.standard_errors["probs"][column]), np.minimum(probs, 1 - probs) < 1e-6
        )


def test_no_errors_on_a_ridge():
    fit = em.fit([1, 0, 1, 1, 0], em.Binomial(), 2)
    assert np.isnan(fit.standard_errors["p"]).all()
    assert "not identifiable" in fit.uncertainty.note


def test_bootstrap_is_relabelled_and_agrees_with_the_information(two_groups):
    fit = em.fit(two_groups, em.Gaussian(), 2, order_by="-means")
    found = em.bootstrap(fit, 200)
    assert (found.replicates["means"][:, 0] > found.replicates["means"][:, 1]).all()
    assert found.failed == 0
    np.testing.assert_allclose(found.standard_errors["means"], fit.standard_errors["means"], rtol=4 / np.sqrt(2 * 200))


@pytest.mark.parametrize(("trials", "k", "fixed", "expected"), [
    (1, 1, None, True), (2, 2, None, False), (3, 2, None, True), (4, 3, None, False), (5, 3, None, True),
    (1, 2, {"weights": [0.5, 0.5]}, False), (2, 2, {"weights": [0.5, 0.5]}, True), (1, 2, {"p": [0.1, 0.9]}, True),
])  # fmt: skip
def test_binomial_identifiability(trials, k, fixed, expected):
    x = np.random.default_rng(0).integers(0, trials + 1, 100)
    assert em.fit(x, em.Binomial(trials), k, fixed=fixed).identifiable == expected


@pytest.mark.parametrize(("items", "levels", "k", "expected"), [
    (2, 2, 2, False), (3, 2, 2, True), (4, 2, 3, False), (5, 2, 3, True),
    (2, 5, 2, False), (3, 3, 3, True), (1, 4, 2, False),
])  # fmt: skip
def test_latent_class_identifiability_is_more_than_counting(items, levels, k, expected):
    x = np.random.default_rng(0).integers(0, levels, (300, items))
    assert em.fit(x, em.Categorical(), k, max_iter=5).identifiable == expected


def test_a_covariance_that_is_never_observed_is_not_identifiable():
    x = np.random.default_rng(0).normal(size=(100, 2))
    x[:50, 0] = x[50:, 1] = np.nan
    assert not em.fit(x, em.Gaussian(), 1).identifiable
    assert em.fit(x, em.Gaussian("diag"), 1).identifiable
