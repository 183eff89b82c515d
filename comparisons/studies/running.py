"""Running a simulation study."""

from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from comparisons.files.writing import write_csv
from comparisons.progress import Progress
from comparisons.studies.design import Design, Task
from comparisons.studies.folder import SUMMARY, journal
from comparisons.studies.outcome import Outcome
from comparisons.studies.result import Line, Study
from comparisons.verdict.twin import twin
from comparisons.workers import runner
from em import Problem

WORKER_STARTUP = 5.0  # seconds for a worker to import PyMC and load the compiled model
_PILOT_ROWS = 1000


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
            write_csv(Path(out, SUMMARY), Line._fields, result.table)
    return result


def _replicate(design: Design, task: Task) -> Outcome:
    """PyMC is imported only where there is a replicate to run."""
    from comparisons.studies.analysis import replicate

    return replicate(design, task)
