"""Standard errors on the natural scale, from the observed information and from the sandwich.

The parameters give the directions B in which a point can move. The information I is the central difference of the
gradient along them, and the covariance of the estimate is Bᵀ I⁻¹ B.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from em import limits
from em.arrays import Array, Parameters
from em.data.rows import Block, Data, Source
from em.engine.mean_weights import with_mean_weights
from em.engine.numerical import SCORE_PRECISION, Ascent
from em.engine.passes import e_step, over_blocks
from em.engine.scales import scales
from em.engine.step import score
from em.inference.separation import Axes
from em.model.coefficients import Coefficients
from em.model.covariance import Covariance, Location
from em.model.mixing import CLASS_COEFFICIENTS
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
    differences: Array | None = None
    """The errors of the differences between two components' class coefficients, (K, K, terms)."""


def absent(model: Model, why: str) -> Uncertainty:
    blank = model.written(np.full(model.held.shape, np.nan))
    return Uncertainty(blank, blank, note=f"No standard errors: {why}.")


def estimate(model: Model, data: Source, point: Array, boundary: Array) -> Uncertainty:
    """The other errors take the boundary entries as known. Under case weights, only the sandwich is valid."""
    if model.n_parameters > limits.PARAMETERS_WITH_ERRORS:
        return absent(model, f"there are more than {limits.PARAMETERS_WITH_ERRORS:,} parameters; use the bootstrap")
    axes = {own.name: Axes.at(model, data, point, own) for own in model.coefficients}
    moves = _moves(model, data, point, boundary, axes)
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
    sandwich = inverse @ _slope_products(model, data, point, moves) @ inverse
    covariance = sandwich if isinstance(data, Data) and data.squares is not None else inverse
    changes = _with_derived(model, data, point, moves)
    observed, robust = (np.where(boundary, np.nan, _errors(own, changes)) for own in (covariance, sandwich))
    far_apart = model.unpack(np.abs(np.log(robust / observed)) > np.log(DISAGREEMENT))
    disagreeing = tuple(quantity.label for quantity in model.quantities if quantity.of(far_apart))
    differences = None
    if of_classes := axes.get(CLASS_COEFFICIENTS):
        own = model.unpack(changes)[CLASS_COEFFICIENTS]
        differences = _errors(covariance, own[:, :, None] - own[:, None])
        differences[of_classes.differences_on_boundary] = np.nan
    return Uncertainty(model.written(observed), model.written(robust), disagreeing, differences=differences)


def _errors(covariance: Array, changes: Array) -> Array:
    """Of quantities that change by so much along each direction, (directions, ...)."""
    variances = (changes * np.tensordot(covariance, changes, 1)).sum(0)
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def _with_derived(model: Model, data: Source, point: Array, moves: Array) -> Array:
    """The moves, with the changes that they make in the mean weights."""
    if not model.derived.any():
        return moves
    ahead, behind = with_mean_weights(model, data, np.array([point + moves, point - moves]))
    return np.where(model.derived, (ahead - behind) / 2, moves)


def _moves(model: Model, data: Source, point: Array, boundary: Array, axes: Mapping[str, Axes]) -> Array:
    """The directions, (n, K, width), each as long as is best for a central difference."""
    directions = np.array(list(_directions(model, point, boundary, axes))).reshape(-1, *point.shape)
    if not len(directions):
        return directions
    if not model.knows_its_scales:
        in_scales = np.abs(directions) / np.where(directions.any(0), scales(model, data, point), 1)
        along_own_axes = directions[..., model.entries(Location, Covariance, Coefficients)].any((1, 2), keepdims=True)
        directions /= np.where(along_own_axes, 1, in_scales.max((1, 2), keepdims=True))
    reach = np.abs(directions).max(0)
    rounding = np.finfo(float).eps * max(1.0, (np.abs(point)[reach > 0] / reach[reach > 0]).max())
    return directions * np.cbrt(rounding if model.has_own_score else max(rounding, SCORE_PRECISION))


def _directions(model: Model, point: Array, boundary: Array, axes: Mapping[str, Axes]) -> Iterator[Array]:
    parameters, movable = model.unpack(point), model.unpack(model.free & ~boundary)
    for parameter in model.layout:
        moves: Iterable[Array] = parameter.directions(parameters, movable[parameter.name])
        if parameter.name in axes:
            moves = parameter.from_coordinates(axes[parameter.name].determined)
        for move in moves:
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
    """Σ count × s sᵀ, where s holds the slope of a row's log-likelihood along each move, times its case weight."""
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
        counts = block.counts if data.squares is None else data.squares[block.rows]
        return {"products": (changes * counts if len(counts) else changes) @ changes.T}

    return over_blocks(data, rows, of_block)
