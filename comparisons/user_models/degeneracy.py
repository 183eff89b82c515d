"""The rule that tells a real maximum from a collapsed or spurious one, for components of any distribution.

A component's *thinness* is exp(-2 g), where g is how much higher its mean log-density is on its own rows than the
pooled fit's is on all. For a normal, that is its variance over the pooled one. How many rows it can sit on exactly
is found by trying.

A density's height also depends on where its rows lie, as a lognormal's does. So a small component is as thin, too, as
its log-density is more sharply curved in some parameter than the pooled fit's. For a normal that is the same number.
"""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

import bayes
from comparisons.labels.modelled.guesses import Influence
from em import Array, Degeneracy, Kind, Parameters, clumps, resolution_of

_SHRINKS = 1e-2  # a component that gets this thin on a single row has a scale of its own
_ONE_VALUE = 1.001  # values; under one row in 2,000 is then on another
_SHRINKING_ITERATIONS = 300  # enough to follow a spike for some powers of ten
_REFITTING_STEPS = 3  # the other components have only a few rows to take in
_DIFFERENCE, _LEAST_CURVATURE = 1e-3, 0.05  # in units, along which a parameter that acts has a curvature near 1
_ALL_BUT_EMPTY = 1e-3  # rows; nothing then holds the component in place, and it gains nothing


