"""Which rows of a grid are the header and the data, and which only surround them."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

import numpy as np

from comparisons.files.cells import Notation, is_missing, readings
from comparisons.files.table import LazyColumns, ReadOptions, Table, distinct_names
from em.errors import InputError

SAMPLE = 300  # rows that decide the layout
COMMENT = re.compile(r"#[\s#]|```")
UNIT = re.compile(r"[(\[].*[)\]]|[-%$€]?|[kcmµμnd]?[mgslL]|°[CF]|(sec|min|hour|day|year|yr|unit|lb)s?|h|in|USD|EUR")
SUMMARY = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|gesamt|mean|average|median|sd|mittelwert|moyenne"
    r"|合計|総計|計|平均|合计)( ?[:：=].*| \(.*\))?",
    re.IGNORECASE,
)
FRACTION = re.compile(r"-?\d+[.,]\d+")
SOURCE = re.compile(r"(sources?|notes?|quelle|出典|注) ?[:：]|\(\d+ rows.*\)", re.IGNORECASE)
SPOILT_NUMBER = re.compile(
    r"#[A-Z/0]+[!?]|[<>~≈≤≥] ?\d.*|(.* )?\W?\d+[.,]\d+.*|(approx|about|ca?)\.? .*\d|\d+ ?\D{1,3}"
)


class Row(NamedTuple):
    position: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    header: list[str]  # one cell for every column, empty where it has no name
    body: list[Row]  # each as wide as the header
    notes: list[str]


def find_layout(rows: list[Row], header_at: int | None, unit: str) -> Layout:
    """Tell the header and the data from titles, comments, blank rows and totals."""
    filled = [row for row in rows if any(row.cells)]
    if not filled:
        raise InputError("the file is empty")
    width = mode(_count(row) for row in reversed(filled[:SAMPLE]))
    content = [row for row in filled if not _is_comment(row, width)]
    numeric = _numeric_columns(content[:SAMPLE])
    if header_at is None:
        header, body, notes = _find_header(content, numeric, width, unit)
        header = header or _commented_header(filled, body)
    else:
        header, notes = next((row for row in filled if row.position == header_at), None), []
        body = [row for row in content if row.position > header_at]
        if header_at and not header:
            raise InputError(f"--header {header_at}: that {unit} is empty or beyond the end of the file")
    if header and numeric and header_at is None:
        body = [row for row in body if row.cells != header.cells]
    while body and _is_footer(body, numeric, width):
        body.pop()
    if not body:
        raise InputError("there are no data below the header. If the file has no header, give --header 0.")
    if not header and header_at is None:
        notes.append(f"No header was found, so {unit} {body[0].position} is data; --header changes that.")
    notes = _skipped(rows, filled[-1].position, [header, *body] if header else body, unit) + notes
    return _squared(header, body, notes, unit)


def tabulate(layout: Layout, options: ReadOptions, unit: str, delimiter: str = "") -> Table:
    """The table that a layout holds. Columns with neither a name nor a value are left out."""
    names, notes = distinct_names(layout.header)
    notation, head = notation_of(layout, options, delimiter), layout.body[:SAMPLE]

    def parse(index: int) -> np.ndarray:
        return notation.parse([row.cells[index] for row in layout.body], names[index], table.place)

    used = [i for i, name in enumerate(layout.header) if name or any(row.cells[i] for row in layout.body)]
    notes += [note for i in used for note in notation.notes(row.cells[i] for row in head)]
    columns = LazyColumns({names[i]: partial(parse, i) for i in used})
    table = Table(columns, [row.position for row in layout.body], unit, tuple(dict.fromkeys(layout.notes + notes)))
    return table


def notation_of(layout: Layout, options: ReadOptions, delimiter: str) -> Notation:
    return Notation.of((cell for row in layout.body[:SAMPLE] for cell in row.cells), options.decimal, delimiter)


def stands_out(body: list[Row]) -> list[int]:
    """The columns whose last number is so far beyond the first rows' that it may be their total."""
    head = body[:-1][:SAMPLE]
    sizes = {i: [abs(v) for row in head if (v := _value(row, i))] for i, _ in enumerate(body[-1].cells)}
    return [i for i, seen in sizes.items() if len(seen) >= 8 and abs(_value(body[-1], i)) > 2 * max(seen)]


