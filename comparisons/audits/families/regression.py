"""How programs for mixtures of regressions go wrong."""

import numpy as np

from comparisons.audits.families.gaussian import inflation
from comparisons.audits.families.pitfalls import Pitfalls
from comparisons.audits.fault import Bias, Fault
from em import Array, Cause, Finding

_UNEXPLAINED = 0.05  # of a step's gain; no amount is fitted to the excess, so a near match is no accident


class RegressionPitfalls(Pitfalls):
    def fault_behind(self, bias: Bias) -> Fault | None:
        """A line's variance that is corrected for its p coefficients, as least squares corrects it."""
        if bias.parameter.name != "sds":
            return None
        model, n = bias.problem.model, bias.problem.data.n_observations
        given, exact = model.unpack(bias.point), model.unpack(bias.after)
        sizes, p = exact["weights"] * n, exact["coefficients"].shape[-1]
        excess = inflation.Excess(*(values[:, None, None] for values in (given["sds"] ** 2, exact["sds"] ** 2, sizes)))
        everyone = np.full(model.k, n)
        for rows, lost in [(everyone, p), (everyone, model.k * p) if bias.parameter.shared else (sizes, p)]:
            if (rows <= lost).any():
                continue
            factors = rows / (rows - lost)
            if excess.share_left(excess.exact * (factors[:, None, None] - 1)) + bias.elsewhere < _UNEXPLAINED:
                return _corrected(bias, factors, lost)
        return None


def _corrected(bias: Bias, factors: Array, lost: int) -> Fault:
    cost = inflation.cost_of(bias, lambda sds: sds * np.sqrt(factors))
    message = (
        f"The variances were corrected for degrees of freedom, by n / (n - {lost}), which costs {cost:.3g} of "
        "log-likelihood. The maximum divides by n, and iterating longer will not reach it."
    )
    return inflation.as_fault(Finding(Cause.DENOMINATOR, message), cost, bias)
