"""The kernels together, against posteriors that are summed over every allocation."""

import threading
from itertools import product

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy.special import betaln, gammaln, softmax

import bayes
import em
from bayes.sampling.swaps import Swaps
from bayes.sampling.threads import for_each

BINOMIAL, GAUSSIAN = bayes.built_in("binomial", {}), bayes.built_in("gaussian", {})
TRIALS = 200


@pytest.fixture(params=["gibbs", "nuts"])
def local_move(request, monkeypatch):
    if request.param == "nuts":
        monkeypatch.setattr(bayes.Mixture, "gibbs", lambda self: None)
    return request.param


def sample(twin, draws=1000, seed=0):
    rng = np.random.default_rng(seed)
    return next(bayes.rounds(twin, bayes.find_modes(twin, rng), twin.labellings, rng, draws))


def bags(successes, k, **options):
    return bayes.Mixture(BINOMIAL, np.column_stack([successes, [TRIALS] * len(successes)]), k, **options)


def every_allocation(successes, k, weights=None):
    """Their posterior probabilities under uniform priors, with each component's rows and its mean of p."""
    held = np.array(list(product(range(k), repeat=len(successes))))[..., None] == np.arange(k)
    sizes, hits = held.sum(1), np.array(successes) @ held
    of_weights = gammaln(1 + sizes) if weights is None else sizes * np.log(weights)
    log_masses = (of_weights + betaln(1 + hits, 1 + TRIALS * sizes - hits)).sum(1)
    return softmax(log_masses), sizes, (1 + hits) / (2 + TRIALS * sizes)


def assert_mean(draws, exact):
    assert array_stats.ess(draws) > 200
    assert abs(draws.mean() - exact) < 4 * array_stats.mcse(draws)


def test_modes_that_no_local_move_joins_get_their_masses(local_move):
    """Three groups and two components: the middle group goes with either of the others."""
    successes = [30, 32, 28, 98, 101, 100, 168, 170, 171]
    masses, _, p = every_allocation(successes, 2)
    chains = sample(bags(successes, 2))
    low_alone = masses[p.min(1) < 0.2].sum()
    assert 0.1 < low_alone < 0.9
    assert chains.kernels == (local_move, "independent")
    assert_mean((chains.draws["p"].min(-1) < 0.2).astype(float), low_alone)
    assert chains.modes[0].mass == pytest.approx(max(low_alone, 1 - low_alone), abs=0.05)


def test_a_mode_whose_labels_switch_gains_no_mass_by_it(local_move):
    """In one mode two components share a group, and local moves exchange them; in the other all are apart."""
    successes = [20, 22, 21, 150, 152, 163, 166, 168]
    masses, sizes, _ = every_allocation(successes, 3)
    n = len(successes)
    squared_weights = ((sizes + 1) * (sizes + 2)).sum(1) / ((n + 3) * (n + 4))
    assert_mean((sample(bags(successes, 3), 2000).draws["weights"] ** 2).sum(-1), masses @ squared_weights)


def test_swaps_reach_every_labelling_that_fixed_weights_tell_apart(local_move):
    successes, weights = [4, 5, 6, 70, 72, 130, 190], np.array([0.4, 0.25, 0.2, 0.15])
    masses, _, p = every_allocation(successes, 4, weights)
    chains = sample(bags(successes, 4, fixed={"weights": weights}))
    assert "swaps" in chains.kernels
    for c in range(4):
        assert_mean(chains.draws["p"][..., c], masses @ p[:, c])


def test_many_rows_need_independent_proposals_alone():
    x = np.random.default_rng(0).normal(np.repeat([0.0, 40.0], [10_000, 20_000]))
    chains = sample(bayes.Mixture(GAUSSIAN, x, 2))
    least = chains.draws["weights"].min(-1)
    assert chains.kernels == ("independent",)
    assert array_stats.ess(least) > 2500
    assert_mean(least, 10_001 / 30_002)
    assert least.std() == pytest.approx(np.sqrt(2 / 9 / 30_003), rel=0.05)


def test_nuts_takes_part_where_gibbs_creeps():
    """Rates this close leave almost all of the information in the allocations."""
    x = np.random.default_rng(0).exponential(np.repeat([1, 1.8], 2500))
    assert {"gibbs", "nuts"} <= set(sample(bayes.Mixture(bayes.built_in("exponential", {}), x, 2), 100).kernels)


def test_a_funnel_that_nuts_cannot_enter_is_reported():
    with pm.Model() as model:
        spread = pm.LogNormal("spread", 0, 3)
        pm.Normal("y", pm.Normal("effects", 0, spread, shape=6).repeat(3), 10, observed=np.zeros(18))
    twin, rng = bayes.UserTwin(bayes.UserModel(model)), np.random.default_rng(0)
    alone = bayes.Labellings(np.zeros(1, int), np.zeros(1, int), lambda values, order: values)
    chains = next(bayes.rounds(twin, bayes.find_modes(twin, rng), alone, rng, 1000))
    assert chains.may_miss_a_region or array_stats.ess(chains.draws["spread"]) < 400


@pytest.mark.parametrize("gap", [3, 1e7])
def test_an_exchange_of_components_keeps_the_density(gap):
    rng = np.random.default_rng(0)
    x = rng.normal(np.repeat([[0, 0], [gap, 0], [0, gap]], 40, axis=0))
    twin = bayes.Mixture(GAUSSIAN, x, 3, prior=em.prepare(x, em.Gaussian(), 3).prior().settings)
    laplace = bayes.find_modes(twin, rng)[0].laplace
    swaps, target, order = Swaps(twin, twin.labellings, laplace), twin.target("posterior"), np.array([2, 0, 1])
    vector = laplace.vector + laplace.scale @ rng.normal(size=twin.size)
    moved = swaps.reordered(vector, order)
    assert len(set(swaps.groups)) == 1
    assert target(moved)[0] == pytest.approx(target(vector)[0], abs=1e-4)
    assert twin.parameters(moved)["means"] == pytest.approx(twin.parameters(vector)["means"][order], abs=1e-4)


def test_an_exchange_that_is_not_affine_is_not_made():
    twin = bags([20, 22, 150, 152], 2)
    squared = bayes.Labellings(
        np.zeros(2, int), np.zeros(2, int), lambda values, order: values | {"p": values["p"][order] ** 2}
    )
    laplace = bayes.find_modes(twin, np.random.default_rng(0))[0].laplace
    assert len(set(Swaps(twin, squared, laplace).classes)) == 2


def test_the_draws_do_not_depend_on_the_threads(monkeypatch):
    runs = []
    for threads in "12":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        runs.append(sample(bags([20, 40, 45, 70, 100, 120], 3), 200).vectors)
    np.testing.assert_array_equal(*runs)


def test_an_error_in_one_chain_stops_the_others(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    stopped = threading.Event()

    def work(index, stop):
        if index:
            raise ZeroDivisionError
        if stop.wait(60):
            stopped.set()

    with pytest.raises(ZeroDivisionError):
        for_each(2, work, side_by_side=True)
    assert stopped.is_set()
