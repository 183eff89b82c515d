"""Sampling weights. A weighted row counts for its weight, on a scale where the rows add up to their number."""

from dataclasses import replace

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.errors import InputError


def weighted(rows: Data, weights: Array, is_blank: Array, label: str) -> Data:
    """Rows of weight 0 are not part of the sample. Equal weights are no weights."""
    counts = rows.multiplicities
    if (unweighted := np.isnan(weights) & ~is_blank & (counts > 0)).any():
        raise InputError("the case weight is blank", int(unweighted.argmax()), label)
    used = ~is_blank & (counts > 0) & (weights > 0)
    if not used.any():
        raise InputError("every row is blank or has a case weight of 0", column=label)
    weights = np.where(used, weights, 0) / weights[used].max()
    if np.ptp(weights[used]) == 0:
        return rows if (used | is_blank).all() else replace(rows, counts=counts * used)
    weights *= counts[used].sum() / (counts @ weights)
    return replace(rows, counts=counts * weights, squares=counts * weights**2)


def design_effect(data: Data) -> float | None:
    """Kish's: how many times the weights alone raise the variance of a mean."""
    return None if data.squares is None else float(data.squares.sum() / data.n_observations)


def resampled(data: Data, rng: np.random.Generator) -> Data:
    """As many observations again, each as likely as any other, and each with its weight. No rows may be merged."""
    weights = np.ones(data.size) if data.squares is None else data.squares / data.multiplicities
    observations = data.multiplicities / weights
    times = rng.multinomial(round(observations.sum()), observations / observations.sum()).astype(float)
    drawn = np.flatnonzero(times)
    resample = data.take(drawn, (times * weights)[drawn])
    return resample if data.squares is None else replace(resample, squares=(times * weights**2)[drawn])
