"""The directions in which the rows determine coefficients, and those in which they do not.

Where predictors separate the outcomes, or the components, the likelihood rises for ever along some direction, and EM
stops where next to no information is left on it. The same is so of a level that a component has no rows of.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from em.arrays import Array
from em.data.rows import Source
from em.engine.newton import Newton
from em.engine.numerical import Expectation
from em.engine.step import log_likelihood
from em.model.coefficients import Coefficients
from em.model.mixture import Model

_UNDETERMINED = 1e-4  # information: an sd of 100 in log-odds for one sd of a term, were every row's component known
_PROBE = 0.5  # of such an sd, which costs at most 1/8 of a unit of log-likelihood at a peak
_LEAST_LOSS, _MOST_LOSS = 1e-3, 0.25
_TAKES_PART = 1e-2  # of a direction's length


@dataclass(frozen=True)
class Axes:
    """Moves of one parameter's coordinates, each (moves, K, terms)."""

    parameter: Coefficients
    determined: Array
    """Each of the length that costs an average row about one unit of log-likelihood."""
    undetermined: Array

    @classmethod
    @np.errstate(all="ignore")
    def at(cls, model: Model, data: Source, point: Array, parameter: Coefficients) -> Self:
        parameters = model.unpack(point[None])
        statistics = Newton(Expectation(model, data, point[None]), parameter).statistics(parameters)
        information, turn = np.linalg.eigh(np.nan_to_num(statistics[parameter.information][0]))
        by_block = np.einsum("bnm,bngj->bmgj", turn, parameter.block_axes(model.k))
        blocks = len(by_block)
        moves = np.einsum("bmgj,bc->bmcgj", by_block, np.eye(blocks)).reshape(
            *information.shape, model.k, parameter.size
        )
        free = model.is_free(parameter.name)[:blocks, None]
        errors = parameter.units(parameters).reshape(-1, 1) / np.sqrt(information)
        known, lengths = information > _UNDETERMINED, np.sqrt(data.n_observations) * errors
        if (doubtful := free & ~known & np.isfinite(errors)).any():
            known[doubtful] = _is_a_peak(model, data, point, parameter, (moves * errors[..., None, None])[doubtful])
        if not parameter.unit:  # a longer move would leave the range in which log-odds are linear
            lengths = np.minimum(lengths, 1 / np.sqrt(_UNDETERMINED))
        return cls(parameter, (moves * lengths[..., None, None])[free & known], moves[free & ~known])

    @property
    def on_boundary(self) -> Array:
        """The coefficients, (K, terms), that some undetermined move changes."""
        return self._changes(self.undetermined)

    @property
    def differences_on_boundary(self) -> Array:
        """The same for those between two components, (K, K, terms)."""
        return self._changes(self.undetermined[:, :, None] - self.undetermined[:, None])

    def _changes(self, moves: Array) -> Array:
        sizes = np.linalg.norm(self.parameter.predictors.from_whitened, axis=0)
        return (np.abs(self.parameter.from_coordinates(moves)) > _TAKES_PART * sizes).any(0)


def _is_a_peak(model: Model, data: Source, point: Array, parameter: Coefficients, moves: Array) -> Array:
    """Whether the likelihood falls on both sides as its curvature says. One far row can make a term's sd misleading."""
    trials = np.tile(point, (2 * len(moves) + 1, 1, 1))
    model.unpack(trials)[parameter.name][1:] += _PROBE * parameter.from_coordinates(np.concatenate([moves, -moves]))
    levels = log_likelihood(model, data, trials)
    losses = (levels[0] - levels[1:]).reshape(2, -1)
    return ((losses > _LEAST_LOSS) & (losses < _MOST_LOSS)).all(0)
