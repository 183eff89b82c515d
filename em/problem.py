"""A model with its data, and what can be asked of it at any point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.data import cells
from em.data.reading import Usage, blank_rows, condensed, informative
from em.data.rows import Data, Source
from em.engine.loop import Run, Settings, climb
from em.engine.mean_weights import with_mean_weights
from em.engine.neutral import neutral_point
from em.engine.passes import e_step
from em.engine.scales import scales
from em.engine.step import Step, log_likelihood, m_step, step
from em.errors import InputError
from em.families import is_built_in
from em.inference import collapses, degeneracy, matching, redundancy
from em.inference.degeneracy import Degeneracy, Kind
from em.inference.sizes import effective_rows
from em.model.family import Family
from em.model.mixture import Model
from em.model.priors import Prior
from em.model.product import Product
from em.phrases import option
from em.search import outliers
from em.search.stages import Search, search
from em.search.starts import Starts

_SAMPLE_ROWS = 50_000  # enough to tell components apart, and a pass over them takes under a millisecond
_START_ROWS = 2000  # enough to place components on the data
_VANISHING = 1e-9  # of a density's peak; its logarithm would hardly come that near to 0 without passing it


@dataclass(frozen=True)
class Problem:
    """`rows` is the input row for row (None for a Dask array); `data` has the same likelihood in fewer rows.

    A `point` is (K, width). `points` may have any batch axes in front, which the result then has too.
    """

    model: Model
    data: Source
    rows: Data | None
    usage: Usage

    @classmethod
    def of_rows(cls, model: Model, rows: Data) -> "Problem":
        """For rows that are already encoded, such as simulated ones. `checked` refuses those that a user's would be."""
        data, usage = condensed(model.family, rows, {})
        return cls(model, data, rows, usage)

    def with_model(self, family: Family, k: int, fixed: Any = None) -> "Problem":
        """The same rows under another model; `family` is already bound to the columns."""
        model = Model(family, limits.whole_number("K", k, 1, limits.COMPONENTS), mixing=self.model.mixing)
        problem = replace(self, model=model).checked()
        return problem if fixed is None else replace(problem, model=model.holding(fixed))

    def prior(self, changes: Any = None) -> Prior:
        """The default prior with a user's changes, such as {"weights": {"concentration": 4}}."""
        model = self.model
        defaults = model.mixing.priors() | model.family.priors(self._rows_at_hand, model.k)
        return Prior({name: distribution.repeated(model.k) for name, distribution in defaults.items()}).changed(changes)

    def for_map(self, changes: Any = None) -> "Problem":
        """The problem of the posterior's mode under that prior."""
        if not is_built_in(family := self.model.family):
            raise InputError(
                f"EM for the MAP needs a built-in family, and {family.name} is not one; its twin finds the MAP"
            )
        return replace(self, model=replace(self.model, prior=self.prior(changes).with_a_mode()))

    def checked(self) -> "Problem":
        """This problem, unless its rows cannot be fitted."""
        family, k = self.model.family, self.model.k
        rows = self._rows_at_hand
        family.check(rows)
        if rows.size < k and not family.discrete:
            raise InputError(f"{k} components need at least {k} distinct rows, and there are {rows.size}")
        if self.usage.n_observations < k:
            raise InputError(f"{k} components need at least {k} rows, and there are {self.usage.n_observations:.0f}")
        if isinstance(family, Product):
            for factor in family.factors:
                given = self.rows and Data(factor.values(self.rows.values), self.rows.counts)
                _refuse_rows_outside_the_support(factor.family, factor.rows(self.sample), given)
        else:
            _refuse_rows_outside_the_support(family, self.sample, self.rows)
        return self

    # Rows

    @property
    def _rows_at_hand(self) -> Data:
        return self.data if isinstance(self.data, Data) else self.sample

    @property
    def given_rows(self) -> Data:
        return _in_memory(self.rows)

    @property
    def informative_rows(self) -> Data:
        """The given rows that are neither wholly blank nor counted zero times, with none merged."""
        return informative(self.model.family, self.given_rows)

    @property
    def in_memory(self) -> Data:
        return _in_memory(self.data)

    @cached_property
    def sample(self) -> Data:
        """The data, or a fixed sample when it is large."""
        return self.data.sample(_SAMPLE_ROWS, np.random.default_rng(0))

    # The likelihood

    def log_likelihood(self, points: Array) -> Array:
        """The total over all the observations."""
        return log_likelihood(self.model, self.data, _as_batch(points)).reshape(points.shape[:-2])[()]

    def objective(self, points: Array) -> Array:
        """What EM climbs: the log-likelihood, plus the log prior if the model has one."""
        return self.log_likelihood(points) + self.model.log_prior(points)

    def log_density(self, points: Array, rows: Data | None = None) -> Array:
        """Each component's, (..., K, rows), by default at the rows `in_memory`."""
        with np.errstate(all="ignore"):
            return self.model.family.block_log_density(self.model.unpack(points), (rows or self.in_memory).block())

    @np.errstate(divide="ignore")
    def log_weights(self, points: Array) -> Array:
        """(..., K, rows) at the rows `in_memory`, or (..., K, 1) if all have the same."""
        return self.model.mixing.log_weights(self.model.unpack(points), self.in_memory.block())

    def with_mean_weights(self, points: Array) -> Array:
        """With predictors of membership, `weights` are the mean of the rows' own."""
        return with_mean_weights(self.model, self.data, points)

    def responsibilities(self, points: Array, rows: Data | None = None) -> Array:
        """(..., K, rows), by default of the rows `in_memory`."""
        return e_step(self.model, self.model.unpack(points), (rows or self.in_memory).block())[0]

    def by_row(self, points: Array, rows: Data) -> Array:
        """The log-likelihood of one observation of each row, (..., rows)."""
        return e_step(self.model, self.model.unpack(points), rows.block())[1]

    # EM

    def step(self, points: Array) -> Step:
        """One plain EM step from each point."""
        found = step(self.model, self.data, _as_batch(points))
        return Step(
            log_likelihood=found.log_likelihood.reshape(points.shape[:-2])[()],
            objective=found.objective.reshape(points.shape[:-2])[()],
            after=found.after.reshape(points.shape),
            score=found.score.reshape(points.shape),
        )

    def gain_of_a_step(self, point: Array) -> float:
        """In the objective; 0 if that is not finite."""
        first = self.step(point)
        gain = float(self.objective(first.after) - first.objective)
        return gain if np.isfinite(gain) else 0.0

    def m_step(self, point: Array, responsibilities: Array, rows: Data | None = None) -> Array:
        """On responsibilities, (K, rows), by default of the rows `in_memory`. `point` fills in blank cells."""
        return m_step(self.model, rows or self.in_memory, point[None], responsibilities[None])[0]

    def climb(self, start: Array, settings: Settings = Settings()) -> Run:
        """One run of EM."""
        return climb(self.model, self.data, start, settings)

    def search(
        self, rng: np.random.Generator, settings: Settings = Settings(), known: Sequence[tuple[Model, Array]] = ()
    ) -> Search:
        """For the highest maximum that is not degenerate. `known` are those of tighter structures."""
        return search(self.model, self.data, rng, settings, known)

    @cached_property
    def neutral(self) -> Array:
        """K copies of one broad component on the data's scale, with the fixed values in place."""
        return neutral_point(self.model, self.sample)

    def random_starts(self, n: int, rng: np.random.Generator) -> Array:
        """(n, K, width)."""
        return Starts(self.model, self.sample.sample(_START_ROWS, rng), rng).fresh(n)

    # What kind of point it is

    def degeneracy(self, point: Array, *, collapsed: bool = False) -> Degeneracy | None:
        """Why a maximum is degenerate. `collapsed` says that the run which ended there lost its likelihood."""
        return degeneracy.of_each(self.model, self.data, point[None], np.array([collapsed]))[0]

    def degeneracy_ahead(self, point: Array) -> Degeneracy | None:
        """The same for a point from anywhere. A spike that a ridge or a bound held open closes in a few EM steps."""
        return degeneracy.ahead_of(self.model, self.data, point)

    def has_collapsed(self, point: Array) -> bool:
        """Whether a point from anywhere is a spike, rather than sound or only spurious."""
        reason = self.degeneracy_ahead(point)
        return reason is not None and reason.kind is Kind.COLLAPSED

    def explanation(self, point: Array, reason: Degeneracy) -> str:
        """A sentence on what in the data makes a point degenerate, where that can be found, and one of advice."""
        family = self.model.family
        can_map = is_built_in(family) and not self.model.prior and reason.kind is not Kind.IMPOSSIBLE
        of_map = f" A prior keeps components from collapsing: {option('map')} fits the MAP." if can_map else ""
        if why := family.why_too_few_rows(self.model.k, self._rows_at_hand):
            return why + of_map
        advice = "a smaller K or a tied covariance" if family.tighter else "a smaller K"
        cause = self.cause_in_the_data(point, reason)
        return (f"{cause} Otherwise, try {advice}." if cause else f"Try {advice}.") + of_map

    def cause_in_the_data(self, point: Array, reason: Degeneracy) -> str | None:
        """The outliers or the ties that a degenerate component holds, with what to do about them."""
        rows = self.rows or self.sample
        return collapses.cause_in_the_data(self.model, rows, point, reason, numbered=self.rows is not None)

    def small_components(self, point: Array) -> Array:
        """Which have so few rows that chance could have made them, (K,)."""
        return degeneracy.is_small(self.model, effective_rows(self.model, self.data, point[None])[0])

    def has_alike_components(self, point: Array) -> bool:
        """Whether two are so nearly the same that EM parts them only slowly."""
        return redundancy.has_alike_components(redundancy.held_at(self.model, self.sample, point))

    def is_redundant(self, point: Array) -> bool:
        """Whether a component is empty, or equal to another."""
        return redundancy.is_redundant(redundancy.held_at(self.model, self.sample, point))

    def has_outliers(self, point: Array) -> bool:
        return outliers.has_outliers(self.model, self.sample, point)

    def scales(self, point: Array) -> Array:
        """The size against which a difference in each entry is measured: a mean's sd, a rate's own size, and so on."""
        return scales(self.model, self.sample, point)

    # Which component is which

    def match(self, reference: Array, other: Array, groups: Array | None = None) -> Array:
        """The permutation such that `other[permutation]` shares the rows out most like `reference`.

        A component moves only within its group, by default that of the fixed values.
        """
        return matching.match(self.model, self.sample, reference, other, groups)


@np.errstate(all="ignore")
def _refuse_rows_outside_the_support(family: Family, sample: Data, given: Data | None) -> None:
    """Where the family does not state its support, its density shows it."""
    if family.neutral(sample) is not None:
        return
    model, rows = Model(family, 1), given or sample
    log_density = family.block_log_density(model.unpack(neutral_point(model, sample)), rows.block())[0]
    outside = ~np.isfinite(log_density) & ~blank_rows(family, rows.values) & (rows.multiplicities > 0)
    if outside.any():
        row = int(outside.argmax())
        problem = f"{cells.spelled(rows.values[0, row])!r} has no finite density in the {family.name} family"
        raise InputError(problem, row if given else None, family.columns[0])
    if 0 <= np.nanmin(log_density) < _VANISHING * np.nanmax(log_density):
        raise InputError(f"the log_density of {family.name} falls to 0 and never below; it must give the logarithm")


def _as_batch(points: Array) -> Array:
    return points.reshape(-1, *points.shape[-2:])


def _in_memory(rows: Source | None) -> Data:
    if not isinstance(rows, Data):
        raise InputError("this needs the rows in memory, not a Dask array")
    return rows
