"""What in the data a degenerate component sits on, and what to do about it."""

import numpy as np

from em.arrays import Array
from em.degeneracy import FEW_ROWS, Degeneracy, Kind
from em.inputs.cells import spelled
from em.phrases import some_of
from em.problem import Problem
from em.step import memberships

_BEYOND = 1.5  # sds past √(2 log n), which is about as far as the extreme of n normal values lies
_TIED = 1e-4  # of the column's sd: the values of a tie may differ by float noise
_FEWEST_TIES = 3
_HEAP = 2  # a limit gathers many values into one, which is then this much commoner than any other


def explanation(problem: Problem, point: Array, degeneracy: Degeneracy) -> str:
    """A sentence on the cause, where one can be found, and one of advice."""
    model = problem.model
    if why := model.family.why_too_few_rows(model.k, problem.probe if problem.rows is None else problem.in_memory):
        return why
    advice = "try a smaller K or a tied covariance" if model.family.tighter else "try a smaller K"
    general = f"T{advice[1:]}."
    if degeneracy.kind is Kind.IMPOSSIBLE:
        return general
    rows = problem.probe if problem.rows is None else problem.rows
    responsibilities = memberships(model.family, model.unpack(point), rows.block())[0]
    held = (responsibilities[degeneracy.component] > 0.5) & (rows.multiplicities > 0)
    columns = dict(zip(model.family.columns, model.family.shown(rows.values), strict=True))
    for name, column in columns.items():
        if len(far := _outliers(column, held, rows.multiplicities)):
            return f"{_of_outliers(name, column, far, numbered=problem.rows is not None)} Otherwise, {advice}."
    for name, column in columns.items():
        values, counts = column[held & np.isfinite(column)], rows.multiplicities[held & np.isfinite(column)]
        if counts.sum() >= _FEWEST_TIES and np.ptp(values) <= _TIED * np.nanstd(column):
            others = ~held & np.isfinite(column)
            tallies = np.bincount(np.unique(column[others], return_inverse=True)[1], rows.multiplicities[others])
            return _of_ties(name, column, values, counts.sum(), tallies.max(initial=0), general)
    return general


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
    values = some_of([spelled(value) for value in np.unique(column[far]).tolist()])
    place = ""
    if numbered:
        place = f" in {'row' if len(far) == 1 else 'rows'} {some_of([str(row + 1) for row in far.tolist()])}"
    return (
        f"The cause is {values}{place} of {name!r}, far from every other value. "
        "If that is an error, or a code for a missing value, correct it or leave it blank."
    )


def _of_ties(name: str, column: Array, values: Array, n: float, commonest_other: float, general: str) -> str:
    ties = f"The cause is {n:,.0f} rows tied at {np.median(values):.6g} in {name!r}"
    at_an_end = values.min() == np.nanmin(column) or values.max() == np.nanmax(column)
    if not at_an_end or n < _HEAP * commonest_other:
        return f"{ties}. If that value stands for a missing one, leave it blank. {general}"
    end = "least" if values.min() == np.nanmin(column) else "greatest"
    return (
        f"{ties}, its {end} value, as at a detection limit or the end of a scale. Such rows need a censored model: "
        "report their share, and fit the other rows."
    )
