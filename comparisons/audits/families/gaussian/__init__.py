"""How programs for Gaussian mixtures go wrong, and the forms in which their fits come."""
