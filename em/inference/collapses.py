"""What in the data a degenerate component sits on, and what to do about it."""

from typing import Any

import numpy as np

from em.arrays import Array
from em.engine.step import memberships
from em.inference.degeneracy import FEW_ROWS, Degeneracy, Kind
from em.phrases import some_of

_BEYOND = 1.5  # sds past √(2 log n), which is about as far as the extreme of n normal values lies
_TIED = 1e-4  # of the column's sd: the values of a tie may differ by float noise
_FEWEST_TIES = 3
_HEAP = 2  # a limit gathers many values into one, which is then this much commoner than any other


def explanation(problem: Any, point: Array, degeneracy: Degeneracy) -> str:
    """A sentence on the cause, where one can be found, and one of advice."""
    family = problem.model.family
    if why := family.why_too_few_rows(problem.model.k, problem.sample if problem.rows is None else problem.in_memory):
        return why
    advice = "a smaller K or a tied covariance" if family.tighter else "a smaller K"
    if cause := cause_in_the_data(problem, point, degeneracy):
        return f"{cause} Otherwise, try {advice}."
    return f"Try {advice}."


def cause_in_the_data(problem: Any, point: Array, degeneracy: Degeneracy) -> str | None:
    """The outliers or the ties that the component holds, with what to do about them."""
    if degeneracy.kind is Kind.IMPOSSIBLE:
        return None
    model, rows = problem.model, problem.sample if problem.rows is None else problem.rows
    responsibilities = memberships(model.family, model.unpack(point), rows.block())[0]
    held = (responsibilities[degeneracy.component] > 0.5) & (rows.multiplicities > 0)
    columns = dict(zip(model.family.columns, model.family.shown(rows.values), strict=True))
    for name, column in columns.items():
        if len(far := _outliers(column, held, rows.multiplicities)):
            return _of_outliers(name, column, far, numbered=problem.rows is not None)
    if degeneracy.kind is not Kind.COLLAPSED:
        return None
    return next(filter(None, (_of_ties(name, c, held, rows.multiplicities) for name, c in columns.items())), None)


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
    end = "least" if values.min() == np.nanmin(column) else "greatest" if values.max() == np.nanmax(column) else None
    if end is None or n < _HEAP * other_ties.max(initial=0):
        return f"{ties}. If that is a code for a missing value, leave it blank."
    return (
        f"{ties}, its {end} value, as at a detection limit or the end of a scale. If they are censored, report their "
        "share and fit the other rows."
    )
