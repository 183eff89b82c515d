"""Models whose pooled fit is a trap for a search, or whose densities mislead the rule for degenerate fits."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import optimize, stats
from scipy.special import softmax

import comparisons
import em

THREE = np.random.default_rng(4).normal(np.repeat([80.0, 120.0, 170.0], [150, 250, 150]), 5)


def tied_fit(means):
    start = {"weights": [0.3, 0.3, 0.4], "means": means, "sds": [5.0] * 3}
    fit = em.fit(THREE, em.Gaussian("tied"), 3, start=start, accelerate=False, tol=1e-13)
    own = fit.parameters
    return fit, {"w": own["weights"], "mu": np.sort(own["means"].ravel()), "sigma": own["covariances"].flat[0] ** 0.5}


@pytest.mark.parametrize("form", ["potential", "gaps"])
def test_merged_components_are_refuted_where_the_pooled_fit_is_singular(form):
    with pm.Model() as model:
        w, sigma = pm.Dirichlet("w", np.ones(3)), pm.HalfNormal("sigma", 20)
        if form == "potential":
            log_density = pm.logp(pm.Normal.dist(pm.Normal("mu", 100, 50, shape=3), sigma), THREE[:, None])
            pm.Potential("rows", pt.logsumexp(pt.log(w) + log_density, axis=1))
        else:
            gaps = pt.concatenate([[0], pm.HalfNormal("gaps", 50, shape=2)])
            mu = pm.Deterministic("mu", pm.Normal("first", 100, 50) + gaps.cumsum())
            pm.NormalMixture("y", w, mu, sigma, observed=THREE)
    options = {"likelihood": [potential.name for potential in model.potentials], "posterior": False}
    fit, best = tied_fit([80, 120, 170])
    report = comparisons.audit(model, best, **options)
    assert (report.verdict.em, report.verdict.causes) == ("confirmed", [])
    np.testing.assert_allclose(report.repaired.standard_errors["mu"], fit.standard_errors["means"].ravel(), rtol=1e-3)

    _, merged = tied_fit([100, 168, 172])
    report = comparisons.audit(model, merged | {"mu": merged["mu"] + [0, 0, 1e-9]}, **options)
    assert report.verdict.em == "refuted"
    assert "wrong_step" not in report.verdict.causes


def test_degrees_of_freedom_are_found_though_the_pooled_rows_have_light_tails(rng):
    y = np.repeat([-6.0, 6.0], 150) + rng.standard_t(4, 300)
    with pm.Model() as model:
        component = pm.StudentT.dist(pm.Gamma("nu", 2, 0.1), mu=pm.Normal("mu", 0, 10, shape=2), sigma=1)
        pm.Mixture("y", pm.Dirichlet("w", np.ones(2)), component, observed=y)

    def step(values, update_nu=True):
        def log_density(nu, mu):
            return stats.t.logpdf(y[:, None], nu, mu)

        r = softmax(np.log(values["w"]) + log_density(values["nu"], values["mu"]), axis=1)
        precisions = r / (values["nu"] + (y[:, None] - values["mu"]) ** 2)
        mu = y @ precisions / precisions.sum(0)

        def loss(nu):
            return -(r * log_density(nu, mu)).sum()

        found = optimize.minimize_scalar(loss, bounds=(0.1, 1e3), options={"xatol": 1e-9})
        return {"w": r.mean(0), "mu": mu, "nu": found.x if update_nu else values["nu"]}

    values = {"w": np.full(2, 0.5), "mu": np.array([-5.0, 5.0]), "nu": 10.0}
    for _ in range(60):
        values = step(values)
    assert comparisons.audit(model, values, posterior=False).verdict.em == "confirmed"
    assert comparisons.check_step(step, model).kind == "valid"
    frozen = comparisons.check_step(lambda own: step(own, update_nu=False), model)
    assert (frozen.kind, frozen.parameter) == ("wrong", "nu")


def test_a_lognormal_spike_is_degenerate_as_the_normal_one_is(rng):
    z = np.concatenate([rng.normal(0, 2, 100), [12, 12.02]])
    start = {"weights": [0.98, 0.02], "means": [0, 12], "sds": [2, 0.1]}
    fit = em.fit(z, em.Gaussian(), 2, start=start, accelerate=False)
    with pm.Model() as model:
        component = pm.LogNormal.dist(pm.Normal("mu", 0, 10, shape=2), pm.HalfNormal("sigma", 5, shape=2))
        pm.Mixture("y", pm.Dirichlet("w", np.ones(2)), component, observed=np.exp(z))
    own = fit.parameters
    spike = {"w": own["weights"], "mu": own["means"].ravel(), "sigma": own["covariances"].ravel() ** 0.5}
    assert fit.degenerate
    assert "degenerate" in comparisons.audit(model, spike, posterior=False).verdict.causes


def test_an_angle_near_the_cut_has_draws_on_one_side(rng):
    y = rng.vonmises(np.pi, 4, 200)
    kappa, mu, _ = stats.vonmises.fit(y, fscale=1)
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("mu", 0, 0.01), pm.HalfNormal("kappa", 10), observed=y)
    report = comparisons.audit(model, {"mu": mu, "kappa": kappa})
    assert (report.verdict.em, report.verdict.posterior) == ("confirmed", "agrees")
    assert report.posterior.sd["mu"] == pytest.approx(report.repaired.standard_errors["mu"], rel=0.1)


def test_a_kink_has_no_standard_errors_and_no_false_findings(rng):
    y = rng.laplace(5, 1, 101).round(1)
    with pm.Model() as model:
        pm.Laplace("y", pm.Normal("mu", 0, 10), pm.HalfNormal("b", 5), observed=y)
    report = comparisons.audit(model, {"mu": np.median(y), "b": np.abs(y - np.median(y)).mean()}, posterior=False)
    assert report.verdict.em != "refuted"
    assert not {"boundary", "not_identifiable"} & set(report.verdict.causes)
    assert np.isnan(report.repaired.standard_errors["mu"])


def test_smoothed_weights_are_wrong_where_a_rate_is_on_its_boundary(rng):
    y = np.concatenate([np.zeros(100, int), rng.poisson(6, 200) + 2])
    with pm.Model() as model:
        pm.Mixture(
            "y", pm.Dirichlet("w", np.ones(2)), pm.Poisson.dist(pm.Exponential("rate", 0.2, shape=2)), observed=y
        )

    def step(values, added=0):
        r = softmax(np.log(values["w"]) + stats.poisson.logpmf(y[:, None], values["rate"]), axis=1)
        return {"w": (r.sum(0) + added) / (len(y) + 2 * added), "rate": y @ r / r.sum(0)}

    assert comparisons.check_step(step, model).kind == "exact"
    smoothed = comparisons.check_step(lambda values: step(values, added=1), model)
    assert (smoothed.kind, smoothed.parameter) == ("wrong", "w")


@pytest.mark.parametrize(("rows", "is_real"), [(4, False), (7, True)])
def test_a_small_tight_line_is_real_if_it_has_enough_rows(rng, user_models, rows, is_real):
    x = np.concatenate([rng.uniform(0, 4, 80 - rows), np.linspace(0.2, 3.8, rows)])
    on_line = np.arange(80) >= 80 - rows
    y = np.where(on_line, 14 - x + rng.normal(0, 0.02, 80), x + rng.normal(size=80))
    beta = np.column_stack([np.polyfit(x[own], y[own], 1)[::-1] for own in (~on_line, on_line)])
    sigma = [
        np.std(y[own] - np.polyval(line[::-1], x[own])) for own, line in zip((~on_line, on_line), beta.T, strict=True)
    ]
    estimates = {"w": [1 - rows / 80, rows / 80], "beta": beta, "sigma": sigma}
    report = comparisons.audit(user_models.lines(x, y).model, estimates, posterior=False)
    assert ("degenerate" not in report.verdict.causes) == (report.verdict.em == "confirmed") == is_real


def test_a_higher_fit_that_is_rejected_is_named(rng):
    y = np.concatenate([rng.normal(0, 1, 100), rng.normal(2, 1, 60), [7.0, 7.01, 7.02]])
    fit = em.fit(y, em.Gaussian(), 2, tol=1e-12)
    rejected = max(optimum.log_likelihood for optimum in fit.optima if "under 0.001" in str(optimum.degenerate))
    model = comparisons.compare(y, em.Gaussian(), 2, posterior=False).pymc_model
    report = comparisons.audit(model, fit.parameters, posterior=False)
    assert f"Higher fits were rejected, up to {rejected:.3f}" in report.notes[-1]
