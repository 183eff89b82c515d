"""One real data set under several priors."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from comparisons.progress import Progress
from comparisons.studies.analysis import analyse
from comparisons.studies.design import Sampling, named_priors
from comparisons.studies.outcome import Event, Method, Outcome
from comparisons.studies.running import WORKER_STARTUP
from comparisons.verdict.twin import twin
from comparisons.workers import runner
from em import Fit, Problem, Settings, generator, solve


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
        return [self._line(prior, quantity) for quantity in self._first.estimates for prior in self.outcomes]

    @property
    def _first(self) -> Outcome:
        return next(iter(self.outcomes.values()))

    def _line(self, prior: str, quantity: str) -> Shift:
        outcome = self.outcomes[prior]
        estimate = outcome.estimate(quantity, Method.EM)
        posterior: Any = outcome.estimate(quantity, Method.POSTERIOR)  # draws always give all its four numbers
        first = self._first.estimate(quantity, Method.POSTERIOR)
        return Shift(
            prior=prior,
            quantity=quantity,
            estimate=estimate.value,
            standard_error=estimate.sd,
            map=outcome.estimate(quantity, Method.MAP).value,
            mean=posterior.value,
            mc_error=posterior.sd / math.sqrt(outcome.min_ess) if outcome.min_ess else None,
            sd=posterior.sd,
            lower=posterior.lower,
            upper=posterior.upper,
            gap=(posterior.value - estimate.value) / posterior.sd if posterior.sd else None,
            shift=(posterior.value - first.value) / first.sd if first.sd else None,
            inconclusive=Event.INCONCLUSIVE in outcome.events,
        )


def under_each(
    problem: Problem, priors: Any, sampling: Sampling, scheduler: str | None, progress: Progress
) -> Sensitivity:
    """Fit once by EM, and sample under each prior."""
    named = named_priors(priors)
    outcomes = {}
    with runner(scheduler, WORKER_STARTUP) as run:
        progress("Building the PyMC model and running EM", None)
        stated = {name: _in_full(problem, prior) for name, prior in named.items()}
        fit = solve(problem, None, Settings(), generator(sampling.seed))
        for name, outcome in run(partial(_under, fit, named, sampling), list(named)):
            outcomes[name] = outcome
            progress(f"{len(outcomes)} of {len(named)} priors", len(outcomes) / len(named))
    return Sensitivity(fit, stated, {name: outcomes[name] for name in named}, sampling)


def _in_full(problem: Problem, prior: Any) -> str:
    return "; ".join(f"{parameter} ~ {own}" for parameter, own in twin(problem, prior).priors.items())


def _under(fit: Fit, priors: dict[str, Any], sampling: Sampling, name: str) -> Outcome:
    (rng,) = generator(sampling.seed).spawn(1)
    with threadpool_limits(1, "blas"):
        return analyse(fit, priors[name], fit.point, sampling, rng)
