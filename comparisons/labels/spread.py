"""How widely draws scatter, in ranks, so that neither units nor heavy tails matter.

Mixing up labels can only add to the scatter, so the right relabelling never widens a variable.
"""

from itertools import combinations

import numpy as np
import xarray as xr
from scipy.stats import rankdata

from comparisons.labels.diagnostics import varies
from comparisons.labels.permutations import reorder_axes

_WIDER = 1.2  # in variance; moving draws between identical components changes it by a few per cent


def widens(values: np.ndarray, permutations: np.ndarray) -> bool:
    """Whether the permutations widen the components in some entry of values (chain, draw, K, ...)."""
    entries = values.reshape(permutations.size, -1).astype(float)
    ranks = rankdata(entries[:, varies(entries)], axis=0).reshape(*permutations.shape, -1)
    before, after = (_variances(x).sum(axis=0) for x in (ranks, reorder_axes(ranks, permutations, [2])))
    return bool((after > _WIDER * before).any())


def narrowest_axes(variable: xr.DataArray, permutations: np.ndarray) -> list[tuple[str, ...]]:
    """Which of a variable's axes of length K to permute: every choice that is about as narrow as the best."""
    axes = [axis for axis in range(2, variable.ndim) if variable.shape[axis] == permutations.shape[2]]
    ranks = rankdata(np.nan_to_num(variable.to_numpy())).reshape(variable.shape)
    spreads = {
        tuple(str(variable.dims[axis]) for axis in choice): _variances(reorder_axes(ranks, permutations, choice)).sum()
        for size in range(1, len(axes) + 1)
        for choice in combinations(axes, size)
    }
    return [choice for choice, spread in spreads.items() if spread <= _WIDER * min(spreads.values())]


def _variances(ranks: np.ndarray) -> np.ndarray:
    return ranks.var(axis=(0, 1))
