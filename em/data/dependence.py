"""Checks on whole columns: constant, repeated, or determined by the others."""

import numpy as np

from em import limits
from em.arrays import Array
from em.data.rows import Data
from em.errors import InputError
from em.phrases import option

_COLLINEAR = 1e-11  # share of a column's variance that the others leave unexplained
_FIRST_LOOK = 2000  # rows, which settle nearly every table at little cost
_TAKES_PART = 1e-4  # of the dependent column's sd
_ROWS_A_COLUMN = 10  # fewer complete rows than this can lie in a plane by their ties alone


def refuse_redundant(data: Data, names: tuple[str, ...]) -> None:
    """Refuse a column that is empty, constant, or a copy of another."""
    seen: dict[bytes, list[int]] = {}
    for j, (name, column) in enumerate(zip(names, data.values, strict=True)):
        width = np.fmax.reduce(column) - np.fmin.reduce(column)
        if not width > 0:
            raise InputError(f"every cell is blank or the same; leave it out with {option('columns')}", column=name)
        if width < 1 / limits.MAGNITUDE:
            raise InputError(f"the values differ by less than {1 / limits.MAGNITUDE:g}; rescale them", column=name)
        alike = seen.setdefault(column[:_FIRST_LOOK].tobytes(), [])
        for other in alike:
            if np.array_equal(column, data.values[other], equal_nan=True):
                problem = f"this is a copy of {names[other]!r}; leave one out with {option('columns')}"
                raise InputError(problem, column=name)
        alike.append(j)


def refuse_collinear(data: Data, names: tuple[str, ...]) -> None:
    """Refuse a column that is a linear function of earlier ones, which makes every full covariance singular."""
    diagonal = option("covariance", "diag")
    for rows in (data.values[:, :: max(1, data.size // _FIRST_LOOK)], data.values):
        rows = rows[:, np.isfinite(rows).all(0)]
        if rows.shape[1] <= len(names):
            if len(data.breaks):
                return
            raise InputError(f"{len(names)} columns need more than {data.size} distinct rows, or {diagonal}")
        if not (dependent := first_dependent(rows)):
            return
    if dependent and (not len(data.breaks) or rows.shape[1] > _ROWS_A_COLUMN * len(names)):
        problem = f"this is a linear function of the columns before it; leave it out, or use {diagonal}"
        raise InputError(problem, column=names[dependent[0]])


def first_dependent(columns: Array) -> tuple[int, list[int]] | None:
    """The first of (columns, rows) that is a linear function of those before it, and which of them it takes."""
    centred = (columns - columns.mean(1, keepdims=True)).T
    triangle, lengths = np.linalg.qr(centred, mode="r"), np.linalg.norm(centred, axis=0)
    if not (dependent := np.diag(triangle) ** 2 <= _COLLINEAR * lengths**2).any():
        return None
    j = int(dependent.argmax())
    parts = np.linalg.solve(triangle[:j, :j] / lengths[:j], triangle[:j, j])
    return j, np.flatnonzero(np.abs(parts) > _TAKES_PART * lengths[j]).tolist()
