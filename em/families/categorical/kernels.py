"""The loops over a table of levels. `offsets` say where each column's levels start among all of them.

A level's numbers for WIDTH of the M components are one vector, so that a cell costs one addition for them all.
"""

import numpy as np

from em.arrays import Array
from em.kernels.compiled import kernel
from em.kernels.vectors import WIDTH, load, splat, store

_TILE = 120  # rows; not a power of two, which would put every column in the same cache sets


@kernel
def gather(values: Array, start: int, size: int, offsets: Array, logs: Array) -> Array:
    """Each row's sum of `logs`, (M, levels), at its own levels: (M, rows)."""
    by_level, out, lanes = _by_level(len(logs), offsets), np.empty((len(logs), size)), np.empty((_TILE, WIDTH))
    for m in range(len(logs)):
        for level in range(offsets[-1]):
            by_level[m // WIDTH, level, m % WIDTH] = logs[m, level]
    places = np.empty((len(values), _TILE), np.int32)
    for first in range(0, size, _TILE):
        n = _find_places(values, start + first, start + size, offsets, places)
        for group, own in enumerate(by_level):
            for i in range(n):
                total = splat(0.0)
                for j in range(len(values)):
                    total += load(own, np.intp(places[j, i]))
                store(lanes, i * WIDTH, total)
            for m in range(group * WIDTH, min((group + 1) * WIDTH, len(logs))):
                row, lane = out[m, first:], lanes[:, m % WIDTH]
                for i in range(n):
                    row[i] = lane[i]
    return out


@kernel
def tally(values: Array, start: int, offsets: Array, responsibilities: Array) -> Array:
    """Each level's sum of the responsibilities, (M, rows), of its rows: (M, levels)."""
    n_sets, size = responsibilities.shape
    by_level, lanes = _by_level(n_sets, offsets), np.zeros((_TILE, WIDTH))
    places = np.empty((len(values), _TILE), np.int32)
    for first in range(0, size, _TILE):
        n = _find_places(values, start + first, start + size, offsets, places)
        for group, own in enumerate(by_level):
            for m in range(group * WIDTH, min((group + 1) * WIDTH, n_sets)):
                row, lane = responsibilities[m, first:], lanes[:, m % WIDTH]
                for i in range(n):
                    lane[i] = row[i]
            for i in range(n):
                shares = load(lanes, i * WIDTH)
                for j in range(len(values)):
                    place = np.intp(places[j, i])
                    store(own, place, load(own, place) + shares)
    tallies = np.empty((n_sets, offsets[-1]))
    for m in range(n_sets):
        for level in range(offsets[-1]):
            tallies[m, level] = by_level[m // WIDTH, level, m % WIDTH]
    return tallies


@kernel
def _by_level(n_sets: int, offsets: Array) -> Array:
    """Zeros, (groups of components, levels, WIDTH). One more level stands for every blank."""
    return np.zeros(((n_sets + WIDTH - 1) // WIDTH, offsets[-1] + 1, WIDTH))


@kernel
def _find_places(values: Array, start: int, stop: int, offsets: Array, places: Array) -> int:
    """Write where each cell's vector starts, for up to a tile of rows, and return how many."""
    n, blank = min(_TILE, stop - start), float(offsets[-1])
    for j in range(len(values)):
        codes, out, offset = values[j, start:], places[j], float(offsets[j])
        for i in range(n):
            out[i] = np.int32(WIDTH * (codes[i] + offset if codes[i] == codes[i] else blank))
    return n
