"""Which twin an EM family gets, and what is refused."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes
import em
from comparisons.verdict.twin import pymc_model, twin

X = np.array([2.0, 0.5, 2, 1, 4, 9])


class Waits(bayes.Family):
    def __init__(self, **priors):
        self._priors = priors

    def priors(self, x):
        return self._priors

    def component(self, **parameters):
        (mean,) = parameters.values()
        return pm.Exponential.dist(scale=mean)


def problem_with(own_twin, shared=False):
    class Exponential(em.Family):
        parameters = (em.Positive("mean", shared=shared),)
        twin = own_twin

        def log_density(self, x, mean):
            return stats.expon.logpdf(x, scale=mean)

        def simulate(self, rng, size, mean):
            return rng.exponential(mean, size)

    return em.Problem.of_rows(em.Model(Exponential(columns=("x",)), 2), em.Data(X[None]))


def test_a_family_without_a_twin_is_told_how_to_write_one_even_under_a_built_in_name():
    with pytest.raises(em.InputError, match=r"(?s)has no twin.*bayes.Family.*def component\(self, mean\)"):
        twin(problem_with(None))


@pytest.mark.parametrize(
    ("own", "words"),
    [
        (Waits, "an instance"),
        ("exponential", "an instance"),
        (Waits(scale=bayes.Prior(pm.HalfNormal, sigma=5)), "has the parameters scale, but the family has mean"),
        (Waits(mean=bayes.Prior(pm.HalfNormal, sigma=[5, 5])), r"the shape \(2,\)"),
    ],
)
def test_a_twin_of_another_model_is_refused(own, words):
    with pytest.raises(em.InputError, match=words):
        twin(problem_with(own))


def test_a_shared_parameter_is_refused():
    own = Waits(mean=bayes.Prior(pm.Uniform, lower=0, upper=20))
    with pytest.raises(em.InputError, match="2 free parameters and its twin 3"):
        twin(problem_with(own, shared=True))


def test_an_estimate_that_a_prior_rules_out_is_an_input_error():
    found = twin(problem_with(Waits(mean=bayes.Prior(pm.Uniform, lower=0, upper=20))))
    with pytest.raises(em.InputError, match="rules out the estimate 30"):
        bayes.local_optima(found, {"weights": np.full(2, 0.5), "mean": np.array([1.0, 30])})


def test_the_pymc_model_observes_the_rows_as_they_came():
    model = pymc_model(em.prepare(X, em.Exponential(), 2))
    np.testing.assert_array_equal(model.rvs_to_values[model["observed"]].data, X)
    assert not model.potentials


def test_the_pymc_models_axes_are_the_traces(dataset):
    model = pymc_model(em.prepare(dataset("faithful"), em.Gaussian(), 2))
    component, column = model.named_vars_to_dims["means"]
    assert model.coords[component] == (1, 2)
    assert model.coords[column] == tuple(dataset("faithful").columns)
    assert model.named_vars_to_dims["observed"] == ("row", column)


def test_any_heading_can_name_a_variable():
    table = {"age:": list("abab"), "km/h": list("xxyz"), "component": list("uvvu")}
    model = pymc_model(em.prepare(table, em.Categorical(), 2))
    assert [rv.name for rv in model.free_RVs] == ["weights", "probs_age꞉", "probs_km∕h", "probs_component"]
    assert model.coords["column"] == tuple(table)