def _cell(row: Row, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""


def _value(row: Row, index: int) -> float:
    """Enough to compare sizes: the smaller reading, and 0 for anything but a finite number."""
    return min(filter(math.isfinite, readings(_cell(row, index)).values()), key=abs, default=0.0)


def _count(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_comment(row: Row, width: int) -> bool:
    first = row.cells[0]
    return bool(COMMENT.match(first)) or (first[:1] == "#" and (first == "#" or width > 1) and _count(row) == 1)


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns that hold mostly numbers in the lower part of the rows, clear of any title."""
    lower = rows[len(rows) // 3 :]
    columns = range(max((len(row.cells) for row in lower), default=0))
    present = [[cell for row in lower if not is_missing(cell := _cell(row, i))] for i in columns]
    return [i for i, cells in enumerate(present) if 0 < len(cells) <= 2 * sum(bool(readings(c)) for c in cells)]


def _tally(row: Row, numeric: list[int]) -> tuple[int, int]:
    """How many numbers and how many words the row has where numbers belong."""
    cells = [cell for i in numeric if not is_missing(cell := _cell(row, i))]
    numbers = sum(bool(readings(cell) or SPOILT_NUMBER.fullmatch(cell)) for cell in cells)
    return numbers, len(cells) - numbers


def _find_header(rows: list[Row], numeric: list[int], width: int, unit: str) -> tuple[Row | None, list[Row], list[str]]:
    """The header if there is one, the rows of data below it, and notes on doubtful choices."""
    rows = rows[_preamble(rows, numeric, width) :]
    start = next((i for i, row in enumerate(rows) if _is_data(row, numeric, width)), 0)
    above = [i for i in range(start) if _is_wide(rows[i], width) and _tally(rows[i], numeric)[1]]
    if not above and start and len(rows[start - 1].cells) == width - 1 and _has_row_names(rows[start:SAMPLE]):
        above = [start - 1]
    if above:
        at = max(above, key=lambda i: (not _tally(rows[i], numeric)[0], not _is_units(rows, i), _count(rows[i]), i))
        units = at + 1 < start and _is_units(rows, at + 1)
        header, body, sure = rows[at], rows[at + 1 + units :], not _tally(rows[at], numeric)[0]
    elif numeric and not _is_title(rows[start]) and not _counts_columns(rows[start:SAMPLE]):
        return None, [row for i, row in enumerate(rows) if i >= start or not _is_title(row)], []
    elif not rows or (not numeric and _recurs(rows[start:])):
        return None, rows[start:], []
    else:
        header, body, sure = rows[start], rows[start + 1 :], False
        if not numeric and width == 1 and " " in header.cells[0] and _only_first_is_unique(body[:SAMPLE]):
            raise InputError(
                f"{unit} {body[0].position}: {_quote(body[0])} can be a value (give --header {header.position}) "
                f"or the column's name under a title (give --header {body[0].position})"
            )
    doubt = f"{unit.capitalize()} {header.position} ({_quote(header)}) is taken as the header; --header changes that."
    return header, body, [] if sure else [doubt]


def _is_wide(row: Row, width: int) -> bool:
    return 2 * (_count(row) + (not row.cells[0])) > width


def _has_row_names(body: list[Row]) -> bool:
    """The first column could label the rows: its cells differ, and none is a fraction."""
    labels = [row.cells[0] for row in body[:SAMPLE]]
    return len(set(labels)) == len(labels) and all(label and not FRACTION.fullmatch(label) for label in labels)


def _is_title(row: Row) -> bool:
    return not any(map(readings, row.cells)) and not all(map(is_missing, row.cells))


def _is_data(row: Row, numeric: list[int], width: int) -> bool:
    numbers, words = _tally(row, numeric)
    return _is_wide(row, width) and not words and bool(numbers or not numeric) and not row.cells[0].endswith(":")


def _preamble(rows: list[Row], numeric: list[int], width: int) -> int:
    """How many rows stand above a gap that is followed by a header."""
    for at in range(min(30, (len(rows) - 1) // 2), 0, -1):
        row = rows[at]
        if row.position > rows[at - 1].position + 1 and _is_wide(row, width):
            numbers, words = _tally(row, numeric)
            tabular = sum(_is_data(r, numeric, width) for r in rows[:at]) > 3
            if (words and not numbers and not tabular) if numeric else _opens_words(rows[:SAMPLE], at):
                return at
    return 0


def _opens_words(rows: list[Row], at: int) -> bool:
    """Nothing down to this row comes again, while the next row does."""
    return _recurs(rows[at + 1 :]) and not any(_recurs(rows[i:]) for i in range(at + 1))


def _recurs(rows: list[Row]) -> bool:
    """Most of the first row's words come again in their own columns, as outcomes do and names do not."""
    words = {i: cell.casefold() for i, cell in enumerate(rows[0].cells) if cell}
    again = sum(any(_cell(row, i).casefold() == word for row in rows[1:SAMPLE]) for i, word in words.items())
    return 2 * again >= len(words)


def _only_first_is_unique(rows: list[Row]) -> bool:
    seen = Counter(row.cells[0].casefold() for row in rows)
    return len(rows) > 4 and [word for word in seen if seen[word] == 1] == [rows[0].cells[0].casefold()]


def _is_units(rows: list[Row], at: int) -> bool:
    below_names = at > 0 and rows[at - 1].position + 1 == rows[at].position and _count(rows[at - 1]) >= _count(rows[at])
    return below_names and all(map(UNIT.fullmatch, rows[at].cells))


def _counts_columns(rows: list[Row]) -> bool:
    """The first row is 0, 1, 2... as pandas names columns, or a run of years, and the data are not."""
    first = rows[0].cells
    labels = {i: int(cell) for i, cell in enumerate(first) if re.fullmatch(r"\d{1,4}", cell)}
    run = list(labels.values())
    if not run or len(rows) < 2 or len(run) < len(first) - 1 or any(b != a + 1 for a, b in pairwise(run)):
        return False
    if not first[0] and run[0] == 0:
        return [row.cells[0] for row in rows[1:3]] == ["0", "1"]
    whole = any(_cell(row, i).isdigit() for row in rows[1:] for i in labels)
    return len(run) > 1 and ((run[0] == 0 and not whole) or (1900 < run[0] < 2100 and not readings(first[0])))


def _commented_header(filled: list[Row], body: list[Row]) -> Row | None:
    """Names in a comment just above the data, as numpy.savetxt writes them."""
    for row in filled[:SAMPLE]:
        if body and row.position + 1 == body[0].position and row.cells[0].startswith("#"):
            first = row.cells[0] if row.cells[0].startswith("# of ") else row.cells[0].lstrip("# ")
            return Row(row.position, [first, *row.cells[1:]]) if len(row.cells) == len(body[0].cells) else None
    return None


def _is_footer(body: list[Row], numeric: list[int], width: int) -> bool:
    """Whether the last row is a remark or a summary of the rows above."""
    if len(body) < 2:
        return False
    last = body[-1]
    at, label = next((i, cell) for i, cell in enumerate(last.cells) if cell)
    if readings(label) or is_missing(label):
        return _is_sum(body)
    if any(_cell(row, at) == label for row in body[-SAMPLE:-1]):
        return False
    apart = any(below.position > above.position + 1 for above, below in pairwise(body[-3:]))
    remark = (apart and (at in numeric or " " in label)) or (width > 1 and " " in label)
    rating = label.lower() == "average" and at not in numeric and len(body) <= 10
    summary = SUMMARY.fullmatch(label) and numeric and not rating and (at == 0 or at in numeric or _count(last) < width)
    lone = _count(last) == 1 and not SPOILT_NUMBER.fullmatch(label)
    return bool(summary or SOURCE.match(label) or (lone and remark)) or _is_sum(body)


def _is_sum(body: list[Row]) -> bool:
    def adds_up(index: int, mark: str) -> bool:
        *values, last = (readings(_cell(row, index)).get(mark, 0.0) for row in body)
        return math.isclose(sum(values), last, rel_tol=1e-6) and last != 0

    return any(adds_up(index, mark) for index in stands_out(body) for mark in ".,")


def _quote(row: Row) -> str:
    text = ", ".join(filter(None, row.cells))
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _listed(items: Sequence[object], unit: str) -> str:
    more = f" and {len(items) - 5} more" if len(items) > 5 else ""
    return f"{unit}{'s' * (len(items) > 1)} {', '.join(map(str, items[:5]))}{more}"


def _skipped(rows: list[Row], end: int, kept: list[Row], unit: str) -> list[str]:
    positions = {row.position for row in kept}
    left = [row for row in rows if row.position not in positions and row.position <= end]
    blank = [row.position for row in left if not any(row.cells)]
    other = [f"{row.position} ({_quote(row)})" for row in left if any(row.cells)]
    kinds = (("Skipped as no part of the data:", other), ("Skipped as blank:", blank))
    return [f"{kind} {_listed(items, unit)}." for kind, items in kinds if items]


def _squared(header: Row | None, body: list[Row], notes: list[str], unit: str) -> Layout:
    """Give every row the header's width, and name a column of row names."""
    usual = mode(len(row.cells) for row in body[:SAMPLE])
    names = list(header.cells) if header else [""] * usual
    labelled = _has_row_names(body)
    if labelled and all(len(row.cells) == len(names) + 1 for row in body) and any(row.cells[-1] for row in body):
        names.insert(0, "row_names")
        notes = [*notes, "The header is one name short, so the first column is taken as row names."]
    elif header and names[0] in ("", "Unnamed: 0") and (labelled or all(row.cells[0].isdigit() for row in body)):
        names[0] = "row_names"
    width = len(names)
    uneven = [row for row in body if len(row.cells) != width]
    short = [row.position for row in uneven if any(names[len(row.cells) :]) or len(row.cells) < min(usual, width)]
    for row in uneven:
        if any(row.cells[width:]):
            raise InputError(
                f"{unit} {row.position} ({_quote(row)}) has {len(row.cells)} fields, but the table has {width}. "
                "Quote any value that holds the delimiter, or give --delimiter or --header."
            )
        row.cells[:] = (row.cells + [""] * width)[:width]
    if short:
        notes = [*notes, f"Too few fields in {_listed(short, unit)}: the last ones count as missing."]
    return Layout(names, body, notes)
