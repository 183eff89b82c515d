"""A model with its data: everything checked, nothing fitted yet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.data import cells
from em.data.columns import choose, find, refuse_frequency_table
from em.data.rows import Data, Source
from em.data.tables import Columns, as_column, as_table, dask_array
from em.errors import InputError
from em.model.family import Family
from em.model.mixture import Model
from em.model.written import read_parameters

_PROBE_ROWS = 50_000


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


@dataclass(frozen=True)
class Problem:
    """`rows` is the input row for row (None for a Dask array); `data` has the same likelihood in fewer rows."""

    model: Model
    data: Source
    rows: Data | None
    usage: Usage

    @property
    def given_rows(self) -> Data:
        return _in_memory(self.rows)

    @property
    def in_memory(self) -> Data:
        return _in_memory(self.data)

    @cached_property
    def probe(self) -> Data:
        """The data, or a fixed sample when it is large."""
        return self.data.sample(_PROBE_ROWS, np.random.default_rng(0))

    def with_model(self, family: Family, k: int, fixed: Any = None) -> "Problem":
        """The same rows under another model; `family` is already bound to the columns."""
        k = limits.whole_number("K", k, 1, limits.COMPONENTS)
        whole = self.data if isinstance(self.data, Data) else self.probe
        family.check(whole)
        if whole.size < k and family.spread(family.neutral(whole)) is not None:
            raise InputError(f"{k} components need at least {k} distinct rows, and there are {whole.size}")
        if self.usage.n_observations < k:
            raise InputError(f"{k} components need at least {k} rows, and there are {self.usage.n_observations:.0f}")
        held = {} if fixed is None else read_parameters(family, fixed, k, partial=True)
        return replace(self, model=Model(family, k, held))


def _in_memory(rows: Source | None) -> Data:
    if not isinstance(rows, Data):
        raise InputError("this needs the rows in memory, not a Dask array")
    return rows


def prepare(
    x: Any, family: Family, k: int, *, fixed: Any = None, counts: Any = None, columns: Sequence[str] | None = None
) -> Problem:
    """Check the input. `counts` is one number for each row, or the name of a column of them."""
    if not isinstance(family, Family):
        raise InputError(f"the family must be one such as em.Gaussian() or em.Binomial(10), not {family!r}")
    if (array := dask_array(x)) is not None:
        from em.data.chunks import prepare_chunks

        chunks = prepare_chunks(array, family, counts, columns)
        return chunks.with_model(chunks.model.family, k, fixed)
    table = as_table(x)
    family, left_out = bind(table, family, counts, columns)
    rows = encode(table, family, counts)
    data, usage = tidy(family, rows, left_out)
    usage = replace(usage, notes=_word_notes(table, family))
    return Problem(Model(family, 1), data, rows, usage).with_model(family, k, fixed)


def bind(
    table: Columns, family: Family, counts: Any = None, columns: Sequence[str] | None = None
) -> tuple[Family, dict[str, str]]:
    """The family bound to its columns, and why the other columns were left out."""
    taken = [find(table, name) for name in (*family.side_columns, *([counts] if isinstance(counts, str) else []))]
    chosen, left_out = choose(table, columns, taken, family.takes_words)
    if not len(table[chosen[0]]):
        raise InputError("the data has no rows")
    if counts is None and columns is None and table.named:
        refuse_frequency_table(table, chosen, left_out, family.takes_words, family.one_column)
    return family.bind(table, chosen), left_out


def encode(x: Any, family: Family, counts: Any = None) -> Data:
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
        for row in np.flatnonzero(np.isnan(counts) & ~blank_rows(family, values))[:1]:
            raise InputError("the count is blank", int(row), label)
        counts = np.nan_to_num(counts)
    return Data(values, counts)


def blank_rows(family: Family, values: Array) -> Array:
    blank = np.isnan(values[0])
    for column in values[1 : len(family.columns)] if blank.any() else ():
        blank &= np.isnan(column)
    return blank


def informative(family: Family, rows: Data) -> Data:
    """The rows that are neither wholly blank nor counted zero times."""
    keep = ~blank_rows(family, rows.values) & (True if rows.counts is None else rows.counts > 0)
    return rows if keep.all() else rows.take(np.flatnonzero(keep))


def tidy(family: Family, rows: Data, left_out: dict[str, str]) -> tuple[Data, Usage]:
    kept = informative(family, rows)
    if not kept.size:
        raise InputError("every row is blank or has a count of 0")
    blank_cells = sum(int(np.isnan(column).sum()) for column in kept.values[: len(family.columns)])
    blank = int(blank_rows(family, rows.values).sum()) if kept is not rows else 0
    return kept.merged(), Usage(rows.size, kept.n_observations, blank, blank_cells, left_out)


def _word_notes(table: Columns, family: Family) -> tuple[str, ...]:
    """What was read into columns of words: spellings merged, and the words found."""
    notes = []
    for name in (name for name in family.columns if table[name].dtype == object):
        levels = cells.levels(table[name], name, family.options.get("spellings"))
        if merged := sorted({cell for cell in table[name] if isinstance(cell, str)} - set(levels)):
            notes.append(f"In {name!r}, {', '.join(map(repr, merged[:8]))} counted as another spelling of a word.")
        if family.one_column and len(levels) > 2:
            notes.append(f"{name!r} holds {len(levels)} different words: {', '.join(map(repr, levels[:8]))}.")
    return tuple(notes)
