"""Faults that other EM programs have, each as a small input and the right behaviour."""

import numpy as np
import pytest
from scipy import stats

import em
from comparisons.reports.text import fit_text

SLOW = {
    "london_deaths": (em.Poisson(), "days", {"weights": [0.3, 0.7], "rate": [1.0, 2.5]}, -1989.945859883, 1287),
    "saxony": (em.Binomial(12), "families", {"weights": [0.5, 0.5], "p": [0.4, 0.6]}, -12492.406222133, 3394),
}


@pytest.mark.parametrize("name", SLOW)
def test_slow_em_is_accelerated_and_not_stopped_early(name, dataset):
    family, counts, start, maximum, plain_iterations = SLOW[name]
    fast = em.fit(dataset(name), family, 2, counts=counts, start=start)
    plain = em.fit(dataset(name), family, 2, counts=counts, start=start, accelerate=False, tol=1e-10)
    assert maximum - fast.log_likelihood < 1e-6
    assert np.argmax(np.array(plain.history) > maximum - 1e-6) == pytest.approx(plain_iterations, abs=2)
    assert 30 * fast.n_passes <= plain_iterations


@pytest.mark.parametrize("gap", [0, 1e-6, 1e-3, 0.05])
def test_a_saddle_is_escaped_or_named(two_groups, gap):
    start = {"means": two_groups.mean() + np.array([-gap, gap]), "variances": [two_groups.var()] * 2}
    best = em.fit(two_groups, em.Gaussian(), 2).log_likelihood
    assert em.fit(two_groups, em.Gaussian(), 2, start=start).log_likelihood == pytest.approx(best, abs=1e-6)
    plain = em.fit(two_groups, em.Gaussian(), 2, start=start, accelerate=False)
    assert (plain.causes, plain.converged) == (["saddle"], False)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "structure", "k", "maximum"),
    [
        ("galaxies", "full", 3, -769.615160842),
        ("galaxies", "full", 4, -763.889696637),
        ("galaxies", "tied", 4, -774.158262916),
        ("faithful", "tied", 3, -1126.315927823),
        ("iris", "full", 3, -180.185477131),
        ("iris", "diag", 3, -306.860460506),
        ("penguins", "full", 3, -5150.688084348),
        ("airquality", "full", 1, -2326.697382798),
        ("airquality", "full", 2, -2273.514600441),
    ],
)
def test_the_search_finds_the_published_maximum(dataset, name, structure, k, maximum, seed):
    assert em.fit(dataset(name), em.Gaussian(structure), k, seed=seed).log_likelihood == pytest.approx(
        maximum, abs=1e-6
    )


def test_distinct_optima_are_listed_with_their_hits(dataset):
    optima = em.fit(dataset("iris"), em.Gaussian("diag"), 3).optima
    assert [optimum.log_likelihood for optimum in optima[:2]] == pytest.approx([-306.860461, -307.177572], abs=1e-3)
    assert min(optima[0].hits, optima[1].hits) > 1


@pytest.mark.parametrize("structure", ["full", "tied", "diag"])
def test_a_columns_units_change_nothing(two_groups, structure):
    noise = np.random.default_rng(1).normal(size=400)
    narrow, wide = (em.fit(np.c_[two_groups, noise * sd], em.Gaussian(structure), 2) for sd in (1, 100))
    np.testing.assert_allclose(wide.responsibilities(), narrow.responsibilities(), atol=1e-6)
    assert wide.parameters["means"][:, 0] == pytest.approx([0, 6], abs=0.3)


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e-60, 0), (1e60, 0), (1, 1e8)])
def test_scale_and_offset_move_the_fit_and_nothing_else(two_groups, scale, shift):
    plain, moved = (em.fit(x, em.Gaussian(), 2) for x in (two_groups, two_groups * scale + shift))
    np.testing.assert_allclose((moved.parameters["means"] - shift) / scale, plain.parameters["means"], atol=1e-6)
    np.testing.assert_allclose(moved.parameters["covariances"] / scale**2, plain.parameters["covariances"], rtol=1e-6)
    np.testing.assert_allclose(moved.standard_errors["means"] / scale, plain.standard_errors["means"], rtol=1e-4)
    assert moved.log_likelihood + 400 * np.log(scale) == pytest.approx(plain.log_likelihood, abs=1e-5)


def test_float32_is_fitted_in_float64(two_groups):
    single = (two_groups + 1e4).astype(np.float32)
    np.testing.assert_array_equal(
        em.fit(single, em.Gaussian(), 2).point, em.fit(single.astype(float), em.Gaussian(), 2).point
    )


def test_a_spike_never_wins():
    """No sound maximum is as high as the tied one, so that is shown, and the fit says why."""
    x = np.r_[np.random.default_rng(0).normal(size=100), [5.0] * 3]
    fit = em.fit(x, em.Gaussian(), 2)
    assert fit.parameters["covariances"].min() > 0.5
    assert fit.log_likelihood == pytest.approx(em.fit(x, em.Gaussian("tied"), 2).log_likelihood)
    assert (fit.degenerate, "5 in rows 101, 102, 103" in fit.findings[0].message) == (True, True)
    spike = em.fit(x, em.Gaussian(), 2, start={"means": [0, 5], "variances": [1, 0.1]})
    assert spike.degenerate


