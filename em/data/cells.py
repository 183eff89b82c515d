"""Checks on the cells of one column, each naming the first row at fault."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from string import capwords
from typing import Literal

import numpy as np

from em import limits
from em.arrays import Array
from em.errors import InputError
from em.phrases import option

type Spellings = Literal["merge", "distinct"] | None

# Case carries meaning in codes: those with no three letters in a row (a, Aa, A/a), or with all of them doubled (aabb).
_CODE = re.compile(r"(?!.*[^\W\d_]{3}).*|((.)\2+)+")
_SHORT_WORDS = frozenset({"no", "ok", "on", "up", "ja", "si", "sí", "da"})


def refuse(bad: Array, column: Array, name: str, problem: str) -> None:
    """Raise for the first row where `bad` holds; `problem` follows that cell's value."""
    if bad.any():
        row = int(bad.argmax())
        raise InputError(f"{spelled(column[row])!r} {problem}", row, name)


def spelled(cell: object) -> str:
    """A cell as people write it: 2 rather than 2.0."""
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def is_text(column: Array) -> Array:
    return np.array([isinstance(cell, str) for cell in column]) if column.dtype == object else np.zeros(0, bool)


def is_blank(column: Array) -> Array:
    return np.equal(column, np.array(None)) if column.dtype == object else np.isnan(column)


def numbers(column: Array, name: str, out: Array | None = None) -> Array:
    """Finite float64 values, with NaN for a blank."""
    refuse(is_text(column), column, name, "is not a number")
    values = np.empty(len(column)) if out is None else out
    values[:] = column
    if max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)) > limits.MAGNITUDE:
        refuse(np.isinf(values), values, name, "is not a finite number")
        refuse(np.abs(values) > limits.MAGNITUDE, values, name, f"is beyond {limits.MAGNITUDE:g}; rescale the column")
    return values


def non_negative(column: Array, name: str) -> Array:
    values = numbers(column, name)
    refuse(values < 0, values, name, "is negative")
    return values


def whole_numbers(column: Array, name: str) -> Array:
    values = non_negative(column, name)
    refuse(values > np.floor(values), values, name, "is not a whole number")
    refuse(values > limits.WHOLE_NUMBER, values, name, "is too large for a count")
    return values


def folded(word: str) -> str:
    """A word without regard to letter case, character width, stray spaces or a full stop."""
    return _trimmed(word).casefold()


def _trimmed(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).split()).rstrip(".。") or word


def levels(column: Array, name: str, spellings: Spellings = None) -> tuple[str, ...]:
    """The distinct values, numbers before words, each sorted.

    Red and red are one level under its commonest spelling, unless `spellings` is "distinct" or, by default, case is
    all that tells the levels apart (AA, Aa, aa).
    """
    if spellings not in (None, "merge", "distinct"):
        raise InputError(f"spellings must be 'merge' or 'distinct', not {spellings!r}")
    if column.dtype != object:
        return tuple(map(spelled, np.unique(numbers(column, name)[~np.isnan(column)]).tolist()))
    tally = Counter(cell for cell in column if cell is not None)
    found = [spelled(cell) for cell in sorted(cell for cell in tally if not isinstance(cell, str))]
    words = sorted((cell for cell in tally if isinstance(cell, str)), key=lambda word: (tally[word], word))
    commonest = list({folded(word): word for word in words}.values())
    merge = spellings == "merge" or (spellings is None and len(found) + len(commonest) > 1)
    return (*found, *sorted(commonest if merge else words, key=lambda word: (folded(word), word)))


def refuse_doubtful_merges(column: Array, name: str, known: tuple[str, ...], among: Sequence[str]) -> None:
    """Ask before one of the levels `among` takes in other spellings that could be levels of their own."""
    words = [word for word in dict.fromkeys(column) if isinstance(word, str)] if column.dtype == object else []
    merged = {folded(word) for word in set(words).difference(known)}
    for level in (level for level in among if folded(level) in merged):
        spellings = [word for word in words if folded(word) == folded(level)]
        if _case_may_matter(spellings):
            problem = (
                f"{', '.join(map(repr, spellings))} can be distinct levels (give {option('spellings', 'distinct')}) "
                f"or one (give {option('spellings', 'merge')})"
            )
            raise InputError(problem, column.tolist().index(spellings[1]), name)


def _case_may_matter(spellings: list[str]) -> bool:
    """It does not in an ordinary word that is typed in the ordinary ways."""
    cased, word = set(map(_trimmed, spellings)), _trimmed(spellings[0]).lower()
    usual = {word, word.upper(), word.capitalize(), word.title(), capwords(word)}
    is_code = bool(_CODE.fullmatch(word)) and word not in _SHORT_WORDS
    return len(cased) > 1 and (is_code or not cased <= usual)


def level_of(word: str, known: tuple[str, ...]) -> int | None:
    """The position of a word among the levels, by its exact spelling or else that of the only level it folds to."""
    if word in known:
        return known.index(word)
    alike = [i for i, level in enumerate(known) if folded(level) == folded(word)]
    return alike[0] if len(alike) == 1 else None


def codes(column: Array, name: str, known: tuple[str, ...]) -> Array:
    """Each cell's position among the levels, with NaN for a blank."""
    if column.dtype == object:
        lookup = {cell: None if cell is None else level_of(spelled(cell), known) for cell in set(column)}
        found = np.array([lookup[cell] for cell in column], dtype=float)
    else:
        distinct, inverse = np.unique(column.astype(float), return_inverse=True)
        found = np.array([level_of(spelled(cell), known) for cell in distinct], dtype=float)[inverse]
    refuse(np.isnan(found) & ~is_blank(column), column, name, f"is not one of the levels {', '.join(known)}")
    return found
