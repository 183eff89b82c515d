"""Judging code in any language, from the table of its parameters by iteration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from comparisons.audits import float32, precision
from comparisons.audits.given import family_of
from comparisons.audits.history_tables import read_history
from comparisons.audits.precision import Written
from comparisons.audits.returned import as_points, parameter_names
from comparisons.audits.steps import StepReport, of_right_steps, of_wrong_steps
from comparisons.audits.trials import Trial, carried_rounding
from em import (
    Array,
    Family,
    Gaussian,
    InputError,
    Problem,
    as_table,
    prepare,
)


def check_history(
    x: Any,
    history: Any,
    family: Family | None = None,
    *,
    k: int | None = None,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    digits: int | None = None,
) -> StepReport:
    """Check that each row follows from the one before by a true EM step, to the precision that it was printed with.

    `history` is a table or its file, with columns such as `weights_1` and `means_2_1` (component first), or a list
    of parameter mappings or a JSON file of one. Its first row is iteration 0.
    """
    table = as_table(x)
    bound = prepare(table, family or Gaussian("diag"), 1, counts=counts, columns=columns).model.family
    written, others = read_history(history, parameter_names(bound))
    values = {name: numbers.values for name, numbers in written.items()}
    lead = _iterations_and_components(values, k)
    family = family or family_of(table, values, lead, counts, columns)
    problem = prepare(table, family, lead[1], fixed=fixed, counts=counts, columns=columns)
    try:
        points = as_points(problem.model, dict.fromkeys(others) | values, lead)
    except InputError as error:
        raise InputError(f"in the history, {error}") from None
    return _report(problem, points, written, digits)


def _iterations_and_components(values: Mapping[str, Array], k: int | None) -> tuple[int, int]:
    if not values:
        raise InputError(
            "the history has no parameters of this family (see --family); name each column by its parameter and "
            "component, such as weights_1 or means_2"
        )
    first = values.get("weights", next(iter(values.values())))
    n_rows, n_components = len(first), 1 if first.ndim == 1 else first.shape[1]
    if n_rows < 2 or k not in (None, n_components):
        raise InputError("the history needs at least two rows, each with a value for every component")
    return n_rows, n_components


def _report(problem: Problem, points: Array, written: Mapping[str, Written], digits: int | None) -> StepReport:
    """A wrong step is reported even if the rows after it cannot be checked, as it may be what spoilt them."""
    model = problem.model
    half_units = precision.half_units(model, written, points.shape[:2], digits)
    in_float32 = precision.in_float32(written)
    trials, obstacle = [], None
    for t in range(1, len(points)):
        if obstacle := _obstacle(problem, points, t):
            break
        before = model.normalise(points[t - 1])
        carried = carried_rounding(problem, before, half_units[t - 1])
        arithmetic = float32.step_errors(problem, points[t]) if in_float32 else 0.0
        trials.append(Trial(problem, before, points[t], half_units[t] + arithmetic, carried))
    if wrong := {t: trial for t, trial in enumerate(trials, 1) if not trial.is_right}:
        first = min(wrong)
        lead = f"The first wrong step is from iteration {first - 1} to {first}: "
        return replace(of_wrong_steps(list(wrong.values()), wrong[first], lead), n_steps=len(trials), iteration=first)
    if obstacle:
        raise InputError(obstacle)
    return of_right_steps(trials, "float32" if in_float32 else "rounding")


def _obstacle(problem: Problem, points: Array, t: int) -> str | None:
    """Why the step to iteration t cannot be checked."""
    model = problem.model
    for iteration in (t - 1, t):
        if blank := [name for name, value in model.unpack(points[iteration]).items() if np.isnan(value).any()]:
            return f"iteration {iteration} of the history lacks values of {' and '.join(map(repr, blank))}"
    if not np.isfinite(problem.log_likelihood(model.normalise(points[t - 1]))):
        text = f"iteration {t - 1} has no finite likelihood, so the step from it cannot be checked"
        return f"{text}; if rounding made a value 0 or a covariance singular, give more digits"
    return None
