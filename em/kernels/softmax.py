"""From log-densities to responsibilities and log-likelihoods: the inner loop that every family shares."""

import math
from typing import Any

import numpy as np

from em.arrays import Array
from em.kernels.compiled import kernel
from em.kernels.vectors import WIDTH, load, nearest_power, splat, store, where_less

_TILE = 128  # a product of this many sums, each at most K <= 100, cannot overflow
_NEGLIGIBLE = -600.0  # exp of anything less is taken for 0, well before float64 turns slow and inexact
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, -1, -1))


@kernel
def _exp(x: Any) -> Any:
    """exp(x) for a vector of x <= 0, to a few units in the last place: 2ⁿ times the series at what is left of x."""
    floor = splat(_NEGLIGIBLE)
    n, power = nearest_power(where_less(floor, x, x, floor) * splat(1 / math.log(2)))
    rest = x - n * splat(math.log(2))
    square, odd, even = rest * rest, splat(_TAYLOR[0]), splat(_TAYLOR[1])  # two short chains run side by side
    for i in range(2, len(_TAYLOR), 2):
        odd, even = odd * square + splat(_TAYLOR[i]), even * square + splat(_TAYLOR[i + 1])
    return where_less(x, floor, splat(0.0), (even + odd * rest) * power)


@kernel
def normalise_in_place(log_density: Array, log_weights: Array, counts: Array, by_row: Array) -> tuple[Array, Array]:
    """Overwrite `log_density`, (S, K, rows), with responsibility × count.

    Returns each set's log-likelihood, (S,), and each component's size, (S, K). `counts` is empty when all are one.
    `by_row`, (S, rows), receives each row's log-likelihood unless it is empty.
    """
    n_sets, k, n_rows = log_density.shape
    totals, sizes = np.zeros(n_sets), np.zeros((n_sets, k))
    top, sums, odds = np.empty(_TILE), np.empty(_TILE), np.empty((k, _TILE))
    source = log_density.ravel() if n_rows % WIDTH == 0 else np.concatenate((log_density.ravel(), np.zeros(WIDTH)))
    for s in range(n_sets):
        for start in range(0, n_rows, _TILE):
            n = min(_TILE, n_rows - start)
            for i in range(0, n, WIDTH):
                highest = splat(-1e300)
                for c in range(k):
                    value = load(source, (s * k + c) * n_rows + start + i) + splat(log_weights[s, c])
                    store(odds, c * _TILE + i, value)
                    highest = where_less(highest, value, value, highest)
                store(top, i, highest)
                store(sums, i, splat(0.0))
            for c in range(k):
                for i in range(0, n, WIDTH):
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
