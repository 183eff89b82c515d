"""The prior and the posterior of covariances that share some of their parts."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import comparisons
import em
from bayes import compiled
from comparisons.verdict.twin import twin

PRIOR = {"means": {"sd": 1e4}, "covariances": {"df": 4.0, "scale": [1.0, 2.0]}}


def test_with_nothing_shared_it_is_the_inverse_wishart():
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 2], [2, 9]], 8)
    posterior = comparisons.compare(x, em.Gaussian("EVV"), 1, prior=PRIOR).posterior
    exact = stats.invwishart(4 + 7, np.diag([1.0, 2.0]) + 7 * np.cov(x.T)).rvs(100_000, random_state=0)
    levels = np.array([0.1, 0.5, 0.9])
    below = (posterior.draws["covariances"].reshape(-1, 1, 2, 2) < np.quantile(exact, levels, axis=0)).mean(0)
    assert (np.abs(below.T - levels) < 4 * np.sqrt(levels * (1 - levels) / posterior.min_ess)).all()


def test_angles_that_wrap_around_have_the_posterior_of_a_quadrature():
    """Two far groups, one of them nearly round, so that its axes may point anywhere."""
    rng = np.random.default_rng(1)
    groups = [rng.multivariate_normal([0, 0], [[2, 1], [1, 2]], 15), rng.normal(100, 1.3, (15, 2))]
    logs, angles = np.linspace(-1.5, 2.5, 81), np.linspace(0, np.pi, 90, endpoint=False)
    first, second, angle = np.meshgrid(np.exp(logs), np.exp(logs), angles, indexing="ij", sparse=True)
    c, s = np.cos(angle), np.sin(angle)
    by_group = []
    for rows in groups:
        (a, b), (_, d) = np.diag([1.0, 2.0]) + 14 * np.cov(rows.T)
        trace = (a * c * c + 2 * b * c * s + d * s * s) / first + (a * s * s - 2 * b * c * s + d * c * c) / second
        by_group.append(np.exp(-((14 + 3) * np.log(first * second) + trace) / 2))
    posterior = comparisons.compare(np.vstack(groups), em.Gaussian("EEV"), 2, prior=PRIOR).posterior
    for own, other, draws in zip(
        by_group, by_group[::-1], np.moveaxis(posterior.draws["covariances"], 2, 0), strict=True
    ):
        density = own * other.sum(-1, keepdims=True)
        for entry, value in (((0, 0), first * c * c + second * s * s), ((0, 1), (first - second) * c * s)):
            found = draws[..., *entry]
            error = found.std() / np.sqrt(posterior.min_ess)
            assert found.mean() == pytest.approx((density * value).sum() / density.sum(), abs=4 * error)


@pytest.mark.parametrize("name", ["VEV", "EVE"])
def test_the_nearest_copy_has_the_same_parameters_and_height(dataset, name):
    mixture = twin(em.prepare(dataset("iris"), em.Gaussian(name), 3))
    vector, reference = np.random.default_rng(0).normal(size=(2, mixture.size))
    copy = mixture.copies.nearest(vector, reference)
    assert np.abs(copy - vector).max() > 0.1
    assert mixture.copies.nearest(copy, reference) is copy
    np.testing.assert_allclose(*(mixture.parameters(own)["covariances"] for own in (copy, vector)), atol=1e-9)
    assert mixture.target("modes")(copy)[0] == pytest.approx(mixture.target("modes")(vector)[0])


@pytest.mark.parametrize("blanks", [False, True])
@pytest.mark.parametrize("name", ["EEI", "VVV", "VEI", "EVV", "EVE"])
@pytest.mark.parametrize("kind", [em.Gaussian, em.Student])
def test_every_kind_of_graph_has_ems_likelihood(dataset, monkeypatch, kind, name, blanks):
    """Interpreted, since compiling all twenty would take minutes."""
    mode = pytensor.compile.Mode("py", "fast_compile")
    monkeypatch.setattr(compiled, "_compiled", {})
    monkeypatch.setattr(compiled, "machine_code", partial(pm.compile, mode=mode))
    x = dataset("iris").select_dtypes("number").to_numpy()[::5].copy()
    x[::4, 1] = np.nan if blanks else x[::4, 1]
    problem = em.prepare(x, kind(name), 2)
    (point,) = problem.random_starts(1, np.random.default_rng(0))
    mixture, parameters = twin(problem), problem.model.unpack(point)
    assert mixture.log_likelihood(parameters) == pytest.approx(problem.log_likelihood(point), rel=1e-10)
