"""Running a simulation study."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from comparisons.progress import Progress, silent
from comparisons.studies.design import DRAWS, REPLICATES, ROUNDS, SIZES, Design, Sampling, Task, plan
from comparisons.studies.folder import SUMMARY, journal
from comparisons.studies.outcome import Outcome
from comparisons.studies.result import Study
from comparisons.studies.truth import read_truth
from comparisons.verdict.twin import twin
from comparisons.workers import runner
from em.model.family import Family
from em.problem import Problem

WORKER_STARTUP = 5.0  # seconds for a worker to import PyMC and load the compiled model
_PILOT_ROWS = 1000


def study(
    truth: Any, family: Family | None = None, *, sizes: Sequence[int] = SIZES, separations: Sequence[float] = (1.0,),
    priors: Any = None, replicates: int = REPLICATES, fixed: Any = None, draws: int = DRAWS, most_rounds: int = ROUNDS,
    seed: int = 0, out: str | PathLike[str] | None = None, scheduler: str | None = None, progress: Progress = silent,
) -> Study:  # fmt: skip
    """Simulate from `truth` in every cell of sizes × separations × priors. Bad input raises `em.InputError`.

    `truth` is a scenario's name, a fit, or parameters of `family` or a saved fit, as a mapping or a JSON file.
    `priors` maps names to priors, with None for the default. The folder `out` keeps each replicate as it finishes,
    and the same call resumes from it. `scheduler` is the address of a Dask cluster.
    """
    sampling = Sampling(draws, most_rounds, seed)
    design = plan(read_truth(truth, family, fixed), sizes, separations, priors, replicates, sampling=sampling)
    return carry_out(design, out, scheduler, progress)


def pilot(design: Design, n: int = _PILOT_ROWS) -> Problem:
    """A data set like the study's, on which a fault of the design shows before any replicate is run."""
    return design.truth.simulate(n, np.random.default_rng(0))


def carry_out(design: Design, out: str | PathLike[str] | None, scheduler: str | None, progress: Progress) -> Study:
    storage: Any = journal(Path(out), design) if out else nullcontext(({}, lambda task, outcome: None))
    with runner(scheduler, WORKER_STARTUP) as run, storage as (outcomes, keep):
        tasks = design.tasks
        if waiting := [task for task in tasks if task not in outcomes]:
            progress("Building the PyMC model (a family's first run compiles it, for up to a minute)", None)
            for prior in design.priors.values():
                twin(pilot(design), prior)
        for task, outcome in run(partial(_replicate, design), waiting):
            keep(task, outcome)
            outcomes[task] = outcome
            progress(f"{len(outcomes):,} of {len(tasks):,} replicates", len(outcomes) / len(tasks))
        result = Study(design, outcomes)
        if out:
            result.to_csv(Path(out, SUMMARY))
    return result


def _replicate(design: Design, task: Task) -> Outcome:
    """PyMC is imported only where there is a replicate to run."""
    from comparisons.studies.analysis import replicate

    return replicate(design, task)
