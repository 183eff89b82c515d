"""The choice of kernels, and of how much of each goes into a draw."""

import math
from dataclasses import dataclass, replace

from bayes.sampling.schedule import Costs, Schedule

CHAINS, USUAL_DRAWS = 4, 1000
BUDGET = 300.0
"""The nominal seconds after which no further round starts."""
FEW_JUMPS = 0.25
"""A draw, beside Gibbs sweeps that may well mix by themselves."""
FITS = 0.7
"""A proposal of which so much is accepted leaves over half the draws effective by itself."""
_FEW_TRAJECTORIES = 0.1  # a draw, where the proposal fits: they look into what it misses
_USEFUL = 0.02  # of the jumps accepted; with fewer, more of them would add little
_TRAJECTORIES_TO_RELAX = 2  # what NUTS needs of a mode that is about normal
_FIRST_TRAJECTORIES = 0.25  # a draw beside Gibbs, which gives a pilot enough to tune the step size
_MOST_GROWTH = 6  # from one pilot to the next, since a short run cannot measure a long relaxation time
_SUMMARISING = 200e-6, 15e-6  # what a draw costs after it is made, and more for each dimension
_MOST_DRAWS, _FEWEST_DRAWS = 3000, 300  # a chain; fewer would often fail R-hat by chance
_SPARE, _DEAR = 12.0, 30.0  # nominal seconds: a cheaper round takes more draws, and a dearer one fewer


@dataclass(frozen=True)
class _Aim:
    relaxation_time: float
    """In draws."""
    seconds: float
    """What a usual round may spend on it."""

    def work(self, chains: int) -> float:
        return self.seconds / (chains * USUAL_DRAWS)


# They leave 93%, 39% and 20% of the draws effective.
_INDEPENDENT, _AMPLE, _ENOUGH = _Aim(0.3, 0.8), _Aim(1.2, 7.0), _Aim(2.5, 40.0)


@dataclass(frozen=True, kw_only=True)
class Pilot:
    """What a run showed."""

    schedule: Schedule
    chains: int
    effective_share: float
    """The least effective sample size, over the number of draws."""
    acceptance: float | None
    """The share of its jumps that were accepted, if it had any."""
    several_modes: bool
    shuns_a_mode: bool
    """Whether the chains entered a mode far less often than its mass would have it."""
    uneven: bool
    """Whether there are exchanges of components that change the density."""

    @property
    def relaxation_time(self) -> float:
        """In draws, for an autocorrelation that decays exponentially."""
        share = min(self.effective_share, 0.99)
        return 1 / math.log((1 + share) / (1 - share)) if share > 0 else math.inf

    def with_jumps(self) -> Schedule:
        rate = FEW_JUMPS if self.schedule.sweeps else 1.0
        return self.schedule if self.schedule.jumps else replace(self.schedule, jumps=rate, swaps=rate * self.uneven)


def first_schedule(costs: Costs) -> Schedule:
    """Local moves alone, so each chain comes to a typical point of its own mode. NUTS helps where Gibbs creeps."""
    if math.isinf(costs.sweep):
        return Schedule(trajectories=1)
    sweeps = max(int(_INDEPENDENT.work(CHAINS) / 4 / costs.sweep), 1)
    creeps = costs.sweeps_to_relax * costs.sweep > _TRAJECTORIES_TO_RELAX * costs.trajectory
    return Schedule(sweeps, trajectories=_FIRST_TRAJECTORIES if creeps else 0.0)


def next_schedule(last: Pilot, costs: Costs) -> Schedule:
    schedule = last.schedule
    is_slow = last.relaxation_time > _AMPLE.relaxation_time
    if not schedule.jumps and (last.several_modes or last.uneven or is_slow or schedule.trajectories):
        return last.with_jumps()
    if schedule.trajectories >= schedule.jumps > 0 and (last.acceptance or 0) > FITS:
        return replace(schedule, trajectories=_FEW_TRAJECTORIES, jumps=max(schedule.jumps, 1.0))
    now = schedule.work(costs)
    wanted = max(
        min(now * last.relaxation_time / aim.relaxation_time, aim.work(last.chains))
        for aim in (_INDEPENDENT, _AMPLE, _ENOUGH)
    )
    if last.shuns_a_mode:
        wanted = max(wanted, _AMPLE.work(last.chains))
    if wanted > now:
        return _with_work(min(wanted, _MOST_GROWTH * now), schedule, last, costs)
    return schedule if schedule.jumps and now < _AMPLE.work(last.chains) else schedule.times(wanted / now)


def intensified(last: Pilot, costs: Costs, factor: float) -> Schedule:
    """After a round that failed: `factor` times the work, with jumps and a local move among it."""
    schedule = last.with_jumps()
    if not (schedule.sweeps or schedule.trajectories):
        schedule = replace(first_schedule(costs), jumps=schedule.jumps, swaps=schedule.swaps)
    return _with_work(max(factor * last.schedule.work(costs), schedule.work(costs)), schedule, last, costs)


def _with_work(work: float, schedule: Schedule, last: Pilot, costs: Costs) -> Schedule:
    """Jumps get a third if they are accepted, and NUTS a third if it has a part. Gibbs gets the rest."""
    if not schedule.sweeps:
        return schedule.times(work / schedule.work(costs))
    jumps = schedule.jumps
    if (last.acceptance or 0) > _USEFUL:
        jumps = max(jumps, work / 3 / costs.jump)
    others = Schedule(
        trajectories=work / 3 / costs.trajectory if schedule.trajectories else 0.0,
        jumps=jumps,
        swaps=jumps if schedule.swaps else 0.0,
    )
    return replace(others, sweeps=max(int((work - others.work(costs)) / costs.sweep), schedule.sweeps))


def default_draws(schedule: Schedule, costs: Costs, size: int, chains: int) -> int:
    """For each chain, in whole hundreds. Where one kernel does alone, further draws cost little beside the start.

    Further chains share the work, but only in part, since R-hat needs each of them to be long.
    """
    base, each = _SUMMARISING
    work = CHAINS * (schedule.work(costs) + base + each * size)
    most = _MOST_DRAWS if len(schedule.kernels) == 1 else USUAL_DRAWS
    draws = max(min(_SPARE / work, most), USUAL_DRAWS)
    if schedule.jumps == 1 and not (schedule.sweeps or schedule.trajectories):
        draws = max(min(_DEAR / work, draws), _FEWEST_DRAWS)
    return int(round(max(draws * math.sqrt(CHAINS / chains), _FEWEST_DRAWS), -2))
