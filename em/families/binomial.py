"""Bags and coins: log f(x) = log C(n, x) + x log(p) + (n - x) log(1 - p)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from em import limits
from em.arrays import Array, Parameters
from em.data import cells
from em.data.columns import find
from em.data.rows import Block, Data
from em.data.tables import as_column
from em.errors import InputError, unknown
from em.families import grid, linear
from em.families.words import WordFamily
from em.model.parameters import Probability
from em.model.priors import Beta, Distribution, Prior
from em.names import FamilyName
from em.phrases import counted, option

_MOST_TRIALS_AVERAGED = 50  # where rows have more different numbers of trials, this many quantiles stand for them


@dataclass(frozen=True)
class Binomial(WordFamily):
    """One column of successes. Parameter: `p` (K), each component's chance of success.

    `trials` is a number, a column's name, or one number for each row. With `success`, the column holds one word for
    each trial, and that word counts; `spellings` says whether its other spellings "merge" with it or stay "distinct".
    """

    trials: Any = 1
    success: str | None = None
    name = FamilyName.BINOMIAL
    parameters = (Probability("p"),)

    @property
    def takes_words(self) -> bool:
        return self.success is not None

    @property
    def side_columns(self) -> tuple[str, ...]:
        return (self.trials,) if isinstance(self.trials, str) else ()

    @property
    def title(self) -> str:
        if np.ndim(self.trials) or self.side_columns:
            return "binomial, trials by row"
        return f"binomial, {counted(self.trials, 'trial')} a row"

    def bind(self, table: Mapping[str, Array], columns: tuple[str, ...]) -> Self:
        bound = super().bind(table, columns)
        if isinstance(self.trials, str):
            bound = replace(bound, trials=find(table, self.trials))
        elif np.ndim(self.trials):
            bound = replace(bound, trials=tuple(cells.numbers(as_column(self.trials, "trials"), "trials").tolist()))
        else:
            bound = replace(bound, trials=limits.whole_number("trials", self.trials, 1))
        if self.success is None:
            return bound
        if bound.trials != 1:
            either = f"{option('trials')} or {option('success')}"
            raise InputError(f"a column of words holds one trial a row; leave out {either}")
        words = cells.levels(table[columns[0]], columns[0], self.spellings)
        place = cells.level_of(str(self.success), words)
        if place is None:
            raise unknown("outcome", self.success, words)
        if self.spellings is None:
            cells.refuse_doubtful_merges(table[columns[0]], columns[0], words, [words[place]])
        return replace(bound, success=words[place])

    def encode(self, table: Mapping[str, Array]) -> Array:
        name = self.columns[0]
        x = self._successes(table[name], name)
        given = table[self.trials] if self.side_columns else np.array(self.trials, float, ndmin=1)
        if len(given) != len(x) and np.ndim(self.trials):
            raise InputError(f"there are {len(given)} trials for {len(x)} rows")
        n = np.broadcast_to(cells.whole_numbers(given, (*self.side_columns, "trials")[0]), x.shape)
        cells.refuse(np.isnan(n) & ~np.isnan(x), x, name, "successes have no number of trials")
        cells.refuse(x > n, x, name, f"is more successes than the row has trials (see {option('trials')})")
        return _fields(np.where(n > 0, x, np.nan), n)

    def _successes(self, column: Array, name: str) -> Array:
        if self.success is None:
            problem = f"is not a number; if words are the outcomes, use {option('success')}"
            cells.refuse(cells.is_text(column), column, name, problem)
            return cells.whole_numbers(column, name)
        words = cells.levels(column, name, self.spellings)
        codes = cells.codes(column, name, words)
        return np.where(np.isnan(codes), np.nan, codes == cells.level_of(self.success, words))

    def decode(self, values: Array) -> dict[str, Array]:
        outcomes = np.where(values[0], self.success, f"not {self.success}") if self.success else values[0]
        return super().decode(np.array([outcomes, values[0] + values[1]], dtype=object if self.success else float))

    def like(self, table: Mapping[str, Array], n_rows: int) -> Array:
        if not isinstance(self.trials, str) or self.trials not in table:
            return super().like(table, n_rows)
        return _fields(np.zeros(n_rows), cells.whole_numbers(table[self.trials], self.trials))

    def observations(self, values: Array) -> Array:
        return np.column_stack([values[0], values[0] + values[1]])

    def neutral(self, data: Data) -> Parameters:
        return {"p": np.array(0.5)}

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        return linear.combine(block, [np.log(parameters["p"]), np.log1p(-parameters["p"])])

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        return dict(zip(("successes", "failures"), linear.field_sums(block, responsibilities, 2), strict=True))

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        return {"p": statistics["successes"] / (statistics["successes"] + statistics["failures"])}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        p = parameters["p"]
        return {"p": linear.ratio(statistics["successes"], p) - linear.ratio(statistics["failures"], 1 - p)}

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        return {"p": Beta(alpha=1, beta=1)}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        beta = prior.settings["p"]
        return {
            "successes": statistics["successes"] + (beta["alpha"] - 1),
            "failures": statistics["failures"] + (beta["beta"] - 1),
        }

    def features(self, values: Array) -> Array:
        return np.arcsin(np.sqrt(self.shown(values)))

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        if isinstance(self.trials, int):
            n = np.full(like.shape[1], float(self.trials))
        elif len(like) > 1:
            n = np.nan_to_num(like[0] + like[1])
        else:
            raise InputError("the trials vary by row, so simulating needs the rows to take them from")
        return _fields(np.where(n > 0, rng.binomial(n.astype(np.int64), component["p"]), np.nan), n)

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        return {f"P({self.success or 'success'})": (parameters["weights"] * parameters["p"]).sum(-1)}

    def overlooked(self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator) -> list[Parameters]:
        angles = (np.arange(grid.GRID_POINTS) + 0.5) / grid.GRID_POINTS * np.pi / 2
        return grid.best_on_grid(self, parameters, data, np.sin(angles) ** 2, most)

    def constant(self, data: Data) -> float:
        return float(data.values[2] @ data.multiplicities)

    def shown(self, values: Array) -> Array:
        return values[:1] / (values[0] + values[1])

    def cumulative(self, parameters: Parameters, limits: Array, data: Data) -> Array:
        """Averaged over the rows' numbers of trials."""
        from scipy.stats import binom

        trials, kinds = np.unique(data.values[0] + data.values[1], return_inverse=True)
        rows = np.bincount(kinds, data.multiplicities)
        if len(trials) > _MOST_TRIALS_AVERAGED:
            middles = (np.arange(_MOST_TRIALS_AVERAGED) + 0.5) / _MOST_TRIALS_AVERAGED
            trials = np.quantile(trials, middles, weights=rows, method="inverted_cdf")
            rows = np.ones(_MOST_TRIALS_AVERAGED)
        return binom.cdf(limits[:, None] * trials, trials, parameters["p"][..., None, None]) @ (rows / rows.sum())

    def why_unidentified(self, k: int, n_free: int, fixed: Parameters, data: Data) -> str | None:
        """n trials reveal the n moments Σ w pʲ and nothing else (Teicher 1963), so n must reach the free parameters."""
        trials = int((data.values[0] + data.values[1]).max())
        if trials >= n_free:
            return None
        return (
            f"{counted(trials, 'trial')} a row can determine {counted(trials, 'number')}, and this "
            f"model has {n_free} free. It needs at least {n_free} trials a row (K bags with free weights need 2K - 1)."
        )


def _fields(x: Array, n: Array) -> Array:
    """Successes, failures and log C(n, x)."""
    log_ways = linear.log_factorial(np.array(n)) - linear.log_factorial(x) - linear.log_factorial(n - x)
    return np.stack([x, n - x, log_ways])
