"""Lists, arrays, mappings and data frames as named columns."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from em.arrays import Array
from em.errors import InputError

_NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class Columns(Mapping[str, Array]):
    """Columns that are converted on first use, so that an odd one which is not fitted does no harm.

    `load` gives the column of a key, and `index` names those that only label the rows.
    """

    def __init__(
        self, load: Callable[[Any], Any], keys: Sequence[Any], named: bool = True, index: Sequence[str] = ()
    ) -> None:
        self.named, self.index = named, index
        self._load, self._keys = load, {str(key): key for key in keys}
        self._converted: dict[str, Array] = {}
        if len(self._keys) < len(keys):
            names = list(map(str, keys))
            raise InputError("two columns have this name", column=max(names, key=names.count))

    def __getitem__(self, name: str) -> Array:
        if name not in self._converted:
            self._converted[name] = as_column(self._load(self._keys[name]), name)
        return self._converted[name]

    def __contains__(self, name: object) -> bool:
        return name in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def as_table(x: Any, names: Sequence[str] = ()) -> Columns:
    """Name the columns of `x`. An array has none of its own: it takes `names`, or else x or x1, x2, ..."""
    if isinstance(x, Columns):
        return x
    if isinstance(x, Mapping):
        return Columns(x.__getitem__, list(x))
    if _is_from("pyarrow", x) and hasattr(x, "column_names"):
        return Columns(x.column, x.column_names, index=pandas_index(x))
    if _is_from("xarray", x):
        labels = x[x.dims[1]].values.tolist() if x.ndim == 2 else []
        if labels and all(isinstance(label, str) for label in labels):
            return Columns(dict(zip(labels, x.values.T, strict=True)).get, labels)
    elif hasattr(x, "columns"):
        return Columns(x.__getitem__, list(x.columns))
    if isinstance(x, np.ndarray) and x.dtype.names:
        return Columns(x.__getitem__, x.dtype.names)
    array = _as_array(x)
    if array.ndim not in (1, 2):
        raise InputError("the data must be a list of values, a table of rows by columns, or a data frame")
    if array.size == 0:
        raise InputError("the data has no rows")
    columns = list(array.reshape(len(array), -1).T)
    if names and len(names) != len(columns):
        raise InputError(f"the data has {len(columns)} columns, but the model has {len(names)}: {', '.join(names)}")
    default = [getattr(x, "name", None) or "x"] if len(columns) == 1 else [f"x{j + 1}" for j in range(len(columns))]
    return Columns(dict(zip(names or default, columns, strict=True)).get, names or default, named=False)


def as_column(values: Any, name: str) -> Array:
    """One column as numbers or, where it holds any text, as objects: float, str, or None for a blank."""
    column = _as_array(values)
    if column.ndim != 1:
        raise InputError("expected one value for each row", column=name)
    if column.dtype.kind in "biuf":
        return column
    cells = [_cell(value) for value in (column.astype(str) if column.dtype.kind in "mMS" else column).tolist()]
    return np.array(cells, dtype=object if str in set(map(type, cells)) else float)


def dask_array(x: Any) -> Any:
    """The Dask array that `x` is, or that a DataArray holds; else None."""
    array = x.data if _is_from("xarray", x) and not isinstance(x, Mapping) else x
    return array if _is_from("dask", array) and hasattr(array, "chunks") else None


def pandas_index(table: Any) -> tuple[str, ...]:
    """The columns of an Arrow table that were a data frame's index."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", ())
    return tuple(name for name in stored if isinstance(name, str))


def from_arrow(column: Any) -> Array:
    """Only numbers go through Arrow's own conversion, which gives a null category another's value."""
    if not str(column.type).startswith(("int", "uint", "halffloat", "float", "double")):
        return np.fromiter(column.to_pylist(), dtype=object)
    if column.null_count:
        return column.to_numpy(zero_copy_only=False)
    return np.from_dlpack(column.combine_chunks() if hasattr(column, "chunks") else column)  # imports no pandas


def _is_from(package: str, x: Any) -> bool:
    """Told without importing the package."""
    return type(x).__module__.partition(".")[0] == package


def _as_array(x: Any) -> Array:
    if _is_from("pyarrow", x) and hasattr(x, "null_count"):
        return from_arrow(x)
    if np.ma.isMaskedArray(x):
        return np.where(np.ma.getmaskarray(x), np.array(None), x.data)
    try:
        array = np.asarray(x)
    except ValueError:
        raise InputError("the rows are not all of one length") from None
    return np.asarray(x, dtype=object) if array.dtype.kind == "U" else array


def _cell(value: Any) -> float | str | None:
    if isinstance(value, Real | np.bool_):
        return None if value != value else float(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    text = str(value).strip()
    return float(text) if _NUMERAL.fullmatch(text) else text or None
