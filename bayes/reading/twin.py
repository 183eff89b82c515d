"""A user's model as a `Twin`: functions of one unconstrained vector, and the exact EM step."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Quadratic
from bayes.errors import ModelError
from bayes.reading.compiled import Results, compiled
from bayes.reading.frame import Frame
from bayes.reading.limits import is_linear, limits
from bayes.reading.model import UserModel
from bayes.reading.ranges import Ranges
from bayes.reading.rows import Rows
from bayes.reading.summaries import NumericalSummaries
from bayes.twin import TOUCHING, Goal, Target

_IMPOSSIBLE = -1e290  # the compiled sum puts a huge number in the place of log 0
_MOST_TERMS = 20_000  # enough to measure units on
_REACHES = (0.3, 1.0, 3.0)  # of scattered starts, in units
_ONE_IN = 6  # of the scattered starts that are asked for go to a mixture, whose groupings do more
_OFF, _ON = np.array(0.0), np.array(1.0)


class UserTwin:
    """The vector 0 is the *pooled* fit, in which all components share the rows equally.

    A model without a mixture counts as one component, whose rows are the terms of its log-likelihood.
    """

    def __init__(self, model: UserModel) -> None:
        self.model = model
        self.rows = rows = Rows.of(model)
        self.k, self.counts = rows.k, rows.counts
        self.values = np.hstack([rows.responses, rows.predictors])
        self.groups = np.arange(self.k)
        self.ranges = Ranges.of(model, model.initial)
        start = model.coordinates(model.initial)
        self.size = len(start)
        if not (np.isfinite(start).all() and np.isfinite(model.log_likelihood(model.initial))):
            raise ModelError(
                "the model's likelihood is not finite at its initial values, where the search starts; give its "
                "variables an `initval` under which every row is possible"
            )
        self._call = compiled(model, rows)
        self._none_held = np.zeros((self.k, len(self.counts)))
        self._lower, self._upper = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        self.possible = np.isfinite(self._results(start).log_terms)
        """Which components can give each row, (K, rows), as the zeros of a zero-inflated count cannot."""
        shared = self.possible / self.possible.sum(0)
        pooling = self._of_coordinates(shared * self.counts, _OFF)
        frame = Frame.at_maximum(pooling, self._terms(shared), start, is_linear(model, start))
        self._lower, self._upper = limits(model, self.ranges, pooling, start, frame.centre)
        self.frame = replace(frame, centre=np.clip(frame.centre, self._lower, self._upper))
        self.pooled = self.parameters(np.zeros(self.size))

    @property
    def cost(self) -> int:
        return self.k * len(self.counts) * max(self.values.shape[1], 1)

    @cached_property
    def summaries(self) -> NumericalSummaries:
        return NumericalSummaries(self)

    def on_sample(self, size: int, rng: np.random.Generator) -> Self:
        """The rows are part of the model's graph, so all are kept."""
        return self

    def scattered(self, n: int, rng: np.random.Generator) -> list[Array]:
        """Around the pooled fit, along the frame's axes and along the model's own in turn."""
        wanted = n if self.k == 1 else n // _ONE_IN
        vectors = [rng.choice(_REACHES) * rng.standard_normal(self.size) for _ in range(wanted)]
        vectors[::2] = [self.own_axes @ vector for vector in vectors[::2]]
        return vectors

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
        each = [self.parameters(vector) for vector in vectors]
        return {name: np.array([values[name] for values in each]) for name in each[0]}

    def limits(self, around: Array | None = None) -> tuple[Array, Array]:
        """None that an ascent need know: they lie across the vector's axes, and the targets keep to them."""
        return np.full(self.size, -np.inf), np.full(self.size, np.inf)

    def target(self, goal: Goal) -> Target:
        if goal == "likelihood":
            return self._framed(self._of_coordinates(self._none_held, _ON))
        call, none_held, jacobian = self._call, self._none_held, _ON if goal == "posterior" else _OFF

        def with_prior(coordinates: Array) -> tuple[float, Array]:
            value, gradient, log_prior, gradient_of_prior, *_ = call(coordinates, none_held, _ON, jacobian)
            return float(value + log_prior), gradient + gradient_of_prior

        return self._framed(with_prior, limited=goal == "map")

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

    @np.errstate(all="ignore")
    def responsibilities(self, vector: Array) -> Array:
        return softmax(self.log_terms()(vector), axis=0)

    def by_row(self, vectors: Array, rows: Array | slice = slice(None)) -> Array:
        """The log-likelihood of one observation of each of these rows, (vectors, rows)."""
        log_terms = self.log_terms()
        return np.logaddexp.reduce([log_terms(vector)[:, rows] for vector in vectors], axis=1)

    def log_likelihood(self, parameters: Named) -> float:
        """By the model's own logp, which shares no arithmetic with the targets."""
        return self.model.log_likelihood(parameters)

    def _placed(self, vector: Array) -> Array:
        return np.clip(self.frame.centre + self.frame.axes @ vector, self._lower, self._upper)

    def _results(self, coordinates: Array) -> Results:
        try:
            return Results(*self._call(coordinates, self._none_held, _ON, _OFF))
        except np.linalg.LinAlgError:
            nothing = np.full(self.size, np.nan)
            return Results(nothing[0], nothing, nothing[0], nothing, self._none_held + np.nan, nothing[:1])

    def _of_coordinates(self, held: Array, mixed: Array) -> Target:
        call = self._call

        def value_and_gradient(coordinates: Array) -> tuple[float, Array]:
            try:
                value, gradient, *_ = call(coordinates, held, mixed, _OFF)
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
