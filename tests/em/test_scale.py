"""Large data: samples, threads, memory and Dask all give the same sums."""

import tracemalloc

import dask.array
import numba
import numpy as np
import pytest

import em
from em.kernels.softmax import normalise_in_place


def groups(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    centres = 6 * np.arange(k)[:, None] * np.ones(d)
    return centres[rng.integers(k, size=n)] + rng.normal(size=(n, d)), {"means": centres}


def test_the_fast_exponential_is_exact_to_rounding():
    logs = np.stack([np.zeros(5000), -np.geomspace(1e-9, 590, 5000)])[None]
    expected = np.exp(logs[0]) / np.exp(logs[0]).sum(0)
    normalise_in_place(logs, np.zeros((1, 2)), np.empty(0), np.empty((1, 0)))
    np.testing.assert_allclose(logs[0], expected, rtol=1e-13)


@pytest.mark.parametrize("d", [2, 12])
def test_the_number_of_threads_changes_no_bit(d, monkeypatch):
    x, start = groups(100_000, d, 3)
    points = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        points.append(em.fit(x, em.Gaussian(), 3, start=start, max_iter=3).point)
    assert np.ptp(points, axis=0).max() == 0


@pytest.mark.parametrize("d", [1, 2, 3, 5, 8, 13])
def test_a_step_is_scikit_learns_in_any_number_of_columns(d):
    from sklearn.mixture import GaussianMixture

    x, start = groups(1001, d, 3)
    first = em.fit(x, em.Gaussian(), 3, start=start, accelerate=False, max_iter=1).parameters
    theirs = GaussianMixture(
        3,
        reg_covar=0,
        tol=np.inf,
        max_iter=1,
        weights_init=first["weights"],
        means_init=first["means"],
        precisions_init=np.linalg.inv(first["covariances"]),
    )
    with pytest.warns(UserWarning, match="converge"):
        theirs.set_params(tol=0).fit(x)
    ours = em.fit(x, em.Gaussian(), 3, start=first, accelerate=False, max_iter=1)
    np.testing.assert_allclose(ours.parameters["covariances"], theirs.covariances_, rtol=1e-9)
    assert ours.log_likelihood == pytest.approx(theirs.score(x) * len(x), rel=1e-11)


def test_a_rare_far_group_is_found_in_large_data():
    x = np.r_[groups(200_000, 1, 2)[0].ravel(), np.random.default_rng(1).normal(60, 1, 25)]
    assert em.fit(x, em.Gaussian(), 3).parameters["means"].ravel() == pytest.approx([0, 6, 60], abs=0.8)


def test_memory_does_not_grow_with_rows_times_components():
    x, start = groups(2_000_000, 1, 10)
    em.fit(x[:1000], em.Gaussian(), 10, start=start, max_iter=1)
    tracemalloc.start()
    em.fit(x, em.Gaussian(), 10, start=start, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes + 10 * x.nbytes / 5


def test_counts_data_is_merged():
    fit = em.fit(np.random.default_rng(0).poisson([2, 9], (100_000, 2)).ravel(), em.Poisson(), 2)
    assert fit.problem.data.size < 40
    assert fit.usage.n_observations == 200_000


def test_a_dask_array_goes_through_the_same_loop():
    x = groups(30_000, 2, 3)[0]
    x[::50, 1] = np.nan
    chunked, whole = (em.fit(data, em.Gaussian(), 3) for data in (dask.array.from_array(x, chunks=(7000, 1)), x))
    assert chunked.log_likelihood == pytest.approx(whole.log_likelihood, abs=1e-6)
    np.testing.assert_allclose(chunked.standard_errors["means"], whole.standard_errors["means"], rtol=1e-5)
    assert chunked.usage == whole.usage


def test_a_dask_array_is_never_loaded_whole():
    x = dask.array.random.default_rng(0).normal(size=8_000_000, chunks=200_000)
    em.fit(x[:1000], em.Gaussian(), 1)
    tracemalloc.start()
    with dask.config.set(num_workers=2):
        fit = em.fit(x, em.Gaussian(), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.parameters["covariances"].item() == pytest.approx(x.var().compute())
    assert peak < x.nbytes / 2


def test_dask_levels_and_bad_cells_are_found_in_any_chunk():
    levels = np.r_[np.arange(1000) % 2, 7.0]
    assert em.fit(dask.array.from_array(levels, 100), em.Categorical(), 1).model.family.levels == (("0", "1", "7"),)
    with pytest.raises(em.InputError, match="row 1001"):
        em.fit(dask.array.from_array(np.r_[levels[:-1], -1], 100), em.Poisson(), 1)
