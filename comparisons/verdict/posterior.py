"""The loop of sample, relabel, diagnose and extend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import bayes
from bayes.modes import Mode
from bayes.sampling import Chains, Effort
from comparisons.labels import Alignment, align
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from em import Array, Data, Parameters, Problem, ordering_keys

CHAINS = 4
MOST_ROUNDS = 4
BUDGET = 2e10
"""No further round starts if its gradients × (K × rows × columns + 3,000) would pass this: a few minutes."""
_MOST_EXTRA_CHAINS = 3
_LABELLING_ROWS = 500
_FEW_CROSSINGS = 20
_NEARLY_NORMAL = 5000  # observations a parameter; the whitening then leaves little for warm-up to learn


@dataclass(frozen=True)
class Draws:
    """Relabelled draws. With `confined`, they are those in the heaviest mode alone."""

    raw: Parameters
    alignment: Alignment
    statistics: Parameters
    vectors: Array
    effort: Effort
    rounds: int = 1
    confined: bool = False

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())

    @property
    def faults(self) -> list[str]:
        found = self.alignment.diagnostics
        tests = {
            f"R-hat is {found.rhat:.3f}": found.rhat > tolerances.RHAT,
            f"the least effective sample size is {found.ess:.0f}": found.ess < tolerances.ESS,
            f"{self.divergences} draws diverged": self.divergences > 0,
        }
        return [text for text, failed in tests.items() if failed]


@dataclass(frozen=True)
class Sampler:
    problem: Problem
    mixture: bayes.Mixture
    modes: Sequence[Mode]
    order_by: str | None = None
    progress: Progress = silent

    def run(self, rng: np.random.Generator, effort: Effort, most_rounds: int = MOST_ROUNDS) -> Draws:
        """Four chains start in the heaviest mode and one in each other that has some mass.

        If they mix, the draws are the whole posterior. If they keep to their modes, or a second round does not mix
        them, the result is confined to the heaviest mode.
        """
        rows = self.problem.data.sample(_LABELLING_ROWS, rng)
        others = [mode for mode in self.modes[1:] if mode.mass >= tolerances.MODE_SAMPLED][:_MOST_EXTRA_CHAINS]
        if len(self.modes) == 1 and self.problem.data.n_observations > _NEARLY_NORMAL * self.mixture.size:
            effort = replace(effort, tune=effort.tune // 2)
        fallback = None
        for n in range(1, most_rounds + 1):
            report = partial(self.progress, f"Sampling {effort.draws:,} draws a chain" + f" (round {n})" * (n > 1))
            chains = bayes.sample(self.mixture, [self.modes[0]] * CHAINS + others, rng, effort, report)
            self.progress("Relabelling", None)
            whole = replace(self._relabelled(chains, rows, effort), rounds=n)
            if not whole.faults:
                return whole
            part, crossings = self._in_heaviest_mode(chains, rows, effort)
            if part and not part.faults:
                fallback = replace(part, rounds=n, confined=True)
                if crossings < _FEW_CROSSINGS or n > 1:
                    break
            effort, growth = _more(effort, whole)
            if chains.statistics["n_steps"].sum() * growth * (self.mixture.cost + 3000) > BUDGET:
                break
        return fallback or whole

    def _relabelled(self, chains: Chains, rows: Data, effort: Effort) -> Draws:
        model = self.problem.model
        alignment = align(
            chains.draws,
            method="order" if self.order_by else "stephens",
            responsibilities=lambda parameters: self.problem.responsibilities(model.pack(dict(parameters)), rows),
            row_weights=rows.counts,
            pivot=int(chains.statistics["lp"].argmax()),
            order_by=ordering_keys(model, model.pack(chains.draws), self.order_by),
            groups=self.mixture.groups,
        )
        return Draws(chains.draws, alignment, chains.statistics, chains.vectors, effort)

    def _in_heaviest_mode(self, chains: Chains, rows: Data, effort: Effort) -> tuple[Draws | None, int]:
        """The draws nearest that mode, and how often chains entered or left it.

        A chain watched only while it is in a region is again a Markov chain, for the posterior within that region.
        """
        if len(self.modes) == 1 or self.modes[0].mass < tolerances.MODE_DOMINATES:
            return None, 0
        model = self.problem.model
        modes = np.array([model.pack(mode.parameters) for mode in self.modes])
        inside = self.problem.nearest(modes, model.pack(chains.draws), rows) == 0
        length = int(inside[:CHAINS].sum(1).min())
        if length < tolerances.ESS / CHAINS:
            return None, 0
        kept = np.arange(CHAINS)[:, None], np.array([np.flatnonzero(chain)[:length] for chain in inside[:CHAINS]])
        draws, statistics = (
            {name: value[kept] for name, value in part.items()} for part in (chains.draws, chains.statistics)
        )
        part = self._relabelled(Chains(draws, chains.vectors[kept], statistics), rows, effort)
        return part, int(np.diff(inside).sum())


def _more(effort: Effort, last: Draws) -> tuple[Effort, float]:
    """Smaller steps after divergences, more draws after poor mixing; and about how many times the work that is."""
    found = last.alignment.diagnostics
    longer = 3 if found.rhat > tolerances.RHAT or found.ess < 2 * tolerances.ESS else 1
    accept = 1 - (1 - effort.target_accept) / (8 if last.divergences else 1.5)
    return Effort(effort.draws * longer, min(2 * effort.tune, 1000), min(accept, 0.999)), longer * (
        2 if last.divergences else 1.2
    )
