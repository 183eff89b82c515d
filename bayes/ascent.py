"""Maximising a target: L-BFGS in coordinates whitened by the curvature, until Newton's method sees nothing left."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from bayes.arrays import Array
from bayes.twin import Goal, Target, Twin

MOST_ITERATIONS = 1000  # of one run; a fresh estimate of the curvature helps more than further ones
ROUNDS = 5  # of a run and a fresh estimate; what has not converged by then lies on a ridge or heads for a spike
_NEGLIGIBLE_GAIN = 1e-6  # a thousandth of the gap that tells two optima apart
_ROUNDING = 1e-13  # of a log-likelihood, relative to its size
_FLATTEST = 0.05  # flatter directions (ridges, boundaries) are treated as this curved
_UPWARD = -1e-2  # a curvature below this is more than the noise of the differences
_RAW_STEP, _WHITENED_STEP = 1e-6, 1e-4  # of the differences: in raw coordinates, and in standard errors
_PENALTY = 1e3  # stands for an infinite loss, from which L-BFGS could not step back
_LEAST_SLOPE = 1e-5  # per standard error, which leaves a gain of 1e-10
_NEWTON_STEPS = 3  # each gains about the four digits that the curvature has
_MEMORY = 20  # steps from which L-BFGS estimates the curvature


@dataclass(frozen=True)
class Run:
    """Where one L-BFGS run stopped."""

    vector: Array
    value: float
    evaluations: int
    finished: bool
    """False if it was cut off at its limit of iterations, which is no evidence of a maximum."""


@dataclass(frozen=True)
class Quadratic:
    """A target to second order about a vector: at a maximum, the Laplace approximation."""

    vector: Array
    value: float
    converged: bool
    """Whether a Newton step from here would gain next to nothing."""
    scale: Array
    """Its columns are the principal axes, each one standard error long."""
    least_curvature: float
    """Along the axes that it was measured on; negative at a saddle."""
    newton_gain: float = np.inf
    """What a Newton step would gain, if the target curved downward along every axis."""

    @property
    def curves_upward(self) -> bool:
        return self.least_curvature < _UPWARD


@dataclass(frozen=True)
class Ascent:
    target: Target
    lower: Array | float
    upper: Array | float

    @classmethod
    def of(cls, twin: Twin, goal: Goal, around: Array | None = None) -> Self:
        return cls(twin.target(goal), *twin.limits(around))

    @classmethod
    def unlimited(cls, target: Target) -> Self:
        return cls(target, -np.inf, np.inf)

    def run(
        self, start: Array, scale: Array | None = None, iterations: int | None = None, least_gain: float = 0.0
    ) -> Run:
        """One L-BFGS run. `least_gain` ends it at a step that adds less than this share to what it has gained.

        No rule is relative to the log-likelihood itself: on a large sample that would end a run after one step.
        """
        level, _ = self.target(start)
        if not np.isfinite(level):
            return Run(start, -np.inf, 1, finished=False)

        def moved(move: Array) -> Array:
            return start + (move if scale is None else scale @ move)

        def loss(move: Array) -> tuple[float, Array]:
            unlimited = moved(move)
            vector = np.minimum(np.maximum(unlimited, self.lower), self.upper)
            value, gradient = self.target(vector)
            if not np.isfinite(value + gradient.sum()):
                return abs(level) + _PENALTY, np.zeros_like(move)
            gradient *= vector == unlimited
            return level - value, -(gradient if scale is None else gradient @ scale)

        most = min(iterations or MOST_ITERATIONS, MOST_ITERATIONS)
        options = {"ftol": least_gain, "gtol": _LEAST_SLOPE, "maxiter": most, "maxcor": _MEMORY}
        found = minimize(loss, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
        end = np.clip(moved(found.x), self.lower, self.upper)
        value, _ = self.target(end)
        return Run(end, value, found.nfev, finished=found.nit < most)

    def quadratic(self, vector: Array) -> Quadratic:
        """Measured twice: the first time finds axes along which differences are accurate."""
        return self._measured(vector, self._measured(vector).scale)

    def converge(self, start: Array, scale: Array | None = None) -> Quadratic:
        """Alternate runs and fresh estimates of the curvature."""
        scale = self._measured(start).scale if scale is None else scale
        for _ in range(ROUNDS):
            run = self.run(start, scale)
            end = self._measured(run.vector, scale)
            end = replace(end, converged=end.converged and run.finished)
            if end.converged or np.array_equal(end.vector, start):
                break
            start, scale = end.vector, end.scale
        return end

    def polished(self, end: Quadratic) -> Quadratic:
        """Newton's steps, for as long as the gradient shrinks. It has digits left where the value has none."""
        if not end.converged:
            return end
        slope = self.target(end.vector)[1] @ end.scale
        for _ in range(_NEWTON_STEPS):
            vector = end.vector + end.scale @ slope
            value, gradient = self.target(vector)
            if not np.linalg.norm(gradient @ end.scale) < np.linalg.norm(slope):
                break
            end, slope = replace(end, vector=vector, value=value), gradient @ end.scale
        return end

    def _measured(self, vector: Array, scale: Array | None = None) -> Quadratic:
        """By differences of the gradient along the axes of `scale`."""
        axes = np.eye(len(vector)) if scale is None else scale
        step = _RAW_STEP if scale is None else _WHITENED_STEP
        value, gradient = self.target(vector)
        information = np.array([gradient - self.target(vector + step * axis)[1] for axis in axes.T]) @ axes / step
        if not (np.isfinite(information).all() and np.isfinite(value)):
            return Quadratic(vector, value if np.isfinite(value) else -np.inf, False, axes, 0.0)
        curvatures, rotation = np.linalg.eigh((information + information.T) / 2)
        principal = axes @ rotation
        new_scale = principal / np.sqrt(np.maximum(np.abs(curvatures), _FLATTEST * (principal**2).sum(0)))
        newton_gain = ((gradient @ new_scale) ** 2).sum() / 2
        converged = bool(newton_gain < _NEGLIGIBLE_GAIN + _ROUNDING * abs(value))
        return Quadratic(vector, value, converged, new_scale, float(curvatures.min()), float(newton_gain))
