"""The twin of a family: a mixture with its rows and priors, as functions of one unconstrained vector."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import pymc as pm

from bayes import model
from bayes.arrays import Array, Axes, Named
from bayes.compiled import BY_ROW, GRADIENT, LOG_TERMS, SWITCHES, TARGET, compiled
from bayes.families import bind
from bayes.families.conjugate import log_or_impossible
from bayes.families.statement import check_parameters
from bayes.family import Family
from bayes.gibbs.mixing import Mixing as Allocation
from bayes.gibbs.sweeps import Gibbs
from bayes.mixing import ConstantMixing, LogitMixing, Mixing
from bayes.named import shaped
from bayes.priors import Settings
from bayes.repeats import has_many_repeats, tallied
from bayes.samples import drawn_rows
from bayes.twin import TOUCHING, Copies, Goal, Labellings, Soundness, Summaries, Target

_BLOCK_CELLS = 2**14  # with larger temporaries the allocator may return their pages to the system after every call
_FEWEST_BLOCK_ROWS = 256  # with fewer, the work on the parameters outweighs the work on the rows
_LIMIT = 35.0  # a logit beyond this rounds to a probability of exactly 1
_BUNDLE = 8  # rows that share a logarithm; the product of so many totals, each at most K, cannot overflow


class Mixture:
    """A `Twin`. `values` is (rows, fields), with NaN for a blank; see the family for its fields.

    `fixed` holds parameters with NaN for each free component, and `prior` the settings that replace the stated ones.
    `axes` say which parameters the family must have. They and `columns` label the variables of `pymc_model`.
    With `class_centre`, as many last fields are the terms that the weights depend on, and the prior is centred there.
    """

    share_of_starts = 1.0

    def __init__(
        self,
        family: Family,
        values: Array,
        k: int,
        *,
        counts: Array | None = None,
        fixed: Named | None = None,
        prior: Settings | None = None,
        axes: Axes | None = None,
        columns: Sequence[str] = (),
        class_centre: Sequence[float] | None = None,
    ) -> None:
        self.k = k
        self.values = np.asarray(values, float).reshape(len(values), -1)
        self.counts = np.ones(len(values)) if counts is None else counts
        fixed, prior = fixed or {}, prior or {}
        mixing: Mixing = ConstantMixing.of(k, fixed)
        if class_centre is not None:
            mixing = LogitMixing.of(k, self.values[:, -len(class_centre) :], class_centre)
        self.mixing = mixing.changed(prior.get(mixing.name, {}))
        self.family = bind(family, self._of_family(self.values), self.counts, k, fixed, prior)
        """On the rows that the mixture was made with, which set the priors and the coordinates."""
        self._on_these_rows = self.family
        self.priors = {self.mixing.name: self.mixing.prior} | self.family.priors
        self._axes, self._columns = axes or {}, columns
        if axes:
            check_parameters(
                family, self.family.shapes, {name: axes[name] for name in axes if name not in self.mixing.held}
            )
        self._frames: Named = {}
        for name, frame in self.family.frames.items():
            self._frames |= {f"{name}:centre": frame.centre, f"{name}:unit": frame.unit}
        self.graph = compiled(self.family, self.mixing)
        self._hold(self.mixing.held | self.family.held)

    def _of_family(self, values: Array) -> Array:
        return values[:, : values.shape[1] - self.mixing.n_fields]

    def _of_mixing(self, values: Array) -> Array:
        return values[:, values.shape[1] - self.mixing.n_fields :]

    @cached_property
    def summaries(self) -> Summaries:
        return self.mixing.summaries(self._on_these_rows, self._of_mixing(self.values), self.counts)

    def _hold(self, fixed: Named) -> None:
        """Lay out the vector for these fixed values, which are NaN where free."""
        self._fixed, self.mixing = fixed, self.mixing.holding(fixed)
        self._inputs = self.graph.typed(self.family.inputs(fixed) | self._frames | self.mixing.inputs())
        held = self.family.held_coordinates(fixed) | self.mixing.held_coordinates()
        self._shapes = [held[name].shape for name in self.graph.variables]
        self._held = self._flat(held)
        self._free = np.flatnonzero(np.isnan(self._held))
        self._bounded = np.repeat(self.graph.bounded, [math.prod(shape) for shape in self._shapes])[self._free]

    def _flat(self, variables: Named) -> Array:
        return np.concatenate([variables[name].ravel() for name in self.graph.variables])

    def _in_blocks(self, values: Array, counts: Array) -> list[Named]:
        """The rows' inputs, in blocks small enough for the graph's temporaries to stay in the processor's cache."""
        size = max(_BLOCK_CELLS // (self.k * values.shape[1]), _FEWEST_BLOCK_ROWS) // _BUNDLE * _BUNDLE
        blocks = [slice(start, start + size) for start in range(0, len(values), size)]
        return [self.graph.typed(self._rows(values[block]) | {"counts": counts[block]}) for block in blocks]

    def _rows(self, values: Array) -> Named:
        return self.family.rows(self._of_family(values)) | self.mixing.rows(self._of_mixing(values))

    def on_rows(self, values: Array, counts: Array) -> Self:
        """The same model, priors and coordinates on other rows."""
        other = copy(self)
        other.values, other.counts = values, counts
        other._on_these_rows = self.family.on_rows(self._of_family(values), counts)
        for of_these_rows in ("_blocks", "_distinct", "summaries"):
            vars(other).pop(of_these_rows, None)
        return other

    def on_sample(self, size: int, rng: np.random.Generator) -> Self:
        rows, counts = drawn_rows(self.counts, size, rng)
        return self.on_rows(self.values[rows], counts)

    def other_starts(self, n: int, rng: np.random.Generator, is_sound: Soundness) -> Iterator[list[Array]]:
        return repeat([])

    @cached_property
    def _blocks(self) -> list[Named]:
        return self._in_blocks(self.values, self.counts)

    @cached_property
    def _distinct(self) -> Self | None:
        """On the distinct rows, which have the same totals; None if that would save little."""
        return self.on_rows(*tallied(self.values, self.counts)) if has_many_repeats(self.values) else None

    @property
    def size(self) -> int:
        return len(self._free)

    @property
    def cost(self) -> int:
        return self.k * self.values.size

    @cached_property
    def groups(self) -> Array:
        settings = [value for prior in self.priors.values() for value in prior.settings.values()]
        traits = np.hstack([value.reshape(self.k, -1) for value in (*settings, *self._fixed.values())])
        return _equal_rows(np.nan_to_num(traits, nan=np.inf))

    @property
    def labellings(self) -> Labellings:
        """Components with the same free parameters can trade them, while what is fixed stays in its place."""
        free = {name: np.isnan(held).reshape(self.k, -1).all(1) for name, held in self._fixed.items()}

        def reordered(parameters: Named, order: Array) -> Named:
            return {name: own[np.where(free[name], order, np.arange(self.k))] for name, own in parameters.items()}

        return Labellings(self.groups, _equal_rows(np.column_stack(list(free.values()))), reordered)

    @property
    def copies(self) -> Copies | None:
        return Copies(self._relabelled, self._nearest_copy) if self.family.charted else None

    def _variables(self, vector: Array) -> Named:
        state = self._held.copy()
        state[self._free] = vector
        return self._by_variable(state)

    def _by_variable(self, state: Array) -> Named:
        return shaped(state, dict(zip(self.graph.variables, self._shapes, strict=True)))

    def _relabelled(self, vector: Array, order: Array) -> Array:
        own = self._variables(vector)
        image = self.coordinates(self.labellings.reordered(self.parameters(vector), order))
        moved = {name: own[name][order] if len(own[name]) > 1 else own[name] for name in self.family.charted}
        return self._flat(self._variables(image) | moved)[self._free]

    def _nearest_copy(self, vector: Array, reference: Array) -> Array:
        variables = self._variables(vector)
        changed = self.family.nearest_copy(variables, self._variables(reference))
        return self._flat(variables | changed)[self._free] if changed else vector

    def gibbs(self) -> Gibbs | None:
        """A row that counts for a fraction cannot be allocated."""
        if not isinstance(self.mixing, ConstantMixing) or (self.counts % 1).any():
            return None
        places = self._by_variable(np.arange(len(self._held)))
        if (family := self._on_these_rows.conjugate(places, np.isnan(self._held))) is None:
            return None
        weights, free = self._inputs["held_weights"].copy(), self.mixing.free
        weights[free] = self._inputs["free_mass"]
        concentration = np.array(self.priors["weights"].settings["concentration"][free], float)
        mixing = Allocation(np.array(family.counts, float), log_or_impossible(weights), free, concentration)
        return Gibbs(family, mixing, self._held)

    @property
    def pymc_model(self) -> pm.Model:
        """An ordinary model of the same mixture, priors and rows. Each is new, and the caller's to change."""
        return model.pymc_model(
            self._on_these_rows, self.mixing, self._of_mixing(self.values), self._axes, self._columns
        )

    def pymc_model_log_likelihood(self, parameters: Named) -> float:
        """The total under `pymc_model`, which shares no arithmetic with the targets."""
        rows = self._distinct or self
        return model.log_likelihood(rows._on_these_rows, self._of_mixing(rows.values), parameters)

    def coordinates(self, parameters: Named, margin: float = TOUCHING) -> Array:
        variables = self.family.coordinates(parameters, margin) | self.mixing.coordinates(parameters, margin)
        return self._flat(variables)[self._free]

    def parameters(self, vectors: Array) -> Named:
        lead = vectors.shape[:-1]
        one_row = self._in_blocks(self.values[:1], np.ones(1))
        calls = self._results(vectors.reshape(math.prod(lead), self.size), one_row)
        by_output = zip(*(results[-len(self.graph.outputs) :] for (results,) in calls), strict=True)
        outputs = {
            name: np.reshape(draws, lead + draws[0].shape)
            for name, draws in zip(self.graph.outputs, by_output, strict=True)
        }
        of_mixing = self.mixing.parameters(outputs, self._of_mixing(self.values), self.counts)
        found = self.family.parameters(outputs | of_mixing) | of_mixing
        return {name: np.where(np.isnan(held), found[name], held) for name, held in self._fixed.items()}

    def limits(self, around: Array | None = None) -> tuple[Array, Array]:
        limit = np.where(self._bounded, _LIMIT, np.inf)
        if (reliable := self.family.reliable) is None:
            return -limit, limit
        weights = {name: np.full(own.shape, np.inf) for name, own in self.mixing.held_coordinates().items()}
        below, above = (self._flat(reach | weights)[self._free] for reach in reliable)
        if around is not None:
            below, above = np.maximum(below, -around), np.maximum(above, around)
        return -np.minimum(below, limit), np.minimum(above, limit)

    def target(self, goal: Goal) -> Target:
        buffer, (first, *others) = self._arguments(goal, self._blocks)
        call = self.graph.call
        free = self._free if self.size < len(buffer) else slice(None)

        def value_and_gradient(vector: Array) -> tuple[float, Array]:
            buffer[free] = vector
            try:
                results = call(*first)
                value, gradient = float(results[TARGET]), results[GRADIENT]
                for arguments in others:
                    results = call(*arguments)
                    value, gradient = value + float(results[TARGET]), gradient + results[GRADIENT]
            except np.linalg.LinAlgError:
                return -np.inf, np.zeros_like(vector)
            return value, gradient[free]

        return value_and_gradient

    def log_terms(self) -> Callable[[Array], Array]:
        buffer, arguments = self._arguments("likelihood", self._blocks)

        def at(vector: Array) -> Array:
            buffer[self._free] = vector
            return np.hstack([self.graph.call(*own)[LOG_TERMS] for own in arguments])

        return at

    def by_row(self, vectors: Array) -> Array:
        """The log-likelihood of one observation of each row, (vectors, rows)."""
        return np.array([_by_row(blocks) for blocks in self._results(vectors, self._blocks)])

    def log_likelihood(self, parameters: Named) -> float:
        rows = self._distinct or self
        pinned = copy(rows)
        pinned._hold(parameters)
        (blocks,) = pinned._results(np.empty((1, 0)), rows._blocks)
        return float(_by_row(blocks) @ rows.counts)

    def _arguments(
        self, goal: Goal, blocks: list[Named], *, by_row: bool = False
    ) -> tuple[Array, list[tuple[Array, ...]]]:
        """A buffer for the variables, and each block's arguments. The prior is counted with the first block alone."""
        buffer = self._held.copy()
        pieces = np.split(buffer, np.cumsum([math.prod(shape) for shape in self._shapes])[:-1])
        variables = [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        arguments = []
        for i, block in enumerate(blocks):
            bundled = not by_row and len(block["counts"]) % _BUNDLE == 0 and not np.ptp(block["counts"])
            inputs = self._inputs | block
            inputs["bundle"] = np.array(_BUNDLE if bundled else 1, np.int64)
            inputs["switches"] = np.array(SWITCHES["likelihood" if i else goal])
            arguments.append((*variables, *(inputs[name] for name in self.graph.inputs)))
        return buffer, arguments

    def _results(self, vectors: Array, blocks: list[Named]) -> Iterator[list[Any]]:
        """For each vector, each block's results."""
        buffer, arguments = self._arguments("likelihood", blocks, by_row=True)
        for vector in vectors:
            buffer[self._free] = vector
            yield [self.graph.call(*own) for own in arguments]


def _equal_rows(table: Array) -> Array:
    """A number for each row, the same for equal ones."""
    _, numbers = np.unique(table, axis=0, return_inverse=True)
    return numbers


def _by_row(blocks: list[Any]) -> Array:
    return np.concatenate([results[BY_ROW] for results in blocks])
