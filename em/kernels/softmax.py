"""From log-densities to responsibilities and log-likelihoods: the inner loop that every family shares."""

import math
from typing import Any

import numpy as np

from em.arrays import Array
from em.kernels.compiled import kernel
from em.kernels.vectors import LANES, load, nearest_power, same, store, where_less

_TILE = 128  # a product of this many sums, each at most K <= 100, cannot overflow
_NEGLIGIBLE = -600.0
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, -1, -1))


@kernel
def _exp(x: Any) -> Any:
    """exp(x) for lanes of x <= 0, to a few units in the last place: 2ⁿ times the series at what is left of x."""
    floor = same(_NEGLIGIBLE)
    n, power = nearest_power(where_less(floor, x, x, floor) * same(1 / math.log(2)))
    rest = x - n * same(math.log(2))
    square, odd, even = rest * rest, same(_TAYLOR[0]), same(_TAYLOR[1])  # two short chains run side by side
    for i in range(2, len(_TAYLOR), 2):
        odd, even = odd * square + same(_TAYLOR[i]), even * square + same(_TAYLOR[i + 1])
    return where_less(x, floor, same(0.0), (even + odd * rest) * power)


@kernel
def share_out(log_density: Array, weights: Array, counts: Array, by_row: Array) -> tuple[Array, Array]:
    """Overwrite `log_density`, (S, K, rows), with responsibility × count.

    Returns each set's log-likelihood, (S,), and each component's size, (S, K). `counts` is empty when all are one.
    `by_row`, (S, rows), receives each row's log-likelihood unless it is empty.
    """
    n_sets, k, n_rows = log_density.shape
    totals, sizes, log_weights = np.zeros(n_sets), np.zeros((n_sets, k)), np.log(weights)
    top, sums, odds = np.empty(_TILE), np.empty(_TILE), np.empty((k, _TILE))
    source = log_density.ravel() if n_rows % LANES == 0 else np.concatenate((log_density.ravel(), np.zeros(LANES)))
    for s in range(n_sets):
        for start in range(0, n_rows, _TILE):
            n = min(_TILE, n_rows - start)
            for i in range(0, n, LANES):
                highest = same(-1e300)
                for c in range(k):
                    value = load(source, (s * k + c) * n_rows + start + i) + same(log_weights[s, c])
                    store(odds, c * _TILE + i, value)
                    highest = where_less(highest, value, value, highest)
                store(top, i, highest)
                store(sums, i, same(0.0))
            for c in range(k):
                for i in range(0, n, LANES):
                    value = _exp(load(odds, c * _TILE + i) - load(top, i))
                    store(odds, c * _TILE + i, value)
                    store(sums, i, load(sums, i) + value)
            totals[s] += _log_likelihood(top, sums, n, counts[start : start + n], by_row[s, start : start + n])
            for c in range(k):
                row, size = log_density[s, c, start : start + n], 0.0
                for i in range(n):
                    row[i] = odds[c, i] * sums[i]
                    size += row[i]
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
