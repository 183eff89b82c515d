"""The choice of kernels, and of how much of each goes into a draw."""

import math
from dataclasses import dataclass, replace

from bayes.sampling.schedule import Costs, Schedule

CHAINS, USUAL_DRAWS = 4, 1000
BUDGET = 150.0
"""The nominal seconds after which no further round starts."""
FEW_JUMPS = 0.25
"""A draw, where the local moves mix by themselves."""
FITS = 0.7
"""A proposal of which so much is accepted leaves over half the draws effective by itself."""
_AIMS = ((0.3, 0.8), (1.2, 6.0), (2.5, BUDGET / 3))
"""Relaxation times in draws, and the nominal seconds that a round may spend on each. They leave 93%, 39% and 20% of
the draws effective."""
_MOST_GROWTH = 6  # from one pilot to the next, since a short run cannot measure a long relaxation time
_FEW_TRAJECTORIES = 0.1  # a draw, where the proposal fits: they look into what it misses
_USEFUL = 0.02  # of the jumps accepted; with fewer, more of them would add little
_SUMMARISING = 250e-6, 15e-6  # what a draw costs after it is made, and more for each dimension
_MOST_DRAWS, _FEWEST_DRAWS = 3000, 300  # a chain; fewer would often fail R-hat by chance
_SPARE, _DEAR = 6.0, 30.0  # nominal seconds: a cheaper round takes more draws, and a dearer one fewer


@dataclass(frozen=True)
class Pilot:
    """What a run showed."""

    schedule: Schedule
    effective_share: float
    """The least effective sample size, over the number of draws."""
    acceptance: float | None
    """The share of its jumps that were accepted, if it had any."""

    @property
    def relaxation_time(self) -> float:
        """In draws, for an autocorrelation that decays exponentially."""
        share = min(self.effective_share, 0.99)
        return 1 / math.log((1 + share) / (1 - share)) if share > 0 else math.inf


def first_schedule(costs: Costs) -> Schedule:
    """Local moves alone, so that each chain comes to a typical point of its own mode."""
    if math.isinf(costs.sweep):
        return Schedule(trajectories=1)
    _, cheap = _AIMS[0]
    return Schedule(sweeps=max(int(cheap / (CHAINS * USUAL_DRAWS) / costs.sweep / 4), 1))


def next_schedule(last: Pilot, costs: Costs, *, several_modes: bool, uneven: bool) -> Schedule:
    """`uneven` says whether there are exchanges of components that change the density."""
    schedule, acceptance = last.schedule, last.acceptance
    is_slow = last.relaxation_time > _AIMS[1][0]
    if acceptance is None and (several_modes or uneven or is_slow or not schedule.sweeps):
        rate = FEW_JUMPS if schedule.sweeps else 1.0
        return replace(schedule, jumps=rate, swaps=rate * uneven)
    if not schedule.sweeps and schedule.trajectories >= schedule.jumps and (acceptance or 0) > FITS:
        return replace(schedule, trajectories=_FEW_TRAJECTORIES)
    now = schedule.work(costs)
    work = min(_work_wanted(last, now), _MOST_GROWTH * now)
    if not schedule.sweeps:
        return schedule.times(max(work / now, 1))
    if work <= now:
        return schedule if schedule.jumps else schedule.times(work / now)
    return _shared_out(work, last, costs)


def intensified(last: Pilot, costs: Costs, factor: float, *, uneven: bool) -> Schedule:
    """After a round that failed: `factor` times the work, with jumps and a local move among it."""
    schedule = last.schedule
    if not schedule.jumps:
        schedule = replace(schedule, jumps=FEW_JUMPS, swaps=FEW_JUMPS * uneven)
    if schedule.sweeps:
        return _shared_out(factor * schedule.work(costs), replace(last, schedule=schedule), costs)
    if not schedule.trajectories:
        return replace(first_schedule(costs), jumps=schedule.jumps, swaps=schedule.swaps)
    return schedule.times(factor)


def _work_wanted(last: Pilot, now: float) -> float:
    """For one draw: that of the highest aim which its allowance pays for."""
    draws = CHAINS * USUAL_DRAWS
    return max(min(now * last.relaxation_time / aim, allowance / draws) for aim, allowance in _AIMS)


def _shared_out(work: float, last: Pilot, costs: Costs) -> Schedule:
    """Gibbs gets the most. Jumps get a third if they are accepted, and NUTS a third where Gibbs creeps."""
    schedule = last.schedule
    jumps = schedule.jumps
    if (last.acceptance or 0) > _USEFUL:
        jumps = max(jumps, work / 3 / costs.jump)
    trajectories = 0.0
    _, usual = _AIMS[1]
    if schedule.trajectories or work * CHAINS * USUAL_DRAWS > usual:
        trajectories = work / 3 / costs.trajectory
    others = Schedule(0, trajectories, jumps, min(jumps, 1.0) if schedule.swaps else 0.0)
    return replace(others, sweeps=max(int((work - others.work(costs)) / costs.sweep), schedule.sweeps))


def default_draws(schedule: Schedule, costs: Costs, size: int) -> int:
    """For each chain, in whole hundreds."""
    base, each = _SUMMARISING
    work = CHAINS * (schedule.work(costs) + base + each * size)
    draws = max(min(_SPARE / work, _MOST_DRAWS), min(_DEAR / work, USUAL_DRAWS), _FEWEST_DRAWS)
    return int(round(draws, -2))
