"""Fit a range of models, and set the criteria side by side."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import auto
from itertools import pairwise
from typing import Any

import numpy as np

from comparisons.progress import Progress, silent
from comparisons.selection.ratio_test import RatioTest, ratio_test
from em import Cause, Family, Fit, InputError, Mapper, Problem, Settings, Word, generator, limits, prepare, solve

LEVEL = 0.05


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
    """One model. `test` sets it against one more component."""

    title: str
    k: int
    fit: Fit | None = None
    icl: float | None = None
    exclusion: Exclusion | None = None
    refusal: str | None = None
    """What in the data does not allow the model."""
    test: RatioTest | None = None
    loo: Loo | None = None

    @property
    def excluded(self) -> str | None:
        """Why it cannot be chosen, for people."""
        return self.refusal or self.exclusion

    @property
    def scores(self) -> dict[str, float]:
        if self.fit is None or self.icl is None:
            return {}
        return {"BIC": self.fit.bic, "AIC": self.fit.aic, "ICL": self.icl} | (
            {"LOO": self.loo.value} if self.loo else {}
        )


@dataclass(frozen=True, repr=False, eq=False)
class Selection:
    candidates: tuple[Candidate, ...]
    seed: int

    @property
    def choices(self) -> dict[str, Candidate]:
        """Each criterion's model. The likelihood-ratio test takes the first K that it does not reject."""
        sound = [candidate for candidate in self.candidates if not candidate.exclusion]
        chosen = {name: min(sound, key=lambda c: c.scores[name]) for name in (sound[0].scores if sound else ())}
        if tested := [candidate for candidate in sound if candidate.test]:
            last = tested[-1]
            rejected = last.test is not None and last.test.p_value <= LEVEL
            chosen["LRT"] = next(c for c in sound if (c.title, c.k) == (last.title, last.k + rejected))
        return chosen

    @property
    def best(self) -> Fit | None:
        """The fit that BIC chooses."""
        return self.choices["BIC"].fit if self.choices else None


def rank(
    problems: dict[str, Problem | str], ks: Iterable[int], *, lrt: int = 0, loo: bool = False, prior: Any = None,
    seed: int = 0, mapper: Mapper = map, progress: Progress = silent,
) -> Selection:  # fmt: skip
    """`loo` adds PSIS-LOO from PyMC. `lrt` is the number of replicates for the likelihood-ratio test."""
    limits.whole_number("seed", seed, 0)
    sizes = sorted({limits.whole_number("K", k, 1, limits.COMPONENTS) for k in ks})
    if not sizes:
        raise InputError("give at least one K")
    if lrt:
        limits.whole_number("the number of replicates for the test", lrt, 19, 10**5)
    candidates: list[Candidate] = []
    for title, problem in problems.items():
        for k in sizes:
            progress(f"Fitting {title}, K = {k}", len(candidates) / (len(problems) * len(sizes)))
            candidates.append(
                Candidate(title, k, exclusion=Exclusion.REFUSED, refusal=problem)
                if isinstance(problem, str)
                else _fitted(problem, k, seed)
            )
    if loo:
        from comparisons.selection.loo import leave_one_out

        for i, c in enumerate(candidates):
            progress(f"Sampling {c.title}, K = {c.k}", i / len(candidates))
            candidates[i] = c if c.exclusion or not c.fit else replace(c, loo=Loo(*leave_one_out(c.fit, prior, seed)))
    if lrt and (choices := Selection(tuple(candidates), seed).choices):
        candidates = _tested(candidates, choices["BIC"].title, lrt, seed, mapper, progress)
    return Selection(tuple(candidates), seed)


def prepare_each(x: Any, families: list[Family], counts: Any, columns: Any) -> dict[str, Problem | str]:
    """Each family's problem, or why the data does not allow it. Structures that coincide are fitted once."""
    if len({getattr(family, "name", None) for family in families}) != 1:
        raise InputError("give one family, or several structures of one family")
    problems: dict[str, Problem | str] = {}
    refusals, shapes = [], []
    for family in families:
        try:
            problem = prepare(x, family, 1, counts=counts, columns=columns)
        except InputError as error:
            refusals.append(error)
            problems[getattr(family, "title", "")] = str(error)
        else:
            if (shape := [(p.n_free, p.shared) for p in problem.model.layout]) not in shapes:
                shapes.append(shape)
                problems[problem.model.family.title] = problem
    if not shapes:
        raise refusals[0]
    return problems


def _fitted(problem: Problem, k: int, seed: int) -> Candidate:
    """ICL = BIC - 2 Σ log (each row's largest responsibility)."""
    family, data = problem.model.family, problem.in_memory
    try:
        fit = solve(problem.with_model(family, k), None, Settings(), generator(seed))
    except InputError as error:
        return Candidate(family.title, k, exclusion=Exclusion.REFUSED, refusal=str(error))
    certainty = fit.fitted_problem.responsibilities(fit.point).max(0)
    excluded = next((Exclusion(cause) for cause in fit.causes if cause in Exclusion), None)
    return Candidate(family.title, k, fit, fit.bic - 2 * float(np.log(certainty) @ data.multiplicities), excluded)


def _tested(
    candidates: list[Candidate], title: str, replicates: int, seed: int, mapper: Mapper, progress: Progress
) -> list[Candidate]:
    """Test K against K + 1, upward until a test does not reject."""
    out = list(candidates)
    for i, (small, large) in enumerate(pairwise(candidates)):
        if small.title == large.title == title:
            if small.exclusion or large.exclusion or not small.fit or not large.fit or large.k != small.k + 1:
                break
            test = ratio_test(small.fit, large.fit, replicates, seed, mapper, progress)
            out[i] = replace(small, test=test)
            if test.p_value > LEVEL:
                break
    return out
