"""What a check returns, and the wording that checks share."""

from dataclasses import dataclass

import numpy as np

from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding
from em.phrases import option

_LEAST_GAP_SHOWN = 1e-12  # a smaller one differs from machine to machine


@dataclass(frozen=True)
class Check:
    name: CheckName
    status: Status
    detail: str
    findings: tuple[Finding, ...] = ()


def power_of_ten(gap: float) -> str:
    """The next power of ten, for a gap too small to be worth its digits."""
    return f"1e{np.ceil(np.log10(max(gap, _LEAST_GAP_SHOWN))):.0f}"


def optimiser_failed(name: CheckName, detail: str) -> Check:
    message = f"Nothing is confirmed, since {detail}. Try another {option('seed')} or a smaller K."
    return Check(name, Status.NOT_CHECKED, detail, (Finding(Cause.OPTIMISER_FAILED, message),))
