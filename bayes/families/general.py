"""Any family, from its priors and component alone.

Its coordinates are PyMC's transforms of the priors, standardised at one component fitted to all the rows. A group's
summary is a few Newton steps on evenly spaced rows of the group.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.utils import MissingInputError

from bayes.arrays import Array, Named, Tensor
from bayes.errors import FamilyError, PriorError
from bayes.families import newton, statement
from bayes.families.bound import BoundFamily, Frame, Observed, all_rows, without_lone_axis
from bayes.family import Family
from bayes.internals import ParameterValueError, Symbols, interpreted, new_model, structure, support_point
from bayes.priors import Prior

_MOST_OBSERVATIONS = 2**20  # give any summary that a prior needs to about four digits
_SUMMARY_ROWS = 200  # evenly spaced, they place a group well enough for an ascent to take over
_OVERALL_STEPS = 100  # enough to cross many orders of magnitude from a prior that is not scaled to the data
_FRESH_STEPS, _FURTHER_STEPS = 12, 2  # from the overall fit, and from the summary of similar groups
_SETTLED = 1e-4  # a gain for each row that leaves a summary within a few hundredths of a standard deviation
_DISTANCES = np.arange(8.0, 36)  # from the overall fit, in logarithms or logits, at which rounding is measured
_ROUNDING = 1e-8  # for each row; towards a limit, what is left to gain and the rounding error cross at about this
_STEP_BACK = 2  # from the first distance that is too noisy, since a few differences can understate the noise
_LEAST_LOG_DENSITY = -1e100  # below this, the slope of a row that a component does not hold could swamp the others'


@dataclass(frozen=True)
class _Functions:
    """Each takes the graph's inputs by name. Every array leads with the component axis."""

    typical: Callable[[Named], list[Array]]
    """PyMC's own start for each parameter, and then the priors' log-densities there, which check the settings."""
    unconstrained: Callable[[Named], list[Array]]
    constrained: Callable[[Named], list[Array]]
    mean_log_density: Callable[[Named], list[Array]]
    """At unconstrained values, over each component's own rows."""
    transformed: list[bool]


_functions: dict[Hashable, _Functions] = {}


