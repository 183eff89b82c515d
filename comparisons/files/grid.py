"""From the cells of any format to a table: names, numbers, and a note for every line that is left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from comparisons.files.cells import Notation, cleaned, readings
from comparisons.files.layout import has_row_names
from comparisons.files.summaries import find_summaries
from comparisons.files.table import SAMPLE, ReadOptions, Row, Table, skip_or_keep
from em import Columns, InputError, spelled
from em.phrases import option, some_of

MOST_LISTED = 20  # lines in one note, which must still fit a screen


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]  # empty where a column has no name
    columns: list[np.ndarray]  # each of float64, or of text that is still to be read
    positions: np.ndarray
    unit: str = "row"
    notes: Sequence[str] = ()

    def row(self, index: int) -> Row:
        return Row(int(self.positions[index]), [spelled(column[index]) for column in self.columns])


def squared(header: Row | None, body: list[Row], skipped: list[tuple[Row, str]], unit: str) -> Grid:
    """The rows at the header's width, with a name for a column of row names."""
    names = list(header.cells) if header else [""] * mode(len(row.cells) for row in body[:SAMPLE])
    notes = _skip_notes(skipped, unit)
    labelled = has_row_names(body)
    if not header:
        notes.append(f"No header is read, so {unit} {body[0].position} is data; {option('header')} changes that.")
    elif any(c[:1].isdigit() for c in names) or not any(readings(c) for row in body[:SAMPLE] for c in row.cells):
        notes.append(f"The header is {unit} {header}; {option('header')} changes that.")
    if labelled and all(len(row.cells) == len(names) + 1 for row in body) and any(row.cells[-1] for row in body):
        names.insert(0, "row_names")
        notes.append("The header is one name short, so the first column is taken as row names.")
    elif header and names[0] in ("", "Unnamed: 0") and (labelled or all(row.cells[0].isdigit() for row in body)):
        names[0] = "row_names"
    width = len(names)
    uneven = [row for row in body if len(row.cells) != len(names)]
    if long := next((row for row in uneven if any(row.cells[width:])), None):
        remedies = f"{option('delimiter')}, {option('header')} or {option('skip', [long.position])}"
        advice = f"Quote any value that holds the delimiter, or give {remedies}."
        raise InputError(f"{unit} {long} has {len(long.cells)} fields, but the table has {width}. {advice}")
    short = [row for row in uneven if len(row.cells) < width and (not header or any(names[len(row.cells) :]))]
    if short:
        lines = _listed([row.position for row in short], unit)
        notes.append(f"Too few fields in {lines}: the last ones count as missing.")
    cells = np.array([(row.cells + [""] * width)[:width] for row in body], dtype=object)
    return Grid(names, list(cells.T), np.array([row.position for row in body]), unit, notes)


def tabulate(grid: Grid, options: ReadOptions, delimiter: str = "", index: Sequence[str] = ()) -> Table:
    """The grid without its summary rows, and without columns that have neither a name nor a value."""
    names, renamed = _distinct_names(grid.header)
    unnamed = next((i for i, name in enumerate(grid.header) if name not in ("", "row_names")), 0)
    index = index or (names[:unnamed] if unnamed > 1 else ())  # as pandas writes an index of several levels
    named = zip(names, grid.header, grid.columns, strict=True)
    columns = {name: cells for name, given, cells in named if given or cells.dtype != object or cells.any()}
    samples = [list(map(cleaned, cells[:SAMPLE])) for cells in columns.values() if cells.dtype == object]
    notation = Notation.of(samples, options.decimal, delimiter)
    rows, skipped = _data_rows(grid, notation, options)

    def column(name: str) -> np.ndarray:
        cells = columns[name][rows]
        if cells.dtype != object:
            return cells
        for cell, question in notation.doubts(cells):
            raise InputError(f"{table.place(list(cells).index(cell))}, column {name!r}: {cell!r} {question}")
        return notation.read(cells)

    assumed = [note for cells in samples for note in notation.notes(cells)]
    notes = tuple(dict.fromkeys([*grid.notes, *_skip_notes(skipped, grid.unit), *renamed, *assumed]))
    table = Table(Columns(column, list(columns), index=index), grid.positions[rows], grid.unit, notes)
    return table


def _data_rows(grid: Grid, notation: Notation, options: ReadOptions) -> tuple[np.ndarray, list[tuple[Row, str]]]:
    """The indices of the rows to fit, and every other row with the reason for skipping it."""
    asked = np.isin(grid.positions, list(options.skip))
    rows = np.flatnonzero(~asked)
    reasons = dict.fromkeys(np.flatnonzero(asked).tolist(), f"{option('skip')} asks")
    columns = [cells[rows] for cells in grid.columns] if reasons else grid.columns
    columns = [notation.read(c) if c.dtype == object and any(map(readings, c[:SAMPLE])) else c for c in columns]
    numeric = [_numbers(column, notation.usual) for column in columns if float in map(type, column[:SAMPLE].tolist())]
    numeric = [values for values in numeric if 2 * np.isfinite(values).sum() >= len(values)]
    if numeric and len(rows) > 2:
        words = [column for column in columns if column.dtype == object]
        positions = grid.positions[rows]
        kept = set(np.flatnonzero(np.isin(positions, list(options.keep))).tolist())
        sure, doubtful = find_summaries(np.array(numeric).T, words, positions, kept)
        if doubtful:
            suspects = [grid.row(rows[i]) for i in sorted(doubtful)]
            raise skip_or_keep(grid.unit, suspects, f"may be the {doubtful[min(doubtful)]} of other rows")
        reasons |= {rows[i]: f"the {statistic} of other rows" for i, statistic in sure.items()}
    return np.delete(np.arange(len(asked)), list(reasons)), [(grid.row(i), reasons[i]) for i in sorted(reasons)]


def _numbers(column: np.ndarray, mark: str) -> np.ndarray:
    """Finite numbers or NaN. Text such as "63.4 (14.9)" counts as the number that it starts with."""
    if column.dtype == object:
        values = [readings(re.split("[(±]", v)[0]).get(mark) if isinstance(v, str) else v for v in column]
        column = np.array(values, float)
    return np.where(np.isinf(column), np.nan, column)


def _listed(items: Sequence[object], unit: str) -> str:
    return f"{unit}{'s' if len(items) > 1 else ''} {some_of(list(map(str, items)), MOST_LISTED)}"


def _skip_notes(skipped: list[tuple[Row, str]], unit: str) -> list[str]:
    reasons = dict.fromkeys(reason for _, reason in skipped)
    return [f"Skipped as {why}: {_listed([row for row, own in skipped if own == why], unit)}." for why in reasons]


def _distinct_names(header: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name of its own for every column, and notes on the repeats that were renamed."""
    names = []
    notes = []
    for number, given in enumerate(header, 1):
        name = given or f"column_{number}"
        while name in names or (name != given and name in header):
            name += f"_{number}"
        if given and name != given:
            notes.append(f"Column {number} repeats the name {given!r} and is called {name!r}.")
        names.append(name)
    return names, notes
