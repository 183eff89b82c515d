"""A fit as strict JSON, and back."""

import json
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from em.atomic import write_whole
from em.data.predictors import Predictors
from em.data.reading import Usage
from em.errors import InputError
from em.families import FAMILIES, Regression, is_built_in, regression_of
from em.findings import Cause
from em.inference.uncertainty import Uncertainty
from em.model.family import Family
from em.model.logit import LogitMixing
from em.model.mixing import ConstantMixing
from em.model.mixture import Model
from em.model.priors import (
    Beta,
    CentredNormal,
    Dirichlet,
    Distribution,
    Gamma,
    InverseChi,
    LogNormal,
    Normal,
    Prior,
    SymmetricDirichlet,
)
from em.model.product import Product
from em.model.wishart import InverseWishart
from em.model.written import flattened, nested
from em.preparing import check_family
from em.result import Finding, Fit, Optimum

SCHEMA = 1
_DISTRIBUTIONS: dict[str, type[Distribution]] = {
    kind.__name__: kind
    for kind in (
        Beta,
        CentredNormal,
        Dirichlet,
        Gamma,
        InverseChi,
        InverseWishart,
        LogNormal,
        Normal,
        SymmetricDirichlet,
    )
}


def plain(value: Any) -> Any:
    """Lists, dicts and finite numbers, with None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Enum):
        value = value.value
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    return json.dumps(plain(value), allow_nan=False)


def model_to_dict(model: Model) -> dict[str, Any]:
    family = model.family
    record = {"family": family.name, "k": model.k, **_settings(family), "fixed": nested(model.fixed)}
    if predictors := model.mixing.predictors:
        record |= _predictors(predictors, "class_")
    if model.prior:
        stated = model.prior.distributions.items()
        record["prior"] = {name: {"distribution": type(own).__name__} | plain(own) for name, own in stated}
    return plain(record)


def _settings(family: Family) -> dict[str, Any]:
    """A family from outside is only described, so that the object given later can be told to be the same."""
    if isinstance(family, Product):
        return family.options | {"families": [{"family": own.name} | _settings(own) for own in family.families]}
    if isinstance(family, Regression):
        return family.options | _predictors(family.predictors) | {"offset": family.offset}
    if is_built_in(family):
        return family.options
    given = {name: getattr(family, name) for name in signature(type(family)).parameters if name in vars(family)}
    options = {name: value for name, value in plain(given | family.options).items() if _is_json(value)}
    description = {"parameters": [parameter.name for parameter in family.parameters], "options": options}
    return {"columns": options.pop("columns"), "outside": description}


def _predictors(predictors: Predictors, prefix: str = "") -> dict[str, Any]:
    """`terms` says what each coefficient is of, and `design` how new rows are read."""
    design = {name: value for name, value in plain(predictors).items() if name != "names"}
    return {f"{prefix}predictors": predictors.names, f"{prefix}terms": predictors.terms, f"{prefix}design": design}


def _predictors_from_dict(stored: dict[str, Any], prefix: str = "") -> Predictors:
    design = {name: _tuples(value) for name, value in stored.get(f"{prefix}design", {}).items()}
    return Predictors(tuple(stored[f"{prefix}predictors"]), **design)


def _is_json(value: Any) -> bool:
    return all(map(_is_json, value)) if isinstance(value, list) else isinstance(value, str | int | float | None)


def family_from_dict(stored: dict[str, Any], given: Family | None = None) -> Family:
    """The stored family. One from outside must be `given`: no stored name is ever imported."""
    name = stored["family"]
    if "families" in stored:
        return _product_from_dict(stored["families"], given)
    if given is not None:
        check_family(given)
        if given.name != name or is_built_in(given) == ("outside" in stored):
            raise InputError(f"this was stored with the family {name!r}, which is not the given {type(given).__name__}")
    if "outside" not in stored:
        kind = FAMILIES[name]
        family = kind(**{option: _tuples(stored[option]) for option in kind().options if option in stored})
        return (
            regression_of(family, _predictors_from_dict(stored), stored["offset"]) if "predictors" in stored else family
        )
    if given is None:
        raise InputError(f"the family {name!r} is not built in; in Python, pass its object as `family`")
    family = given.on_columns(tuple(stored["columns"]))
    if (own := _settings(family)["outside"]) != stored["outside"]:
        what = "parameters" if own["parameters"] != stored["outside"]["parameters"] else "options"
        raise InputError(f"the stored {name} has the {what} {stored['outside'][what]}, not {own[what]}")
    return family


def _product_from_dict(stored: list[dict[str, Any]], given: Family | None) -> Product:
    if given is not None and not isinstance(given, Product):
        raise InputError(f"this was stored with a product of families, which is not the given {type(given).__name__}")
    by_column = {} if given is None else {family.columns[0]: family for family in given.families}
    return Product(*(family_from_dict(own, by_column.get(own["columns"][0])) for own in stored))


def model_from_dict(stored: dict[str, Any], family: Family | None = None) -> Model:
    prior = prior_from_dict(stored["prior"]) if "prior" in stored else None
    mixing = LogitMixing(_predictors_from_dict(stored, "class_")) if "class_predictors" in stored else ConstantMixing()
    return Model(family_from_dict(stored, family), stored["k"], mixing=mixing, prior=prior).holding(stored["fixed"])


def prior_from_dict(stored: dict[str, Any]) -> Prior:
    distributions = {}
    for name, record in stored.items():
        kind = _DISTRIBUTIONS[record["distribution"]]
        settings = {own.name: np.array(record[own.name], float) for own in fields(kind) if not own.kw_only}
        others = {own.name: _tuples(record[own.name]) for own in fields(kind) if own.kw_only and own.name in record}
        distributions[name] = kind(**settings, **others)
    return Prior(distributions)


def to_dict(fit: Fit) -> dict[str, Any]:
    """What `mixcheck fit` writes as JSON; every other report adds to it."""
    errors = fit.uncertainty
    record = {
        "log_likelihood": fit.log_likelihood,
        "objective": fit.objective,
        "parameters": fit.parameters,
        "n_parameters": fit.n_parameters,
        "n_iterations": fit.n_iterations,
        "n_passes": fit.n_passes,
        "converged": fit.converged,
        "identifiable": fit.identifiable,
        "degenerate": fit.degenerate,
        "bic": fit.bic,
        "aic": fit.aic,
        "findings": fit.findings,
        "history": fit.history,
        "n_starts": fit.n_starts,
        "optima": fit.optima,
        "standard_errors": errors.observed,
        "sandwich_errors": errors.sandwich,
        "errors_disagree": errors.disagreeing,
        "errors_note": errors.note,
        "boundary": fit.model.written(fit.boundary),
        "model": model_to_dict(fit.model),
        "data": fit.usage,
    }
    if fit.model.mixing.predictors:
        record |= {"odds_ratios": fit.odds_ratios(), "errors_of_class_differences": errors.differences}
    return plain({"schema": SCHEMA, "fit": record})


def from_dict(report: dict[str, Any], family: Family | None = None) -> Fit:
    """The fit in a report of `fit`, `compare` or `audit`."""
    try:
        if report["schema"] > SCHEMA:
            raise InputError(f"this report has schema {report['schema']}; a newer mixcheck is needed to read it")
        return _fit(report["fit"], family)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"this is not a saved mixcheck fit ({error!r})") from None


def _fit(stored: dict[str, Any], family: Family | None) -> Fit:
    model = model_from_dict(stored["model"], family)
    differences = stored.get("errors_of_class_differences")
    errors = partial(
        Uncertainty,
        observed=_arrays(stored["standard_errors"]),
        sandwich=_arrays(stored["sandwich_errors"]),
        disagreeing=tuple(stored["errors_disagree"]),
        note=stored["errors_note"],
        differences=None if differences is None else np.array(differences, float),
    )
    return Fit(
        model=model,
        point=model.pack(flattened(_arrays(stored["parameters"]))),
        log_likelihood=stored["log_likelihood"],
        history=stored["history"],
        converged=stored["converged"],
        identifiable=stored["identifiable"],
        boundary=model.pack(flattened(_arrays(stored["boundary"]))).astype(bool),
        findings=tuple(Finding(_cause(finding["cause"]), finding["message"]) for finding in stored["findings"]),
        usage=Usage(**stored["data"] | {"notes": tuple(stored["data"]["notes"])}),
        estimate_errors=errors,
        n_passes=stored["n_passes"],
        optima=tuple(Optimum(**o | {"parameters": _arrays(o["parameters"])}) for o in stored["optima"]),
        n_starts=stored["n_starts"],
    )


def _cause(name: str) -> Cause:
    if name not in list(Cause):
        raise InputError(f"the fit has a finding of the unknown cause {name!r}; a newer mixcheck may be needed")
    return Cause(name)


def _arrays(parameters: dict[str, Any]) -> dict[str, Any]:
    return nested({name: np.array(value, float) for name, value in flattened(parameters).items()})


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def save(fit: Fit, path: str | PathLike[str]) -> None:
    """Write the fit as JSON, whole or not at all."""
    with write_whole(Path(path)) as temporary:
        temporary.write_text(to_json(to_dict(fit)), encoding="utf-8")


def parse_json(text: str | bytes, name: str, parse_float: Callable[[str], Any] = float) -> Any:
    """`name` is what an error calls the text. With `decimal.Decimal`, numbers keep their written digits."""
    try:
        return json.loads(text, parse_float=parse_float)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"cannot read {name} as JSON: {error}") from None


def read_json(path: str | PathLike[str], parse_float: Callable[[str], Any] = float) -> Any:
    try:
        text = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as JSON: {getattr(error, 'strerror', error)}") from None
    return parse_json(text, str(path), parse_float)


def load(path: str | PathLike[str], family: Family | None = None) -> Fit:
    """A fit that `save` or the command wrote. A family from outside must be given again."""
    return from_dict(read_json(path), family)
