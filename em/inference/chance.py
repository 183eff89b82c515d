"""Does a component add more to the log-likelihood than a chance clump of rows, or the data's grid, would?"""

import numpy as np

from em.arrays import Array
from em.data.rows import Source, at_hand
from em.engine.loop import Settings, climb
from em.engine.step import step
from em.inference import overfitting
from em.model.mixture import Model

RESOLVED = 0.6
"""In steps of the resolution: from this sd up, a normal density summed over the grid is within 0.2% of one."""
_FALSE_GROUPS = 0.02  # how often chance may give a clump that passes for a group
_REFIT = Settings(tol=0, max_iter=3, accelerate=False)  # the other components have only a few rows to take in


def explains(model: Model, data: Source, points: Array, suspects: Array, widening: float = 0.0) -> Array:
    """Which suspects, (S, K), gain no more than the tightest chance clump would.

    A component of m rows can sit exactly on d of them: D under a full covariance, and otherwise one. There are about
    nᵈ ways to choose those, and the other rows lie close enough to gain g with a chance of about exp(-g (m - d) / m).
    That counts a weight, one location and one scale; each further parameter gains another half by chance.
    `widening` is the share of the pooled covariance that is first added to the suspect's.
    """
    found = suspects.copy()
    if not suspects.any():
        return found
    runs, components = np.nonzero(suspects)
    n = data.n_observations
    m = model.unpack(points)["weights"][suspects] * n
    d = len(model.family.columns) if overfitting.shape_entries(model) else 1
    further = max(sum(p.n_free for p in model.family.parameters if not p.shared) - 2, 0)
    gain = _gains(model, data, points[runs], components, widening) - further / 2
    found[suspects] = gain * np.maximum(m - d, 0) / m < d * np.log(n) - np.log(_FALSE_GROUPS)
    return found


def steps_of(model: Model, data: Source) -> Array:
    """The resolution of each fitted column."""
    return np.array([resolution.step for resolution in at_hand(data).resolutions[: len(model.family.columns)]])


def _gains(model: Model, data: Source, points: Array, components: Array, widening: float) -> Array:
    """What each point loses without one of its components."""
    without = climb(model, data, model.without(points, components), _REFIT).points
    widened, pooled = points.copy(), np.einsum("sk,skw->sw", model.unpack(points)["weights"], points)
    widened[np.arange(len(points)), components] += widening * pooled * model.entries("covariance")
    with_it, without_it = (step(model, data, _resolved(model, data, p)).log_likelihood for p in (widened, without))
    return with_it - without_it


def _resolved(model: Model, data: Source, points: Array) -> Array:
    """The points with every variance raised to what the data's resolution can show."""
    parameters, least = model.unpack(points), (RESOLVED * steps_of(model, data)) ** 2
    for name in (parameter.name for parameter in model.layout if parameter.kind == "covariance"):
        lacking = np.maximum(least - np.diagonal(parameters[name], axis1=-2, axis2=-1), 0)
        parameters[name] = parameters[name] + lacking[..., None] * np.eye(len(least))
    return model.pack(parameters)
