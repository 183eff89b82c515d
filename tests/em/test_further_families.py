"""The t, the negative binomial, the gamma, the lognormal and bags of several colours. The contract has the rest."""

import numpy as np
import pytest
from scipy import stats

import comparisons
import em


@pytest.mark.parametrize(
    ("name", "family", "k", "maximum", "n_parameters"),
    [
        ("heavy_tails", em.Student(), 2, -2342.961893, 13),
        ("overdispersed", em.NegativeBinomial(), 2, -5230.118347, 5),
        ("marbles", em.Multinomial(), 3, -2030.723251, 11),
    ],
)
def test_the_maxima_of_scipys_likelihoods(dataset, name, family, k, maximum, n_parameters):
    fit = em.fit(dataset(name), family, k)
    assert (fit.log_likelihood, fit.n_parameters, fit.causes) == (pytest.approx(maximum, abs=1e-5), n_parameters, [])


def test_a_lognormal_mixture_is_a_gaussian_one_of_the_logarithms(two_groups):
    fit, of_logs = em.fit(np.exp(two_groups), em.LogNormal(), 2), em.fit(two_groups, em.Gaussian(), 2)
    assert fit.log_likelihood == pytest.approx(of_logs.log_likelihood - two_groups.sum(), abs=1e-6)
    np.testing.assert_allclose(fit.standard_errors["log_mean"], of_logs.standard_errors["means"].ravel(), rtol=1e-3)


@pytest.mark.parametrize("shape", [0.05, 3, 1e4, 1e8])
def test_one_gamma_is_scipys(shape):
    x = np.random.default_rng(0).gamma(shape, 7, 500)
    found, _, scale = stats.gamma.fit(x, floc=0)
    fit = em.fit(x, em.Gamma(), 1).parameters
    np.testing.assert_allclose([fit["mean"][0], fit["shape"][0]], [found * scale, found], rtol=1e-5)


@pytest.mark.parametrize("n", [200, 100_000])
def test_light_tails_make_a_t_normal(n):
    x = np.random.default_rng(0).uniform(size=(n, 2)) + 5 * (np.arange(n) % 2)[:, None]
    fit = em.fit(x, em.Student(), 2)
    assert fit.log_likelihood == pytest.approx(em.fit(x, em.Gaussian(), 2).log_likelihood, abs=1e-6)
    assert (fit.converged, fit.causes) == (True, ["boundary"])
    assert "df[1] (infinite: that component is normal)" in fit.findings[0].message
    assert np.isfinite(fit.standard_errors["means"]).all()


def test_a_narrow_group_of_counts_is_poisson_and_both_sides_agree(mixcheck, tmp_path):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.binomial(10, 0.4, 3000), rng.negative_binomial(5, 0.05, 3000)])
    np.savetxt(tmp_path / "x.csv", x, "%d", header="visits", comments="")
    run = mixcheck("compare", "x.csv", "--family", "negative-binomial", "--no-posterior")
    assert run.out.startswith("EM result CONFIRMED")
    assert next(line for line in run.out.splitlines() if line.startswith("shape[1]")).split()[1] == "Poisson"


def test_a_start_at_infinity_comes_back(dataset):
    fit = em.fit(dataset("heavy_tails"), em.Student(), 2, start={"means": [[0, 0], [4, 3]], "df": [1e15, 1e15]})
    assert fit.log_likelihood == pytest.approx(-2342.961893, abs=1e-5)


def test_fixed_degrees_of_freedom_give_a_cauchy(two_groups):
    fit = em.fit(two_groups, em.Student(), 1, fixed={"df": [1]})
    assert fit.n_parameters == 2
    assert fit.log_likelihood == pytest.approx(stats.cauchy.logpdf(two_groups, *stats.cauchy.fit(two_groups)).sum())


def test_two_colours_are_a_binomial():
    red = np.random.default_rng(0).binomial(12, np.repeat([0.2, 0.7], 100))
    bags, coins = em.fit({"red": red, "blue": 12 - red}, em.Multinomial(), 2), em.fit(red, em.Binomial(12), 2)
    assert bags.log_likelihood == pytest.approx(coins.log_likelihood)
    np.testing.assert_allclose(bags.standard_errors["probs"][:, 0], coins.standard_errors["p"], rtol=1e-4)


@pytest.mark.parametrize(
    ("colours", "draws", "k"), [(4, 1, 2), (4, 2, 2), (3, 3, 3), (3, 3, 4), (3, 4, 5), (2, 3, 2), (2, 4, 3), (5, 3, 7)]
)
def test_bags_are_identifiable_where_the_moments_have_full_rank(colours, draws, k):
    rng = np.random.default_rng(0)
    bags, directions = rng.normal(size=(k, colours)), rng.normal(size=(200, colours))
    jacobian = ((directions @ bags.T)[:, :, None] ** (draws - 1) * directions[:, None]).reshape(200, -1)
    fit = em.fit(rng.multinomial(draws, np.ones(colours) / colours, 300), em.Multinomial(), k, start={}, max_iter=0)
    assert fit.identifiable == (np.linalg.matrix_rank(jacobian) == k * colours)


