"""The graph is the same whatever the caller is doing with PyMC and PyTensor."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import bayes
from bayes import compiled

X = np.array([0.0, 1.0, 3.0, 8.0, 11.0])
PARAMETERS = {"weights": np.array([0.3, 0.7]), "rate": np.array([1.1, 9.3])}
EXPECTED = np.log(stats.poisson.pmf(X[:, None], PARAMETERS["rate"]) @ PARAMETERS["weights"]).sum()


def log_likelihood_of_a_new_graph():
    compiled._compiled.clear()
    return bayes.Mixture(bayes.built_in("poisson", {}), X, 2).log_likelihood(PARAMETERS)


def test_the_callers_models_gain_no_variable():
    with pm.Model() as outer:
        weights = pm.Normal("weights")
        with pm.Model("inner") as inner:
            assert log_likelihood_of_a_new_graph() == pytest.approx(EXPECTED, rel=1e-12)
            assert pm.modelcontext(None) is inner
    assert outer.free_RVs == [weights]


@pytest.mark.parametrize(
    "flags",
    [
        {"floatX": "float32"},
        {"floatX": "float32", "warn_float64": "raise", "cast_policy": "custom"},
        {"mode": "FAST_COMPILE", "linker": "py", "profile": True},
    ],
)
def test_the_callers_flags_change_nothing_and_are_kept(flags):
    with pytensor.config.change_flags(**flags):
        assert log_likelihood_of_a_new_graph() == pytest.approx(EXPECTED, rel=1e-12)
        assert {name: getattr(pytensor.config, name) for name in flags} == flags
