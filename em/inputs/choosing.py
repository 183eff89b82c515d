"""Which columns are fitted: those asked for, or else all that are neither IDs nor free text."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from em import limits
from em.arrays import Array
from em.errors import InputError, unknown
from em.inputs import cells
from em.inputs.tables import Columns

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|obs|row([\W_]?(names?|number|num|no|id))?|unnamed: ?\d+|no\.|#)"
    r"|.*[a-z](ID|Id)|.*番号"
)
_SHORTEST_NUMBERING = 5
_MOST_LEVELS_UNASKED = 20


def find(table: Mapping[str, Array], name: str) -> str:
    """The table's own spelling of a column name."""
    matches = [own for own in table if own == name] or [own for own in table if cells.folded(own) == cells.folded(name)]
    if len(matches) != 1:
        raise unknown("column", name, table)
    return matches[0]


def choose(
    table: Columns, asked: Sequence[str] | None, taken: Sequence[str], words: bool
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The columns to fit, and why each other one was left out.

    `taken` are the columns of trials and counts; `words` says whether the family can fit text.
    """
    others = [name for name in table if name not in taken]
    if asked is None:
        left_out = _unfit(table, others, words, numbered=not taken) if table.named else {}
        chosen = [name for name in others if name not in left_out]
    else:
        chosen = [find(table, str(name)) for name in ([asked] if isinstance(asked, str) else asked)]
        left_out = {name: "not asked for" for name in others if name not in chosen}
    for name in chosen:
        if [*chosen, *taken].count(name) > 1:
            raise InputError("this column is named twice", column=name)
    if not chosen:
        reasons = "".join(f"{name!r} is {why}; " for name, why in left_out.items())
        advice = "name one with --columns" + ("" if words else ", and for words use --family categorical or binomial")
        raise InputError(f"there is no column to fit: {reasons}{advice}")
    limits.whole_number("the number of columns", len(chosen), 1, limits.COLUMNS)
    return tuple(chosen), left_out


def _unfit(table: Columns, names: list[str], words: bool, numbered: bool) -> dict[str, str]:
    unfit = {
        name: why for name in names if (why := "an ID" if _ID_NAME.fullmatch(name) else _content(table[name], words))
    }
    doubtful = {name: why for name in names if name not in unfit and (why := _doubt(table[name], numbered))}
    return unfit | doubtful if len(unfit) + len(doubtful) < len(names) else unfit


def _doubt(column: Array, numbered: bool) -> str | None:
    """A reason to leave a column out, provided that another remains."""
    if column.dtype == object and len(set(column.tolist())) == 1:
        return "the same word throughout"
    return "a row numbering" if numbered and _is_numbering(column) else None


def _content(column: Array, words: bool) -> str | None:
    if len(column) == 0:
        return None
    filled = column[~cells.is_blank(column)]
    if len(filled) == 0:
        return "empty"
    if not words:
        return "text" if cells.is_text(filled).sum() > len(filled) / 2 else None
    distinct = len(set(filled.tolist()))
    if column.dtype == object and len(filled) < len(column) / 2 and distinct in (1, len(filled)):
        return "a column of remarks"
    if distinct == len(filled) >= _SHORTEST_NUMBERING or distinct > max(_MOST_LEVELS_UNASKED, len(filled) / 4):
        return "an ID or a measurement (too many distinct values)"
    return None


def _is_numbering(column: Array) -> bool:
    """Distinct whole numbers that leave almost no gap, as row numbers do even after a few rows were deleted."""
    if column.dtype.kind not in "iuf" or len(column) < _SHORTEST_NUMBERING:
        return False
    dense = float(column.max()) - float(column.min()) < 1.1 * len(column)
    return dense and bool((column == np.floor(column)).all()) and len(np.unique(column)) == len(column)
