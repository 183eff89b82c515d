"""The forms in which a fit may be given, and those that are refused."""

import json

import numpy as np
import pytest

import comparisons
import em
from comparisons.audits.given import read_given

FIT = {"weights": [0.5, 0.5], "means": [0, 6], "sds": [1, 1]}
TABLE = {"a": [1.0, 2, 4, 7], "b": [3.0, 1, 8, 2]}


@pytest.mark.parametrize(
    ("columns", "spread", "covariances"),
    [
        ("a", {"variances": 4}, [[4]]),
        ("a", {"sds": 2}, [[4]]),
        ("a", {"covariances": [[4]]}, [[4]]),
        ("a", {"precisions": 0.25, "covariance": "full"}, [[4]]),
        (["a", "b"], {"variances": 4}, [[4, 0], [0, 4]]),
        (["a", "b"], {"sds": [2, 3]}, [[4, 0], [0, 9]]),
        (["a", "b"], {"covariances": [4, 9], "covariance": "diag"}, [[4, 0], [0, 9]]),
        (["a", "b"], {"covariances": [[4, 2], [2, 5]]}, [[4, 2], [2, 5]]),
        (["a", "b"], {"covariances": [[4, 2], [2, 5]], "covariance": "tied"}, [[4, 2], [2, 5]]),
        (["a", "b"], {"cholesky": [[2, 0], [1, 2]]}, [[4, 2], [2, 5]]),
    ],
)
def test_a_lone_gaussian_needs_no_brackets(columns, spread, covariances):
    means = 3 if columns == "a" else [3, 4]
    given = read_given(TABLE, {"weights": 1, "means": means, "columns": columns, "history": -9.5} | spread)
    parameters = given.problem.model.unpack(given.point)
    assert parameters["means"].tolist() == [np.atleast_1d(means).tolist()]
    assert parameters["covariances"].tolist() == [covariances]


@pytest.mark.parametrize(
    ("fit", "point"),
    [
        ({"family": "poisson", "rate": 2.5}, [1, 2.5]),
        ({"family": "exponential", "rate": 0.4}, [1, 0.4]),
        ({"family": "binomial", "trials": 5, "p": 0.3}, [1, 0.3]),
        ({"family": "categorical", "probs": {"x": [0.25, 0.75]}}, [1, 0.25, 0.75]),
        ({"family": "poisson", "fixed": {"rate": 2}}, [1, 2]),
    ],
)
def test_nor_does_any_other_family(fit, point):
    assert read_given([1, 3, 3, 3], {"weights": 1} | fit).point.tolist() == [point]


@pytest.mark.parametrize("value", [True, [[1, 2], [3]], {"a": [1]}, -1.5, [["x"]]], ids=repr)
@pytest.mark.parametrize(
    "field",
    [*FIT, "columns", "family", "covariance", "units", "trials", "success", "fixed", "k", "ridge", "parameters", "fit"],
)
def test_a_malformed_field_is_bad_input(two_groups, field, value):
    with pytest.raises(em.InputError):
        read_given(two_groups, FIT | {field: value})


@pytest.mark.parametrize(
    "change",
    [
        {"columns": 1},
        {"log_likelihood": True},
        {"log_likelihood": [-900, -800]},
        {"log_likelihood": float("nan")},
        {"history": [[-900, -800], [-700, -600]]},
        {"history": {"a": 1}},
        {"ridge": [1, 2, 3]},
        {"k": 3},
        {"means": [1e300, 0]},
        {"fit": {"model": 1}},
    ],
    ids=repr,
)
def test_the_command_then_gives_status_2(mixcheck, two_groups, change):
    np.savetxt("x.csv", two_groups)
    done = mixcheck("audit", "x.csv", "--no-posterior", "--fit", json.dumps(FIT | change))
    assert (done.status, done.err.count("\n")) == (2, 1)


def test_a_fit_keeps_its_answer_about_spellings():
    genotypes = {name: np.random.default_rng(i).choice(["AA", "Aa", "aa", "--"], 60) for i, name in enumerate("gh")}
    fit = em.fit(genotypes, em.Categorical(spellings="distinct"), 1)
    assert comparisons.audit(genotypes, fit, posterior=False).verdict.em == "confirmed"
