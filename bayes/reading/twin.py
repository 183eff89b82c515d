"""A user's model as a `Twin`: functions of one unconstrained vector, and the exact EM step."""

from collections.abc import Callable, Collection, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import Self

import numpy as np
from scipy.special import softmax

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Quadratic
from bayes.errors import ModelError
from bayes.named import stacked
from bayes.reading.compiled import Compiled, Results, compiled
from bayes.reading.frame import Frame
from bayes.reading.guide import guided_starts, has_gaussian_guide, relies_on_guide
from bayes.reading.limits import active_range, is_linear, limits
from bayes.reading.model import UserModel
from bayes.reading.ranges import Ranges
from bayes.reading.rows import Rows
from bayes.reading.summaries import NumericalSummaries
from bayes.samples import drawn_rows
from bayes.twin import TOUCHING, Goal, Soundness, Target

_IMPOSSIBLE = -1e290  # the compiled sum puts a huge number in the place of log 0
_SPIKE = 1.0  # far more than rounding adds to a log-likelihood, and far less than such a spike
_MOST_TERMS = 20_000  # enough to measure units on
_REACHES = (0.3, 1.0, 3.0)  # of scattered starts, in units
_FAR_REACHES = (10.0, 30.0, 100.0)  # without a mixture, the pooled fit is itself at one of the maxima
_ONE_IN = 6  # of the scattered starts that are asked for go to a mixture, whose groupings do more
_UNGUIDED_ROUNDS = 2  # as many as an easy search takes
_CARRYING_RUNS, _CARRYING_ITERATIONS = 2, 100  # bounded, since an ascent into a spike would not end
_COST_A_CELL = 4  # of a density in PyMC's own words, against one that was written for speed
_SMALL_COST = 5000  # a gradient then takes about as long as the Python around it
_OFF, _ON = np.array(0.0), np.array(1.0)


