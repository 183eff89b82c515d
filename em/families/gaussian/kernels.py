"""The Gaussian family's loops over rows.

Rows are copied a tile at a time into a buffer that stays in the fastest cache, and padded so that the inner loops need
no remainder. Each component fills the blank `cells` with its own `expected` values. M counts the components of every
parameter set in the batch, and r is a responsibility.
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
def log_density(
    values: Array,
    first: int,
    stop: int,
    cells: Array,
    expected: Array,
    means: Array,
    covariances: Array,
    diagonal: bool,
) -> Array:
    """(M, rows); NaN where a covariance is numerically singular."""
    whiten, constants = factors(means, covariances, diagonal)
    out, tile, cell = np.empty((len(means), stop - first)), np.zeros((len(values), _STRIDE)), 0
    for start in range(first, stop, _TILE):
        size, end = _fill(tile, values, start, stop), _cells_before(start + _TILE, cells, cell)
        for m in range(len(means)):
            _fill_blanks(tile, start, cells[cell:end], expected[cell:end], m)
            _quadratic(tile, size, m, means, whiten, constants, diagonal, out, start - first)
        cell = end
    return out


@kernel
def moments(
    values: Array, first: int, stop: int, cells: Array, expected: Array, means: Array, diagonal: bool, shares: Array
) -> tuple[Array, Array]:
    """Σ r (x - mean), (M, D), and Σ r (x - mean)(x - mean)ᵀ, (M, D, D), where `shares` holds r."""
    n_sets, d = means.shape
    sums, lower, scatters = np.zeros((n_sets, d)), np.zeros((n_sets, d + 1, d + 1)), np.empty((n_sets, d, d))
    tile, work, cell = np.zeros((d, _STRIDE)), np.zeros((2 * d + 3, _STRIDE)), 0
    for start in range(first, stop, _TILE):
        size, end = _fill(tile, values, start, stop), _cells_before(start + _TILE, cells, cell)
        for m in range(n_sets):
            _fill_blanks(tile, start, cells[cell:end], expected[cell:end], m)
            _accumulate(tile, size, m, means, diagonal, shares, start - first, work, sums, lower)
        cell = end
    for m in range(n_sets):
        for i in range(d):
            for j in range(i + 1):
                scatters[m, i, j] = scatters[m, j, i] = lower[m, i, j]
    return sums, scatters


@kernel
def precisions(means: Array, covariances: Array, diagonal: bool) -> Array:
    """The inverse covariances. One singular matrix spoils only its own, where NumPy would refuse the batch."""
    (whiten, _), out = factors(means, covariances, diagonal), np.zeros(covariances.shape)
    for m in range(len(means)):
        for t in range(means.shape[1]):
            for i in range(t if diagonal else 0, t + 1):
                for j in range(t if diagonal else 0, t + 1):
                    out[m, i, j] += whiten[m, t, i] * whiten[m, t, j]
    return out


@kernel
def factors(means: Array, covariances: Array, diagonal: bool) -> tuple[Array, Array]:
    """Each L⁻¹, where L Lᵀ is the covariance, with three more rows of zeros; and each log-density at the mean."""
    n_sets, d = means.shape
    whiten, constants = np.zeros((n_sets, d + 3, d)), np.empty(n_sets)
    for m in range(n_sets):
        constants[m] = _inverse_factor(means[m], covariances[m], diagonal, whiten[m])
    return whiten, constants


@kernel
def _inverse_factor(mean: Array, covariance: Array, diagonal: bool, out: Array) -> float:
    constant = -0.5 * len(mean) * math.log(2 * math.pi)
    for i in range(len(mean)):
        pivot = variance = covariance[i, i]
        for j in range(0 if diagonal else i):
            factor = 0.0
            for t in range(j + 1):
                factor += out[j, t] * covariance[i, t]
            pivot -= factor * factor
            for t in range(j + 1):
                out[i, t] -= factor * out[j, t]
        if not pivot > _LEAST_PIVOT * abs(variance) + (_LEAST_SD * mean[i]) ** 2:
            return math.nan
        out[i, i] = 1 / math.sqrt(pivot)
        for j in range(0 if diagonal else i):
            out[i, j] *= out[i, i]
        constant += math.log(out[i, i])
    return constant


@kernel
def _fill(tile: Array, values: Array, start: int, stop: int) -> int:
    """Copy up to a tile of rows, with zeros as padding, and return how many."""
    size = min(_TILE, stop - start)
    for j in range(len(values)):
        source = values[j, start : start + size]
        for i in range(size):
            tile[j, i] = source[i]
        store(tile, j * _STRIDE + size, splat(0.0))
    return size


@kernel
def _cells_before(row: int, cells: Array, at_least: int) -> int:
    while at_least < len(cells) and cells[at_least, 0] < row:
        at_least += 1
    return at_least


@kernel
def _fill_blanks(tile: Array, start: int, cells: Array, expected: Array, m: int) -> None:
    for cell in range(len(cells)):
        tile[cells[cell, 1], cells[cell, 0] - start] = expected[cell, m]


@kernel
def _quadratic(
    tile: Array,
    size: int,
    m: int,
    centres: Array,
    whiten: Array,
    constants: Array,
    diagonal: bool,
    out: Array,
    offset: int,
) -> None:
    """out[m, offset:] = constant - |whiten (x - centre)|² / 2, four rows of the triangular `whiten` at a time."""
    d, zero = len(tile), splat(0.0)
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
            store(tile, _TILE, result)  # room that no row of a short tile needs
            for t in range(size - i):
                out[m, offset + i + t] = tile[0, _TILE + t]


@kernel
def _accumulate(
    tile: Array,
    size: int,
    m: int,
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
    d, zero, whole = len(tile), splat(0.0), size - size % WIDTH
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
