"""Judging code in any language, from the table of its parameters by iteration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from comparisons.audits import float32, generalised, precision
from comparisons.audits.diagnosis import of_right_steps, of_wrong_steps
from comparisons.audits.families.gaussian import structure
from comparisons.audits.history_columns import axes_by_name
from comparisons.audits.history_tables import read_history
from comparisons.audits.precision import Written
from comparisons.audits.returned import as_points, parameter_names
from comparisons.audits.steps import StepReport
from comparisons.audits.trials import Trial, carried_rounding
from comparisons.audits.words import Excuse
from em import Array, Covariates, Family, InputError, Model, Problem, as_table, prepare
from em.phrases import option


def check_history(
    x: Any,
    history: Any,
    family: Family | None,
    *,
    k: int | None,
    fixed: Any,
    counts: Any,
    columns: Sequence[str] | None,
    digits: int | None,
    **covariates: Unpack[Covariates],
) -> StepReport:
    """The data is read first, since its columns are part of some parameters' names. The history then gives K."""
    problem = prepare(as_table(x), family or structure.UNTIL_KNOWN, 1, counts=counts, columns=columns, **covariates)
    bound = problem.model.family
    written, other_names = read_history(history, axes_by_name(problem.model))
    values = {name: numbers.values for name, numbers in written.items()}
    n_rows, k = _rows_and_components(values, problem.model, k)
    if family is None:
        bound = structure.tightest(values, bound, (n_rows, k))
    problem = problem.with_model(bound, k, fixed)
    try:
        points = as_points(problem.model, dict.fromkeys(other_names) | values, (n_rows, k))
    except InputError as error:
        raise InputError(f"in the history, {error}") from None
    return _report(problem, points, written, digits)


def _rows_and_components(values: Mapping[str, Array], model: Model, stated_k: int | None) -> tuple[int, int]:
    if not values:
        weights, own, *_ = parameter_names(model)
        raise InputError(
            f"the history has no parameters of this family (see {option('family')}); name each column by its "
            f"parameter and component, such as {weights}_1 or {own}_2"
        )
    first = values.get("weights", next(iter(values.values())))
    k = 1 if first.ndim == 1 else first.shape[1]
    if len(first) < 2 or stated_k not in (None, k):
        raise InputError("the history needs at least two rows, each with a value for every component")
    return len(first), k


def _report(problem: Problem, points: Array, written: Mapping[str, Written], digits: int | None) -> StepReport:
    """A wrong step is reported even if the rows after it cannot be checked, as it may be what spoilt them."""
    half_units = precision.half_units(problem.model, written, points.shape[:2], digits)
    in_float32 = precision.in_float32(written)
    trials: dict[int, Trial] = {}
    obstacle = None
    for t in range(1, len(points)):
        if obstacle := _obstacle(problem, points, t):
            break
        before = problem.model.normalise(points[t - 1])
        rounding = half_units[t]
        if in_float32:
            rounding = rounding + float32.step_errors(problem, points[t], problem.scales(points[t]))
        trials[t] = Trial(problem, before, points[t], rounding, carried_rounding(problem, before, half_units[t - 1]))
    wrong = {t: trial for t, trial in trials.items() if not trial.is_right}
    if wrong:
        first = min(wrong)
        opening = f"The first wrong step is from iteration {first - 1} to {first}: "
        report = of_wrong_steps(list(wrong.values()), wrong[first], opening=opening)
        report = replace(report, n_steps=len(trials), iteration=first)
        if obstacle or not generalised.has_several_steps(problem.model):
            return report
        return generalised.of_history(report, list(trials.values()), half_units)
    if obstacle:
        raise InputError(obstacle)
    return of_right_steps(list(trials.values()), Excuse.FLOAT32 if in_float32 else Excuse.ROUNDING)


def _obstacle(problem: Problem, points: Array, t: int) -> str | None:
    """Why the step to iteration t cannot be checked."""
    model = problem.model
    for iteration in (t - 1, t):
        if blank := [name for name, value in model.unpack(points[iteration]).items() if np.isnan(value).any()]:
            return f"iteration {iteration} of the history lacks values of {' and '.join(map(repr, blank))}"
    if np.isfinite(problem.log_likelihood(model.normalise(points[t - 1]))):
        return None
    return (
        f"iteration {t - 1} has no finite likelihood, so the step from it cannot be checked; if rounding made a value "
        "0 or a covariance singular, give more digits"
    )
