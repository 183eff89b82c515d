"""The Bayesian estimates of a problem, found without EM, and then named after a reference by one permutation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

import bayes
from comparisons.labels import Account, Alignment, align
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from comparisons.verdict.posterior.sampling import LABELLING_ROWS, MOST_ROUNDS, Draws, Sampler
from em import Array, Data, Model, Parameters, Problem, ordering, ordering_keys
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


class Weighed(Protocol):
    @property
    def mass(self) -> float | None: ...


@dataclass(frozen=True)
class Sampled[M: Weighed]:
    """What is known of any model's posterior, apart from its parameters."""

    sampled: Draws
    modes: tuple[M, ...]
    """The heaviest first."""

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


@dataclass(frozen=True)
class Posterior(Sampled[Mode]):
    """`points` are the relabelled draws, (chain, draw, K, width); the summaries are shaped like parameters."""

    model: Model
    points: Array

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
    def trace(self) -> Any:
        """The relabelled draws as an ArviZ DataTree."""
        axes = {parameter.name: parameter.axes for parameter in self.model.layout}
        attributes = {"mixcheck_schema": 1, "model": to_json(model_to_dict(self.model)), "posterior_mass": self.mass}
        return bayes.to_datatree(self.model.unpack(self.points), self.sampled.statistics, axes, attributes)


def starts_among(optima: Sequence[bayes.Optimum]) -> list[Parameters]:
    """The highest of the likelihood's optima, as further starts for the modes."""
    return [optimum.parameters for optimum in optima if optimum.converged][:_MOST_STARTS]


def the_map(
    twin: bayes.Twin, modes: Sequence[bayes.Mode], optima: Sequence[Parameters], is_sound: Callable[[Parameters], bool]
) -> Parameters:
    """The top of the heaviest mode, unless a sound optimum is higher."""
    heaviest, *others = bayes.find_map(twin, modes[:_MOST_STARTS], optima[:1])
    to_beat = heaviest.value + tolerances.SAME_OPTIMUM
    higher = [other for other in others if other.value > to_beat and other.converged and is_sound(other.parameters)]
    return max(higher, key=lambda optimum: optimum.value, default=heaviest).parameters


@dataclass(frozen=True)
class _Labeller:
    problem: Problem
    rows: Data
    groups: Array
    order_by: str | None

    def aligned(self, chains: bayes.Chains) -> Alignment:
        model = self.problem.model
        return align(
            chains.draws,
            method="order" if self.order_by else "stephens",
            responsibilities=lambda parameters: self.problem.responsibilities(model.pack(dict(parameters)), self.rows),
            counts=self.rows.counts,
            pivot=int(chains.statistics["lp"].argmax()),
            order_by=ordering_keys(model, model.pack(chains.draws), self.order_by),
            groups=self.groups,
        )

    def nearest(self, modes: Sequence[bayes.Mode], chains: bayes.Chains) -> Array:
        model = self.problem.model
        points = np.array([model.pack(mode.parameters) for mode in modes])
        return self.problem.nearest(points, model.pack(chains.draws), self.rows)


@dataclass(frozen=True)
class BayesianFit:
    """The posterior's modes, from which the MAP and the draws follow.

    A `reference` point, or `order_by` if it is given, only names the components of the result.
    """

    problem: Problem
    twin: bayes.Mixture
    modes: Sequence[bayes.Mode]
    """The heaviest first."""
    optima: Sequence[Parameters]
    """The highest of the likelihood that PyMC has found."""

    @classmethod
    def search(
        cls, problem: Problem, twin: bayes.Mixture, rng: np.random.Generator, optima: Sequence[bayes.Optimum] = ()
    ) -> Self:
        """`optima` are from PyMC's own starts, the highest first; they are further starts for the modes."""
        starts = starts_among(optima)
        return cls(problem, twin, bayes.find_modes(twin, rng, starts), starts)

    @cached_property
    def map_point(self) -> Array:
        """As PyMC labels it."""
        return self.problem.model.pack(the_map(self.twin, self.modes, self.optima, self._is_sound))

    def _is_sound(self, parameters: Parameters) -> bool:
        point = self.problem.model.pack(parameters)
        return not self.problem.degeneracy(point) and not self.problem.is_redundant(point)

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
        labeller = _Labeller(self.problem, self.problem.data.sample(LABELLING_ROWS, rng), self.twin.groups, order_by)
        sampled = Sampler(self.twin, self.modes, labeller, progress).run(rng, effort, most_rounds)
        points = model.pack(sampled.alignment.draws)
        points = points[:, :, self._order(points.mean((0, 1)), reference, order_by)]
        modes = []
        for mode in self.modes:
            point = model.pack(mode.parameters)
            modes.append(Mode(model, point[self._order(point, reference, order_by)], mode.mass))
        return Posterior(sampled, tuple(modes), model, points)

    def _order(self, point: Array, reference: Array, order_by: str | None) -> Array:
        if order_by:
            return ordering(self.problem.model, point, order_by, self.twin.groups)
        return self.problem.match(reference, point, self.twin.groups)
