"""Choosing K and the covariance structure."""
