"""One Markov chain and its moves. Each of them leaves the posterior as it is."""

import math
import threading
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from bayes.arrays import Array
from bayes.gibbs.sweeps import Gibbs
from bayes.internals import Nuts
from bayes.sampling.cells import Rows
from bayes.sampling.proposal import Proposal, Standardised
from bayes.sampling.schedule import Schedule
from bayes.twin import Twin

_CAREFUL_SHARE, _CAREFUL_STEPS = 0.15, 0.2  # of the trajectories, and of the usual step size; they do half the work


@dataclass(frozen=True)
class Plan:
    """What every chain does in one run."""

    draws: int
    schedule: Schedule
    proposal: Proposal
    gibbs: Gibbs | None
    longest_leg: int
    """The most draws in one call of the Gibbs kernel, which nothing can interrupt."""
    target_accept: float
    tunes: bool
    """Whether NUTS adapts its step size."""


@dataclass
class Record:
    """A chain's draws, and for each what happened since the one before. `lp` is NaN where no move needed it."""

    vectors: Array
    lp: Array
    n_steps: Array
    diverging: Array
    moves: Counter[str] = field(default_factory=Counter)
    """How many `jumps` were tried and `accepted`, and how many `trajectories` took how many `steps`."""

    def every(self, n: int) -> "Record":
        """Every nth draw up to the last, with all that happened between them."""
        ends = np.arange(len(self.lp))[::-n][::-1]
        starts = np.append(0, ends[:-1] + 1)
        n_steps, diverging = np.add.reduceat(self.n_steps, starts), np.logical_or.reduceat(self.diverging, starts)
        return Record(self.vectors[ends], self.lp[ends], n_steps, diverging)

    def followed_by(self, later: "Record") -> "Record":
        """With the later one's tallies of moves."""
        return Record(
            vectors=np.concatenate([self.vectors, later.vectors]),
            lp=np.concatenate([self.lp, later.lp]),
            n_steps=np.concatenate([self.n_steps, later.n_steps]),
            diverging=np.concatenate([self.diverging, later.diverging]),
            moves=later.moves,
        )


