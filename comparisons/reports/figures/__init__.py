"""Each function takes a result and returns a Matplotlib figure, without pyplot."""

from comparisons.reports.figures.binomial_ridge import has_ridge, ridge
from comparisons.reports.figures.fitted import data_and_fit
from comparisons.reports.figures.intervals import estimates
from comparisons.reports.figures.iterations import log_likelihood
from comparisons.reports.figures.membership import class_shares, has_class_shares
from comparisons.reports.figures.scores import criteria
from comparisons.reports.figures.sensitivity import priors
from comparisons.reports.figures.study import gap, performance, rates
from comparisons.reports.figures.switching import chains
from comparisons.reports.figures.user_models import can_draw_rows, chains_of_model, history_of_model, rows_by_component

__all__ = [
    "can_draw_rows",
    "chains",
    "chains_of_model",
    "class_shares",
    "criteria",
    "data_and_fit",
    "estimates",
    "gap",
    "has_class_shares",
    "has_ridge",
    "history_of_model",
    "log_likelihood",
    "performance",
    "priors",
    "rates",
    "ridge",
    "rows_by_component",
]
