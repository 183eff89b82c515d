"""Which columns are fitted: those asked for, or else all that are neither IDs nor free text."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from em import limits
from em.arrays import Array
from em.data import cells
from em.data.tables import Columns
from em.errors import InputError, unknown
from em.phrases import option

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|obs|row([\W_]?(names?|number|num|no|id))?|unnamed: ?\d+|no\.|#)"
    r"|.*[a-z](ID|Id)|.*番号"
)
_COUNT_NAME = re.compile(r"(?i)freq\w*|counts?|n|häufigkeit|anzahl|度数|人数")
_CLASS = re.compile(r"[\[(]?-?\d{1,3}(\.\d+)? ?(-|–|,|to) ?-?\d+(\.\d+)?[\])]?")  # 0-4 or (0, 5], but not 2023-01
_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datum|日付)([\W_].*)?")
_SERIAL_DAYS = 20_000, 60_000  # how a spreadsheet stores the years 1954 to 2064
_NUMBERING = "a row numbering"
_ALL_DISTINCT = "an ID or a measurement (too many distinct values)"
_TEXT = "text"
_SHORTEST_NUMBERING = 5  # fewer consecutive whole numbers are as likely to be data
_NUMBERING_SPAN = 1.1  # of its length: a tenth of the rows may have been deleted
_LONGEST_TALLY = 30  # rows from 0 that are taken for a frequency table whatever their shape
_TAIL = 1 / 3  # of the greatest count; a sample that was sorted, or drawn group by group, is smooth but has no tail
_SMOOTH = 0.75  # von Neumann's ratio, halved: near 1 for a sample, and far less for a frequency table
_MOST_LEVELS_UNASKED = 20  # more, in over a quarter of the rows, is a measurement or an ID
_HIGHEST_RATING = 10  # whole numbers up to this may be one more item of a survey
_ROUNDING = 0.02  # of the greatest percentage, when it is written without decimals


def find(table: Mapping[str, Array], name: str) -> str:
    """The table's own spelling of a column name."""
    matches = [own for own in table if own == name] or [own for own in table if cells.folded(own) == cells.folded(name)]
    if len(matches) != 1:
        raise unknown("column", name, table)
    return matches[0]


