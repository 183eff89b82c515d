"""The check of someone's EM steps, from their table of iterations."""

from collections.abc import Sequence
from typing import Any

from comparisons.api.user_models import is_model, refuse_beside_a_model, refuse_without_a_model
from comparisons.audits import history as histories
from comparisons.audits import steps
from comparisons.model_errors import as_input_errors
from comparisons.reports.results.steps import StepReport
from em import Covariates, Family, InputError, Names


def check_history(
    x: Any,
    history: Any,
    family: Family | None = None,
    *,
    k: int | None = None,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
    likelihood: str | Sequence[str] | None = None,
    digits: int | None = None,
) -> StepReport:
    """Check that each row follows from the one before by a true EM step, to the precision that it was printed with.

    `history` is a table or its file, with columns such as `weights_1` and `means_2_1` (component first), or a list
    of parameter mappings or a JSON file of one. Its first row is iteration 0.

    `check_history(model, history)` takes your own `pm.Model` in the place of the data, and a history by the names of
    its free variables. Steps that are not exact then pass if they are valid, which shows only at convergence.
    `likelihood` names the model's potentials that hold data.
    """
    covariates = Covariates(
        predictors=predictors, offset=offset, class_predictors=class_predictors, case_weights=case_weights
    )
    if is_model(history):
        raise InputError("the model comes first: check_history(model, history)")
    if is_model(x):
        refuse_beside_a_model(
            {"family": family, "k": k, "fixed": fixed, "counts": counts, "columns": columns, **covariates}
        )
        return StepReport.of(_against_model(x, history, likelihood, digits))
    refuse_without_a_model({"likelihood": likelihood})
    found = histories.check_history(
        x, history, family, k=k, fixed=fixed, counts=counts, columns=columns, digits=digits, **covariates
    )
    return StepReport.of(found)


def _against_model(
    model: Any, history: Any, likelihood: str | Sequence[str] | None, digits: int | None
) -> steps.StepReport:
    # Imported here because they load PyMC, which the check of a family's history does not need.
    from comparisons.user_models.problem import read_model
    from comparisons.user_models.steps.history import check_history

    with as_input_errors():
        return check_history(read_model(model, likelihood), history, digits)
