"""A fit from elsewhere, read together with its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from comparisons.audits import estimators, precision
from em.arrays import Array
from em.errors import InputError
from em.families import FAMILIES, Family, Gaussian
from em.inputs.parameters import flattened, nested, read_parameters
from em.inputs.tables import as_table
from em.inputs.values import numeric
from em.problem import Problem, bind, prepare
from em.result import Fit
from em.storage import family_from_dict, model_to_dict, read_json

_ABOUT = (
    "log_likelihood",
    "history",
    "columns",
    "family",
    "covariance",
    "units",
    "trials",
    "success",
    "fixed",
    "k",
    "ridge",
)
_TIGHTEST_FIRST = ("spherical", "diag", "tied", "full")
_PRINTED = 7


@dataclass(frozen=True)
class Given:
    problem: Problem
    point: Array
    slack: Array
    """How far each entry may be off because it was printed with few digits."""
    claimed: float | None
    history: list[float]
    notes: tuple[str, ...]
    ridge: Array | None
    """What the program is known to add to each column's variances."""

    def on(self, problem: Problem) -> "Given":
        return replace(self, problem=problem)


def read_given(
    x: Any, fitted: Any, family: Family | None = None, *, k: int | None = None, fixed: Any = None, counts: Any = None,
    columns: Sequence[str] | None = None, digits: int | None = None,
) -> Given:  # fmt: skip
    """What the caller states wins over what the fit says of itself."""
    about, parameters = _split(fitted)
    weights = numeric("weights", parameters.get("weights", (fixed or about.get("fixed") or {}).get("weights")))
    if weights.ndim != 1 or k not in (None, len(weights)):
        raise InputError(f"the fit needs 'weights', one for each of its {'' if k is None else f'{k} '}components")
    names = [about["columns"]] if isinstance(about.get("columns"), str) else about.get("columns")
    table, notes = as_table(x), []
    if names and not table.named and len(table) == len(names):
        table = as_table(x, names)
    columns = columns or (names if table.named else None)
    family = family or _stated_family(about, parameters)
    if family is None:
        family = family_of(table, parameters, len(weights), counts, columns)
        notes.append(f"The model was taken from the parameters: {family.title}.")
    problem = prepare(table, family, len(weights), fixed=fixed or about.get("fixed"), counts=counts, columns=columns)
    model = problem.model
    point = _point(problem, parameters)
    if (
        shown := digits or max(precision.significant_digits(numeric(*pair)) for pair in flattened(parameters).items())
    ) < _PRINTED:
        notes.append(f"The values are judged at their printed precision, {shown} digits.")
    claimed, history = (numeric(name, about.get(name)).ravel() for name in ("log_likelihood", "history"))
    return Given(
        problem, point, precision.slack(model, parameters, (model.k,), digits),
        None if np.isnan(claimed).all() else float(claimed[-1]), history[np.isfinite(history)].tolist(), tuple(notes),
        numeric("ridge", about["ridge"]) if "ridge" in about else None,
    )  # fmt: skip


def _split(fitted: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a fit says about itself, and its parameters."""
    if isinstance(fitted, str | PathLike):
        fitted = read_json(fitted)
    elif isinstance(fitted, Fit):
        fitted = {
            "fit": {"model": model_to_dict(fitted.model)} | {n: getattr(fitted, n) for n in ("parameters", *_ABOUT[:2])}
        }
    elif estimators.is_estimator(fitted):
        fitted = estimators.as_mapping(fitted)
    if not isinstance(fitted, Mapping):
        raise InputError("the fit must be a fitted GaussianMixture, a mapping of parameters, or a JSON file of them")
    if isinstance(fitted.get("fit"), Mapping):
        fitted = {**fitted["fit"].get("model", {}), **fitted["fit"]}
    about = {name: fitted[name] for name in _ABOUT if fitted.get(name) is not None}
    parameters = fitted.get("parameters", {name: value for name, value in fitted.items() if name not in _ABOUT})
    return about, nested(flattened(parameters))


def _stated_family(about: dict[str, Any], parameters: dict[str, Any]) -> Family | None:
    name = about.get("family", "gaussian" if "means" in parameters else None)
    if name is None or (name == "gaussian" and "covariance" not in about):
        return None
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"the fit's family must be one of {', '.join(FAMILIES)}, not {name!r}")
    return family_from_dict(about | {"family": name, "columns": ()})


def family_of(table: Any, parameters: Mapping[str, Any], k: int | tuple[int, ...], counts: Any, columns: Any) -> Family:
    """The Gaussian structure that the given spreads have. A tied fit would wrongly fail as a full one."""
    if "means" not in parameters:
        raise InputError("say which family the fit is from (--family); a Gaussian fit needs 'means'")
    lead, bound = k if isinstance(k, tuple) else (k,), bind(table, Gaussian(), counts, columns)[0]
    readings, refusal = {}, InputError("")
    for structure in _TIGHTEST_FIRST[2 if len(bound.columns) == 1 else 0 :]:
        try:
            readings[structure] = (
                Gaussian(structure, columns=bound.columns).translate(dict(parameters), lead).get("covariances")
            )
        except InputError as error:
            refusal = error
    if not readings:
        raise refusal
    first, *others = readings.values()
    if first is not None and any(
        not np.allclose(first, other, rtol=1e-3, atol=0) for other in others if other is not None
    ):
        raise InputError(f"the spread can be read as {' or '.join(readings)}; say which with --covariance")
    structure = next(iter(readings))
    return Gaussian("full" if structure == "tied" and lead[-1] == 1 else structure)


def _point(problem: Problem, parameters: dict[str, Any]) -> Array:
    model = problem.model
    given = model.pack_partial(read_parameters(model.family, parameters, model.k, partial=True))
    if not np.allclose(given[both := ~model.free & ~np.isnan(given)], model.held[both], rtol=5e-3, atol=0):
        raise InputError("the fit's values differ from those that are said to be fixed")
    point = np.where(model.free, given, model.held)
    if absent := [name for name, value in model.unpack(point).items() if np.isnan(value).any()]:
        raise InputError(f"the fit lacks {' and '.join(map(repr, absent))}")
    return model.normalise(point)
