"""The page's tables that have a column for each of several fits, optima or modes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from comparisons.reports.numbers import number
from comparisons.reports.tables import Grid
from em import Fit, Model, Probability, Simplex, flattened

if TYPE_CHECKING:
    from comparisons.verdict.posterior.estimates import Posterior

MOST_MODES = 6  # columns that fit the page
_MOST_SOUND_OPTIMA = 4
_MOST_REJECTED_OPTIMA = 2
_PROPORTION_DECIMALS = 6  # so that one on its boundary reads 0, not 3e-17


def modes(model: Model, posterior: "Posterior") -> Grid:
    shown = posterior.modes[:MOST_MODES]
    header = ["", *(f"mode {i}" for i, _ in enumerate(shown, 1))]
    masses = ["mass", *(f"{mode.mass:.1%}" for mode in shown)]
    return Grid(header, [masses, *_parameter_rows(model, [mode.parameters for mode in shown])])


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
