"""Does a component add more to the log-likelihood than a chance clump of rows, or the data's grid, would?"""

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Source, at_hand
from em.engine.loop import climb_all, plain_steps
from em.engine.passes import over_rows
from em.inference import clumps
from em.inference.sizes import effective_rows
from em.model.mixture import Model

_REFITTING_STEPS = 3  # the other components have only a few rows to take in
_STEPS_OF_A_LOGIT = 15  # steep class coefficients may give those rows next to no weight in the right component


def explains(model: Model, data: Source, points: Array, suspects: Array, widening: float = 0.0) -> Array:
    """Which suspects, (S, K), gain no more than the tightest chance clump would.

    `widening` is the share of the pooled covariance that is first added to the suspect's, if it has a covariance.
    """
    explained = suspects.copy()
    if not suspects.any():
        return explained
    owners, components = np.nonzero(suspects)
    n = data.n_observations
    m = effective_rows(model, data, points)[suspects]
    d = model.rows_fitted_exactly
    n_parameters = sum(parameter.n_own for parameter in model.family.parameters)
    gain = _gains(model, data, points[owners], components, widening)
    gain *= m / (model.unpack(points)["weights"][suspects] * n)  # as if its rows had no case weights
    explained[suspects] = clumps.is_chance(gain, m, d, n, n_parameters)
    return explained


def steps_of(model: Model, data: Source) -> Array:
    """The resolution of each column of measurements."""
    return np.array([resolution.step for resolution in at_hand(data).resolutions[: model.family.n_measured]])


def _gains(model: Model, data: Source, points: Array, components: Array, widening: float) -> Array:
    """What each point loses without one of its components."""
    steps = plain_steps(_STEPS_OF_A_LOGIT if model.mixing.predictors else _REFITTING_STEPS)
    without = climb_all(model, data, model.without(points, components), steps).points
    if model.covariance:
        points = points.copy()
        parameters = model.unpack(points)
        covariances = parameters[model.covariance.name]
        pooled = np.einsum("sk,skij->sij", parameters["weights"], covariances)
        covariances[np.arange(len(points)), components] += widening * pooled
    return _resolved_log_likelihood(model, data, points) - _resolved_log_likelihood(model, data, without)


def _resolved_log_likelihood(model: Model, data: Source, points: Array) -> Array:
    """With no component narrower than the data's resolution can show."""
    least_sds = clumps.RESOLVED * steps_of(model, data)

    def of_block(some: slice, block: Block) -> Parameters:
        parameters = model.unpack(points[some])
        log_density = model.family.resolved_log_density(parameters, block, least_sds)
        by_row = np.logaddexp.reduce(model.mixing.log_weights(parameters, block) + log_density, axis=-2)
        return {"total": block.total(by_row)}

    return over_rows(model, data, len(points), of_block)["total"]
