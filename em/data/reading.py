"""From a table to the rows that a family fits, with an account of what was used."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from em.arrays import Array
from em.data import cells
from em.data.columns import choose, find, refuse_frequency_table
from em.data.fitted import FittedColumns
from em.data.rows import Data
from em.data.tables import Columns, as_column, as_table
from em.errors import InputError


@dataclass(frozen=True)
class Usage:
    """Which rows and columns were used."""

    n_rows: int
    n_observations: float
    blank_rows: int
    """Rows without any fitted value, which say nothing about the parameters."""
    blank_cells: int
    """Blank cells in the other rows."""
    left_out: dict[str, str]
    notes: tuple[str, ...] = ()


def bind[F: FittedColumns](
    table: Columns, family: F, counts: Any = None, columns: Sequence[str] | None = None
) -> tuple[F, dict[str, str]]:
    """The family bound to its columns, and why the other columns were left out."""
    taken = [find(table, name) for name in family.side_columns]
    if isinstance(counts, str):
        taken.append(find(table, counts))
    chosen, left_out = choose(table, columns, taken, family.takes_words)
    if not len(table[chosen[0]]):
        raise InputError("the data has no rows")
    if counts is None and columns is None and table.named:
        refuse_frequency_table(table, chosen, left_out, family.takes_words, family.one_column)
    return family.bind(table, chosen), left_out


def encode(x: Any, family: FittedColumns, counts: Any = None) -> Data:
    """The rows as a bound family reads them. Named columns are matched by name, an array's by position."""
    names = (*family.columns, *family.side_columns)
    table = as_table(x, names)
    used = {name: table[find(table, name)] for name in names}
    if counts is not None:
        label = find(table, counts) if isinstance(counts, str) else "counts"
        counts = cells.whole_numbers(table[label] if isinstance(counts, str) else as_column(counts, label), label)
    if len({len(column) for column in (*used.values(), counts) if column is not None}) > 1:
        raise InputError("the columns and counts are not all of one length")
    values = family.encode(used)
    if counts is not None:
        if (uncounted := np.isnan(counts) & ~blank_rows(family, values)).any():
            raise InputError("the count is blank", int(uncounted.argmax()), label)
        counts = np.nan_to_num(counts)
    return Data(values, counts)


def blank_rows(family: FittedColumns, values: Array) -> Array:
    """Which rows have no fitted value."""
    blank = np.isnan(values[0])
    if blank.any():
        for column in values[1 : len(family.columns)]:
            blank &= np.isnan(column)
    return blank


def informative(family: FittedColumns, rows: Data) -> Data:
    """The rows that are neither wholly blank nor counted zero times."""
    keep = ~blank_rows(family, rows.values)
    if rows.counts is not None:
        keep &= rows.counts > 0
    return rows if keep.all() else rows.take(np.flatnonzero(keep))


def condensed(family: FittedColumns, rows: Data, left_out: dict[str, str]) -> tuple[Data, Usage]:
    """The same likelihood from the fewest rows, and the account of them."""
    kept = informative(family, rows)
    if not kept.size:
        raise InputError("every row is blank or has a count of 0")
    blank_cells = sum(int(np.isnan(column).sum()) for column in kept.values[: len(family.columns)])
    blank = int(blank_rows(family, rows.values).sum()) if kept is not rows else 0
    return kept.merged(), Usage(rows.size, kept.n_observations, blank, blank_cells, left_out)
