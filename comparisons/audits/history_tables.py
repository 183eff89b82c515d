"""Reading parameters by iteration, from a table or from a list of mappings, with their digits as written."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence, Sized
from decimal import Decimal
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comparisons.audits import history_columns
from comparisons.audits.precision import Written
from comparisons.files.reading import read_table
from em import Array, InputError, as_table, flattened, numbers
from em.storage import read_json

_NUMERAL = re.compile(rb"-?(?:\d{1,400}\.?\d{0,400}|\.\d{1,400})(?:[eE][+-]?\d{1,3})?")  # no float64 is longer


class History(NamedTuple):
    parameters: dict[str, Written]
    """Each (iterations, K, ...)."""
    other_names: list[str]
    """Of what stands beside them, which may be a misspelt parameter."""


def read_history(history: Any, n_axes: Mapping[str, int]) -> History:
    """From a table or a list of mappings, or the file of either. `n_axes` has each parameter's."""
    if isinstance(history, str | PathLike) and Path(history).suffix.lower() == ".json":
        history = read_json(history, Decimal)
    if isinstance(history, str | PathLike):
        return _from_columns(_file_columns(Path(history)), n_axes, _numerals(Path(history)))
    if _has_arrays_for_cells(history):
        rows = zip_longest(*(history[name] for name in history))
        history = [dict(zip(history, row, strict=True)) for row in rows]
    if isinstance(history, Sequence) and history and all(isinstance(row, Mapping) for row in history):
        return _from_rows([flattened(row) for row in history], n_axes)
    return _from_columns(as_table(history), n_axes, {})


def _has_arrays_for_cells(history: Any) -> bool:
    """As in a mapping from each name to its values by iteration, or a DataFrame of the mappings."""
    if not hasattr(history, "keys"):
        return False
    columns = [history[name] for name in history.keys()]  # noqa: SIM118
    return all(isinstance(own, Sized) for own in columns) and any(np.ndim(next(iter(own), 0)) for own in columns)


def _from_rows(rows: list[dict[str, Any]], n_axes: Mapping[str, int]) -> History:
    parameters = {name: Written.of(name, [row.get(name) for row in rows]) for name in rows[0] if name in n_axes}
    return History(parameters, [name for name in rows[0] if name not in n_axes])


def _file_columns(path: Path) -> Mapping[str, Array]:
    try:
        return as_table(read_table(path).columns)
    except InputError as error:
        if not path.is_file():
            raise
        remedy = "No reading option applies to a history: save it as plain CSV, with one row of names and then numbers."
        raise InputError(f"{error} ({remedy})") from None


def _numerals(path: Path) -> dict[float, Decimal]:
    """The longest spelling of each number in a file: its table has lost the zeros that tell 1020.0 from 1020."""
    text = path.read_bytes() if path.is_file() else b""
    shortest_first = sorted(set(_NUMERAL.findall(text)), key=len)
    return {float(numeral): Decimal(numeral.decode()) for numeral in shortest_first}


def _from_columns(table: Mapping[str, Array], n_axes: Mapping[str, int], numerals: dict[float, Decimal]) -> History:
    places = history_columns.places(table, n_axes)
    entries: dict[str, dict[tuple[int, ...], list[Any]]] = defaultdict(dict)
    for column, place in places.items():
        entries[place.name][place.index] = [numerals.get(value, value) for value in _numbers(table[column], column)]
    parameters = {name: Written.of(name, _assembled(name, by_index)) for name, by_index in entries.items()}
    return History(parameters, [history_columns.stem(column) for column in table if column not in places])


def _numbers(column: Array, name: str) -> list[Any]:
    """A whole number becomes an int, since nothing shows that it had decimals."""
    try:
        values = numbers(column, name).tolist()
    except InputError as error:
        raise InputError(f"in the history, {error}") from None
    return [int(value) if value.is_integer() else value for value in values]


def _assembled(name: str, by_index: dict[tuple[int, ...], list[Any]]) -> Array:
    """Indices may start at 0 or at 1."""
    indices = sorted(by_index)
    shape = tuple(len(set(axis)) for axis in zip(*indices, strict=False))
    if len(set(map(len, indices))) > 1 or np.prod(shape) != len(indices):
        raise InputError(f"the history lacks some columns of {name!r}")
    if len({len(values) for values in by_index.values()}) > 1:
        raise InputError(f"in the history, the columns of {name!r} are not all of one length")
    columns = np.array([by_index[index] for index in indices], dtype=object)
    return columns.T.reshape(columns.shape[1], *shape)