class UserTwin:
    """The vector 0 is the *pooled* fit, in which all components share the rows equally.

    An entry that runs to an end of its range in that fit keeps its initial value.

    A model without a mixture counts as one component, whose rows are the terms of its log-likelihood.
    """

    def __init__(self, model: UserModel) -> None:
        self.model = model
        rows = Rows.of(model)
        self.k = rows.k
        self.groups = np.arange(self.k)
        self.ranges = Ranges.of(model, model.initial)
        start = model.coordinates(model.initial)
        self.size = len(start)
        if not (np.isfinite(start).all() and np.isfinite(model.log_likelihood(model.initial))):
            raise ModelError(
                "the model's likelihood is not finite at its initial values, where the search starts; give its "
                "variables an `initval` under which every row is possible"
            )
        self._take(rows, compiled(model, rows))
        self._lower, self._upper = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        self.possible = np.isfinite(self._results(start).log_terms)
        """Which components can give each row, (K, rows), as the zeros of a zero-inflated count cannot."""
        some = self.on_sample(_MOST_TERMS, np.random.default_rng(0)) if len(self.counts) > _MOST_TERMS else self
        shared = some.possible / some.possible.sum(0)
        pooling = some._of_coordinates(shared * some.counts, _OFF)
        terms, linear = some._terms(shared), is_linear(model, start)
        frame = Frame.at_maximum(pooling, terms, start, linear)
        self._active = least, greatest = active_range(model, self.ranges, terms, start, frame.centre)
        if (idle := (frame.centre < least) | (frame.centre > greatest)).any():
            frame = replace(frame, centre=np.where(idle, start, frame.centre)).measured(terms, linear)
        self.frame = frame
        self._lower, self._upper = limits(model, self.ranges, pooling, start, frame.centre)
        self.pooled = self.parameters(np.zeros(self.size))

    def _take(self, rows: Rows, graph: Compiled) -> None:
        self.rows, self.counts, self._graph = rows, rows.counts, graph
        self.values = np.hstack([rows.responses, rows.predictors])
        self.summaries = NumericalSummaries(self)
        self._none_held = np.zeros((self.k, len(self.counts)))

    @property
    def cost(self) -> int:
        return self.k * len(self.counts) * (_COST_A_CELL * self.rows.responses.shape[1] + self.values.shape[1] + 1)

    @property
    def share_of_starts(self) -> float:
        """Where a guide finds most optima, the groupings get only as much work as on a small model."""
        return min(1.0, _SMALL_COST / self.cost) if relies_on_guide(self.rows) else 1.0

    def on_sample(self, size: int, rng: np.random.Generator) -> Self:
        if not self._graph.row_inputs:
            return self
        chosen, counts = drawn_rows(self.counts, size, rng)
        other = copy(self)
        other._take(self.rows.some(chosen, counts), self._graph.on_rows(chosen, counts))
        other.possible = self.possible[:, chosen]
        return other

    def other_starts(self, n: int, rng: np.random.Generator, is_sound: Soundness) -> Iterator[list[Array]]:
        """Points around the pooled fit, and a guide's optima. A guide must be compiled, so most models wait for it."""
        guided = guided_starts(self.rows, partial(self.carried, is_sound=is_sound), rng)
        for done in count():
            if relies_on_guide(self.rows) or (has_gaussian_guide(self.rows) and done >= _UNGUIDED_ROUNDS):
                yield next(guided)
            else:
                yield self._scattered(n if self.k == 1 else n // _ONE_IN, rng)

    def _scattered(self, n: int, rng: np.random.Generator) -> list[Array]:
        """Along the frame's axes and the model's own in turn."""
        reaches = _REACHES + _FAR_REACHES if self.k == 1 else _REACHES
        vectors = [rng.choice(reaches) * rng.standard_normal(self.size) for _ in range(n)]
        vectors[::2] = [self.own_axes @ vector for vector in vectors[::2]]
        return vectors

    def carried(self, grouping: Array, is_sound: Soundness) -> Array | None:
        """Where another model's responsibilities lead in this one; None if that is degenerate.

        The M-step's curvature suits the ascent better than the frame does, where a group is thin.
        """
        of_q = Ascent.unlimited(self.expected(grouping * self.possible))
        start = self.coordinates(self.summaries.rough(grouping))
        for _ in range(_CARRYING_RUNS):
            scale = of_q.quadratic(start).scale
            start = of_q.run(start, scale, _CARRYING_ITERATIONS).vector
            if not is_sound(self.parameters(start)):
                return None
        end = Ascent.of(self, "likelihood").run(start, scale, _CARRYING_ITERATIONS).vector
        return end if is_sound(self.parameters(end)) else None

    def coordinates(self, parameters: Named, margin: float = TOUCHING) -> Array:
        values = self.ranges.off_bounds(parameters, self.pooled)
        if margin > TOUCHING:
            values = self.ranges.inside(values, self.pooled, margin)
        own = np.clip(self.model.coordinates(values), self._lower, self._upper)
        return self.own_axes @ ((own - self.frame.centre) / self.frame.units)

    @cached_property
    def own_axes(self) -> Array:
        """Its columns are the moves of the vector that change one of the model's own coordinates by one unit."""
        return np.linalg.inv(self.frame.axes / self.frame.units[:, None])

    def parameters(self, vectors: Array) -> Named:
        if vectors.ndim == 1:
            return self.model.values(self._placed(vectors))
        return stacked([self.parameters(vector) for vector in vectors])

    def active_parameters(self, vector: Array) -> Named:
        """The same for a start, with no entry so far out that it no longer acts."""
        return self.model.values(np.clip(self._placed(vector), *self._active))

    def limits(self, around: Array | None = None) -> tuple[Array, Array]:
        """None that an ascent need know: they lie across the vector's axes, and the targets keep to them."""
        return np.full(self.size, -np.inf), np.full(self.size, np.inf)

    def target(self, goal: Goal) -> Target:
        if goal == "likelihood":
            return self._framed(self._of_coordinates(self._none_held, _ON))
        call = self._graph.call
        arguments = self._none_held, _ON, _ON if goal == "posterior" else _OFF, *self._graph.data

        def with_prior(coordinates: Array) -> tuple[float, Array]:
            value, gradient, log_prior, gradient_of_prior, *_ = call(coordinates, *arguments)
            return float(value + log_prior), gradient + gradient_of_prior

        return self._framed(with_prior, limited=goal == "map")

    @property
    def copies(self) -> None:
        return None

    def gibbs(self) -> None:
        return None

    def expected(self, responsibilities: Array) -> Target:
        """Q: the log-likelihood of the rows and their components, averaged over these responsibilities, (K, rows)."""
        return self._framed(self._of_coordinates(np.ascontiguousarray(responsibilities * self.counts), _OFF))

    def m_step(self, responsibilities: Array, start: Array) -> Quadratic:
        """The maximum of Q that a start leads to."""
        ascent = Ascent.unlimited(self.expected(responsibilities))
        return ascent.polished(ascent.converge(start))

    def gain_of(self, names: Collection[str], responsibilities: Array, start: Array) -> float:
        """How much Q can gain by these variables alone."""
        ascent = Ascent.unlimited(self.expected(responsibilities))
        axes = self.own_axes * np.isin(self.model.owners, list(names))
        return max(ascent.run(start, axes).value - ascent.target(start)[0], 0.0)

    def log_terms(self) -> Callable[[Array], Array]:
        return lambda vector: self._results(self._placed(vector)).log_terms

    def log_density(self, vector: Array) -> Array:
        """(K, rows)."""
        return self._results(self._placed(vector)).log_density

    @np.errstate(all="ignore")
    def responsibilities(self, vector: Array) -> Array:
        return softmax(self.log_terms()(vector), axis=0)

    def by_row(self, vectors: Array, rows: Array | slice = slice(None)) -> Array:
        """The log-likelihood of one observation of each of these rows, (vectors, rows)."""
        log_terms = self.log_terms()
        return np.logaddexp.reduce([log_terms(vector)[:, rows] for vector in vectors], axis=1)

    @property
    def has_other_terms(self) -> bool:
        """Whether the log-likelihood has more to it than the rows."""
        return bool(len(self._results(self.frame.centre).other_terms))

    def log_likelihood(self, parameters: Named) -> float:
        """By the model's own logp, which shares no arithmetic with the targets."""
        return self.model.log_likelihood(parameters)

    def loses_a_spike(self, parameters: Named) -> bool:
        """Whether they owe their likelihood to a spike so narrow that their vector, by its rounding, misses the row."""
        if self.rows.discrete or (self.model.coordinates(parameters) > self._upper).any():
            return False
        value, _ = self.target("likelihood")(self.coordinates(parameters))
        return self.log_likelihood(parameters) > value + _SPIKE

    def _placed(self, vector: Array) -> Array:
        return np.clip(self.frame.centre + self.frame.axes @ vector, self._lower, self._upper)

    def _results(self, coordinates: Array) -> Results:
        try:
            return Results(*self._graph.call(coordinates, self._none_held, _ON, _OFF, *self._graph.data))
        except np.linalg.LinAlgError:
            at_initial = self._results(self.model.coordinates(self.model.initial))
            return Results(*(np.full_like(own, np.nan) for own in at_initial))

    def _of_coordinates(self, held: Array, mixed: Array) -> Target:
        call, arguments = self._graph.call, (held, mixed, _OFF, *self._graph.data)

        def value_and_gradient(coordinates: Array) -> tuple[float, Array]:
            try:
                value, gradient, *_ = call(coordinates, *arguments)
            except np.linalg.LinAlgError:
                return -np.inf, np.zeros_like(coordinates)
            return (float(value) if value > _IMPOSSIBLE else -np.inf), gradient

        return value_and_gradient

    def _framed(self, target: Target, *, limited: bool = True) -> Target:
        centre, axes, lower, upper = self.frame.centre, self.frame.axes, self._lower, self._upper

        def of_vector(vector: Array) -> tuple[float, Array]:
            wanted = centre + axes.dot(vector)
            coordinates = np.minimum(np.maximum(wanted, lower), upper) if limited else wanted
            try:
                value, gradient = target(coordinates)
            except np.linalg.LinAlgError:
                return -np.inf, np.zeros_like(vector)
            return value, (gradient * (coordinates == wanted)).dot(axes)

        return of_vector

    def _terms(self, responsibilities: Array) -> Callable[[Array], Array]:
        held = np.flatnonzero(responsibilities)
        held = held[:: 1 + len(held) // _MOST_TERMS]
        shares = (responsibilities * self.counts).flat[held]
        roots = np.sqrt(shares / shares.sum())

        def terms(coordinates: Array) -> Array:
            results = self._results(coordinates)
            others = results.other_terms / np.sqrt(len(results.other_terms) or 1)
            return np.concatenate([results.log_terms.flat[held] * roots, others])

        return terms
