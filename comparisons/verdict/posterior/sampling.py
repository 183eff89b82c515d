"""The loop of sample, relabel, diagnose and extend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

import bayes
from comparisons.labels import Alignment
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from em import Array, Parameters

CHAINS = 4
MOST_ROUNDS = 4
BUDGET = 2e10
"""No further round starts if its gradients × (K × rows × columns + a call's overhead) would pass this: some minutes."""
_CALL_OVERHEAD = 3000
_MOST_EXTRA_CHAINS = 3  # each takes as long as one of the main four
LABELLING_ROWS = 500  # enough to tell the components apart; relabelling holds draws × K × rows in memory
_FEW_CROSSINGS = 20  # chains that change mode more seldom would not mix in a longer round either
_NEARLY_NORMAL = 5000  # observations a parameter; the whitening then leaves little for warm-up to learn

# What a further round changes.
_LONGER = 3  # times the draws, which lifts an effective sample size of a third of the limit over it
_FEWER_REJECTIONS_AFTER_DIVERGENCES, _FEWER_REJECTIONS = 8, 1.5  # 0.8 becomes 0.975, or 0.87
_MORE_STEPS_AFTER_DIVERGENCES, _MORE_STEPS = 2, 1.2  # what those smaller steps cost a draw
_MOST_TUNING, _MOST_ACCEPTANCE = 1000, 0.999  # beyond these a round only gets slower


@dataclass(frozen=True, kw_only=True)
class Draws:
    """The draws of the last round, as they came and relabelled."""

    raw: Parameters
    vectors: Array
    statistics: Parameters
    alignment: Alignment
    effort: bayes.Effort
    rounds: int
    confined: bool = False
    """Whether they are those in the heaviest mode alone."""

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())

    @property
    def faults(self) -> list[str]:
        """Each diagnostic that fails, as a clause."""
        diagnostics, faults = self.alignment.diagnostics, []
        if diagnostics.rhat > tolerances.RHAT:
            faults.append(f"R-hat is {diagnostics.rhat:.3f}")
        if diagnostics.ess < tolerances.ESS:
            faults.append(f"the least effective sample size is {diagnostics.ess:.0f}")
        if self.divergences:
            faults.append(f"{self.divergences} draws diverged")
        return faults


class Labeller(Protocol):
    """What the loop needs to know of a model's components."""

    def aligned(self, chains: bayes.Chains) -> Alignment:
        """The draws of every parameter in one labelling, with their diagnostics."""

    def nearest(self, modes: Sequence[bayes.Mode], chains: bayes.Chains) -> Array:
        """Which mode each draw is most like, in whatever labelling, (chain, draw)."""


@dataclass(frozen=True)
class Sampler:
    twin: bayes.Twin
    modes: Sequence[bayes.Mode]
    """The heaviest first."""
    labeller: Labeller
    progress: Progress = silent

    def run(self, rng: np.random.Generator, effort: bayes.Effort, most_rounds: int = MOST_ROUNDS) -> Draws:
        """If the chains mix, the draws are the whole posterior.

        If they keep to their modes, or a second round does not mix them, the result is confined to the heaviest mode.
        """
        if len(self.modes) == 1 and self.twin.counts.sum() > _NEARLY_NORMAL * self.twin.size:
            effort = replace(effort, tune=effort.tune // 2)
        confined = None
        for rounds in range(1, most_rounds + 1):
            chains = self._sample(rng, effort, rounds)
            self.progress("Relabelling", None)
            whole = self._relabelled(chains, effort, rounds)
            if not whole.faults:
                return whole
            if (inside := self._in_dominant_mode(chains)) is not None:
                part = self._relabelled(_only(chains, inside), effort, rounds)
                if not part.faults:
                    confined = replace(part, confined=True)
                    if np.diff(inside).sum() < _FEW_CROSSINGS or rounds > 1:
                        break
            effort = _greater_effort(whole)
            if self._expected_work(effort, whole) > BUDGET:
                break
        return confined or whole

    def _sample(self, rng: np.random.Generator, effort: bayes.Effort, rounds: int) -> bayes.Chains:
        """Four chains start in the heaviest mode, and one in each other that has some mass."""
        heaviest, *lighter = self.modes
        extra = [mode for mode in lighter if mode.mass >= tolerances.MODE_SAMPLED][:_MOST_EXTRA_CHAINS]
        stage = f"Sampling {effort.draws:,} draws a chain"
        if rounds > 1:
            stage += f" (round {rounds})"
        return bayes.sample(self.twin, [heaviest] * CHAINS + extra, rng, effort, partial(self.progress, stage))

    def _relabelled(self, chains: bayes.Chains, effort: bayes.Effort, rounds: int) -> Draws:
        return Draws(
            raw=chains.draws,
            vectors=chains.vectors,
            statistics=chains.statistics,
            alignment=self.labeller.aligned(chains),
            effort=effort,
            rounds=rounds,
        )

    def _in_dominant_mode(self, chains: bayes.Chains) -> Array | None:
        """Which draws lie nearest the heaviest of several modes, (chain, draw); None if too few do, or it is light."""
        if len(self.modes) == 1 or self.modes[0].mass < tolerances.MODE_DOMINATES:
            return None
        inside = self.labeller.nearest(self.modes, chains) == 0
        return inside if inside[:CHAINS].sum(1).min() >= tolerances.ESS / CHAINS else None

    def _expected_work(self, effort: bayes.Effort, last: Draws) -> float:
        more_steps = _MORE_STEPS_AFTER_DIVERGENCES if last.divergences else _MORE_STEPS
        gradients = last.statistics["n_steps"].sum() * more_steps * effort.draws / last.effort.draws
        return float(gradients * (self.twin.cost + _CALL_OVERHEAD))


def _only(chains: bayes.Chains, inside: Array) -> bayes.Chains:
    """The main chains' draws inside a region, cut to one length.

    A chain watched only while it is in a region is again a Markov chain, for the posterior within that region.
    """
    length = inside[:CHAINS].sum(1).min()
    kept = np.arange(CHAINS)[:, None], np.array([np.flatnonzero(chain)[:length] for chain in inside[:CHAINS]])
    return bayes.Chains(
        draws={name: values[kept] for name, values in chains.draws.items()},
        vectors=chains.vectors[kept],
        statistics={name: values[kept] for name, values in chains.statistics.items()},
    )


def _greater_effort(last: Draws) -> bayes.Effort:
    """More draws after poor mixing, or where the next round might well fall short; and smaller steps."""
    effort, diagnostics = last.effort, last.alignment.diagnostics
    too_short = diagnostics.rhat > tolerances.RHAT or diagnostics.ess < 2 * tolerances.ESS
    fewer_rejections = _FEWER_REJECTIONS_AFTER_DIVERGENCES if last.divergences else _FEWER_REJECTIONS
    return bayes.Effort(
        draws=effort.draws * _LONGER if too_short else effort.draws,
        tune=min(2 * effort.tune, _MOST_TUNING),
        target_accept=min(1 - (1 - effort.target_accept) / fewer_rejections, _MOST_ACCEPTANCE),
    )
