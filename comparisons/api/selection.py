"""The choice of K and of a structure."""

from collections.abc import Iterable, Sequence
from typing import Any

from comparisons.progress import Progress, silent
from comparisons.reports.results.selection import Selection
from comparisons.selection.criteria import prepare_each, rank
from em import Family, Mapper


def select(
    x: Any,
    families: Family | Sequence[Family],
    ks: Iterable[int] = range(1, 7),
    *,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    lrt: int = 0,
    loo: bool = False,
    prior: Any = None,
    seed: int = 0,
    mapper: Mapper = map,
    progress: Progress = silent,
) -> Selection:
    """BIC, AIC and ICL for every family and K. Bad input raises `em.InputError`.

    `loo` adds PSIS-LOO from PyMC, under `prior`. `lrt` is the number of replicates for the likelihood-ratio test,
    which `mapper` runs.
    """
    listed = [families] if isinstance(families, Family) else list(families)
    problems = prepare_each(x, listed, counts, columns)
    return Selection.of(rank(problems, ks, lrt=lrt, loo=loo, prior=prior, seed=seed, mapper=mapper, progress=progress))
