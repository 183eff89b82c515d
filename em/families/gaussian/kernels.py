"""The Gaussian family's loops over rows.

`edges` cuts the rows into runs with the same blank cells. A run's observed cells are copied a tile at a time into a
buffer that stays in the fastest cache, and padded so that the inner loops need no remainder. M counts the components
of every parameter set in the batch, and r is a responsibility.
"""

import math

import numpy as np

from em.arrays import Array
from em.kernels.compiled import kernel
from em.kernels.vectors import WIDTH, load, splat, store, total

_TILE = 256  # rows; with 32 columns, a tile and its products still fit in the second cache
_STRIDE = _TILE + WIDTH  # not a power of two, which would put every column in the same cache sets
_LEAST_PIVOT = 1e-13  # of the variance; less than this is left by the rounding of the factors before it
_LEAST_SD = 1e-15  # of the mean: a few units in its last place


@kernel
def log_density(values: Array, edges: Array, means: Array, covariances: Array, diagonal: bool) -> Array:
    """The density of each row's observed cells, (M, rows); NaN where a covariance is numerically singular."""
    n_sets, n_rows, room = len(means), edges[-1] - edges[0], len(values) + 3
    out, tile = np.empty((n_sets, n_rows)), np.zeros((room, _STRIDE))
    whiten, centres, constants = np.zeros((n_sets, room, room)), np.zeros((n_sets, room)), np.empty(n_sets)
    for run in range(len(edges) - 1):
        seen = _observed(values, edges[run])
        if run:
            whiten[:] = 0.0
        for m in range(n_sets):
            constants[m] = _inverse_factor(means[m], covariances[m], seen, diagonal, whiten[m])
            for j in range(len(seen)):
                centres[m, j] = means[m, seen[j]]
        for start in range(edges[run], edges[run + 1], _TILE):
            size = _fill(tile, values, seen, start, edges[run + 1])
            _quadratic(tile, len(seen), size, centres, whiten, constants, diagonal, out, start - edges[0])
    return out


@kernel
def peaks(values: Array, edges: Array, means: Array, covariances: Array, diagonal: bool) -> Array:
    """The same at the mean, for each run, (M, runs)."""
    out, whiten = np.empty((len(means), len(edges) - 1)), np.zeros((len(values), len(values)))
    for run in range(len(edges) - 1):
        seen = _observed(values, edges[run])
        for m in range(len(means)):
            out[m, run] = _inverse_factor(means[m], covariances[m], seen, diagonal, whiten)
    return out


@kernel
def moments(
    values: Array, edges: Array, means: Array, covariances: Array, diagonal: bool, responsibilities: Array
) -> tuple[Array, Array]:
    """Σ r E[x - mean], (M, D), and Σ r E[(x - mean)(x - mean)ᵀ], (M, D, D), given the observed cells."""
    n_sets, d = means.shape
    sums, scatters = np.zeros((n_sets, d)), np.zeros((n_sets, d, d))
    first, second, centres = np.empty((n_sets, d)), np.empty((n_sets, d + 1, d + 1)), np.empty((n_sets, d))
    tile, work = np.zeros((d, _STRIDE)), np.zeros((2 * d + 3, _STRIDE))
    for run in range(len(edges) - 1):
        seen = _observed(values, edges[run])
        first[:], second[:] = 0.0, 0.0
        for m in range(n_sets):
            for j in range(len(seen)):
                centres[m, j] = means[m, seen[j]]
        for start in range(edges[run], edges[run + 1], _TILE):
            size = _fill(tile, values, seen, start, edges[run + 1])
            _accumulate(
                tile, len(seen), size, centres, diagonal, responsibilities, start - edges[0], work, first, second
            )
        for m in range(n_sets):
            if len(seen) < d:
                held = responsibilities[m, edges[run] - edges[0] : edges[run + 1] - edges[0]].sum()
                _complete(means[m], covariances[m], seen, held, first[m], second[m], sums[m], scatters[m])
            else:
                for i in range(d):
                    sums[m, i] += first[m, i]
                    for j in range(i + 1):
                        scatters[m, i, j] += second[m, i, j]
    for m in range(n_sets):
        for i in range(d):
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
        if not pivot > _LEAST_PIVOT * abs(variance) + (_LEAST_SD * mean[seen[i]]) ** 2:
            return math.nan
        out[i, i] = 1 / math.sqrt(pivot)
        for j in range(0 if diagonal else i):
            out[i, j] *= out[i, i]
        constant += math.log(out[i, i])
    return constant


@kernel
def _fill(tile: Array, values: Array, seen: Array, start: int, stop: int) -> int:
    """Copy up to a tile of rows, repeating the last as padding, and return how many."""
    size = min(_TILE, stop - start)
    for j in range(len(seen)):
        source = values[seen[j], start : start + size]
        for i in range(size):
            tile[j, i] = source[i]
        store(tile, j * _STRIDE + size, splat(source[size - 1]))
    return size


