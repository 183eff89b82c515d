"""Any file of data as a table."""

import sys
from pathlib import Path

from comparisons.files.binary import read_npy, read_parquet, read_workbook
from comparisons.files.delimited import read_delimited
from comparisons.files.table import ReadOptions, Table
from em import InputError
from em.phrases import option

_WORKED_OUT = ReadOptions()

# First bytes tell the format even on standard input, or under a wrong extension.
READERS = {
    b"PK\x03\x04": read_workbook,
    b"\xd0\xcf\x11\xe0": read_workbook,
    b"PAR1\x15": read_parquet,
    b"\x93NUMPY": read_npy,
}


def read_table(source: str | Path, options: ReadOptions = _WORKED_OUT) -> Table:
    """Read text, a workbook, Parquet or npy from a path, or from standard input if `source` is "-".

    Raises InputError, here for a fault of the file and on a column's first use for a fault of that column.
    """
    piped = str(source) == "-"
    name = "standard input" if piped else source
    try:
        data = sys.stdin.buffer.read() if piped else Path(source).read_bytes()
        reader = next((reader for start, reader in READERS.items() if data.startswith(start)), read_delimited)
        if options.sheet is not None and reader is not read_workbook:
            raise InputError(f"{option('sheet')} is for workbooks, and this is not one")
        return reader(data, options)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
