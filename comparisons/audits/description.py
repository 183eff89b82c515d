"""What a given fit says: its parameters, and the fields that may stand beside them, each checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from typing import Any

import numpy as np

from comparisons.audits.families.gaussian import scikit_learn, structure
from comparisons.audits.precision import Written
from em import (
    CLASS_COEFFICIENTS,
    FAMILIES,
    Array,
    Covariates,
    Family,
    Fit,
    InputError,
    check_family,
    flattened,
    is_built_in,
    limits,
    numeric,
)
from em.phrases import option
from em.storage import family_from_dict, model_to_dict, prior_from_dict, read_json

_FAMILY_OPTIONS = ("covariance", "units", "trials", "success", "spellings")
_TERMS = {"coefficients": "terms", CLASS_COEFFICIENTS: "class_terms"}
_FIELDS = (
    "log_likelihood",
    "history",
    "columns",
    "family",
    "fixed",
    "k",
    "ridge",
    "outside",
    "bic",
    "prior",
    "families",
    "design",
    "class_design",
    *_TERMS.values(),
    *Covariates.__annotations__,
    *_FAMILY_OPTIONS,
)


@dataclass(frozen=True)
class Description:
    """None stands for what the fit does not say."""

    parameters: dict[str, Written]
    k: int | None
    family: Family | None
    columns: list[str] | None
    fixed: dict[str, Any] | None
    claim: Written | None
    history: Written | None
    ridge: Array | None
    bic: Written | None
    prior: dict[str, Any] | None
    covariates: Covariates
    terms: dict[str, list[str]]
    """What each column of a parameter of coefficients is of."""
    usage: Mapping[str, Any]
    """Of a fit of our own: which rows it was made from."""


def describe(fitted: Any, family: Family | None) -> Description:
    """`fitted` is an estimator, a `Fit`, a mapping or a JSON file. The caller's `family` wins over the fit's own."""
    if family is not None:
        check_family(family)
    elif isinstance(fitted, Fit) and not is_built_in(fitted.model.family):
        family = fitted.model.family
    record = _as_mapping(fitted)
    field_names = _field_names(record, family)
    fields = {name: record[name] for name in field_names if record.get(name) is not None}
    beside = {name: value for name, value in record.items() if name not in field_names}
    parameters = flattened(record.get("parameters", beside))
    return Description(
        parameters={name: Written.of(name, value) for name, value in parameters.items()},
        k=limits.whole_number("the fit's 'k'", fields["k"], 1, limits.COMPONENTS) if "k" in fields else None,
        family=_family(fields, parameters, family),
        columns=_columns(fields["columns"]) if "columns" in fields else None,
        fixed=flattened(fields["fixed"]) if "fixed" in fields else None,
        claim=read_claim(fields["log_likelihood"]) if "log_likelihood" in fields else None,
        history=read_log_likelihoods(fields["history"]) if "history" in fields else None,
        ridge=_non_negative("ridge", fields["ridge"]) if "ridge" in fields else None,
        bic=read_claim(fields["bic"], "bic") if "bic" in fields and "model" not in record else None,
        prior=_prior(fields["prior"]) if "prior" in fields else None,
        covariates=_covariates(fields),
        terms={name: _columns(fields[field], field) for name, field in _TERMS.items() if field in fields},
        usage=_usage(fitted, record),
    )


def _usage(fitted: Any, record: Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(fitted, Fit):
        return vars(fitted.usage)
    return record["data"] if "model" in record and isinstance(record.get("data"), Mapping) else {}


def _covariates(fields: dict[str, Any]) -> Covariates:
    def names(field: str) -> list[str] | None:
        return _columns(fields[field], field) if np.size(fields.get(field, ())) else None

    def name(field: str) -> str | None:
        return _option(field, fields[field]) if field in fields else None

    return Covariates(
        predictors=names("predictors"),
        offset=name("offset"),
        class_predictors=names("class_predictors"),
        case_weights=name("case_weights"),
    )


def _as_mapping(fitted: Any) -> Mapping[str, Any]:
    if isinstance(fitted, Fit):
        own = {"parameters": fitted.parameters, "log_likelihood": fitted.log_likelihood, "history": fitted.history}
        return model_to_dict(fitted.model) | own | {"case_weights": fitted.usage.case_weights}
    if scikit_learn.is_estimator(fitted):
        return scikit_learn.as_mapping(fitted)
    if isinstance(fitted, str | PathLike):
        fitted = read_json(fitted, Decimal)
    if not isinstance(fitted, Mapping):
        raise InputError(
            "the fit must be a fitted GaussianMixture or StepMix, a mapping of parameters, or a JSON file of them"
        )
    saved = fitted.get("fit")
    if not isinstance(saved, Mapping):
        return fitted
    model = saved.get("model", {})
    if not isinstance(model, Mapping):
        raise InputError("the saved fit's 'model' must be a mapping")
    usage = saved.get("data")
    return {"case_weights": usage.get("case_weights") if isinstance(usage, Mapping) else None, **model, **saved}


def _field_names(record: Mapping[str, Any], family: Family | None) -> list[str]:
    """Where the parameters stand among the fields, one of a family from outside keeps a name such as `k`."""
    if family is None or is_built_in(family) or "parameters" in record:
        return list(_FIELDS)
    own = {parameter.name for parameter in family.parameters}
    return [name for name in _FIELDS if name not in own]


def _family(fields: dict[str, Any], parameters: dict[str, Any], given: Family | None) -> Family | None:
    """None where the parameters must show it."""
    if "families" in fields:
        return _stored_product(fields["families"], given)
    if "outside" in fields:
        return _stored_outside(fields, given)
    if given is not None and not is_built_in(given):
        return given
    stated = _built_in(fields, parameters)  # even if it is overruled, since a malformed field is refused
    return given or stated


def _stored_product(stored: Any, given: Family | None) -> Family:
    if given is not None and is_built_in(given):
        return given
    try:
        return family_from_dict({"family": "product", "families": _with_floats(stored)}, given)
    except (LookupError, TypeError, AttributeError):
        raise InputError(
            "each of the fit's 'families' needs a 'family' that is built in, and a list of 'columns'"
        ) from None


def _stored_outside(fields: dict[str, Any], given: Family | None) -> Family:
    """The given family, once it is known to be the one that the fit was saved with."""
    stored = {
        "family": _option("family", fields.get("family")),
        "columns": _columns(fields.get("columns")),
        "outside": _with_floats(fields["outside"]),
    }
    return family_from_dict(stored, given)


def _with_floats(value: Any) -> Any:
    """A fit's file is read with its digits as written, but a family's options are compared as floats."""
    if isinstance(value, Mapping):
        return {name: _with_floats(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value


def _built_in(fields: dict[str, Any], parameters: dict[str, Any]) -> Family | None:
    name = fields.get("family", structure.UNTIL_KNOWN.name)
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(
            f"the fit's family must be one of {', '.join(FAMILIES)}, not {name!r}; in Python, pass the object of a "
            "family of your own as `family`"
        )
    options = {own: _option(own, fields[own]) for own in _FAMILY_OPTIONS if own in fields}
    if "family" not in fields and not structure.could_be_gaussian(parameters):
        return None
    if foreign := sorted(options.keys() - FAMILIES[name]().options.keys()):
        raise InputError(f"a {name} fit has no {foreign[0]!r}")
    if structure.is_left_open(name, options):
        return None
    return family_from_dict(options | {"family": name})


def _option(name: str, value: Any) -> Any:
    """A family's option in the type that its constructor takes."""
    if name == "units":
        return _non_negative(name, value).tolist()
    if name == "trials":
        return value if isinstance(value, str | int) else _non_negative(name, value).tolist()
    if not isinstance(value, str):
        raise InputError(f"the fit's {name!r} must be a word, not {value!r}")
    return value


