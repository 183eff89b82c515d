import arviz_stats
import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats

from comparisons.labels import Diagnostics, diagnose


@pytest.fixture
def noise():
    return np.random.default_rng(0).normal(size=(4, 200, 3, 3))


def test_it_is_the_worst_of_arviz(noise):
    data = xr.DataArray(noise, dims=["chain", "draw", "a", "b"])
    tail = arviz_stats.ess(data, method="tail", prob=(0.05, 0.95))
    assert diagnose({"x": noise}) == Diagnostics(arviz_stats.rhat(data).max(), arviz_stats.ess(data).min(), tail.min())


def test_constants_are_left_out(noise):
    assert diagnose({"x": noise, "fixed": np.full((4, 200, 3), 0.1)}) == diagnose({"x": noise})
    assert diagnose({"fixed": np.zeros((4, 200, 3))}) == Diagnostics(1, 800, 800)


@pytest.mark.parametrize("levels", [[0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4], [np.nan, 0, 0, 0]])
def test_chains_stuck_at_different_values_fail(noise, levels):
    assert diagnose({"x": noise, "stuck": np.repeat(levels, 200).reshape(4, 200)}) == Diagnostics(np.inf, 0, 0)


def test_one_chain_is_compared_with_itself(noise):
    assert diagnose({"x": noise[:1, :, 0, 0]}).rhat < 1.1
    assert diagnose({"x": noise[:1, :, 0, 0] + np.arange(200)}).rhat > 1.5


def test_duplicates_are_computed_once(noise, monkeypatch):
    calls = []
    monkeypatch.setattr(array_stats, "rhat", lambda x: calls.append(x) or 1.0)
    diagnose({"precisions": np.linalg.inv(noise @ noise.swapaxes(2, 3) + np.eye(3))})
    assert len(calls) == 6