def choose(
    table: Columns, asked: Sequence[str] | None, taken: Sequence[str], words: bool, *, numbered: bool
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The columns to fit, and why each other one was left out.

    `taken` are the columns that have other roles; `words` says whether the family can fit text; and `numbered` that
    a run of whole numbers is more likely to number the rows than to be the values of a frequency table.
    """
    others = [name for name in table if name not in taken]
    if asked is None:
        left_out = _unfit(table, others, words, numbered) if table.named else {}
        chosen = [name for name in others if name not in left_out]
    else:
        chosen = [find(table, str(name)) for name in ([asked] if isinstance(asked, str) else asked)]
        left_out = {name: "not asked for" for name in others if name not in chosen}
    for name in chosen:
        if [*chosen, *taken].count(name) > 1:
            raise InputError("this column is named twice", column=name)
    if not chosen:
        reasons = "".join(f"{name!r} is {why}; " for name, why in left_out.items())
        advice = f"name one with {option('columns')}"
        if not words:
            advice += ", and for words use the categorical or the binomial family"
        raise InputError(f"there is no column to fit: {reasons}{advice}")
    limits.whole_number("the number of columns", len(chosen), 1, limits.COLUMNS)
    return tuple(chosen), left_out


def of_levels(table: Columns, left_out: Mapping[str, str]) -> list[str]:
    """The columns that were left out for holding words, and that the categorical family would fit."""
    words = [name for name, why in left_out.items() if why == _TEXT]
    return [name for name in words if not (_why_unfit(name, table, True) or _doubt(name, table[name], False))]


def refuse_frequency_table(
    table: Columns, chosen: tuple[str, ...], left_out: dict[str, str], words: bool, one_column: bool
) -> None:
    """Ask, when neither columns nor counts were named, if one column could say how often the others occur."""
    names = [name for name in table if name in chosen or left_out.get(name) in (_NUMBERING, _ALL_DISTINCT)]
    candidates = [name for name in names if name in chosen or (words and not _is_numbering(table[name]))]
    named = next((name for name in candidates if _COUNT_NAME.fullmatch(name)), None)
    counts = named or candidates[-1]
    tally = table[counts]
    if tally.dtype.kind not in "iuf" or (np.abs(np.floor(tally)) != tally).any():
        return
    values = [name for name in names if name != counts]
    values[1:] = [name for name in values[1:] if not _restates(table[name], tally.astype(float))]
    if not values:
        labels = [name for name, why in left_out.items() if why == _TEXT or name == "row_names"]
        values = [name for name in labels if named and _labels_counts(table[name], tally.astype(float))]
        doubtful = bool(values)
    elif (one_column and len(chosen) == 2) or (words and (named or _is_cross_table(table, values, tally))):
        doubtful = len(set(zip(*(table[name].tolist() for name in values), strict=False))) == len(tally)
    else:
        doubtful = len(values) == 1 and _is_tally(table[values[0]], tally.astype(float), counts)
    if doubtful:
        as_counts = f"give {option('columns', values[-1:] if one_column else values)} {option('counts', counts)}"
        if not words and table[values[-1]].dtype == object:
            as_counts = f"write each class as one number and {as_counts}"
        as_values = f"give {option('columns', [counts] if one_column else list(chosen))}"
        question = f"this can be how often each row occurs ({as_counts}) or values to fit ({as_values})"
        raise InputError(question, column=counts)


def _restates(column: Array, counts: Array) -> bool:
    """Whether a column is the counts or their running sum on another scale, such as percentages."""
    if column.dtype.kind not in "iuf" or len(column) != len(counts) or not (column.max() > 0 and counts.any()):
        return False
    return any(np.allclose(column / column.max(), own / own.max(), atol=_ROUNDING) for own in (counts, counts.cumsum()))


def _labels_counts(column: Array, counts: Array) -> bool:
    """Whether text or row names are classes such as 0-4, or the values of pandas' `value_counts`."""
    if column.dtype == object:
        return 2 * sum(bool(_CLASS.fullmatch(str(cell))) for cell in column) > len(column)
    return len(counts) >= _SHORTEST_NUMBERING and bool((np.diff(counts) <= 0).all())


def _is_cross_table(table: Columns, values: list[str], counts: Array) -> bool:
    """There are rows for half the combinations of levels or more, so that a sample would repeat some."""
    combinations = math.prod(len(set(table[name].tolist())) for name in values)
    return len(values) > 1 and combinations <= 2 * len(counts) and counts.max() > _HIGHEST_RATING


def _is_tally(values: Array, counts: Array, name: str) -> bool:
    """Values in even steps, with counts that are called so, or are few and from 0, or run smoothly into a tail."""
    if values.dtype.kind not in "iuf" or not _SHORTEST_NUMBERING <= len(values) == len(counts):
        return False
    steps = np.diff(values.astype(float))
    if not (_is_numbering(values) or (steps[0] != 0 and np.allclose(steps / steps[0], 1))):
        return False
    counts = counts[np.argsort(values)]
    smooth = np.mean(np.diff(counts) ** 2) < 2 * _SMOOTH * counts.var(ddof=1)
    from_zero = values.min() == 0 and len(values) <= _LONGEST_TALLY
    return bool(name.lower().startswith("freq") or from_zero or (smooth and counts[-1] <= _TAIL * counts.max()))


def _unfit(table: Columns, names: list[str], words: bool, numbered: bool) -> dict[str, str]:
    unfit = {name: why for name in names if (why := _why_unfit(name, table, words))}
    doubtful = {name: why for name in names if name not in unfit and (why := _doubt(name, table[name], numbered))}
    doubtful |= {name: "the index" for name in table.index if name in names and name not in unfit | doubtful}
    return unfit | doubtful if len(unfit) + len(doubtful) < len(names) else unfit


def _doubt(name: str, column: Array, numbered: bool) -> str | None:
    """A reason to leave a column out, provided that another remains."""
    if column.dtype == object and len(set(column.tolist())) == 1:
        return "the same word throughout"
    if column.dtype != object and _DATE_NAME.fullmatch(name):
        earliest, latest = _SERIAL_DAYS
        if not ((column < earliest) | (column > latest)).any():
            return "a spreadsheet's dates"
    return _NUMBERING if numbered and _is_numbering(column) else None


def _why_unfit(name: str, table: Columns, words: bool) -> str | None:
    if _ID_NAME.fullmatch(name):
        return "an ID"
    column = table[name]
    if len(column) == 0:
        return None
    filled = column[~cells.is_blank(column)]
    if len(filled) == 0:
        return "empty"
    if not words:
        return _TEXT if cells.is_text(filled).sum() > len(filled) / 2 else None
    distinct = len(set(filled.tolist()))
    if column.dtype == object and len(filled) < len(column) / 2 and distinct in (1, len(filled)):
        return "a column of remarks"
    if distinct == len(filled) >= _SHORTEST_NUMBERING or distinct > max(_MOST_LEVELS_UNASKED, len(filled) / 4):
        return _ALL_DISTINCT
    return None


def _is_numbering(column: Array) -> bool:
    """Distinct whole numbers that leave almost no gap, as row numbers do even after a few rows were deleted."""
    if column.dtype.kind not in "iuf" or len(column) < _SHORTEST_NUMBERING:
        return False
    dense = float(column.max()) - float(column.min()) < _NUMBERING_SPAN * len(column)
    return dense and bool((column == np.floor(column)).all()) and len(np.unique(column)) == len(column)
