"""The ways in which users write a model, and what an audit makes of each."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import comparisons
import em

Y = np.random.default_rng(2).normal(np.repeat([-2.0, 3.0], [60, 90]), np.repeat([1.0, 1.5], [60, 90]))


def gaussian_fit(y, **options):
    fit = em.fit(y, em.Gaussian(), 2, tol=1e-12, **options)
    parameters = fit.parameters
    return {
        "w": parameters["weights"],
        "mu": parameters["means"].ravel(),
        "sigma": parameters["covariances"].ravel() ** 0.5,
    }


def normals(y=Y, unit=1.0, **of_mu):
    with pm.Model() as model:
        mu = pm.Normal("mu", sigma=10 * unit, shape=2, **of_mu)
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(2)), mu, pm.HalfNormal("sigma", 5 * unit, shape=2), observed=y)
    return model


def reversed_order(estimates):
    return {name: value[::-1] for name, value in estimates.items()}


@pytest.mark.parametrize(
    "of_mu", [{"transform": pm.distributions.transforms.ordered, "initval": [-1, 1]}, {"mu": [-1, 1]}]
)
def test_a_prior_that_tells_components_apart_does_not_bind_em(of_mu):
    estimates = reversed_order(gaussian_fit(Y))
    report = comparisons.audit(normals(**of_mu), estimates)
    assert (report.verdict.em, report.verdict.posterior) == ("confirmed", "agrees")
    np.testing.assert_allclose(report.posterior.mean["mu"], estimates["mu"], atol=0.05)
    assert "not symmetric" in report.notes[0]


@pytest.mark.parametrize("unit", [1e-7, 1e7])
def test_units_change_nothing(unit):
    estimates = gaussian_fit(Y * unit)
    model = normals(Y * unit, unit)
    assert comparisons.audit(model, estimates, posterior=False).verdict.em == "confirmed"
    off = comparisons.audit(model, estimates | {"mu": estimates["mu"] + 0.3 * unit}, posterior=False)
    assert off.verdict.em == "refuted"


def test_many_rows_are_searched_on_a_sample(rng):
    y = rng.normal(np.repeat([-2.0, 3.0], [12_000, 18_000]))
    report = comparisons.audit(normals(y), gaussian_fit(y), posterior=False)
    assert report.verdict.em == "confirmed"


def test_a_group_too_rare_for_a_sample_is_found(rng):
    y = np.concatenate([rng.standard_t(30, 30_000), rng.normal(3, 0.005, 40)])
    broad = gaussian_fit(y, start={"weights": [0.5, 0.5], "means": [0, 0], "sds": [0.8, 1.2]})
    report = comparisons.audit(normals(y), broad, posterior=False)
    rare = em.fit(y, em.Gaussian(), 2, start={"weights": [0.999, 0.001], "means": [0, 3], "sds": [1, 0.01]})
    assert (report.verdict.em, report.verdict.causes) == ("refuted", ["local_optimum"])
    assert report.better.log_likelihood == pytest.approx(rare.log_likelihood, abs=1e-3)


def test_a_slope_on_a_calendar_year_has_least_squares_errors(rng):
    year = 2000 + np.arange(80) / 20
    design, y = np.column_stack([np.ones(80), year]), 0.5 * (year - 2000) + rng.normal(size=80)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("beta", shape=2), pm.HalfNormal("sigma"), observed=y)
    beta, (squares,), *_ = np.linalg.lstsq(design, y)
    report = comparisons.audit(model, {"beta": beta, "sigma": np.sqrt(squares / 80)}, posterior=False)
    assert (report.verdict.em, report.verdict.causes) == ("confirmed", [])
    expected = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / 80)
    np.testing.assert_allclose(report.repaired.standard_errors["beta"], expected, rtol=1e-4)


@pytest.fixture(scope="module")
def in_a_potential():
    with pm.Model() as model:
        w, mu, sigma = (
            pm.Dirichlet("w", np.ones(2)),
            pm.Normal("mu", 0, 10, shape=2),
            pm.HalfNormal("sigma", 5, shape=2),
        )
        pm.Potential("rows", pt.logsumexp(pt.log(w) + pm.logp(pm.Normal.dist(mu, sigma), Y[:, None]), axis=1).sum())
        pm.Potential("penalty", -0.01 * (mu**2).sum())
    return model


def test_what_a_potential_is_part_of_is_asked(in_a_potential):
    with pytest.raises(em.InputError, match="is the potential 'rows' part of the likelihood"):
        comparisons.audit(in_a_potential, gaussian_fit(Y))


@pytest.mark.parametrize("order", [dict, reversed_order])
def test_a_mixture_in_a_potential_is_checked_without_its_components(in_a_potential, order):
    report = comparisons.audit(in_a_potential, order(gaussian_fit(Y)), likelihood="rows")
    assert (report.verdict.em, report.verdict.posterior) == ("confirmed", "agrees")
    assert report.repaired.log_likelihood == pytest.approx(em.fit(Y, em.Gaussian(), 2).log_likelihood, abs=1e-5)


@pytest.mark.parametrize("sd", [0, 1e-12, 1e-20, 1e-100])
def test_a_spike_is_refuted_however_narrow(in_a_potential, sd):
    spike = {"w": [1 / 150, 149 / 150], "mu": [Y[0], Y.mean()], "sigma": [sd, Y.std()]}
    report = comparisons.audit(in_a_potential, spike, likelihood="rows", posterior=False)
    assert report.verdict.em == "refuted"
    assert "grows without limit" in report.findings[-1].message
    report = comparisons.audit(normals(), spike, posterior=False)
    assert report.verdict.em == "refuted"
    assert "has 1 row and collapses" in report.findings[-1].message


def test_a_potential_that_is_one_number_is_no_spike():
    values, counts = np.unique(Y.round(1), return_counts=True)
    with pm.Model() as model:
        w, mu = pm.Dirichlet("w", np.ones(2)), pm.Normal("mu", 0, 10, shape=2)
        mixture = pm.NormalMixture.dist(w, mu, pm.HalfNormal("sigma", 5, shape=2))
        pm.Potential("total", pt.dot(counts, pm.logp(mixture, values)))
    report = comparisons.audit(model, gaussian_fit(Y.round(1)), likelihood="total", posterior=False)
    assert (report.verdict.em, report.verdict.causes) == ("confirmed", [])


def test_the_genetic_linkage_model_has_raos_maximum():
    """Dempster, Laird and Rubin's first example: one multinomial row, whose maximum is a quadratic's root."""
    with pm.Model() as model:
        t = pm.Uniform("t")
        pm.Multinomial("y", 197, pt.stack([2 + t, 1 - t, 1 - t, t]) / 4, observed=[125, 18, 20, 34])
    root = (15 + np.sqrt(15**2 + 4 * 197 * 68)) / (2 * 197)
    report = comparisons.audit(model, {"t": root}, posterior=False)
    assert (report.verdict.em, report.verdict.causes) == ("confirmed", [])
    information = 125 / (2 + root) ** 2 + 38 / (1 - root) ** 2 + 34 / root**2
    assert report.repaired.standard_errors["t"] == pytest.approx(information**-0.5, rel=1e-5)

    def step(values):
        hidden = 125 * values["t"] / (2 + values["t"])
        return {"t": (hidden + 34) / (hidden + 72)}

    assert comparisons.check_step(step, model).kind == "valid"
    assert comparisons.check_step(lambda values: {"t": step(values)["t"] * 0.99}, model).kind == "wrong"


def test_degrees_of_freedom_that_run_to_infinity_are_a_boundary(rng):
    y = rng.uniform(size=400)
    with pm.Model() as model:
        pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=pm.Normal("mu"), sigma=pm.HalfNormal("sigma"), observed=y)
    report = comparisons.audit(model, {"nu": 1e7, "mu": y.mean(), "sigma": y.std()}, posterior=False)
    assert (report.verdict.em, report.verdict.causes) == ("confirmed", ["boundary"])
    assert report.repaired.log_likelihood == pytest.approx(stats.norm.logpdf(y, y.mean(), y.std()).sum(), abs=1e-3)


def test_deterministics_stand_for_variables_and_a_hyperparameter_needs_no_estimate():
    with pm.Model() as model:
        w = pm.Deterministic("w", pm.math.softmax(pm.Normal("logits", shape=2)))
        mu = pm.Normal("mu", pm.Normal("centre", 0, 5), 10, shape=2)
        sigma = pm.Deterministic("sigma", pm.Gamma("tau", 2, 2, shape=2) ** -0.5)
        pm.Deterministic("widest", sigma.max())
        pm.NormalMixture("y", w, mu, sigma, observed=Y)
    estimates = gaussian_fit(Y)
    report = comparisons.audit(model, estimates, posterior=False)
    assert (report.verdict.em, report.verdict.causes) == ("confirmed", [])
    for name, errors in comparisons.audit(normals(), estimates, posterior=False).repaired.standard_errors.items():
        np.testing.assert_allclose(report.repaired.standard_errors[name], errors, rtol=1e-4)
    with pytest.raises(em.InputError, match="cannot stand for"):
        comparisons.audit(model, {"w": estimates["w"], "mu": estimates["mu"], "widest": 1.5})


def test_a_latent_variable_for_each_row_is_refused():
    with pm.Model() as model:
        z = pm.Categorical("z", [0.5, 0.5], shape=len(Y))
        pm.Normal("y", pm.Normal("mu", shape=2)[z], observed=Y)
    for call in (lambda: comparisons.audit(model, {"mu": [0, 1]}), lambda: comparisons.check_step(dict, model)):
        with pytest.raises(em.InputError, match="Marginalise it"):
            call()


def test_a_history_of_deterministics_is_diagnosed_in_their_names():
    with pm.Model() as model:
        variance = pm.Deterministic("variance", pm.HalfNormal("sigma", 5, shape=2) ** 2)
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(2)), pm.Normal("mu", 0, 10, shape=2), variance**0.5, observed=Y)

    def history(lost_rows, about_old_means=False):
        rows = [{"w": np.array([0.3, 0.7]), "mu": np.array([-1.0, 1.0]), "variance": np.array([4.0, 9.0])}]
        for _ in range(80):
            old = rows[-1]
            r = old["w"] * stats.norm.pdf(Y[:, None], old["mu"], old["variance"] ** 0.5)
            r /= r.sum(1, keepdims=True)
            mu = Y @ r / r.sum(0)
            squares = (r * (Y[:, None] - (old["mu"] if about_old_means else mu)) ** 2).sum(0)
            rows.append({"w": r.mean(0), "mu": mu, "variance": squares / (r.sum(0) - lost_rows)})
        return rows

    reports = [comparisons.check_history(model, rows) for rows in (history(0), history(0, True), history(1))]
    assert [(report.kind, report.parameter) for report in reports] == [
        ("exact", None),
        ("valid", "variance"),
        ("wrong", "variance"),
    ]


def test_labels_in_another_order_are_refused():
    with pm.Model(coords={"group": ["low", "high"]}) as model:
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(2), dims="group"), [-2, 3], 1, observed=Y)
    with pytest.raises(em.InputError, match="put it in that order"):
        comparisons.audit(model, {"w": pd.Series({"high": 0.6, "low": 0.4})})
