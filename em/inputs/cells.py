"""Checks on the cells of one column, each naming the first row at fault."""

import unicodedata
from collections import Counter

import numpy as np

from em import limits
from em.arrays import Array
from em.errors import InputError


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
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).rstrip(".。") or word


def levels(column: Array, name: str) -> tuple[str, ...]:
    """The distinct values, numbers before words, each sorted.

    Red and red are one level under its commonest spelling, unless case is all that tells the levels apart (AA, Aa, aa).
    """
    if column.dtype != object:
        return tuple(map(spelled, np.unique(numbers(column, name)[~np.isnan(column)]).tolist()))
    tally = Counter(cell for cell in column if cell is not None)
    found = [spelled(cell) for cell in sorted(cell for cell in tally if not isinstance(cell, str))]
    words = sorted((cell for cell in tally if isinstance(cell, str)), key=lambda word: (tally[word], word))
    commonest = list({folded(word): word for word in words}.values())
    return (*found, *sorted(commonest if len(found) + len(commonest) > 1 else words, key=lambda w: (folded(w), w)))


def level_of(word: str, known: tuple[str, ...]) -> int | None:
    """The position of a word among the levels, by its exact spelling or else its folded one."""
    if word in known:
        return known.index(word)
    return next((i for i, level in enumerate(known) if folded(level) == folded(word)), None)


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
