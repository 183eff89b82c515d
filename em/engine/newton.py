"""The M-step and the score of coefficients. With the responsibilities held, Q is concave in them.

Along a move that changes no row's linear predictor by more than R, Q's curvature changes by a factor of at most e^R
(Bach 2010). A short Newton step is therefore sure to gain, and so is the share log(1 + R) / R of any step. Only a long
one needs a pass over the rows, to see how much more of it can be taken.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block
from em.engine.numerical import Expectation
from em.engine.passes import over_rows
from em.model.coefficients import Coefficients
from em.model.priors import CentredNormal

_SURE = 1.7  # the R up to which (e^R - R - 1) / R² stays under 1
_SETTLED = 1e-3  # an R; the next step would be under half its square
_NO_GAIN = 1e-13  # where the rows are separated, the steps stay long and gain ever less
_RIDGE, _LEAST_INFORMATION = 1e-13, 1e-12  # of the trace, and in rows: what no row speaks for stays as it is
_OF_THE_REST = np.array([0, 0.35, 0.7, 1])  # tried between the sure share and the whole step, on a log scale
_IMPOSSIBLE = -1e300


@dataclass(frozen=True)
class Newton:
    """For one parameter of S points. A *step* is (S, blocks, n), along the parameter's `block_axes`."""

    expectation: Expectation
    parameter: Coefficients

    def score(self, parameters: Parameters, statistics: Parameters) -> Array:
        gradient, _ = self._derivatives(parameters, statistics)
        slopes = self._as_coordinates(gradient / self.parameter.units(parameters)[..., None] ** 2)
        return slopes @ self.parameter.predictors.to_whitened.T

    def maximum(self, parameters: Parameters, statistics: Parameters, most_iterations: int) -> Array:
        """`statistics` are those at `parameters`."""
        name, values = self.parameter.name, parameters[self.parameter.name].copy()
        newton, members = self, np.arange(len(values))
        for iteration in range(1, most_iterations + 1):
            step, goes_on = newton._step(parameters, statistics)
            values[members] += self._as_values(step)
            if not goes_on.any() or iteration == most_iterations:
                break
            members = members[goes_on]
            newton = Newton(self.expectation.of(members), self.parameter)
            parameters = self.expectation.model.unpack(newton.expectation.points) | {name: values[members]}
            statistics = newton.statistics(parameters)
        return values

    def statistics(self, parameters: Parameters) -> Parameters:
        model = self.expectation.model
        owner = model.mixing if self._is_of_mixing else model.family

        def of_block(some: slice, block: Block) -> Parameters:
            own = {name: values[some] for name, values in parameters.items()}
            return owner.statistics(own, block, self.expectation.counted_in(some, block))

        return self._over_rows(of_block)

    @property
    def _is_of_mixing(self) -> bool:
        return self.parameter in self.expectation.model.mixing.parameters

    @property
    def _prior(self) -> CentredNormal | None:
        prior = self.expectation.model.prior
        return cast(CentredNormal, prior.of(self.parameter.name)) if prior else None

    @property
    def _axes(self) -> Array:
        return self.parameter.block_axes(self.expectation.model.k)

    def _over_rows(self, of_block: Callable[[slice, Block], Parameters]) -> Parameters:
        expectation = self.expectation
        return over_rows(expectation.model, expectation.data, len(expectation.points), of_block)

    def _as_coordinates(self, step: Array) -> Array:
        by_block = np.einsum("...bn,bngj->...bgj", step, self._axes)
        return by_block.reshape(*step.shape[:-2], self.expectation.model.k, self.parameter.size)

    def _as_values(self, step: Array) -> Array:
        return self.parameter.from_coordinates(self._as_coordinates(step))

    def _derivatives(self, parameters: Parameters, statistics: Parameters) -> tuple[Array, Array]:
        """With the prior's, and for a normal response times its variance."""
        parameter, prior = self.parameter, self._prior
        gradient, information = statistics[parameter.gradient], statistics[parameter.information]
        if not prior:
            return gradient, information
        blocks, n, members, size = self._axes.shape
        slopes = prior.centred(parameter.from_coordinates(self._axes)) / prior.sd.reshape(blocks, 1, members, size)
        slopes = slopes.reshape(blocks, n, members * size)
        gaps = ((prior.centred(parameters[parameter.name]) - prior.mean) / prior.sd).reshape(-1, blocks, members * size)
        variances = parameter.units(parameters)[..., None] ** 2
        return gradient - variances * np.matvec(slopes, gaps), information + variances[..., None] * (slopes @ slopes.mT)

    def _step(self, parameters: Parameters, statistics: Parameters) -> tuple[Array, Array]:
        """One that does not lower Q, and which of the points need more."""
        gradient, information = self._derivatives(parameters, statistics)
        free = self.expectation.model.is_free(self.parameter.name)[: gradient.shape[-2]]
        usable = free & np.isfinite(gradient).all(-1) & np.isfinite(information).all((-2, -1))
        gradient = np.where(usable[..., None], gradient, 0)
        information = np.where(usable[..., None, None], information, 0)
        ridge = _RIDGE * np.linalg.trace(information) + _LEAST_INFORMATION
        information = information + ridge[..., None, None] * np.eye(gradient.shape[-1])
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        if self.parameter.unit:
            return step, np.zeros(len(step), bool)
        reach = np.sqrt(2) * self.parameter.predictors.radius * np.linalg.norm(step, axis=-1)
        goes_on = ((reach > _SETTLED) & (np.vecdot(gradient, step) > _NO_GAIN)).any(-1)
        if len(far := np.flatnonzero((reach > _SURE).any(-1))):
            own = {name: values[far] for name, values in parameters.items()}
            step[far] = Newton(self.expectation.of(far), self.parameter)._best_part(own, step[far], reach[far])
        return step, goes_on

    def _best_part(self, parameters: Parameters, step: Array, reach: Array) -> Array:
        sure = np.where(reach > _SURE, np.log1p(reach) / reach, 1)
        steps = (sure ** (1 - _OF_THE_REST[:, None, None]))[..., None] * step
        levels = self._levels(parameters, parameters[self.parameter.name] + self._as_values(steps))
        by_block = levels.reshape(*steps.shape[:-1], -1).sum(-1)
        return np.take_along_axis(steps, np.nan_to_num(by_block, nan=-np.inf).argmax(0)[None, ..., None], 0)[0]

    def _levels(self, parameters: Parameters, trials: Array) -> Array:
        """Each component's part of Q, (trials, S, K)."""
        model, name = self.expectation.model, self.parameter.name
        log_terms = model.mixing.log_weights if self._is_of_mixing else model.family.block_log_density

        def of_block(some: slice, block: Block) -> Parameters:
            counted, own = self.expectation.counted_in(some, block), {key: v[some] for key, v in parameters.items()}
            terms = (np.maximum(log_terms(own | {name: trial[some]}, block), _IMPOSSIBLE) for trial in trials)
            return {"levels": np.stack([np.vecdot(counted, each) for each in terms], axis=1)}

        levels = self._over_rows(of_block)["levels"].swapaxes(0, 1)
        return levels + self._prior.log_density(trials).sum(-1) if self._prior else levels
