"""Standard errors on the natural scale, from the observed information and from the sandwich.

Every constraint (proportions that add up to one, covariance structures, fixed values) is linear, so the free
parameters span a plane B. The information is the central difference of the exact gradient along it, and the
covariance of the estimate is Bᵀ I⁻¹ B.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from em.arrays import Array, Parameters
from em.data.rows import Block, Data, Source
from em.engine.step import memberships, over_blocks, step
from em.model.mixture import Model
from em.model.written import nested

MOST_PARAMETERS = 2000
DISAGREEMENT = 1.5  # sandwich and observed errors further apart than this factor are flagged
_FLAT = 1e-8  # least eigenvalue of the information, scaled to a unit diagonal
_BATCH_CELLS = 2**20


@dataclass(frozen=True)
class Uncertainty:
    """Errors shaped like the parameters, NaN where there is none: a fixed value, a boundary, or as `note` says."""

    observed: dict[str, Any]
    sandwich: dict[str, Any]
    disagreeing: tuple[str, ...] = ()
    """The quantities whose two errors are far apart, a sign that the family does not describe the data."""
    note: str | None = None


def absent(model: Model, why: str) -> Uncertainty:
    blank = nested(model.unpack(np.full(model.held.shape, np.nan)))
    return Uncertainty(blank, blank, note=f"No standard errors: {why}.")


def estimate(model: Model, data: Source, point: Array, boundary: Array) -> Uncertainty:
    """The other errors take the boundary entries as known."""
    if model.n_parameters > MOST_PARAMETERS:
        return absent(model, f"there are more than {MOST_PARAMETERS:,} parameters; use the bootstrap")
    basis = np.array(list(directions(model, point, boundary))).reshape(-1, *point.shape)
    if not len(basis):
        return absent(model, "every parameter is fixed or on a boundary")
    flat, size = basis.reshape(len(basis), -1), _step_size(point, basis)
    scores = step(model, data, np.concatenate([point + size * basis, point - size * basis])).score
    information = (scores[len(basis) :] - scores[: len(basis)]).reshape(flat.shape) @ flat.T / (2 * size)
    inverse = _inverse((information + information.T) / 2)
    if inverse is None:
        return absent(model, "the likelihood is flat or curves upward in some direction here")
    with threadpool_limits(1, "blas"):  # the blocks have threads of their own, which BLAS's would fight
        meat = data.sum(partial(_score_products, model, np.concatenate([point[None], point + size / 10 * basis])))
    reach = inverse @ flat
    variances = (flat * reach).sum(0), (reach * (meat["products"] @ reach)).sum(0) / (size / 10) ** 2
    observed, sandwich = (
        model.unpack(np.where(boundary, np.nan, np.sqrt(np.where(v > 0, v, np.nan)).reshape(point.shape)))
        for v in variances
    )
    far = [q.label for q in model.quantities if abs(np.log(q.of(sandwich) / q.of(observed))) > np.log(DISAGREEMENT)]
    return Uncertainty(nested(observed), nested(sandwich), tuple(far))


def directions(model: Model, point: Array, boundary: Array) -> Iterator[Array]:
    """Moves, each shaped like the point and of about the size of the entries it changes."""
    parameters, movable = model.unpack(point), model.unpack(model.free & ~boundary)
    for parameter in model.layout:
        for move in parameter.directions(parameters, movable[parameter.name]):
            direction = np.zeros(point.shape)
            model.unpack(direction)[parameter.name][...] = move
            yield direction


def _step_size(point: Array, basis: Array) -> float:
    """The cube root of the relative rounding error, which grows where an entry is large beside its own scale."""
    scale = np.abs(basis).max(0)
    return float(np.cbrt(np.finfo(float).eps * max(1.0, (np.abs(point)[scale > 0] / scale[scale > 0]).max())))


def _inverse(information: Array) -> Array | None:
    if not (np.isfinite(information).all() and (np.diag(information) > 0).all()):
        return None
    scale = np.outer(root := np.sqrt(np.diag(information)), root)
    values, vectors = np.linalg.eigh(information / scale)
    return (vectors / values) @ vectors.T / scale if values[0] > _FLAT else None


def _score_products(model: Model, points: Array, data: Data) -> Parameters:
    """Σ count × d dᵀ, where d holds a row's change in log-likelihood from the first point to each other one."""
    rows = min(data.size, 4096)
    batches = [
        model.unpack(b)
        for b in np.array_split(points, min(len(points), 1 + len(points) * model.k * rows // _BATCH_CELLS))
    ]

    def of_block(block: Block) -> Parameters:
        by_row = np.concatenate([memberships(model.family, batch, block)[1] for batch in batches])
        changes = by_row[1:] - by_row[0]
        return {"products": (changes * block.counts if len(block.counts) else changes) @ changes.T}

    return over_blocks(data, rows, of_block)
