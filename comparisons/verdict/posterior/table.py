"""The table that sets each estimate beside the MAP and the posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np

from comparisons.verdict import tolerances
from comparisons.verdict.posterior.estimates import Mode, Posterior
from comparisons.verdict.words import LeftOut
from em import Array, Cause, Coefficients, Family, Fit, Parameters, Probability, Real, Simplex, flattened

_WIDE_PROBABILITY = 0.6  # an interval this wide holds most values that a probability can have
_WIDE_RATIO = 20  # the same for the two ends of a positive value's interval
_AT_BOUND = 1e-6  # an overall chance this near 0 or 1 is there because the parameters behind it are
_TELLING = (0.25, 0.5, 0.75)  # quantiles of the rows' likelihoods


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
    limit: str | None = None
    """The simpler distribution that an infinite estimate stands for."""


def rows(
    fit: Fit, map: Mode | None = None, posterior: Posterior | None = None, truth: Array | None = None
) -> list[Row]:
    """Every free parameter; and features of the whole mixture, where the data cannot determine the parameters.

    That is so too of a degenerate fit that holds a nested model's values. A spike is compared with nothing.
    """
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
        wide = not isinstance(kind, Real | Coefficients) and is_wide(
            row, proportion=isinstance(kind, Probability | Simplex)
        )
        if limit := model.limit_at(fit.point, quantity):
            row = replace(row, limit=limit, prior_pull=None)
        table.append(replace(row, standard_error=error if np.isfinite(error) else None, wide=wide))
    of_nested_model = fit.degenerate and not fit.fitted_problem.degeneracy(fit.point)
    if all_left_out == LeftOut.NOT_IDENTIFIED or of_nested_model:
        for label, estimate in model.family.overall(methods.estimate).items():
            at_bound = fit.boundary.any() and min(abs(estimate), abs(1 - estimate)) < _AT_BOUND
            left_out = LeftOut.ON_A_BOUNDARY if at_bound else None
            table.append(methods.row(label, partial(_overall, model.family, label), left_out))
    if of_nested_model or (all_left_out == LeftOut.NOT_IDENTIFIED and model.family.predictor_columns):
        table += _likelihoods(fit, map, posterior)
    return table


def _likelihoods(fit: Fit, map: Mode | None, posterior: Posterior | None) -> list[Row]:
    problem = fit.fitted_problem
    given = problem.given_rows
    at_estimate = problem.by_row(fit.point, given)
    chosen = telling_rows(at_estimate)
    some = given.take(chosen)
    at_map = None if map is None else problem.by_row(map.point, some)
    draws = None if posterior is None else problem.by_row(posterior.points, some)
    return likelihood_rows(chosen, at_estimate[chosen], at_map, draws)


def telling_rows(log_likelihoods: Array) -> Array:
    """A few rows that stand for the whole mixture."""
    values, distinct = np.unique(log_likelihoods, return_index=True)
    distinct = distinct[np.isfinite(values)]
    return np.unique(distinct[(np.array(_TELLING) * len(distinct)).astype(int)])


def likelihood_rows(chosen: Array, estimate: Array, map: Array | None, draws: Array | None) -> list[Row]:
    """From the log-likelihoods of the chosen rows under each method, (..., chosen)."""
    labels = [f"likelihood of row {row}" for row in chosen]

    def named(log_likelihoods: Array) -> Parameters:
        return dict(zip(labels, np.exp(np.moveaxis(log_likelihoods, -1, 0)), strict=True))

    methods = Methods(
        named(estimate), None if map is None else named(map), None if draws is None else named(draws), None
    )
    return [
        methods.row(label, itemgetter(label), LeftOut.ON_A_BOUNDARY if abs(own) < _AT_BOUND else None)
        for label, own in zip(labels, estimate, strict=True)
    ]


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
