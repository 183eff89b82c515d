"""Families that give only their parameters, log-density and a way to simulate."""

import json
from dataclasses import dataclass

import dask.array
import numpy as np
import pytest
from scipy import optimize, special, stats

import em


class Normal(em.Family):
    parameters = (em.Real("mu"), em.Positive("sd"))

    def log_density(self, x, mu, sd):
        return -(((x - mu) / sd) ** 2) / 2 - np.log(sd) - np.log(2 * np.pi) / 2

    def simulate(self, rng, size, mu, sd):
        return rng.normal(mu, sd, size)


class Lognormal(Normal):
    name = "lognormal"

    def log_density(self, x, mu, sd):
        return super().log_density(np.log(x), mu, sd) - np.log(x)

    def simulate(self, rng, size, mu, sd):
        return rng.lognormal(mu, sd, size)


class Weibull(em.Family):
    parameters = (em.Positive("scale"), em.Positive("shape"))

    def log_density(self, x, scale, shape):
        return stats.weibull_min.logpdf(x, shape, scale=scale)

    def simulate(self, rng, size, scale, shape):
        return scale * rng.weibull(shape, size)


class Gamma(em.Family):
    """With a large shape, the two parameters trade off along a narrow ridge, and the formula loses digits."""

    parameters = (em.Positive("scale"), em.Positive("shape"))

    def log_density(self, x, scale, shape):
        return stats.gamma.logpdf(x, shape, scale=scale)

    def simulate(self, rng, size, scale, shape):
        return rng.gamma(shape, scale, size)


class Poisson(em.Family):
    parameters = (em.Positive("rate"),)

    def log_density(self, x, rate):
        return special.xlogy(x, rate) - rate - special.gammaln(x + 1)

    def simulate(self, rng, size, rate):
        return rng.poisson(rate, size)


@dataclass(frozen=True)
class Coins(em.Family):
    tosses: int = 10
    parameters = (em.Probability("p"),)

    def log_density(self, x, p):
        return stats.binom.logpmf(x, self.tosses, p)

    def simulate(self, rng, size, p):
        return rng.binomial(self.tosses, p, size)


class Student(em.Family):
    """The plain formula, which loses all its digits as `nu` grows."""

    parameters = (em.Real("mu"), em.Positive("sd"), em.Positive("nu"))

    def log_density(self, x, mu, sd, nu):
        constant = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(nu * np.pi) / 2
        return constant - np.log(sd) - (nu + 1) / 2 * np.log1p(((x - mu) / sd) ** 2 / nu)

    def simulate(self, rng, size, mu, sd, nu):
        return mu + sd * rng.standard_t(nu, size)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e8)])
def test_a_normal_equals_the_built_in_one_in_any_units(dataset, unit, offset):
    x = dataset("faithful")["waiting"].to_numpy() * unit + offset
    ours, built_in = em.fit(x, Normal(), 2), em.fit(x, em.Gaussian(), 2)
    sds = np.sqrt(built_in.parameters["covariances"].ravel())
    assert ours.log_likelihood == pytest.approx(built_in.log_likelihood, abs=1e-6)
    assert (ours.n_parameters, ours.causes) == (5, [])
    np.testing.assert_allclose(ours.parameters["sd"], sds, rtol=1e-5)
    for errors, expected in [
        (ours.standard_errors, built_in.standard_errors),
        (ours.uncertainty.sandwich, built_in.uncertainty.sandwich),
    ]:
        np.testing.assert_allclose(errors["weights"], expected["weights"], rtol=2e-3)
        np.testing.assert_allclose(errors["mu"], expected["means"].ravel(), rtol=2e-3)
        np.testing.assert_allclose(errors["sd"], expected["covariances"].ravel() / (2 * sds), rtol=2e-3)


def test_a_lognormal_is_a_normal_of_the_logarithms(two_groups):
    ours, of_logs = em.fit(np.exp(2 * two_groups), Lognormal(), 2), em.fit(2 * two_groups, em.Gaussian(), 2)
    assert ours.log_likelihood == pytest.approx(of_logs.log_likelihood - 2 * two_groups.sum(), abs=1e-6)
    np.testing.assert_allclose(ours.standard_errors["mu"], of_logs.standard_errors["means"].ravel(), rtol=1e-4)


@pytest.mark.parametrize("shape", [0.4, 3, 300])
def test_the_m_step_solves_the_weibulls_own_equation(shape):
    rng = np.random.default_rng(0)
    x, responsibilities = 1e4 * rng.weibull(shape, 200), rng.dirichlet([1, 1], 200)
    found, logs = em.m_step(x, Weibull(), responsibilities), np.log(x / 1e4)
    for c, r in enumerate(responsibilities.T):

        def profile_score(k, r=r):
            return 1 / k + np.average(logs, weights=r) - np.average(logs, weights=r * np.exp(k * logs))

        exact = optimize.brentq(profile_score, shape / 2, 2 * shape, xtol=1e-14)
        assert found["shape"][c] == pytest.approx(exact, rel=1e-7)
        scale = 1e4 * np.average(np.exp(exact * logs), weights=r) ** (1 / exact)
        assert found["scale"][c] == pytest.approx(scale, rel=1e-7 / min(shape, 1))