def test_a_real_group_of_three_rows_stands(dataset):
    fit = em.fit(dataset("galaxies"), em.Gaussian(), 3)
    assert (round(82 * fit.parameters["weights"].min()), fit.causes) == (3, [])


def test_a_thin_five_row_maximum_is_spurious(dataset):
    start = {"weights": [0.085, 0.062, 0.816, 0.037], "means": [9710, 20187, 21490, 33044], "sds": [420, 20, 2250, 920]}
    fit = em.fit(dataset("galaxies"), em.Gaussian(), 4, start=start)
    assert (fit.log_likelihood, fit.degenerate) == (pytest.approx(-763.287433, abs=1e-4), True)


def test_a_spike_on_many_ties_is_degenerate(two_groups):
    x = np.r_[two_groups.round(1), [3.0] * 42]
    assert em.fit(x, em.Gaussian(), 3, start={"means": [0, 3, 6], "sds": [1, 0.02, 1]}).degenerate
    assert em.fit(x, em.Gaussian(), 3).parameters["covariances"].min() > 1e-3


def test_when_every_fit_is_degenerate_it_says_what_to_do():
    fit = em.fit([1, 1, 1, 2, 2, 2, 3, 3, 3], em.Gaussian(), 3)
    assert fit.degenerate
    assert "smaller K or a tied covariance" in fit.findings[0].message


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rows", [40, 50, 100])
def test_clear_groups_in_twelve_columns_come_back(rows, seed):
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(3), rows)
    x = 5 * np.eye(12)[groups] + rng.normal(size=(3 * rows, 12))
    table = stats.contingency.crosstab(groups, em.fit(x, em.Gaussian(), 3).assignments()).count
    assert table.max(0).sum() >= 0.95 * len(x)


def test_equal_bags_never_separate():
    fit = em.fit([1, 0, 1, 1, 0, 0, 0], em.Binomial(), 2, start={"p": [0.5, 0.5]})
    assert fit.parameters["p"] == pytest.approx([3 / 7, 3 / 7])
    assert any("equal components never separate" in finding.message for finding in fit.findings)


def test_a_count_of_zero_is_no_row(two_groups):
    with_outlier = em.fit(np.r_[two_groups, 1e6], em.Gaussian(), 2, counts=[1] * 400 + [0])
    without = em.fit(two_groups, em.Gaussian(), 2)
    assert (with_outlier.log_likelihood, with_outlier.bic) == (without.log_likelihood, without.bic)


def test_blank_rows_and_cells_are_counted(dataset):
    x = np.r_[dataset("airquality").to_numpy(), np.full((2, 4), np.nan)]
    fit = em.fit(x, em.Gaussian(), 1)
    assert (fit.usage.blank_rows, fit.usage.blank_cells, fit.usage.n_observations) == (2, 44, 153)
    assert fit.log_likelihood == pytest.approx(-2326.697382798, abs=1e-6)
    assert "2 blank rows" in fit_text(fit)


def test_fixed_means_stay_and_variances_are_about_them(two_groups):
    fit = em.fit(two_groups, em.Gaussian(), 2, fixed={"means": [0.5, 5.5]}, tol=1e-12)
    shares = fit.responsibilities()
    about_fixed = (shares * (two_groups[:, None] - [0.5, 5.5]) ** 2).sum(0) / shares.sum(0)
    assert fit.parameters["means"].ravel().tolist() == [0.5, 5.5]
    assert fit.parameters["covariances"].ravel() == pytest.approx(about_fixed)
    assert fit.n_parameters == 3
    assert np.isnan(fit.standard_errors["means"]).all()


@pytest.mark.parametrize("max_iter", [0, 1, 3, 1000])
def test_the_likelihood_is_the_total_at_the_returned_parameters(two_groups, max_iter):
    fit = em.fit(two_groups, em.Gaussian(), 2, start={"means": [1, 2]}, max_iter=max_iter)
    w, means, variances = fit.point.T
    assert fit.log_likelihood == pytest.approx(
        np.log(stats.norm.pdf(two_groups[:, None], means, variances**0.5) @ w).sum(), rel=1e-12
    )
    assert fit.converged == (max_iter == 1000)


@pytest.mark.parametrize(("structure", "n"), [("full", 44), ("tied", 24), ("diag", 26), ("spherical", 17)])
def test_parameters_are_counted_and_lower_bic_is_better(dataset, structure, n):
    fit = em.fit(dataset("iris"), em.Gaussian(structure), 3)
    assert fit.n_parameters == n
    assert fit.bic == pytest.approx(-2 * fit.log_likelihood + n * np.log(150))


def test_reports_say_that_a_variance_is_one(two_groups):
    text = fit_text(em.fit(3 * two_groups, em.Gaussian(), 2))
    assert float(
        next(line for line in text.splitlines() if line.startswith("variance[1]")).split()[1]
    ) == pytest.approx(9, rel=0.2)
