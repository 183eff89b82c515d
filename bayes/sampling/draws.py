"""The draws of a round, with what is needed to judge and report them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayes.arrays import Array, Named
from bayes.modes import Mode
from bayes.sampling.chain import Record
from bayes.sampling.ensemble import WORTH_A_CHAIN, Ensemble
from bayes.sampling.schedule import Kernel, Schedule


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
    """NUTS's, if it took part."""
    gibbs_was_refused: bool
    """Whether its draws did not follow PyMC's density, so that the other kernels took over."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, ensemble: Ensemble, schedule: Schedule, records: Sequence[Record]) -> Self:
        vectors = np.array([record.vectors for record in records])
        nearest = ensemble.nearest_modes(vectors)
        shares = np.bincount(nearest.ravel(), minlength=len(ensemble.modes)) / nearest.size
        order = np.argsort(-shares, kind="stable")
        statistics = {
            "lp": np.array([record.lp for record in records]),
            "mode": order.argsort()[nearest] + 1,
            "n_steps": np.array([record.n_steps for record in records]),
            "diverging": np.array([record.diverging for record in records]),
        }
        in_heavy_modes = nearest[..., None] == np.flatnonzero(shares >= WORTH_A_CHAIN)
        return cls(
            draws=ensemble.twin.parameters(vectors),
            vectors=vectors,
            statistics=statistics,
            label_free=ensemble.rows.label_free(vectors) | {"modes": in_heavy_modes},
            modes=[replace(ensemble.modes[i], mass=float(shares[i])) for i in order if shares[i]],
            kernels=schedule.kernels,
            target_accept=ensemble.target_accept if schedule.trajectories else None,
            gibbs_was_refused=ensemble.gibbs_was_refused,
        )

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
