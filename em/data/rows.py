"""Rows held column by column, cut into blocks, merged and sampled."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from em.arrays import Array, Parameters
from em.data.resolution import Resolution, resolution_of

_ALWAYS_MERGE = 20_000  # rows, which take about a millisecond to sort
_WORTH_MERGING = 0.8  # distinct rows among those looked at; with more, passes would hardly get shorter
_STRETCHES = 12  # the extremes of each are sampled, which shows a few far rows and not only the farthest
_RESOLUTION_ROWS = 5000  # enough to show neighbouring levels, and quick to sort


@dataclass(frozen=True)
class Block:
    """Rows `edges[0]` to `edges[-1]` of `values`; between two edges the same cells are blank.

    `counts` are those of these rows alone, and empty if each stands for one observation.
    """

    values: Array
    counts: Array
    edges: Array
    class_terms: Array | None = None

    @property
    def size(self) -> int:
        return int(self.edges[-1] - self.edges[0])

    @property
    def rows(self) -> slice:
        return slice(self.edges[0], self.edges[-1])

    @property
    def has_blanks(self) -> bool:
        return len(self.edges) > 2 or bool(np.isnan(self.values[:, self.edges[0] : self.edges[0] + 1]).any())

    def by_row(self, by_run: Array) -> Array:
        """Along the last axis. That of a single run is left to be broadcast."""
        return by_run if by_run.shape[-1] == 1 else np.repeat(by_run, np.diff(self.edges), axis=-1)

    def total(self, by_row: Array) -> Array:
        """The sum over the last axis, with each row counted."""
        return by_row @ self.counts if len(self.counts) else by_row.sum(-1)

    def column(self, field: int) -> Array:
        """A view that cannot be written to."""
        return np.broadcast_to(self.values[field, self.rows], self.size)


class Source(Protocol):
    """Rows in memory, or in chunks that are loaded one at a time."""

    @property
    def size(self) -> int: ...
    @property
    def n_observations(self) -> float: ...
    def sum(self, function: Callable[["Data"], Parameters]) -> Parameters: ...
    def sample(self, size: int, rng: np.random.Generator) -> "Data": ...


@dataclass(frozen=True)
class Data:
    """`values` is (fields, rows) with NaN for a blank; `counts` is None when each row stands for one observation."""

    values: Array
    counts: Array | None = None
    inherited_resolutions: list[Resolution] | None = None
    """A sample's are those of all the rows, since drawing a row twice makes no tie."""
    class_terms: Array | None = None
    """The fields of the predictors of membership, (fields, rows), which no family sees."""
    squares: Array | None = None
    """Under case weights, each row's sum of their squares. `counts` are then the sums of the weights."""

    @property
    def size(self) -> int:
        return self.values.shape[1]

    @cached_property
    def n_observations(self) -> float:
        return float(self.size if self.counts is None else self.counts.sum())

    @property
    def multiplicities(self) -> Array:
        return np.ones(self.size) if self.counts is None else self.counts

    @cached_property
    def resolutions(self) -> list[Resolution]:
        """One for each field."""
        if self.inherited_resolutions:
            return self.inherited_resolutions
        some = self
        if self.size > _RESOLUTION_ROWS:  # not a stride, which would skip the neighbours among sorted values
            some = self.take(np.random.default_rng(0).choice(self.size, _RESOLUTION_ROWS, replace=False))
        return [resolution_of(column, some.multiplicities) for column in some.values]

    @cached_property
    def breaks(self) -> Array:
        """The rows whose blank cells are not those of the row before."""
        changed = np.zeros(max(self.size - 1, 0), bool)
        for blank in map(np.isnan, self.values):
            changed |= blank[1:] != blank[:-1]
        return np.flatnonzero(changed) + 1

    def block(self, start: int = 0, stop: int | None = None) -> Block:
        stop = self.size if stop is None else min(stop, self.size)
        inner = self.breaks[slice(*self.breaks.searchsorted([start + 1, stop]))] if len(self.breaks) else ()
        counts = np.empty(0) if self.counts is None else self.counts[start:stop]
        return Block(self.values, counts, np.array([start, *inner, stop]), self.class_terms)

    def sum(self, function: Callable[["Data"], Parameters]) -> Parameters:
        return function(self)

    def take(self, rows: Array, counts: Array | None = None) -> "Data":
        """With new `counts`, the rows stand for a plain sample."""
        squares = None
        if counts is None and self.counts is not None:
            counts, squares = self.counts[rows], None if self.squares is None else self.squares[rows]
        class_terms = None if self.class_terms is None else np.ascontiguousarray(self.class_terms[:, rows])
        return Data(np.ascontiguousarray(self.values[:, rows]), counts, class_terms=class_terms, squares=squares)

    @property
    def all_fields(self) -> Array:
        return self.values if self.class_terms is None else np.vstack([self.values, self.class_terms])

    def merged(self) -> "Data":
        """The same likelihood from fewer rows: equal rows merged, and rows with the same blanks side by side.

        Many rows that seldom repeat are not worth sorting, and stay as they are.
        """
        data, fields = self, self.all_fields
        some = fields[:, :: max(1, self.size // _ALWAYS_MERGE)]
        if self.size <= _ALWAYS_MERGE or len(_distinct(some)[0]) < _WORTH_MERGING * some.shape[1]:
            first, inverse = _distinct(fields)
            data = self.take(first, np.bincount(inverse, self.counts).astype(float))
            if self.squares is not None:
                data = replace(data, squares=np.bincount(inverse, self.squares))
        return data.take(np.lexsort(np.isnan(data.values))) if len(data.breaks) else data

    def sample(self, size: int, rng: np.random.Generator) -> "Data":
        """About `size` rows, with counts that make them stand for `size` observations of the whole.

        Each column's extreme rows are always among them, at their true share, so that a rare far group is seen.
        """
        if self.size <= 2 * size:
            return self
        extreme = np.unique([row for column in self.values for row in _extremes(column)])
        shares = None if self.counts is None else self.counts / self.n_observations
        drawn, times = np.unique(rng.choice(self.size, size, p=shares), return_counts=True)
        ordinary = ~np.isin(drawn, extreme)
        own = np.ones(len(extreme)) if self.counts is None else self.counts[extreme]
        rows = np.concatenate([drawn[ordinary], extreme])
        counts = np.concatenate([times[ordinary], own * size / self.n_observations])
        return replace(self.take(np.sort(rows), counts[np.argsort(rows)]), inherited_resolutions=self.resolutions)


def add_up(parts: Iterable[Parameters]) -> Parameters:
    remaining = iter(parts)
    total = next(remaining)
    for part in remaining:
        total = {name: value + part[name] for name, value in total.items()}
    return total


def at_hand(source: Source) -> Data:
    """The rows that can be looked at one by one: all of them, or the sample that is kept of chunks."""
    return source.sample(source.size, np.random.default_rng(0))


def _extremes(column: Array) -> list[int]:
    """The rows of the least and the greatest value in each of a few stretches."""
    rows = []
    length = math.ceil(len(column) / _STRETCHES)
    for start in range(0, len(column), length):
        stretch = column[start : start + length]
        rows += [start + int((stretch == pick.reduce(stretch)).argmax()) for pick in (np.fmin, np.fmax)]
    return rows


def _distinct(values: Array) -> tuple[Array, Array]:
    """One row of each kind, in sorted order, and each row's kind."""
    kinds, n_kinds = np.zeros(values.shape[1], np.int64), 1
    for column in values:
        codes, n_codes = _ranks(column)
        if n_kinds * n_codes > 2**62:
            kinds, n_kinds = _ranks(kinds)
        kinds, n_kinds = kinds * n_codes + codes, n_kinds * n_codes
    if len(values) > 1:
        kinds, n_kinds = _ranks(kinds)
    first = np.empty(n_kinds, np.int64)
    first[kinds] = np.arange(len(kinds))
    return first, kinds


def _ranks(column: Array) -> tuple[Array, int]:
    """Each value's place among the distinct ones; small whole numbers are tallied rather than sorted."""
    if column.min() >= 0 and column.max() < 4 * len(column) and ((whole := column.astype(np.int64)) == column).all():
        places = np.cumsum(np.bincount(whole) > 0) - 1
        return places[whole], int(places[-1]) + 1
    distinct, places = np.unique(column, return_inverse=True)
    return places, len(distinct)
