"""The words and tables that only the audit of a user's model has."""

from typing import TYPE_CHECKING

from comparisons.reports.numbers import number
from comparisons.reports.side_by_side import mode_columns
from comparisons.reports.tables import Grid
from em.phrases import counted, some_of

if TYPE_CHECKING:
    from comparisons.user_models.report import ModelReport
    from em import Parameters

SCOPE = "Both sides assume this model, so neither verdict shows that it suits the data."
_MOST_NAMES = 8  # in one sentence


def model_sentence(report: "ModelReport") -> str:
    model = report.model
    kind = "your PyMC model" if model.k is None else f"your PyMC model, K = {model.k}"
    return f"{kind}; {counted(model.n_parameters, 'parameter')}, log-likelihood {report.fit.log_likelihood:.6f}."


def data_sentence(report: "ModelReport") -> str:
    parts = [f"{counted(rows, 'row')} of {name}" for name, rows in report.model.observed.items()]
    parts += [f"the potential {name}" for name in report.model.potentials]
    return f"{some_of(parts, _MOST_NAMES)}."


def side_by_side(report: "ModelReport", header: list[str], first: list[list[str]], columns: list["Parameters"]) -> Grid:
    """The `first` rows stand above those of the estimates."""
    rows = [[own.label, *(number(float(own.of(values))) for values in columns)] for own in report.quantities]
    return Grid(["", *header], [*first, *rows])


def with_better(report: "ModelReport") -> Grid:
    fits = [fit for fit in (report.fit, report.better) if fit]
    levels = ["log-likelihood", *(f"{fit.log_likelihood:.3f}" for fit in fits)]
    return side_by_side(report, ["this fit", "better fit"], [levels], [fit.parameters for fit in fits])


def modes(report: "ModelReport") -> Grid:
    return side_by_side(report, *mode_columns(report))
