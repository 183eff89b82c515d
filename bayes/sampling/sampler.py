"""Pilot runs that choose the kernels, and then rounds of sampling, each with more effort than the last."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes.arrays import Array, Named
from bayes.modes import Mode, with_modes_near
from bayes.sampling import stein, tuning
from bayes.sampling.cells import Cells, Rows
from bayes.sampling.chain import Chain, Plan, Record
from bayes.sampling.proposal import Proposal
from bayes.sampling.running import for_each
from bayes.sampling.schedule import Costs, Kernel, Schedule
from bayes.sampling.swaps import Swaps
from bayes.twin import Labellings, Twin

_MOST_CHAINS = 8
_WORTH_A_CHAIN = 0.02  # of the mass; a lighter mode is reached by jumps alone
_PILOT_DRAWS, _MOST_PILOTS = 150, 7
_TRIAL_JUMPS = 25  # a chain, to see whether independent proposals will do alone
_DEAR_EVALUATION = 100e-6  # nominal seconds; cheaper ones are over before another thread can take the GIL
_LONGEST_LEG = 0.1  # nominal seconds
_SETTLED = 1.5  # a pilot that would change the work by less is the last
_MORE_EFFORT = 3  # lifts an effective sample size of a third of the limit over it
_AMPLE = 1200  # effective draws; a round that has them and diverges needs only smaller steps
_USUAL_ACCEPTANCE, _FEWER_REJECTIONS, _MOST_ACCEPTANCE = 0.8, 6, 0.999  # of NUTS, and after divergences


@dataclass(frozen=True, kw_only=True)
class Chains:
    """Raw draws, in whatever labelling each chain took. Every array leads with chain and draw."""

    draws: Named
    vectors: Array
    statistics: Named
    """`lp`, the `mode` that each draw is nearest to, counted from 1, and NUTS's `n_steps` and `diverging`."""
    label_free: Named
    """Quantities that no labelling changes."""
    modes: Sequence[Mode]
    """With their shares of the draws for masses, the heaviest first."""
    kernels: tuple[Kernel, ...]
    target_accept: float | None
    gibbs_was_refused: bool
    """Whether its draws did not follow PyMC's density, so that the other kernels took over."""

    @property
    def highest(self) -> int:
        """The flat index of the draw with the highest density."""
        lp = self.statistics["lp"]
        return int(np.where(np.isfinite(lp), lp, -np.inf).argmax())

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())

    @property
    def may_miss_a_region(self) -> bool:
        """Where NUTS diverges it cannot enter. Gibbs can."""
        return bool(self.divergences) and Kernel.GIBBS not in self.kernels


