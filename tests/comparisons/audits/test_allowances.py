"""Rounding, float32 and a lagging claim are forgiven as far as they explain a gap, and no further."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

import comparisons
import em
from comparisons.audits.precision import Written


def audit(x, fitted, *args, **options):
    return comparisons.audit(x, fitted, *args, posterior=False, **options)


def detail(report, name):
    return next(check.detail for check in report.checks if check.name == name)


def rounded(parameters, decimals):
    return {name: value.round(decimals) for name, value in parameters.items()}


@pytest.fixture(scope="module")
def far_groups():
    return np.random.default_rng(1).normal(np.repeat([2003, 2047], 500), 3)


@pytest.mark.parametrize(
    ("given", "half_units"),
    [
        ([2000.0, 2050.0], [0.05, 0.05]),
        ([2000, 2050], [0.5, 0.5]),
        ([Decimal("2.00e3"), Decimal("2.05e3")], [5, 5]),
        ([Decimal("0.50"), Decimal("0.50")], [0.005, 0.005]),
        (["0.5000", "0.5000"], [5e-5, 5e-5]),
        ([0.5, 0.5], [5e-4, 5e-4]),
        ([2.0, 4.27, 0.0], [0.005, 0.005, 0.005]),
        ([0.0123, 45.6], [5e-5, 0.05]),
        (np.float32([0.348, 0.652]), [5e-4, 5e-4]),
        (np.float32([1000000.3, 1000006.2]).tolist(), [2**-5, 2**-5]),
    ],
)
def test_digits_count_as_written(given, half_units):
    assert Written.of("means", given).half_units() == pytest.approx(half_units)


def test_zeros_are_digits_unless_the_user_says_otherwise(far_groups):
    fit = rounded(em.fit(far_groups, em.Gaussian(), 2).parameters, 3) | {"means": [2000, 2050]}
    assert audit(far_groups, fit).verdict.em == "refuted"
    coarse = audit(far_groups, fit, digits=3)
    assert (coarse.verdict.em, coarse.verdict.causes) == ("inconclusive", ["too_few_digits"])
    assert "more digits" in coarse.findings[0].message
    assert audit(far_groups, fit | {"means": [2010, 2050]}, digits=3).verdict.em == "refuted"


@pytest.mark.parametrize(("weights", "verdict"), [("0.35, 0.65", "confirmed"), ("0.35000, 0.65000", "close")])
def test_json_keeps_its_zeros(mixcheck, dataset, weights, verdict):
    x = dataset("faithful")[["eruptions"]]
    x.to_csv("x.csv", index=False)
    best = em.fit(x, em.Gaussian(), 2).parameters
    text = json.dumps({"weights": [], "means": best["means"].tolist(), "covariances": best["covariances"].tolist()})
    text = text.replace("[]", f"[{weights}]")
    Path("fit.json").write_text(text)
    for fit in (text, "fit.json"):
        assert (
            mixcheck("audit", "x.csv", "--fit", fit, "--no-posterior", "--json", "-").json["verdict"]["em"] == verdict
        )


def test_the_same_digits_stop_confirming_as_the_rows_grow(dataset):
    x, fit = dataset("london_deaths"), {"weights": [0.360, 0.640], "rate": [1.26, 2.66]}
    some = audit(x.assign(days=x["days"] * 10), fit, em.Poisson(), counts="days")
    assert some.verdict.em == "confirmed"
    assert f"gains {some.gain:.2g}, which is forgiven" in detail(some, "same_optimum")
    many = audit(x.assign(days=x["days"] * 10_000), fit, em.Poisson(), counts="days")
    assert (many.verdict.em, many.verdict.causes, many.exit_status) == ("inconclusive", ["too_few_digits"], 3)


@pytest.mark.parametrize("spread", ["covariances", "precisions", "cholesky"])
def test_every_form_of_the_spread_carries_its_rounding(dataset, spread):
    x = dataset("faithful") * [1, -0.1]
    best = em.fit(x, em.Gaussian(), 2).parameters
    form = {"covariances": np.array, "precisions": np.linalg.inv, "cholesky": np.linalg.cholesky}[spread]
    best[spread] = form(best.pop("covariances")).round(2)
    assert audit(x, best).verdict.em == "confirmed"


def plain_em(x, family, start, iterations):
    fit = em.fit(x, family, 2, start=start, accelerate=False, max_iter=iterations, tol=0)
    return fit.parameters, fit.history


NORMAL_START = {"weights": [0.3, 0.7], "means": [1, 5], "sds": [1, 2]}


@pytest.mark.parametrize("iterations", [1, 2, 3, 4, 30])
@pytest.mark.parametrize("distance", [2.5, 8])
def test_a_claim_may_lag_by_any_step(distance, iterations):
    x = np.random.default_rng(0).normal(np.repeat([0, distance], 3000))
    parameters, history = plain_em(x, em.Gaussian(), NORMAL_START, iterations)
    lagging, current = (audit(x, parameters | {"log_likelihood": claim}) for claim in history[-2:])
    assert lagging.verdict.em == current.verdict.em
    assert "wrong_likelihood" not in lagging.verdict.causes


def test_a_large_last_step_is_retraced_and_named():
    x = np.random.default_rng(0).poisson(np.repeat([2, 15], 5000))
    parameters, history = plain_em(x, em.Poisson(), {"rate": [1, 6]}, 4)
    report = audit(x, parameters | {"log_likelihood": history[-2]}, em.Poisson())
    assert history[-1] - history[-2] > 1
    assert (report.verdict.em, report.verdict.causes) == ("close", ["stopped_early"])
    assert "a lag of one step" in detail(report, "same_likelihood")


def test_far_groups_allow_a_leap_but_not_any_claim():
    x = np.random.default_rng(0).normal(np.repeat([0, 10], 500))
    verdicts = []
    for iterations in (3, 4):
        parameters, history = plain_em(x, em.Gaussian(), NORMAL_START, iterations)
        verdicts.append(audit(x, parameters | {"log_likelihood": history[-2]}).verdict)
    leap, traceless = verdicts
    assert (leap.em, leap.causes) == ("close", ["stopped_early"])
    assert (traceless.em, traceless.causes) == ("inconclusive", ["lagging_claim"])
    assert audit(x, parameters | {"log_likelihood": history[-2], "history": history}).verdict.em == "confirmed"
    assert audit(x, parameters | {"log_likelihood": history[-1] - 5}).verdict.causes == ["wrong_likelihood"]


def test_a_claim_may_lag_behind_rounded_values(two_groups):
    parameters, history = plain_em(two_groups, em.Gaussian(), NORMAL_START, 5)
    assert history[-1] - history[-2] > 0.1
    report = audit(two_groups, rounded(parameters, 2) | {"log_likelihood": history[-2]})
    assert "a lag of one step" in detail(report, "same_likelihood")


@pytest.mark.parametrize(("iterations", "off"), [(30, -10), (30, 5), (1, 5000), (3000, -0.05), (3000, -1000)])
def test_a_wrong_claim_is_no_lag(iterations, off):
    x = np.random.default_rng(0).normal(np.repeat([0, 2.5], 3000))
    parameters, history = plain_em(x, em.Gaussian(), NORMAL_START, iterations)
    assert "wrong_likelihood" in audit(x, parameters | {"log_likelihood": history[-1] + off}).verdict.causes


@pytest.mark.parametrize(
    "form", [np.float32, lambda v: np.float32(v).tolist(), lambda v: list(map(str, np.float32(v)))]
)
def test_a_history_may_fall_by_float32s_noise_only(two_groups, form):
    fit = em.fit(two_groups, em.Gaussian(), 2)
    top = fit.log_likelihood
    noisy = audit(two_groups, fit.parameters | {"history": form([top - 9, top, top - 1e-4])})
    assert noisy.verdict.em == "confirmed"
    assert "float32" in detail(noisy, "monotone")
    for history in (form([top - 9, top, top - 0.01]), form(top - 1e-4 * np.arange(100)), [top, top - 1e-4]):
        assert audit(two_groups, fit.parameters | {"history": history}).verdict.causes == ["not_monotone"]


@pytest.mark.parametrize("structure", ["full", "tied", "diag", "spherical"])
def test_float32_from_scikit_learn(dataset, structure):
    x = dataset("faithful").to_numpy("float32")
    model = GaussianMixture(2, covariance_type=structure, tol=1e-7, reg_covar=0, random_state=0).fit(x)
    own = {"weights": model.weights_, "means": model.means_, "covariances": model.covariances_}
    for fitted in (model, own | {"covariance": structure, "log_likelihood": model.score(x) * len(x)}):
        report = audit(x, fitted)
        assert report.verdict.em == "confirmed"
        assert "float32" in report.notes[-1]


def test_float32_far_from_the_origin_is_named_and_not_forgiven():
    x = np.random.default_rng(0).normal(np.repeat([[500, 500], [506, 504]], 1000, axis=0)).astype("float32")
    report = audit(x, GaussianMixture(2, covariance_type="diag", random_state=0).fit(x))
    assert (report.verdict.em, report.verdict.causes[0]) == ("refuted", "float32")


def test_only_a_slight_asymmetry_is_averaged(dataset):
    x = dataset("faithful")
    best = em.fit(x, em.Gaussian("tied"), 2).parameters
    skew = np.array([[0, 1], [-1, 0]])
    assert audit(x, best | {"covariances": best["covariances"] + 1e-3 * skew}).verdict.em == "confirmed"
    with pytest.raises(em.InputError, match="symmetric"):
        audit(x, best | {"covariances": best["covariances"] + 0.3 * skew})
