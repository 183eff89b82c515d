"""EM iteration by iteration, for the terminal."""

import numpy as np

from comparisons.terminal import blocks, table
from em import Fit

_MOST_COLUMNS = 12  # of quantities, or of rows of the data


def iterations_text(fit: Fit) -> str:
    """For small data, each E-step's responsibilities too."""
    small = fit.fitted_problem.given_rows.size <= _MOST_COLUMNS
    return blocks(_parameters(fit), _responsibilities(fit) if small else None)


def _parameters(fit: Fit) -> str:
    quantities = fit.model.quantities[:_MOST_COLUMNS]
    lines = []
    for iteration, (log_likelihood, point) in enumerate(zip(fit.history, fit.path, strict=True)):
        parameters = fit.model.unpack(point)
        values = [f"{quantity.of(parameters):.6g}" for quantity in quantities]
        lines.append([iteration or "start", f"{log_likelihood:.6f}", *values])
    climbed = "log-likelihood + log prior" if fit.model.prior else "log-likelihood"
    return table(["iteration", climbed, *(quantity.label for quantity in quantities)], lines)


def _responsibilities(fit: Fit) -> str:
    """Of two components the first says all."""
    model = fit.model
    rows = fit.fitted_problem.given_rows
    names = [",".join(map(_cell, row)) for row in zip(*model.decode(rows).values(), strict=True)]
    blank = fit.assignments() < 0
    components = range(1 if model.k == 2 else model.k)
    lines = []
    for step, point in enumerate(fit.path, 1):
        responsibilities = np.where(blank, np.nan, fit.fitted_problem.responsibilities(point, rows))
        lines += [[step, c + 1, *(f"{value:.6f}" for value in responsibilities[c])] for c in components]
    title = "Responsibilities: each row's probability of the component"
    return f"{title}\n{table(['E-step', 'component', *names], lines)}"


def _cell(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
