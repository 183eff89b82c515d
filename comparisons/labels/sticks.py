"""Stick-breaking fractions, v[k] = w[k] / (w[k] + w[k + 1] + ...).

Each depends on the components after it, so neither keeping nor permuting them relabels them.
"""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from comparisons.labels.dependence import depends_on_labelling
from comparisons.labels.layout import Layout, sampled
from comparisons.labels.permutations import reorder
from comparisons.labels.series import plain_permutations

_TOLERANCE = 1e-4  # Stan's files keep six digits


def fractions_of_stored_weights(variables: Mapping[str, xr.DataArray]) -> list[str]:
    """The variables that break a stick into the weights that another holds, draw for draw."""
    shares = _shares(variables)
    return [
        name
        for name, fractions in shares.items()
        if any(_breaks_into(fractions, weights) for other, weights in shares.items() if other != name)
    ]


def stick_fractions(posterior: xr.Dataset, layout: Layout, draws: Mapping[str, np.ndarray]) -> list[str]:
    """Those, and the `draws` that follow the other parameters' labels only once they are turned into weights."""
    variables = sampled(posterior)
    shares = {name: v for name, v in _shares(variables).items() if v.shape[2] in (layout.k - 1, layout.k)}
    found = [name for name in fractions_of_stored_weights(variables) if name in shares]
    suspects = [name for name, v in shares.items() if name in draws and name not in found and _weights(v, layout.k)]
    others = {name: values for name, values in draws.items() if name not in found + suspects}
    if suspects and others:
        permutations = plain_permutations(others)
        found += [name for name in suspects if _follow_as_weights(shares[name], permutations)]
    return found


def _shares(variables: Mapping[str, xr.DataArray]) -> dict[str, np.ndarray]:
    """The numbers and vectors from 0 to 1, as (chain, draw, entries)."""
    arrays = {name: np.atleast_3d(v.to_numpy()) for name, v in variables.items() if v.ndim <= 3 and v.dtype.kind == "f"}
    return {name: v for name, v in arrays.items() if v.size and 0 <= v.min() <= v.max() <= 1 + _TOLERANCE}


def _weights(fractions: np.ndarray, k: int) -> list[np.ndarray]:
    """The K weights that these could give: with the rest of the stick as the last, or with K pieces broken off."""
    if k < 2 or fractions.shape[2] not in (k - 1, k):
        return []
    if fractions.shape[2] == k and np.allclose(fractions.sum(axis=2), 1, atol=_TOLERANCE):
        return []
    left = np.insert(np.cumprod(1 - fractions[:, :, : k - 1], axis=2), 0, 1, axis=2)
    readings = [left * np.insert(fractions[:, :, : k - 1], k - 1, 1, axis=2)]
    if fractions.shape[2] == k:
        readings.append(_normalised(left * fractions))
    return readings


def _normalised(pieces: np.ndarray) -> np.ndarray:
    return pieces / np.maximum(pieces.sum(axis=2, keepdims=True), np.finfo(pieces.dtype).tiny)


def _breaks_into(fractions: np.ndarray, weights: np.ndarray) -> bool:
    readings = _weights(fractions, weights.shape[2])
    return any(np.allclose(reading, _normalised(weights), rtol=0, atol=_TOLERANCE) for reading in readings)


def _follow_as_weights(fractions: np.ndarray, permutations: np.ndarray) -> bool:
    def follow(values: np.ndarray) -> bool:
        return not depends_on_labelling(reorder(values, permutations), permutations)

    return not follow(fractions) and any(map(follow, _weights(fractions, permutations.shape[2])))
