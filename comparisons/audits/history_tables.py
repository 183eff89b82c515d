"""Reading parameters by iteration, from a table or from a list of mappings, with their digits as written."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from comparisons.audits.precision import Written
from comparisons.files.reading import read_table
from em import (
    Array,
    InputError,
    as_table,
    flattened,
    numbers,
)
from em.storage import read_json

_LEVEL_COLUMN = re.compile(r"(probs:.+?)[\[_.](\d+[,_.] ?\d+)\]?")
_COLUMN = re.compile(r"([a-z]+)[\[_.]?((?:\d+(?:[,_.] ?\d+)*)?)\]?")
_NUMERAL = re.compile(rb"-?(?:\d{1,400}\.?\d{0,400}|\.\d{1,400})(?:[eE][+-]?\d{1,3})?")


def read_history(history: Any, names: Sequence[str]) -> tuple[dict[str, Written], list[str]]:
    """The values of those of `names` that it holds, (iterations, K, ...), and its other names."""
    if isinstance(history, str | PathLike) and Path(history).suffix.lower() == ".json":
        history = read_json(history, Decimal)
    if isinstance(history, Sequence) and history and all(isinstance(row, Mapping) for row in history):
        rows = [flattened(row) for row in history]
        found = {name: Written.of(name, [row.get(name) for row in rows]) for name in rows[0] if name in names}
        return found, [name for name in rows[0] if name not in names]
    if not isinstance(history, str | PathLike):
        return _from_columns(as_table(history), names, {})
    table = as_table(read_table(Path(history)).columns)
    return _from_columns(table, names, _numerals(Path(history)))


def _numerals(path: Path) -> dict[float, Decimal]:
    """The longest spelling of each number in a file: its table has lost the zeros that tell 1020.0 from 1020."""
    text = path.read_bytes() if path.is_file() else b""
    return {float(numeral): Decimal(numeral.decode()) for numeral in sorted(set(_NUMERAL.findall(text)), key=len)}


def _from_columns(
    table: Mapping[str, Array], names: Sequence[str], numerals: dict[float, Decimal]
) -> tuple[dict[str, Written], list[str]]:
    entries: dict[str, dict[tuple[int, ...], list[Any]]] = defaultdict(dict)
    others = []
    for column in table:
        parts = _LEVEL_COLUMN.fullmatch(column) or _COLUMN.fullmatch(column.lower())
        if not parts or parts[1] not in names:
            others.append(parts[1] if parts else column)
            continue
        index = tuple(map(int, re.findall(r"\d+", parts[2])))
        entries[parts[1]][index] = [numerals.get(value, value) for value in _numbers(table[column], column)]
    return {name: Written.of(name, _assembled(name, by_index)) for name, by_index in entries.items()}, others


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
