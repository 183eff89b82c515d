"""A line's variance that is corrected for degrees of freedom is named, and no other fault is taken for that."""

import numpy as np
import pytest

import comparisons
import em

LINES = {"columns": ["equivalence"], "predictors": "no"}
START = {"weights": [0.5, 0.5], "coefficients": [[0.55, 0.09], [1.25, -0.08]], "sds": [0.05, 0.05]}


def causes(x, covariance, inflation):
    """Of where EM ends when its variances are multiplied by a function of the components' sizes."""
    family, parameters = em.Gaussian(covariance), START
    for _ in range(40):
        parameters = em.fit(x, family, 2, start=parameters, accelerate=False, max_iter=1, **LINES).parameters
        parameters["sds"] = parameters["sds"] * np.sqrt(inflation(parameters["weights"] * len(x)))
    return list(comparisons.audit(x, parameters, family, posterior=False, **LINES).verdict.causes)


@pytest.mark.parametrize(
    ("covariance", "inflation", "cause"),
    [
        ("full", lambda sizes: sizes.sum() / (sizes.sum() - 2), "denominator"),
        ("full", lambda sizes: sizes / (sizes - 2), "denominator"),
        ("tied", lambda sizes: sizes.sum() / (sizes.sum() - 4), "denominator"),
        ("full", lambda sizes: 1.2, "wrong_step"),
    ],
)
def test_corrected_variances(dataset, covariance, inflation, cause):
    assert causes(dataset("ethanol"), covariance, inflation) == [cause]
