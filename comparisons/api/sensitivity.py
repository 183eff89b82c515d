"""One data set under several priors."""

from collections.abc import Sequence
from typing import Any, Unpack

from comparisons.progress import Progress, silent
from comparisons.reports.results.sensitivity import Sensitivity
from comparisons.studies.design import DRAWS, Sampling
from comparisons.studies.sensitivity import under_each
from comparisons.verdict.posterior.sampling import MOST_ROUNDS
from em import Covariates, Family, prepare


def prior_sensitivity(
    x: Any,
    family: Family,
    k: int,
    priors: Any,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    draws: int = DRAWS,
    most_rounds: int = MOST_ROUNDS,
    seed: int = 0,
    scheduler: str | None = None,
    progress: Progress = silent,
    **covariates: Unpack[Covariates],
) -> Sensitivity:
    """Fit once by EM, and sample under each of `priors`: a mapping of names to priors, with None for the default."""
    problem = prepare(x, family, k, fixed=fixed, counts=counts, columns=columns, **covariates)
    return Sensitivity.of(under_each(problem, priors, Sampling(draws, most_rounds, seed), scheduler, progress))
