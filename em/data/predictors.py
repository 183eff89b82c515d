"""Columns that are conditioned on, as the terms of a linear predictor. A column of words becomes contrasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from em import limits
from em.arrays import Array
from em.data import cells
from em.data.cells import Spellings
from em.data.dependence import first_dependent
from em.errors import InputError
from em.phrases import counted, some_of

INTERCEPT = "intercept"


@dataclass(frozen=True)
class Predictors:
    """P terms beside the intercept. Their *fields* are the terms as given, and then the same whitened.

    Whitened terms have a mean of 0 and the identity for a covariance, so that no unit or origin costs digits.
    """

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...] = ()
    """Of each column, with the baseline first; none for a column of numbers."""
    centre: tuple[float, ...] = ()
    root: tuple[tuple[float, ...], ...] = ()
    """The lower Cholesky factor of the terms' covariance."""
    radius: float = 1.0
    """The greatest length of a row of whitened terms, with the intercept's 1."""

    def bind(self, table: Mapping[str, Array], spellings: Spellings = None) -> Self:
        """These predictors, knowing the table's levels and scales. Those that determine each other are refused."""
        bound = replace(self, levels=tuple(_levels(table[name], name, spellings) for name in self.names))
        if not self.names:
            return bound
        limits.whole_number("the number of the predictors' terms", bound.size, 1, limits.COLUMNS)
        terms = bound._terms(table)
        terms = terms[:, np.isfinite(terms).all(0)]
        bound._refuse_collinear(terms)
        centre = terms.mean(1)
        root = np.linalg.qr(terms.T - centre, mode="r").T / np.sqrt(terms.shape[1])
        root *= np.sign(np.diag(root))
        bound = replace(bound, centre=tuple(centre.tolist()), root=tuple(map(tuple, root.tolist())))
        return replace(bound, radius=float(np.sqrt(1 + (bound._whitened(terms) ** 2).sum(0).max())))

    @cached_property
    def _sources(self) -> list[tuple[str, str | None]]:
        """Each term's column, and its level if it is a contrast."""
        pairs = zip(self.names, self.levels, strict=True)
        return [(name, level) for name, levels in pairs for level in levels[1:] or [None]]

    @property
    def size(self) -> int:
        return len(self._sources)

    @property
    def terms(self) -> tuple[str, ...]:
        """The intercept first."""
        return (INTERCEPT, *(name if level is None else f"{name} = {level}" for name, level in self._sources))

    @property
    def baselines(self) -> dict[str, str]:
        return {name: levels[0] for name, levels in zip(self.names, self.levels, strict=True) if levels}

    # Rows

    def encode(self, table: Mapping[str, Array], n_rows: int) -> Array:
        """The fields, (2 P, rows), with NaN for a blank."""
        terms = self._terms(table) if self.names else np.empty((0, n_rows))
        return np.vstack([terms, self._whitened(terms)])

    def decode(self, fields: Array) -> dict[str, Array]:
        columns, first = {}, 0
        for name, levels in zip(self.names, self.levels, strict=True):
            own = fields[first : first + max(len(levels) - 1, 1)]
            codes = np.nan_to_num(np.arange(1, len(own) + 1) @ own, nan=-1) if levels else None
            columns[name] = own[0] if codes is None else np.array([*levels, None])[codes.astype(int)]
            first += len(own)
        return columns

    def _terms(self, table: Mapping[str, Array]) -> Array:
        terms = []
        for name, levels in zip(self.names, self.levels, strict=True):
            if levels:
                codes = cells.codes(table[name], name, levels)
                terms.append(np.where(np.isnan(codes), np.nan, codes == np.arange(1, len(levels))[:, None]))
            else:
                terms.append(cells.numbers(table[name], name)[None])
        return np.vstack(terms)

    def _whitened(self, terms: Array) -> Array:
        return self.whitener @ (terms - np.array(self.centre)[:, None])

    def _refuse_collinear(self, terms: Array) -> None:
        n_rows = terms.shape[1]
        if n_rows <= self.size + 1:
            rows = f"there {'is' if n_rows == 1 else 'are'} {counted(n_rows, 'complete row')}"
            raise InputError(f"the predictors {', '.join(self.names)} need more than {self.size + 1} rows, and {rows}")
        for (name, _), width in zip(self._sources, np.ptp(terms, axis=1), strict=True):
            if width < 1 / limits.MAGNITUDE:
                raise InputError("this predictor is the same in every row that is fitted; leave it out", column=name)
        if dependent := first_dependent(terms):
            place, on = dependent
            others = some_of(list(dict.fromkeys(repr(self._sources[j][0]) for j in on)), most=6)
            problem = f"this predictor is collinear with {others}, so their effects cannot be told apart; leave one out"
            raise InputError(problem, column=self._sources[place][0])

    # Coefficients

    @cached_property
    def whitener(self) -> Array:
        """The inverse of `root`."""
        root = np.reshape(self.root, (self.size, self.size))
        sds = np.linalg.norm(root, axis=1)
        return np.linalg.inv(root / sds[:, None]) / sds

    @property
    def reciprocal_sds(self) -> Array:
        """1 for the intercept, and for each other term one over the sd that the rest leave unexplained."""
        return np.array([1, *np.linalg.norm(self.whitener, axis=0)])

    @cached_property
    def to_whitened(self) -> Array:
        """Coefficients @ this are those of the whitened terms."""
        return _with_intercept(np.array(self.centre), np.reshape(self.root, self.whitener.shape))

    @cached_property
    def from_whitened(self) -> Array:
        return _with_intercept(-self.whitener @ np.array(self.centre), self.whitener)


def _with_intercept(first_column: Array, matrix: Array) -> Array:
    bordered = np.eye(1 + len(matrix))
    bordered[1:, 0], bordered[1:, 1:] = first_column, matrix
    return bordered


def _levels(column: Array, name: str, spellings: Spellings) -> tuple[str, ...]:
    """A stray word among numbers is far likelier to be a slip than to make them all levels."""
    is_word = cells.is_text(column)
    if not is_word.any():
        return ()
    if 2 * is_word.sum() < (~cells.is_blank(column)).sum():
        cells.refuse(is_word, column, name, "is not a number; a predictor's levels must be written as words")
    levels = cells.levels(column, name, spellings)
    if spellings is None:
        try:
            cells.refuse_doubtful_merges(column, name, levels, levels)
        except InputError as doubt:
            problem = "this predictor has words that differ only in letter case; spell them alike, or clearly apart"
            raise InputError(problem, doubt.row, name) from None
    if len(levels) < 2:
        raise InputError("this predictor is the same in every row that is fitted; leave it out", column=name)
    if 2 * len(levels) > len(column):
        raise InputError(f"this predictor has {len(levels):,} different words, as an ID has; leave it out", column=name)
    return levels
