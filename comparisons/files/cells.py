"""Cells of text as numbers, words and missing values."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from em.errors import InputError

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


def tidy(cell: str) -> str:
    """Without the differences that nobody can see."""
    if not cell.isascii():
        cell = " ".join(unicodedata.normalize("NFC", cell).strip("\ufeff\u200b").split())
    return cell.strip(" \t\r\n\0\x1a")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_AMONG_NUMBERS


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    plain = _plain(cell)
    return {mark: float(plain.translate(TO_PYTHON[mark])) for mark in ".," if NUMBER[mark].fullmatch(plain)}


def _plain(cell: str) -> str:
    cell = SYMBOL.sub("", cell if cell.isascii() else cell.translate(TO_ASCII), count=1)
    negative = NEGATIVE.fullmatch(cell)
    return f"-{negative[1] or negative[2]}" if negative else cell


def _proven_marks(cells: Iterable[dict[str, float]]) -> set[str]:
    return {mark for values in cells if len(values) == 1 for mark in values}


@dataclass(frozen=True)
class Notation:
    """What is known of a file's decimal mark."""

    chosen: str | None = None  # by the user
    proven: str | None = None  # by cells that can be read only one way
    delimiter: str = ""

    @classmethod
    def of(cls, cells: Iterable[str], chosen: str | None, delimiter: str) -> "Notation":
        marks = _proven_marks(map(readings, set(cells)))
        return cls(chosen, marks.pop() if len(marks) == 1 else None, delimiter)

    def mark(self, column: dict[str, dict[str, float]]) -> str | None:
        """The decimal mark of a column, given its cells' readings; None when it could be either."""
        own = _proven_marks(column.values())
        if self.chosen or own:
            return self.chosen or (own.pop() if len(own) == 1 else None)
        doubtful = {cell: found[1] for cell in column if (found := TWO_WAYS.fullmatch(_plain(cell)))}
        if self.proven or not doubtful:
            return self.proven or "."
        mark, *others = set(doubtful.values())
        if others or (mark == "," and self.delimiter != ";"):
            return None
        # 908 beside 2.772 and 1.186 suggests thousands, except in a comma-separated file.
        largest = max(abs(column[cell][mark]) for cell in doubtful)
        dwarfed = any(max(largest, 99) < abs(values.get(mark, 0)) < 1000 for values in column.values())
        return None if dwarfed and self.delimiter != "," else mark

    def parse(self, cells: Sequence[str], name: str, place: Callable[[int], str]) -> np.ndarray:
        """A column of tidy cells as float64 if wholly numeric, else as objects."""
        column = {cell: readings(cell) for cell in dict.fromkeys(cells)}
        mark = self.mark(column)
        fault = _mixed_symbols(column) or (None if mark else _two_readings(column))
        if fault:
            raise InputError(f"{place(cells.index(fault[0]))}, column {name!r}: {fault[1]}")
        values: dict[str, float | str | None] = {
            cell: found.get(mark, cell) if mark else next(iter(found.values()), cell) for cell, found in column.items()
        }
        words = {value for value in values.values() if isinstance(value, str)}
        numeric = any(column.values()) and all(map(is_missing, words))
        values.update(dict.fromkeys(words if numeric else words & MISSING))
        return np.array([values[cell] for cell in cells], dtype=float if numeric or words <= MISSING else object)

    def notes(self, cells: Iterable[str]) -> list[str]:
        """What reading a column with these cells assumes."""
        column = {cell: found for cell in dict.fromkeys(cells) if (found := readings(cell))}
        mark, notes = self.mark(column), []
        plain, written = "\n".join(map(_plain, column)), "\n".join(column)
        if mark != "." and "," in plain:
            notes += ["Commas in numbers are read as decimal marks."] if mark else []
        if mark and re.search(rf"[{'.' if mark == ',' else ','} ']", plain):
            notes.append("Separators between thousands are ignored.")
        if mark == "." and mark in plain and self.delimiter == ";" and not (self.proven or self.chosen):
            notes.append("Points are read as decimal marks; if they separate thousands, give --decimal ','.")
        if SYMBOL.search(written):
            notes.append("Currency and percent signs are ignored: 5% is read as 5.")
        if any(map(NEGATIVE.fullmatch, column)):
            notes.append("Numbers written as (5) or 5- are read as negative.")
        return notes


def _two_readings(column: dict[str, dict[str, float]]) -> tuple[str, str] | None:
    for cell, found in column.items():
        if len(set(found.values())) > 1:
            return cell, f"{cell!r} can mean {found['.']:g} (give --decimal '.') or {found[',']:g} (give --decimal ',')"
    return None


def _mixed_symbols(column: dict[str, dict[str, float]]) -> tuple[str, str] | None:
    examples = {"".join(SYMBOL.findall(cell)).strip(): cell for cell, found in column.items() if found.get(".", found)}
    if len(examples) < 2:
        return None
    first, second, *_ = examples.values()
    return second, f"{second!r} and {first!r} may be in different units. Write the whole column one way."
