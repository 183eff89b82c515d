"""Small groups in one column that a fit overlooks, for a family with no way of its own to find them.

A window is a run of neighbouring rows. It is promising if a flat density over it would beat the fit on those rows.
"""

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Data
from em.engine.passes import e_step
from em.engine.step import m_step
from em.model.mixture import Model

_FEWEST_VALUES, _MOST_VALUES = 4, 512  # a width from fewer is mostly chance, and a sample shows larger groups
_SIZES = 10  # each about 1.7 times the last
_A_SIZE = 3  # windows of one size that do not overlap; the very best is often a chance clump


@np.errstate(all="ignore")
def overlooked(model: Model, data: Data, point: Array, neutral: Array, most: int) -> list[Parameters]:
    """Components, each with its weight, on the best windows. Their ascents start from the point `neutral`."""
    data = data.take(np.argsort(data.values[0]))
    windows = _best_windows(model, data, point, most)
    if not windows:
        return []
    inside = np.zeros((len(windows), 1, data.size))
    for held, window in zip(inside, windows, strict=True):
        held[0, window] = 1
    used = np.flatnonzero(inside.any((0, 1)))
    single = Model(model.family, 1)
    broad = single.normalise(single.pack(model.unpack(np.repeat(neutral[None, :1], len(windows), axis=0))))
    fits = m_step(single, data.take(used), broad, inside[..., used])
    weights = inside[:, 0] @ data.multiplicities / data.n_observations / 2  # the fit may hold some of those rows
    return [single.unpack(fit[0]) | {"weights": weight} for fit, weight in zip(fits, weights, strict=True)]


def _best_windows(model: Model, data: Data, point: Array, most: int) -> list[slice]:
    """Of sorted rows, the most promising first."""
    x, counts = data.values[0], data.multiplicities
    fitted = e_step(model, model.unpack(point), data.block())[1]
    rows_up_to, fitted_up_to = (np.concatenate([[0], np.cumsum(v)]) for v in (counts, counts * fitted))
    step = 1.0 if model.family.discrete else data.resolutions[0].step
    fewest = 1 if model.family.discrete else _FEWEST_VALUES
    found = []
    for size in np.unique(np.geomspace(fewest, max(min(_MOST_VALUES, data.size // 2), fewest), _SIZES).astype(int)):
        if size > data.size:
            break
        rows = rows_up_to[size:] - rows_up_to[:-size]
        widths = x[size - 1 :] - x[: data.size - size + 1] + step
        own = rows * (np.log(rows / data.n_observations / widths) - 1)  # less the weight that the others lose
        gains = np.nan_to_num(own - (fitted_up_to[size:] - fitted_up_to[:-size]), nan=-np.inf, posinf=-np.inf)
        for _ in range(_A_SIZE):
            first = int(gains.argmax())
            found.append((gains[first], slice(first, first + size)))
            gains[max(first - size + 1, 0) : first + size] = -np.inf
    return [window for gain, window in sorted(found, key=lambda pair: -pair[0])[:most] if np.isfinite(gain)]
