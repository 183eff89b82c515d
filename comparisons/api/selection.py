"""The choice of K, of a structure, and of a family."""

from collections.abc import Iterable, Sequence
from typing import Any

from comparisons.progress import Progress, silent
from comparisons.reports.results.selection import Selection
from comparisons.selection.criteria import prepare_each, rank
from em import Covariates, Family, Gaussian, Mapper, Names, Structure


def select(
    x: Any,
    families: Family | Sequence[Family] | None = None,
    ks: Iterable[int] = range(1, 7),
    *,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
    search_all: bool = False,
    lrt: int = 0,
    loo: bool = False,
    prior: Any = None,
    seed: int = 0,
    mapper: Mapper = map,
    progress: Progress = silent,
) -> Selection:
    """BIC, AIC and ICL for every family and K. Bad input raises `em.InputError`.

    By default the families are Gaussians of every structure. `loo` adds PSIS-LOO from PyMC, under `prior`. `lrt` is the
    number of replicates for the likelihood-ratio test, which `mapper` runs. Of many models, those that cannot win by
    BIC or ICL are only bounded, unless `search_all`.
    """
    if families is None:
        families = [Gaussian(structure.value) for structure in Structure.distinct()]
    listed = [families] if isinstance(families, Family) else list(families)
    covariates = Covariates(
        predictors=predictors, offset=offset, class_predictors=class_predictors, case_weights=case_weights
    )
    problems = prepare_each(x, listed, counts, columns, covariates)
    return Selection.of(
        rank(
            problems,
            ks,
            search_all=search_all,
            lrt=lrt,
            loo=loo,
            prior=prior,
            seed=seed,
            mapper=mapper,
            progress=progress,
        )
    )
