"""probs[column] ~ Dirichlet; each cell ~ Categorical, independently within a class. The fields are level numbers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.families.bound import BoundFamily, Components, Observed, all_rows, or_held, simplex_coordinates
from bayes.families.conjugate import IMPOSSIBLE, Tallied, log_or_impossible, of_tallies
from bayes.families.independent import independent
from bayes.family import Family
from bayes.gibbs.sweeps import Conjugate
from bayes.gibbs.tallies import SIMPLEX
from bayes.priors import Dirichlet, Prior
from bayes.twin import TOUCHING

_BLANK = -1


@dataclass(frozen=True)
class Categorical(Family):
    columns: Sequence[str]
    levels: Sequence[Sequence[object]]

    @property
    def sizes(self) -> dict[str, int]:
        """Each column's parameter, and its number of levels."""
        return {f"probs:{column}": len(own) for column, own in zip(self.columns, self.levels, strict=True)}

    def priors(self, x: Array) -> dict[str, Prior]:
        return {"probs": Dirichlet()}

    def component(self, **probs: Tensor) -> Tensor:
        """Columns with fewer levels than others are padded with impossible ones."""
        sizes = np.array(list(self.sizes.values()))[:, None]
        joined = pt.concatenate([probs[name] for name in self.sizes], axis=-1)
        level = np.arange(sizes.max())
        places = sizes.cumsum(0) - sizes + np.minimum(level, sizes - 1)
        padded = joined[..., places] * (level < sizes)
        return independent(pm.Categorical, padded, signature="(d,l)->(d)", blank=_BLANK)


class BoundCategorical(BoundFamily[Categorical]):
    """In the compiled graph, columns with equally many levels share one variable, (K, columns, levels).

    The log-density is each level's times a matrix of indicators, whose gradient is far cheaper than a look-up's.
    """

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: (size,) for name, size in self.family.sizes.items()}

    def prior_of(self, name: str) -> Prior:
        return self._prior_for(self.shapes[name])

    def _prior_for(self, shape: tuple[int, ...]) -> Prior:
        return self.priors["probs"].for_each_entry(shape)

    def observed(self, values: Array) -> list[Observed]:
        return all_rows(np.nan_to_num(values, nan=_BLANK).astype(np.int64))

    @cached_property
    def _batches(self) -> list["_Batch"]:
        """A column of one level has nothing to estimate, and is in none."""
        names, sizes = list(self.family.sizes), np.array(list(self.family.sizes.values()))
        batches = []
        for b, size in enumerate(np.unique(sizes[sizes > 1]).tolist()):
            columns = np.flatnonzero(sizes == size)
            batches.append(_Batch(f"probs{b}", size, columns, [names[j] for j in columns]))
        return batches

    @property
    def key(self) -> Hashable:
        return type(self), len(self._batches)

    def build(self, symbol: Symbol) -> Components:
        outputs, log_densities = {}, []
        for batch in self._batches:
            variable = self._prior_for(batch.shape).symbolic(batch.name, symbol).variable(batch.name)
            probs = outputs[batch.name] = or_held(variable, symbol(f"{batch.name}:held", 3))
            by_level = pm.logp(pm.Categorical.dist(probs[:, :, None, :]), pt.arange(probs.shape[-1]))
            flat = pt.maximum(by_level, IMPOSSIBLE).reshape((probs.shape[0], -1))
            log_densities.append(flat @ symbol(f"{batch.name}:indicators", 2))
        return Components(sum(log_densities), outputs)

    def rows(self, values: Array) -> Named:
        return {f"{batch.name}:indicators": batch.indicators(values) for batch in self._batches}

    def inputs(self, held: Named) -> Named:
        inputs = {}
        for batch in self._batches:
            inputs[f"{batch.name}:held"] = batch.stacked(held)
            inputs |= self._prior_for(batch.shape).inputs(batch.name)
        return inputs

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return {batch.name: simplex_coordinates(batch.stacked(parameters), margin) for batch in self._batches}

    def held_coordinates(self, held: Named) -> Named:
        return self.coordinates(held, TOUCHING)

    def parameters(self, outputs: Named) -> Named:
        certain = np.ones((*outputs["weights"].shape, 1))
        found = dict.fromkeys(self.shapes, certain)
        for batch in self._batches:
            found |= zip(batch.parameters, np.moveaxis(outputs[batch.name], -2, 0), strict=True)
        return found

    def conjugate(self, places: Named, free: Array) -> Conjugate:
        columns = []
        for batch in self._batches:
            indicators = batch.indicators(self.values).reshape(*batch.shape, -1)
            for j, name in enumerate(batch.parameters):
                prior, held = self.prior_of(name).settings["concentration"], log_or_impossible(self.held[name])
                columns.append(Tallied(indicators[j], prior, held, places[batch.name][:, j, 0]))
        return of_tallies(SIMPLEX, columns, self.counts)

    def positions(self) -> Array:
        return np.concatenate([batch.indicators(self.values) for batch in self._batches]).T.astype(float)

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        found = {}
        for column, (name, (size,)) in zip(self.values.T, self.shapes.items(), strict=True):
            tallies = counts @ (column[:, None] == np.arange(size)) + prior_rows / 2
            found[name] = tallies / tallies.sum(1, keepdims=True)
        return found


@dataclass(frozen=True)
class _Batch:
    """The columns that have one number of levels."""

    name: str
    levels: int
    columns: Array
    parameters: list[str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns), self.levels

    def stacked(self, parameters: Named) -> Array:
        return np.stack([parameters[name] for name in self.parameters], axis=1)

    def indicators(self, values: Array) -> Array:
        """(columns × levels, rows). A blank cell matches no level, which leaves it out of the row's probability."""
        return (values.T[self.columns, None, :] == np.arange(self.levels)[:, None]).reshape(-1, len(values))
