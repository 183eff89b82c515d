"""A fit that names no family is taken for a Gaussian's, and its structure is read from its spreads."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from em import (
    Array,
    Family,
    FamilyName,
    Gaussian,
    InputError,
    Model,
    Parameters,
    Product,
    Regression,
    Structure,
    limits,
)
from em.phrases import option

UNTIL_KNOWN = Gaussian(Structure.DIAG)
"""Reads the rows as every structure does, and refuses none that another would take."""

_TIGHTEST_FIRST = (Structure.SPHERICAL, Structure.DIAG, Structure.TIED, Structure.FULL)
_OF_ONE_COLUMN = (Structure.TIED, Structure.FULL)  # the others are then the same as `full`
_EXACTLY = 1e-5  # as a correlation: what printing six digits can leave of a constraint
_SAME_READING = 1e-3  # two readings of one spread that are this near differ only by rounding


def could_be_gaussian(parameters: Mapping[str, Any]) -> bool:
    return "means" in parameters or ("coefficients" in parameters and bool(parameters.keys() & {"sds", "variances"}))


def check_is_gaussian(parameters: Mapping[str, Any]) -> None:
    if not could_be_gaussian(parameters):
        raise InputError(
            f"say which family the fit is from ({option('family')}); a Gaussian fit needs 'means', or else "
            "'coefficients' and 'sds'"
        )


def is_left_open(family_name: str, options: Mapping[str, Any]) -> bool:
    """Whether a fit that says this much of its family leaves the structure to be read from its spreads."""
    return family_name == FamilyName.GAUSSIAN and "covariance" not in options


def tightest(parameters: Mapping[str, Any], bound: Family, lead: tuple[int, ...]) -> Family:
    """The tightest structure that the spreads have, since a tied fit would wrongly fail as a full one.

    `bound` is `UNTIL_KNOWN` on the data, and `lead` is the parameters' leading shape, (..., K).
    """
    check_is_gaussian(parameters)
    if isinstance(bound, Regression):
        spreads = np.asarray(parameters.get("sds", parameters.get("variances", np.nan)))
        is_tied = lead[-1] > 1 and (
            spreads.shape == lead[:-1] or (spreads.shape == lead and not np.ptp(spreads, -1).any())
        )
        return replace(bound, response=Gaussian("tied" if is_tied else "full", columns=bound.columns))
    if "coefficients" in parameters:
        raise InputError(f"'coefficients' need their columns; give {option('predictors')}")
    columns = bound.columns
    readings = _readings(parameters, columns, lead)
    structure = next(iter(readings))
    for covariances in readings.values():
        if not np.allclose(readings[structure], covariances, rtol=_SAME_READING, atol=0, equal_nan=True):
            raise InputError(
                f"the spread can be read as {' or '.join(readings)}; say which with {option('covariance')}"
            )
    if lead[-1] == 1:
        return Gaussian((Structure.FULL if structure == Structure.TIED else structure).value, columns=columns)
    family, covariances = Gaussian(structure.value, columns=columns), readings[structure]
    if not np.isfinite(covariances).all():
        return family
    others = [replace(family, covariance=other.value) for other in Structure.distinct(len(columns))]
    holding = [own for own in others if own.is_special_case_of(family) and own.departure(covariances) < _EXACTLY]
    return min([family, *holding], key=lambda own: Model(own, lead[-1]).n_parameters)


def moved_onto_structure(family: Family, parameters: Mapping[str, Any], point: Parameters, half_units: Array) -> Array:
    """How far each covariance was moved onto a curved structure. More than its `half_units` explain is refused."""
    covariances = point["covariances"]
    if not (names := parameters.keys() & {"covariances", *family.other_names["covariances"]}):
        return np.zeros(covariances.shape)
    _, given = family.unchecked(name := names.pop(), parameters[name], covariances.shape[:-2])
    sds = np.sqrt(np.linalg.diagonal(covariances))
    scales, moved = sds[..., None] * sds[..., None, :], np.abs((given + given.mT) / 2 - covariances)
    magnified = np.abs(np.linalg.pinv(covariances / scales)).sum((-2, -1)).max()
    if (departure := (moved / scales).max()) > _EXACTLY + magnified * (half_units / scales).max():
        raise InputError(
            f"the covariances are {departure:.2g} of their size away from those of {family.title}, which rounding does "
            f"not explain; see {option('covariance')}"
        )
    return moved


def _readings(parameters: Mapping[str, Any], columns: tuple[str, ...], lead: tuple[int, ...]) -> dict[Structure, Array]:
    """The covariances under each structure that accepts the spreads, tightest first; NaN if none are given."""
    readings, refusals = {}, []
    for structure in _TIGHTEST_FIRST if len(columns) > 1 else _OF_ONE_COLUMN:
        try:
            translated = Gaussian(structure, columns=columns).translate(dict(parameters), lead)
            readings[structure] = translated.get("covariances", np.nan)
        except InputError as error:
            refusals.append(error)
    if not readings:
        raise refusals[-1]
    return readings


def check_by_column(family: Family, ridge: Array | None) -> None:
    """Refuse a ridge or units that do not suit the columns of a bound Gaussian."""
    if isinstance(family, Product) and ridge is not None and len(ridge) > 1:
        raise InputError("the 'ridge' of a product of families must be one number")
    if not isinstance(family, Gaussian):
        return
    n_columns = len(family.columns)
    if ridge is not None and len(ridge) not in (1, n_columns):
        raise InputError("the fit's 'ridge' must be one number, or one for each column")
    if family.units and (len(family.units) != n_columns or not min(family.units) > 1 / limits.MAGNITUDE):
        raise InputError("the fit's 'units' must be one positive number for each column")
