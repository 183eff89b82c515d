"""Stephens' (2000) relabelling by Kullback-Leibler divergence."""

import numpy as np

from comparisons.labels.matching import Matching, cheapest
from comparisons.labels.permutations import inverse
from comparisons.labels.responsibilities import Responsibilities

_MOST_SWEEPS = 100  # a guard against cycles among tied permutations; it usually settles in a few


def stephens(responsibilities: Responsibilities, counts: np.ndarray, groups: np.ndarray) -> Matching:
    """Minimise Σ_t Σ_i w_i KL(relabelled p_ti ‖ q_i), in turn over the permutations and over q (K, rows).

    q starts at the pivot's probabilities. Their mean over the raw draws would be the same for every label
    when equally long chains carry different labellings, and the method would stall there.
    """
    entropies: list[np.ndarray] = []
    matching, centre = _sweep(responsibilities, responsibilities.at_pivot, counts, groups, entropies)
    for _ in range(_MOST_SWEEPS):
        previous = matching.permutations
        matching, centre = _sweep(responsibilities, centre, counts, groups, entropies)
        if np.array_equal(matching.permutations, previous):
            break
    return matching


def _sweep(
    responsibilities: Responsibilities,
    centre: np.ndarray,
    counts: np.ndarray,
    groups: np.ndarray,
    entropies: list[np.ndarray],
) -> tuple[Matching, np.ndarray]:
    """Match every draw to q and return the new q. The first sweep fills `entropies`, which q does not affect.

    costs[t, k, j] = Σ_i w_i p_tji (log p_tji - log q_ki).
    """
    k, rows = centre.shape
    weighted_logs = (counts * np.log(centre)).astype(np.float32)
    total = np.zeros((k, rows))
    parts = []
    for index, chunk in enumerate(responsibilities):
        p = chunk.reshape(-1, rows)
        if index == len(entropies):
            entropies.append(-(p * np.log(p)) @ counts)
        costs = -(p @ weighted_logs.T).astype(float) - entropies[index][:, None]
        parts.append(cheapest(costs.reshape(-1, k, k).transpose(0, 2, 1), groups))
        total += (inverse(parts[-1].permutations).ravel() == np.arange(k)[:, None]).astype(np.float32) @ p
    permutations = np.concatenate([part.permutations for part in parts])
    return Matching(np.concatenate([part.costs for part in parts]), permutations), total / len(permutations)
