"""What reading takes and what it gives."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from em.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """None means "work it out"."""

    delimiter: str | None = None  # one character, or tab, space or none
    decimal: str | None = None  # "." or ","
    encoding: str | None = None
    header: int | None = None  # the header's line, from 1; 0 when there is none
    sheet: str | None = None  # a name, or a position from 1

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}")
        if self.header is not None and self.header < 0:
            raise InputError("--header takes the header's line number, or 0 when there is no header")


@dataclass(frozen=True)
class Table:
    """Columns in file order: float64 (NaN where missing) if wholly numeric, else objects (float, str or None)."""

    columns: Mapping[str, np.ndarray]
    positions: Sequence[int]  # of the data rows in the file, from 1
    unit: str = "line"
    notes: tuple[str, ...] = ()

    def place(self, row: int) -> str:
        """What the user calls data row `row` (from 0)."""
        return f"{self.unit} {self.positions[row]}"


class LazyColumns(Mapping[str, np.ndarray]):
    """Parses a column on first use, so that one that nobody fits causes no refusal."""

    def __init__(self, parsers: Mapping[str, Callable[[], np.ndarray]]) -> None:
        self._parsers = {name: cache(parser) for name, parser in parsers.items()}

    def __getitem__(self, name: str) -> np.ndarray:
        return self._parsers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._parsers

    def __iter__(self) -> Iterator[str]:
        return iter(self._parsers)

    def __len__(self) -> int:
        return len(self._parsers)


def distinct_names(header: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name of its own for every column, and notes on the repeats that were renamed."""
    names: dict[str, None] = {}
    notes, written = [], Counter(header)
    for number, given in enumerate(header, 1):
        name = given or f"column_{number}"
        while name in names or (name != given and name in written):
            name += f"_{number}"
        if given and name != given:
            notes.append(f"Column {number} repeats the name {given!r} and is called {name!r}.")
        names[name] = None
    return list(names), notes
