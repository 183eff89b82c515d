import numpy as np
import pytest
from scipy import stats

import comparisons
import em


def test_equal_means_with_different_spreads_are_told_apart():
    x = np.random.default_rng(0).normal(0, np.repeat([1, 5], 300))
    report = comparisons.compare(x, em.Gaussian(), 2)
    variances = np.sort(report.posterior.mean["covariances"].ravel())
    assert (report.verdict.posterior, report.label_switching.method) == ("agrees", "stephens")
    assert variances == pytest.approx([1, 25], rel=0.3)
    assert report.label_switching.agreement["order"] < 0.9


def test_groups_that_differ_only_in_the_second_column():
    x = np.random.default_rng(0).normal(np.repeat([[0, -3], [0, 3]], 100, axis=0))
    report = comparisons.compare(x, em.Gaussian(), 2)
    assert report.label_switching.rhat_before > 1.5 > 1.01 > report.label_switching.rhat_after
    np.testing.assert_allclose(report.posterior.mean["means"], report.fit.parameters["means"], atol=0.02)


def test_iris_gets_a_verdict_and_its_modes(dataset):
    report = comparisons.compare(dataset("iris"), em.Gaussian(), 3)
    assert (report.verdict.em, report.verdict.posterior) == ("confirmed", "agrees")
    assert report.posterior.min_ess >= 400
    assert len(report.posterior.modes) > 1


def test_short_chains_are_extended_within_the_budget(two_groups, monkeypatch):
    extended = comparisons.compare(two_groups, em.Gaussian(), 2, draws=40)
    assert (extended.verdict.posterior, extended.posterior.sampled.rounds > 1) == ("agrees", True)
    monkeypatch.setattr("bayes.sampling.tuning.BUDGET", 0)
    cut = comparisons.compare(two_groups, em.Gaussian(), 2, draws=40)
    assert (cut.verdict.em, cut.verdict.posterior, cut.verdict.causes, cut.exit_status) == (
        "confirmed",
        "inconclusive",
        ["poor_mixing"],
        3,
    )
    assert "more `draws`, a firmer `prior`" in cut.findings[0].message


def test_a_firm_prior_differs_and_is_named(two_groups):
    report = comparisons.compare(two_groups, em.Gaussian(), 2, prior={"covariances": {"df": 200, "scale": 600}})
    assert (report.verdict.em, report.verdict.posterior, report.verdict.causes[0], report.exit_status) == (
        "confirmed",
        "differs",
        "prior",
        0,
    )


def test_pull_and_skew_are_those_of_the_conjugate_posterior():
    """Groups this far apart share no row, so each rate's posterior is Gamma(shape + sum, rate + rows)."""
    groups, shape, rate = np.array([[0, 1, 1, 2, 3], [58, 60, 61, 64, 67]]), 4, 0.5
    prior = {"rate": {"shape": shape, "rate": rate}}
    report = comparisons.compare(groups.ravel(), em.Poisson(), 2, prior=prior, order_by="rate")
    rows = [row for row in report.table if row.label.startswith("rate")]
    for row, group in zip(rows, groups, strict=True):
        exact = stats.gamma(shape + group.sum(), scale=1 / (rate + len(group)))
        mode = (shape + group.sum() - 1) / (rate + len(group))
        standard_error = exact.std() / np.sqrt(report.posterior.min_ess)
        assert row.prior_pull == pytest.approx(mode - group.mean(), abs=1e-4)
        assert row.skew == pytest.approx(exact.mean() - mode, abs=4 * standard_error)


def test_unequal_priors_are_not_permuted(two_groups):
    report = comparisons.compare(two_groups, em.Gaussian(), 2, prior={"means": {"mean": [6, 0], "sd": 1}})
    assert report.label_switching.chain_labellings == [[0, 1]] * 4
    assert report.fit.parameters["means"].ravel() == pytest.approx([6, 0], abs=0.2)
    assert report.verdict.posterior == "agrees"


def test_the_posterior_matches_numerical_integration():
    x, grid = np.array([0, 1, 1, 2, 7, 9, 12]), np.linspace(0.005, 30, 1500)
    options = {"fixed": {"weights": [0.5, 0.5]}, "prior": {"rate": {"shape": 2, "rate": 0.4}}, "order_by": "rate"}
    report = comparisons.compare(x, em.Poisson(), 2, **options)
    each, prior = stats.poisson.pmf(x[:, None], grid), stats.gamma.pdf(grid, 2, scale=2.5)
    density = np.triu((each[:, :, None] + each[:, None, :]).prod(0) * np.outer(prior, prior))
    exact = np.array([density.sum(1) @ grid, density.sum(0) @ grid]) / density.sum()
    assert (
        np.abs(report.posterior.mean["rate"] - exact)
        < 4 * report.posterior.sd["rate"] / np.sqrt(report.posterior.min_ess)
    ).all()


def test_a_run_repeats(two_groups):
    first, second = (comparisons.compare(two_groups, em.Gaussian(), 2, draws=300).to_dict() for _ in range(2))
    assert first == second
