"""The maximum that an audit of a user's model offers in place of the estimates, with its standard errors."""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Self

import numpy as np

import bayes
from comparisons.user_models.estimate import ModelEstimate
from comparisons.user_models.report import ModelFit
from comparisons.verdict.checks.evidence import Evidence
from comparisons.verdict.tolerances import SAME_OPTIMUM
from comparisons.verdict.words import LeftOut
from em import Array, Cause, Finding, Parameters, Quantity
from em.phrases import some_of


@dataclass(frozen=True)
class Repair:
    estimate: ModelEstimate
    estimated: bayes.Estimated
    quantities: list[Quantity]

    @classmethod
    def of(
        cls, given: ModelEstimate, evidence: Evidence, estimated: bayes.Estimated, quantities: list[Quantity]
    ) -> Self:
        """The better maximum where that refutes the fit, else the nearest; failing a sound one, the search's best."""
        problem, better = given.problem, evidence.others.better
        starts = [] if given.degenerate else [evidence.nearest.parameters]
        if better and not better.rests_on_few_rows:
            starts.insert(0, better.parameters)
        for start in (*starts, *(optimum.parameters for optimum in evidence.others.of_twin)):
            maximum = problem.twin.parameters(problem.maximum_from(start).vector)
            repaired = ModelEstimate(problem, problem.labelling.named_after(maximum, given.parameters))
            if not repaired.degenerate:
                return cls(repaired, estimated, quantities)
        return cls(given, estimated, quantities)

    @cached_property
    def fit(self) -> ModelFit:
        errors = self._uncertainty.standard_errors
        if self._why_all_are_left_out:
            errors = np.full_like(errors, np.nan)
        return ModelFit(self.estimated(self.estimate.parameters), self.estimate.log_likelihood, self._shaped(errors))

    def left_out(self, quantity: Quantity) -> LeftOut | None:
        """Why it has no standard error, and is not compared with the posterior."""
        if self._why_all_are_left_out:
            return self._why_all_are_left_out
        if quantity.of(self._shaped(self._uncertainty.undetermined)):
            return LeftOut.NOT_IDENTIFIED
        return LeftOut.ON_A_BOUNDARY if quantity.of(self._shaped(self._uncertainty.on_boundary)) else None

    @property
    def findings(self) -> list[Finding]:
        if self._why_all_are_left_out:
            return list(self.estimate.findings)
        findings = []
        if labels := self._labels(LeftOut.NOT_IDENTIFIED):
            text = f"The data cannot determine {labels}: other values fit as well, and the start decides among them."
            findings.append(Finding(Cause.NOT_IDENTIFIABLE, text))
        if labels := self._labels(LeftOut.ON_A_BOUNDARY):
            text = f"On a boundary, or on the way to infinity: {labels}. A standard error means nothing there"
            findings.append(Finding(Cause.BOUNDARY, f"{text}; use the posterior interval."))
        return findings

    @property
    def notes(self) -> list[str]:
        if self._why_all_are_left_out:
            return []
        notes = []
        if self._uncertainty.rough:
            notes.append("There are no standard errors: the likelihood has no smooth peak at its maximum.")
        level, reason = max(self.estimate.problem.degeneracy.spurious, key=itemgetter(0), default=(-np.inf, None))
        if level > self.estimate.log_likelihood + SAME_OPTIMUM:
            notes.append(f"Higher fits were rejected, up to {level:.3f}, where {reason}.")
        return notes

    def _labels(self, why: LeftOut) -> str:
        return some_of([quantity.label for quantity in self.quantities if self.left_out(quantity) == why])

    @cached_property
    def _why_all_are_left_out(self) -> LeftOut | None:
        if self.estimate.degenerate:
            return LeftOut.DEGENERATE
        return LeftOut.NOT_IDENTIFIED if self.estimate.is_redundant else None

    @cached_property
    def _uncertainty(self) -> bayes.Uncertainty:
        twin = self.estimate.problem.twin
        return bayes.uncertainty(
            twin, self.estimate.vector, lambda own: bayes.flat(self.estimated(twin.parameters(own)))
        )

    def _shaped(self, entries: Array) -> Parameters:
        return bayes.shaped(entries, self.estimated.shapes)
