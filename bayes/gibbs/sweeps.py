"""A mixture's Gibbs sampler, from one vector to the next ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes.arrays import Array
from bayes.gibbs.mixing import Mixing

_COST_OF_A_SWEEP, _COST_OF_A_VARIATE = 250, 8  # in the units of `Twin.cost`
_COST_OF_A_BINOMIAL = 10  # and for a row of fewer observations, 1 for each


@dataclass(frozen=True)
class Conjugate:
    """A family's part: a kernel with its first argument, and the counts of that argument's rows."""

    kernel: Callable[..., None]
    argument: Callable[[], Any]
    """Called for each run, since a kernel may write to it."""
    counts: Array
    cost: float
    """Of a sweep's passes over the rows, in the units of `Twin.cost`."""


@dataclass(frozen=True)
class Gibbs:
    family: Conjugate
    mixing: Mixing
    held: Array
    """A state with NaN at its free places."""

    @property
    def cost(self) -> float:
        """Of one sweep."""
        of_counts = np.minimum(self.mixing.counts - 1, _COST_OF_A_BINOMIAL).sum() * len(self.mixing.log_held) / 2
        return float(_COST_OF_A_SWEEP + self.family.cost + of_counts + _COST_OF_A_VARIATE * len(self.held))

    def draws(self, vector: Array, n: int, sweeps: int, rng: np.random.Generator) -> Array:
        """`n` vectors, each `sweeps` sweeps after the last."""
        free, state, states = np.isnan(self.held), self.held.copy(), np.empty((n, len(self.held)))
        state[free] = vector
        self.family.kernel(self.family.argument(), self.mixing, state, sweeps, states, rng)
        return states[:, free]
