import math

import pytest

from comparisons.studies import summaries
from comparisons.studies.outcome import Estimate

ESTIMATES = [Estimate(9, 1, 8, 11), Estimate(11, 1, 10.5, 11.5), Estimate(13), Estimate()]


def test_measures_equal_their_worked_values():
    """The errors are -1, 1 and 3, with sd 2; their squares are 1, 1 and 9, with sd 8 / √3."""
    found = summaries.performance(ESTIMATES, 10)
    assert found["bias"] == pytest.approx((1, 2 / math.sqrt(3), 3))
    assert found["rmse"] == pytest.approx((math.sqrt(11 / 3), 8 / 3 / (2 * math.sqrt(11 / 3)), 3))
    assert found["width"] == pytest.approx((2, 1, 2))


def test_a_missing_interval_or_a_failure_is_a_miss():
    found = summaries.performance(ESTIMATES, 10)
    assert found["coverage"] == pytest.approx((1 / 4, math.sqrt(3) / 8, 4))
    assert found["no_interval"] == pytest.approx((1 / 2, 1 / 4, 4))


def test_a_rate_of_zero_is_not_certain():
    assert summaries.rate([False] * 50) == pytest.approx((0, math.sqrt(0.01 * 0.99 / 50), 50))


def test_the_gap_is_in_posterior_sds():
    em, posterior = [Estimate(1), Estimate(5), Estimate()], [Estimate(2, 2), Estimate(2, 2), Estimate()]
    assert summaries.gap(em, posterior) == pytest.approx((1, 0.5, 2))


def test_nothing_to_measure_gives_no_number():
    assert summaries.performance([Estimate()] * 2, 0)["rmse"] == (None, None, 0)
