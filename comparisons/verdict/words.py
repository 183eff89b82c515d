"""The words in which a verdict is given. Each equals its text, which is what reports print and store."""

from enum import auto

from em import Word


class EmVerdict(Word):
    """Is the fit the maximum of the likelihood?"""

    CONFIRMED = auto()
    CLOSE = auto()
    REFUTED = auto()
    INCONCLUSIVE = auto()


class PosteriorVerdict(Word):
    """Does every estimate lie in its posterior interval?"""

    AGREES = auto()
    DIFFERS = auto()
    INCONCLUSIVE = auto()
    SKIPPED = auto()


class CheckName(Word):
    SAME_LIKELIHOOD = auto()
    MONOTONE = auto()
    SAME_OPTIMUM = auto()
    BEST_OPTIMUM = auto()


class Status(Word):
    """Of a check."""

    HOLDS = auto()
    FAILS = auto()
    NOT_CHECKED = "not checked"


class LeftOut(Word):
    """Why an estimate is not compared with the posterior."""

    DEGENERATE = auto()
    NOT_IDENTIFIED = "not identified"
    ON_A_BOUNDARY = "on a boundary"