@pytest.mark.parametrize("shape", [3, 100, 3000, 30_000])
def test_a_gamma_has_its_exact_estimates_and_errors_on_a_narrow_ridge(shape):
    groups = np.random.default_rng(0).gamma(shape, [[1.0], [1000.0]], (2, 150))
    fit = em.fit(groups.ravel(), Gamma(), 2)
    for c, x in enumerate(groups):
        spread = -np.log(x / x.mean()).mean()
        exact = optimize.brentq(lambda a, spread=spread: np.log(a) - special.digamma(a) - spread, 1, 1e6)
        error = (len(x) * (special.polygamma(1, exact) - 1 / exact)) ** -0.5
        assert fit.parameters["shape"][c] == pytest.approx(exact, abs=1e-3 * error)
        assert fit.standard_errors["shape"][c] == pytest.approx(error, rel=0.02)


@pytest.mark.parametrize("decimals", [4, 6, 8, 10])
def test_a_log_density_with_few_digits_has_right_errors_or_none(two_groups, decimals):
    rounded = variant(log_density=lambda self, x, mu, sd: Normal().log_density(x, mu, sd).round(decimals))
    exact = em.fit(two_groups, Normal(), 2)
    fit = em.fit(two_groups, rounded, 2, start=exact.parameters, max_iter=20)
    if fit.uncertainty.note:
        assert decimals < 8
        assert "too rough" in fit.uncertainty.note
    else:
        np.testing.assert_allclose(fit.standard_errors["sd"], exact.standard_errors["sd"], rtol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_kink_gives_no_standard_errors(seed):
    laplace = variant(log_density=lambda self, x, mu, sd: -np.abs(x - mu) / sd - np.log(2 * sd))
    groups = np.random.default_rng(seed).laplace([[0], [12]], 1, (2, 51))
    fit = em.fit(groups.ravel(), laplace, 2, start={"mu": np.median(groups, 1), "sd": [1, 1]})
    assert "too rough" in fit.uncertainty.note


def test_a_scale_that_is_declared_real_does_not_make_the_family_discrete():
    assert not variant(parameters=(em.Real("mu"), em.Real("sd"))).discrete


def test_counts_reach_the_built_in_maximum_on_a_long_ridge(dataset):
    ours, built_in = (em.fit(dataset("london_deaths"), f, 2, counts="days") for f in (Poisson(), em.Poisson()))
    assert ours.log_likelihood == pytest.approx(built_in.log_likelihood, abs=1e-6)
    np.testing.assert_allclose(ours.standard_errors["rate"], built_in.standard_errors["rate"], rtol=1e-3)


@pytest.mark.parametrize(
    ("family", "built_in", "fixed"),
    [
        (Poisson(), em.Poisson(), None),
        (Poisson(), em.Poisson(), {"rate": [0, None]}),
        (Coins(), em.Binomial(10), None),
    ],
)
def test_a_spike_at_zero_is_a_boundary_and_no_collapse(family, built_in, fixed):
    x = np.r_[np.zeros(80), 1 + np.random.default_rng(0).binomial(9, 0.5, 120)]
    ours, expected = em.fit(x, family, 2, fixed=fixed), em.fit(x, built_in, 2, fixed=fixed)
    assert ours.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-4)
    assert ours.causes == expected.causes
    np.testing.assert_allclose(ours.standard_errors["weights"], expected.standard_errors["weights"], rtol=1e-3)


def test_degrees_of_freedom_that_run_off_are_a_boundary_and_gain_nothing_from_rounding():
    x = np.random.default_rng(0).uniform(-1, 1, 400) + np.repeat([0, 8], 200)
    fit, normal = em.fit(x, Student(), 2), em.fit(x, em.Gaussian(), 2)
    assert normal.log_likelihood - 1e-3 < fit.log_likelihood < normal.log_likelihood + 1e-5
    assert fit.causes == ["boundary"]
    assert np.isnan(fit.standard_errors["nu"]).all()
    np.testing.assert_allclose(fit.standard_errors["mu"], normal.standard_errors["means"].ravel(), rtol=1e-3)


@pytest.mark.parametrize("family", [Normal(), Weibull()])
def test_a_component_on_ties_is_rejected_with_its_cause(family):
    x = np.r_[np.full(30, 50.0), np.random.default_rng(0).normal(10, 1, 70)]
    fit = em.fit(x, family, 2)
    highest = max(fit.optima, key=lambda optimum: optimum.log_likelihood)
    assert highest.log_likelihood > fit.log_likelihood
    assert "30 rows and collapses to zero variance. The cause is 50 in rows 1, 2, 3" in highest.degenerate


