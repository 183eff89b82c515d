"""The page's tables that have a column for each of several fits, optima or modes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from comparisons.reports.numbers import number
from comparisons.reports.tables import Grid
from em import Fit, Model, Probability, Simplex, flattened

if TYPE_CHECKING:
    from comparisons.user_models.report import ModelReport
    from comparisons.verdict.report import Report

_MOST_MODES = 5  # columns that fit the page
_MOST_SOUND_OPTIMA = 4
_MOST_REJECTED_OPTIMA = 2
_PROPORTION_DECIMALS = 6  # so that one on its boundary reads 0, not 3e-17


def modes(report: "Report") -> Grid:
    header, first, columns = mode_columns(report)
    return Grid(["", *header], [*first, *_parameter_rows(report.fit.model, columns)])


def mode_columns(report: "Report | ModelReport") -> tuple[list[str], list[list[str]], list[dict[str, Any]]]:
    """The headings of the estimate, the MAP and the modes; the rows above their parameters; and the parameters."""
    fit, shown = report.compared_fit, report.posterior.modes[:_MOST_MODES] if report.posterior else ()
    header = ["estimate", "MAP", *(f"mode {i}" for i, _ in enumerate(shown, 1))]
    solutions = [fit.log_likelihood, report.map.solution, *(mode.solution for mode in shown)]
    first = [["solution", *("-" if value is None else f"{value:.3f}" for value in solutions)]]
    if shown:
        first.insert(0, ["mass", "", "", *(f"{mode.mass:.1%}" for mode in shown)])
    return header, first, [fit.parameters, report.map.parameters, *(mode.parameters for mode in shown)]


def optima(fit: Fit) -> Grid:
    sound = [optimum for optimum in fit.optima if not optimum.degenerate][:_MOST_SOUND_OPTIMA]
    rejected = [optimum for optimum in fit.optima if optimum.degenerate][:_MOST_REJECTED_OPTIMA]
    shown = sound + rejected
    header = ["", *("rejected" if optimum.degenerate else f"optimum {i}" for i, optimum in enumerate(shown, 1))]
    rows = [
        ["log-likelihood", *(f"{optimum.log_likelihood:.3f}" for optimum in shown)],
        ["runs that reached it", *(str(optimum.hits) for optimum in shown)],
        *_parameter_rows(fit.model, [optimum.parameters for optimum in shown]),
    ]
    return Grid(header, rows)


def with_better(fit: Fit, better: Fit) -> Grid:
    rows = [
        ["log-likelihood", f"{fit.log_likelihood:.3f}", f"{better.log_likelihood:.3f}"],
        *_parameter_rows(fit.model, [fit.parameters, better.parameters]),
    ]
    return Grid(["", "this fit", "better fit"], rows)


def _parameter_rows(model: Model, columns: Sequence[dict[str, Any]]) -> list[list[str]]:
    values = model.unpack(np.array([model.pack(flattened(parameters)) for parameters in columns]))
    for parameter in model.layout:
        if isinstance(parameter, Probability | Simplex):
            values[parameter.name] = values[parameter.name].round(_PROPORTION_DECIMALS)
    return [[quantity.label, *map(number, quantity.of(values).tolist())] for quantity in model.quantities]
