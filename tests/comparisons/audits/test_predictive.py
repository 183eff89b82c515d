"""The predictive check, with the maximum standing for a posterior that many rows make narrow."""

from types import SimpleNamespace

import numpy as np
import pytest

import em
from comparisons.audits.predictive import misfit, predictive_check

ROWS = 12_000


def causes(x, family, k, **options):
    fit = em.fit(x, family, k, **options)
    found = predictive_check(fit.problem, SimpleNamespace(points=fit.point), np.random.default_rng(0))
    return [finding.cause for finding in misfit(found)]


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        (em.Gaussian("diag"), lambda rng, group: rng.normal(3 * group[:, None], 1, (ROWS, 10))),
        (em.Poisson(), lambda rng, group: rng.poisson(2 + 7 * group)),
        (em.Exponential(), lambda rng, group: rng.exponential(1 + 9 * group)),
        (em.Binomial(12), lambda rng, group: rng.binomial(12, 0.2 + 0.5 * group)),
        (em.Categorical(), lambda rng, group: rng.binomial(2, 0.25 + 0.4 * group[:, None], (ROWS, 8))),
    ],
)
def test_a_true_model_of_many_rows_fits(family, draw):
    rng = np.random.default_rng(0)
    assert causes(draw(rng, rng.integers(2, size=ROWS)), family, 2) == []


def test_with_counts_the_true_model_fits_and_a_smaller_one_does_not():
    rng = np.random.default_rng(0)
    answers = rng.binomial(1, 0.3 + 0.4 * rng.integers(2, size=(ROWS, 1)), (ROWS, 11))
    rows, counts = np.unique(answers, axis=0, return_counts=True)
    assert causes(rows, em.Categorical(), 2, counts=counts) == []
    assert causes(rows, em.Categorical(), 1, counts=counts) == ["misfit"]
