"""The table that sets each estimate beside the MAP and the posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from comparisons.verdict import tolerances
from comparisons.verdict.posterior.estimates import Mode, Posterior
from comparisons.verdict.words import LeftOut
from em import Array, Cause, Family, Fit, Parameters, Probability, Real, Simplex, flattened

_WIDE_PROBABILITY = 0.6  # an interval this wide holds most values that a probability can have
_WIDE_RATIO = 20  # the same for the two ends of a positive value's interval
_AT_BOUND = 1e-6  # an overall chance this near 0 or 1 is there because the parameters behind it are


@dataclass(frozen=True)
class Row:
    """One quantity under each method; None where a method gives nothing."""

    label: str
    estimate: float
    standard_error: float | None = None
    map: float | None = None
    mean: float | None = None
    sd: float | None = None
    lower: float | None = None
    upper: float | None = None
    gap: float | None = None
    """(mean - estimate) / sd."""
    prior_pull: float | None = None
    """MAP - estimate."""
    skew: float | None = None
    """mean - MAP."""
    inside: bool | None = None
    """Whether the interval holds the estimate."""
    wide: bool = False
    """Whether the interval would hold almost anything."""
    truth: float | None = None
    left_out: LeftOut | None = None


def rows(
    fit: Fit, map: Mode | None = None, posterior: Posterior | None = None, truth: Array | None = None
) -> list[Row]:
    """Every free parameter; and, where the data cannot determine them, features of the whole mixture."""
    model = fit.model
    methods = Methods(
        estimate=model.unpack(fit.point),
        map=None if map is None else model.unpack(map.point),
        draws=None if posterior is None else model.unpack(posterior.points),
        truth=None if truth is None else model.unpack(truth),
    )
    all_left_out = _why_all_are_left_out(fit)
    errors, on_boundary = flattened(fit.standard_errors), model.unpack(fit.boundary)
    kinds = {parameter.name: parameter for parameter in model.layout}
    table = []
    for quantity in model.quantities:
        left_out = all_left_out or (LeftOut.ON_A_BOUNDARY if quantity.of(on_boundary) else None)
        row = methods.row(quantity.label, quantity.of, left_out)
        error = float(quantity.of(errors))
        kind = kinds[quantity.name]
        wide = not isinstance(kind, Real) and is_wide(row, proportion=isinstance(kind, Probability | Simplex))
        table.append(replace(row, standard_error=error if np.isfinite(error) else None, wide=wide))
    if all_left_out == LeftOut.NOT_IDENTIFIED:
        for label, estimate in model.family.overall(methods.estimate).items():
            at_bound = fit.boundary.any() and min(abs(estimate), abs(1 - estimate)) < _AT_BOUND
            left_out = LeftOut.ON_A_BOUNDARY if at_bound else None
            table.append(methods.row(label, partial(_overall, model.family, label), left_out))
    return table


@dataclass(frozen=True)
class Methods:
    """The parameters under each method."""

    estimate: Parameters
    map: Parameters | None
    draws: Parameters | None
    truth: Parameters | None

    def row(self, label: str, value_in: Callable[[Parameters], Array], left_out: LeftOut | None) -> Row:
        row = Row(label, float(value_in(self.estimate)), left_out=left_out)
        if self.truth is not None:
            row = replace(row, truth=float(value_in(self.truth)))
        if self.map is not None:
            at_map = float(value_in(self.map))
            row = replace(row, map=at_map, prior_pull=at_map - row.estimate)
        if self.draws is not None:
            row = _with_draws(row, value_in(self.draws))
        return row


def _with_draws(row: Row, draws: Array) -> Row:
    mean, sd = float(draws.mean()), float(draws.std(ddof=1))
    lower, upper = np.quantile(draws, tolerances.TAILS).tolist()
    row = replace(row, mean=mean, sd=sd, lower=lower, upper=upper, skew=None if row.map is None else mean - row.map)
    if row.left_out or not sd > 0:
        return row
    return replace(row, gap=(mean - row.estimate) / sd, inside=lower <= row.estimate <= upper)


def _why_all_are_left_out(fit: Fit) -> LeftOut | None:
    if fit.degenerate:
        return LeftOut.DEGENERATE
    if Cause.NOT_IDENTIFIABLE in fit.causes or Cause.REDUNDANT in fit.causes:
        return LeftOut.NOT_IDENTIFIED
    return None


def is_wide(row: Row, *, proportion: bool) -> bool:
    """For a proportion, or else a positive value."""
    if row.inside is None or row.lower is None or row.upper is None:
        return False
    if proportion:
        return row.upper - row.lower > _WIDE_PROBABILITY
    return 0 < _WIDE_RATIO * row.lower < row.upper


def _overall(family: Family, label: str, parameters: Parameters) -> Array:
    return family.overall(parameters)[label]
