"""From log-densities to responsibilities and log-likelihoods: the inner loop that every family shares."""

import math

import numpy as np

from em.arrays import Array
from em.compiled import kernel

_TILE = 128  # a product of this many sums, each at most K <= 100, cannot overflow
_NEGLIGIBLE = -600.0
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, -1, -1))


@kernel
def _exp(x: float) -> float:
    """exp(x) for x <= 0 to a few units in the last place, in a form that the compiler can vectorise."""
    bounded = x if x > _NEGLIGIBLE else _NEGLIGIBLE
    power = np.floor(bounded * (1 / math.log(2)) + 0.5)
    rest = x - power * math.log(2)
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    scale = np.int64((np.int64(np.int32(power)) + 1023) << 52).view(np.float64)
    return 0.0 if x < _NEGLIGIBLE else series * float(scale)


@kernel
def share_out(log_density: Array, weights: Array, counts: Array, by_row: Array) -> tuple[Array, Array]:
    """Overwrite `log_density`, (S, K, rows), with responsibility × count.

    Returns each set's log-likelihood, (S,), and each component's size, (S, K). `counts` is empty when all are one.
    `by_row`, (S, rows), receives each row's log-likelihood unless it is empty.
    """
    n_sets, k, n_rows = log_density.shape
    totals, sizes, log_weights = np.zeros(n_sets), np.zeros((n_sets, k)), np.log(weights)
    top, sums = np.empty(_TILE), np.empty(_TILE)
    for s in range(n_sets):
        for start in range(0, n_rows, _TILE):
            n = min(_TILE, n_rows - start)
            for i in range(n):
                top[i], sums[i] = -1e300, 0.0
            for c in range(k):
                row, shift = log_density[s, c, start : start + n], log_weights[s, c]
                for i in range(n):
                    value = row[i] + shift
                    row[i] = value
                    top[i] = value if value > top[i] else top[i]
            for c in range(k):
                row = log_density[s, c, start : start + n]
                for i in range(n):
                    value = _exp(row[i] - top[i])
                    row[i] = value
                    sums[i] += value
            totals[s] += _log_likelihood(top, sums, n, counts[start : start + n], by_row[s, start : start + n])
            for c in range(k):
                row, size = log_density[s, c, start : start + n], 0.0
                for i in range(n):
                    value = row[i] * sums[i]
                    row[i] = value
                    size += value
                sizes[s, c] += size
    return totals, sizes


@kernel
def _log_likelihood(top: Array, sums: Array, n: int, counts: Array, by_row: Array) -> float:
    """The tile's Σ count × (top + log sum); `sums` becomes count / sum. Rows counted once share one logarithm."""
    for i in range(len(by_row)):
        by_row[i] = top[i] + math.log(sums[i])
    total, product = 0.0, 1.0
    if len(counts) == 0:
        for i in range(n):
            total += top[i]
            product *= sums[i]
            sums[i] = 1 / sums[i]
    else:
        for i in range(n):
            total += counts[i] * top[i]
            if counts[i] == 1:
                product *= sums[i]
            else:
                total += counts[i] * math.log(sums[i])
            sums[i] = counts[i] / sums[i]
    return total + math.log(product)