class Sampler:
    """`modes` are the heaviest first. `progress` gets what is being done, and the share of it that is finished."""

    def __init__(
        self,
        twin: Twin,
        modes: Sequence[Mode],
        labellings: Labellings,
        rng: np.random.Generator,
        progress: Callable[[str, float], None] = lambda stage, share: None,
    ) -> None:
        self._twin, self._modes, self._rng, self._progress = twin, modes, rng, progress
        self._rows = Rows.of(twin, rng)
        self._swaps = Swaps(twin, labellings, modes[0].laplace)
        self._proposal = Proposal.of(modes, self._swaps, self._rows)
        self._gibbs, self._gibbs_was_refused = twin.gibbs(), False
        self._costs = Costs.of(twin, self._gibbs)
        self._target_accept, self._spent = _USUAL_ACCEPTANCE, 0.0
        heavy = [mode for mode in modes[:_MOST_CHAINS] if mode.mass >= _WORTH_A_CHAIN]
        homes = [modes[0]] * (tuning.CHAINS - len(heavy)) + heavy
        self._homes = [
            self._swaps.reordered(mode.laplace.vector, self._swaps.rotation(turn)) for turn, mode in enumerate(homes)
        ]
        """Where each chain starts every run. One that is slow to leave or to return then shows in R-hat."""
        self._chains = [
            Chain(twin, self._rows, home, own) for home, own in zip(self._homes, rng.spawn(len(homes)), strict=True)
        ]

    def rounds(self, draws: int | None = None) -> Iterator[Chains]:
        """For as long as the caller wants more and the budget lasts. `draws` are a chain's in the first."""
        schedule = self._tuned()
        draws = draws or tuning.default_draws(schedule, self._costs, self._twin.size)
        while True:
            records = self._run(schedule, draws, tunes=False)
            if self._discrepancy(schedule, records) > stein.MOST_ERRORS:
                self._gibbs, self._gibbs_was_refused, self._costs = None, True, Costs.of(self._twin, None)
                schedule = self._tuned()
                continue
            chains = self._collected(schedule, records)
            yield chains
            pilot = self._learn(schedule, records)
            if chains.may_miss_a_region:
                self._take_smaller_steps()
            if not chains.may_miss_a_region or pilot.effective_share * len(records) * draws < _AMPLE:
                if draws < tuning.USUAL_DRAWS:
                    draws *= _MORE_EFFORT
                else:
                    schedule = tuning.intensified(pilot, self._costs, _MORE_EFFORT, uneven=bool(self._swaps.uneven))
            if self._spent + self._work(schedule, draws) > tuning.BUDGET:
                return
            if schedule.trajectories:
                self._pilot(schedule)

    # Tuning

    def _tuned(self) -> Schedule:
        if self._costs.evaluation > _DEAR_EVALUATION and (schedule := self._jumps_alone()):
            return schedule
        schedule = tuning.first_schedule(self._costs)
        pilot = self._pilot(schedule)
        self._homes = [chain.vector for chain in self._chains]
        for _ in range(_MOST_PILOTS):
            several, uneven = len(self._modes) > 1, bool(self._swaps.uneven)
            last, schedule = schedule, tuning.next_schedule(pilot, self._costs, several_modes=several, uneven=uneven)
            change = schedule.work(self._costs) / last.work(self._costs)
            if schedule.kernels == last.kernels and change < _SETTLED and (change > 1 / _SETTLED or last.sweeps):
                break
            pilot = self._pilot(schedule)
        return schedule

    def _jumps_alone(self) -> Schedule | None:
        """On many rows the Laplace approximation is often so good that nothing else is needed, not even warm-up."""
        schedule = Schedule(jumps=1, swaps=tuning.FEW_JUMPS * bool(self._swaps.uneven))
        records = self._run(schedule, _TRIAL_JUMPS, tunes=True)
        if np.mean([record.jumps for record in records]) < tuning.FITS * _TRIAL_JUMPS:
            return None
        self._homes = [chain.vector for chain in self._chains]
        return schedule

    def _pilot(self, schedule: Schedule) -> tuning.Pilot:
        records = self._run(schedule, _PILOT_DRAWS, tunes=True)
        return self._learn(schedule, records)

    def _take_smaller_steps(self) -> None:
        self._target_accept = min(1 - (1 - self._target_accept) / _FEWER_REJECTIONS, _MOST_ACCEPTANCE)

    @np.errstate(all="ignore")
    def _learn(self, schedule: Schedule, records: Sequence[Record]) -> tuning.Pilot:
        """Look for further modes near a run's draws, fit the proposal to them, and measure how they mix."""
        vectors = np.array([record.vectors for record in records])
        chains, n, size = vectors.shape
        if schedule.trajectories and (steps := sum(record.n_steps.sum() for record in records)):
            self._costs = replace(self._costs, steps=float(steps) / (chains * n * schedule.trajectories))
        ends = vectors[:, [n // 2, -1]].reshape(-1, size)
        if (modes := with_modes_near(self._twin, self._modes, ends, self._rng)) is not self._modes:
            self._modes, self._proposal = modes, Proposal.of(modes, self._swaps, self._rows)
        standardised = [self._proposal.standardised(self._rows, vector) for vector in vectors.reshape(-1, size)]
        self._proposal = self._proposal.refitted(standardised)
        series = np.reshape([own.vector for own in standardised], vectors.shape)
        jumps = chains * math.floor(schedule.jumps * n)
        acceptance = sum(record.jumps for record in records) / jumps if jumps else None
        return tuning.Pilot(schedule, _least_ess(series) / (chains * n), acceptance)

    # Running

    def _work(self, schedule: Schedule, draws: int) -> float:
        return len(self._chains) * draws * schedule.work(self._costs)

    def _run(self, schedule: Schedule, draws: int, *, tunes: bool) -> list[Record]:
        costs, chains = self._costs, self._chains
        longest_leg = math.ceil(_LONGEST_LEG / schedule.work(costs))
        plan = Plan(draws, schedule, self._proposal, self._gibbs, longest_leg, self._target_accept, tunes)
        for chain, home in zip(chains, self._homes, strict=True):
            chain.move_to(home)
            chain.done = 0
        self._spent += self._work(schedule, draws)
        stage = "Tuning the sampler" if tunes else f"Sampling {draws:,} draws a chain"
        self._progress(stage, 0.0)
        return for_each(
            chains,
            lambda index, stop: chains[index].run(plan, stop),
            side_by_side=schedule.without_the_gil(costs) > schedule.with_the_gil(costs) / 2,
            report=lambda: self._progress(stage, sum(chain.done for chain in chains) / (len(chains) * draws)),
        )

    def _discrepancy(self, schedule: Schedule, records: Sequence[Record]) -> float:
        """Of the draws from PyMC's density, if Gibbs had a part in them. This fills in their `lp`."""
        if not schedule.sweeps:
            return 0.0
        vectors = np.array([record.vectors for record in records])
        gradients = np.zeros(vectors.shape)

        @np.errstate(all="ignore")
        def evaluate(index: int, stop: threading.Event) -> None:
            for draw, vector in enumerate(vectors[index]):
                if not stop.is_set():
                    records[index].lp[draw], gradients[index, draw] = self._chains[index].target(vector)

        for_each(self._chains, evaluate, side_by_side=self._costs.evaluation > _DEAR_EVALUATION)
        return stein.discrepancy(vectors, gradients)

    @np.errstate(all="ignore")
    def _collected(self, schedule: Schedule, records: Sequence[Record]) -> Chains:
        vectors = np.array([record.vectors for record in records])
        nearest = self._nearest_modes(vectors)
        shares = np.bincount(nearest.ravel(), minlength=len(self._modes)) / nearest.size
        order = np.argsort(-shares, kind="stable")
        numbers = order.argsort()[nearest] + 1
        modes = [replace(self._modes[i], mass=float(shares[i])) for i in order if shares[i]]
        in_modes = numbers[..., None] == [n for n, mode in enumerate(modes, 1) if mode.mass >= _WORTH_A_CHAIN]
        statistics = {
            name: np.array([getattr(own, name) for own in records]) for name in ("lp", "n_steps", "diverging")
        }
        return Chains(
            draws=self._twin.parameters(vectors),
            vectors=vectors,
            statistics=statistics | {"mode": numbers},
            label_free=self._rows.label_free(vectors) | {"modes": in_modes},
            modes=modes,
            kernels=schedule.kernels,
            target_accept=self._target_accept if schedule.trajectories else None,
            gibbs_was_refused=self._gibbs_was_refused,
        )

    def _nearest_modes(self, vectors: Array) -> Array:
        if len(self._modes) == 1:
            return np.zeros(vectors.shape[:2], int)
        cells = Cells(self._rows, [mode.laplace.vector for mode in self._modes], self._swaps.groups)
        return np.array([[cells.place(self._rows, vector).mode for vector in chain] for chain in vectors])


def _least_ess(series: Array) -> float:
    """Over the last axis of (chain, draw, size)."""
    from arviz_stats.base import array_stats  # takes a second, which a check without the posterior need not wait for

    return float(np.nan_to_num(array_stats.ess(series, chain_axis=0, draw_axis=1)).min())