def _non_negative(name: str, given: Any) -> Array:
    values = np.atleast_1d(numeric(name, Written.of(name, given).values))
    if values.ndim != 1 or not (values >= 0).all():
        raise InputError(f"the fit's {name!r} must be a list of numbers, none of them negative")
    return values


def _prior(stored: Any) -> dict[str, Any]:
    """The settings that a MAP was saved with."""
    try:
        return prior_from_dict(_with_floats(stored)).settings
    except (LookupError, TypeError, AttributeError, ValueError):
        how = f"give its changes as {option('prior')}, with {option('map', True)}"
        raise InputError(f"the fit's 'prior' is not one that mixcheck saved; {how}") from None


def _columns(given: Any, field: str = "columns") -> list[str]:
    names = np.atleast_1d(np.array(given, dtype=object))
    if names.ndim != 1 or not len(names) or not all(isinstance(name, str) for name in names):
        raise InputError(f"the fit's {field!r} must be a name or a list of names, not {given!r}")
    return names.tolist()


def read_claim(given: Any, name: str = "log_likelihood") -> Written:
    claim = Written.of(name, given)
    if claim.values.size != 1 or not np.isfinite(claim.values).all():
        raise InputError(f"the fit's {name!r} must be one finite number; a list of log-likelihoods is a 'history'")
    return claim


def read_log_likelihoods(given: Any) -> Written:
    history = Written.of("history", given)
    if numeric("history", history.values).squeeze().ndim > 1:
        raise InputError("the fit's 'history' must be a list of log-likelihoods, one for each iteration")
    return history
