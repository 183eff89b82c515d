"""An `Estimate` that answers the checks' questions by running EM. For a MAP, its "likelihood" is the objective."""

from collections.abc import Sequence
from dataclasses import dataclass

from em import Degeneracy, Finding, Fit, Parameters, Problem, Settings

TO_THE_END = Settings(max_iter=2000)
"""Enough for EM to show whether it is heading for a maximum or for a spike."""


@dataclass(frozen=True)
class EmEstimate:
    fit: Fit

    @property
    def _problem(self) -> Problem:
        return self.fit.fitted_problem

    @property
    def parameters(self) -> Parameters:
        return self.fit.model.unpack(self.fit.point)

    @property
    def log_likelihood(self) -> float:
        return self.fit.objective

    @property
    def findings(self) -> Sequence[Finding]:
        return self.fit.findings

    @property
    def degenerate(self) -> bool:
        return self.fit.degenerate

    @property
    def has_collapsed(self) -> bool:
        return self._problem.has_collapsed(self.fit.point)

    @property
    def on_boundary(self) -> bool:
        return bool(self.fit.boundary.any())

    @property
    def has_alike_components(self) -> bool:
        return self._problem.has_alike_components(self.fit.point)

    @property
    def can_tie_covariances(self) -> bool:
        covariance = self.fit.model.covariance
        return covariance is not None and not covariance.shared

    def gain_of_a_step(self) -> float:
        return self._problem.gain_of_a_step(self.fit.point)

    def continued(self) -> Parameters | None:
        run = self._problem.climb(self.fit.point, TO_THE_END)
        return None if run.collapsed else self.fit.model.unpack(run.point)

    def is_sound(self, optimum: Parameters) -> bool:
        return not self._problem.degeneracy(self.fit.model.pack(optimum))

    def degeneracy_ahead(self, parameters: Parameters) -> Degeneracy | None:
        return self._problem.degeneracy_ahead(self.fit.model.pack(parameters))

    def rests_on_few_rows(self, better: Parameters) -> bool:
        small = self._problem.small_components
        return bool(small(self.fit.model.pack(better)).sum() > small(self.fit.point).sum())

    def optimum_above(self, level: float, start: Parameters) -> Parameters | None:
        problem, model = self._problem, self.fit.model
        run = problem.climb(model.pack(start), TO_THE_END)
        if not run.objective > level or problem.degeneracy(run.point, collapsed=run.collapsed):
            return None
        if self.degenerate and problem.is_redundant(run.point):  # it avoids the spike only by having fewer components
            return None
        return model.unpack(run.point)
