"""Regressions: each component's mean depends on predictors."""
