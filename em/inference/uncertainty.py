"""Standard errors on the natural scale, from the observed information and from the sandwich.

The parameters give the directions B in which a point can move. The information I is the central difference of the
gradient along them, and the covariance of the estimate is Bᵀ I⁻¹ B.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from em import limits
from em.arrays import Array, Parameters
from em.data.rows import Block, Data, Source
from em.engine.numerical import SCORE_PRECISION, Ascent
from em.engine.passes import e_step, over_blocks
from em.engine.scales import scales
from em.engine.step import score
from em.model.covariance import Covariance, Location
from em.model.mixture import Model

DISAGREEMENT = 1.5  # sandwich and observed errors further apart than this factor are flagged
_FLAT = 1e-8  # the least eigenvalue, at a unit diagonal, that differences of an exact gradient tell from 0
_FLAT_BY_DIFFERENCES = 1e-6  # the same where the gradient is itself a difference
_LENGTHENINGS = (1, 4, 16, 64)  # of the differences, until rounding no longer shows in them
_STEADY = 0.02  # of a variance, between one length and the next
_ONE_SIDED = 0.1  # of the central step: a row's own slope is a one-sided difference, which needs a shorter one
_BLOCK_ROWS, _BATCH_CELLS = 4096, 2**20  # every direction's slopes for one block are held at once


@dataclass(frozen=True)
class Uncertainty:
    """Errors shaped like the parameters, NaN where there is none: a fixed value, a boundary, or as `note` says."""

    observed: dict[str, Any]
    sandwich: dict[str, Any]
    disagreeing: tuple[str, ...] = ()
    """The quantities whose two errors are far apart, a sign that the family does not describe the data."""
    note: str | None = None


def absent(model: Model, why: str) -> Uncertainty:
    blank = model.written(np.full(model.held.shape, np.nan))
    return Uncertainty(blank, blank, note=f"No standard errors: {why}.")


def estimate(model: Model, data: Source, point: Array, boundary: Array) -> Uncertainty:
    """The other errors take the boundary entries as known."""
    if model.n_parameters > limits.PARAMETERS_WITH_ERRORS:
        return absent(model, f"there are more than {limits.PARAMETERS_WITH_ERRORS:,} parameters; use the bootstrap")
    moves = _moves(model, data, point, boundary)
    if not len(moves):
        return absent(model, "every parameter is fixed or on a boundary")
    if model.has_own_score:
        inverse = _inverse(_information(model, data, point, moves), _FLAT)
        why = "the likelihood is flat or curves upward in some direction here"
    else:
        inverse = _steady_inverse(model, data, point, moves)
        why = "in some direction the likelihood is flat, or too rough for differences to measure; try the bootstrap"
    if inverse is None:
        return absent(model, why)
    basis = moves.reshape(len(moves), -1)
    influence = inverse @ basis

    def errors(variances: Array) -> Array:
        variances = variances.reshape(point.shape)
        return np.sqrt(np.where((variances > 0) & ~boundary, variances, np.nan))

    observed = errors((basis * influence).sum(0))
    sandwich = errors((influence * (_slope_products(model, data, point, moves) @ influence)).sum(0))
    far_apart = model.unpack(np.abs(np.log(sandwich / observed)) > np.log(DISAGREEMENT))
    disagreeing = tuple(quantity.label for quantity in model.quantities if quantity.of(far_apart))
    return Uncertainty(model.written(observed), model.written(sandwich), disagreeing)


def _moves(model: Model, data: Source, point: Array, boundary: Array) -> Array:
    """The directions, (n, K, width), each as long as is best for a central difference."""
    directions = np.array(list(_directions(model, point, boundary))).reshape(-1, *point.shape)
    if not len(directions):
        return directions
    if not model.knows_its_scales:
        in_scales = np.abs(directions) / np.where(directions.any(0), scales(model, data, point), 1)
        along_own_axes = directions[..., model.entries(Location, Covariance)].any((1, 2), keepdims=True)
        directions /= np.where(along_own_axes, 1, in_scales.max((1, 2), keepdims=True))
    reach = np.abs(directions).max(0)
    rounding = np.finfo(float).eps * max(1.0, (np.abs(point)[reach > 0] / reach[reach > 0]).max())
    return directions * np.cbrt(rounding if model.has_own_score else max(rounding, SCORE_PRECISION))


def _directions(model: Model, point: Array, boundary: Array) -> Iterator[Array]:
    parameters, movable = model.unpack(point), model.unpack(model.free & ~boundary)
    for parameter in model.layout:
        for move in parameter.directions(parameters, movable[parameter.name]):
            direction = np.zeros(point.shape)
            model.unpack(direction)[parameter.name][...] = move
            yield direction


def _information(model: Model, data: Source, point: Array, moves: Array) -> Array:
    ahead, behind = np.split(score(model, data, model.normalise(np.concatenate([point + moves, point - moves]))), 2)
    information = (behind - ahead).reshape(len(moves), -1) @ moves.reshape(len(moves), -1).T / 2
    return (information + information.T) / 2


@np.errstate(all="ignore")
def _steady_inverse(model: Model, data: Source, point: Array, moves: Array) -> Array | None:
    """Differences of differences can be mere rounding, so they count only where two lengths agree."""
    if Ascent.at(model, data, point).has_kink:
        return None
    inverses = (
        _inverse(_information(model, data, point, factor * moves) / factor**2, _FLAT_BY_DIFFERENCES)
        for factor in _LENGTHENINGS
    )
    for shorter, longer in pairwise(inverses):
        if shorter is not None and longer is not None and np.allclose(np.diag(shorter), np.diag(longer), _STEADY, 0):
            return shorter
    return None


def _inverse(information: Array, flat: float) -> Array | None:
    if not (np.isfinite(information).all() and (np.diag(information) > 0).all()):
        return None
    sds = np.sqrt(np.diag(information))
    scale = np.outer(sds, sds)
    eigenvalues, vectors = np.linalg.eigh(information / scale)
    return (vectors / eigenvalues) @ vectors.T / scale if eigenvalues[0] > flat else None


def _slope_products(model: Model, data: Source, point: Array, moves: Array) -> Array:
    """Σ count × s sᵀ, where s holds the slope of a row's log-likelihood along each move."""
    points = model.normalise(np.concatenate([point[None], point + _ONE_SIDED * moves]))
    with threadpool_limits(1, "blas"):  # the blocks have threads of their own, which BLAS's would fight
        return data.sum(partial(_change_products, model, points))["products"] / _ONE_SIDED**2


def _change_products(model: Model, points: Array, data: Data) -> Parameters:
    rows = min(data.size, _BLOCK_ROWS)
    n_batches = min(len(points), 1 + len(points) * model.k * rows // _BATCH_CELLS)
    batches = [model.unpack(batch) for batch in np.array_split(points, n_batches)]

    def of_block(block: Block) -> Parameters:
        by_row = np.concatenate([e_step(model, batch, block)[1] for batch in batches])
        changes = by_row[1:] - by_row[0]
        return {"products": (changes * block.counts if len(block.counts) else changes) @ changes.T}

    return over_blocks(data, rows, of_block)
