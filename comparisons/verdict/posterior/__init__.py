"""The Bayesian estimates, and whether they tell the same story as the fit."""
