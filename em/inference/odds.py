"""How the predictors of membership change the odds of one component against another."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from em.arrays import Array

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class OddsRatio:
    """For one unit of a term, or a level against its baseline. Components are numbered from 1, as in reports."""

    component: int
    reference: int
    term: str
    estimate: float
    lower: float | None
    upper: float | None
    """With `lower`, the 95% Wald interval; None where there is no standard error."""


@np.errstate(over="ignore")
def odds_ratios(terms: tuple[str, ...], coefficients: Array, errors: Array | None, reference: int) -> list[OddsRatio]:
    """`errors` are those of the differences between two components' coefficients, (K, K, terms)."""
    found = []
    for c, j in np.ndindex(coefficients.shape):
        if j == 0 or c + 1 == reference:
            continue
        difference = coefficients[c, j] - coefficients[reference - 1, j]
        error = np.nan if errors is None else errors[c, reference - 1, j]
        lower, upper = np.exp(difference + _Z * error * np.array([-1, 1])).tolist() if error > 0 else (None, None)
        found.append(OddsRatio(c + 1, reference, terms[j], float(np.exp(difference)), lower, upper))
    return found
