"""Latent classes: the columns are independent within a class, and log f(x) = Σ log probs[column][x]."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from em import limits
from em.arrays import Array, Parameters
from em.data import cells
from em.data.dependence import refuse_redundant
from em.data.rows import Block, Data
from em.errors import InputError
from em.families.categorical import kernels
from em.families.categorical.rank import determined_parameters
from em.families.linear import ratio
from em.families.words import WordFamily
from em.model.parameters import Simplex
from em.model.priors import Distribution, Prior, SymmetricDirichlet
from em.names import FamilyName

_MOST_PAIRED_COLUMNS = 12  # 66 pairs, each tabulated for hundreds of simulated data sets


@dataclass(frozen=True)
class Categorical(WordFamily):
    """Any number of columns of levels, numbers or words. Parameter: `probs`, column name to (K, levels).

    `spellings` says whether words that differ only in letter case, width or a full stop "merge" or stay "distinct".
    """

    levels: tuple[tuple[str, ...], ...] = field(default=(), kw_only=True)
    name = FamilyName.CATEGORICAL
    one_column = False
    takes_words = True

    @property
    def is_bound(self) -> bool:
        return bool(self.levels)

    def bind(self, table: Mapping[str, Array], columns: tuple[str, ...]) -> Self:
        levels = tuple(cells.levels(table[name], name, self.spellings) for name in columns)
        for name, found in zip(columns, levels, strict=True):
            if len(found) > limits.LEVELS:
                raise InputError(f"{len(found):,} levels are more than the limit of {limits.LEVELS:,}", column=name)
            if self.spellings is None:
                cells.refuse_doubtful_merges(table[name], name, found, found)
        return replace(self, columns=columns, levels=levels)

    def encode(self, table: Mapping[str, Array]) -> Array:
        return np.stack([cells.codes(table[name], name, known) for name, known in self._columns.items()])

    def decode(self, values: Array) -> dict[str, Array]:
        return {
            name: np.array([*known, None])[np.nan_to_num(codes, nan=-1).astype(int)]
            for (name, known), codes in zip(self._columns.items(), values, strict=True)
        }

    def check(self, data: Data) -> None:
        """A column that never varies adds 0 to the log-likelihood, and may stay beside one that does."""
        widths = np.fmax.reduce(data.values, axis=1) - np.fmin.reduce(data.values, axis=1)
        checked = np.flatnonzero(widths != 0) if widths.any() else np.arange(len(widths))
        refuse_redundant(Data(data.values[checked]), tuple(self.columns[j] for j in checked))

    @cached_property
    def _columns(self) -> dict[str, tuple[str, ...]]:
        return dict(zip(self.columns, self.levels, strict=True))

    @cached_property
    def _offsets(self) -> Array:
        return np.cumsum([0, *map(len, self.levels)])

    @cached_property
    def parameters(self) -> tuple[Simplex, ...]:
        return tuple(_probabilities(name, known) for name, known in self._columns.items())

    def neutral(self, data: Data) -> Parameters:
        return {parameter.name: np.full(parameter.shape, 1 / parameter.shape[0]) for parameter in self.parameters}

    def _joined(self, parameters: Parameters) -> Array:
        return np.concatenate([parameters[parameter.name] for parameter in self.parameters], axis=-1)

    def _split(self, joined: Array) -> Parameters:
        ends = self._offsets
        return {parameter.name: joined[..., ends[j] : ends[j + 1]] for j, parameter in enumerate(self.parameters)}

    def _column_totals(self, tallies: Array) -> Array:
        return np.add.reduceat(tallies, self._offsets[:-1], axis=-1).repeat(np.diff(self._offsets), axis=-1)

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        logs = np.ascontiguousarray(np.log(self._joined(parameters)))
        out = kernels.gather(block.values, block.edges[0], block.size, self._offsets, logs.reshape(-1, logs.shape[-1]))
        return out.reshape(*logs.shape[:-1], -1)

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        tallies = kernels.tally(block.values, block.edges[0], self._offsets, responsibilities.reshape(-1, block.size))
        return {"tallies": tallies.reshape(*responsibilities.shape[:-1], -1)}

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        return self._split(statistics["tallies"] / self._column_totals(statistics["tallies"]))

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        tallies = statistics["tallies"]
        return self._split(ratio(tallies, self._joined(parameters)) - self._column_totals(tallies))

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        return {"probs": SymmetricDirichlet(1)}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        return {"tallies": statistics["tallies"] + (prior.settings["probs"]["concentration"][:, None] - 1)}

    def features(self, values: Array) -> Array:
        pairs = zip(values, self.levels, strict=True)
        return np.concatenate([codes == np.arange(len(known))[:, None] for codes, known in pairs]).astype(float)

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        return np.array([rng.choice(p.shape[0], like.shape[1], p=component[p.name]) for p in self.parameters], float)

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        return {
            label.removesuffix("[{k}]"): (parameters["weights"] * parameters[parameter.name][..., i]).sum(-1)
            for parameter in self.parameters
            for (i,), label in parameter.reported.items()
        }

    def summaries(self, values: Array) -> dict[str, float]:
        """The classes must explain how the columns go together: Pearson's χ² for each pair of them."""
        indicators = self.features(values)
        tables, pairs = indicators @ indicators.T, []
        for i, j in itertools.combinations(range(min(len(self.columns), _MOST_PAIRED_COLUMNS)), 2):
            table = tables[slice(*self._offsets[i : i + 2]), slice(*self._offsets[j : j + 2])]
            expected = np.outer(table.sum(1), table.sum(0)) / max(table.sum(), 1)
            pairs.append(ratio((table - expected) ** 2, expected).sum())
        patterns = np.unique(np.nan_to_num(values, nan=-1), axis=1).shape[1]
        return {
            "total association of pairs": sum(pairs),
            "strongest association of a pair": max(pairs, default=0),
            "number of distinct rows": patterns,
        }

    def why_unidentified(self, k: int, n_free: int, fixed: Parameters, data: Data) -> str | None:
        """Enough columns settle it (Allman, Matias and Rhodes 2009); otherwise the outcomes' Jacobian does."""
        answered = int(np.isfinite(data.values)[np.diff(self._offsets) > 1].sum(0).max())
        if k == 1 or answered >= 2 * math.ceil(math.log2(k)) + 1:
            return None
        rank = determined_parameters(self.parameters, k, n_free, fixed, np.isnan(data.values))
        if rank >= n_free:
            return None
        return (
            f"The table of outcomes determines {rank} of this model's {n_free} free parameters. "
            "Use fewer classes or more columns, or fix some parameters."
        )


def _probabilities(column: str, levels: tuple[str, ...]) -> Simplex:
    """Of two levels only the second is reported, since the first follows from it."""
    labels: dict[tuple[int, ...], str] = {
        (i,): f"P({column} = {level})[{{k}}]" for i, level in enumerate(levels) if i > 0 or len(levels) > 2
    }
    return Simplex(f"probs:{column}", {f"{column}_level": levels}, labels)
