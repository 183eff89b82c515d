"""The chains together, with what is known so far of the posterior's modes and of the costs."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bayes.arrays import Array
from bayes.modes import Mode, with_modes_near
from bayes.sampling import stein
from bayes.sampling.cells import Cells, Rows
from bayes.sampling.chain import Chain, Plan, Record
from bayes.sampling.proposal import Proposal
from bayes.sampling.schedule import DEAR_EVALUATION, Costs, Schedule
from bayes.sampling.swaps import Swaps
from bayes.sampling.threads import for_each
from bayes.sampling.tuning import CHAINS, Pilot
from bayes.twin import Labellings, Twin

type Progress = Callable[[str, float], None]
"""Gets what is being done, and the share of it that is finished."""

WORTH_A_CHAIN = 0.02
"""Of the mass. A lighter mode is reached by moves alone."""
_MOST_CHAINS = 8
_LONGEST_LEG = 0.1  # nominal seconds
_TRIAL_SWEEPS, _TRIAL_SWEEPS_A_DIMENSION = 100, 10
_LIGHTEST_WATCHED = 0.01  # of the mass
_SELDOM = 0.3  # of the entries into a mode that independent draws would make
_USUAL_ACCEPTANCE, _FEWER_REJECTIONS, _MOST_ACCEPTANCE = 0.8, 6, 0.999  # of NUTS, and after divergences


class Ensemble:
    """Each chain has a *home* in a mode, where its runs start. One that is slow to leave or return shows in R-hat."""

    def __init__(
        self, twin: Twin, modes: Sequence[Mode], labellings: Labellings, rng: np.random.Generator, progress: Progress
    ) -> None:
        self.twin, self.modes, self._rng, self._progress = twin, modes, rng, progress
        self.rows = Rows.of(twin, rng)
        self.swaps = swaps = Swaps(twin, labellings, modes[0].laplace)
        self._proposal = Proposal.of(modes, swaps, self.rows)
        self._gibbs, self.gibbs_was_refused = twin.gibbs(), False
        self.costs = Costs.of(twin, self._gibbs)
        self.target_accept = _USUAL_ACCEPTANCE
        self.spent = 0.0
        """In nominal seconds."""
        heavy = [mode for mode in modes[:_MOST_CHAINS] if mode.mass >= WORTH_A_CHAIN]
        starts = [modes[0]] * (CHAINS - len(heavy)) + heavy
        self._homes = [swaps.reordered(mode.laplace.vector, swaps.rotation(turn)) for turn, mode in enumerate(starts)]
        self._chains = [Chain(twin, self.rows, own) for own in rng.spawn(len(starts))]

    @property
    def n_chains(self) -> int:
        return len(self._chains)

    def work(self, schedule: Schedule, draws: int) -> float:
        return self.n_chains * draws * schedule.work(self.costs)

    def run(self, schedule: Schedule, draws: int, *, tunes: bool = False, after: Sequence[Record] = ()) -> list[Record]:
        """From the homes, or from the ends of earlier records."""
        costs, chains = self.costs, self._chains
        longest_leg = math.ceil(_LONGEST_LEG / schedule.work(costs))
        plan = Plan(draws, schedule, self._proposal, self._gibbs, longest_leg, self.target_accept, tunes)
        for chain, start in zip(chains, [record.vectors[-1] for record in after] or self._homes, strict=True):
            chain.start_at(start)
        self.spent += self.work(schedule, draws)
        stage = "Tuning the sampler" if tunes else f"Sampling {draws:,} draws a chain"
        self._progress(stage, 0.0)
        return for_each(
            len(chains),
            lambda index, stop: chains[index].run(plan, stop),
            side_by_side=schedule.without_the_gil(costs) > schedule.with_the_gil(costs) / 2,
            report=lambda: self._progress(stage, sum(chain.done for chain in chains) / (len(chains) * draws)),
        )

    def settle(self, records: Sequence[Record]) -> None:
        """The ends of a run become the homes: a mode's peak is no typical draw."""
        self._homes = [record.vectors[-1] for record in records]

    def take_smaller_steps(self) -> None:
        self.target_accept = min(1 - (1 - self.target_accept) / _FEWER_REJECTIONS, _MOST_ACCEPTANCE)

    # Gibbs

    def time_gibbs(self) -> None:
        """A slow direction diffuses: a sweep's squared move along it is 2 / its relaxation time, in standard errors."""
        if not self._gibbs:
            return
        laplace, n = self.modes[0].laplace, _TRIAL_SWEEPS + _TRIAL_SWEEPS_A_DIMENSION * self.twin.size
        moves = np.diff(self._gibbs.draws(laplace.vector, n + 1, 1, self._rng), axis=0)
        if np.isfinite(moves).all():
            least = np.linalg.svdvals(np.linalg.solve(laplace.scale, moves.T))[-1]
            self.costs = replace(self.costs, sweeps_to_relax=float(2 * n / least**2))

    def follow_pymc(self, records: Sequence[Record]) -> bool:
        """Whether the draws pass the check against PyMC's density. This fills in their `lp`."""
        vectors = np.array([record.vectors for record in records])
        gradients = np.zeros(vectors.shape)

        @np.errstate(all="ignore")
        def evaluate(index: int, stop: threading.Event) -> None:
            for draw, vector in enumerate(vectors[index]):
                if not stop.is_set():
                    records[index].lp[draw], gradients[index, draw] = self._chains[index].target(vector)

        for_each(len(records), evaluate, side_by_side=self.costs.evaluation > DEAR_EVALUATION)
        return stein.discrepancy(vectors, gradients) < stein.MOST_ERRORS

    def refuse_gibbs(self) -> None:
        self._gibbs, self.gibbs_was_refused, self.costs = None, True, Costs.of(self.twin, None)

    # What a run teaches

    @np.errstate(all="ignore")
    def learn(self, schedule: Schedule, records: Sequence[Record]) -> Pilot:
        """Look for further modes near the draws, fit the proposal to them, and measure how they mix."""
        vectors = np.array([record.vectors for record in records])
        chains, n, size = vectors.shape
        moves = all_moves(records)
        if moves["trajectories"]:
            self.costs = replace(self.costs, steps=moves["steps"] / moves["trajectories"])
        in_a_row = vectors.reshape(-1, size)
        standardised = [self._proposal.standardised(self.rows, vector) for vector in in_a_row]
        remoteness = np.reshape([-own.log_terms.max() for own in standardised], (chains, n))
        some = np.vstack([vectors[:, -1], vectors[np.arange(chains), remoteness.argmax(1)]])
        if (modes := with_modes_near(self.twin, self.modes, some, self._rng)) is not self.modes:
            self.modes, self._proposal = modes, Proposal.of(modes, self.swaps, self.rows)
            standardised = [self._proposal.standardised(self.rows, vector) for vector in in_a_row]
        cells = np.reshape([own.cell for own in standardised], (chains, n))
        shuns_a_mode = _shuns_a_mode(cells, self._proposal.masses)
        self._proposal = self._proposal.refitted(standardised)
        return Pilot(
            schedule=schedule,
            chains=chains,
            effective_share=least_ess(np.reshape([own.vector for own in standardised], vectors.shape)) / (chains * n),
            acceptance=moves["accepted"] / moves["jumps"] if moves["jumps"] else None,
            several_modes=len(self.modes) > 1,
            shuns_a_mode=shuns_a_mode,
            uneven=bool(self.swaps.uneven),
        )

    def nearest_modes(self, vectors: Array) -> Array:
        """The index of the mode that each of (chain, draw, size) is nearest to."""
        if len(self.modes) == 1:
            return np.zeros(vectors.shape[:2], int)
        cells = Cells(self.rows, [mode.laplace for mode in self.modes], self.swaps.groups)
        return np.array([[cells.place(self.rows, vector).mode for vector in chain] for chain in vectors])


def all_moves(records: Sequence[Record]) -> Counter[str]:
    return sum((record.moves for record in records), Counter())


def least_ess(series: Array) -> float:
    """Over the entries of (chain, draw, ...)."""
    from arviz_stats.base import array_stats  # takes a second, which a check without the posterior need not wait for

    return float(np.nan_to_num(array_stats.ess(series.astype(float), chain_axis=0, draw_axis=1)).min())


def _shuns_a_mode(cells: Array, masses: Array) -> bool:
    """`cells` is (chain, draw)."""
    entries = np.bincount(cells[:, 1:][np.diff(cells) != 0], minlength=len(masses)) / cells.size
    if_independent = masses * (1 - masses)
    return bool(((entries < _SELDOM * if_independent) & (if_independent > _LIGHTEST_WATCHED)).any())
