"""The Bayesian estimates, and whether they tell the same story as the fit."""

from comparisons.verdict.posterior.sampling import MOST_ROUNDS as MOST_ROUNDS  # TRANSITIONAL: from posterior.sampling