@kernel
def _quadratic(
    tile: Array,
    d: int,
    size: int,
    centres: Array,
    whiten: Array,
    constants: Array,
    diagonal: bool,
    out: Array,
    offset: int,
) -> None:
    """out[m, offset:] = constant - |whiten (x - centre)|² / 2, four rows of the triangular `whiten` at a time."""
    last, zero = np.empty(WIDTH), splat(0.0)
    for m in range(len(centres)):
        for i in range(0, size, WIDTH):
            squares = zero
            if diagonal:
                for j in range(d):
                    z = splat(whiten[m, j, j]) * (load(tile, j * _STRIDE + i) - splat(centres[m, j]))
                    squares += z * z
            elif d == 2:
                x, y = load(tile, i) - splat(centres[m, 0]), load(tile, _STRIDE + i) - splat(centres[m, 1])
                z0, z1 = splat(whiten[m, 0, 0]) * x, splat(whiten[m, 1, 0]) * x + splat(whiten[m, 1, 1]) * y
                squares = z0 * z0 + z1 * z1
            else:
                for j in range(np.uint64(0), np.uint64(d), np.uint64(4)):
                    z0 = z1 = z2 = z3 = zero
                    for t in range(min(j + np.uint64(4), np.uint64(d))):
                        x = load(tile, np.intp(t) * _STRIDE + i) - splat(centres[m, t])
                        z0 += splat(whiten[m, j, t]) * x
                        z1 += splat(whiten[m, j + np.uint64(1), t]) * x
                        z2 += splat(whiten[m, j + np.uint64(2), t]) * x
                        z3 += splat(whiten[m, j + np.uint64(3), t]) * x
                    squares += (z0 * z0 + z1 * z1) + (z2 * z2 + z3 * z3)
            result = splat(constants[m]) - splat(0.5) * squares
            if i + WIDTH <= size:
                store(out, m * out.shape[1] + offset + i, result)
            else:
                store(last, 0, result)
                for t in range(size - i):
                    out[m, offset + i + t] = last[t]


@kernel
def _accumulate(
    tile: Array,
    d: int,
    size: int,
    centres: Array,
    diagonal: bool,
    responsibilities: Array,
    offset: int,
    work: Array,
    first: Array,
    second: Array,
) -> None:
    """Add the tile's weighted sums to `first`, and its weighted products to the lower triangle of `second`.

    `work` holds the responsibilities, padded with zeros, and then each column centred and centred × responsibility.
    """
    zero, whole = splat(0.0), size - size % WIDTH
    for m in range(len(centres)):
        row = m * responsibilities.shape[1] + offset
        for i in range(0, whole, WIDTH):
            store(work, i, load(responsibilities, row + i))
        for i in range(whole, whole + WIDTH):
            work[0, i] = responsibilities[m, offset + i] if i < size else 0.0
        for j in range(d):
            centre, sums, squares, products = splat(centres[m, j]), zero, zero, zero
            for i in range(0, size, WIDTH):
                x = load(tile, j * _STRIDE + i) - centre
                weighted = load(work, i) * x
                sums, squares = sums + weighted, squares + weighted * x
                if not diagonal:
                    store(work, (2 * j + 1) * _STRIDE + i, x)
                    store(work, (2 * j + 2) * _STRIDE + i, weighted)
                    if j % 2:
                        products += weighted * load(work, (2 * j - 1) * _STRIDE + i)
            first[m, j] += total(sums)
            second[m, j, j] += total(squares)
            second[m, j, j - j % 2] += total(products)
        for j in range(2, 0 if diagonal else d, 2):
            for t in range(0, j, 2):
                a = b = c = e = zero
                for i in range(0, size, WIDTH):
                    u, v = load(work, (2 * j + 2) * _STRIDE + i), load(work, (2 * j + 4) * _STRIDE + i)
                    x, y = load(work, (2 * t + 1) * _STRIDE + i), load(work, (2 * t + 3) * _STRIDE + i)
                    a, b, c, e = a + u * x, b + u * y, c + v * x, e + v * y
                second[m, j, t] += total(a)
                second[m, j, t + 1] += total(b)
                second[m, j + 1, t] += total(c)
                second[m, j + 1, t + 1] += total(e)


@kernel
def _complete(
    mean: Array, covariance: Array, seen: Array, size: float, first: Array, second: Array, sums: Array, scatter: Array
) -> None:
    """Add the full moments of a run from those of its observed cells o.

    With A = Σ[:, o] Σ[o, o]⁻¹, they are A first and size Σ + A (second - size Σ[o, o]) Aᵀ.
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
                bent[i, b] += slope[i, a] * (second[max(a, b), min(a, b)] - size * covariance[seen[a], seen[b]])
        for j in range(i + 1):
            scatter[i, j] += size * covariance[i, j]
            for a in range(n):
                scatter[i, j] += bent[i, a] * slope[j, a]
