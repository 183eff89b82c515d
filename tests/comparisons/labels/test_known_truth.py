"""Draws made in one labelling and then switched in a known way, for every shape of posterior and of switching."""

from itertools import product

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

from comparisons.labels import align, permute, relabel
from comparisons.labels.permutations import inverse, reorder
from comparisons.labels.persistence import _viterbi

DRAWS = 400


def normal(rng, shape, memory=0.0):
    """Standard normal AR(1) chains."""
    shocks = rng.normal(size=shape)
    shocks[:, 1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], shocks, axis=1)


def weights(rng, shape, concentration):
    return rng.dirichlet(np.broadcast_to(concentration, shape[2]), shape[:2])


def narrow_beside_wide(rng, shape):
    wide = np.arange(shape[2]) == 0
    means = rng.normal(np.where(wide, -200, np.arange(shape[2])), np.where(wide, 30, 0.03), shape)
    return {"mu": means, "w": weights(rng, shape, np.where(wide, 5, 100))}


def rates_of_every_magnitude(rng, shape):
    rates = 30.0 ** np.arange(shape[2]) / 1e4
    return {"mu": rates * rng.lognormal(0, 0.1, shape), "w": weights(rng, shape, 80)}


def heavy_tails(rng, shape):
    return {"mu": 20 * np.arange(shape[2]) + 0.1 * rng.standard_t(3, shape), "sd": rng.lognormal(0, 1, shape)}


def one_empty_component(rng, shape):
    empty = np.arange(shape[2]) == 1
    return {
        "mu": rng.normal(np.arange(shape[2]) - 1, np.where(empty, 10, 0.05), shape),
        "sd": rng.lognormal(0, np.where(empty, 2, 0.05), shape),
        "w": weights(rng, shape, np.where(empty, 0.02, 100)),
    }


def no_single_coordinate_separates(rng, shape):
    corners = np.array(list(product([0, 1], repeat=3)))[: shape[2]]
    return {"mu": rng.normal(corners, 0.04, (*shape, 3)) * [1e3, 1, 1e-3]}


def mostly_noise(rng, shape):
    noise = {"beta": rng.normal(size=(*shape, 20)), "included": rng.random((*shape, 3)) < 0.2}
    return {"mu": rng.normal(np.arange(shape[2]), 0.04, shape)} | noise


def never(rng, shape):
    return np.broadcast_to(np.arange(shape[2]), shape).copy()


def a_cycle_in_each_chain(rng, shape):
    return (never(rng, shape) + np.arange(shape[0])[:, None, None]) % shape[2]


def in_stretches(rng, shape):
    permutations = never(rng, shape)
    for chain in permutations:
        for start in np.sort(rng.integers(shape[1], size=3)):
            chain[start:] = rng.permutation(shape[2])
    return permutations


