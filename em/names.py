"""The names of what is built in. The command's help lists them, so nothing here imports a numerical library."""

from enum import StrEnum, auto


class Word(StrEnum):
    """One of a fixed set of words. It equals its text, and prints as its text inside a list too."""

    def __repr__(self) -> str:
        return repr(self.value)


class FamilyName(Word):
    GAUSSIAN = auto()
    BINOMIAL = auto()
    POISSON = auto()
    EXPONENTIAL = auto()
    CATEGORICAL = auto()
    MULTINOMIAL = auto()
    STUDENT = auto()
    NEGATIVE_BINOMIAL = "negative-binomial"
    GAMMA = auto()
    LOGNORMAL = auto()
