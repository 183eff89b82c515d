"""`best_optimum` holds only where PyMC's own search got there, and nothing nested is higher."""

import numpy as np
import pytest

import bayes.search
import comparisons
import em


def compare(x, k, structure="full", **options):
    return comparisons.compare(x, em.Gaussian(structure), k, posterior=False, **options)


@pytest.fixture
def group_inside_a_group():
    rng, labels = np.random.default_rng(1), np.repeat([0, 1, 2], [8000, 6000, 30])
    return np.array([0, 6, 1])[labels, None] + np.array([1, 1, 0.02])[labels, None] * rng.normal(size=(len(labels), 2))


def test_pymc_finds_a_group_that_its_sample_hides(group_inside_a_group):
    report = compare(group_inside_a_group, 3)
    assert report.verdict.em == "confirmed"
    assert report.fit.parameters["means"][1] == pytest.approx([1, 1], abs=0.02)


def test_a_maximum_that_pymc_does_not_reach_is_not_confirmed(group_inside_a_group, monkeypatch):
    monkeypatch.setattr(bayes.search, "MOST_ROUNDS", 1)  # the first round sees a sample only
    report = compare(group_inside_a_group, 3)
    assert (report.verdict.em, report.verdict.causes, report.exit_status) == ("inconclusive", ["not_reached"], 3)
    assert [check.status for check in report.checks] == ["holds", "holds", "holds", "not checked"]
    assert "arithmetic is right" in str(report)


def test_pymc_finds_flat_groups_and_refutes_a_fit_that_cuts_across_them():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 10)) * np.r_[1, np.full(9, 30)]
    x[:250, 0] += 6
    across = np.eye(2)[(x[:, 1] > 0).astype(int)]
    x = x @ np.linalg.qr(rng.normal(size=(10, 10)))[0]
    assert compare(x, 2).verdict.em == "confirmed"
    report = compare(x, 2, start=em.m_step(x, em.Gaussian(), across))
    assert report.verdict.em == "refuted"
    assert abs(report.better.assignments()[:250].mean() - report.better.assignments()[250:].mean()) > 0.98


def test_a_local_maximum_below_a_nested_model_is_not_confirmed(two_groups):
    x = np.r_[two_groups, 999]
    report = compare(x, 2, start={"means": [0, 8], "sds": [1, 60]})
    assert (report.checks[2].status, report.fit.degenerate) == ("holds", False)
    assert (report.verdict.em, report.verdict.causes) == ("inconclusive", ["degenerate"])
    assert "999 in row 401" in report.findings[0].message


@pytest.mark.parametrize("data_seed", range(3))
def test_with_a_surplus_component_no_seed_is_confirmed_below_another(data_seed):
    x = np.random.default_rng(data_seed).normal(np.repeat([[0, 0], [5, 2]], 60, axis=0))
    report = compare(x, 3)
    others = [em.fit(x, em.Gaussian(), 3, seed=seed) for seed in range(1, 4)]
    best = max(fit.log_likelihood for fit in others if not fit.degenerate)
    assert report.verdict.em != "confirmed" or report.fit.log_likelihood > best - 1e-3


def test_a_simpler_model_with_a_better_bic_is_named(two_groups, dataset):
    report = compare(two_groups, 2)
    tied = em.fit(two_groups, em.Gaussian("tied"), 2)
    assert report.to_dict()["simpler"] == [{"model": tied.model.family.title, "k": 2, "bic": pytest.approx(tied.bic)}]
    assert "better BIC" in str(report)
    assert "better BIC" in report.to_html()
    assert 2 in [other.k for other in compare(two_groups, 3, "tied").simpler]
    (simpler,) = compare(dataset("faithful"), 2).simpler
    assert (simpler.model, simpler.bic) == ("gaussian, VVE covariance", pytest.approx(2320.3, abs=0.2))
    assert compare(dataset("faithful")["eruptions"], 2).simpler == []


@pytest.mark.parametrize(
    ("family", "advised"), [(em.Gaussian(), True), (em.Gaussian("tied"), False), (em.Exponential(), False)]
)
def test_a_tighter_structure_is_advised_only_where_there_is_one(two_groups, monkeypatch, family, advised):
    monkeypatch.setattr(bayes.search, "MOST_ROUNDS", 0)
    report = comparisons.compare(np.exp(two_groups / 2), family, 2, posterior=False)
    (finding,) = report.findings
    assert (finding.cause, "tighter structure" in finding.message) == ("not_reached", advised)
