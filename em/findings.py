"""What can be found wrong with a fit, or worth knowing about it."""

from dataclasses import dataclass
from enum import auto

from em.names import Word


class Cause(Word):
    """Decisions read a finding's cause. Its message is for people."""

    # EM can tell these by itself.
    BOUNDARY = auto()
    DEGENERATE = auto()
    NOT_IDENTIFIABLE = auto()
    RATING_SCALE = auto()
    REDUNDANT = auto()
    SADDLE = auto()
    STOPPED_EARLY = auto()
    WEAKLY_IDENTIFIED = auto()

    # These take the checks against PyMC.
    LOCAL_OPTIMUM = auto()
    NOT_MONOTONE = auto()
    NOT_REACHED = auto()
    OPTIMISER_FAILED = auto()
    WRONG_LIKELIHOOD = auto()
    WRONG_STEP = auto()

    # These are about a fit, or a step, from elsewhere.
    DENOMINATOR = auto()
    FLOAT32 = auto()
    LAGGING_CLAIM = auto()
    MOVES_MAXIMUM = auto()
    RIDGE = auto()
    TOO_FEW_DIGITS = auto()
    WRONG_FIXED_POINT = auto()

    # These are about the posterior.
    CASE_WEIGHTS = auto()
    MISFIT = auto()
    MULTIMODAL = auto()
    OTHER_SOLUTION = auto()
    POOR_MIXING = auto()
    PRIOR = auto()
    SKEW = auto()


@dataclass(frozen=True)
class Finding:
    """A cause, and a sentence that says what was found and what to do."""

    cause: Cause
    message: str
