"""How much of a gap to the maximum the rounding of given estimates can explain."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

import bayes
from comparisons.user_models.estimate import ModelEstimate
from comparisons.user_models.given import GivenEstimates
from em import Array

_FULL_PRECISION = 1e-12  # relative; no likelihood that float64 can compute notices less
_OVERSTEP = 0.01  # of the limits; the optimiser meets them only nearly
_MOST_ITERATIONS = 50  # the likelihood is nearly quadratic, and the limits nearly linear, over so short a way


@dataclass
class Unrounded:
    """The best point found among those that round to the given estimates, and its gain over them."""

    vector: Array
    forgiven: float = 0.0


@np.errstate(all="ignore")
def unrounded(estimate: ModelEstimate, given: GivenEstimates) -> Unrounded:
    """Scaling proportions to add up to one, or solving for a deterministic, may have moved a value further."""
    twin, start = estimate.problem.twin, estimate.vector
    best = Unrounded(start)
    written, half_units = bayes.flat(given.estimates), bayes.flat(given.half_units)
    limits = half_units + np.abs(bayes.flat(given.estimated(estimate.parameters)) - written)
    if (limits <= _FULL_PRECISION * np.abs(written)).all():
        return best
    limits = np.maximum(limits, _FULL_PRECISION * np.abs(written))
    ascent = bayes.Ascent.of(twin, "likelihood")
    level = estimate.problem.level(start)

    def offsets(vector: Array) -> Array:
        return np.nan_to_num((bayes.flat(given.estimated(twin.parameters(vector))) - written) / limits)

    # Axes along which one step neither leaves the limits by far, nor goes far past the maximum.
    scale = ascent.quadratic(start).scale
    reach = bayes.slopes(offsets, start, scale)
    sizes, rotation = np.linalg.eigh(reach.T @ reach)
    axes = scale @ rotation / np.sqrt(np.maximum(sizes, 1))

    def room(move: Array) -> Array:
        own = offsets(start + axes @ move)
        return np.concatenate([1 - own, 1 + own])

    def loss(move: Array) -> tuple[float, Array]:
        value, gradient = ascent.target(start + axes @ move)
        if value - level > best.forgiven and room(move).min() > -_OVERSTEP:
            best.vector, best.forgiven = start + axes @ move, value - level
        return (level - value) / size, -gradient @ axes / size

    size = np.linalg.norm(ascent.target(start)[1] @ axes) or 1.0
    constraints = {"type": "ineq", "fun": room}
    minimize(
        loss,
        np.zeros(twin.size),
        jac=True,
        method="SLSQP",
        constraints=constraints,
        options={"maxiter": _MOST_ITERATIONS},
    )
    return best
