"""A Gaussian's blank cells b, given the observed cells o of their row.

With the precision P = Σ⁻¹, they have the mean μ[b] - P[b, b]⁻¹ P[b, o] (x[o] - μ[o]) and the covariance P[b, b]⁻¹.
The density of the observed cells is that of the row so filled in, over the blank cells' own density at their mean.
Only the blank block is inverted. A run often has one row, so the vectors hold the M components, with padding.
"""

from typing import NamedTuple, Self

import numpy as np

from em.arrays import Array
from em.data.rows import Block
from em.kernels.compiled import kernel
from em.kernels.vectors import WIDTH, load, splat, store


class Blanks(NamedTuple):
    cells: Array
    """The row and the column of each, (cells, 2), by row."""
    means: Array
    """(cells, M or a few more)."""
    log_peaks: Array
    """Their log-density at the mean in each run, (M, runs)."""
    scatter: Array
    """Σ responsibility × their covariance, (M, D, D)."""

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty((0, 2), np.int64), np.empty((0, 0)), np.zeros((1, 1)), np.zeros((1, 1, 1)))

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, block: Block, means: Array, precisions: Array, responsibilities: Array | None = None) -> Self:
        """`means` is (M, D). Without `responsibilities`, (M, rows), the scatter is 0."""
        blank = np.isnan(block.values[:, block.edges[:-1]]).T.copy()
        n_sets = len(means)
        padded = np.minimum(np.arange(-(-n_sets // WIDTH) * WIDTH), n_sets - 1)
        held = np.empty((0, len(padded)))
        if responsibilities is not None:
            held = np.add.reduceat(responsibilities, block.edges[:-1] - block.edges[0], axis=1).T.take(padded, axis=1)
        components_last = (np.moveaxis(own, 0, -1).take(padded, axis=-1) for own in (means, precisions))
        cells, expected, pivots, scatter = _given_the_rest(block.values, block.edges, blank, *components_last, held)
        log_peaks = _by_run(np.log(pivots / (2 * np.pi)), blank).T / 2
        return cls(cells, expected, log_peaks[:n_sets], np.moveaxis(scatter, -1, 0)[:n_sets])


@kernel
def _given_the_rest(
    values: Array, edges: Array, blank: Array, means: Array, precisions: Array, held: Array
) -> tuple[Array, Array, Array, Array]:
    """The cells, their means, the pivots of each run's P[b, b], and the scatter."""
    d, n_sets = means.shape
    n_cells = n_pivots = 0
    for run in range(len(blank)):
        for j in range(d):
            n_pivots += blank[run, j]
            n_cells += blank[run, j] * (edges[run + 1] - edges[run])
    cells, expected, pivots = (
        np.empty((n_cells, 2), np.int64),
        np.empty((n_cells, n_sets)),
        np.empty((n_pivots, n_sets)),
    )
    scatter, inverse, pull = np.zeros((d, d, n_sets)), np.empty((d, d, n_sets)), np.empty((d, WIDTH))
    columns, cell, pivot = np.empty(d, np.int64), 0, 0
    for run in range(len(blank)):
        b = 0
        for j in range(d):
            columns[b] = j
            b += blank[run, j]
        _invert(precisions, columns, b, inverse, pivots, pivot)
        pivot += b
        for i in range(b if len(held) else 0):
            for j in range(b):
                first, second = columns[i], columns[j]
                for m in range(n_sets):
                    scatter[first, second, m] += held[run, m] * inverse[i, j, m]
        for row in range(edges[run], edges[run + 1] if b else 0):
            for i in range(b):
                cells[cell + i, 0], cells[cell + i, 1] = row, columns[i]
            for m in range(0, n_sets, WIDTH):
                for i in range(b):
                    total = splat(0.0)
                    for j in range(d):
                        if not blank[run, j]:
                            gap = splat(values[j, row]) - load(means, j * n_sets + m)
                            total += load(precisions, (columns[i] * d + j) * n_sets + m) * gap
                    store(pull, i * WIDTH, total)
                for i in range(b):
                    total = load(means, columns[i] * n_sets + m)
                    for j in range(b):
                        total = total - load(inverse, (i * d + j) * n_sets + m) * load(pull, j * WIDTH)
                    store(expected, (cell + i) * n_sets + m, total)
            cell += b
    return cells, expected, pivots, scatter


@kernel
def _invert(precisions: Array, columns: Array, b: int, inverse: Array, pivots: Array, first: int) -> None:
    """Write P[b, b]⁻¹, and its pivots from the place `first` on. It is bordered by one row and column at a time."""
    n_sets = precisions.shape[-1]
    for n in range(b):
        new, at = columns[n], first + n
        for m in range(n_sets):
            pivots[at, m] = precisions[new, new, m]
        for i in range(n):
            for m in range(n_sets):
                inverse[n, i, m] = 0.0
            for j in range(n):
                old = columns[j]
                for m in range(n_sets):
                    inverse[n, i, m] += inverse[i, j, m] * precisions[old, new, m]
            old = columns[i]
            for m in range(n_sets):
                pivots[at, m] -= inverse[n, i, m] * precisions[old, new, m]
        for m in range(n_sets):
            inverse[n, n, m] = 1 / pivots[at, m]
        for i in range(n):
            for m in range(n_sets):
                inverse[i, n, m] = -inverse[n, i, m] * inverse[n, n, m]
            for j in range(n):
                for m in range(n_sets):
                    inverse[i, j, m] -= inverse[i, n, m] * inverse[n, j, m]
        for i in range(n):
            for m in range(n_sets):
                inverse[n, i, m] = inverse[i, n, m]


@kernel
def _by_run(by_blank: Array, blank: Array) -> Array:
    """Sums over each run's blank columns."""
    sums, at = np.zeros((len(blank), by_blank.shape[1])), 0
    for run in range(len(blank)):
        for j in range(blank.shape[1]):
            for m in range(by_blank.shape[1] if blank[run, j] else 0):
                sums[run, m] += by_blank[at, m]
            at += blank[run, j]
    return sums
