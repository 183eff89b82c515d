"""The words in which someone's EM steps are judged. Each equals its text, which is what reports print and store."""

from enum import auto

from em import Word


class StepCheck(Word):
    MATCHES_EM = auto()
    NEVER_LOWERS = auto()
    KEEPS_MAXIMUM = auto()
    RIGHT_FIXED_POINTS = auto()


class StepKind(Word):
    EXACT = auto()
    VALID = auto()
    """Not shown to be exact; but it never lowers the likelihood and has the right fixed points, as ECM does."""
    WRONG = auto()


class Stage(Word):
    """One half of an EM step."""

    E_STEP = "E-step"
    M_STEP = "M-step"


class Excuse(Word):
    """What can explain a difference that is forgiven."""

    ROUNDING = auto()
    FLOAT32 = auto()
    OPTIMISER = "the tolerance of a numerical M-step"
    LAG = "a lag of one step"
    LEAD = "a lead of one step"
