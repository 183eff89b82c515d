"""Simulation studies, run now or read from their folder."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from comparisons.progress import Progress, silent
from comparisons.reports.results.study import Study
from comparisons.studies import folder as folders
from comparisons.studies.design import DRAWS, REPLICATES, ROUNDS, SIZES, Sampling, plan
from comparisons.studies.truth import read_truth
from em import Covariates, Family, Names


def study(
    truth: Any,
    family: Family | None = None,
    *,
    x: Any = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    sizes: Sequence[int] = SIZES,
    separations: Sequence[float] = (1.0,),
    priors: Any = None,
    replicates: int = REPLICATES,
    fixed: Any = None,
    draws: int = DRAWS,
    most_rounds: int = ROUNDS,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Simulate from `truth` in every cell of sizes × separations × priors. Bad input raises `em.InputError`.

    `truth` is a scenario's name, a fit, or parameters of `family` or a saved fit, as a mapping or a JSON file.
    A truth with predictors reuses those of its fit, or else those of the table `x`.
    `priors` maps names to priors, with None for the default. The folder `out` keeps each replicate as it finishes,
    and the same call resumes from it. `scheduler` is the address of a Dask cluster.
    """
    from comparisons.studies.running import carry_out  # `load_study` needs neither PyMC nor joblib

    sampling = Sampling(draws, most_rounds, seed)
    covariates = Covariates(predictors=predictors, offset=offset, class_predictors=class_predictors)
    design = plan(
        read_truth(truth, family, fixed, x, covariates), sizes, separations, priors, replicates, sampling=sampling
    )
    return Study.of(carry_out(design, out, scheduler, progress))


def load_study(folder: str | PathLike[str], family: Family | None = None) -> Study:
    """The study that was run with this `out` folder, finished or not.

    A study of a family from outside needs that `family`, since a stored file never causes an import.
    """
    return Study.of(folders.load_study(folder, family))
