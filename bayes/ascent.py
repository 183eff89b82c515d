"""Maximising a target: L-BFGS in coordinates whitened by the curvature, until Newton's method sees nothing left."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from bayes.arrays import Array
from bayes.mixture import Target

MOST_ITERATIONS = 1000
ROUNDS = 5
_REMAINING = 1e-6
_FLATTEST = 0.05  # flatter directions (ridges, boundaries) are treated as this curved
_LIMIT = 35.0  # a logit beyond this rounds to a probability of exactly 1


@dataclass(frozen=True)
class Run:
    vector: Array
    value: float
    evaluations: int
    finished: bool
    """False if it was cut off at its limit of iterations, which is no evidence of a maximum."""


@dataclass(frozen=True)
class Peak:
    """Where an ascent ended. `converged` means that the Newton estimate of the remaining gain is negligible."""

    vector: Array
    value: float
    converged: bool
    scale: Array
    """Its columns are the principal axes of the Laplace approximation, each one sd long."""
    least_curvature: float
    """In units of the last scale; negative at a saddle."""


@dataclass(frozen=True)
class Ascent:
    """`bounded` marks the coordinates that stand for a probability, a rate or a variance."""

    target: Target
    bounded: Array

    def _clipped(self, vector: Array) -> Array:
        return np.where(self.bounded, np.clip(vector, -_LIMIT, _LIMIT), vector)

    def run(
        self, start: Array, scale: Array | None = None, iterations: int | None = None, least_gain: float = 0.0
    ) -> Run:
        """One L-BFGS run. `least_gain` ends it at a step that adds less than this share to what it has gained.

        No rule is relative to the log-likelihood itself: on a large sample that would end a run after one step.
        """
        limits = np.where(self.bounded, _LIMIT, np.inf)
        level = self.target(start)[0]

        def loss(move: Array) -> tuple[float, Array]:
            free = start + (move if scale is None else scale @ move)
            vector = np.minimum(np.maximum(free, -limits), limits)
            value, gradient = self.target(vector)
            if not np.isfinite(value + gradient.sum()):
                return abs(level) + 1e3, np.zeros_like(move)
            gradient *= vector == free
            return level - value, -(gradient if scale is None else gradient @ scale)

        if not np.isfinite(level):
            return Run(start, -np.inf, 1, finished=False)
        most = min(iterations or MOST_ITERATIONS, MOST_ITERATIONS)
        options = {"ftol": least_gain, "gtol": 1e-5, "maxiter": most, "maxcor": 20}
        found = minimize(loss, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
        end = self._clipped(start + (found.x if scale is None else scale @ found.x))
        return Run(end, self.target(end)[0], found.nfev, finished=found.nit < most)

    def examine(self, vector: Array, scale: Array | None = None) -> Peak:
        """The curvature at a point, by differences of the gradient along the axes of `scale`."""
        axes, step = (np.eye(len(vector)), 1e-6) if scale is None else (scale, 1e-4)
        value, gradient = self.target(vector)
        information = np.array([gradient - self.target(vector + step * axis)[1] for axis in axes.T]) @ axes / step
        if not (np.isfinite(information).all() and np.isfinite(value)):
            return Peak(vector, value if np.isfinite(value) else -np.inf, False, axes, 0.0)
        curvatures, turn = np.linalg.eigh((information + information.T) / 2)
        turned = axes @ turn
        new_scale = turned / np.sqrt(np.maximum(np.abs(curvatures), _FLATTEST * (turned**2).sum(0)))
        remaining = ((gradient @ new_scale) ** 2).sum() / 2
        return Peak(vector, value, bool(remaining < _REMAINING + 1e-13 * abs(value)), new_scale, float(curvatures[0]))

    def to_peak(self, start: Array, scale: Array | None = None) -> Peak:
        """Alternate runs and fresh estimates of the curvature."""
        scale = self.examine(start).scale if scale is None else scale
        for _ in range(ROUNDS):
            run = self.run(start, scale)
            peak = self.examine(run.vector, scale)
            peak = replace(peak, converged=peak.converged and run.finished)
            if peak.converged or np.array_equal(peak.vector, start):
                break
            start, scale = peak.vector, peak.scale
        return peak
