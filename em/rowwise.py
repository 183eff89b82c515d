"""The two halves of an EM step on their own, and the likelihood: for learning, and for checking other code."""

from typing import Any

import numpy as np

from em.arrays import Array, Parameters
from em.data.reading import bind, blank_rows, encode, informative
from em.data.rows import Data
from em.data.tables import as_table
from em.engine.step import from_responsibilities, memberships
from em.errors import InputError
from em.model.family import Family
from em.model.mixture import Model
from em.model.values import numeric
from em.model.written import nested, read_parameters
from em.search.starts import neutral_point


def by_row(family: Family, parameters: Parameters, rows: Data) -> tuple[Array, Array]:
    """Responsibilities, (..., rows, K), and log-likelihoods, (..., rows), both NaN for a blank row."""
    shares, logs = memberships(family, parameters, rows.block())
    blank = blank_rows(family, rows.values)
    shares[..., blank], logs[..., blank] = np.nan, np.nan
    return shares.swapaxes(-1, -2), logs


def _read(x: Any, family: Family, counts: Any = None) -> tuple[Family, Data]:
    if not family.columns:
        x = as_table(x)
        family = bind(x, family, counts)[0]
    return family, encode(x, family, counts)


def e_step(x: Any, family: Family, parameters: Any) -> Array:
    """r[i, k] = weights[k] f(xᵢ | k) / Σⱼ weights[j] f(xᵢ | j), (..., rows, K). Parameters may lead with draw axes.

    A blank row gets the weights, as the formula has it, so that sums over the rows stay finite.
    """
    family, rows = _read(x, family)
    given = read_parameters(family, parameters)
    responsibilities = by_row(family, given, rows)[0]
    responsibilities[..., blank_rows(family, rows.values), :] = given["weights"][..., None, :]
    return responsibilities


def log_likelihood(x: Any, family: Family, parameters: Any, *, counts: Any = None) -> float:
    """Σ count × log Σ weights[k] f(x | k), with every constant."""
    family, rows = _read(x, family, counts)
    rows = informative(family, rows)
    return float(by_row(family, read_parameters(family, parameters), rows)[1] @ rows.multiplicities)


def m_step(
    x: Any, family: Family, responsibilities: Any, *, counts: Any = None, fixed: Any = None, parameters: Any = None
) -> dict[str, Any]:
    """The parameters that maximise the expected complete-data log-likelihood.

    Blank rows are passed over, whatever their responsibilities. Blank Gaussian cells are filled by their expectation
    under `parameters`, those of the E-step.
    """
    family, rows = _read(x, family, counts)
    shares, used = numeric("responsibilities", responsibilities), np.flatnonzero(~blank_rows(family, rows.values))
    if (
        shares.ndim != 2
        or len(shares) != rows.size
        or not (shares[used] >= 0).all()
        or not np.allclose(shares[used].sum(1), 1, atol=0.01)
    ):
        raise InputError(f"the responsibilities must be {rows.size} rows of K probabilities that add up to 1")
    k = shares.shape[1]
    model, rows = Model(family, k, read_parameters(family, fixed or {}, k, partial=True)), rows.take(used)
    base = neutral_point(model, rows) if parameters is None else model.pack(read_parameters(family, parameters, k))
    if parameters is None and np.isnan(rows.values).any() and not family.discrete:
        raise InputError("with blank cells the M-step needs the E-step's `parameters` as well")
    after = from_responsibilities(model, rows, base[None], shares[used].T[None])
    if parameters is None:  # a second pass, centred on the new means, loses no digits
        after = from_responsibilities(model, rows, after, shares[used].T[None])
    return nested(model.unpack(after[0]))
