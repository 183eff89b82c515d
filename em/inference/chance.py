"""Does a component add more to the log-likelihood than a chance clump of rows, or the data's grid, would?"""

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Source, at_hand
from em.engine.loop import climb_all, plain_steps
from em.engine.passes import over_rows
from em.engine.step import log_likelihood
from em.inference import clumps
from em.model.covariance import variances
from em.model.mixture import Model

_REFITTING_STEPS = 3  # the other components have only a few rows to take in


def explains(model: Model, data: Source, points: Array, suspects: Array, widening: float = 0.0) -> Array:
    """Which suspects, (S, K), gain no more than the tightest chance clump would.

    A component can sit exactly on D rows under a full covariance, and otherwise on one.
    `widening` is the share of the pooled covariance that is first added to the suspect's, if it has a covariance.
    """
    explained = suspects.copy()
    if not suspects.any():
        return explained
    owners, components = np.nonzero(suspects)
    n = data.n_observations
    m = model.unpack(points)["weights"][suspects] * n
    d = len(model.family.columns) if model.own_covariance_entries else 1
    n_parameters = sum(parameter.n_own for parameter in model.family.parameters)
    gain = _gains(model, data, points[owners], components, widening)
    explained[suspects] = clumps.is_chance(gain, m, d, n, n_parameters)
    return explained


def steps_of(model: Model, data: Source) -> Array:
    """The resolution of each fitted column."""
    return np.array([resolution.step for resolution in at_hand(data).resolutions[: len(model.family.columns)]])


def _gains(model: Model, data: Source, points: Array, components: Array, widening: float) -> Array:
    """What each point loses without one of its components."""
    without = climb_all(model, data, model.without(points, components), plain_steps(_REFITTING_STEPS)).points
    if model.covariance:
        points = points.copy()
        parameters = model.unpack(points)
        covariances = parameters[model.covariance.name]
        pooled = np.einsum("sk,skij->sij", parameters["weights"], covariances)
        covariances[np.arange(len(points)), components] += widening * pooled
    return _resolved_log_likelihood(model, data, points) - _resolved_log_likelihood(model, data, without)


def _resolved_log_likelihood(model: Model, data: Source, points: Array) -> Array:
    """With no component narrower than the data's resolution can show."""
    steps = steps_of(model, data)
    if model.covariance:
        least = (clumps.RESOLVED * steps) ** 2
        parameters, name = model.unpack(points), model.covariance.name
        lacking = np.maximum(least - variances(parameters[name]), 0)
        parameters[name] = parameters[name] + lacking[..., None] * np.eye(len(least))
        return log_likelihood(model, data, model.pack(parameters))
    highest = clumps.highest_log_density(steps)  # with no variance to raise, a normal's peak caps the density

    def of_block(some: slice, block: Block) -> Parameters:
        parameters = model.unpack(points[some])
        log_density = np.minimum(model.family.block_log_density(parameters, block), highest)
        by_row = np.logaddexp.reduce(model.mixing.log_weights(parameters, block) + log_density, axis=-2)
        return {"total": block.total(by_row)}

    return over_rows(model, data, len(points), of_block)["total"]
