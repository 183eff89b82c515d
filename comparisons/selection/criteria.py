"""Fit a range of models, and compute each criterion."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from comparisons.progress import Progress, silent
from comparisons.selection.candidates import Criterion, Selection
from comparisons.selection.ratio_test import FEWEST_REPLICATES, MOST_REPLICATES, ratio_test
from comparisons.selection.searching import Searches
from em import (
    Covariates,
    Exponential,
    Family,
    Gamma,
    Gaussian,
    InputError,
    LogNormal,
    Mapper,
    Model,
    NegativeBinomial,
    Poisson,
    Problem,
    Product,
    Regression,
    Student,
    check_family,
    is_built_in,
    limits,
    prepare,
)
from em.phrases import option

_COMPARABLE = ((Gaussian, Student), (Poisson, NegativeBinomial), (Exponential, Gamma, LogNormal))


def prepare_each(
    x: Any, families: Sequence[Family], counts: Any, columns: Sequence[str] | None, covariates: Covariates
) -> dict[str, Problem | str]:
    """By title, each family's problem, or why the data does not allow it. Structures that coincide are fitted once."""
    for family in families:
        check_family(family)
    _refuse_other_scales(families)
    problems: dict[str, Problem | str] = {}
    models: list[Model] = []
    refusals = []
    for family in families:
        try:
            problem = prepare(x, family, 1, counts=counts, columns=columns, **covariates)
        except InputError as refusal:
            refusals.append(refusal)
            problems.setdefault(family.title, str(refusal))
            continue
        if any(_coincide(problem.model.family, model.family) for model in models):
            continue
        title = problem.model.family.title
        if title in problems:
            raise InputError(f"two of the families have the title {title!r}; give each a `title` of its own")
        models.append(problem.model)
        problems[title] = problem
    if not models:
        raise refusals[0]
    return problems


def _refuse_other_scales(families: Sequence[Family]) -> None:
    kinds = {type(family) for family in families}
    if kinds == {Product} and len({tuple(own.columns) for own in families}) > 1:
        raise InputError("products can be compared only if they have the same columns, in the same order")
    if kinds == {Product}:
        for alike in zip(*(own.families for own in families if isinstance(own, Product)), strict=False):
            _refuse_other_scales(alike)
    if len(kinds) != 1 and not (kinds and any(kinds <= set(group) for group in _COMPARABLE)):
        groups = "; ".join(", ".join(kind.name for kind in group) for group in _COMPARABLE)
        raise InputError(
            "give one family, or several structures of one family, or families that describe the same data on the "
            f"same scale: {groups}"
        )


def _coincide(one: Family, other: Family) -> bool:
    """As a full and a diagonal covariance do on one column. Two objects of a class from outside may hold anything."""
    if isinstance(one, Product) and isinstance(other, Product):
        pairs = zip(one.families, other.families, strict=False)
        return all(own == theirs or _coincide(own, theirs) for own, theirs in pairs)
    if isinstance(one, Regression) and isinstance(other, Regression):
        return _coincide(one.response, other.response)
    if isinstance(one, Gaussian) and isinstance(other, Gaussian):
        return one.name == other.name and one.parts == other.parts
    return is_built_in(one) and one == other


def rank(
    problems: Mapping[str, Problem | str],
    ks: Iterable[int],
    *,
    search_all: bool = False,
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
    if (lrt or loo) and any(isinstance(own, Problem) and own.usage.design_effect for own in problems.values()):
        raise InputError(
            f"{option('lrt')} and {option('loo')} take the rows for a simple random sample, which rows with unequal "
            f"{option('case_weights')} are not"
        )
    searches = Searches(problems, sizes, seed, progress)
    selection = Selection(searches.run(in_full=search_all or loo, whole_structure=bool(lrt)), seed)
    if loo:
        selection = _with_loo(selection, prior, progress)
    if lrt and selection.choices:
        selection = _with_ratio_tests(selection, lrt, mapper, progress)
    return selection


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
