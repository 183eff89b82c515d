import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import comparisons
import em

TIGHT = {"tol": 1e-12, "reg_covar": 0, "max_iter": 5000, "random_state": 0}
PAPER = {"weights": [0.348, 0.652], "means": [2.02, 4.27], "sds": [0.236, 0.437]}


def audit(x, fitted, *args, **options):
    return comparisons.audit(x, fitted, *args, **{"posterior": False} | options)


def test_scikit_learns_defaults_on_faithful_are_refuted(dataset):
    x = dataset("faithful")
    report = audit(x, GaussianMixture(3, covariance_type="tied", random_state=0).fit(x))
    assert report.verdict.em == "refuted"
    assert "a different answer" in str(report).splitlines()[0]
    assert (report.fit.log_likelihood, report.repaired.log_likelihood) == pytest.approx(
        (-1140.546756, -1126.315928), abs=1e-5
    )


def test_scikit_learns_defaults_on_penguins_are_close_and_repaired(dataset):
    x = dataset("penguins")
    report = comparisons.audit(x, GaussianMixture(3, random_state=0).fit(x))
    assert (report.verdict.em, report.verdict.posterior, report.verdict.causes) == (
        "close",
        "agrees",
        ["stopped_early"],
    )
    assert "the same answer" in str(report).splitlines()[0]
    assert report.gain == pytest.approx(5150.742214 - 5150.688084, abs=1e-5)
    assert 0.1 < max(abs(offset.standard_errors) for offset in report.offsets) < np.sqrt(2 * report.gain)
    assert all(row.standard_error and row.lower < row.upper for row in report.table)
    assert len(report.to_dict()["predictive"]) == 16
    assert "never code" in str(report)


@pytest.mark.parametrize("structure", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize(
    "scalers",
    [[], [StandardScaler()], [RobustScaler(), MinMaxScaler()], [StandardScaler(with_mean=False), MaxAbsScaler()]],
)
def test_converged_pipelines_are_confirmed_in_the_original_units(dataset, structure, scalers):
    x = dataset("faithful")
    model = make_pipeline(*scalers, GaussianMixture(2, covariance_type=structure, **TIGHT)).fit(x)
    report = audit(x.assign(other=1.0)[["other", "waiting", "eruptions"]], model)
    assert report.verdict.em == "confirmed"
    np.testing.assert_allclose(report.fit.responsibilities(), model.predict_proba(x), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(PCA(), GaussianMixture(2)), "'pca' .PCA"),
        (make_pipeline(MinMaxScaler(clip=True), GaussianMixture(2)), "minmaxscaler"),
        (BayesianGaussianMixture(n_components=2), "BayesianGaussianMixture"),
    ],
)
def test_other_estimators_are_refused_by_name(dataset, model, message):
    with pytest.raises(em.InputError, match=message):
        audit(dataset("faithful"), model.fit(dataset("faithful")))


def test_an_absolute_ridge_on_small_numbers(two_groups):
    x = two_groups[:, None] * 1e-3
    report = audit(x, GaussianMixture(2, tol=1e-10, random_state=0).fit(x))
    assert (report.verdict.em, report.verdict.causes) == ("refuted", ["ridge"])
    assert "1e-06" in report.findings[0].message


def test_three_printed_digits_are_judged_as_three(dataset):
    x = dataset("faithful")["eruptions"]
    assert audit(x, PAPER | {"log_likelihood": -276.4}).verdict.em == "confirmed"
    assert audit(x, PAPER, digits=10).verdict.em == "close"
    assert audit(x, PAPER | {"means": [2.05, 4.27]}).verdict.em == "refuted"


def test_round_guesses_are_not_taken_for_coarse_printing(dataset):
    assert (
        audit(dataset("faithful")["eruptions"], {"weights": [0.3, 0.7], "means": [2, 4], "sds": [0.2, 0.4]}).verdict.em
        == "refuted"
    )


def test_sds_given_as_variances_are_not_guessed(dataset):
    x, swapped = dataset("faithful")["eruptions"], {"weights": PAPER["weights"], "means": PAPER["means"]}
    assert audit(x, swapped | {"variances": PAPER["sds"]}).verdict.em == "refuted"
    with pytest.raises(em.InputError, match="sigma"):
        audit(x, swapped | {"sigma": PAPER["sds"]})


@pytest.mark.parametrize(
    ("claim", "words"),
    [(-276.36 / 272, "mean per row"), (-276.36 + 136 * np.log(2 * np.pi), "constant"), (-300, "Check the density")],
)
def test_a_wrong_claim_is_named(dataset, claim, words):
    report = audit(dataset("faithful")["eruptions"], PAPER | {"log_likelihood": claim})
    assert (report.verdict.em, report.verdict.causes) == ("refuted", ["wrong_likelihood"])
    assert words in report.findings[0].message


def test_a_given_history_must_not_fall(dataset):
    assert audit(dataset("faithful")["eruptions"], PAPER | {"history": [-300, -270, -276.36]}).verdict.causes == [
        "not_monotone"
    ]


def test_the_structure_is_read_from_the_parameters_unless_it_is_ambiguous(dataset):
    x = dataset("faithful")
    assert audit(x, em.fit(x, em.Gaussian("tied"), 3).parameters).verdict.em == "confirmed"
    with pytest.raises(em.InputError, match="diag or tied"):
        audit(x, {"weights": [0.4, 0.6], "means": [[2, 55], [4, 80]], "covariances": [[0.2, 0.7], [0.7, 35]]})


def test_other_families_and_our_own_saved_fits(dataset, tmp_path):
    x = dataset("carcinoma")
    em.save(em.fit(x, em.Categorical(), 2), tmp_path / "fit.json")
    assert audit(x, tmp_path / "fit.json").verdict.em == "confirmed"
    rounded = {"weights": [0.360, 0.640], "rate": [1.26, 2.66]}
    assert audit(dataset("london_deaths"), rounded, em.Poisson(), counts="days").verdict.em == "confirmed"


def test_the_predictive_check_sees_a_wrong_model():
    x = np.random.default_rng(0).exponential(size=300)
    report = comparisons.audit(x, em.fit(x, em.Gaussian(), 1))
    assert (report.verdict.em, report.verdict.causes) == ("confirmed", ["misfit"])


@pytest.mark.parametrize("seed", range(6))
def test_planted_faults(seed):
    results = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "planted_faults.py")["trial"](seed)
    assert len(results) >= 6
    assert [case for case, held in results if not held] == []
