"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np
from charset_normalizer import from_bytes

from comparisons.files.cells import MISSING, Notation, cleaned, readings
from comparisons.files.dialect import find_delimiter
from comparisons.files.grid import Grid, squared, tabulate
from comparisons.files.layout import lay_out
from comparisons.files.table import SAMPLE, ReadOptions, Row, Table, skip_or_keep
from em import InputError, from_arrow
from em.phrases import option

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "shift_jis", "euc_jp"]
BULK_LINES = 20_000  # below this, importing pyarrow costs more than it saves
TAIL = 20  # lines of a long file that are searched for remarks
_SNIFFED = 10_000  # characters; a binary file shows a control character long before
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]|\A\0|(\0[^\0]){3}")


def read_delimited(data: bytes, options: ReadOptions) -> Table:
    text, encoding = _decode(data, options.encoding)
    if CONTROL.search(text, 0, _SNIFFED):
        advice = f"If it is text, give its {option('encoding')}."
        raise InputError(f"the file is not text, a workbook, Parquet or npy. {advice}")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if declared := SEP_LINE.match(text):
        text = "# " + text
        options = replace(options, delimiter=options.delimiter or declared[1])
    *head, rest = text.split("\n", SAMPLE + (options.header or 0))
    delimiter = find_delimiter(head if "\n" in rest else [*head, rest], options)
    notes = []
    if not options.encoding and encoding != "utf_8":
        notes.append(f"The text is read as {encoding}; if words look wrong, give {option('encoding')}.")
    if delimiter == " ":
        notes.append(f"Spaces are taken to separate columns; {option('delimiter', 'none')} keeps each line whole.")
    grid = _read_bulk(text.rstrip("\n"), head, delimiter, options) if rest.count("\n") > BULK_LINES else None
    if grid is None:
        lines = text.split("\n")
        header, body, skipped = lay_out(list(_rows(lines, delimiter, options)), options, "line")
        if delimiter == " ":
            _align(header, body, lines, options)
        grid = squared(header, body, skipped, "line")
    return tabulate(replace(grid, notes=(*notes, *grid.notes)), options, delimiter)


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    if not encoding:  # The library's test for garbled prose rejects tables, so it gets no text: valid bytes decide.
        best = from_bytes(data, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
        encoding = best.encoding if best else "utf_8"
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (LookupError, UnicodeError) as error:
        advice = f"try {option('encoding', 'cp1252')} or cp932"
        raise InputError(f"cannot read it as {encoding} text ({error}); {advice}") from None


def _rows(lines: list[str], delimiter: str, options: ReadOptions, first: int = 1) -> Iterator[Row]:
    if delimiter == " ":
        lines = [re.sub(r"^# +", "#\xa0", line.replace("\t", " ").strip(" ")) for line in lines]
    # Marks in comments and skipped lines open no field, and only an unclosed quote swallows the extra blank line.
    numbered = enumerate([*lines, ""], first)
    safe = ((line.replace('"', "") if line[:2] == "# " or n in options.skip else line) + "\n" for n, line in numbered)
    quote = None if options.quotes == "text" else '"'
    reader = csv.reader(safe, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if reader.line_num > len(lines) and cells:
                raise csv.Error
            start = done
            done = reader.line_num
            if done > start + 1 and not options.quotes and _swallows_rows(cells, lines[start:done], delimiter):
                raise InputError(
                    f"line {first + start}: a quotation mark joins the lines down to {first + done - 1} into one row. "
                    f"Give {option('quotes', 'text')} if each line is a row, "
                    f"or {option('quotes', 'enclose')} if they are one."
                )
            if done <= len(lines):
                yield Row(first + start, [cleaned(cell) for cell in cells])
    except csv.Error:
        problem = "a quotation mark is never closed, or a field is far too long"
        advice = f"If such marks are plain text, give {option('quotes', 'text')}."
        raise InputError(f"line {first + done}: {problem}. {advice}") from None


def _swallows_rows(cells: list[str], lines: list[str], delimiter: str) -> bool:
    """Whether two of the lines of one row would be rows themselves, with as many fields and any number it has."""
    numeric = any(map(readings, cells))
    split = [[field.strip('"') for field in line.split(delimiter)] for line in lines]
    return sum(len(fields) >= len(cells) and (not numeric or any(map(readings, fields))) for fields in split) > 1


def _align(header: Row | None, body: list[Row], lines: list[str], options: ReadOptions) -> None:
    """Between blanks an empty cell leaves no trace and a phrase falls apart, so cells are told by where they stand."""
    if not (padded := [row for row in body if re.search(r"(^|\s)\s+\S", lines[row.position - 1])]):
        return
    texts = [lines[row.position - 1].expandtabs() for row in body]
    overlay = "".join(map(max, zip_longest(*texts, fillvalue=" ")))  # blank only where every line is
    spans = [slice(*column.span()) for column in re.finditer(r"\S+", overlay)]
    placed = [[cleaned(text[span]).strip('"') for span in spans] for text in texts]
    names = header.cells if header else []
    width = max(len(row.cells) for row in body)
    phrases = re.split(r"\s\s+", lines[header.position - 1].strip("# \t")) if header else []
    if len(names) > len(phrases) == len(spans) == width:
        names[:] = phrases
    new = [cell for row, cells in zip(body, placed, strict=True) for cell in cells if cell and cell not in row.cells]
    no_phrase = any('"' in cell or " " not in cell or readings(cell.split()[0]) for cell in new)
    run_together = 2 * sum(any(map(readings, cell.split())) for cell in new) > len(body)
    if len(spans) in (width, len(names)) and not (no_phrase or run_together):
        for row, cells in zip(body, placed, strict=True):
            row.cells[:] = cells
    elif short := [row for row in padded if len(row.cells) < width and row.position not in options.keep]:
        raise skip_or_keep("line", short, "is short, and may lack other cells than its last; write NA in each gap")


def _read_bulk(text: str, head: list[str], delimiter: str, options: ReadOptions) -> Grid | None:
    """Read a long file with pyarrow if every line from the first datum on is a plain row, else return None."""
    import pyarrow as pa
    import pyarrow.csv

    end = text.count("\n") + 1
    try:
        tail = _rows(text.rsplit("\n", TAIL)[1:], delimiter, options, end - TAIL + 1)
        grid = squared(*lay_out([*_rows(head, delimiter, options), *tail], options, "line"), "line")
        first, last = grid.positions[[0, -1]].tolist()
        body = text.split("\n", first - 1)[-1].rsplit("\n", end - last)[0]
        notation = Notation.of(grid.columns, options.decimal, delimiter)
        types = {str(i): notation.plain_type(cells) for i, cells in enumerate(grid.columns)}
        bulk = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=list(types)),
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=options.quotes != "text" and '"'),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=list(MISSING), decimal_point=notation.usual),
        )
    except ValueError:
        return None
    irregular = re.search(rf'\n[\s"{re.escape(delimiter)}]*[\n#`]', body) or f'{delimiter} "' in body
    repeated = any(f"\n{line}\n" in body for line in head[: first - 1])
    if irregular or repeated or last <= end - TAIL or bulk.num_rows != last - first + 1:
        return None
    columns = [c if c.dtype == object else c.astype(float, copy=False) for c in map(from_arrow, bulk.columns)]
    notes = [*grid.notes, *(note for cells in grid.columns for note in notation.notes(cells))]
    return replace(grid, columns=columns, positions=np.arange(first, last + 1), notes=notes)
