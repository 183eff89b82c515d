"""The search against maxima that are known from the truth, from nested models and from restarts."""

import numpy as np
import pytest

import em
from comparisons.reports.text import fit_text


def from_labels(x, labels, structure="full"):
    """EM's maximum from the true groups."""
    family, k = em.Gaussian(structure), labels.max() + 1
    return em.fit(x, family, k, start=em.m_step(x, family, np.eye(k)[labels]))


@pytest.mark.parametrize(("columns", "shares"), [(20, [0.5, 0.5]), (25, [0.8, 0.2]), (12, [0.4, 0.3, 0.3])])
def test_groups_that_no_column_and_no_principal_axis_shows(columns, shares):
    rng = np.random.default_rng(columns)
    labels = rng.choice(len(shares), 900, p=shares)
    x = rng.normal(size=(900, columns)) * np.r_[1, np.full(columns - 1, 20)]
    x[:, 0] += 6 * labels
    x = x @ np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    found = em.fit(x, em.Gaussian(), len(shares))
    assert found.log_likelihood > from_labels(x, labels).log_likelihood - 1e-3


@pytest.mark.parametrize(("columns", "structure", "rare"), [(1, "full", 150), (3, "full", 40), (8, "diag", 30)])
def test_a_dense_group_that_a_sample_hides(columns, structure, rare):
    rng = np.random.default_rng(columns)
    labels = rng.permutation(np.repeat([0, 1, 2], [30_000, 20_000, rare]))
    x = np.array([0, 7, -1.2])[labels, None] + np.array([1, 1, 0.01])[labels, None] * rng.normal(
        size=(len(labels), columns)
    )
    found = em.fit(x, em.Gaussian(structure), 3)
    assert found.log_likelihood > from_labels(x, labels, structure).log_likelihood - 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_a_maximum_is_at_least_that_of_each_nested_model(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(3, (150, 2)) + 4 * rng.integers(2, size=(150, 1))
    level = {
        (structure, k): em.fit(x, em.Gaussian(structure), k).log_likelihood
        for structure, k in [("full", 3), ("full", 2), ("tied", 3), ("diag", 3), ("spherical", 3)]
    }
    assert level["full", 3] > max(level.values()) - 1e-3
    assert level["diag", 3] > level["spherical", 3] - 1e-3


@pytest.mark.parametrize("family", [em.Categorical(), em.Gaussian()], ids=["categorical", "gaussian"])
def test_every_listed_optimum_is_one(family):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(700, 5)) + rng.integers(2, size=(700, 1))
    x = np.digitize(x, [0, 1]) if family.name == "categorical" else x[:, :2]
    listed = [optimum for optimum in em.fit(x, family, 4).optima if not optimum.degenerate]
    assert len(listed) > 1
    for optimum in listed:
        again = em.fit(x, family, 4, start=optimum.parameters)
        assert again.log_likelihood == pytest.approx(optimum.log_likelihood, abs=1e-3)


def test_a_close_rival_that_many_starts_reach_is_printed(dataset, two_groups):
    assert "-307.1776" in fit_text(em.fit(dataset("iris"), em.Gaussian("diag"), 3))
    assert "Rival" not in fit_text(em.fit(two_groups, em.Gaussian(), 2))


@pytest.mark.parametrize("code", [9999, -1e9])
def test_a_far_code_does_not_hide_the_groups_beside_it(two_groups, code):
    x, labels = np.r_[two_groups, code], np.repeat([0, 1, 2], [200, 200, 1])
    assert em.fit(x, em.Gaussian("tied"), 3).log_likelihood > from_labels(x, labels, "tied").log_likelihood - 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_short_waits_that_a_sample_hides(seed):
    x = np.random.default_rng(seed).exponential(np.repeat([1, 30, 0.001], [30_000, 30_000, 100]))
    from_truth = em.fit(x, em.Exponential(), 3, start={"weights": [0.499, 0.499, 0.002], "rate": [1, 1 / 30, 1000]})
    assert em.fit(x, em.Exponential(), 3).log_likelihood > from_truth.log_likelihood - 1e-3


def test_ties_do_not_hide_a_dense_group():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [30_000, 30_000, 25])
    x = np.array([0, 6, 1])[labels, None] + np.array([1, 1, 0.01])[labels, None] * rng.normal(size=(len(labels), 2))
    x = x.round(2)
    assert em.fit(x, em.Gaussian(), 3).log_likelihood > from_labels(x, labels).log_likelihood - 1e-3


def test_blank_cells_do_not_hide_a_dense_group():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [12_000, 12_000, 50])
    x = np.array([0, 6, 1])[labels, None] + np.array([1, 1, 0.03])[labels, None] * rng.normal(size=(len(labels), 3))
    start = from_labels(x, labels, "diag").parameters
    x[rng.random(x.shape) < 0.15] = np.nan
    family = em.Gaussian("diag")
    assert em.fit(x, family, 3).log_likelihood > em.fit(x, family, 3, start=start).log_likelihood - 1e-3


@pytest.mark.parametrize("gaps", [[0, 6], [0, 3.5, 30]], ids=["held by a group", "on their own"])
def test_outliers_go_where_they_cost_least(gaps):
    rng, k = np.random.default_rng(0), len(gaps)
    labels, outlier = np.repeat(np.arange(k), 3000), np.arange(3000 * k) % 150 == 0
    x = rng.normal(size=(3000 * k, 3)) + np.outer(np.array(gaps)[labels], [1, 0, 0])
    x[outlier] += x.std(0).max() * rng.standard_t(4, (outlier.sum(), 3))
    ways = [np.where(outlier, owner, labels) for owner in range(k)] + [np.where(outlier, 0, np.maximum(labels, 1))]
    best = max(from_labels(x, way).log_likelihood for way in ways)
    assert min(em.fit(x, em.Gaussian(), k, seed=seed).log_likelihood for seed in range(3)) > best - 1e-3
