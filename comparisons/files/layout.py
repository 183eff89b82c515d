"""Which rows are the header and the data, and why each other one is skipped."""

import math
import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from statistics import mode

from comparisons.files.cells import is_missing, readings
from comparisons.files.table import SAMPLE, ReadOptions, Row, skip_or_keep
from em import InputError
from em.phrases import option

TOP = 30  # rows in which a header is looked for
MOST_DETAILS = 3  # rows such as "Rows,150" above a gap; more of them are a table
RARE = 0.05  # a row of new words is asked about if the other rows make it less likely than this
RARE_UNDER_PHRASE = 0.25  # the same for a column's only new word, under a header that may be a title
_ROWS_A_COPY = 10  # a header is repeated less often than once in this many rows
COMMENT = re.compile(r"#[\s#]|```")
FEWEST_BELOW = 7  # rows that it takes to show what data look like
UNIT = re.compile(
    r"[(\[].*[)\]]|[%$€]?|[-=:+]+|\S+/\S+|[kcmµμndhM]?([mgslLVW]|mol|Pa|Hz)[23²³]?|°[CF]|[pr]pm"
    r"|(sec|min|hour|day|year|yr|unit|lb)s?|h|in|USD|EUR"
)
SOURCE = re.compile(r"(?i)(sources?|notes?|quelle|出典|注) ?[:：]|(total|sum|mean|合計) ?[:：=] ?\S|\(\d+ rows")
SPOILT = re.compile(
    r"#[A-Z/0]+[!?]|[<>~≈≤≥] ?\d.*|(.* )?\W?\d+[.,]\d+.*|(approx|about|ca?)\.? .*\d|\d+ ?\D{1,3}"
    r"|ND|n\.d\.?|BDL|[<B] ?LO[DQ]"
)


def lay_out(
    rows: list[Row], options: ReadOptions, unit: str, merged: Collection[int] = ()
) -> tuple[Row | None, list[Row], list[tuple[Row, str]]]:
    """The header if there is one, the data, and every other row with its reason. Rows in `merged` join columns."""
    filled = {row.position: row for row in rows if any(row.cells)}
    width = mode([row.filled for row in rows[:SAMPLE] if row.filled][::-1] or [1])
    reasons = {n: "a comment" for n, row in filled.items() if _is_comment(row, width) and n not in options.keep}
    headings = [n for n in merged if n in filled and filled[n].filled == 1 < width]
    reasons |= {n: "a heading" for n in headings if n not in options.keep}
    reasons |= dict.fromkeys(options.skip, f"{option('skip')} asks")
    if not (content := [row for n, row in filled.items() if n not in reasons]):
        raise InputError(f"every {unit} is a comment or is skipped" if filled else "the file is empty")
    if options.header and options.header not in filled:
        raise InputError(f"{option('header', options.header)}: that {unit} is empty or not in the file")

    numeric = _numeric_columns(content[:SAMPLE])
    if options.header is None:
        at, start = _find_header(content[:SAMPLE], numeric, width)
    else:
        at = start = options.header
    header = filled.get(at) or (_commented_header(filled, start) if start not in options.skip else None)
    at = header.position if header else 0
    repeated = header.cells if header and (numeric or width > 1) and not all(map(readings, header.cells)) else None
    for n, cells in content:
        if n <= start:
            reasons[n] = "units" if n > at > 0 else "a title"
        elif cells == repeated and n not in options.keep:
            reasons[n] = "a repeated header"

    body = [row for row in content if row.position not in reasons]
    while len(body) > 1 and body[-1].position not in options.keep and _is_remark(body, numeric, width):
        reasons[body.pop().position] = "a remark"
    if not body:
        raise InputError(f"there are no data below the header. If the file has no header, give {option('header', 0)}.")
    remarks = [row for n, row in filled.items() if n > start and reasons.get(n) in ("a comment", "a remark")]
    if doubtful := [row for row in remarks if _could_be_data(row, body, numeric, width)]:
        raise skip_or_keep(unit, doubtful, "may be a remark or data")
    if options.header is None and numeric:
        _ask_about_header(header, body, content[:TOP], options, unit)
    if width > 1 or options.header is None:
        titled = width == 1 and header is not None and " " in header.cells[0]
        _ask_about_new_words(body, numeric, titled, options, unit)
    kept = {at, *(row.position for row in body)}
    end = max(filled)
    left = [row for row in rows if row.position not in kept and row.position <= end]
    return header, body, [(row, reasons[row.position] if row.filled else "blank") for row in left]


