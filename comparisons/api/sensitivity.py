"""One data set under several priors."""

from collections.abc import Sequence
from typing import Any

from comparisons.progress import Progress, silent
from comparisons.reports.results.sensitivity import Sensitivity
from comparisons.studies.design import DRAWS, Sampling
from comparisons.studies.sensitivity import under_each
from comparisons.verdict.posterior.sampling import MOST_ROUNDS
from em import Covariates, Family, Names, prepare


def prior_sensitivity(
    x: Any,
    family: Family,
    k: int,
    priors: Any,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
    draws: int = DRAWS,
    most_rounds: int = MOST_ROUNDS,
    seed: int = 0,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Sensitivity:
    """Fit once by EM, and sample under each of `priors`: a mapping of names to priors, with None for the default."""
    covariates = Covariates(
        predictors=predictors, offset=offset, class_predictors=class_predictors, case_weights=case_weights
    )
    problem = prepare(x, family, k, fixed=fixed, counts=counts, columns=columns, **covariates)
    return Sensitivity.of(under_each(problem, priors, Sampling(draws, most_rounds, seed), scheduler, progress))
