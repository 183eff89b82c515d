"""A model with its data, and what can be asked of it at any point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.data.reading import Usage, condensed
from em.data.reading import bind as bind  # TRANSITIONAL
from em.data.reading import informative as informative  # TRANSITIONAL
from em.data.rows import Data, Source
from em.engine import step as engine
from em.engine.loop import Run, Settings, climb
from em.errors import InputError
from em.inference import anatomy, collapses, degeneracy, matching
from em.inference.degeneracy import Degeneracy
from em.model.family import Family
from em.model.mixture import Model
from em.search import outliers
from em.search.stages import Search, search
from em.search.starts import Starts, neutral_point

_SAMPLE_ROWS = 50_000  # enough to tell components apart, and a pass over them takes under a millisecond
_START_ROWS = 2000  # enough to place components on the data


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
        model = Model(family, limits.whole_number("K", k, 1, limits.COMPONENTS))
        problem = replace(self, model=model).checked()
        return problem if fixed is None else replace(problem, model=model.holding(fixed))

    def checked(self) -> "Problem":
        """This problem, unless its rows cannot be fitted."""
        family, k = self.model.family, self.model.k
        rows = self.data if isinstance(self.data, Data) else self.sample
        family.check(rows)
        if rows.size < k and not family.discrete:
            raise InputError(f"{k} components need at least {k} distinct rows, and there are {rows.size}")
        if self.usage.n_observations < k:
            raise InputError(f"{k} components need at least {k} rows, and there are {self.usage.n_observations:.0f}")
        return self

    # Rows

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

    @property
    def probe(self) -> Data:  # TRANSITIONAL: use `sample`
        return self.sample

    # The likelihood

    def log_likelihood(self, points: Array) -> Array:
        """The total over all the observations."""
        return self.step(points).log_likelihood

    def log_density(self, points: Array, rows: Data | None = None) -> Array:
        """Each component's, (..., K, rows), by default at the rows `in_memory`."""
        with np.errstate(all="ignore"):
            return self.model.family.block_log_density(self.model.unpack(points), (rows or self.in_memory).block())

    def responsibilities(self, points: Array, rows: Data | None = None) -> Array:
        """(..., K, rows), by default of the rows `in_memory`."""
        return engine.memberships(self.model.family, self.model.unpack(points), (rows or self.in_memory).block())[0]

    # EM

    def step(self, points: Array) -> engine.Step:
        """One plain EM step from each point."""
        found = engine.step(self.model, self.data, points.reshape(-1, *points.shape[-2:]))
        return engine.Step(
            found.log_likelihood.reshape(points.shape[:-2])[()],
            found.after.reshape(points.shape),
            found.score.reshape(points.shape),
        )

    def gain_of_a_step(self, point: Array) -> float:
        """In log-likelihood; 0 if that is not finite."""
        first = self.step(point)
        gain = float(self.log_likelihood(first.after) - first.log_likelihood)
        return gain if np.isfinite(gain) else 0.0

    def m_step(self, point: Array, responsibilities: Array, rows: Data | None = None) -> Array:
        """On responsibilities, (K, rows), by default of the rows `in_memory`. `point` fills in blank cells."""
        return engine.from_responsibilities(self.model, rows or self.in_memory, point[None], responsibilities[None])[0]

    def climb(self, start: Array, settings: Settings = Settings()) -> Run:
        """One run of EM."""
        return climb(self.model, self.data, start[None], settings).first

    def search(self, rng: np.random.Generator, settings: Settings = Settings()) -> Search:
        """For the highest maximum that is not degenerate."""
        return search(self.model, self.data, rng, settings)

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
        return degeneracy.reasons(self.model, self.data, point[None], np.array([collapsed]))[0]

    def degeneracy_ahead(self, point: Array) -> Degeneracy | None:
        """The same for a point from anywhere. A spike that a ridge or a bound held open closes in a few EM steps."""
        return degeneracy.judge(self.model, self.data, point)

    def has_collapsed(self, point: Array) -> bool:
        """Whether a point from anywhere is a spike, rather than sound or only spurious."""
        return degeneracy.has_collapsed(self.model, self.data, point)

    def explanation(self, point: Array, reason: Degeneracy) -> str:
        """A sentence on what in the data makes a point degenerate, where that can be found, and one of advice."""
        return collapses.explanation(self, point, reason)

    def small_components(self, point: Array) -> Array:
        """Which have so few rows that chance could have made them, (K,)."""
        return degeneracy.is_small(self.model, self.data.n_observations, point)

    def has_alike_components(self, point: Array) -> bool:
        """Whether two are so nearly the same that EM parts them only slowly."""
        return anatomy.least_difference(self.model, self.sample, point) < anatomy.ALIKE / 2

    def is_redundant(self, point: Array) -> bool:
        """Whether a component is empty, or equal to another."""
        return anatomy.is_redundant(self.model, self.sample, point)

    def has_outliers(self, point: Array) -> bool:
        return outliers.has_outliers(self.model, self.sample, point)

    def scales(self, point: Array) -> Array:
        """The size against which a difference in each entry is measured: a mean's sd, a rate's own size, and so on."""
        parameters = self.model.unpack(point)
        found = {p.name: np.broadcast_to(p.scales(parameters), parameters[p.name].shape) for p in self.model.layout}
        return self.model.pack(found)

    # Which component is which

    def match(self, reference: Array, other: Array, groups: Array | None = None) -> Array:
        """The permutation such that `other[permutation]` shares the rows out most like `reference`.

        A component moves only within its group, by default that of the fixed values.
        """
        return matching.match(self.model, self.sample, reference, other, groups)

    def nearest(self, references: Array, points: Array, rows: Data) -> Array:
        """For each point, the index of the reference that shares the rows out most like it, in any labelling."""
        return matching.nearest(self.model, rows, references, points)


def _in_memory(rows: Source | None) -> Data:
    if not isinstance(rows, Data):
        raise InputError("this needs the rows in memory, not a Dask array")
    return rows


def prepare(*args: Any, **kwargs: Any) -> Problem:  # TRANSITIONAL: use `em.prepare`
    from em.preparing import prepare

    return prepare(*args, **kwargs)


def tidy(*args: Any) -> Any:  # TRANSITIONAL: use `Problem.of_rows`
    return condensed(*args)