def _is_comment(row: Row, width: int) -> bool:
    first = row.cells[0] if row.cells else ""
    return bool(COMMENT.match(first)) or (first[:1] == "#" and (first == "#" or width > 1) and row.filled == 1)


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns that hold mostly numbers in the lower part of the rows, clear of any title."""
    lower = rows[len(rows) // 3 :]
    columns = range(max(len(row.cells) for row in lower))
    present = [[cell for row in lower if not is_missing(cell := row.cell(i))] for i in columns]
    return [i for i, cells in enumerate(present) if 0 < len(cells) <= 2 * sum(bool(readings(c)) for c in cells)]


def _kinds(row: Row, numeric: list[int]) -> set[type]:
    """What the row has where numbers belong: `float`, even for a spoilt number such as <0.5, and `str` for a word."""
    cells = [cell for i in numeric if not is_missing(cell := row.cell(i))]
    return {float if readings(cell) or SPOILT.fullmatch(cell) else str for cell in cells}


def _is_data(row: Row, rows: list[Row], numeric: list[int]) -> bool:
    """It has numbers where they belong or, in a table of words alone, most of its words come again below."""
    if numeric:
        return _kinds(row, numeric) == {float} and not row.cells[0].endswith(":")
    below = [other for other in rows if other.position > row.position]
    if row.filled > 1 and _ROWS_A_COPY * sum(other.cells == row.cells for other in below) < len(below):
        below = [other for other in below if other.cells != row.cells]  # a few exact copies are a repeated header
    again = [any(other.cell(i).lower() == cell.lower() for other in below) for i, cell in enumerate(row.cells) if cell]
    return 2 * sum(again) >= len(again)


def _below_title(rows: list[Row], numeric: list[int], width: int) -> list[Row]:
    """The first rows that are wide enough to be names or data, less any above a gap that new names follow."""
    top = [row for row in rows[:TOP] if 2 * (row.filled + (not row.cells[0])) > width] or rows[:TOP]
    data = [_is_data(row, rows, numeric) for row in top]
    lines = {row.position for row in rows}
    for at in range((len(top) - 1) // 2, 0, -1):
        names = _kinds(top[at], numeric) == {str} if numeric else data[at + 1] and not any(data[: at + 1])
        new = all(row.cells != top[at].cells for row in top[:at])
        if names and new and top[at].position - 1 not in lines and sum(data[:at]) <= MOST_DETAILS:
            return top[at:]
    return top


def _find_header(rows: list[Row], numeric: list[int], width: int) -> tuple[int, int]:
    """The header's line, or 0 if there is none, and the last line above the data."""
    top = _below_title(rows, numeric, width)
    first = next((row for row in top if _is_data(row, rows, numeric)), None)
    above = top[: top.index(first) if first else 1]
    if above and not numeric:
        line = max(above, key=lambda row: row.filled).position
        return line, line
    if names := [row for row in above if str in _kinds(row, numeric)]:
        under = [row for upper, row in pairwise(rows[:TOP]) if upper.filled >= row.filled]
        wordy = [row for row in under if row in names or set(row.cells) <= {"", "-"}]
        units = {row.position for row in wordy if all(map(UNIT.fullmatch, row.cells))}
        best = max(names[::-1], key=lambda r: (float not in _kinds(r, numeric), r.position not in units, r.filled))
        return best.position, best.position + 1 if best.position + 1 in units else best.position
    table = top[len(above) :] if first else top
    if numeric and _labels_columns(table):
        return table[0].position, table[0].position
    values = (row for row in rows if any(map(row.cell, numeric)) and str not in _kinds(row, numeric))
    line = min(table[0].position, next(values, table[0]).position) - 1
    one_short = any(row.position == line and len(row.cells) == 1 == width - 1 for row in rows)  # as R writes it
    return line if one_short and has_row_names(table) else 0, line


def _commented_header(filled: dict[int, Row], line: int) -> Row | None:
    """Names in a comment just above the data, as numpy.savetxt writes them."""
    cells = filled[line].cells if line in filled else [""]
    if cells[0][:1] != "#" or len(cells) != len(filled[line + 1].cells):
        return None
    return Row(line, [cells[0] if cells[0].startswith("# of ") else cells[0].lstrip("# "), *cells[1:]])


def _labels_columns(rows: list[Row]) -> bool:
    """The first row holds doses such as 10mg, years beside a name, or 0, 1, 2... as pandas names columns."""
    first, *others = cells = rows[0].cells
    if not any(map(readings, cells)):
        return not all(map(is_missing, cells))
    run = others if not readings(first) else cells
    start = int(run[0]) if re.fullmatch(r"0|(19|20)\d\d", run[0]) else -1
    if run != [str(start + i) for i in range(len(run))] or start < 0:
        return False
    if not first and not start:
        return [row.cells[0] for row in rows[1:3]] == ["0", "1"]
    return len(run) > 1 and (run is others if start else not any(c.isdigit() for row in rows[1:] for c in row.cells))


