"""What in the data a degenerate component sits on, and what to do about it."""

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.passes import responsibilities
from em.inference.clumps import FEW_ROWS
from em.inference.degeneracy import Degeneracy, Kind
from em.model.mixture import Model
from em.phrases import some_of

_BEYOND = 1.5  # sds past √(2 log n), which is about as far as the extreme of n normal values lies
_TIED = 1e-4  # of the column's sd: the values of a tie may differ by float noise
_FEWEST_TIES = 3  # two equal values are no more than a coincidence
_HEAP = 2  # a limit gathers many values into one, which is then this much commoner than any other


def cause_in_the_data(model: Model, rows: Data, point: Array, degeneracy: Degeneracy, *, numbered: bool) -> str | None:
    """The outliers or the ties that the component holds, with what to do about them.

    The rows are `numbered` if they stand as the user gave them.
    """
    if degeneracy.kind is Kind.IMPOSSIBLE:
        return None
    counts = rows.multiplicities
    held = (responsibilities(model, point, rows)[degeneracy.component] > 0.5) & (counts > 0)
    measured = model.family.columns[: model.family.n_measured]
    columns = dict(zip(measured, model.family.shown(rows.values), strict=False))
    for name, column in columns.items():
        if len(far := _outliers(column, held, counts)):
            return _of_outliers(name, column, far, numbered)
    if degeneracy.kind is Kind.COLLAPSED:
        for name, column in columns.items():
            if ties := _of_ties(name, column, held, counts):
                return ties
    return None


def _outliers(column: Array, held: Array, counts: Array) -> Array:
    """The held rows that lie far outside all the other rows of a column."""
    others = ~held & np.isfinite(column) & (counts > 0)
    if counts[others].sum() < FEW_ROWS or np.ptp(column[others]) == 0:
        return np.empty(0, int)
    mean = np.average(column[others], weights=counts[others])
    sd = np.sqrt(np.average((column[others] - mean) ** 2, weights=counts[others]))
    outside = (column < column[others].min()) | (column > column[others].max())
    reach = (np.sqrt(2 * np.log(counts[others].sum())) + _BEYOND) * sd
    far = np.flatnonzero(held & outside & (np.abs(column - mean) > reach))
    return far if len(np.unique(column[far])) < FEW_ROWS else far[:0]


def _of_outliers(name: str, column: Array, far: Array, numbered: bool) -> str:
    values = some_of([f"{value:.9g}" for value in np.unique(column[far]).tolist()])
    place = ""
    if numbered:
        place = f" in {'row' if len(far) == 1 else 'rows'} {some_of([str(row + 1) for row in far.tolist()])}"
    return (
        f"The cause is {values}{place} of {name!r}, far from every other value. "
        "If that is an error, or a code for a missing value, correct it or leave it blank."
    )


def _of_ties(name: str, column: Array, held: Array, counts: Array) -> str | None:
    """None unless the held rows have one value in this column."""
    seen = np.isfinite(column)
    values, n = column[held & seen], counts[held & seen].sum()
    if n < _FEWEST_TIES or np.ptp(values) > _TIED * np.nanstd(column):
        return None
    ties = f"The cause is {n:,.0f} rows tied at {np.median(values):.6g} in {name!r}"
    other_ties = np.bincount(np.unique(column[~held & seen], return_inverse=True)[1], counts[~held & seen])
    is_least, is_greatest = values.min() == np.nanmin(column), values.max() == np.nanmax(column)
    if not (is_least or is_greatest) or n < _HEAP * other_ties.max(initial=0):
        return f"{ties}. If that is a code for a missing value, leave it blank."
    end = "least" if is_least else "greatest"
    return (
        f"{ties}, its {end} value, as at a detection limit or the end of a scale. If they are censored, report their "
        "share and fit the other rows."
    )
