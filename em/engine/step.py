"""One EM step from each of S points: statistics that add up over the rows, and then the M-step."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data, Source
from em.engine.limits import with_best_limits
from em.engine.newton import Newton
from em.engine.numerical import MOST_ITERATIONS, Ascent, Expectation
from em.engine.passes import counted_e_step, over_rows
from em.model.mixture import Model

_MOST_KEPT = 2**24  # responsibilities, 128 MB; beyond that each of Newton's passes has its own E-step


@dataclass(frozen=True)
class Step:
    """What one pass tells of each point."""

    log_likelihood: Array
    objective: Array
    """What EM climbs: the log-likelihood, plus the log prior if the model has one."""
    after: Array
    """The point after an EM step."""
    score: Array
    """The objective's gradient, shaped like the point; 0 for what is fixed."""


@np.errstate(all="ignore")
def step(model: Model, data: Source, points: Array, *, exact: bool = True) -> Step:
    """Unless it must be `exact`, a numerical M-step is cut to one Newton step.

    That has the same fixed points (Lange 1995).
    """
    update = _Update.after_e_step(model, data, points, keep=exact and any(not own.unit for own in model.coefficients))
    total = update.statistics["log_likelihood"]
    level = total + model.log_prior(points) if model.prior else total
    return Step(total, level, update.maximum(MOST_ITERATIONS if exact else 1), update.score())


@np.errstate(all="ignore")
def score(model: Model, data: Source, points: Array) -> Array:
    """That of `step`, without its M-step."""
    return _Update.after_e_step(model, data, points).score()


def log_likelihood(model: Model, data: Source, points: Array) -> Array:
    """That of `step`, without its statistics."""

    def of_block(some: slice, block: Block) -> Parameters:
        return counted_e_step(model, model.unpack(points[some]), block)[1]

    return over_rows(model, data, len(points), of_block)["log_likelihood"]


def objective(model: Model, data: Source, points: Array) -> Array:
    """That of `step`, without its statistics."""
    return log_likelihood(model, data, points) + model.log_prior(points)


@np.errstate(all="ignore")
def m_step(model: Model, data: Data, points: Array, responsibilities: Array) -> Array:
    """On given responsibilities, (S, K, rows). `points` supplies the expectations of blank cells."""
    counted = np.ascontiguousarray(responsibilities * data.multiplicities)
    statistics = _statistics(model, model.unpack(points), data.block(), counted) | {"size": counted.sum(-1)}
    return _Update(Expectation(model, data, points, counted), statistics).maximum(MOST_ITERATIONS)


def _statistics(model: Model, parameters: Parameters, block: Block, counted: Array) -> Parameters:
    return model.family.statistics(parameters, block, counted) | model.mixing.statistics(parameters, block, counted)


def _of_block(model: Model, points: Array, kept: Array | None, some: slice, block: Block) -> Parameters:
    parameters = model.unpack(points[some])
    counted, totals = counted_e_step(model, parameters, block)
    if kept is not None:
        kept[some, :, block.rows] = counted
    return _statistics(model, parameters, block, counted) | totals


class _Update:
    """What follows from an E-step. The family's own formulas serve where it has them."""

    def __init__(self, expectation: Expectation, statistics: Parameters) -> None:
        self.expectation, self.statistics = expectation, statistics
        self.model = expectation.model
        self.parameters = self.model.unpack(expectation.points)

    @classmethod
    def after_e_step(cls, model: Model, data: Source, points: Array, *, keep: bool = False) -> "_Update":
        """`keep` holds on to the responsibilities, for an M-step that needs further passes."""
        shape = len(points), model.k, data.size
        kept = np.empty(shape) if keep and isinstance(data, Data) and math.prod(shape) <= _MOST_KEPT else None
        statistics = over_rows(model, data, len(points), partial(_of_block, model, points, kept))
        return cls(Expectation(model, data, points, kept), statistics)

    @cached_property
    def _ascent(self) -> Ascent:
        return Ascent(self.expectation, self.statistics["size"])

    @property
    def _for_mixing(self) -> Parameters:
        return self.model.mixing.with_prior(self.statistics, self.model.prior) if self.model.prior else self.statistics

    def _for_family(self, statistics: Parameters) -> Parameters:
        return self.model.family.with_prior(statistics, self.model.prior) if self.model.prior else statistics

    def _components(self, coefficients: Parameters, most_iterations: int) -> Parameters:
        """The formulas come second, and take the other parameters at their new values (Meng and Rubin 1993)."""
        model = self.model
        if model.has_own_m_step:
            return model.family.maximise(self.parameters, self._for_family(self.statistics) | coefficients, model.fixed)
        found = with_best_limits(self.expectation, self._ascent.maximum(most_iterations))
        if not model.uses_own("maximise"):
            return found
        statistics = self.statistics | self.expectation.statistics(self.parameters | found)
        return found | model.family.maximise(self.parameters | found, self._for_family(statistics), model.fixed)

    def maximum(self, most_iterations: int) -> Array:
        """What no row speaks for, such as an empty component's parameters, stays as it is."""
        model = self.model
        coefficients = {
            own.name: Newton(self.expectation, own).maximum(self.parameters, self.statistics, most_iterations)
            for own in model.coefficients
        }
        components = self._components(coefficients, most_iterations)
        after = model.pack(coefficients | components | model.mixing.maximise(self.parameters, self._for_mixing))
        return model.normalise(np.where(np.isnan(after), self.expectation.points, after))

    def score(self) -> Array:
        model = self.model
        slopes = {} if model.has_own_score else self._ascent.score()
        if model.uses_own("score"):
            slopes |= model.family.score(self.parameters, self._for_family(self.statistics))
        slopes |= model.mixing.score(self.parameters, self._for_mixing)
        for own in model.coefficients:
            slopes[own.name] = Newton(self.expectation, own).score(self.parameters, self.statistics)
        for parameter in model.layout:
            if parameter.curved:
                name = parameter.name
                slopes[name] = parameter.along_constraint(self.parameters[name], slopes[name])
        gradient = model.pack(slopes)
        return np.where(np.isfinite(gradient) & model.free, gradient, 0)