@pytest.mark.parametrize(
    ("x", "family", "message"),
    [
        ({"red": [1, 2, 3], "blue": [2, None, 1]}, em.Multinomial(), "write 0 for none"),
        ({"red": [1, 2, 3]}, em.Multinomial(), "two or more colours"),
        ({"red": [1, 2, 3], "blue": [3, 2, 2]}, em.Multinomial(4), "do not add up to 4"),
        ({"a": [1, 2, 3, 0, 5, 2], "b": [4, 1, 1, 2, 0, 7], "all": [5, 3, 4, 2, 5, 9]}, em.Multinomial(), "the total"),
        ([1.5, 0, 2], em.Gamma(), "needs values above 0"),
        ([1.5, -1, 2], em.LogNormal(), "negative"),
        ([1.5, 1, 2], em.NegativeBinomial(), "not a whole number"),
    ],
)
def test_bad_input_is_named(x, family, message):
    with pytest.raises(em.InputError, match=message):
        em.fit(x, family, 2)


def test_select_compares_families_on_one_scale_and_no_others(dataset, mixcheck, data_folder):
    run = mixcheck("select", data_folder / "overdispersed.csv", "--family", "poisson,negative-binomial", "-k", "1-3")
    assert "choose K = 2 (negative-binomial)" in run.out
    best = comparisons.select(dataset("heavy_tails"), [em.Gaussian(), em.Student()], [2, 3]).best
    assert (best.model.family.name, best.model.k) == ("student", 2)
    x = np.random.default_rng(0).lognormal(0, 1, 2000)
    assert (
        comparisons.select(x, [em.Exponential(), em.Gamma(), em.LogNormal()], [1]).best.model.family.name == "lognormal"
    )
    with pytest.raises(em.InputError, match="same data on the same scale"):
        comparisons.select(x, [em.Gaussian(), em.Gamma()])


def test_a_t_that_peaks_on_one_row_by_losing_its_degrees_of_freedom_is_degenerate():
    x = np.random.default_rng(0).standard_t(3, (100, 4))
    start = {"weights": [0.01, 0.99], "means": [x[0], np.zeros(4)], "covariances": np.eye(4), "df": [1e-6, 3]}
    assert em.fit(x, em.Student("tied"), 2, start=start).degenerate


def test_a_gamma_on_ties_collapses():
    x = np.concatenate([np.full(5, 39.0), np.arange(100.0, 140)])
    assert em.fit(x, em.Gamma(), 2, start={"mean": [39.1, 120], "shape": [1e4, 100]}).degenerate


def test_a_t_has_errors_in_columns_that_are_nearly_one():
    x = np.random.default_rng(0).standard_t(5, (200, 2))
    mixing = np.array([[1, 0], [1, 0.01]])
    plain, mixed = (em.fit(own, em.Student(), 1).standard_errors for own in (x, x @ mixing.T))
    assert mixed["df"] == pytest.approx(plain["df"], rel=1e-3)
    assert mixed["means"][0, 0] == pytest.approx(plain["means"][0, 0], rel=1e-3)


def test_a_zero_inflated_negative_binomial_has_three_parameters():
    x = np.concatenate([np.zeros(100), np.random.default_rng(0).negative_binomial(3, 0.3, 300)])
    fit = em.fit(x, em.NegativeBinomial(), 2, fixed={"mean": [0, None]})
    assert (fit.n_parameters, fit.uncertainty.note) == (3, None)
    given = fit.parameters | {"shape": [1, fit.parameters["shape"][1]]}
    report = comparisons.audit(x, given, em.NegativeBinomial(), fixed={"mean": [0, None]}, posterior=False)
    assert report.verdict.em == "confirmed"


def test_infinity_can_be_given_and_is_no_number_to_the_bootstrap():
    x = np.random.default_rng(0).binomial(40, 0.1, 100)
    fit = em.fit(x, em.NegativeBinomial(), 1, start={"shape": [np.inf]})
    resampled = em.bootstrap(fit, 20)
    assert np.isnan(resampled.standard_errors["shape"]) and np.isinf(resampled.upper["shape"])
    given = {"weights": [1], "mean": [x.mean()], "shape": [np.inf]}
    assert comparisons.audit(x, given, em.NegativeBinomial(), posterior=False).verdict.em == "confirmed"
