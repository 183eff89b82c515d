"""The Bayesian estimates of a problem, found without EM, and then named after a reference by one permutation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

import bayes
from comparisons.labels import Account
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from comparisons.verdict.posterior.sampling import MOST_ROUNDS, Draws, Sampler
from em import Array, Model, Parameters, Problem, ordering
from em.storage import model_to_dict, to_json

_MOST_STARTS = 3  # of the highest optima, or the heaviest modes; each ascent costs several estimates of the curvature


@dataclass(frozen=True)
class Mode:
    """The MAP, or a mode with its share of the posterior's mass."""

    model: Model
    point: Array
    mass: float | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model.written(self.point)


@dataclass(frozen=True)
class Posterior:
    """`points` are the relabelled draws, (chain, draw, K, width); the summaries are shaped like parameters."""

    model: Model
    points: Array
    sampled: Draws
    modes: tuple[Mode, ...]
    """The heaviest first."""

    @property
    def draws(self) -> dict[str, Any]:
        return self.model.written(self.points)

    @property
    def mean(self) -> dict[str, Any]:
        return self.model.written(np.where(self.model.free, self.points.mean((0, 1)), self.model.held))

    @property
    def sd(self) -> dict[str, Any]:
        return self.model.written(np.where(self.model.free, self.points.std((0, 1), ddof=1), 0.0))

    @cached_property
    def interval(self) -> tuple[dict[str, Any], dict[str, Any]]:
        lower, upper = np.quantile(self.points, tolerances.TAILS, axis=(0, 1))
        return self.model.written(lower), self.model.written(upper)

    @property
    def min_ess(self) -> float:
        return self.sampled.alignment.diagnostics.ess

    @property
    def label_switching(self) -> Account:
        return self.sampled.alignment.account

    @property
    def mass(self) -> float:
        """The share of the posterior that the draws stand for."""
        return (self.modes[0].mass or 0.0) if self.sampled.confined else 1.0

    @property
    def trace(self) -> Any:
        """The relabelled draws as an ArviZ DataTree."""
        axes = {parameter.name: parameter.axes for parameter in self.model.layout}
        attributes = {"mixcheck_schema": 1, "model": to_json(model_to_dict(self.model)), "posterior_mass": self.mass}
        return bayes.to_datatree(self.model.unpack(self.points), self.sampled.statistics, axes, attributes)


@dataclass(frozen=True)
class BayesianFit:
    """The posterior's modes, from which the MAP and the draws follow.

    A `reference` point, or `order_by` if it is given, only names the components of the result.
    """

    problem: Problem
    twin: bayes.Twin
    modes: Sequence[bayes.Mode]
    """The heaviest first."""
    optima: Sequence[Parameters]
    """The highest of the likelihood that PyMC has found."""

    @classmethod
    def search(
        cls, problem: Problem, twin: bayes.Twin, rng: np.random.Generator, optima: Sequence[bayes.Optimum] = ()
    ) -> Self:
        """`optima` are from PyMC's own starts, the highest first; they are further starts for the modes."""
        starts = [optimum.parameters for optimum in optima if optimum.converged][:_MOST_STARTS]
        return cls(problem, twin, bayes.find_modes(twin, rng, starts), starts)

    @cached_property
    def map_point(self) -> Array:
        """The MAP as PyMC labels it: the top of the heaviest mode, unless a sound optimum is higher."""
        heaviest, *others = bayes.find_map(self.twin, self.modes[:_MOST_STARTS], self.optima[:1])
        to_beat = heaviest.value + tolerances.SAME_OPTIMUM
        higher = [optimum for optimum in others if optimum.value > to_beat and self._is_sound(optimum)]
        return self.problem.model.pack(max(higher, key=lambda optimum: optimum.value, default=heaviest).parameters)

    def _is_sound(self, optimum: bayes.Optimum) -> bool:
        point = self.problem.model.pack(optimum.parameters)
        return optimum.converged and not self.problem.degeneracy(point) and not self.problem.is_redundant(point)

    def map(self, reference: Array, order_by: str | None = None) -> Mode:
        return Mode(self.problem.model, self.map_point[self._order(self.map_point, reference, order_by)])

    def posterior(
        self,
        reference: Array,
        rng: np.random.Generator,
        effort: bayes.Effort,
        *,
        order_by: str | None = None,
        most_rounds: int = MOST_ROUNDS,
        progress: Progress = silent,
    ) -> Posterior:
        model = self.problem.model
        sampled = Sampler(self.problem, self.twin, self.modes, order_by, progress).run(rng, effort, most_rounds)
        points = model.pack(sampled.alignment.draws)
        points = points[:, :, self._order(points.mean((0, 1)), reference, order_by)]
        modes = []
        for mode in self.modes:
            point = model.pack(mode.parameters)
            modes.append(Mode(model, point[self._order(point, reference, order_by)], mode.mass))
        return Posterior(model, points, sampled, tuple(modes))

    def _order(self, point: Array, reference: Array, order_by: str | None) -> Array:
        if order_by:
            return ordering(self.problem.model, point, order_by, self.twin.groups)
        return self.problem.match(reference, point, self.twin.groups)
