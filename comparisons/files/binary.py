"""Workbooks, Parquet and npy, whose cells have types of their own."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from zipfile import ZipFile

import numpy as np

from comparisons.files.cells import TWO_WAYS, cleaned
from comparisons.files.grid import Grid, squared, tabulate
from comparisons.files.layout import lay_out
from comparisons.files.table import ReadOptions, Row, Table
from em import InputError, from_arrow, pandas_index, unknown
from em.phrases import option

_TABLE_HEIGHT = 3  # the first sheet with this many rows is read; fewer are a cover or a note
_MOST_DETAIL = 100  # characters of a parser's own message


@contextmanager
def _damage_is(problem: str) -> Iterator[None]:
    """A parser fed damaged bytes may raise anything, even a Rust panic, which is no Exception."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise InputError(f"{problem} ({' '.join(str(error).split())[:_MOST_DETAIL]})") from None


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with _damage_is("the file is a damaged workbook, or an archive that must be unpacked"):
        is_ods = data.startswith(b"PK") and "content.xml" in ZipFile(io.BytesIO(data)).namelist()
        merges_known = not is_ods  # the library cannot list them there
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = visible or book.sheet_names
        if options.sheet is not None:
            names = [_named_sheet(options.sheet, book.sheet_names)]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=merges_known) for name in names)
        sheet = max(sheets, key=lambda sheet: min(sheet.height, _TABLE_HEIGHT))
        cells = [[_text(cell, options) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
        merges = sheet.merged_cell_ranges if merges_known else ()
        for (top, left), (bottom, _) in merges:
            for row in cells[top + 1 : bottom + 1]:
                row[left : left + 1] = cells[top][left : left + 1]
    margin = min((next(i for i, cell in enumerate(row) if cell) for row in cells if any(row)), default=0)
    across = [top + 1 for (top, left), (_, right) in merges if right > left]
    grid = squared(*lay_out([Row(n, row[margin:]) for n, row in enumerate(cells, 1)], options, "row", across), "row")
    if others := ", ".join(repr(other) for other in book.sheet_names if other != sheet.name):
        notes = [f"Sheet {sheet.name!r} is read; {option('sheet')} chooses from the others: {others}."]
    else:
        notes = [f"Sheet {sheet.name!r} is read."]
    if not merges_known and not all(column.all() for column in grid.columns):
        notes.append("In an ods file a merged cell counts in its first row only; if there are any, save it as xlsx.")
    return tabulate(replace(grid, notes=[*notes, *grid.notes]), options)


def read_parquet(data: bytes, options: ReadOptions) -> Table:
    import pyarrow as pa
    import pyarrow.parquet

    with _damage_is("the file is not readable Parquet"):
        frame = pyarrow.parquet.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()
        frame.validate(full=True)
        names = ["row_names" if name == "__index_level_0__" else name for name in frame.column_names]
        grid = _grid(names, list(map(from_arrow, frame.columns)), options)
        index = pandas_index(frame)
    return tabulate(grid, options, index=index)


def read_npy(data: bytes, options: ReadOptions) -> Table:
    with _damage_is("the npy file is damaged or holds pickled objects, which are never loaded"):
        array = np.load(stream := io.BytesIO(data), allow_pickle=False)
        if stream.read(1):
            raise ValueError("it goes on after the array that its header describes")
        fields = array.dtype.names
        if array.ndim not in ((1,) if fields else (1, 2)) or not array.nbytes:
            raise InputError(f"the array has shape {array.shape}, but a table has rows and columns")
        columns = [array[field] for field in fields] if fields else list(np.atleast_2d(array.T))
        grid = _grid(fields or [""] * len(columns), columns, options)
    return tabulate(grid, options)


def _named_sheet(wanted: str, names: list[str]) -> str:
    known = {str(number): name for number, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
    if wanted.casefold() not in known:
        raise unknown("sheet", wanted, names)
    return known[wanted.casefold()]


def _grid(header: Sequence[str], columns: list[np.ndarray], options: ReadOptions) -> Grid:
    def cells(values: np.ndarray) -> np.ndarray:
        if values.dtype.kind in "iuf" and values.ndim == 1:
            return values.astype(float)
        return np.array([_text(v, options) for v in (values if values.dtype.kind in "mM" else values.tolist())], object)

    if not columns or not len(columns[0]):
        raise InputError("the file is empty")
    return Grid(list(map(cleaned, header)), list(map(cells, columns)), np.arange(1, len(columns[0]) + 1))


def _text(value: object, options: ReadOptions) -> str:
    """A typed cell as text that can be read back in only one way."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float | Decimal):
        text = repr(float(value)).removesuffix(".0")
        return (text + "0" if TWO_WAYS.fullmatch(text) else text).replace(".", options.decimal or ".")
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return "" if value is None else cleaned(str(value))
