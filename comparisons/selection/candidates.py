"""What a selection returns: the models that were tried, and each criterion's choice among them."""

from dataclasses import dataclass
from enum import auto

from comparisons.selection.ratio_test import RatioTest
from em import Cause, Fit, Word

_DECIMALS = 5  # of equal models, as most structures are at K = 1, the first is chosen and not the luckiest in rounding


class Criterion(Word):
    BIC = "BIC"
    AIC = "AIC"
    ICL = "ICL"
    LOO = "LOO"
    LRT = "LRT"


class Exclusion(Word):
    """Why a model cannot be chosen: the data does not allow it, or its fit has a finding with this cause."""

    REFUSED = auto()
    DEGENERATE = Cause.DEGENERATE
    REDUNDANT = Cause.REDUNDANT
    NOT_IDENTIFIABLE = Cause.NOT_IDENTIFIABLE
    STOPPED_EARLY = Cause.STOPPED_EARLY


@dataclass(frozen=True)
class Loo:
    """-2 × the expected log predictive density, so that lower is better here too."""

    value: float
    standard_error: float
    doubt: str | None


@dataclass(frozen=True)
class Candidate:
    """One model."""

    title: str
    k: int
    fit: Fit | None = None
    icl: float | None = None
    exclusion: Exclusion | None = None
    refusal: str | None = None
    """What in the data does not allow the model."""
    test: RatioTest | None = None
    """Against one more component."""
    loo: Loo | None = None
    is_bound: bool = False
    """Whether it had only a brief search, so that its maximum may be higher and its scores lower."""

    @property
    def excluded(self) -> str | None:
        """Why it cannot be chosen, for people."""
        if self.is_bound and not self.fit:
            return "no sound fit in a brief search"
        return self.refusal or self.exclusion

    @property
    def sound_fit(self) -> Fit | None:
        return None if self.exclusion else self.fit

    @property
    def scores(self) -> dict[str, float]:
        """By `Criterion`; lower is better."""
        if self.fit is None or self.icl is None:
            return {}
        scores: dict[str, float] = {Criterion.BIC: self.fit.bic, Criterion.AIC: self.fit.aic, Criterion.ICL: self.icl}
        if self.loo:
            scores[Criterion.LOO] = self.loo.value
        return scores


@dataclass(frozen=True, repr=False, eq=False)
class Selection:
    candidates: tuple[Candidate, ...]
    """Structure by structure, each with K rising."""
    seed: int

    @property
    def choices(self) -> dict[str, Candidate]:
        """Each `Criterion`'s model. The likelihood-ratio test takes the first K that it does not reject."""
        sound = [candidate for candidate in self.candidates if candidate.sound_fit]
        if not sound:
            return {}
        choices = {name: min(sound, key=lambda own: round(own.scores[name], _DECIMALS)) for name in sound[0].scores}
        for position, candidate in enumerate(sound):
            if candidate.test:
                choices[Criterion.LRT] = sound[position + 1] if candidate.test.rejects else candidate
        return choices

    @property
    def best(self) -> Fit | None:
        """The fit that BIC chooses."""
        return self.choices[Criterion.BIC].fit if self.choices else None