def for_one_draw(rng, shape):
    permutations = never(rng, shape)
    permutations[0, shape[1] // 2] = np.roll(np.arange(shape[2]), 1)
    return permutations


def at_every_draw(rng, shape):
    return rng.random(shape).argsort(axis=2)


def share_recovered(draws, switched):
    """The share of draws that come back in the commonest labelling."""
    found = reorder(switched, align(permute(draws, switched), method="pivot").permutations)
    return np.unique(found.reshape(-1, found.shape[2]), axis=0, return_counts=True)[1].max() / found[..., 0].size


def dataset(draws):
    return xr.Dataset({name: (("chain", "draw", "k"), values) for name, values in draws.items()})


@pytest.mark.parametrize(("chains", "k"), [(4, 2), (3, 3), (1, 5), (2, 8)])
@pytest.mark.parametrize("switching", [never, a_cycle_in_each_chain, in_stretches, for_one_draw, at_every_draw])
@pytest.mark.parametrize(
    "posterior",
    [
        narrow_beside_wide,
        rates_of_every_magnitude,
        heavy_tails,
        one_empty_component,
        no_single_coordinate_separates,
        mostly_noise,
    ],
)
def test_separate_components_are_recovered_in_every_draw(posterior, switching, chains, k):
    rng, shape = np.random.default_rng(0), (chains, DRAWS, k)
    assert share_recovered(posterior(rng, shape), switching(rng, shape)) == 1


@pytest.mark.parametrize(("chains", "k"), [(4, 2), (1, 3), (2, 6)])
@pytest.mark.parametrize("memory", [0, 0.8])
@pytest.mark.parametrize("sds_apart", [0, 1, 2, 4])
def test_overlapping_components_that_never_switched_come_back_unchanged(sds_apart, memory, chains, k):
    rng, shape = np.random.default_rng(0), (chains, DRAWS, k)
    draws = {"mu": sds_apart * np.arange(k) + normal(rng, shape, memory), "w": weights(rng, shape, 30)}
    result = relabel(dataset(draws), dim="k")
    assert result.trace["posterior"].to_dataset().identical(dataset(draws))
    assert (result.report.widened, result.report.label_dependent) == ([], [])


@pytest.mark.parametrize("method", ["pivot", "stephens", "ecr"])
@pytest.mark.parametrize("switching", [never, a_cycle_in_each_chain])
def test_overlapping_components_are_not_sorted_apart(switching, method):
    rng, shape = np.random.default_rng(0), (3, DRAWS, 3)
    truth = {"mu": rng.normal([0, 0.4, 5], 0.2, shape), "w": weights(rng, shape, 100)}
    tree = xr.DataTree.from_dict({"posterior": dataset(permute(truth, switching(rng, shape)))})
    y = rng.normal(np.repeat([0, 0.4, 5], 40))
    options = {"parameters": {"weights": "w", "means": "mu", "sds": 1}, "observed": y}
    result = relabel(tree, **options, method=method, order_by="mu")
    np.testing.assert_array_equal(result.trace["posterior/mu"], truth["mu"])
    assert result.report.ok
    assert "Components overlap" in str(result.report)


@pytest.mark.parametrize("k", [2, 3])
def test_overlapping_components_that_switch_at_every_draw_are_sorted(k):
    rng, shape = np.random.default_rng(0), (4, DRAWS, k)
    truth = {"mu": 2 * np.arange(k) + normal(rng, shape), "w": weights(rng, shape, 50)}
    found = relabel(dataset(permute(truth, at_every_draw(rng, shape))), dim="k", order_by="mu").trace["posterior/mu"]
    bias_of_sorting = np.sqrt(2) * stats.norm.expect(lambda z: z - np.sqrt(2), lb=np.sqrt(2))
    standard_error = 1 / np.sqrt(4 * DRAWS)
    means = found.mean(("chain", "draw")).values
    assert means == pytest.approx(2 * np.arange(k), abs=bias_of_sorting + 4 * standard_error)


@pytest.mark.parametrize("memory", [0, 0.8])
def test_identical_components_in_many_coordinates_keep_their_labels(memory):
    draws = {"beta": normal(np.random.default_rng(0), (2, DRAWS, 2, 60), memory)}
    assert (align(draws, method="pivot").permutations == np.arange(2)).all()


def test_several_empty_components_keep_their_labels():
    rng, shape = np.random.default_rng(0), (2, DRAWS, 6)
    empty = np.arange(6) > 1
    draws = {"mu": rng.normal([-2, 2, 0, 0, 0, 0], np.where(empty, 10, 0.1), shape)}
    draws["w"] = weights(rng, shape, np.where(empty, 0.05, 100))
    assert (align(draws, method="pivot").permutations == np.arange(6)).all()
    switched = a_cycle_in_each_chain(rng, shape)
    found = reorder(switched, align(permute(draws, switched), method="pivot").permutations)
    assert (inverse(found)[..., :2] == inverse(found)[0, 0, :2]).all()


def test_the_likeliest_signs_match_brute_force():
    rng, signs = np.random.default_rng(0), np.array(list(product([1, -1], repeat=9)))
    for singles, neighbours in zip(rng.normal(size=(50, 9)), rng.normal(size=(50, 8)), strict=True):
        best = signs[(signs @ singles + (signs[:, 1:] * signs[:, :-1]) @ neighbours).argmax()]
        np.testing.assert_array_equal(_viterbi(singles, neighbours), best)
