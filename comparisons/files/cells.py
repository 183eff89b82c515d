"""Cells of text as numbers, words and missing values."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from em.phrases import option

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N"})
# Among words these can be outcomes: "None", or "-" beside "+".
MISSING_AMONG_NUMBERS = {cell.lower() for cell in MISSING} | {
    *("none", "missing", "n.a.", "#na", "-nan", ".", "..", "?", "-", "--", "–", "—", "欠損", "欠測")
}
SYMBOL = re.compile(r" ?[%$€£¥￥円] ?")
TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−–’", "--'")
NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
        r"|[+-]?inf(?:inity)?",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
DATE_OR_TIME = re.compile(r"0\d.*|\d\d?\.(19|20)\d\d|(19|20)\d\d\.\d\d?")  # 08.30, 11.2023: no sign of the mark
_DWARFS = 10  # times greater

type Readings = dict[str, float]


def cleaned(cell: str) -> str:
    """Without the differences that nobody can see."""
    if not cell.isascii():
        cell = " ".join(unicodedata.normalize("NFC", cell).strip("\ufeff\u200b").split())
    return cell.strip(" \t\r\n\0\x1a")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_AMONG_NUMBERS


@lru_cache(maxsize=2**16)  # a column is read once for summaries and once for itself
def readings(cell: str) -> Readings:
    """The cell's value under each decimal mark that makes it a number."""
    plain = _plain(cell)
    return {mark: float(plain.translate(TO_PYTHON[mark])) for mark in ".," if NUMBER[mark].fullmatch(plain)}


def _plain(cell: str) -> str:
    cell = SYMBOL.sub("", cleaned(cell).translate(TO_ASCII), count=1)
    negative = NEGATIVE.fullmatch(cell)
    return f"-{negative[1] or negative[2]}" if negative else cell


def _proven_marks(cells: Iterable[Readings]) -> set[str]:
    return {mark for values in cells if len(values) == 1 for mark in values}


@dataclass(frozen=True)
class Notation:
    """What is known of a file's decimal mark."""

    chosen: str | None = None  # by the user
    proven: str | None = None  # by cells that can be read only one way
    delimiter: str = ""

    @classmethod
    def of(cls, columns: Iterable[Collection[str]], chosen: str | None, delimiter: str) -> "Notation":
        cells = {cell for column in columns if not any(map(DATE_OR_TIME.fullmatch, column)) for cell in column}
        marks = _proven_marks(map(readings, cells))
        return cls(chosen, marks.pop() if len(marks) == 1 else None, delimiter)

    @property
    def usual(self) -> str:
        return self.chosen or self.proven or ("," if self.delimiter == ";" else ".")

    def plain_type(self, cells: Iterable[str]) -> str:
        """The Arrow type that reads a column with these first cells as `read` would, or else fails."""
        column = {cell: readings(cell) for cell in cells if cell not in MISSING}
        if not column or not all(re.fullmatch(rf"[+-]?\d*[{self.usual}]?\d+([eE][+-]?\d+)?", c) for c in column):
            return "string"
        if self.chosen or _proven_marks(column.values()) or (self.usual, self.delimiter) == (".", ","):
            return "float64"
        return "string" if self.usual in "".join(column) else "int64"

    def mark(self, column: dict[str, Readings]) -> str | None:
        """The decimal mark of a column, given its cells' readings; None when it could be either."""
        own = _proven_marks(column.values())
        if self.chosen or own:
            return self.chosen or (own.pop() if len(own) == 1 else None)
        mark = self.usual
        doubtful = {cell: found[1] for cell in column if (found := TWO_WAYS.fullmatch(_plain(cell)))}
        if not self.proven and set(doubtful.values()) - {mark}:
            return None
        if mark not in doubtful.values() or (mark, self.delimiter) == (".", ","):
            return mark
        # A whole number that dwarfs a marked one, as 908 does 2.772, suggests thousands.
        least = min(abs(column[cell][mark]) for cell in doubtful)
        dwarfed = any(abs(column[cell].get(mark, 0)) > _DWARFS * least for cell in column.keys() - doubtful)
        return None if dwarfed else mark

    def read(self, cells: Collection[str]) -> np.ndarray:
        """A column as float64 if wholly numeric, else as objects."""
        column = {cell: readings(cell) for cell in set(cells)}
        mark = self.mark(column)
        values: dict[str, float | str | None] = {
            cell: found.get(mark or next(iter(found), ""), cleaned(cell)) for cell, found in column.items()
        }
        words = {cell: value for cell, value in values.items() if isinstance(value, str)}
        numeric = all(map(is_missing if any(column.values()) else MISSING.__contains__, words.values()))
        values |= {cell: None for cell, word in words.items() if numeric or word in MISSING}
        return np.array([values[cell] for cell in cells], dtype=float if numeric else object)

    def doubts(self, cells: Iterable[str]) -> Iterator[tuple[str, str]]:
        """The cells that `read` could only guess at, each with the question."""
        column = {cell: found for cell in dict.fromkeys(cells) if (found := readings(cell))}
        by_unit = {"".join(SYMBOL.findall(cell)).strip(): cell for cell, found in column.items() if found.get(".", 1)}
        for one, other in pairwise(by_unit.values()):
            yield other, f"and {one!r} may be in different units. Write the whole column one way."
        if self.mark(column) is not None:
            return
        for cell, found in column.items():
            if len(set(found.values())) > 1:
                meanings = [f"{found[mark]:g} (give {option('decimal', mark)})" for mark in ".,"]
                yield cell, f"can mean {' or '.join(meanings)}"

    def notes(self, cells: Iterable[str]) -> list[str]:
        """What reading a column with these cells assumes."""
        column = {cell: found for cell in dict.fromkeys(cells) if (found := readings(cell))}
        mark = self.mark(column)
        marks = set("".join(map(_plain, column))) & set(".,' ")
        respelled = mark and len({found.get(mark, cell) for cell, found in column.items()}) < len(column)
        notes = []
        if respelled:
            notes.append("A number that is written in two ways, like 1.1 and 1.10, is one value or level.")
        if mark == "," and mark in marks:
            notes.append("Commas in numbers are read as decimal marks.")
        if mark and marks - {mark}:
            notes.append("Separators between thousands are ignored.")
        if any(map(SYMBOL.search, column)):
            notes.append("Currency and percent signs are ignored: 5% is read as 5.")
        if any(map(NEGATIVE.fullmatch, column)):
            notes.append("Numbers written as (5) or 5- are read as negative.")
        return notes
