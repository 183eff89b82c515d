"""From a table to the rows that a family fits, with an account of what was used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from em.arrays import Array
from em.data import cells
from em.data.case_weights import design_effect, weighted
from em.data.columns import choose, find, refuse_frequency_table
from em.data.fitted import FittedColumns
from em.data.predictors import Predictors
from em.data.rows import Data
from em.data.tables import Columns, as_column, as_table
from em.errors import InputError
from em.phrases import option, some_of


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
    blank_predictors: int = 0
    """Further rows that were left out, since a predictor or the offset is blank."""
    case_weights: str | None = None
    """Their column."""
    design_effect: float | None = None
    """Kish's, if the rows have unequal case weights."""


def bind[F: FittedColumns](
    table: Columns,
    family: F,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    class_predictors: Sequence[str] = (),
    case_weights: Any = None,
) -> tuple[F, dict[str, str]]:
    """The family bound to its columns, and why the other columns were left out."""
    if family.stated_columns:
        columns = _stated(table, family.stated_columns, columns)
    predictors = [find(table, name) for name in (*family.predictor_columns, *class_predictors)]
    by_row = [find(table, name) for name in (*family.side_columns, counts) if isinstance(name, str)]
    weights = [find(table, case_weights)] if isinstance(case_weights, str) else []
    taken = [*by_row, *predictors, *weights]
    chosen, left_out = choose(table, columns, taken, family.takes_words, numbered=set(by_row) <= set(predictors))
    if not len(table[chosen[0]]):
        raise InputError("the data has no rows")
    if counts is None and columns is None and table.named and not predictors:
        refuse_frequency_table(table, chosen, left_out, family.takes_words, family.one_column)
    complete = with_all_predictors(table, chosen, predictors)
    if predictors and cells.is_blank(complete[predictors[0]]).all():
        raise InputError(f"no row has both a value to fit and all of {some_of(list(map(repr, predictors)), most=6)}")
    return family.bind(complete, chosen), left_out


def _stated(table: Columns, stated: Sequence[str], asked: Sequence[str] | None) -> Sequence[str]:
    if asked is not None and {find(table, name) for name in asked} != {find(table, name) for name in stated}:
        raise InputError(f"each family names its own columns; leave out {option('columns')}")
    return stated


def with_all_predictors(table: Mapping[str, Array], fitted: Sequence[str], predictors: Sequence[str]) -> Columns:
    """The table with those rows blank that lack a predictor, or have nothing to fit, so that they bring no level."""
    if not predictors:
        return as_table(table)
    _refuse_unequal_lengths([table[name] for name in (*fitted, *predictors)])
    return with_blanks(table, (*fitted, *predictors), _all_blank(table, fitted) | _any_blank(table, predictors))


def with_blanks(table: Mapping[str, Array], names: Sequence[str], rows: Array) -> Columns:
    def blanked(name: str) -> Array:
        column = table[name]
        if name not in names or not rows.any():
            return column
        return np.where(rows, np.array(None) if column.dtype == object else np.nan, column)

    return Columns(blanked, list(table))


def without_a_predictor(table: Mapping[str, Array], fitted: Sequence[str], predictors: Sequence[str]) -> int:
    """How many rows are left out for that reason alone."""
    return int((_any_blank(table, predictors) & ~_all_blank(table, fitted)).sum()) if predictors else 0


def _all_blank(table: Mapping[str, Array], names: Sequence[str]) -> Array:
    return np.all([cells.is_blank(table[name]) for name in names], axis=0)


def _any_blank(table: Mapping[str, Array], names: Sequence[str]) -> Array:
    return np.any([cells.is_blank(table[name]) for name in names], axis=0)


def _refuse_unequal_lengths(columns: Sequence[Array | None]) -> None:
    if len({len(column) for column in columns if column is not None}) > 1:
        raise InputError("the columns and counts are not all of one length")