def has_row_names(body: list[Row]) -> bool:
    """The first column could label the rows: its cells differ, and none is a fraction."""
    labels = [row.cells[0] for row in body[:SAMPLE]]
    return len(set(labels)) == len(labels) and not any(re.fullmatch(r"|-?\d+[.,]\d+", label) for label in labels)


def _is_remark(body: list[Row], numeric: list[int], width: int) -> bool:
    """Whether the last row is a source, or a lone phrase that no other row holds."""
    at, text = next((i, cell) for i, cell in enumerate(body[-1].cells) if cell)
    if readings(text) or is_missing(text) or any(row.cell(at) == text for row in body[-SAMPLE:-1]):
        return False
    apart = any(below.position > above.position + 1 for above, below in pairwise(body[-3:]))
    misplaced = (apart or width > 1) if " " in text else (apart and at in numeric)
    return bool(SOURCE.match(text)) or (body[-1].filled == 1 and misplaced and not SPOILT.fullmatch(text))


def _could_be_data(remark: Row, body: list[Row], numeric: list[int], width: int) -> bool:
    """Its text is where words belong, and it has every number or else is a short phrase that ends the table."""
    at, text = next((i, cell) for i, cell in enumerate(remark.cells) if cell)
    if at in numeric or width == 1:
        return False
    if remark.filled > 1:
        return len(remark.cells) == len(body[-1].cells) and _kinds(remark, numeric) == {float}
    short = text.count(" ") <= 1 + max(row.cell(at).count(" ") for row in body[-SAMPLE:])
    return short and remark.position == body[-1].position + 1 and not (SOURCE.match(text) or text.startswith("#"))


def _ask_about_header(header: Row | None, body: list[Row], top: list[Row], options: ReadOptions, unit: str) -> None:
    """Ask about a header that is like the data and lies under other names, or a first row that is unlike the data."""
    first, *below = body[:SAMPLE]
    if header is None:
        signs = sum(_signs_of_a_name(cell, [row.cell(i) for row in below]) for i, cell in enumerate(first.cells))
        needed = 1 if first.cells == ["0"] else 2  # pandas calls an unnamed column 0
        if signs >= needed and len(below) >= FEWEST_BELOW and first.position not in options.keep:
            n = first.position
            choices = f"the header (give {option('header', n)}) or data (give {option('keep', [n])})"
            raise InputError(f"{unit} {first} can be {choices}")
        return
    n = header.position
    names = list(filter(None, header.cells))
    if any(row.position == n - 1 and len(set(row.cells) - {""}) == len(names) > 1 for row in top):
        alike = any(_form(name) == _form(row.cell(i)) for i, name in enumerate(header.cells) if name for row in below)
        if alike or len(set(names)) == 1:
            above = option("header", n - 1)
            choices = f"data (give {above}) or neither (give {above} {option('skip', [n])})"
            raise InputError(f"{unit} {header} can be the header (give {option('header', n)}), {choices}")


def _form(cell: str) -> str:
    """What s1 and s22 have in common, or -1.5 and 2.25."""
    return re.sub(r"-?\d+", "0", cell)


def _signs_of_a_name(cell: str, below: list[str]) -> int:
    """In how many ways a cell is unlike all those below it. An outlier or a rare word is unlike them in one."""
    forms = Counter(_form(other) for other in below if not is_missing(other))
    if is_missing(cell) or not forms:
        return 0
    new_form = _form(cell) not in forms and min(forms.values()) > 1
    values = [min(found.values()) for other in below if (found := readings(other))]
    if not values or not readings(cell):
        return new_form
    value = min(readings(cell).values())
    reach = (max(values) - min(values)) / 2
    far = reach > 0 and not min(values) - reach <= value <= max(values) + reach
    return new_form + far


def _ask_about_new_words(body: list[Row], numeric: list[int], titled: bool, options: ReadOptions, unit: str) -> None:
    """Ask about a first or last row with no number, whose words all occur once: a survey's questions, say.

    The chance of a new word is about the share of words that occur once (Good 1953).
    """
    rows = body if len(body) <= SAMPLE else [*body[:SAMPLE], body[-1]]
    for row in (body[0], body[-1]) if body[-1].filled > 1 else body[:1]:
        words = {i: cell.lower() for i, cell in enumerate(row.cells) if not is_missing(cell) and i not in numeric}
        seen = {i: Counter(other.cell(i).lower() for other in rows) for i in words}
        if row.position in options.keep or float in _kinds(row, numeric) or any(seen[i][words[i]] > 1 for i in words):
            continue
        chance = math.prod(list(tally.values()).count(1) / len(rows) for tally in seen.values())
        if chance < RARE or (titled and chance <= 1 / len(rows) < RARE_UNDER_PHRASE):
            hint = f"; if it is the header, give {option('header', row.position)}" if row is body[0] else ""
            raise skip_or_keep(unit, [row], f"shares no word with the other rows{hint}")
