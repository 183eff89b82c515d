"""The check of someone's EM step, given as a function."""

from collections.abc import Callable, Sequence
from typing import Any

from comparisons.api.user_models import is_model, refuse_beside_a_model, refuse_without_a_model
from comparisons.audits import functions, steps
from comparisons.model_errors import as_input_errors
from comparisons.reports.results.steps import StepReport
from em import Covariates, Family, InputError, Names

_TRIES = 25


def check_step(
    function: Callable[..., Any],
    x: Any,
    family: Family | None = None,
    k: int | None = None,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
    spread: str | None = None,
    likelihood: str | Sequence[str] | None = None,
    tries: int = _TRIES,
    seed: int = 0,
) -> StepReport:
    """Check that `function(parameters, x)` is a true EM step, never lowers the likelihood and keeps a maximum fixed.

    It gets `x` as given, and parameters in the standard shapes. With `spread="variances"` or `"sds"` it gets those in
    place of `covariances`, and for one column flat arrays. It returns a mapping under any of the accepted names, with
    the components in any order; further keys, or further items of a tuple, are passed over. A function that cannot be
    called or read in this way raises `em.InputError`.

    `check_step(step, model)` takes your own `pm.Model` in the place of the data, and calls `step(estimates)` with
    values by the names of its free variables. A step that is not exact then passes if it is valid, as ECM's is; the
    report's `kind` says which. `likelihood` names the model's potentials that hold data.
    """
    covariates = Covariates(
        predictors=predictors, offset=offset, class_predictors=class_predictors, case_weights=case_weights
    )
    if is_model(x):
        refuse_beside_a_model({"family": family, "k": k, "fixed": fixed, "counts": counts})
        refuse_beside_a_model({"columns": columns, "spread": spread, **covariates})
        return StepReport.of(_against_model(function, x, likelihood, tries, seed))
    refuse_without_a_model({"likelihood": likelihood})
    if family is None or k is None:
        raise InputError("give the step and then either the data, the family and K, or a pm.Model")
    spread = "covariances" if spread is None else spread
    found = functions.check_step(
        function,
        x,
        family,
        k,
        fixed=fixed,
        counts=counts,
        columns=columns,
        spread=spread,
        tries=tries,
        seed=seed,
        **covariates,
    )
    return StepReport.of(found)


def _against_model(
    function: Callable[..., Any], model: Any, likelihood: str | Sequence[str] | None, tries: int, seed: int
) -> steps.StepReport:
    # Imported here because they load PyMC, which the check of a family's step does not need.
    from comparisons.user_models.problem import read_model
    from comparisons.user_models.steps.functions import check_step

    with as_input_errors():
        return check_step(function, read_model(model, likelihood), tries, seed)


def assert_em_step(
    function: Callable[..., Any],
    x: Any,
    family: Family | None = None,
    k: int | None = None,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
    spread: str | None = None,
    likelihood: str | Sequence[str] | None = None,
    tries: int = _TRIES,
    seed: int = 0,
) -> None:
    """`check_step` for a test suite: raises AssertionError with the report."""
    __tracebackhide__ = True
    report = check_step(
        function,
        x,
        family,
        k,
        fixed=fixed,
        counts=counts,
        columns=columns,
        spread=spread,
        likelihood=likelihood,
        tries=tries,
        seed=seed,
        predictors=predictors,
        offset=offset,
        class_predictors=class_predictors,
        case_weights=case_weights,
    )
    if not report.ok:
        raise AssertionError(str(report))
