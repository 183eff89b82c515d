"""A slip is a well-known mistake in an EM step, stated by what a step with that mistake returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from comparisons.audits.trials import Trial
from comparisons.audits.words import Stage
from em import Array, Parameters, Problem


@dataclass(frozen=True)
class TrueStep:
    """The parts of a true step from one trial's point, of which a slip spoils one. Arrays over rows are (K, rows)."""

    trial: Trial

    @property
    def problem(self) -> Problem:
        return self.trial.problem

    @property
    def old(self) -> Parameters:
        return self.problem.model.unpack(self.trial.before)

    @property
    def new(self) -> Parameters:
        return self.problem.model.unpack(self.trial.exact)

    def log_density(self, changed: Parameters | None = None) -> Array:
        """With the `changed` parameters in place of the old ones."""
        return self.problem.log_density(self.problem.model.pack(self.old | (changed or {})))

    def log_terms(self, changed: Parameters | None = None) -> Array:
        """log(weight × density), likewise."""
        return self.problem.log_weights(self.trial.before) + self.log_density(changed)

    @property
    def responsibilities(self) -> Array:
        return self.problem.responsibilities(self.trial.before)

    def total(self, by_row: Array) -> Array:
        """Each component's sum over the observations, (K,)."""
        return by_row @ self.problem.in_memory.multiplicities

    @cached_property
    def sizes(self) -> Array:
        return self.total(self.responsibilities)

    def m_step(self, responsibilities: Array) -> Array:
        """A right M-step. It leaves an empty component's parameters open."""
        model = self.problem.model
        after = model.unpack(self.problem.m_step(self.trial.before, responsibilities))
        for parameter in model.family.parameters:
            after[parameter.name][~responsibilities.any(1)] = np.nan
        return model.pack(after)

    def with_values(self, values: Parameters) -> Array:
        """The result with these values in place of its own, where they are free."""
        model = self.problem.model
        return np.where(model.free, model.pack(self.new | values), model.held)

    def given(self, values: Parameters) -> Parameters:
        """The result of an M-step that takes these values as known, and makes the best of the other parameters."""
        model = replace(self.problem.model, fixed=self.problem.model.fixed | values)
        # A numerical M-step must start at the known values. Blank cells must be filled in from the old ones.
        start = self.trial.before if self.problem.usage.blank_cells else model.normalise(self.trial.before)
        return model.unpack(replace(self.problem, model=model).m_step(start, self.responsibilities))


@dataclass(frozen=True)
class Slip:
    """`result` gives the point that a step with this one mistake returns, with NaN where that could be anything."""

    stage: Stage | None
    text: str
    result: Callable[[TrueStep], Array]


def in_terms(text: str, log_terms: Callable[[TrueStep], Array]) -> Slip:
    """A slip in log(weight × density), after which all is right. `text` goes on from "the E-step"."""
    return Slip(Stage.E_STEP, f"the E-step {text}", lambda step: step.m_step(softmax(log_terms(step), axis=0)))


def in_update(text: str, name: str, values: Callable[[TrueStep], Array]) -> Slip:
    """A slip in the update of one parameter."""
    return Slip(Stage.M_STEP, text, lambda step: step.with_values({name: values(step)}))
