"""One pass over the data: an E-step by blocks, whose statistics add up, then the M-step.

Every function takes a batch of S points, so that many starts or draws cost one pass.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data, Source, add_up
from em.kernels.softmax import share_out
from em.kernels.threads import in_order
from em.kernels.vectors import LANES
from em.model.family import Family
from em.model.mixture import Model

BLOCK_CELLS = 2**17  # components × rows in one block, which then stays in the processor's cache
_BLOCK_WORK = 2**24  # rows × entries of a point: wide data gets more blocks, for the threads to share evenly
_MOST_SPANS = 16


@dataclass(frozen=True)
class Step:
    """The log-likelihood (S,) at each point, the point after an EM step, and the gradient."""

    log_likelihood: Array
    after: Array
    score: Array


@np.errstate(all="ignore")
def step(model: Model, data: Source, points: Array) -> Step:
    parameters = model.unpack(points)
    statistics = data.sum(partial(_sweep, model, points))
    score = model.family.score(parameters, statistics) or {}
    score["weights"] = statistics["size"] / parameters["weights"] - data.n_observations
    gradient = model.pack(score)
    usable = np.isfinite(gradient) & model.free
    return Step(statistics["log_likelihood"], maximise(model, points, statistics), np.where(usable, gradient, 0))


@np.errstate(all="ignore")
def maximise(model: Model, points: Array, statistics: Parameters) -> Array:
    """The M-step. What no row speaks for, such as an empty component's parameters, stays as it is."""
    updated = model.family.maximise(model.unpack(points), statistics, model.fixed) or {}
    after = model.pack(updated | {"weights": statistics["size"]})
    return model.normalise(np.where(np.isnan(after), points, after))


def from_responsibilities(model: Model, data: Data, points: Array, responsibilities: Array) -> Array:
    """The M-step on given responsibilities, (S, K, rows). `points` supplies the expectations of blank cells."""
    shares = np.ascontiguousarray(responsibilities * data.multiplicities)
    statistics = model.family.statistics(model.unpack(points), data.block(), shares)
    return maximise(model, points, statistics | {"size": shares.sum(-1)})


@np.errstate(all="ignore")
def memberships(family: Family, parameters: Parameters, block: Block) -> tuple[Array, Array]:
    """Responsibilities, (..., K, rows), and each row's own log-likelihood, (..., rows)."""
    weights = np.array(parameters["weights"], float, order="C")
    shares = family.block_log_density(parameters, block)
    sets = weights.reshape(-1, weights.shape[-1])
    by_row = np.empty((len(sets), block.size))
    share_out(shares.reshape(*sets.shape, -1), sets, np.empty(0), by_row)
    return shares, by_row.reshape(*weights.shape[:-1], -1)


def over_blocks(data: Data, rows: int, function: Callable[[Block], Parameters]) -> Parameters:
    """Sum a function over blocks of this many rows, in an order that the data alone decides."""
    starts = range(0, data.size, rows)
    length = -(-len(starts) // _MOST_SPANS)
    spans = [starts[i : i + length] for i in range(0, len(starts), length)]
    return add_up(in_order(lambda span: add_up(function(data.block(i, i + rows)) for i in span), spans))


def _sweep(model: Model, points: Array, data: Data) -> Parameters:
    rows = min(BLOCK_CELLS // model.k, max(_BLOCK_WORK // model.held.size, 4096))
    rows = min(data.size, max(rows // LANES, 1) * LANES)
    n_batches = min(len(points), -(-len(points) * model.k * rows // BLOCK_CELLS))

    def of_batch(batch: Array) -> Parameters:
        return over_blocks(data, rows, partial(_block_statistics, model.family, model.unpack(batch)))

    if n_batches == 1:
        return of_batch(points)
    batches = np.array_split(points, n_batches)
    parts = in_order(of_batch, batches) if rows == data.size else list(map(of_batch, batches))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@np.errstate(all="ignore")
def _block_statistics(family: Family, parameters: Parameters, block: Block) -> Parameters:
    shares = family.block_log_density(parameters, block)
    totals, sizes = share_out(shares, parameters["weights"].copy(), block.counts, np.empty((len(shares), 0)))
    return family.statistics(parameters, block, shares) | {"size": sizes, "log_likelihood": totals}
