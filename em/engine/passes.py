"""A pass over the data: the E-step on one block of rows, and sums over all the blocks.

A pass takes a batch of S points, so that many starts, draws or finite differences cost little more than one.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import batched, pairwise

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data, Source, add_up
from em.kernels.softmax import normalise_in_place
from em.kernels.threads import in_order
from em.kernels.vectors import WIDTH
from em.model.mixture import Model

BLOCK_CELLS = 2**17  # components × rows in one block, which then stays in the processor's cache
_BLOCK_WORK = 2**24  # rows × entries of a point: wide data gets more blocks, for the threads to share evenly
_FEWEST_BLOCK_ROWS = 4096  # with fewer, factoring a wide covariance would cost as much as the rows do
_MOST_TASKS = 16  # enough for the threads of a usual machine; more would only add overhead

type BlockSums = Callable[[slice, Block], Parameters]
"""Sums over one block of rows for some points of the batch. Each leads with the axis of those points."""


def e_step(model: Model, parameters: Parameters, block: Block) -> tuple[Array, Array]:
    """Responsibilities, (..., K, rows), and the log-likelihood of one observation of each row, (..., rows)."""
    lead = parameters["weights"].shape
    terms, log_weights = _log_terms(model, parameters, block)
    by_row = np.empty((math.prod(lead[:-1]), block.size))
    normalise_in_place(terms.reshape(-1, model.k, block.size), log_weights.reshape(-1, model.k), np.empty(0), by_row)
    return terms, by_row.reshape(*lead[:-1], -1)


def responsibilities(model: Model, points: Array, data: Data) -> Array:
    """(..., K, rows), with 0 for a row that no component can give."""
    return np.nan_to_num(e_step(model, model.unpack(points), data.block())[0], copy=False)


def counted_e_step(model: Model, parameters: Parameters, block: Block) -> tuple[Array, Parameters]:
    """Responsibilities × counts, (S, K, rows); and their sums, `size`, with the block's `log_likelihood`."""
    terms, log_weights = _log_terms(model, parameters, block)
    totals, sizes = normalise_in_place(terms, log_weights, block.counts, np.empty((len(terms), 0)))
    return terms, {"size": sizes, "log_likelihood": totals}


@np.errstate(all="ignore")
def _log_terms(model: Model, parameters: Parameters, block: Block) -> tuple[Array, Array]:
    """log(weight × density) in two parts: one by row, (..., K, rows), and one for all rows, (..., K)."""
    log_density = model.family.block_log_density(parameters, block)
    log_weights = model.mixing.log_weights(parameters, block)
    if log_weights.shape[-1] > 1:
        return log_density + log_weights, np.zeros(log_weights.shape[:-1])
    return log_density, np.ascontiguousarray(log_weights[..., 0])


def over_rows(model: Model, data: Source, n_points: int, of_block: BlockSums) -> Parameters:
    """The sums over all the rows, for every point of a batch."""
    return data.sum(partial(_in_batches, model, n_points, of_block))


def _in_batches(model: Model, n_points: int, of_block: BlockSums, data: Data) -> Parameters:
    """Threads share the blocks or, where all the rows are one block, the points."""
    rows = min(BLOCK_CELLS // model.k, max(_BLOCK_WORK // model.held.size, _FEWEST_BLOCK_ROWS))
    rows = min(data.size, max(rows // WIDTH, 1) * WIDTH)
    n_batches = min(n_points, math.ceil(n_points * model.k * rows / BLOCK_CELLS))

    def of_batch(points: slice) -> Parameters:
        return over_blocks(data, rows, partial(of_block, points))

    if n_batches == 1:
        return of_batch(slice(None))
    batches = [slice(*ends) for ends in pairwise(n_points * i // n_batches for i in range(n_batches + 1))]
    parts = in_order(of_batch, batches) if rows == data.size else list(map(of_batch, batches))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def over_blocks(data: Data, rows: int, function: Callable[[Block], Parameters]) -> Parameters:
    """Sum a function over blocks of this many rows, in an order that the data alone decides."""

    @np.errstate(all="ignore")
    def of_task(firsts: tuple[int, ...]) -> Parameters:
        return add_up(function(data.block(first, first + rows)) for first in firsts)

    firsts = range(0, data.size, rows)
    return add_up(in_order(of_task, list(batched(firsts, math.ceil(len(firsts) / _MOST_TASKS)))))
