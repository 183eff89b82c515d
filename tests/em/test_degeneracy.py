"""What counts as a component, and what is said when none is found."""

import numpy as np
import pytest

import comparisons
import em
from em.data.resolution import resolution_of


def message(fit):
    return next(finding.message for finding in fit.findings if finding.cause == "degenerate")


def with_float32_noise(x, offset, rng):
    """The same values as differences of two float32 measurements."""
    before = (offset + rng.normal(0, offset / 10, len(x))).round(1)
    return ((before + x).astype("f4") - before.astype("f4")).astype(float)


@pytest.mark.parametrize(
    ("make", "step", "levels"),
    [
        (lambda x, rng: x, 0, 600),
        (lambda x, rng: np.clip(x, -1, 1).round(1), 0.1, 21),
        (lambda x, rng: with_float32_noise(np.clip(x, -1, 1).round(1), 50, rng), 0.1, 21),
        (lambda x, rng: (np.clip(x, -1, 1).round(1) + (shift := rng.normal(size=600))) - shift, 0.1, 21),
        (lambda x, rng: x * 1e-5 + rng.integers(6, size=600), 0, 600),
    ],
    ids=["raw", "rounded", "float32 noise", "float64 noise", "six tight groups"],
)
def test_the_resolution_of_a_column(make, step, levels):
    rng = np.random.default_rng(0)
    found = resolution_of(make(rng.normal(size=600), rng), np.ones(600))
    assert (found.step, found.n_levels) == (pytest.approx(step, rel=1e-3), levels)


@pytest.mark.parametrize("offset", [20, 3000])
def test_float_noise_in_ties_changes_nothing(offset):
    rng = np.random.default_rng(offset)
    x = rng.normal(size=400).round(1)
    for column in (x, with_float32_noise(x, offset, rng)):
        assert comparisons.select(column, em.Gaussian(), [1, 2, 3]).best.model.k == 1


def test_a_heap_with_float_noise_among_exact_values_is_a_collapse():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=300), with_float32_noise(np.full(60, 0.7), 50, rng)]
    assert em.fit(x, em.Gaussian(), 2, start={"means": [0, 0.7], "sds": [1, 0.01]}).degenerate


@pytest.mark.parametrize("step", [1e-9, 0.25, 1])
def test_bic_seldom_splits_one_normal(step):
    sizes = np.repeat([30, 60, 200], 7)
    samples = [(np.random.default_rng(i).normal(size=n) / step).round() * step for i, n in enumerate(sizes)]
    assert sum(comparisons.select(x, em.Gaussian(), [1, 2]).best.model.k > 1 for x in samples) <= 1


@pytest.mark.parametrize(
    ("x", "means"),
    [
        (np.r_[np.linspace(-2, 2, 100), 9, 9.4, 9.9, 10.1], [0, 9.6]),
        (np.repeat([10, 11, 20, 21], [90, 10, 12, 88]), [10.1, 20.88]),
        (np.random.default_rng(0).normal(np.repeat([0, 1], 50), 1e-5), [0, 1]),
        (np.r_[np.linspace(-10, 10, 200), np.linspace(49.85, 50.15, 8)], [0, 50]),
    ],
    ids=["few rows", "coarse steps", "tight groups", "few tight rows"],
)
def test_groups_that_stand_apart_are_real(x, means):
    fit = em.fit(x, em.Gaussian(), 2)
    assert not fit.degenerate
    assert fit.parameters["means"].ravel() == pytest.approx(means, abs=1e-3)


@pytest.mark.parametrize(("columns", "k"), [(1, 2), (1, 3), (3, 3)])
def test_a_lone_code_is_named_with_its_row(columns, k):
    x = np.random.default_rng(0).normal(np.repeat([0, 6], 200)[:, None], 1, (400, columns))
    x[122, -1] = -9999
    fit = em.fit(x, em.Gaussian(), k)
    assert "-9999 in row 123" in message(fit)
    nested = [em.fit(x, em.Gaussian(name), k).log_likelihood for name in ("tied", "VVE", "VEV", "EVV")]
    assert nested[0] - 1e-3 < fit.log_likelihood < max(nested) + 1e-3


def test_ties_at_a_detection_limit_are_named():
    x = np.maximum(np.random.default_rng(0).normal(1, 1, 300), 0.5)
    assert f"{(x == 0.5).sum()} rows tied at 0.5 in 'x', its least value, as at a detection limit" in message(
        em.fit(x, em.Gaussian(), 2)
    )


def test_too_few_rows_are_counted():
    text = message(em.fit(np.random.default_rng(0).normal(size=(40, 11)), em.Gaussian(), 4))
    assert "at least 48 rows" in text
    assert "there are 40" in text


def test_rating_scales_point_to_the_categorical_family(two_groups):
    ratings = np.random.default_rng(0).binomial(6, 0.5, (200, 3))
    assert "rating_scale" in em.fit(ratings, em.Gaussian("tied"), 2).causes
    selection = comparisons.select(ratings, em.Gaussian("diag"), [1, 2])
    assert all("categorical" in shown for shown in (str(selection), selection.to_html(), str(selection.to_dict())))
    assert em.fit(two_groups.round(1), em.Gaussian(), 2).causes == []


@pytest.mark.parametrize(("means", "sizes"), [([1e-3, 100], [9, 300]), ([2e-3, 0.05, 40], [150, 3000, 1000])])
def test_short_waits_beside_long_ones_are_a_group(means, sizes):
    x = np.random.default_rng(0).exponential(np.repeat(means, sizes))
    fit = em.fit(x, em.Exponential(), len(means))
    truth = {"weights": np.divide(sizes, len(x)), "rate": np.reciprocal(np.array(means, float))}
    assert (fit.causes, fit.log_likelihood > em.log_likelihood(x, em.Exponential(), truth)) == ([], True)


def test_a_selection_names_what_rules_out_the_likeliest_model(two_groups):
    assert "999 in row 401" in " ".join(
        str(comparisons.select(np.r_[two_groups, 999], em.Gaussian(), [1, 2, 3])).split()
    )


def test_a_rejected_spike_is_traced_to_its_ties():
    x = np.r_[np.random.default_rng(0).normal(np.repeat([20, 40], 230), 4), np.zeros(40)]
    fit = em.fit(x, em.Gaussian(), 2)
    assert "40 rows tied at 0" in next(optimum.degenerate for optimum in fit.optima if optimum.degenerate)


def test_a_tight_group_with_fewer_rows_than_covariance_entries_is_real():
    x = np.random.default_rng(0).normal(size=(1050, 12)) * np.repeat([1, 0.1], [1000, 50])[:, None]
    fit = em.fit(x, em.Gaussian(), 2)
    assert (fit.causes, round(1050 * fit.parameters["weights"].min())) == ([], 50)
