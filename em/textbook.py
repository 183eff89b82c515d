"""The two halves of an EM step on their own, and the likelihood: for learning, and for checking other code."""

from typing import Any

import numpy as np

from em.arrays import Array
from em.data.reading import bind, blank_rows, encode, informative
from em.data.rows import Data
from em.data.tables import as_table
from em.engine import passes, step
from em.engine.neutral import neutral_point
from em.errors import InputError
from em.model.family import Family
from em.model.mixture import Model
from em.model.values import numeric
from em.model.written import read_parameters
from em.preparing import check_family

_PRINTED_ROUNDING = 0.01  # of a row's sum of responsibilities


def e_step(x: Any, family: Family, parameters: Any) -> Array:
    """r[i, k] = weights[k] f(xᵢ | k) / Σⱼ weights[j] f(xᵢ | j), (..., rows, K). Parameters may lead with draw axes.

    A blank row gets the weights, as the formula has it, so that sums over the rows stay finite.
    """
    family, rows = _read(x, family)
    given = read_parameters(family, parameters)
    weights = given["weights"]
    responsibilities = passes.e_step(Model(family, weights.shape[-1]), given, rows.block())[0]
    responsibilities[..., blank_rows(family, rows.values)] = weights[..., None]
    return responsibilities.mT


def log_likelihood(x: Any, family: Family, parameters: Any, *, counts: Any = None) -> float:
    """Σ count × log Σ weights[k] f(x | k), with every constant."""
    family, rows = _read(x, family, counts)
    rows, given = informative(family, rows), read_parameters(family, parameters)
    by_row = passes.e_step(Model(family, given["weights"].shape[-1]), given, rows.block())[1]
    return float(by_row @ rows.multiplicities)


def m_step(
    x: Any, family: Family, responsibilities: Any, *, counts: Any = None, fixed: Any = None, parameters: Any = None
) -> dict[str, Any]:
    """The parameters that maximise the expected complete-data log-likelihood.

    Blank rows are passed over, whatever their responsibilities. Blank Gaussian cells are filled by their expectation
    under `parameters`, those of the E-step.
    """
    family, rows = _read(x, family, counts)
    used = np.flatnonzero(~blank_rows(family, rows.values))
    by_component = _checked(responsibilities, rows.size, used).T
    model, rows = Model(family, len(by_component)).holding(fixed or {}), rows.take(used)
    if parameters is not None:
        before = model.read(parameters)[None]
    elif model.covariance and np.isnan(rows.values).any():
        raise InputError("with blank cells the M-step needs the E-step's `parameters` as well")
    else:  # a first pass finds the means, about which the second then loses no digits
        before = step.m_step(model, rows, neutral_point(model, rows)[None], by_component[None])
    return model.written(step.m_step(model, rows, before, by_component[None])[0])


def _read(x: Any, family: Family, counts: Any = None) -> tuple[Family, Data]:
    check_family(family)
    if not family.columns:
        x = as_table(x)
        family, _ = bind(x, family, counts)
    return family, encode(x, family, counts)


def _checked(given: Any, n_rows: int, used: Array) -> Array:
    """The responsibilities of the rows that are used."""
    responsibilities = numeric("responsibilities", given)
    if responsibilities.ndim == 2 and len(responsibilities) == n_rows:
        own = responsibilities[used]
        if (own >= 0).all() and np.allclose(own.sum(1), 1, atol=_PRINTED_ROUNDING):
            return own
    raise InputError(f"the responsibilities must be {n_rows} rows of K probabilities that add up to 1")
