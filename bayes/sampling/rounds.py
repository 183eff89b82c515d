"""Pilot runs that choose the kernels, and then rounds of sampling, each with more effort than the last."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayes.modes import Mode
from bayes.sampling import tuning
from bayes.sampling.chain import Record
from bayes.sampling.draws import Chains
from bayes.sampling.ensemble import Ensemble, Progress, all_moves, least_ess
from bayes.sampling.schedule import DEAR_EVALUATION, Schedule
from bayes.twin import Labellings, Twin

_PILOT_DRAWS, _MOST_PILOTS = 150, 7
_TRIAL_JUMPS = 25  # a chain, to see whether independent proposals will do alone
_SETTLED = 1.5  # a pilot that would raise the work by less is the last
_AMPLE, _MIXED = 1000, 50  # effective draws: what a further round aims at, and the fewest that it builds on
_HOPELESS = 100  # effective draws; if the rest of the budget promises fewer, it is not spent
_MORE_EFFORT = 2, 5  # the least and the most by which a round multiplies the work so far


def rounds(
    twin: Twin,
    modes: Sequence[Mode],
    labellings: Labellings,
    rng: np.random.Generator,
    draws: int | None = None,
    progress: Progress = lambda stage, share: None,
    *,
    thins: bool = True,
) -> Iterator[Chains]:
    """For as long as the caller wants more and the budget lasts.

    `modes` are the heaviest first. `draws` are a chain's in the first round; by default as many as suit their cost.
    Short chains grow longer from round to round, and others are thinned more, unless the caller needs many draws.
    """
    ensemble = Ensemble(twin, modes, labellings, rng, progress)
    schedule = _tuned(ensemble)
    length = draws or tuning.default_draws(schedule, ensemble.costs, twin.size, ensemble.n_chains)
    records = ensemble.run(schedule, length)
    while True:
        if schedule.sweeps and not ensemble.follow_pymc(records):
            ensemble.refuse_gibbs()
            schedule = _tuned(ensemble)
            records = ensemble.run(schedule, length)
        chains = Chains.of(ensemble, schedule, records)
        yield chains

        pilot = ensemble.learn(schedule, records)
        ess = min(pilot.effective_share * len(records) * length, *map(least_ess, chains.label_free.values()))
        affordable = 1 + (tuning.BUDGET - ensemble.spent) // ensemble.work(schedule, length)
        if ess * affordable < _HOPELESS:
            return
        wanted = round(_AMPLE / max(ess, 1)) if thins else max(_MORE_EFFORT)
        factor = int(np.clip(min(wanted, affordable - (ess < _MIXED)), *_MORE_EFFORT))
        if chains.may_miss_a_region:
            ensemble.take_smaller_steps()
            factor = 1 if ess > _AMPLE else factor
        thinning = factor if thins and length >= tuning.USUAL_DRAWS else 1
        length = length * factor // thinning
        schedule = tuning.intensified(pilot, ensemble.costs, thinning)
        needs_tuning = chains.may_miss_a_region or (schedule.trajectories > 0 and not pilot.schedule.trajectories)
        kept = [] if needs_tuning or ess < _MIXED else [record.every(thinning) for record in records]
        further = length - len(kept[0].vectors) if kept else length
        if ensemble.spent + ensemble.work(schedule, further) > tuning.BUDGET:
            return
        if needs_tuning:
            ensemble.run(schedule, _PILOT_DRAWS, tunes=True)
        records = _joined(kept, ensemble.run(schedule, further, after=kept))


def _joined(earlier: Sequence[Record], later: list[Record]) -> list[Record]:
    return [first.followed_by(second) for first, second in zip(earlier, later, strict=True)] if earlier else later


def _tuned(ensemble: Ensemble) -> Schedule:
    if ensemble.costs.evaluation > DEAR_EVALUATION and (schedule := _jumps_alone(ensemble)):
        return schedule
    ensemble.time_gibbs()
    schedule = tuning.first_schedule(ensemble.costs)
    records = ensemble.run(schedule, _PILOT_DRAWS, tunes=True)
    ensemble.settle(records)
    for _ in range(_MOST_PILOTS):
        known = len(ensemble.modes)
        pilot = ensemble.learn(schedule, records)
        still_finding = len(ensemble.modes) > known and not schedule.sweeps
        schedule = tuning.next_schedule(pilot, ensemble.costs)
        growth = schedule.work(ensemble.costs) / pilot.schedule.work(ensemble.costs)
        if schedule.kernels == pilot.schedule.kernels and growth < _SETTLED and not still_finding:
            break
        records = ensemble.run(schedule, _PILOT_DRAWS, tunes=True)
    return schedule


def _jumps_alone(ensemble: Ensemble) -> Schedule | None:
    """On many rows the Laplace approximations are often so good that nothing else is needed, not even warm-up."""
    schedule = Schedule(jumps=1, swaps=tuning.FEW_JUMPS * bool(ensemble.swaps.uneven))
    records = ensemble.run(schedule, _TRIAL_JUMPS, tunes=True)
    moves = all_moves(records)
    if moves["accepted"] < tuning.FITS * moves["jumps"]:
        return None
    ensemble.settle(records)
    return schedule
