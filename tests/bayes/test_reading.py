"""A user's own model, read and held to SciPy."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayes

KINDS = [
    "normals",
    "lines",
    "weibulls",
    "zero_inflated",
    "bivariate",
    "batched_bivariate",
    "gated",
    "hierarchical",
    "sticks",
]


def read(model, estimates):
    estimated = bayes.Estimated(model, estimates)
    return estimated.values(estimated.shaped(estimates))


@pytest.fixture(scope="module")
def normals(user_models):
    case = user_models.normals()
    return bayes.UserModel(case.model), case.values


@pytest.mark.parametrize("kind", KINDS)
def test_terms_and_coordinates_are_scipys_and_the_model_is_unchanged(kind, user_models):
    case = getattr(user_models, kind)()

    def state():
        return pytensor.dprint(case.model.basic_RVs + case.model.deterministics, file="str"), list(
            case.model.named_vars
        )

    before = state()
    with pm.Model() as callers:
        model = bayes.UserModel(case.model)
        values = case.values
        expected = case.log_terms(case.values).T
        np.testing.assert_allclose(model.log_terms(values), expected, rtol=1e-10)
        assert model.log_likelihood(values) == pytest.approx(logsumexp(expected, axis=0).sum(), rel=1e-12)
        for name, value in model.values(model.coordinates(values)).items():
            np.testing.assert_allclose(value, case.values[name], rtol=1e-12)
    assert not callers.named_vars
    assert state() == before


def test_variables_and_prior(normals):
    model, values = normals
    w = model.variables["w"]
    assert (w.shape, w.dims, w.transformed, w.coordinate_shape) == ((3,), ("k",), "w_simplex__", (2,))
    expected = np.log(2) + stats.norm.logpdf(values["mu"], 0, 10).sum() + stats.halfnorm.logpdf(1.1, scale=3)
    jacobians = np.log(3 * values["w"].prod()) + np.log(1.1)
    assert sum(model.sampled_log_priors(values).values()) == pytest.approx(expected + jacobians)


def test_rows_whose_density_underflows(normals, user_models):
    model, values = normals
    values = values | {"sigma": np.array(0.01)}
    assert model.log_likelihood(values) == pytest.approx(logsumexp(user_models.normal_terms(**values), axis=1).sum())


def test_terms_that_do_not_add_up_are_refused(user_models):
    case = user_models.normals()
    model = bayes.UserModel(case.model)
    model.mixture = replace(model.mixture, log_weights=model.mixture.log_weights[::-1])
    with pytest.raises(bayes.ModelError, match="do not add up"):
        model.log_terms(case.values)


def test_a_model_without_a_mixture_has_a_likelihood_and_no_terms():
    y = np.array([0.3, -1.0, 1.0, 1.0])
    with pm.Model() as censored:
        pm.Censored("y", pm.Normal.dist(pm.Normal("mu"), 2), lower=None, upper=1, observed=y)
    model, values = bayes.UserModel(censored), {"mu": np.array(0.5)}
    expected = stats.norm.logpdf(y[:2], 0.5, 2).sum() + 2 * stats.norm.logsf(1, 0.5, 2)
    assert model.log_likelihood(values) == pytest.approx(expected)
    with pytest.raises(bayes.ModelError, match="no observed variable of the model is a pm"):
        model.log_terms(values)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigma": ...}, "there is no 'sigma'"),
        ({"sigma": ..., "sigmas": 1}, "Is 'sigmas' meant for it"),
        ({"mu": [1, 2]}, r"'mu' has the shape \(2,\), and in the model \(3,\)"),
        ({"mu": "abc"}, "'mu' is not an array"),
        ({"mu": [1, np.nan, 2]}, "'mu' is .* not inside the range"),
        ({"sigma": -1}, "'sigma' is .* not inside the range"),
        ({"w": [0.2, 0.3, 0.6]}, "'w' is .* not inside the range"),
    ],
)
def test_bad_estimates_are_refused_by_name(normals, change, message):
    model, values = normals
    with pytest.raises(bayes.ModelError, match=message):
        read(model, {name: value for name, value in (values | change).items() if value is not ...})


@pytest.mark.filterwarnings("ignore:Data in y contains missing")
def test_latent_variables_are_refused_with_how_to_marginalise(user_models):
    y = user_models.Y
    with pm.Model() as allocated:
        z = pm.Categorical("z", [0.5, 0.5], shape=len(y))
        pm.Normal("y", pm.Normal("mu", shape=2)[z], observed=y)
    with pm.Model() as imputed:
        pm.NormalMixture("y", [0.5, 0.5], pm.Normal("mu", shape=2), 1, observed=np.append(y, np.nan))
    with pm.Model() as effects:
        pm.Normal("y", pm.Normal("effect", shape=len(y)), observed=y)
    for model, name in [(allocated, "z"), (imputed, "y_unobserved"), (effects, "effect")]:
        with pytest.raises(bayes.ModelError, match=f"'{name}'.*Marginalise it"):
            bayes.UserModel(model)
