"""Every threshold that decides a verdict, with its reason."""

from em import Problem

ROUNDING = 1e-8
"""Relative to |log-likelihood| + observations. float64 gives 1e-16, and a covariance's conditioning can cost 1e8."""
CANCELLATION = 1e-13
"""Relative to the terms that cancel in a density, such as log-factorials: the rounding of a few hundred operations."""
SAME_OPTIMUM = 1e-3
"""A gain this small leaves every parameter within 0.045 standard errors: gain = z² / 2."""
CLOSE = 0.125
"""The same at half a standard error."""
PERTURBATIONS = (0.5, 0.1, 0.02)
"""In standard errors. A smaller one is tried when a larger one leaves a shallow maximum's basin."""
RHAT = 1.01
ESS = 400
"""With RHAT, the limits that Vehtari et al. (2021) advise for four chains; both bulk and tail must reach it."""
INTERVAL = 0.95
"""The central posterior interval in which an estimate must lie."""
TAILS = (0.5 - INTERVAL / 2, 0.5 + INTERVAL / 2)
MODE_MATTERS = 0.05
"""A mode with less mass hardly moves a 95% interval."""
MODE_MOVES_A_MEAN = 0.01
"""So much mass, far enough away, does. A lighter mode's solution is not sought, and counts as the estimate's."""
MOST_OF_THE_MASS = 0.5
"""With more than this at other solutions, the posterior is about those and not about the estimate's."""


def float64_noise(problem: Problem, log_likelihood: float) -> float:
    """How far two exact computations of this log-likelihood can differ."""
    data = problem.in_memory
    cancelled = problem.model.family.cancelled(data.values) @ data.multiplicities
    return rounding_noise(log_likelihood, data.n_observations, float(cancelled))


def rounding_noise(log_likelihood: float, n_observations: float, cancelled: float) -> float:
    """The same for any model, given the size of the terms that cancel in its density."""
    return ROUNDING * (abs(log_likelihood) + n_observations) + CANCELLATION * cancelled
