"""Each built-in family's `pymc_model`, audited as a user's own, against the built-in audit."""

import numpy as np
import pytest

import comparisons
import em

rng = np.random.default_rng(3)
GROUP = rng.random(300) < 0.4
PAIRS = rng.normal(size=(300, 2)) @ [[1, 0.5], [0, 1]] + np.outer(GROUP, [4, -1])
ANSWERS = {name: np.where(rng.random(300) < np.where(GROUP, 0.85, 0.2), "yes", "no") for name in "abcd"}
VALUES, TALLIES = np.unique(rng.poisson(np.where(GROUP, 9, 2)), return_counts=True)
CASES = {
    "one column": (PAIRS[:, 0], em.Gaussian(), {}),
    "full": (PAIRS, em.Gaussian("full"), {}),
    "diag": (PAIRS, em.Gaussian("diag"), {}),
    "fixed": (PAIRS[:, 0], em.Gaussian("tied"), {"fixed": {"weights": [0.6, 0.4]}}),
    "counted": (VALUES, em.Poisson(), {"counts": TALLIES}),
    "binomial": (rng.binomial(12, np.where(GROUP, 0.7, 0.3)), em.Binomial(12), {}),
    "one ball": (rng.binomial(1, 0.4, 300), em.Binomial(1), {}),
    "exponential": (rng.exponential(np.where(GROUP, 20, 1)), em.Exponential(), {}),
    "categorical": (ANSWERS, em.Categorical(), {}),
}


def by_variable(parameters):
    return {name.replace("probs:", "probs_"): value for name, value in em.flattened(parameters).items()}


@pytest.mark.parametrize("name", CASES)
def test_the_verdicts_and_standard_errors_are_the_built_in_ones(name):
    x, family, options = CASES[name]
    start = {"weights": [0.4, 0.6], "p": [0.2, 0.7]} if name == "one ball" else None
    built_in = comparisons.compare(x, family, 2, start=start, **options)
    own = comparisons.audit(built_in.pymc_model, by_variable(built_in.fit.parameters))
    assert built_in.verdict.em == "confirmed"
    assert own.verdict == built_in.verdict
    assert own.repaired.log_likelihood == pytest.approx(built_in.fit.log_likelihood, abs=1e-5)
    for variable, errors in by_variable(built_in.fit.standard_errors).items():
        if variable in own.repaired.standard_errors:
            np.testing.assert_allclose(own.repaired.standard_errors[variable], errors, rtol=2e-3)

    if name != "one ball":  # whose every step lands on the maximum
        problem = built_in.fit.fitted_problem
        early = problem.model.written(problem.model.normalise((built_in.fit.point + problem.neutral) / 2))
        expected = comparisons.audit(x, early, family, posterior=False, **options)
        found = comparisons.audit(built_in.pymc_model, by_variable(early), posterior=False)
        assert found.verdict.em == expected.verdict.em == "refuted"
        assert found.gain == pytest.approx(expected.gain, abs=1e-4)


def test_a_collapsed_component_is_refuted_as_it_is_there():
    x = PAIRS[:, 0]
    spike = {"weights": [1 / 300, 299 / 300], "means": [[x[0]], [x.mean()]], "covariances": [[[1e-20]], [[x.var()]]]}
    model = comparisons.compare(x, em.Gaussian(), 2, posterior=False).pymc_model
    assert (
        comparisons.audit(model, spike, posterior=False).verdict == comparisons.audit(x, spike, posterior=False).verdict
    )
