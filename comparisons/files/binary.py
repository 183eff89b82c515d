"""Workbooks, Parquet and npy, whose cells have types of their own."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

import numpy as np

from comparisons.files.cells import TWO_WAYS, Notation, tidy
from comparisons.files.layout import Row, find_layout, tabulate
from comparisons.files.table import LazyColumns, ReadOptions, Table, distinct_names
from em.errors import InputError, unknown


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if options.sheet is None:
            name = max(visible or book.sheet_names, key=lambda name: min(load(name).height, 3))
        else:
            name = _named_sheet(str(options.sheet), book.sheet_names)
        grid = load(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"the file is not a readable workbook ({error}). If it is an archive, unpack it.") from None
    rows = [Row(number, [_text(cell, options) for cell in cells]) for number, cells in enumerate(grid, 1)]
    used = [i for i in range(len(grid[0]) if grid else 0) if any(row.cells[i] for row in rows)]
    rows = [Row(row.position, row.cells[used[0] :] if used else []) for row in rows]
    table = tabulate(find_layout(rows, options.header, "row"), options, "row")
    others = ", ".join(repr(other) for other in book.sheet_names if other != name)
    note = f"Sheet {name!r} is read" + (f"; --sheet chooses from the others: {others}." if others else ".")
    return replace(table, notes=(note, *table.notes))


def read_parquet(data: bytes, options: ReadOptions) -> Table:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        frame = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"the file is not readable Parquet ({error})") from None
    names = ["row_names" if name == "__index_level_0__" else name for name in frame.column_names]

    def load(index: int) -> np.ndarray:
        column = frame.column(index)
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return column.to_numpy()
        return np.fromiter(column.to_pylist(), dtype=object)  # to_numpy gives a null category another's value

    return _typed_table(names, load, frame.num_rows, options)


def read_npy(data: bytes, options: ReadOptions) -> Table:
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError):
        raise InputError("the npy file is damaged or holds pickled objects, which are never loaded") from None
    fields = array.dtype.names
    if array.ndim not in ((1,) if fields else (1, 2)):
        raise InputError(f"the array has shape {array.shape}, but a table has rows and columns")
    columns = [array[field] for field in fields] if fields else np.atleast_2d(array.T)
    return _typed_table(fields or [""] * len(columns), columns.__getitem__, len(array), options)


def _named_sheet(wanted: str, names: list[str]) -> str:
    known = {str(number): name for number, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
    if wanted.casefold() not in known:
        raise unknown("sheet", wanted, names)
    return known[wanted.casefold()]


def _typed_table(header: Sequence[str], load: Callable[[int], np.ndarray], size: int, options: ReadOptions) -> Table:
    if not size or not header:
        raise InputError("the file is empty")
    names, notes = distinct_names([tidy(name) for name in header])

    def parse(index: int) -> np.ndarray:
        values = load(index)
        if values.dtype.kind in "iuf" and values.ndim == 1:
            return values.astype(float)
        cells = [_text(value, options) for value in (values if values.dtype.kind in "mM" else values.tolist())]
        return Notation(options.decimal).parse(cells, names[index], table.place)

    columns = LazyColumns({name: partial(parse, index) for index, name in enumerate(names)})
    table = Table(columns, range(1, size + 1), "row", tuple(notes))
    return table


def _text(value: object, options: ReadOptions) -> str:
    """A typed cell as text that can be read back in only one way."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float | Decimal):
        text = repr(float(value)).removesuffix(".0")
        return (text + "0" if TWO_WAYS.fullmatch(text) else text).replace(".", options.decimal or ".")
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return "" if value is None else tidy(str(value))
