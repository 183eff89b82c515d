"""`monotone`: did the log-likelihood ever fall?"""

from collections.abc import Sequence

import numpy as np

from comparisons.verdict import tolerances
from comparisons.verdict.checks.check import Check
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding
from em.phrases import counted

_NAME = CheckName.MONOTONE


def monotone(history: Sequence[float], float64_noise: float, float32_noise: float = 0.0) -> Check:
    """A fall is measured from the highest value so far, so that many small ones add up."""
    if len(history) < 2:
        return Check(_NAME, Status.NOT_CHECKED, "no history of log-likelihoods")
    falls = np.maximum.accumulate(history) - history
    greatest, noise = falls.max(), float64_noise + float32_noise
    if greatest <= float64_noise:
        return Check(_NAME, Status.HOLDS, f"never fell in {counted(len(history) - 1, 'iteration')}")
    if greatest <= noise:
        if greatest >= tolerances.CLOSE:
            return Check(_NAME, Status.NOT_CHECKED, f"fell by {greatest:.2g}, but float32 is too coarse to tell")
        return Check(_NAME, Status.HOLDS, f"fell by {greatest:.2g} at most, which is forgiven: float32 explains it")
    iteration = int(np.argmax(falls > noise))
    detail = f"fell by {falls[iteration]:.3g} at iteration {iteration}"
    message = f"The log-likelihood {detail}, which a true EM step cannot do. Test the step with check_step."
    return Check(_NAME, Status.FAILS, detail, (Finding(Cause.NOT_MONOTONE, message),))
