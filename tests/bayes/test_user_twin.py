"""A user's model compiled, and held to SciPy."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

import bayes


@pytest.mark.parametrize("kind", ["lines", "weibulls", "zero_inflated", "bivariate"])
def test_the_target_and_a_sample_of_its_rows_are_scipys(user_models, kind):
    case = getattr(user_models, kind)()
    twin = bayes.UserTwin(bayes.UserModel(case.model))
    vector = twin.coordinates(case.values)
    value, gradient = twin.target("likelihood")(vector)

    def log_likelihood(own):
        return logsumexp(case.log_terms(twin.parameters(own)), axis=1).sum()

    assert value == pytest.approx(log_likelihood(vector), rel=1e-12)
    np.testing.assert_allclose(gradient, approx_fprime(vector, log_likelihood), rtol=1e-3, atol=1e-3)

    sample = twin.on_sample(20, np.random.default_rng(0))
    rows = np.random.default_rng(0).choice(len(twin.counts), 20, p=twin.counts / twin.counts.sum())
    np.testing.assert_allclose(sample.log_terms()(vector), case.log_terms(case.values)[rows].T, rtol=1e-9)


def test_rows_that_depend_on_each_other_are_not_sampled(user_models):
    with pm.Model() as model:
        level = pt.cumsum(pt.tanh(pm.Normal("a") * user_models.X))
        pm.NormalMixture("y", [0.5, 0.5], level[:, None] + [0, 1], 1, observed=user_models.Y)
    twin = bayes.UserTwin(bayes.UserModel(model))
    assert twin.on_sample(20, np.random.default_rng(0)) is twin