class Chain:
    def __init__(self, twin: Twin, rows: Rows, rng: np.random.Generator) -> None:
        self.target, self._rows, self._rng = twin.target("posterior"), Rows(rows.twin), rng
        self._nuts: Nuts | None = None

    def start_at(self, vector: Array) -> None:
        self.done = 0
        self._move_to(vector)

    def _move_to(self, vector: Array, lp: float = math.nan, standardised: Standardised | None = None) -> None:
        """What is not given is computed when a move needs it."""
        self.vector, self._lp, self._standardised = vector, lp, standardised

    @np.errstate(all="ignore")
    def run(self, plan: Plan, stop: threading.Event) -> Record:
        n, schedule = plan.draws, plan.schedule
        record = Record(np.empty((n, len(self.vector))), np.full(n, np.nan), np.zeros(n, int), np.zeros(n, bool))
        leg = _leg(plan)
        while self.done < n and not stop.is_set():
            first, end = self.done, min(self.done + leg, n)
            if plan.gibbs and schedule.sweeps:
                record.vectors[first:end] = plan.gibbs.draws(self.vector, end - first, schedule.sweeps, self._rng)
                self._move_to(record.vectors[end - 1].copy())
            for _ in _due(schedule.trajectories, first, end):
                steps, diverged = self._trajectory(plan)
                record.moves.update(trajectories=1, steps=steps)
                record.n_steps[end - 1] += steps
                record.diverging[end - 1] |= diverged
            for _ in _due(schedule.swaps, first, end):
                self._swap(plan.proposal)
            for _ in _due(schedule.jumps, first, end):
                record.moves["jumps"] += 1
                record.moves["accepted"] += self._jump(plan.proposal)
            record.vectors[end - 1], record.lp[end - 1] = self.vector, self._lp
            self.done = end
        return record

    @property
    def lp(self) -> float:
        if math.isnan(self._lp):
            self._lp, _ = self.target(self.vector)
        return self._lp

    def _here(self, proposal: Proposal) -> Standardised:
        """The chain keeps to the copy that is nearest a mode, and first moves there if it must."""
        if self._standardised is None:
            self._standardised = here = proposal.standardised(self._rows, self.vector)
            if here.is_other_copy:
                self._move_to(proposal.swaps.reordered(here.vector, here.order.argsort()), standardised=here)
                return here
        return self._standardised

    def _accepts(self, log_ratio: float) -> bool:
        """No move is made to or from a point where the density is lost to rounding."""
        return math.isfinite(log_ratio) and log_ratio > -self._rng.standard_exponential()

    def _in_own_labelling(self, proposal: Proposal, vector: Array) -> Array:
        return proposal.swaps.reordered(vector, self._here(proposal).order.argsort())

    def _within_the_labelling(self, proposal: Proposal, vector: Array) -> Standardised | None:
        """None for a vector that is nearer a mode in another labelling or copy: no such move would lead back."""
        there = proposal.standardised(self._rows, vector)
        return there if np.array_equal(there.order, self._here(proposal).order) and not there.is_other_copy else None

    def _jump(self, proposal: Proposal) -> bool:
        """Metropolis-Hastings with an independent proposal. Its labelling is dear to check, so that comes last."""
        drawn = proposal.draw(self._rng)
        vector, log_density = self._in_own_labelling(proposal, drawn), np.logaddexp.reduce(proposal.log_terms(drawn))
        lp, _ = self.target(vector)
        if not self._accepts(lp - log_density - self.lp + self._here(proposal).log_density):
            return False
        if there := self._within_the_labelling(proposal, vector):
            self._move_to(vector, lp, there)
        return there is not None

    def _swap(self, proposal: Proposal) -> None:
        """Metropolis with an exchange of two components that the priors or the fixed values tell apart."""
        pairs = proposal.swaps.uneven
        vector = proposal.swaps.swapped(self.vector, *pairs[self._rng.integers(len(pairs))])
        lp, _ = self.target(vector)
        if self._accepts(lp - self.lp):
            self._move_to(vector, lp)

    def _trajectory(self, plan: Plan) -> tuple[int, bool]:
        """NUTS, whitened by one of the proposal's t's. Returns its leapfrog steps, and whether it diverged.

        The t is drawn by its responsibility for the vector, so the end is accepted by the ratio of those. Steps that
        suit one mode can be too long for a narrower one nearby. So some trajectories take much shorter steps, and only
        a divergence of theirs marks a region that the chain cannot enter.
        """
        proposal, here = plan.proposal, self._here(plan.proposal)
        start = self.vector
        if not math.isfinite(self.lp):
            return 0, False
        if self._nuts is None or self._nuts.target_accept != plan.target_accept:
            self._nuts = Nuts(len(start), plan.target_accept, self._rng)
        part = int((here.log_terms + self._rng.gumbel(size=len(here.log_terms))).argmax())
        scale = proposal.axes(part, here.order)

        def whitened(white: Array) -> tuple[float, Array]:
            value, gradient = self.target(start + scale.dot(white))
            return value, gradient.dot(scale)

        if careful := self._rng.random() < _CAREFUL_SHARE:
            step = self._nuts.from_origin(whitened, tunes=False, shortening=_CAREFUL_STEPS)
        else:
            step = self._nuts.from_origin(whitened, tunes=plan.tunes)
        vector = start + scale.dot(step.end)
        there = self._within_the_labelling(proposal, vector)
        if there and self._accepts(there.log_responsibility(part) - here.log_responsibility(part)):
            self._move_to(vector, step.value, there)
        return step.n_steps, careful and step.diverged


def _leg(plan: Plan) -> int:
    """The draws that Gibbs makes between two other moves."""
    schedule = plan.schedule
    if not schedule.sweeps:
        return 1
    most_frequent = max(schedule.trajectories, schedule.jumps, schedule.swaps, 1 / plan.longest_leg)
    return max(int(1 / most_frequent), 1)


def _due(rate: float, first: int, end: int) -> range:
    """The moves that fall to these draws, at a mean rate for each."""
    return range(math.floor(rate * first), math.floor(rate * end))
