"""An `Estimate` that answers the checks' questions from a user's model alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from comparisons.user_models.problem import ModelProblem
from comparisons.verdict.tolerances import SAME_OPTIMUM
from em import Array, Cause, Degeneracy, Finding, Kind, Parameters, redundancy

_AT_A_BOUND = 1e-6  # of the way from it to the pooled fit
_FURTHER_STEPS = 50  # enough to get past the reach of a spike that a long step would fall into


@dataclass(frozen=True)
class ModelEstimate:
    problem: ModelProblem
    parameters: Parameters

    can_tie_covariances = False

    @cached_property
    def vector(self) -> Array:
        return self.problem.twin.coordinates(self.parameters)

    @cached_property
    def log_likelihood(self) -> float:
        return self.problem.model.log_likelihood(self.parameters)

    @cached_property
    def degeneracy(self) -> Degeneracy | None:
        return self.degeneracy_ahead(self.parameters)

    @property
    def findings(self) -> Sequence[Finding]:
        if self.degeneracy:
            advice = "Start again from other values, or try a smaller K or a shared scale."
            return [Finding(Cause.DEGENERATE, f"The fit is degenerate: {self.degeneracy}. {advice}")]
        return [Finding(Cause.REDUNDANT, redundancy.REDUNDANT)] if self.is_redundant else []

    @property
    def degenerate(self) -> bool:
        return self.degeneracy is not None

    @property
    def has_collapsed(self) -> bool:
        return self.degeneracy is not None and self.degeneracy.kind in (Kind.COLLAPSED, Kind.UNBOUNDED)

    @property
    def on_boundary(self) -> bool:
        twin = self.problem.twin
        inside = twin.ranges.inside(self.parameters, twin.pooled, _AT_A_BOUND)
        return not np.allclose(twin.model.coordinates(inside), twin.model.coordinates(self.parameters))

    @property
    def has_alike_components(self) -> bool:
        return redundancy.has_alike_components(self._held)

    @property
    def is_redundant(self) -> bool:
        return redundancy.is_redundant(self._held)

    @property
    def _held(self) -> Array:
        twin = self.problem.twin
        return twin.responsibilities(self.vector) * twin.counts

    def gain_of_a_step(self) -> float:
        return self.problem.gain_of_a_step(self.vector)

    def continued(self) -> Parameters | None:
        twin, values = self.problem.twin, self.parameters
        for _ in range(_FURTHER_STEPS):
            values = twin.summaries.sharp(twin.responsibilities(twin.coordinates(values)), values)
        return None if self.degeneracy_ahead(values) else values

    def is_sound(self, optimum: Parameters) -> bool:
        return not self.problem.degeneracy.of(optimum)

    def degeneracy_ahead(self, parameters: Parameters) -> Degeneracy | None:
        return self.problem.degeneracy.ahead(parameters)

    def rests_on_few_rows(self, better: Parameters) -> bool:
        return not self.degenerate and self.problem.degeneracy.rests_on_few_rows(better, self.parameters)

    def optimum_above(self, level: float, start: Parameters) -> Parameters | None:
        end = self.problem.maximum_from(start)
        optimum = ModelEstimate(self.problem, self.problem.twin.parameters(end.vector))
        if not end.value > level or optimum.degenerate:
            return None
        if self.degenerate and optimum.is_redundant:  # it avoids the spike only by having fewer components
            return None
        if self.degenerate and abs(end.value - self.log_likelihood) < SAME_OPTIMUM:  # itself, at the rule's very edge
            return None
        return optimum.parameters
