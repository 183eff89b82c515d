"""EM for the posterior's mode. The contract's cases hold it to PyMC's MAP in every family."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import comparisons
import em
from em.model import wishart

TIES = [5.0] * 6 + [9.0, 9.5, 10.2, 11.0]


@pytest.mark.parametrize(
    ("family", "prior", "mode"),
    [
        (em.Poisson(), {"rate": {"shape": 3, "rate": 2}}, (14 + 2) / (4 + 2)),
        (em.Exponential(), {"rate": {"shape": 3, "rate": 2}}, (4 + 2) / (14 + 2)),
        (em.Binomial(10), {"p": {"alpha": 4, "beta": 2}}, (14 + 3) / (40 + 4)),
    ],
)
def test_one_component_ends_at_the_conjugate_mode(family, prior, mode):
    fit = em.fit([1, 2, 4, 7], family, 1, prior=prior)
    assert fit.parameters[next(iter(prior))] == pytest.approx(mode, rel=1e-12)
    assert fit.log_likelihood == pytest.approx(em.log_likelihood([1, 2, 4, 7], family, fit.parameters))


@pytest.mark.parametrize("accelerate", [False, True])
def test_two_normals_end_at_the_mode_of_scipys_densities(accelerate):
    x = np.random.default_rng(0).normal(np.repeat([0.0, 4.0], [15, 45]))

    def objective(v):
        weights, variances = special.expit([v[0], -v[0]]), np.exp(v[3:])
        of_components = stats.norm.logpdf(v[1:3], 2, 0.5) + stats.invgamma.logpdf(variances, 5 / 2, scale=3 / 2)
        log_prior = stats.dirichlet.logpdf(weights, [9, 9]) + of_components.sum()
        return np.log(stats.norm.pdf(x[:, None], v[1:3], np.sqrt(variances)) @ weights).sum() + log_prior

    best = optimize.minimize(lambda v: -objective(v), [-1, 0, 4, 0, 0], method="BFGS", tol=1e-9).x
    prior = {"weights": {"concentration": 9}, "means": {"mean": 2, "sd": 0.5}, "covariances": {"df": 5, "scale": 3}}
    fit = em.fit(x, em.Gaussian(), 2, prior=prior, accelerate=accelerate, tol=1e-12)
    assert np.diff(fit.history).min() > -1e-10
    assert fit.history[-1] == pytest.approx(fit.objective)
    np.testing.assert_allclose(fit.parameters["weights"][0], special.expit(best[0]), atol=1e-4)
    np.testing.assert_allclose(fit.parameters["means"].ravel(), best[1:3], atol=1e-4)
    np.testing.assert_allclose(fit.parameters["covariances"].ravel(), np.exp(best[3:]), rtol=1e-4)


def test_where_every_fit_is_degenerate_the_advice_offers_the_map(mixcheck, tmp_path):
    np.savetxt(tmp_path / "x.csv", TIES, header="x", comments="")
    assert "--map" in mixcheck("fit", "x.csv").out
    report = mixcheck("compare", "x.csv", "--map", "--no-posterior", "--json", "-").json
    assert (report["verdict"]["em"], report["fit"]["degenerate"]) == ("confirmed", False)


def test_a_saved_map_loads_and_is_audited_as_one(two_groups, tmp_path):
    fit = em.fit(two_groups, em.Gaussian(), 2, prior={"covariances": {"df": 200}})
    em.save(fit, tmp_path / "map.json")
    assert em.load(tmp_path / "map.json").objective == fit.objective
    assert comparisons.audit(two_groups, tmp_path / "map.json", posterior=False).verdict.em == "confirmed"
    assert comparisons.audit(two_groups, fit.parameters, em.Gaussian(), posterior=False).verdict.em == "refuted"


def test_the_likelihoods_maximum_is_refuted_as_a_map(two_groups):
    given = em.fit(two_groups, em.Gaussian(), 2).parameters
    report = comparisons.audit(two_groups, given, map=True, prior={"covariances": {"df": 200}}, posterior=False)
    assert report.verdict.em == "refuted"


def test_a_wrong_prior_on_ems_side_is_found(two_groups, monkeypatch):
    monkeypatch.setattr(wishart.InverseWishart, "extra_rows", property(lambda self: self.df))
    report = comparisons.compare(two_groups, em.Gaussian(), 2, map=True, posterior=False)
    assert report.verdict.em == "refuted"
    assert "wrong_likelihood" in report.verdict.causes


def test_priors_that_differ_keep_their_components(two_groups):
    prior = {"means": {"mean": [6, 0], "sd": 1}}
    report = comparisons.compare(two_groups, em.Gaussian(), 2, prior=prior, map=True, posterior=False)
    assert report.verdict.em == "confirmed"
    np.testing.assert_allclose(report.fit.parameters["means"].ravel(), [6, 0], atol=0.2)


@pytest.mark.parametrize("prior", [{"means": {"sigma": 1}}, {"means": {"mean": np.inf}}, {"covariances": {"df": 0}}])
def test_bad_changes_are_refused(prior):
    with pytest.raises(em.InputError, match="the prior"):
        em.fit(TIES, em.Gaussian(), 2, prior=prior)


def test_a_prior_without_a_mode_or_without_map_is_refused(mixcheck, data_folder):
    with pytest.raises(em.InputError, match="1 or more"):
        em.fit(TIES, em.Gaussian(), 2, prior={"weights": {"concentration": 0.5}})
    assert "add --map" in mixcheck("fit", data_folder / "galaxies.csv", "--prior", "{}").err
