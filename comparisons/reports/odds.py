"""The odds ratios of the predictors of membership, for the terminal and the page."""

from typing import TYPE_CHECKING

import numpy as np

from comparisons.reports.numbers import number, span
from comparisons.reports.tables import Grid
from comparisons.verdict.tolerances import TAILS
from em import CLASS_COEFFICIENTS, Fit

if TYPE_CHECKING:
    from comparisons.verdict.posterior.estimates import Posterior

_INFINITE = "on a boundary"


def has_odds_ratios(fit: Fit) -> bool:
    return fit.model.mixing.predictors is not None and fit.model.k > 1


@np.errstate(over="ignore")
def odds_ratios(fit: Fit, posterior: "Posterior | None" = None) -> Grid:
    """Against component 1."""
    ratios = fit.odds_ratios()
    terms = [ratio.term for ratio in ratios if ratio.component == 2]
    on_boundary = fit.model.unpack(fit.boundary)[CLASS_COEFFICIENTS]
    rows = []
    for ratio in ratios:
        c, j = ratio.component - 1, 1 + terms.index(ratio.term)
        estimate = _INFINITE if on_boundary[c, j] and ratio.lower is None else number(ratio.estimate)
        rows.append([f"{ratio.term}: component {ratio.component} against 1", estimate, span(ratio.lower, ratio.upper)])
        if posterior:
            draws = posterior.draws[CLASS_COEFFICIENTS][..., j]
            rows[-1].append(span(*np.exp(np.quantile(draws[..., c] - draws[..., 0], TAILS)).tolist()))
    header = ["", "odds ratio", "95% interval"]
    return Grid([*header, "95% posterior interval"] if posterior else header, rows)
