"""The Gaussian family's loops over rows.

`edges` cuts the rows into runs with the same blank cells. Each run is taken a tile at a time, so that its centred
values stay in the fastest cache. M counts the components of every parameter set in the batch.
"""

import math

import numpy as np

from em.arrays import Array
from em.compiled import kernel

_TILE = 256
BLAS_COLUMNS = 7  # from here on a matrix product beats the plain loops


@kernel
def log_density(values: Array, edges: Array, means: Array, covariances: Array, diagonal: bool) -> Array:
    """The density of each row's observed cells, (M, rows); NaN where a covariance is numerically singular."""
    out = np.empty((len(means), edges[-1] - edges[0]))
    buffers = np.empty((2, len(values) * _TILE))
    for run in range(len(edges) - 1):
        seen = _observed(values, edges[run])
        whiten = np.zeros((len(seen), len(seen)))
        for m in range(len(means)):
            constant = _inverse_factor(means[m], covariances[m], seen, diagonal, whiten)
            for start in range(edges[run], edges[run + 1], _TILE):
                size = min(_TILE, edges[run + 1] - start)
                centred = _centre(values, start, size, seen, means[m], buffers[0])
                first = start - edges[0]
                _quadratic(centred, whiten, diagonal, constant, buffers[1], out[m, first : first + size])
    return out


@kernel
def moments(
    values: Array, edges: Array, means: Array, covariances: Array, diagonal: bool, shares: Array
) -> tuple[Array, Array]:
    """Σ share × E[x - mean], (M, D), and Σ share × E[(x - mean)(x - mean)ᵀ], (M, D, D), given the observed cells."""
    sums, scatters = np.zeros(means.shape), np.zeros(covariances.shape)
    buffers = np.empty((2, len(values) * _TILE))
    for run in range(len(edges) - 1):
        seen = _observed(values, edges[run])
        complete = len(seen) == len(values)
        for m in range(len(means)):
            first = sums[m] if complete else np.zeros(len(seen))
            second = scatters[m] if complete else np.zeros((len(seen), len(seen)))
            run_shares = shares[m, edges[run] - edges[0] : edges[run + 1] - edges[0]]
            for offset in range(0, len(run_shares), _TILE):
                tile_shares = run_shares[offset : offset + _TILE]
                centred = _centre(values, edges[run] + offset, len(tile_shares), seen, means[m], buffers[0])
                _accumulate(centred, tile_shares, diagonal, buffers[1], first, second)
            if not complete:
                _complete(means[m], covariances[m], seen, run_shares.sum(), first, second, sums[m], scatters[m])
    for m in range(len(means)):
        for i in range(len(values)):
            for j in range(i):
                scatters[m, j, i] = scatters[m, i, j]
    return sums, scatters


@kernel
def precisions(means: Array, covariances: Array, diagonal: bool) -> Array:
    """The inverse covariances. One singular matrix spoils only its own, where NumPy would refuse the batch."""
    d = means.shape[1]
    out, whiten, every = np.zeros(covariances.shape), np.zeros((d, d)), np.arange(d)
    for m in range(len(means)):
        _inverse_factor(means[m], covariances[m], every, diagonal, whiten)
        for t in range(d):
            for i in range(t if diagonal else 0, t + 1):
                for j in range(t if diagonal else 0, t + 1):
                    out[m, i, j] += whiten[t, i] * whiten[t, j]
    return out


@kernel
def _observed(values: Array, row: int) -> Array:
    return np.array([j for j in range(len(values)) if values[j, row] == values[j, row]], dtype=np.int64)


@kernel
def _inverse_factor(mean: Array, covariance: Array, seen: Array, diagonal: bool, out: Array) -> float:
    """Write L⁻¹ into `out`, where L Lᵀ is the covariance of the seen cells, and return the log-density at the mean."""
    constant = -0.5 * len(seen) * math.log(2 * math.pi)
    for i in range(len(seen)):
        pivot = variance = covariance[seen[i], seen[i]]
        if not diagonal:
            for j in range(i):
                out[i, j] = 0.0
            for j in range(i):
                factor = 0.0
                for t in range(j + 1):
                    factor += out[j, t] * covariance[seen[i], seen[t]]
                pivot -= factor * factor
                for t in range(j + 1):
                    out[i, t] -= factor * out[j, t]
        if not pivot > 1e-13 * abs(variance) + (1e-15 * mean[seen[i]]) ** 2:
            return math.nan
        out[i, i] = 1 / math.sqrt(pivot)
        for j in range(0 if diagonal else i):
            out[i, j] *= out[i, i]
        constant += math.log(out[i, i])
    return constant