def test_a_rare_group_inside_a_large_one_is_found():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=2000), rng.normal(0.7, 0.002, 25)]
    assert em.fit(x, Normal(), 2).parameters["mu"][1] == pytest.approx(0.7, abs=0.002)


def test_blanks_chunks_and_many_rows_change_nothing():
    x = np.random.default_rng(0).normal(np.repeat([0.0, 6.0], 40_000))
    x[::50] = np.nan
    expected = em.fit(x, em.Gaussian(), 2).log_likelihood
    assert em.fit(x, Normal(), 2).log_likelihood == pytest.approx(expected, abs=1e-5)
    chunked = em.fit(dask.array.from_array(x, 30_000), Normal(), 2, start={"mu": [0, 6], "sd": [1, 1]})
    assert chunked.log_likelihood == pytest.approx(expected, abs=1e-5)


def test_the_bootstrap_matches_the_standard_errors(two_groups):
    fit = em.fit(two_groups, Normal(), 2)
    np.testing.assert_allclose(em.bootstrap(fit, 50).standard_errors["mu"], fit.standard_errors["mu"], rtol=0.35)


@pytest.mark.parametrize(
    ("family", "bad", "message"),
    [
        (Weibull(), -1, "'-1' has no finite density in the weibull family"),
        (Weibull(), 0, "'0' has no finite density"),
        (Lognormal(), 0, "'0' has no finite density"),
        (Coins(), 11, "'11' has no finite density"),
        (Poisson(), 2.5, "'2.5' is not a whole number"),
    ],
)
def test_a_row_outside_the_support_is_named(family, bad, message):
    with pytest.raises(em.InputError, match=f"row 3, column 'x': {message}"):
        em.fit([1, 2, bad, 7, 8, 9, 3], family, 2)


def variant(**members):
    return type("Variant", (Normal,), members)()


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (Normal, r"write Normal\(\)"),
        (type("Bare", (em.Family,), {})(), "must define `parameters`"),
        (type("Mute", (em.Family,), {"parameters": Normal.parameters})(), "must define `simulate"),
        (variant(parameters=em.Real("mu")), "must be a tuple"),
        (variant(parameters=(em.Real("mu"), em.Positive("mu"))), "cannot have the parameter 'mu'"),
        (variant(parameters=(em.Real("weights"),)), "cannot have the parameter 'weights'"),
        (variant(parameters=(em.Real("mu"), em.Positive("sd", shared=True))), "needs an M-step of its own"),
        (variant(log_density=lambda self, x, mu, sd: np.sum(x - mu)), "must broadcast"),
        (variant(log_density=lambda self, x, mu, sd: stats.norm.pdf(x, mu, sd)), "must give the logarithm"),
        (variant(simulate=lambda self, rng, size, mu, sd: rng.normal(mu, sd)), "was asked to simulate"),
    ],
)
def test_a_badly_written_family_is_refused_with_its_fault(two_groups, family, message):
    with pytest.raises(em.InputError, match=message):
        em.fit(two_groups, family, 2)


def test_a_family_with_its_own_constructor_is_bound_and_left_unchanged(two_groups, tmp_path):
    class Shifted(Normal):
        def __init__(self, shift):
            self.shift = shift

        def log_density(self, x, mu, sd):
            return super().log_density(x - self.shift, mu, sd)

    family = Shifted(100)
    fit = em.fit(two_groups, family, 2)
    assert fit.parameters["mu"] == pytest.approx([-100, -94], abs=0.2)
    assert family.columns == ()
    em.save(fit, tmp_path / "fit.json")
    assert em.load(tmp_path / "fit.json", Shifted(100)).density([3]) == fit.density([3])
    with pytest.raises(em.InputError, match=r"has the options {'shift': 100}, not {'shift': 0}"):
        em.load(tmp_path / "fit.json", Shifted(0))


def test_loading_needs_the_same_family_and_imports_nothing(tmp_path):
    fit, path = em.fit([0, 1, 1, 8, 9, 10], Coins(), 2), tmp_path / "fit.json"
    em.save(fit, path)
    assert em.load(path, Coins()).density([3]) == fit.density([3])
    for family, message in [
        (None, "'coins' is not built in; in Python, pass its object as `family`"),
        (Coins(12), "has the options {'tosses': 10}, not {'tosses': 12}"),
        (Poisson(), "stored with the family 'coins'"),
    ]:
        with pytest.raises(em.InputError, match=message):
            em.load(path, family)
    path.write_text(path.read_text().replace('"coins"', '"antigravity.fly"'))
    with pytest.raises(em.InputError, match="not built in"):
        em.load(path)


def test_a_built_in_name_does_not_make_a_family_built_in(tmp_path):
    em.save(em.fit([0, 1, 1, 8, 9, 10], Poisson(), 2), tmp_path / "fit.json")
    assert json.loads((tmp_path / "fit.json").read_text())["fit"]["model"]["family"] == "poisson"
    for family in (None, em.Poisson()):
        with pytest.raises(em.InputError):
            em.load(tmp_path / "fit.json", family)
