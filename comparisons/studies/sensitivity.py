"""One real data set under several priors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from comparisons.progress import Progress
from comparisons.studies.analysis import analyse
from comparisons.studies.design import Sampling, named_priors
from comparisons.studies.outcome import Outcome
from comparisons.studies.running import WORKER_STARTUP
from comparisons.verdict.twin import twin
from comparisons.workers import runner
from em import (
    Fit,
    Problem,
    Settings,
    generator,
    solve,
)


class Shift(NamedTuple):
    """One quantity under one prior. `gap` is from EM's estimate and `shift` from the first prior's mean, in sds."""

    prior: str
    quantity: str
    estimate: float | None
    standard_error: float | None
    map: float | None
    mean: float
    mc_error: float | None
    sd: float
    lower: float
    upper: float
    gap: float | None
    shift: float | None
    """In the first prior's posterior sds."""
    inconclusive: bool


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """`priors` states each prior in full, and `outcomes` holds what it led to."""

    fit: Fit
    priors: dict[str, str]
    outcomes: dict[str, Outcome]
    sampling: Sampling

    @cached_property
    def table(self) -> list[Shift]:
        return [line for quantity in next(iter(self.outcomes.values())).estimates for line in self._lines(quantity)]

    def _lines(self, quantity: str) -> Iterator[Shift]:
        first: Any = next(iter(self.outcomes.values())).estimate(quantity, "posterior")
        for prior, outcome in self.outcomes.items():
            found: Any = outcome.estimates[quantity]
            em, (mean, sd, lower, upper) = found["EM"], found["posterior"]
            yield Shift(
                prior, quantity, em.value, em.sd, found["MAP"].value, mean,
                sd / math.sqrt(outcome.min_ess) if outcome.min_ess else None, sd, lower, upper,
                (mean - em.value) / sd if sd else None, (mean - first.value) / first.sd if first.sd else None,
                "inconclusive" in outcome.events,
            )  # fmt: skip


def under_each(
    problem: Problem, priors: Any, sampling: Sampling, scheduler: str | None, progress: Progress
) -> Sensitivity:
    named, outcomes = named_priors(priors), {}
    with runner(scheduler, WORKER_STARTUP) as run:
        progress("Building the PyMC model and running EM", None)
        stated = {
            name: "; ".join(f"{parameter} ~ {own}" for parameter, own in twin(problem, prior).priors.items())
            for name, prior in named.items()
        }
        fit = solve(problem, None, Settings(), generator(sampling.seed))
        for name, outcome in run(partial(_under, fit, named, sampling), list(named)):
            outcomes[name] = outcome
            progress(f"{len(outcomes)} of {len(named)} priors", len(outcomes) / len(named))
    return Sensitivity(fit, stated, {name: outcomes[name] for name in named}, sampling)


def _under(fit: Fit, priors: dict[str, Any], sampling: Sampling, name: str) -> Outcome:
    with threadpool_limits(1, "blas"):
        return analyse(fit, priors[name], fit.point, sampling, generator(sampling.seed).spawn(1)[0])
