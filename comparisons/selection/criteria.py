"""Fit a range of models, and compute each criterion."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from comparisons.progress import Progress, silent
from comparisons.selection.candidates import Candidate, Criterion, Exclusion, Selection
from comparisons.selection.ratio_test import FEWEST_REPLICATES, MOST_REPLICATES, ratio_test
from em import (
    Family,
    Fit,
    InputError,
    Mapper,
    Model,
    Problem,
    Settings,
    check_family,
    generator,
    is_built_in,
    limits,
    prepare,
    solve,
)


def prepare_each(
    x: Any, families: Sequence[Family], counts: Any, columns: Sequence[str] | None
) -> dict[str, Problem | str]:
    """By title, each family's problem, or why the data does not allow it. Structures that coincide are fitted once."""
    for family in families:
        check_family(family)
    if len({type(family) for family in families}) != 1:
        raise InputError("give one family, or several structures of one family")
    problems: dict[str, Problem | str] = {}
    models: list[Model] = []
    refusals = []
    for family in families:
        try:
            problem = prepare(x, family, 1, counts=counts, columns=columns)
        except InputError as refusal:
            refusals.append(refusal)
            problems.setdefault(family.title, str(refusal))
            continue
        if any(_coincide(problem.model, model) for model in models):
            continue
        title = problem.model.family.title
        if title in problems:
            raise InputError(f"two of the families have the title {title!r}; give each a `title` of its own")
        models.append(problem.model)
        problems[title] = problem
    if not models:
        raise refusals[0]
    return problems


def _coincide(one: Model, other: Model) -> bool:
    """As a full and a diagonal covariance do on one column. Two objects of a class from outside may hold anything."""
    if not is_built_in(one.family):
        return False
    if one.covariance and other.covariance:
        return one.covariance.n_free == other.covariance.n_free and one.covariance.shared == other.covariance.shared
    return one.family == other.family


def rank(
    problems: Mapping[str, Problem | str],
    ks: Iterable[int],
    *,
    lrt: int = 0,
    loo: bool = False,
    prior: Any = None,
    seed: int = 0,
    mapper: Mapper = map,
    progress: Progress = silent,
) -> Selection:
    """`loo` adds PSIS-LOO from PyMC. `lrt` is the number of replicates for the likelihood-ratio test."""
    limits.whole_number("seed", seed, 0)
    sizes = sorted({limits.whole_number("K", k, 1, limits.COMPONENTS) for k in ks})
    if not sizes:
        raise InputError("give at least one K")
    if lrt:
        limits.whole_number("the number of replicates for the test", lrt, FEWEST_REPLICATES, MOST_REPLICATES)
    candidates: list[Candidate] = []
    for title, problem in problems.items():
        for k in sizes:
            progress(f"Fitting {title}, K = {k}", len(candidates) / (len(problems) * len(sizes)))
            candidates.append(_candidate(title, problem, k, seed))
    selection = Selection(tuple(candidates), seed)
    if loo:
        selection = _with_loo(selection, prior, progress)
    if lrt and selection.choices:
        selection = _with_ratio_tests(selection, lrt, mapper, progress)
    return selection


def _candidate(title: str, problem: Problem | str, k: int, seed: int) -> Candidate:
    if isinstance(problem, str):
        return Candidate(title, k, exclusion=Exclusion.REFUSED, refusal=problem)
    try:
        fit = solve(problem.with_model(problem.model.family, k), None, Settings(), generator(seed))
    except InputError as refusal:
        return Candidate(title, k, exclusion=Exclusion.REFUSED, refusal=str(refusal))
    exclusion = next((Exclusion(cause) for cause in fit.causes if cause in Exclusion), None)
    return Candidate(title, k, fit, _icl(fit), exclusion)


def _icl(fit: Fit) -> float:
    """BIC - 2 Σ log (each row's largest responsibility)."""
    problem = fit.fitted_problem
    largest = problem.responsibilities(fit.point).max(0)
    return fit.bic - 2 * float(np.log(largest) @ problem.in_memory.multiplicities)


def _with_loo(selection: Selection, prior: Any, progress: Progress) -> Selection:
    from comparisons.selection.loo import leave_one_out  # no other criterion waits for PyMC

    candidates = list(selection.candidates)
    for position, candidate in enumerate(selection.candidates):
        progress(f"Sampling {candidate.title}, K = {candidate.k}", position / len(candidates))
        if fit := candidate.sound_fit:
            candidates[position] = replace(candidate, loo=leave_one_out(fit, prior, selection.seed))
    return replace(selection, candidates=tuple(candidates))


def _with_ratio_tests(selection: Selection, replicates: int, mapper: Mapper, progress: Progress) -> Selection:
    """In the structure that BIC chooses, test K against K + 1, upward until a test does not reject."""
    title = selection.choices[Criterion.BIC].title
    candidates = list(selection.candidates)
    for position, (small, large) in enumerate(pairwise(selection.candidates)):
        if small.title != title or large.title != title:
            continue
        if not small.sound_fit or not large.sound_fit or large.k != small.k + 1:
            break
        test = ratio_test(small.sound_fit, large.sound_fit, replicates, selection.seed, mapper, progress)
        candidates[position] = replace(small, test=test)
        if not test.rejects:
            break
    return replace(selection, candidates=tuple(candidates))
