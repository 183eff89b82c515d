"""Running a simulation study."""

from collections.abc import Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from comparisons.progress import Progress
from comparisons.studies.design import Design, Task
from comparisons.studies.folder import journal
from comparisons.studies.outcome import Outcome
from comparisons.studies.result import Study
from comparisons.workers import Runner, runner
from em import Problem

WORKER_STARTUP = 5.0  # seconds for a worker to import PyMC and load the compiled model
_PILOT_ROWS = 1000  # so many that a refusal is the design's fault, and not bad luck


def pilot(design: Design) -> Problem:
    """A data set like the study's, on which a fault of the design shows before any replicate is run."""
    return design.truth.simulate(_PILOT_ROWS, np.random.default_rng(0))


def carry_out(design: Design, out: str | PathLike[str] | None, scheduler: str | None, progress: Progress) -> Study:
    """With an `out` folder, each replicate is kept as it finishes, and those that are there already are not run."""
    with runner(scheduler, WORKER_STARTUP) as run:
        if not out:
            return Study(design, dict(_remaining(design, {}, run, progress)))
        with journal(Path(out), design) as kept:
            for task, outcome in _remaining(design, kept.outcomes, run, progress):
                kept.add(task, outcome)
            study = Study(design, kept.outcomes)
            kept.summarise(study)
            return study


def _remaining(
    design: Design, finished: Mapping[Task, Outcome], run: Runner, progress: Progress
) -> Iterator[tuple[Task, Outcome]]:
    """The replicates that are not among the finished, as each one ends."""
    tasks = design.tasks
    waiting = [task for task in tasks if task not in finished]
    if not waiting:
        return
    progress("Building the PyMC model (a family's first run compiles it, for up to a minute)", None)
    from comparisons.studies.analysis import replicate  # PyMC is imported only where there is a replicate to run
    from comparisons.verdict.twin import twin

    for prior in design.priors.values():
        twin(pilot(design), prior)
    n_done = len(tasks) - len(waiting)
    for task, outcome in run(partial(replicate, design), waiting):
        yield task, outcome
        n_done += 1
        progress(f"{n_done:,} of {len(tasks):,} replicates", n_done / len(tasks))
