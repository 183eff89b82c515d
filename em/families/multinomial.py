"""Bags of several colours: log f(x) = log(n! / Π x!) + Σ x log(probs), for a row's n = Σ x draws."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from em import limits
from em.arrays import Array, Parameters
from em.data import cells
from em.data.rows import Block, Data
from em.errors import InputError
from em.families import linear
from em.model.family import Family
from em.model.parameters import Simplex
from em.model.priors import Distribution, Prior, SymmetricDirichlet
from em.names import FamilyName
from em.phrases import counted, option

_SHORT_BY_ONE = {(3, 4, 5), (4, 4, 9), (5, 3, 7), (5, 4, 14)}  # colours, draws and K
_FEWEST_TO_TELL = 6  # distinct rows; in fewer, one colour could be the sum of the others by chance


@dataclass(frozen=True)
class Multinomial(Family):
    """A column of counts for each colour. Parameter: `probs` (K, colours), each bag's share of each colour.

    `trials` is the number of draws, if all rows have the same. It is read from the data, and needed only to simulate.
    """

    trials: int | None = None
    name = FamilyName.MULTINOMIAL
    one_column = False
    discrete = True

    @cached_property
    def parameters(self) -> tuple[Simplex]:
        return (Simplex("probs", {"colour": self.columns}),)

    @property
    def title(self) -> str:
        return f"multinomial, {counted(self.trials, 'draw')} a row" if self.trials else "multinomial, draws by row"

    def bind(self, table: Mapping[str, Array], columns: tuple[str, ...]) -> Self:
        totals = sum(np.nan_to_num(cells.whole_numbers(table[name], name)) for name in columns) + np.zeros(1)
        if self.trials is None:
            distinct = np.unique(totals[totals > 0])
            return replace(self, columns=columns, trials=int(distinct[0]) if len(distinct) == 1 else None)
        trials = limits.whole_number("trials", self.trials, 1)
        if (other := (totals > 0) & (totals != trials)).any():
            raise InputError(f"the counts do not add up to {trials}; leave out {option('trials')}", int(other.argmax()))
        return replace(self, columns=columns)

    def encode(self, table: Mapping[str, Array]) -> Array:
        """A row without draws says nothing, and counts as blank."""
        if len(self.columns) < 2:
            raise InputError("the multinomial family needs a column of counts for each of two or more colours")
        x = np.array([cells.whole_numbers(table[name], name) for name in self.columns])
        for name, column in zip(self.columns, x, strict=True):
            if (blank := np.isnan(column) & ~np.isnan(x).all(0)).any():
                problem = "the count is blank, which leaves the row's draws unknown; write 0 for none, or blank the row"
                raise InputError(problem, int(blank.argmax()), name)
        return _fields(np.where(x.sum(0) > 0, x, np.nan))

    def check(self, data: Data) -> None:
        x = self._counts(data.values)
        for name, column in zip(self.columns, x, strict=True):
            if len(x) > 2 and data.size >= _FEWEST_TO_TELL and (2 * column == x.sum(0)).all():
                raise InputError(
                    f"{name!r} is the total of the other columns; name the colours with {option('columns')}"
                )

    def _counts(self, values: Array) -> Array:
        return values[: len(self.columns)]

    def neutral(self, data: Data) -> Parameters:
        return {"probs": self.parameters[0].ordinary}

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        return linear.combine(block, list(np.moveaxis(np.log(parameters["probs"]), -1, 0)))

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        return {"tallies": np.moveaxis(linear.field_sums(block, responsibilities, len(self.columns)), 0, -1)}

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        return {"probs": statistics["tallies"] / statistics["tallies"].sum(-1, keepdims=True)}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        tallies = statistics["tallies"]
        return {"probs": linear.ratio(tallies, parameters["probs"]) - tallies.sum(-1, keepdims=True)}

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        return {"probs": SymmetricDirichlet(1)}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        return {"tallies": statistics["tallies"] + (prior.settings["probs"]["concentration"][:, None] - 1)}

    def features(self, values: Array) -> Array:
        return np.sqrt(self.shown(values))

    def shown(self, values: Array) -> Array:
        return self._counts(values) / self._counts(values).sum(0)

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        draws = np.nansum(self._counts(like), 0).astype(np.int64)
        if self.trials is not None:
            draws[:] = self.trials
        elif not draws.any():
            raise InputError(f"the trials vary by row, so simulating needs the rows, or {option('trials')}")
        return _fields(np.where(draws > 0, rng.multinomial(draws, component["probs"]).T, np.nan))

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        shares = np.vecmat(parameters["weights"], parameters["probs"])
        return {f"P({name})": shares[..., j] for j, name in enumerate(self.columns)}

    def constant(self, data: Data) -> float:
        return float(data.values[-1] @ data.multiplicities)

    def why_unidentified(self, k: int, n_free: int, fixed: Parameters, data: Data) -> str | None:
        """n draws reveal the moments of order n. Alexander and Hirschowitz (1995) give how many K bags can move."""
        colours, draws = int(self._counts(data.values).any(1).sum()), int(self._counts(data.values).sum(0).max())
        free_bags = k - int(np.isfinite(fixed["probs"][:, 0]).sum()) if "probs" in fixed else k
        n_free -= free_bags * (len(self.columns) - colours)  # a colour that is never drawn is at 0 in every bag
        determined = math.comb(min(draws, n_free) + colours - 1, colours - 1) - 1
        if draws == 2:  # the moments are a matrix, which stays as it is when its factors are rotated
            rank = min(k, colours)
            determined = rank * colours - math.comb(rank, 2) - 1
        determined -= not fixed and (colours, draws, k) in _SHORT_BY_ONE
        if determined >= n_free:
            return None
        return (
            f"{counted(draws, 'draw')} a row from {counted(colours, 'colour')} can determine "
            f"{counted(determined, 'number')}, and this model has {n_free} free. 2K - 1 draws always suffice."
        )


def _fields(x: Array) -> Array:
    """The counts, and then the logarithm of the multinomial coefficient."""
    log_ways = linear.log_factorial(x.sum(0)) - sum(map(linear.log_factorial, x))
    return np.vstack([x, log_ways])
