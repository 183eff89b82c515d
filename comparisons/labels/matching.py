"""The step that all methods share: a linear assignment of each draw's components to labels."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

_BLOCK = 256  # draws at a time, which keeps their costs in the processor's cache


@dataclass(frozen=True)
class Matching:
    """`costs[t, k, j]` is the price of giving label k to component j of draw t; `permutations` (T, K) pay least."""

    costs: np.ndarray
    permutations: np.ndarray


def forbid(costs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Put an infinite price, in place, on moving a component out of its group."""
    costs[:, groups[:, None] != groups] = np.inf
    return costs


def cheapest(costs: np.ndarray, groups: np.ndarray) -> Matching:
    """Solve each draw's assignment problem. Where every label wants a different component, that is the answer."""
    permutations = forbid(costs, groups).argmin(axis=2)
    contested = (np.sort(permutations, axis=1) != np.arange(len(groups))).any(axis=1)
    for t in np.flatnonzero(contested):
        permutations[t] = linear_sum_assignment(costs[t])[1]
    return Matching(costs, permutations)


def ambiguous_share(matching: Matching) -> float:
    """The share of draws whose second-best permutation costs at most (1 + 1/K) times the best.

    That is, it adds no more than one component's share of the draw's misfit. The rule has no units, so it
    serves every method.
    """
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(matching.costs), _BLOCK)]
    return float(np.concatenate([_ambiguous(matching.costs[b], matching.permutations[b]) for b in blocks]).mean())


def _ambiguous(costs: np.ndarray, permutations: np.ndarray) -> np.ndarray:
    """The second-best permutation differs from the best by one cycle; Floyd-Warshall finds the cheapest in K³."""
    labels = np.arange(permutations.shape[1])
    extra = np.take_along_axis(costs, permutations[:, None, :], axis=2)
    paid = extra[:, labels, labels]
    extra -= paid[:, :, None]
    extra[:, labels, labels] = np.inf
    for via in labels:
        np.minimum(extra, extra[:, :, via, None] + extra[:, None, via, :], out=extra)
    return extra[:, labels, labels].min(axis=1) <= np.maximum(paid.mean(axis=1), 0)
