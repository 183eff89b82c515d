"""A mixture model with its data and priors, as functions of one unconstrained vector."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayes.arrays import Array, Named
from bayes.families import FAMILIES
from bayes.families.base import Family, simplex_coordinates
from bayes.graph import compiled
from bayes.priors import Prior, with_changes
from bayes.twin import TOUCHING, Goal, Target

_SWITCHES = {"likelihood": (0.0, 0.0, 0.0), "map": (1.0, 1.0, 0.0), "posterior": (1.0, 0.0, 1.0)}
_BLOCK_CELLS = 2**14  # with larger temporaries the allocator may return their pages to the system after every call
_BUNDLE = 8


@dataclass(frozen=True)
class _Summaries:
    family: Family
    priors: dict[str, Prior]

    @property
    def has_covariances(self) -> bool:
        return self.family.has_covariances

    @property
    def tighter(self) -> list["_Summaries"]:
        return [_Summaries(family, self.priors) for family in self.family.tighter]

    def positions(self) -> Array:
        return self.family.positions()

    def rough(self, responsibilities: Array) -> Named:
        return self._summary(responsibilities, 1.0)

    def sharp(self, responsibilities: Array, near: Named | None) -> Named:
        return self._summary(responsibilities, self.family.least_prior_rows)

    def widened(self, parameters: Named) -> Named:
        return parameters | {"covariances": 9 * parameters["covariances"]}

    def _summary(self, responsibilities: Array, prior_rows: float) -> Named:
        counts = responsibilities * self.family.counts
        sizes = counts.sum(1) + prior_rows
        return {"weights": sizes / sizes.sum()} | self.family.summarise(counts, self.priors, prior_rows)


class Mixture:
    """`values` is (rows, fields), with NaN for a blank; see the family for its fields.

    `fixed` holds parameters with NaN for each free component, and `prior` the changes to the default priors.
    """

    def __init__(
        self, family: str, values: Array, k: int, *, counts: Array | None = None, fixed: Named | None = None,
        prior: Any = None, **options: Any,
    ) -> None:  # fmt: skip
        values = np.asarray(values, float).reshape(len(values), -1)
        self.family = FAMILIES[family](values, np.ones(len(values)) if counts is None else counts, options)
        self.k, self.graph = k, compiled(type(self.family), self.family.variant)
        defaults = {"weights": Prior("Dirichlet", {"concentration": np.ones(k)})} | self.family.default_priors(k)
        self.priors = with_changes(defaults, prior)
        self._rows = self._row_inputs(values, self.family.counts)
        self.values, self.counts = values, self.family.counts
        self.summaries = _Summaries(self.family, self.priors)
        self._broad = self.summaries.rough(np.full((k, len(values)), 1 / k))
        self._hold(fixed or {})

    def _hold(self, fixed: Named) -> None:
        self.fixed = {name: fixed.get(name, np.full(value.shape, np.nan)) for name, value in self._broad.items()}
        held = self.fixed["weights"].copy()
        if not np.isnan(held).any():
            held[held.argmax()] = np.nan  # the last free weight is whatever the others leave
        self._free_weights = np.flatnonzero(np.isnan(held))
        self._inputs = self.family.inputs(self.priors, self.fixed) | {
            "concentration": self.priors["weights"].settings["concentration"][self._free_weights],
            "held_weights": np.nan_to_num(held),
            "free_weights": self._free_weights,
            "free_mass": np.array(1 - np.nansum(held)),
        }
        variables = self._variables(self.fixed, TOUCHING)
        self._shapes = [variable.shape for variable in variables]
        self._held = np.concatenate([variable.ravel() for variable in variables])
        self._free = np.flatnonzero(np.isnan(self._held))
        self.bounded = np.repeat(self.graph.bounded, [variable.size for variable in variables])[self._free]

    def _row_inputs(self, values: Array, counts: Array) -> list[Named]:
        """The rows in blocks, small enough for the graph's temporary arrays to stay in the processor's cache."""
        size = max(_BLOCK_CELLS // (self.k * values.shape[1]), 256) // _BUNDLE * _BUNDLE
        blocks = [slice(start, start + size) for start in range(0, len(values), size)]
        return [self._typed(self.family.rows(values[block]) | {"counts": counts[block]}) for block in blocks]

    def _typed(self, inputs: Named) -> Named:
        types = self.graph.inputs
        return {name: np.array(value, types[name], order="C") for name, value in inputs.items() if name in types}

    def on_rows(self, values: Array, counts: Array) -> Self:
        """The same model, priors and coordinates on other rows."""
        other = copy(self)
        other.values, other.counts, other._rows = values, counts, self._row_inputs(values, counts)
        other.summaries = _Summaries(replace(self.family, values=values, counts=counts), self.priors)
        return other

    @property
    def size(self) -> int:
        """The number of free parameters."""
        return len(self._free)

    @property
    def cost(self) -> int:
        """Roughly the arithmetic in one gradient."""
        return self.k * self.values.size

    @cached_property
    def groups(self) -> Array:
        """One number for each component, equal where the priors and fixed values treat two components alike."""
        settings = [value for prior in self.priors.values() for value in prior.settings.values()]
        traits = np.hstack([value.reshape(self.k, -1) for value in (*settings, *self.fixed.values())])
        return np.unique(np.nan_to_num(traits, nan=np.inf), axis=0, return_inverse=True)[1]

    def _variables(self, parameters: Named, margin: float) -> list[Array]:
        found = self.family.coordinates(parameters, self.priors, margin)
        found["weights"] = simplex_coordinates(parameters["weights"][self._free_weights], margin)
        return [found[name] for name in self.graph.variables]

    def coordinates(self, parameters: Named, margin: float = TOUCHING) -> Array:
        """The vector for these parameters, with probabilities and rates at least `margin` from a boundary."""
        return np.concatenate([variable.ravel() for variable in self._variables(parameters, margin)])[self._free]

    def _arguments(
        self, goal: Goal, blocks: list[Named], by_row: bool = False
    ) -> tuple[Array, list[tuple[Array, ...]]]:
        """A buffer for the variables, and each block's arguments. The prior is counted with the first block alone."""
        buffer = self._held.copy()
        pieces = np.split(buffer, np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])[:-1])
        variables, shared, arguments = list(map(np.reshape, pieces, self._shapes)), self._typed(self._inputs), []
        for i, block in enumerate(blocks):
            bundled = not by_row and len(block["counts"]) % _BUNDLE == 0 and not np.ptp(block["counts"])
            inputs = shared | block | {"bundle": np.array(_BUNDLE if bundled else 1, np.int64)}
            inputs |= {"switches": np.array(_SWITCHES["likelihood" if i else goal])}
            arguments.append((*variables, *(inputs[name] for name in self.graph.inputs)))
        return buffer, arguments

    def _results(self, vectors: Array, blocks: list[Named]) -> Iterator[list[Any]]:
        buffer, arguments = self._arguments("likelihood", blocks, by_row=True)
        for vector in vectors:
            buffer[self._free] = vector
            yield [self.graph.call(*own) for own in arguments]

    def target(self, goal: Goal) -> Target:
        """The likelihood alone; its product with the prior of the reported parameters; or the density of the vector."""
        buffer, (first, *others) = self._arguments(goal, self._rows)
        call, free = self.graph.call, self._free if self.size < len(buffer) else slice(None)

        def value_and_gradient(vector: Array) -> tuple[float, Array]:
            buffer[free] = vector
            try:
                results = call(*first)
                value, gradient = float(results[0]), results[1]
                for arguments in others:
                    results = call(*arguments)
                    value, gradient = value + float(results[0]), gradient + results[1]
            except np.linalg.LinAlgError:
                return -np.inf, np.zeros_like(vector)
            return value, gradient[free]

        return value_and_gradient

    def log_terms(self) -> Callable[[Array], Array]:
        """From a vector to log(weight × density), (K, rows). Like a target, it has its own buffer."""
        buffer, arguments = self._arguments("likelihood", self._rows)

        def terms(vector: Array) -> Array:
            buffer[self._free] = vector
            return np.hstack([self.graph.call(*own)[3] for own in arguments])

        return terms

    def parameters(self, vectors: Array) -> Named:
        """The parameters for one vector, or for an array of them."""
        lead, one_row = vectors.shape[:-1], self._row_inputs(self.family.values[:1], np.ones(1))
        flat = vectors.reshape(int(np.prod(lead)), -1)
        results = zip(*(blocks[0][4:] for blocks in self._results(flat, one_row)), strict=True)
        outputs = {name: np.reshape(r, lead + r[0].shape) for name, r in zip(self.graph.outputs, results, strict=True)}
        found = {"weights": outputs.pop("weights")} | self.family.parameters(outputs)
        return {name: np.where(np.isnan(held), found[name], held) for name, held in self.fixed.items()}

    def by_row(self, vectors: Array) -> Array:
        """The log-likelihood of one observation of each row, (vectors, rows)."""
        return np.array([np.concatenate([own[2] for own in blocks]) for blocks in self._results(vectors, self._rows)])

    def log_likelihood(self, parameters: Named) -> float:
        """The total at any parameters, on a boundary too."""
        pinned = copy(self)
        pinned._hold(parameters)
        return float(pinned.by_row(np.empty((1, 0)))[0] @ np.concatenate([block["counts"] for block in self._rows]))