class DegeneracyRule:
    """`generic` are values at which every variable acts."""

    def __init__(self, twin: bayes.UserTwin, generic: Parameters) -> None:
        self._twin, self._model, self._generic = twin, twin.model, generic
        self._exact_rows: dict[int, int] = {}
        self.spurious: list[tuple[float, Degeneracy]] = []
        """The log-likelihood of each point that was rejected though it had not collapsed, and why."""

    @np.errstate(all="ignore")
    def of(self, values: Parameters) -> Degeneracy | None:
        """Why an optimum, or a point on the way to one, is degenerate."""
        twin = self._twin
        vector = twin.coordinates(values)
        log_terms = twin.log_terms()(vector)
        if not np.isfinite(log_terms.max(0)).all():  # where the rows are continuous, for a singular covariance
            return Degeneracy(Kind.IMPOSSIBLE if twin.rows.discrete else Kind.UNBOUNDED, 0, 0)
        if twin.rows.discrete:
            return None
        held = softmax(log_terms, axis=0) * twin.counts
        log_density = twin.log_density(vector)
        for component, thinness in enumerate(self._thinness(held, log_density)):
            if kind := self._fault(component, values, held, log_density, thinness):
                reason = Degeneracy(kind, component, float(held[component].sum()))
                if kind is not Kind.COLLAPSED:
                    self.spurious.append((float(logsumexp(log_terms, axis=0) @ twin.counts), reason))
                return reason
        return None

    @np.errstate(all="ignore")
    def ahead(self, values: Parameters) -> Degeneracy | None:
        """The same for values from anywhere. A spike that a ridge or a bound held open closes in one exact step."""
        twin = self._twin
        if twin.loses_a_spike(values):
            log_terms = self._model.unchecked_log_terms(values)
            component = int(log_terms.max(1).argmax())
            return Degeneracy(Kind.COLLAPSED, component, float(softmax(log_terms, axis=0)[component] @ twin.counts))
        reason = self.of(values)
        if twin.rows.discrete or (reason and reason.kind in (Kind.IMPOSSIBLE, Kind.UNBOUNDED, Kind.COLLAPSED)):
            return reason
        vector = twin.coordinates(values)
        responsibilities = twin.responsibilities(vector)
        end = twin.m_step(responsibilities, vector)
        if end.converged:
            return reason
        held = responsibilities * twin.counts
        thinness = np.nan_to_num(self._thinness(held, twin.log_density(end.vector)), nan=1)
        if thinness.min() > clumps.NOISE:
            return reason
        return Degeneracy(Kind.COLLAPSED, int(thinness.argmin()), float(held[thinness.argmin()].sum()))

    def rests_on_few_rows(self, better: Parameters, estimate: Parameters) -> bool:
        """Whether it has more small components, or more with fewer rows than parameters."""
        return not self._twin.rows.discrete and bool((self._n_small(better) > self._n_small(estimate)).any())

    def _n_small(self, values: Parameters) -> Array:
        twin = self._twin
        sizes = twin.responsibilities(twin.coordinates(values)) @ twin.counts
        return np.sum([clumps.is_small(sizes, twin.rows.responses.shape[1]), sizes < self._n_parameters + 1], axis=1)

    def _fault(
        self, component: int, values: Parameters, held: Array, log_density: Array, thinness: float
    ) -> Kind | None:
        own, m = held[component], held[component].sum()
        unresolved = _mean(own, log_density[component]) > self._highest_log_density
        most_rows = max(self._n_parameters[component] - 1, 1)
        if _ALL_BUT_EMPTY <= m < clumps.FEW_ROWS * most_rows:
            thinness = min(thinness, self._bluntness(component, values, held))
        suspect = unresolved or thinness < clumps.THIN or clumps.may_be_chance(m, most_rows, np.array(thinness))
        if m < _ALL_BUT_EMPTY or not suspect or not (d := self._rows_to_sit_on(component)):
            return None
        columns = self._twin.rows.responses.T
        on_one_value = any(clumps.n_values(column, own) < _ONE_VALUE for column in columns)
        on_noise = thinness < clumps.NOISE and any(clumps.has_few_values(column, own) for column in columns)
        has_few_rows = round(m) <= clumps.twice_the_fewest(len(columns)) + max(d - len(columns), 0)
        if on_one_value or on_noise or has_few_rows:
            # In several columns `thinness` is a ratio of volumes, and says little of the narrowest direction.
            narrowest = thinness if len(columns) == 1 else self._bluntness(component, values, held)
            if narrowest < clumps.THIN:
                return Kind.COLLAPSED if on_one_value or on_noise or round(m) <= d else Kind.THIN
        may_be_chance = clumps.may_be_chance(m, d, np.array(thinness))
        if (may_be_chance or unresolved) and self._is_chance(component, values, m, d):
            return Kind.CHANCE if may_be_chance else Kind.UNRESOLVED
        return None

    def _is_chance(self, component: int, values: Parameters, m: Array, d: int) -> bool:
        twin = self._twin
        others = np.arange(twin.k) != component
        without = values
        for _ in range(_REFITTING_STEPS):
            log_terms = np.where(others[:, None], twin.log_terms()(twin.coordinates(without)), -np.inf)
            without = twin.summaries.sharp(softmax(log_terms, axis=0), without)
        with_it = logsumexp(self._resolved(values), axis=0)
        gain = (with_it - logsumexp(self._resolved(without)[others], axis=0)) @ twin.counts
        return bool(clumps.is_chance(gain, m, d, twin.rows.n_observations, self._n_parameters[component]))

    def _resolved(self, values: Parameters) -> Array:
        """log(weight × density), with no density higher than the data's resolution can show."""
        twin, vector = self._twin, self._twin.coordinates(values)
        return twin.log_terms()(vector) - np.maximum(twin.log_density(vector) - self._highest_log_density, 0)

    def _thinness(self, held: Array, log_density: Array) -> Array:
        pooled = _mean(self._twin.possible * self._twin.counts, self._pooled_log_density)
        return np.exp(-2 * (_mean(held, log_density) - pooled))

    def _bluntness(self, component: int, values: Parameters, held: Array) -> float:
        """The least ratio, over the parameters, of the pooled fit's curvature to the component's."""
        pooled = self._pooled_curvatures[:, component]
        own = self._curvatures(self._twin.coordinates(values), held)[:, component]
        return float(np.min(pooled / np.nan_to_num(own, nan=np.inf), where=pooled > _LEAST_CURVATURE, initial=1))

    def _curvatures(self, vector: Array, held: Array) -> Array:
        """Of each component's mean log-density along each of the model's coordinates, in units: (coordinates, K)."""
        twin = self._twin
        level = twin.log_density(vector)
        bends = (
            twin.log_density(vector + step) - 2 * level + twin.log_density(vector - step)
            for step in _DIFFERENCE * twin.own_axes.T
        )
        return np.abs([_mean(held, bend) for bend in bends]) / _DIFFERENCE**2

    @cached_property
    def _pooled_curvatures(self) -> Array:
        return self._curvatures(np.zeros(self._twin.size), self._twin.possible * self._twin.counts)

    def _rows_to_sit_on(self, component: int) -> int:
        """One for a normal, two for a line, D for a full covariance; none if the scale is shared or fixed."""
        if component not in self._exact_rows:
            twin = self._twin
            _, distinct = np.unique(twin.rows.responses[:, 0], return_index=True)
            rows = np.random.default_rng(0).permutation(distinct[twin.possible[component, distinct]])
            d = int(self._thinness_on(component, self._pooled_log_density[component].argmax(keepdims=True)) < _SHRINKS)
            while 0 < d < self._n_parameters[component] and self._thinness_on(component, rows[: d + 1]) < clumps.NOISE:
                d += 1
            self._exact_rows[component] = d
        return self._exact_rows[component]

    def _thinness_on(self, component: int, rows: Array) -> float:
        """Against the pooled fit on the same rows, once the component has those alone."""
        twin = self._twin
        responsibilities = twin.possible.astype(float)
        responsibilities[component] = 0
        responsibilities[:, rows] = np.eye(twin.k)[:, [component]]
        responsibilities /= np.maximum(responsibilities.sum(0), 1)
        responsibilities[component] *= twin.rows.n_observations / twin.counts[rows].sum()  # so that they are felt
        ascent = bayes.Ascent.unlimited(twin.expected(responsibilities))
        end = ascent.run(np.zeros(twin.size), iterations=_SHRINKING_ITERATIONS).vector
        rise = twin.log_density(end) - self._pooled_log_density
        return float(np.exp(-2 * rise[component, rows].mean()))

    @cached_property
    def _pooled_log_density(self) -> Array:
        return self._twin.log_density(np.zeros(self._twin.size))

    @cached_property
    def _highest_log_density(self) -> float:
        rows = self._twin.rows
        return clumps.highest_log_density(np.array([resolution_of(own, rows.counts).step for own in rows.responses.T]))

    @cached_property
    def _n_parameters(self) -> Array:
        """How many entries act on each component's density and on no other."""
        acts = np.vstack(list(Influence.of(self._model, self._generic).on_density.values()))
        return acts[acts.sum(1) == 1].sum(0)


def _mean(held: Array, log_density: Array) -> Array:
    return np.sum(held * log_density, axis=-1, where=held > 0) / held.sum(-1)
