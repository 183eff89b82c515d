"""The two halves of an EM step on their own, and the likelihood: for learning, and for checking other code."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from em.arrays import Array
from em.data.reading import blank_rows, encode, informative
from em.data.rows import Data
from em.data.tables import as_table
from em.engine import passes, step
from em.engine.neutral import neutral_point
from em.errors import InputError
from em.model.family import Family
from em.model.mixture import Model
from em.model.values import numeric
from em.model.written import read_parameters
from em.preparing import Covariates, Names, bound_model, names_of, on_class_predictors, with_predictors

_PRINTED_ROUNDING = 0.01  # of a row's sum of responsibilities


def e_step(x: Any, family: Family, parameters: Any, **covariates: Unpack[Covariates]) -> Array:
    """r[i, k] = weights[k] f(xᵢ | k) / Σⱼ weights[j] f(xᵢ | j), (..., rows, K). Parameters may lead with draw axes.

    A blank row gets the weights, as the formula has it, so that sums over the rows stay finite.
    """
    model, rows = _read(x, family, None, **covariates)
    given = read_parameters(model.family, parameters, mixing=model.mixing)
    weights = given["weights"]
    responsibilities = passes.e_step(replace(model, k=weights.shape[-1]), given, rows.block())[0]
    responsibilities[..., blank_rows(model.family, rows.values)] = weights[..., None]
    return responsibilities.mT


def log_likelihood(
    x: Any, family: Family, parameters: Any, *, counts: Any = None, **covariates: Unpack[Covariates]
) -> float:
    """Σ count × log Σ weights[k] f(x | k), with every constant."""
    model, rows = _read(x, family, counts, **covariates)
    rows, given = informative(model.family, rows), read_parameters(model.family, parameters, mixing=model.mixing)
    by_row = passes.e_step(replace(model, k=given["weights"].shape[-1]), given, rows.block())[1]
    return float(by_row @ rows.multiplicities)


def m_step(
    x: Any,
    family: Family,
    responsibilities: Any,
    *,
    counts: Any = None,
    fixed: Any = None,
    parameters: Any = None,
    **covariates: Unpack[Covariates],
) -> dict[str, Any]:
    """The parameters that maximise the expected complete-data log-likelihood.

    Blank rows are passed over, whatever their responsibilities. Blank Gaussian cells are filled by their expectation
    under `parameters`, those of the E-step.
    """
    model, rows = _read(x, family, counts, **covariates)
    used = np.flatnonzero(~blank_rows(model.family, rows.values))
    by_component = _checked(responsibilities, rows.size, used).T
    model, rows = replace(model, k=len(by_component)).holding(fixed or {}), rows.take(used)
    if parameters is not None:
        before = model.read(parameters)[None]
    elif model.covariance and np.isnan(rows.values[: model.family.n_measured]).any():
        raise InputError("with blank cells the M-step needs the E-step's `parameters` as well")
    else:  # a first pass finds the means, about which the second then loses no digits
        before = step.m_step(model, rows, neutral_point(model, rows)[None], by_component[None])
    return model.written(step.m_step(model, rows, before, by_component[None])[0])


def _read(
    x: Any,
    family: Family,
    counts: Any,
    *,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
) -> tuple[Model, Data]:
    """A family that knows its columns, such as a fit's, is taken as it is."""
    family, of_classes = with_predictors(family, predictors, offset), names_of("class_predictors", class_predictors)
    if family.is_bound:
        model = Model(family, 1)
        if of_classes:
            model = on_class_predictors(model, x := as_table(x), of_classes)
    else:
        model, _ = bound_model(x := as_table(x), family, counts, family.columns or None, of_classes, case_weights)
    return model, encode(x, model.family, counts, model.mixing.predictors, case_weights)


def _checked(given: Any, n_rows: int, used: Array) -> Array:
    """The responsibilities of the rows that are used."""
    responsibilities = numeric("responsibilities", given)
    if responsibilities.ndim == 2 and len(responsibilities) == n_rows:
        own = responsibilities[used]
        if (own >= 0).all() and np.allclose(own.sum(1), 1, atol=_PRINTED_ROUNDING):
            return own
    raise InputError(f"the responsibilities must be {n_rows} rows of K probabilities that add up to 1")
