"""How programs for Gaussian mixtures go wrong."""

from collections.abc import Iterator, Sequence

import numpy as np

from comparisons.audits.families.gaussian import inflation, slips
from comparisons.audits.families.pitfalls import Pitfalls
from comparisons.audits.fault import Bias, Fault
from comparisons.audits.slips import Slip
from comparisons.audits.trials import Trial
from em import Covariance, Parameters


class GaussianPitfalls(Pitfalls):
    def slips(self, trials: Sequence[Trial]) -> Iterator[Slip]:
        yield from slips.in_the_density()
        yield from slips.in_the_covariances()
        yield from slips.in_the_denominator(trials[0].problem)
        yield from slips.ridge(trials)

    def fault_behind(self, bias: Bias) -> Fault | None:
        if not isinstance(bias.parameter, Covariance):
            return None
        return inflation.by_denominator(bias) or inflation.by_ridge(bias)

    def cancelled_in_density(self, parameters: Parameters) -> float:
        """A density that expands (x - mean)² loses the last digit of (mean / sd)² in every row."""
        squares = parameters["means"] ** 2 / np.linalg.diagonal(parameters["covariances"])
        return float((parameters["weights"] @ squares).sum())

    def cancelled_in_updates(self, parameters: Parameters) -> Parameters:
        """A variance may be taken as the mean square less the squared mean."""
        means = np.abs(parameters["means"])
        return {"covariances": means[:, :, None] * means[:, None, :]}
