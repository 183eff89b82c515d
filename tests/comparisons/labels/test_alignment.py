import json
import tracemalloc
from dataclasses import asdict
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from comparisons.labels import METHODS, Account, align, describe, permute
from comparisons.labels.matching import ambiguous_share, cheapest
from comparisons.labels.permutations import agreement
from em.errors import InputError

REFERENCE = Path(__file__).parents[2] / "data" / "relabel"
CYCLES = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1]])


def read(name):
    return np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",", skiprows=1)


def normal_e_step(y):
    def responsibilities(draws):
        mu, sd = draws["mu"].reshape(*draws["sd"].shape, 1, -1), draws["sd"][..., None]
        squares = ((y.reshape(len(y), -1) - mu) ** 2).sum(axis=-1)
        return softmax(np.log(draws["w"][..., None]) - mu.shape[-1] * np.log(sd) - squares / sd**2 / 2, axis=1)

    return responsibilities


def posterior(means, sds=1.0, chains=3, draws=200, rows=40):
    """Draws scattered around the given components in one labelling, and the responsibilities of matching data."""
    rng = np.random.default_rng(0)
    means = np.array(means, dtype=float)
    k = len(means)
    sds = np.broadcast_to(sds, k)
    y = np.concatenate([rng.normal(mean, sd, (rows, *means.shape[1:])) for mean, sd in zip(means, sds, strict=True)])
    return {
        "mu": rng.normal(means, 0.1, (chains, draws, *means.shape)),
        "sd": sds * rng.lognormal(0, 0.05, (chains, draws, k)),
        "w": rng.dirichlet(np.full(k, 100), (chains, draws)),
    }, normal_e_step(y)


def by_chain(draws, labellings):
    return permute(draws, np.broadcast_to(np.array(labellings)[:, None], draws["w"].shape))


def shuffled(draws):
    return permute(draws, np.random.default_rng(1).random(draws["w"].shape).argsort(axis=2))


def assert_recovered(result, truth):
    order = [np.flatnonzero(result.draws["w"][0, 0] == w)[0] for w in truth["w"][0, 0]]
    for name, values in truth.items():
        np.testing.assert_array_equal(result.draws[name][:, :, order], values)


@pytest.fixture(scope="module")
def gibbs():
    draws = dict(zip(["mu", "sd", "w"], np.split(read("draws")[None], 3, axis=2), strict=True))
    return draws, normal_e_step(read("data")[:, 0])


@pytest.mark.parametrize("pivot", [None, 376, 0])
def test_stephens_gives_the_permutations_of_r(gibbs, pivot):
    result = align(gibbs[0], responsibilities=gibbs[1], pivot=pivot)
    assert agreement(result.permutations[0], read("permutations_stephens").astype(int)) >= 0.99


def test_ecr_gives_the_permutations_of_r(gibbs):
    result = align(gibbs[0], method="ecr", allocations=read("allocations")[None], pivot=376)
    assert (result.permutations[0] == read("permutations_ecr")).all(axis=1).mean() >= 0.99


@pytest.mark.parametrize("method", METHODS)
def test_equally_long_chains_in_three_cycles_are_reunited(method):
    truth, responsibilities = posterior([-4, 0, 4])
    draws = by_chain(truth, CYCLES)
    result = align(draws, method=method, responsibilities=responsibilities, order_by=draws["mu"], pivot=0)
    np.testing.assert_array_equal(result.draws["mu"], truth["mu"])
    account = result.account
    assert account.chain_labellings == [[0, 1, 2], [2, 0, 1], [1, 2, 0]]
    assert (account.switches, account.ambiguous_share) == ([0, 0, 0], 0)
    assert account.agreement == {other: 1 for other in METHODS if other != method}
    assert account.rhat_before > 1.5 > 1.05 > account.rhat_after
    assert account.ess_before < 10 < 200 < account.ess_after
    assert Account(**json.loads(json.dumps(asdict(account), allow_nan=False))) == account
    assert "3 different labellings" in describe(account)[0]


@pytest.mark.parametrize("method", ["stephens", "ecr", "pivot"])
@pytest.mark.parametrize(("means", "sds"), [([[0, -3], [0, 3]], 1), ([[0], [0]], [1, 5])])
def test_components_that_sorting_cannot_separate(method, means, sds):
    truth, responsibilities = posterior(means, sds)
    draws = shuffled(truth)
    result = align(draws, method=method, responsibilities=responsibilities, order_by=draws["mu"][..., 0])
    assert_recovered(result, truth)
    assert result.account.agreement["order"] < 0.6


