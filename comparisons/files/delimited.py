"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from charset_normalizer import from_bytes

from comparisons.files.cells import MISSING, tidy
from comparisons.files.dialect import find_delimiter
from comparisons.files.layout import SAMPLE, Row, find_layout, notation_of, stands_out, tabulate
from comparisons.files.table import LazyColumns, ReadOptions, Table
from em.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "shift_jis", "euc_jp"]
BULK_LINES = 20_000  # below this, importing pyarrow costs more than it saves
TAIL = 20  # lines of a long file that are searched for totals and remarks
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]|\A\0|(\0[^\0]){3}")


def read_delimited(data: bytes, options: ReadOptions) -> Table:
    text, notes = _decode(data, options.encoding)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if declared := SEP_LINE.match(text):
        text, options = "# " + text, replace(options, delimiter=options.delimiter or declared[1])
    *head, rest = text.split("\n", SAMPLE + (options.header or 0))
    delimiter = find_delimiter(head if "\n" in rest else [*head, rest], options)
    if delimiter == " ":
        notes.append("Spaces are taken to separate columns; --delimiter none keeps each line whole.")
    table = _read_bulk(text, head, delimiter, options) if rest.count("\n") > BULK_LINES else None
    if table is None:
        layout = find_layout(list(_rows(text.split("\n"), delimiter)), options.header, "line")
        table = tabulate(layout, options, "line", delimiter)
    return replace(table, notes=(*notes, *table.notes))


def _decode(data: bytes, chosen: str | None) -> tuple[str, list[str]]:
    # The library's test for garbled prose rejects tables, even valid UTF-8, so it gets only one character to judge.
    encoding = chosen or getattr(
        from_bytes(data, steps=1, chunk_size=1, cp_isolation=ENCODINGS).best(), "encoding", "utf_8"
    )
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown; try utf-8, cp1252 or cp932") from None
    except UnicodeError:
        text = None
    if text is None or CONTROL.search(text, 0, 10_000):
        raise InputError(
            f"the file is not {encoding} text, a workbook, Parquet or npy. If it is text, give its --encoding."
        )
    assumed = not chosen and encoding != "utf_8"
    return text, [f"The text is read as {encoding}; if words look wrong, give --encoding."] if assumed else []


def _rows(lines: list[str], delimiter: str, first: int = 1) -> Iterator[Row]:
    if delimiter == " ":
        lines = [re.sub(r"^# +", "#\xa0", line.replace("\t", " ").strip(" ")) for line in lines]
    # A comment's quotation marks open no field, and only an unclosed quote swallows the extra blank line.
    safe = (line.replace('"', "") if line.startswith("# ") else line for line in [*lines, ""])
    reader = csv.reader((line + "\n" for line in safe), delimiter=delimiter, skipinitialspace=True)
    done, cells = 0, []
    try:
        for cells in reader:
            start, done = done, reader.line_num
            if done > len(lines):
                if not cells:
                    return
                done = start
                raise csv.Error
            yield Row(first + start, [tidy(cell) for cell in cells])
    except csv.Error:
        raise InputError(f"line {first + done}: a quotation mark is never closed, or a field is far too long") from None


def _read_bulk(text: str, head: list[str], delimiter: str, options: ReadOptions) -> Table | None:
    """Read a long file with pyarrow if every line from the first datum on is a plain row, else return None."""
    import pyarrow as pa
    import pyarrow.csv

    text = text.rstrip("\n")
    end = text.count("\n") + 1
    try:
        rows = [*_rows(head, delimiter), *_rows(text.rsplit("\n", TAIL)[1:], delimiter, end - TAIL + 1)]
        layout = find_layout(rows, options.header, "line")
        sample = tabulate(layout, options, "line", delimiter)
        samples = list(sample.columns.values())
    except InputError:
        return None
    first, last = layout.body[0].position, layout.body[-1].position
    body = text.split("\n", first - 1)[-1].rsplit("\n", end - last)[0]
    irregular = re.search(rf'\n[\s"{re.escape(delimiter)}]*[\n#`]|[ ]"(?<={re.escape(delimiter)} ")', body)
    if irregular or last <= end - TAIL or stands_out(layout.body) or len(samples) < len(layout.header):
        return None
    notation = notation_of(layout, options, delimiter)
    mark = notation.chosen or notation.proven or "."
    plain = re.compile(rf"[+-]?\d*[{mark}]?\d*([eE][+-]?\d+)?")
    numeric = [
        values.dtype == float and all(plain.fullmatch(row.cells[i]) or row.cells[i] in MISSING for row in layout.body)
        for i, values in enumerate(samples)
    ]
    types = {
        name: pa.float64() if is_number else pa.string()
        for name, is_number in zip(sample.columns, numeric, strict=True)
    }
    try:
        bulk = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=list(types)),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=list(MISSING), decimal_point=mark),
        )
    except ValueError:
        return None

    def parse(name: str) -> np.ndarray:
        column = bulk[name].combine_chunks()
        if column.type == pa.string():
            return notation.parse([tidy(cell) for cell in column.to_pylist()], name, table.place)
        # Unlike to_numpy, DLPack does not import pandas.
        return column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column).copy()

    columns = LazyColumns({name: partial(parse, name) for name in types})
    table = replace(sample, columns=columns, positions=range(first, last + 1))
    return table if bulk.num_rows == len(table.positions) else None
