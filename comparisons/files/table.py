"""What reading takes and what it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from em import InputError
from em.phrases import option

SAMPLE = 300  # rows that decide the layout and the decimal mark
_LONGEST_QUOTE = 40  # characters of a row in a message


@dataclass(frozen=True)
class ReadOptions:
    """None means "work it out"."""

    delimiter: str | None = None  # one character, or tab, space or none
    decimal: str | None = None  # "." or ","
    encoding: str | None = None
    header: int | None = None  # the header's line, from 1; 0 when there is none
    sheet: str | None = None  # a name, or a position from 1
    quotes: str | None = None  # they "enclose" fields, or are plain "text"
    skip: frozenset[int] = frozenset()  # lines that are no data
    keep: frozenset[int] = frozenset()  # lines that are data, whatever they look like

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} takes '.' or ',', not {self.decimal!r}")


@dataclass(frozen=True)
class Table:
    """Columns in file order: float64 (NaN where missing) if wholly numeric, else objects (float, str or None)."""

    columns: Mapping[str, np.ndarray]
    positions: np.ndarray  # of the data rows in the file, from 1
    unit: str = "line"
    notes: tuple[str, ...] = ()

    def place(self, row: int) -> str:
        """What the user calls data row `row` (from 0)."""
        return f"{self.unit} {self.positions[row]}"


class Row(NamedTuple):
    position: int
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def __str__(self) -> str:
        text = ", ".join(filter(None, self.cells))
        if len(text) > _LONGEST_QUOTE:
            text = f"{text[: _LONGEST_QUOTE - 3]}..."
        return f"{self.position} ({text!r})" if text else str(self.position)


def skip_or_keep(unit: str, rows: Sequence[Row], doubt: str) -> InputError:
    """The question about rows that may or may not be data."""
    lines = [row.position for row in rows]
    advice = f"Give {option('skip', lines)} to leave that out, or {option('keep', lines)} to fit it."
    return InputError(f"{unit} {rows[0]} {doubt}. {advice}")