class General(BoundFamily[Family]):
    """A *point* holds each component's unconstrained values in a row, (..., K, width)."""

    check_bounds = True

    # The statement

    def default_priors(self) -> dict[str, Prior]:
        if np.isnan(self.values).any():
            raise FamilyError(f"{self._title} has no density for a row with blank cells; leave such rows out")
        return statement.checked_priors(self.family, self.family.priors(self._observations()))

    def _observations(self) -> Array:
        """Each row as often as it is counted. Of very many, evenly spaced ones stand for all."""
        total = self.counts.sum()
        size = min(total, max(_MOST_OBSERVATIONS, len(self.counts)))
        ends = np.round(np.cumsum(self.counts) * (size / total)).astype(int)
        return np.repeat(without_lone_axis(self.values), np.diff(ends, prepend=0), axis=0)

    @property
    def _title(self) -> str:
        return type(self.family).__name__

    @cached_property
    def _traced(self) -> tuple[Hashable, str]:
        """The structure of the component's log-density, and the dtype of its draws."""
        with new_model():
            symbol = Symbols()
            parameters = {name: symbol(name, 1 + len(shape)) for name, shape in self.shapes.items()}
            component = statement.checked_component(self.family, parameters, self.values.shape[1])
            x = symbol("observed", component.ndim - 1, component.dtype)
            try:
                return structure([*symbol.values()], statement.log_density(self.family, parameters, x)), component.dtype
            except MissingInputError:
                raise FamilyError(f"{self._title}.component may depend only on its parameters and on numbers") from None

    @cached_property
    def key(self) -> Hashable:
        """What the family states, not which object states it: a class can be redefined, and an instance changed."""
        priors = tuple((name, prior.distribution, *prior.settings) for name, prior in self.priors.items())
        return self._traced, priors

    def observed(self, values: Array) -> list[Observed]:
        _, dtype = self._traced
        x = without_lone_axis(values)
        if np.issubdtype(dtype, np.integer) and (x != np.round(x)).any():
            raise FamilyError(f"{self._title}.component is a distribution of whole numbers, but the data has others")
        return all_rows(x.astype(dtype))

    # The compiled graph

    def log_density(self, parameters: dict[str, Tensor], x: Tensor, known: dict[str, Tensor]) -> Tensor:
        return pt.maximum(statement.log_density(self.family, parameters, x), _LEAST_LOG_DENSITY)

    @cached_property
    def frames(self) -> dict[str, Frame]:
        centres, units = map(self._unpacked, self._overall)
        return {name: Frame(centres[name], units[name]) for name in self.shapes}

    @cached_property
    def reliable(self) -> tuple[Named, Named]:
        """A t on its way to a normal, or a negative binomial to a Poisson, subtracts ever larger log-gammas.

        An ascent that followed it there would take their rounding for a gain.
        """
        centre, _ = self._overall
        objective = self._overall_objective(centre, np.zeros(centre.shape))
        below, above = np.full(centre.shape, np.inf), np.full(centre.shape, np.inf)
        for coordinate in np.flatnonzero(self._transformed):
            for reach, sign in ((below, -1), (above, 1)):
                direction = sign * np.eye(centre.shape[1])[coordinate]
                points = centre + _DISTANCES[:, None, None] * direction
                lost = newton.rounding(objective, points, direction) > _ROUNDING
                reach[:, coordinate] = np.where(lost, _DISTANCES[:, None], np.inf).min(0) - _STEP_BACK
        return self._unpacked(below), self._unpacked(above)

    def coordinates(self, parameters: Named, margin: float) -> Named:
        """A boundary's `margin` is in proportion to the overall fit's distance from it."""
        centre, units = self._overall
        lower, upper = self._has_boundaries
        reach = -np.log(margin)
        standardised = (self._point(parameters) - centre) / units
        return self._unpacked(np.clip(standardised, np.where(lower, -reach, -np.inf), np.where(upper, reach, np.inf)))

    @cached_property
    def _has_boundaries(self) -> tuple[Array, Array]:
        """Which unconstrained values stand for a finite parameter at -∞, and which at +∞."""
        centre, _ = self._overall
        lower, upper = (self._packed(self._parameters(np.full(centre.shape, end))) for end in (-np.inf, np.inf))
        return np.isfinite(lower), np.isfinite(upper)

    def _point(self, parameters: Named) -> Array:
        centre, _ = self._overall
        values = self._run(self._interpreted.unconstrained, parameters)
        point = np.where(self._free, self._packed(values), centre)
        for name, outside in self._unpacked(np.isnan(point) & np.isfinite(self._packed(parameters))).items():
            if outside.any():
                raise PriorError(
                    f"the prior of {name!r}, {self.priors[name]}, rules out the estimate "
                    f"{parameters[name][outside][0]:.4g}, so PyMC cannot check it; give a prior with a wider range"
                )
        return point

    def _parameters(self, point: Array) -> Named:
        return self._run(self._interpreted.constrained, self._unpacked(point))

    # The starts

    def positions(self) -> Array:
        """The values show gaps, and their ranks spread out what a long tail would squeeze together."""
        ranks = np.empty(self.values.shape)
        for j, order in enumerate(self.values.argsort(0).T):
            ranks[order, j] = np.cumsum(self.counts[order]) - self.counts[order] / 2
        return np.hstack([self.values, ranks])

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        """The overall fit stands in for the prior, which a user's changes could take far from the rows."""
        centre, units = self._overall
        if not np.isfinite(counts).all():
            return self._unpacked(np.full(centre.shape, np.nan))
        objective = self._objective(counts, self.held, centre, prior_rows / units**2)
        point = centre
        if near is not None:
            point = centre + units * self._packed(self.coordinates(near, np.finfo(float).eps))
        for _ in range(_FRESH_STEPS if near is None else _FURTHER_STEPS):
            point, gains = newton.step(objective, point, units)
            if not (gains > _SETTLED).any():
                break
        return self._parameters(point)

    @cached_property
    def _overall(self) -> tuple[Array, Array]:
        """Each component fitted to all the rows with nothing fixed, and the units there: 1 for a logarithm or a logit.

        Those are also drawn to the priors' typical values, or a flat direction such as a t's df would run away.
        """
        point = typical = self._typical()
        objective = self._overall_objective(typical, self._transformed)
        if not np.isfinite(objective(point[None])).all():
            at = ", ".join(f"{name} = {np.ravel(value)[0]:.4g}" for name, value in self._parameters(point).items())
            raise FamilyError(
                f"{self._title}.component gives the data no density at the priors' typical values ({at}); check that "
                "the distribution can have these rows, and that the priors are on their scale"
            )
        units = np.ones(point.shape)
        for _ in range(_OVERALL_STEPS):
            for coordinate in np.flatnonzero(~self._transformed).tolist():
                units[:, coordinate] = newton.unit(objective, point, coordinate)
            point, gains = newton.step(objective, point, units)
            if not (gains > _SETTLED).any():
                break
        return point, units

    def _overall_objective(self, anchor: Array, pull: Array) -> newton.Objective:
        all_rows_each = np.broadcast_to(self.counts, (self.k, len(self.counts)))
        return self._objective(all_rows_each, replace(self, fixed={}).held, anchor, pull)

    def _typical(self) -> Array:
        try:
            values = self._interpreted.typical(self.inputs(self.held))[: len(self.shapes)]
        except ParameterValueError as error:
            needs, *_ = str(error).splitlines()
            stated = "; ".join(f"{name} ~ {self.priors[name]}" for name in self.shapes)
            raise PriorError(f"a prior has settings that PyMC refuses, since it needs {needs}: {stated}") from None
        typical = self._run(self._interpreted.unconstrained, dict(zip(self.shapes, values, strict=True)))
        return np.nan_to_num(self._packed(typical), posinf=0.0, neginf=0.0)

    def _objective(self, counts: Array, held: Named, anchor: Array, pull: Array) -> newton.Objective:
        """Each group's mean log-density, with a ridge towards `anchor` whose precision is `pull`."""
        x, inputs = self._evenly_spaced(counts), self.inputs(held)
        sizes = np.minimum(counts.sum(1), _SUMMARY_ROWS)

        def objective(points: Array) -> Array:
            own = np.arange(len(points) * self.k) % self.k
            batch = {name: value[own] for name, value in (inputs | {"observed": x}).items()}
            (mean,) = self._interpreted.mean_log_density(batch | self._unpacked(np.concatenate(points)))
            with np.errstate(all="ignore"):
                log_likelihood = np.where(sizes > 0, sizes * mean.reshape(-1, self.k), 0.0)
                return (log_likelihood - (pull * (points - anchor) ** 2).sum(-1) / 2) / (sizes + 1)

        return objective

    @cached_property
    def _order(self) -> Array:
        return np.lexsort(self.values.T)

    def _evenly_spaced(self, counts: Array) -> Array:
        """Each group's quantiles, (K, rows)."""
        shares = (np.arange(_SUMMARY_ROWS) + 0.5) / _SUMMARY_ROWS
        places = [np.searchsorted(running, shares * running[-1]) for running in counts[:, self._order].cumsum(1)]
        x = self.rows(self.values[self._order[np.concatenate(places)]])["observed"]
        return x.reshape(self.k, _SUMMARY_ROWS, *x.shape[1:])

    # Points, and the small functions of them

    @cached_property
    def _widths(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes.values()]

    @cached_property
    def _transformed(self) -> Array:
        return np.repeat(self._interpreted.transformed, self._widths)

    @cached_property
    def _free(self) -> Array:
        return np.isnan(self._packed(self.held))

    def _packed(self, values: Named) -> Array:
        return np.hstack([values[name].reshape(self.k, -1) for name in self.shapes])

    def _unpacked(self, point: Array) -> Named:
        pieces = np.split(point, np.cumsum(self._widths)[:-1], axis=1)
        return {name: piece.reshape(-1, *self.shapes[name]) for name, piece in zip(self.shapes, pieces, strict=True)}

    def _run(self, function: Callable[[Named], list[Array]], values: Named) -> Named:
        return dict(zip(self.shapes, function(self.inputs(self.held) | values), strict=True))

    @cached_property
    def _interpreted(self) -> _Functions:
        if self.key not in _functions:
            with new_model() as model:
                _functions[self.key] = self._interpret(model)
        return _functions[self.key]

    def _interpret(self, model: pm.Model) -> _Functions:
        symbol = Symbols()
        declared = self.declare(symbol)
        parameters = dict(zip(declared, model.replace_rvs_by_values(list(declared.values())), strict=True))
        variables = model.free_RVs
        values = {rv.name: model.rvs_to_values[rv] for rv in variables}
        transforms = [model.rvs_to_transforms[rv] for rv in variables]
        forward = [
            value if transform is None else transform.forward(value, *rv.owner.inputs)
            for rv, value, transform in zip(variables, values.values(), transforms, strict=True)
        ]
        typical = [support_point(rv) for rv in variables]
        log_priors = [pm.logp(rv, value) for rv, value in zip(variables, typical, strict=True)]
        one_row = self.rows(self.values[:1])["observed"]
        x = pt.tensor("observed", shape=(None,) * (1 + one_row.ndim), dtype=one_row.dtype.name)
        return _Functions(
            typical=interpreted(symbol, typical + log_priors, check_bounds=True),
            unconstrained=interpreted(symbol | values, forward),
            constrained=interpreted(symbol | values, list(parameters.values())),
            mean_log_density=interpreted(
                symbol | values | {"observed": x}, [statement.log_density(self.family, parameters, x).mean(1)]
            ),
            transformed=[transform is not None for transform in transforms],
        )
