"""The loop of sample, relabel, diagnose and extend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

import bayes
from comparisons.labels import Alignment, Diagnostics, diagnose
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from em import InputError, Parameters
from em.phrases import counted, option

MOST_ROUNDS = 4
LABELLING_ROWS = 500  # enough to tell the components apart; relabelling holds draws × K × rows in memory
_LONG_ENOUGH = 0.25  # of the chain that stays longest in a mode; one with fewer draws there would cut the others short


@dataclass(frozen=True)
class Request:
    """`draws` are a chain's in the first round; by default as many as suit their cost."""

    draws: int | None = None
    most_rounds: int = MOST_ROUNDS
    within_mode: int | None = None
    """The one mode whose draws are wanted, counted from 1 by mass."""
    progress: Progress = silent


@dataclass(frozen=True, kw_only=True)
class Draws:
    """The draws of the last round, as they came and relabelled."""

    chains: bayes.Chains
    alignment: Alignment
    label_free: Diagnostics
    """Of the quantities that no labelling changes."""
    rounds: int
    within_mode: int | None
    missed_mass: float = 0.0
    """The estimated share of the posterior in modes that no chain has reached."""

    @property
    def diagnostics(self) -> Diagnostics:
        """The worse of the relabelled draws' and the label-free quantities'."""
        both = self.alignment.diagnostics, self.label_free
        return Diagnostics(
            rhat=max(own.rhat for own in both),
            ess_bulk=min(own.ess_bulk for own in both),
            ess_tail=min(own.ess_tail for own in both),
        )

    @property
    def faults(self) -> list[str]:
        """Each diagnostic that fails, as a clause."""
        diagnostics, faults = self.diagnostics, []
        if diagnostics.rhat > tolerances.RHAT:
            faults.append(f"R-hat is {diagnostics.rhat:.3f}")
        if diagnostics.ess < tolerances.ESS:
            faults.append(f"the least effective sample size is {diagnostics.ess:.0f}")
        if self.chains.may_miss_a_region:
            faults.append(f"{self.chains.divergences} draws diverged")
        if self.missed_mass >= tolerances.MODE_MATTERS:
            faults.append(
                f"no chain reaches the modes at some of EM's maxima, with about {self.missed_mass:.0%} of the mass"
            )
        return faults


def sample(
    twin: bayes.Twin,
    modes: Sequence[bayes.Mode],
    labellings: bayes.Labellings,
    aligned: Callable[[bayes.Chains], Alignment],
    request: Request,
    rng: np.random.Generator,
    challengers: Sequence[Parameters],
) -> Draws:
    """`aligned` brings the draws of every parameter into one labelling. The last round's are returned, good or not.

    `challengers` may come from EM. They have no part in the draws, and can only show that those miss a mode.
    """
    each_round = bayes.rounds(
        twin, modes, labellings, rng, request.draws, request.progress, thins=not request.within_mode
    )
    for rounds, whole in enumerate(islice(each_round, request.most_rounds), 1):
        request.progress("Relabelling", None)
        chains = _within(whole, request.within_mode) if request.within_mode else whole
        draws = Draws(
            chains=chains,
            alignment=aligned(chains),
            label_free=diagnose(chains.label_free),
            rounds=rounds,
            within_mode=request.within_mode,
        )
        if not draws.faults:
            break
    if request.within_mode:
        return draws
    return replace(draws, missed_mass=bayes.missed_mass(twin, labellings, whole, challengers, rng))


def _within(chains: bayes.Chains, mode: int) -> bayes.Chains:
    """The draws in one mode, cut to one length.

    A chain watched only while it is in a region is again a Markov chain, for the posterior within that region.
    """
    if mode > len(chains.modes):
        found = counted(len(chains.modes), "mode")
        raise InputError(f"{option('within_mode', mode)} names no mode: the posterior has {found}")
    inside = chains.statistics["mode"] == mode
    lengths = inside.sum(1)
    staying = np.flatnonzero(lengths >= _LONG_ENOUGH * lengths.max())
    kept = staying[:, None], np.array([np.flatnonzero(own)[: lengths[staying].min()] for own in inside[staying]])
    return replace(
        chains,
        draws={name: values[kept] for name, values in chains.draws.items()},
        vectors=chains.vectors[kept],
        statistics={name: values[kept] for name, values in chains.statistics.items()},
        label_free={name: values[kept] for name, values in chains.label_free.items()},
    )
