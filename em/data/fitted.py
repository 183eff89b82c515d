"""How a family reads its columns of a table."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from em.arrays import Array
from em.data import cells
from em.data.rows import Data
from em.errors import InputError
from em.phrases import option


@dataclass(frozen=True)
class FittedColumns:
    """By default, one column of numbers."""

    name: ClassVar[str]
    one_column: ClassVar[bool] = True
    columns: tuple[str, ...] = field(default=(), kw_only=True)
    """The fitted columns; `bind` sets them."""

    @property
    def takes_words(self) -> bool:
        return False

    @property
    def side_columns(self) -> tuple[str, ...]:
        """Columns that the density needs but does not model."""
        return ()

    @property
    def predictor_columns(self) -> tuple[str, ...]:
        """Those of the side columns in which a blank leaves the row out."""
        return ()

    @property
    def stated_columns(self) -> tuple[str, ...] | None:
        """The columns to fit, if the family itself says which."""
        return None

    @property
    def is_bound(self) -> bool:
        return bool(self.columns)

    def bind(self, table: Mapping[str, Array], columns: tuple[str, ...]) -> Self:
        """This family, knowing its columns and whatever else it must learn from the table."""
        if self.one_column and len(columns) > 1:
            choice = f"choose one of {list(columns)} with {option('columns')}"
            raise InputError(f"the {self.name} family fits one column; {choice}")
        return self.on_columns(columns)

    def on_columns(self, columns: tuple[str, ...]) -> Self:
        """A copy, since a family from outside may have a constructor of its own."""
        bound = copy(self)
        object.__setattr__(bound, "columns", columns)
        return bound

    def encode(self, table: Mapping[str, Array]) -> Array:
        """Checked values, (fields, rows): the fitted columns first, with NaN for a blank."""
        (name,) = self.columns
        return cells.numbers(table[name], name)[None]

    def decode(self, values: Array) -> dict[str, Array]:
        """The columns that `encode` would turn into these values."""
        return dict(zip((*self.columns, *self.side_columns), values, strict=False))

    def like(self, table: Mapping[str, Array], n_rows: int) -> Array:
        """What `simulate_like` needs to know of rows that have only their side columns."""
        return np.zeros((len(self.columns), n_rows))

    def cancelled(self, values: Array) -> Array:
        """The size of the terms that cancel in each row's log-density, such as log-factorials."""
        return np.abs(values[len(self.columns) :]).sum(0)

    def observations(self, values: Array) -> Array:
        """Encoded values as the plain numbers that were observed, (rows, fields), with nothing derived."""
        return values[: len(self.columns)].T

    def shown(self, values: Array) -> Array:
        """The fitted columns on the scale on which rows can be compared, (columns, rows)."""
        return values[: len(self.columns)]

    def notes(self, table: Mapping[str, Array]) -> tuple[str, ...]:
        """What was read into the columns, that a user should know of."""
        return ()

    def check(self, data: Data) -> None:
        """Refuse data whose cells are all valid, but which cannot be fitted."""