@pytest.mark.parametrize("method", METHODS)
def test_a_chain_in_a_worse_mode_still_fails(method):
    draws, responsibilities = posterior([-4, 0, 4])
    draws["mu"][2] += [0, -3, -2]
    draws = by_chain(draws, CYCLES)
    account = align(draws, method=method, responsibilities=responsibilities, order_by=draws["mu"]).account
    assert account.rhat_after > 1.5
    assert "different modes" in describe(account)[-1]


def test_pivot_ignores_units_noise_and_constants():
    truth, _ = posterior([-2, 0, 2])
    rng = np.random.default_rng(2)
    truth["mu"] = truth["mu"] * 1e-4 + 1e4
    truth["noise"] = rng.normal(0, 1e6, (3, 200, 3, 30))
    truth["constant"] = np.full((3, 200, 3), 0.1)
    truth["tied"] = rng.normal(size=(3, 200, 1)).repeat(3, axis=2)
    assert_recovered(align(shuffled(truth), method="pivot"), truth)


@pytest.mark.parametrize("method", METHODS)
def test_only_exchangeable_components_move(method):
    truth, responsibilities = posterior([-4, 0, 4])
    draws = shuffled(truth)
    result = align(draws, method=method, responsibilities=responsibilities, order_by=draws["mu"], groups=[7, 1, 7])
    assert {tuple(p) for p in result.permutations.reshape(-1, 3)} == {(0, 1, 2), (2, 1, 0)}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("k", [1, 50])
def test_one_component_and_fifty(method, k):
    truth, responsibilities = posterior(8 * np.arange(k), chains=2, draws=20, rows=3)
    draws = shuffled(truth)
    result = align(draws, method=method, responsibilities=responsibilities, order_by=draws["mu"])
    assert_recovered(result, truth)
    assert result.account.ambiguous_share == 0


def test_switches_are_counted_per_chain():
    truth, _ = posterior([-4, 0, 4])
    labels = np.tile(CYCLES[0], (3, 200, 1))
    labels[1, 50:70] = CYCLES[1]
    assert align(permute(truth, labels), method="pivot").account.switches == [0, 2, 0]


@pytest.mark.parametrize("method", ["stephens", "ecr"])
def test_counts_equal_repeated_rows(gibbs, method):
    y, counts = read("data")[:, 0], np.random.default_rng(3).integers(0, 6, 100) ** 2
    merged = align(gibbs[0], method=method, responsibilities=gibbs[1], counts=counts)
    repeated = align(gibbs[0], method=method, responsibilities=normal_e_step(y.repeat(counts)))
    np.testing.assert_array_equal(merged.permutations, repeated.permutations)


def test_memory_stays_bounded_and_the_answer_is_the_same(monkeypatch):
    truth, responsibilities = posterior([-4, 0, 4], draws=400, rows=1000)
    draws = shuffled(truth)
    cached = align(draws, responsibilities=responsibilities)
    monkeypatch.setattr("comparisons.labels.responsibilities.CACHE_BYTES", 2**21)
    tracemalloc.start()
    streamed = align(draws, responsibilities=responsibilities)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1200 * 3 * 3000 * 8 / 4
    np.testing.assert_array_equal(streamed.permutations, cached.permutations)


def test_best_and_second_best_match_brute_force():
    costs = np.random.default_rng(4).random((600, 5, 5))
    totals = np.sort([costs[:, range(5), p].sum(axis=1) for p in permutations(range(5))], axis=0)
    matching = cheapest(costs, np.zeros(5))
    paid = np.take_along_axis(costs, matching.permutations[..., None], axis=2).sum(axis=(1, 2))
    np.testing.assert_allclose(paid, totals[0])
    assert 0 < ambiguous_share(matching) == np.mean(totals[1] <= 1.2 * totals[0]) < 1


def test_twin_components_are_ambiguous():
    draws, responsibilities = posterior([0, 0, 5])
    draws["mu"][..., 1], draws["sd"][..., 1], draws["w"][..., 1] = (draws[name][..., 0] for name in ("mu", "sd", "w"))
    assert align(draws, responsibilities=responsibilities).account.ambiguous_share == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "stevens"}, "Did you mean 'stephens'"),
        ({"method": "stephens"}, "needs responsibilities"),
        ({"method": "order"}, "variable to order by"),
        ({"pivot": 600}, "from 0 to 599"),
        ({"groups": [0, 1]}, "groups must"),
        ({"allocations": np.full((3, 200, 5), 3)}, "from 0 to 2"),
        ({"responsibilities": lambda d: np.ones((len(d["w"]), 9, 3))}, "must have shape"),
        ({"responsibilities": lambda d: np.full((len(d["w"]), 3, 9), np.nan)}, "not numbers"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        align(posterior([-4, 0, 4])[0], **{"method": "pivot", **options})
