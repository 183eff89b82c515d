"""A line's variance that is corrected for degrees of freedom is named, and no other fault is taken for that."""

import numpy as np
import pytest

import comparisons
import em
from comparisons.audits.given import read_given
from em.storage import to_dict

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


@pytest.mark.parametrize("keyword", ["counts", "case_weights"])
@pytest.mark.parametrize("saved", [False, True])
def test_a_fit_is_not_refuted_for_want_of_its_counts_or_weights(keyword, saved, dataset):
    x, by_row = dataset("ethanol"), {keyword: 1 + np.arange(88) % 3}
    fit = em.fit(x, em.Gaussian(), 2, predictors="no", **by_row)
    fitted = to_dict(fit) if saved else fit
    with pytest.raises(em.InputError, match=f"{keyword}.*give them again"):
        comparisons.audit(x, fitted, posterior=False)
    assert comparisons.audit(x, fitted, posterior=False, **by_row).verdict.em == "confirmed"


def test_weights_that_the_class_coefficients_deny_are_named(dataset):
    x = dataset("ethanol")
    fit = em.fit(x, em.Gaussian(), 2, class_predictors="no")
    for weights, is_named in ((fit.parameters["weights"].round(2), False), ([0.99, 0.01], True)):
        given = read_given(x, fit.parameters | {"weights": weights}, em.Gaussian(), class_predictors="no")
        assert any("were not used" in note for note in given.notes) == is_named
