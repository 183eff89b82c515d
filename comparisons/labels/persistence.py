"""Telling a switch of labels from an overlap of components.

Matching each draw by itself also swaps two components whenever noise carries them past each other, which sorts them
apart and biases both. But a sampler's labels persist, so each pair of labels gets a hidden Markov model. The pair's
margin, what it would cost to swap the two in a draw, is an AR(1) series whose sign flips at a switch, and each
switch pays a penalty. Arrays run over the draws of all chains in a row.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from comparisons.labels.permutations import inverse, reorder
from em import kernel

type Pair = tuple[int, int]
type Costs = Callable[[np.ndarray], np.ndarray]
"""The costs (T, K, K) of a `Matching`, which may be fitted to the permutations (T, K) so far."""

_NEAR_ZERO = 0.25  # of the median margin
_OVERLAP_SHARE = 0.08  # of margins near zero: 13% for identical normals, 8% for two 2.5 sds apart, 1% at 4.3 sds
_CAUTION = 2.5  # times the log odds against a switch, since the model is fitted to the very draws that it judges
_NEW_CHAIN = 0.5  # of the penalty: labels change more readily between chains than within one
_LEAST_VARIANCE = 1e-12  # of the mean square, for margins that are constant
_MOST_ROUNDS = 50  # twenty identical components take about thirty


def without_false_switches(permutations: np.ndarray, costs_given: Costs, length: int, groups: np.ndarray) -> np.ndarray:
    """Permutations (T, K) of chains of this length, without the switches that overlap explains."""
    permutations = permutations.copy()
    pairs = [(a, b) for a, b in combinations(range(len(groups)), 2) if groups[a] == groups[b]]
    in_chain = np.arange(1, len(permutations)) % length > 0
    discounts = np.where(in_chain, 1, _NEW_CHAIN)
    visited: set[int] = set()
    while (state := _state(permutations)) not in visited and len(visited) < _MOST_ROUNDS:
        visited.add(state)
        costs = costs_given(permutations)
        for pair, penalty in _penalties(costs, permutations, pairs).items():
            penalties = penalty * discounts * _links(permutations, pair)
            swapped = _likeliest_signs(_margins(costs, permutations, pair), penalties, in_chain) < 0
            permutations[np.ix_(swapped, pair)] = permutations[np.ix_(swapped, pair[::-1])]
    return permutations


def _state(permutations: np.ndarray) -> int:
    """The same for permutations that differ by one renumbering of all draws."""
    return hash(permutations[:, inverse(permutations[0])].tobytes())


def _margins(costs: np.ndarray, permutations: np.ndarray, pair: Pair) -> np.ndarray:
    holders = permutations[:, pair]
    first, second = (reorder(costs[:, pair[1]], holders) - reorder(costs[:, pair[0]], holders)).T
    return first - second


def _links(permutations: np.ndarray, pair: Pair) -> np.ndarray:
    """From each draw to the next: 1 where the two labels keep their components, -1 where they trade them, else 0."""
    holders = permutations[:, pair]
    kept = (holders[1:] == holders[:-1]).sum(axis=1)
    traded = (holders[1:] == holders[:-1, ::-1]).sum(axis=1)
    return np.sign(kept - traded)


def _penalties(costs: np.ndarray, permutations: np.ndarray, pairs: list[Pair]) -> dict[Pair, float]:
    """What a switch of each pair pays, which is little where switches are common.

    Switches can be counted only between separate components. Those that overlap, directly or through others, take
    the rate of the steadiest separate pair, or failing that one switch in the whole trace. A pair whose margin never
    comes near zero needs no caution.
    """
    near_zero = np.zeros(costs.shape[1:])
    for pair in pairs:
        sizes = np.abs(_margins(costs, permutations, pair))
        near_zero[pair] = np.mean(sizes <= _NEAR_ZERO * np.median(sizes))
    cluster = connected_components(near_zero > _OVERLAP_SHARE, directed=False)[1]
    counted = {(a, b): _log_odds(_links(permutations, (a, b))) for a, b in pairs if cluster[a] != cluster[b]}
    steadiest = max(counted.values(), default=np.log(len(costs)))
    clear = {pair: log_odds for pair, log_odds in counted.items() if near_zero[pair] == 0}
    return {pair: _CAUTION * counted.get(pair, steadiest) for pair in pairs} | clear


def _log_odds(links: np.ndarray) -> float:
    return max(np.log(((links > 0).sum() + 1) / ((links < 0).sum() + 1)), 0)


def _likeliest_signs(margins: np.ndarray, penalties: np.ndarray, in_chain: np.ndarray) -> np.ndarray:
    """-1 for each draw to swap. `penalties[t]` is paid if the signs of draws t and t + 1 differ.

    `in_chain[t]` says whether those two draws are of one chain. Margins below the median are shrunk, so that the
    odd draw from a heavy tail is no evidence.
    """
    typical = np.median(np.abs(margins))
    if typical == 0:
        return _viterbi(np.zeros_like(margins), penalties / 2)
    gaps = margins - margins.mean()
    variance = gaps.var() + _LEAST_VARIANCE * np.square(margins).mean()
    correlation = max(gaps[1:] @ gaps[:-1] / len(gaps) / variance, 0)
    innovation = variance * (1 - correlation**2)
    evidence = margins * np.minimum(np.abs(margins) / typical, 1)
    return _viterbi(
        max(margins.mean(), 0) * (1 - correlation) ** 2 * evidence / innovation,
        correlation * in_chain * evidence[1:] * evidence[:-1] / innovation + penalties / 2,
    )


@kernel
def _viterbi(singles: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The signs s that maximise Σ singles[t] s[t] + Σ neighbours[t] s[t] s[t + 1]; a tie gives 1."""
    leaning = singles.copy()
    for t, bond in enumerate(neighbours):
        leaning[t + 1] += np.sign(bond) * min(max(leaning[t], -abs(bond)), abs(bond))
    signs = np.where(leaning < 0, -1, 1)
    for t in range(len(neighbours) - 1, -1, -1):
        signs[t] = -1 if leaning[t] + neighbours[t] * signs[t + 1] < 0 else 1
    return signs
