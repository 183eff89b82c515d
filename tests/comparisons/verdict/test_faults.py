"""Faults planted in EM itself. None may be confirmed, and each must get its cause."""

import numpy as np
import pytest

import bayes.ascent
import comparisons
import em
from comparisons.verdict.by_em.estimate import EmEstimate
from comparisons.verdict.checks.nearest_optimum import nearest_optimum
from comparisons.verdict.twin import twin

START = {"means": [1, 2], "sds": [2, 3]}


class VarianceAsSd(em.Gaussian):
    def block_log_density(self, parameters, block):
        return super().block_log_density(parameters | {"covariances": parameters["covariances"] ** 2}, block)


class DroppedConstant(em.Gaussian):
    def block_log_density(self, parameters, block):
        return super().block_log_density(parameters, block) + np.log(2 * np.pi) / 2


class DividesByAllRows(em.Gaussian):
    def maximise(self, parameters, statistics, fixed):
        found, size = super().maximise(parameters, statistics, fixed), statistics["size"]
        return found | {"covariances": found["covariances"] * (size / size.sum(-1, keepdims=True))[..., None, None]}


class DividesByOneLess(em.Gaussian):
    def maximise(self, parameters, statistics, fixed):
        found, size = super().maximise(parameters, statistics, fixed), statistics["size"]
        return found | {"covariances": found["covariances"] * (size / (size - 1))[..., None, None]}


def verdict(x, family, k=2, **options):
    return comparisons.compare(x, family, k, posterior=False, **options).verdict


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize(
    ("family", "cause"),
    [
        (VarianceAsSd, "wrong_likelihood"),
        (DroppedConstant, "wrong_likelihood"),
        (DividesByAllRows, "wrong_step"),
        (DividesByOneLess, "wrong_step"),
    ],
)
def test_a_wrong_formula_is_refuted(two_groups, family, cause, accelerate):
    found = verdict(two_groups, family(), start=START, accelerate=accelerate, max_iter=500)
    assert (found.em, cause in found.causes) == ("refuted", True)


def test_a_falling_likelihood_is_named(two_groups):
    assert (
        "not_monotone"
        in verdict(two_groups, DividesByAllRows(), start={"means": [0, 6], "sds": [1, 1]}, accelerate=False).causes
    )


def test_a_stop_after_three_iterations(two_groups):
    found = verdict(two_groups, em.Gaussian(), start=START, accelerate=False, max_iter=3)
    assert (found.em, found.causes) == ("refuted", ["stopped_early"])


def test_close_and_strict(dataset):
    options = {
        "counts": "days",
        "start": {"weights": [0.3, 0.7], "rate": [1, 2.5]},
        "accelerate": False,
        "max_iter": 50,
    }
    assert verdict(dataset("london_deaths"), em.Poisson(), **options).em == "close"
    assert verdict(dataset("london_deaths"), em.Poisson(), strict=True, **options).em == "refuted"


def test_a_poor_local_optimum_comes_with_the_better_fit(dataset):
    iris, species = dataset("iris"), np.eye(3)[np.repeat([0, 1, 2], 50)]
    worse = em.fit(iris, em.Gaussian("diag"), 3).optima[1].parameters
    report = comparisons.compare(iris, em.Gaussian("diag"), 3, start=worse, posterior=False)
    assert (report.verdict.em, report.verdict.causes) == ("refuted", ["local_optimum"])
    assert report.better.log_likelihood == pytest.approx(-306.860460506, abs=1e-6)
    assert "arithmetic is right" in report.findings[0].message
    assert verdict(iris, em.Gaussian(), 3, start=em.m_step(iris, em.Gaussian(), species)).em == "confirmed"


def test_a_better_fit_that_rests_on_a_tiny_component_is_inconclusive(dataset):
    start = {"weights": [0.09, 0.3, 0.61], "means": [9700, 19800, 22900], "sds": [400, 600, 3400]}
    report = comparisons.compare(dataset("galaxies"), em.Gaussian(), 3, start=start, posterior=False)
    assert report.fit.log_likelihood == pytest.approx(-776.169426, abs=1e-5)
    assert (report.verdict.em, report.verdict.causes, report.exit_status) == ("inconclusive", ["local_optimum"], 3)
    assert report.better.log_likelihood == pytest.approx(-769.615161, abs=1e-5)


def test_a_saddle(two_groups):
    found = verdict(two_groups, em.Gaussian(), start={"means": [3, 3]}, accelerate=False)
    assert (found.em, found.causes) == ("refuted", ["saddle"])


def test_a_probability_stuck_at_zero(dataset):
    start = em.fit(dataset("carcinoma"), em.Categorical(), 3).parameters
    c = np.abs(start["probs"]["A"][:, 0] - 0.5).argmin()
    start["probs"]["A"][c] = [0, 1]
    found = verdict(dataset("carcinoma"), em.Categorical(), 3, start=start, accelerate=False)
    assert (found.em, found.causes[0]) == ("refuted", "boundary")
    assert verdict(dataset("carcinoma"), em.Categorical(), 3, start=start).em == "confirmed"


def test_a_boundary_is_not_blamed_if_leaving_it_ends_in_a_clump(dataset, monkeypatch):
    start = em.fit(dataset("carcinoma"), em.Categorical(), 3).parameters
    start["probs"]["A"][np.abs(start["probs"]["A"][:, 0] - 0.5).argmin()] = [0, 1]
    stuck = em.fit(dataset("carcinoma"), em.Categorical(), 3, start=start, accelerate=False)

    def left_boundary():
        return nearest_optimum(EmEstimate(stuck), twin(stuck.problem), np.random.default_rng(0)).left_boundary

    assert left_boundary()
    monkeypatch.setattr(EmEstimate, "degeneracy_ahead", lambda *_: em.Degeneracy(em.Kind.CHANCE, 0, 5))
    assert not left_boundary()


def test_an_optimiser_cut_to_one_iteration_confirms_nothing(two_groups, monkeypatch):
    monkeypatch.setattr(bayes.ascent, "MOST_ITERATIONS", 1)
    monkeypatch.setattr(bayes.ascent, "ROUNDS", 1)
    found = verdict(np.random.default_rng(0).normal(np.repeat([0, 3], 200)), em.Gaussian())
    assert (found.em, found.causes) == ("inconclusive", ["optimiser_failed"])


def test_a_spike_is_compared_with_nothing():
    spikes = {"means": [1, 2, 3], "sds": [0.01] * 3}
    report = comparisons.compare([1, 1, 1, 2, 2, 2, 3, 3, 3], em.Gaussian(), 3, start=spikes, draws=100)
    assert (report.verdict.em, report.verdict.posterior, report.verdict.causes[0]) == (
        "inconclusive",
        "inconclusive",
        "degenerate",
    )
