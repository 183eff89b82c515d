"""The table that sets the repaired estimates of a user's model beside its MAP and its posterior."""

from dataclasses import replace

import numpy as np

import bayes
from comparisons.user_models.repair import Repair
from comparisons.user_models.report import ModelPosterior
from comparisons.verdict.posterior.table import Methods, Row, is_wide, likelihood_rows, telling_rows
from comparisons.verdict.words import LeftOut
from em import Parameters


def rows(repair: Repair, map: Parameters, posterior: ModelPosterior | None, sampled: bayes.UserTwin) -> list[Row]:
    """Every estimate; and, where the data cannot determine some of a mixture's, the likelihood of a few rows."""
    estimated, fit = repair.estimated, repair.fit
    methods = Methods(fit.parameters, estimated(map), posterior.draws if posterior else None, truth=None)
    table = []
    for quantity in repair.quantities:
        row = methods.row(quantity.label, quantity.of, repair.left_out(quantity))
        error = float(quantity.of(fit.standard_errors or {}))
        ranges = estimated.ranges
        is_positive = quantity.name in ranges.lower and quantity.of(ranges.lower) == 0
        is_proportion = is_positive and (quantity.name in ranges.simplices or quantity.of(ranges.upper) == 1)
        wide = bool(is_positive) and is_wide(row, proportion=bool(is_proportion))
        table.append(replace(row, standard_error=error if np.isfinite(error) else None, wide=wide))
    if repair.estimate.problem.has_mixture and any(row.left_out == LeftOut.NOT_IDENTIFIED for row in table):
        table += _features(repair, map, posterior, sampled)
    return table


def _features(repair: Repair, map: Parameters, posterior: ModelPosterior | None, sampled: bayes.UserTwin) -> list[Row]:
    twin = repair.estimate.problem.twin
    (at_estimate,) = twin.by_row(repair.estimate.vector[None])
    chosen = telling_rows(at_estimate)
    (at_map,) = twin.by_row(twin.coordinates(map)[None], chosen)
    draws = sampled.by_row(posterior.sampled.chains.vectors.reshape(-1, twin.size), chosen) if posterior else None
    return likelihood_rows(chosen, at_estimate[chosen], at_map, draws)
