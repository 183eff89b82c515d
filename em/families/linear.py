"""Kernels for one-column families whose log-density is linear in a few fields of the row."""

import math

import numpy as np

from em.arrays import Array
from em.data.rows import Block
from em.kernels.compiled import kernel

_TABULATED = 256  # most counts are smaller, and a look-up is far quicker than lgamma


def combine(block: Block, slopes: list[Array], intercept: Array | float = 0.0) -> Array:
    """intercept + Σ slope × field, (..., K, rows), with 0 × ∞ = 0. Fields beyond the slopes count once each."""
    ones = [np.ones_like(slopes[0])] * (len(block.values) - len(slopes))
    terms = np.stack([*slopes, *ones, intercept + np.zeros_like(slopes[0])], axis=-1)
    out = _combine(block.values, block.edges[0], block.edges[-1], terms.reshape(-1, terms.shape[-1]))
    return out.reshape(*slopes[0].shape, -1)


def field_sums(block: Block, responsibilities: Array, n_fields: int) -> Array:
    """Σ responsibility × field over the rows, (fields, ..., K)."""
    sums = _field_sums(block.values, block.edges[0], n_fields, responsibilities.reshape(-1, block.size))
    return sums.reshape(n_fields, *responsibilities.shape[:-1])


def ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, with 0 / 0 = 0: the slope of count × log(rate) where both vanish."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=top != 0)


@kernel
def _combine(values: Array, start: int, stop: int, terms: Array) -> Array:
    out = np.empty((len(terms), stop - start))
    for m in range(len(terms)):
        row = out[m]
        row[:] = terms[m, -1]
        for j in range(len(values)):
            field, slope = values[j, start:stop], terms[m, j]
            for i in range(len(row)):
                row[i] += slope * field[i] if field[i] != 0 else 0.0
    return out


@kernel
def _field_sums(values: Array, start: int, n_fields: int, responsibilities: Array) -> Array:
    sums = np.empty((n_fields, len(responsibilities)))
    for j in range(n_fields):
        field = values[j, start : start + responsibilities.shape[1]]
        for m in range(len(responsibilities)):
            total = 0.0
            for i in range(len(field)):
                total += responsibilities[m, i] * field[i]
            sums[j, m] = total
    return sums


@kernel
def log_factorial(n: Array) -> Array:
    table = np.array([math.lgamma(i + 1.0) for i in range(_TABULATED)])
    return np.array([table[int(v)] if 0 <= v < _TABULATED else math.lgamma(v + 1.0) for v in n])