def encode(
    x: Any,
    family: FittedColumns,
    counts: Any = None,
    class_predictors: Predictors | None = None,
    case_weights: Any = None,
) -> Data:
    """The rows as a bound family reads them. Named columns are matched by name, an array's by position."""
    of_classes = class_predictors.names if class_predictors else ()
    names = tuple(dict.fromkeys((*family.columns, *family.side_columns, *of_classes)))
    table = as_table(x, names)
    used: Mapping[str, Array] = {name: table[find(table, name)] for name in names}
    counts, counts_label = _by_row(table, counts, "counts")
    case_weights, weights_label = _by_row(table, case_weights, "case_weights")
    _refuse_unequal_lengths([*used.values(), counts, case_weights])
    used = with_all_predictors(used, family.columns, (*family.predictor_columns, *of_classes))
    values = family.encode(used)
    if counts is not None:
        counts = _counts(counts, blank_rows(family, values), counts_label)
    rows = Data(values, counts, class_terms=_class_terms(class_predictors, used, values.shape[1]))
    if case_weights is None:
        return rows
    return weighted(rows, cells.non_negative(case_weights, weights_label), blank_rows(family, values), weights_label)


def encode_predictors(x: Any, names: Sequence[str], family: FittedColumns, class_predictors: Predictors | None) -> Data:
    """Rows of which only these side columns are known, as `simulate_rows` imitates them."""
    table = as_table(x, names)
    used = {name: table[find(table, name)] for name in names}
    _refuse_unequal_lengths(list(used.values()))
    if not (n_rows := len(next(iter((used or table).values()), ()))):
        raise InputError("the data has no rows")
    return Data(family.like(used, n_rows), class_terms=_class_terms(class_predictors, used, n_rows))


def _class_terms(predictors: Predictors | None, table: Mapping[str, Array], n_rows: int) -> Array | None:
    return predictors.encode(table, n_rows) if predictors else None


def _by_row(table: Columns, given: Any, keyword: str) -> tuple[Any, str]:
    """One value for each row, given as such or by a column's name; and what a message calls them."""
    if isinstance(given, str):
        return table[find(table, given)], find(table, given)
    return None if given is None else as_column(given, keyword), keyword


def _counts(column: Array, is_blank: Array, label: str) -> Array:
    counts = cells.non_negative(column, label)
    advice = f"is not a whole number; give sampling weights as {option('case_weights')}"
    cells.refuse(counts > np.floor(counts), counts, label, advice)
    if (uncounted := np.isnan(cells.whole_numbers(counts, label)) & ~is_blank).any():
        raise InputError("the count is blank", int(uncounted.argmax()), label)
    return np.nan_to_num(counts)


def blank_rows(family: FittedColumns, values: Array) -> Array:
    """Which rows have no fitted value."""
    blank = np.isnan(values[0])
    if blank.any():
        for column in values[1 : len(family.columns)]:
            blank &= np.isnan(column)
    return blank


def is_informative(family: FittedColumns, rows: Data) -> Array:
    """Which rows are neither wholly blank nor counted zero times."""
    has_a_value = ~blank_rows(family, rows.values)
    return has_a_value if rows.counts is None else has_a_value & (rows.counts > 0)


def informative(family: FittedColumns, rows: Data) -> Data:
    keep = is_informative(family, rows)
    return rows if keep.all() else rows.take(np.flatnonzero(keep))


def condensed(family: FittedColumns, rows: Data, left_out: dict[str, str]) -> tuple[Data, Usage]:
    """The same likelihood from the fewest rows, and the account of them."""
    kept = informative(family, rows)
    if not kept.size:
        raise InputError("every row is blank or has a count of 0")
    blank_cells = sum(int(np.isnan(column).sum()) for column in kept.values[: len(family.columns)])
    blank = int(blank_rows(family, rows.values).sum()) if kept is not rows else 0
    usage = Usage(
        rows.size, np.rint(kept.n_observations).item(), blank, blank_cells, left_out, design_effect=design_effect(kept)
    )
    return kept.merged(), usage