@kernel
def _centre(values: Array, start: int, size: int, seen: Array, mean: Array, buffer: Array) -> Array:
    centred = buffer[: len(seen) * size].reshape(len(seen), size)
    for j in range(len(seen)):
        source, centre = values[seen[j], start : start + size], mean[seen[j]]
        for i in range(size):
            centred[j, i] = source[i] - centre
    return centred


@kernel
def _quadratic(centred: Array, whiten: Array, diagonal: bool, constant: float, buffer: Array, out: Array) -> None:
    """out = constant - |whiten @ centred|² / 2."""
    d, size = centred.shape
    for i in range(size):
        out[i] = constant
    if d >= BLAS_COLUMNS and not diagonal:
        white = buffer[: d * size].reshape(d, size)
        np.dot(whiten, centred, white)
        for j in range(d):
            for i in range(size):
                out[i] -= 0.5 * white[j, i] ** 2
        return
    for j in range(d):
        own, first = whiten[j, j], whiten[j, 0]
        if diagonal or j == 0:
            for i in range(size):
                out[i] -= 0.5 * (own * centred[j, i]) ** 2
            continue
        for i in range(size):
            buffer[i] = own * centred[j, i] + first * centred[0, i]
        for t in range(1, j):
            factor = whiten[j, t]
            for i in range(size):
                buffer[i] += factor * centred[t, i]
        for i in range(size):
            out[i] -= 0.5 * buffer[i] ** 2


@kernel
def _accumulate(centred: Array, shares: Array, diagonal: bool, buffer: Array, first: Array, second: Array) -> None:
    """Add the tile's weighted sums to `first`, and its weighted products to the lower triangle of `second`."""
    d, size = centred.shape
    by_blas = d >= BLAS_COLUMNS and not diagonal
    weighted = buffer[: d * size].reshape(d, size)
    for j in range(d):
        total = square = 0.0
        for i in range(size):
            value = shares[i] * centred[j, i]
            weighted[j, i] = value
            total += value
            square += value * centred[j, i]
        first[j] += total
        second[j, j] += square
        for t in range(0 if diagonal or by_blas else j):
            product = 0.0
            for i in range(size):
                product += weighted[j, i] * centred[t, i]
            second[j, t] += product
    if by_blas:
        products = np.dot(weighted, centred.T)
        for j in range(d):
            for t in range(j):
                second[j, t] += products[j, t]


@kernel
def _complete(
    mean: Array, covariance: Array, seen: Array, share: float, first: Array, second: Array, sums: Array, scatter: Array
) -> None:
    """Add the full moments of a run from those of its observed cells o.

    With A = Σ[:, o] Σ[o, o]⁻¹, they are A first and share Σ + A (second - share Σ[o, o]) Aᵀ.
    """
    d, n = len(mean), len(seen)
    whiten, slope, bent, work = np.zeros((n, n)), np.zeros((d, n)), np.zeros((d, n)), np.zeros(n)
    _inverse_factor(mean, covariance, seen, False, whiten)
    for i in range(d):
        for a in range(n):
            work[a] = 0.0
            for b in range(a + 1):
                work[a] += whiten[a, b] * covariance[i, seen[b]]
            for b in range(a + 1):
                slope[i, b] += work[a] * whiten[a, b]
        for a in range(n):
            sums[i] += slope[i, a] * first[a]
            for b in range(n):
                bent[i, b] += slope[i, a] * (second[max(a, b), min(a, b)] - share * covariance[seen[a], seen[b]])
        for j in range(i + 1):
            scatter[i, j] += share * covariance[i, j]
            for a in range(n):
                scatter[i, j] += bent[i, a] * slope[j, a]
